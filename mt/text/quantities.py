"""Finding the quantities in a text: numbers with their sign, scale and currency, percentages and times of day.

One rule holds throughout: a quantity is parsed whole, or all of it is left alone. Half a rewrite is a wrong value.
"""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import pairwise
from typing import Literal

from mt.languages import HAN, LATIN, Direction
from mt.text.codes import END, START
from mt.text.notation import CURRENCIES, MONEY_SCALES, Currency, read_digits
from mt.text.number_patterns import DIGITS, NUMBER, NUMBER_HINT, any_word, either
from mt.text.number_words import last_scales, value_of
from mt.text.times import TIME, Time, read_time


@dataclass
class Quantity:
    start: int
    end: int
    kind: Literal["number", "percent", "discount", "time", "vague"]
    value: Decimal | None = None  # without its sign. None for digits that are no number, such as 04.03.2026
    time: Time | None = None
    number: str = ""  # as it was written, without the parts below. Empty for 三成 and 八折
    sign: str = ""
    before: str = ""  # a symbol that we have no name for, such as § or R$
    after: str = ""  # likewise, or a unit such as °C or the k of 10k
    currency: Currency | None = None
    over: bool = False  # the 多 of 200多万
    scales: list[int] = field(default_factory=list)  # the powers of ten of its last scale words


_SYMBOL = "[$€£¥\u20a0-\u20bf]"
_BY_SIGN = {sign: currency for currency in CURRENCIES for sign in currency.signs}
_CODES = "|".join(sign for sign in _BY_SIGN if sign.isalpha())
_BEFORE = rf"(?:(?:HK|US|NT|NZ) ?\$|(?:[A-Z]{{1,3}}(?=[$¥]))?{_SYMBOL}|{_CODES}|§)"
_AFTER = f"{_SYMBOL}(?! ?[0-9])|(?:{_CODES}){END}|°(?:[CF]{END})?|(?<=[0-9])[kKp]{END}"
_MINUS_IN_WORDS = r"零下|负(?=.{1,5}度)|\b[Mm]inus (?=[\w.,-]{1,20} ?(?:°|degree|Grad))"  # before a temperature
_SIGN = rf"(?P<sign>(?<![\w%.)-])[-−+]|(?<=[{HAN}])(?<![万亿千百十元])[-−]|{_MINUS_IN_WORDS})"
_NOT_MONEY = "(?![素旦首老月件宵气音凶化论二次组])"  # 元素, 二元论
_SHORT_SCALE = f"(?i:{'|'.join(MONEY_SCALES)}){END}"
_CHINESE_DIGIT = "[1-9一二两三四五六七八九]"
_CHINESE_FORMS = (
    rf"(?P<tenths>{_CHINESE_DIGIT}(?:\.[0-9])?)成(?P<hundredths>[一二三四五六七八九半](?=\W|$|的|左右))?"
    "(?![员功为本立绩长果熟就分都年人交品语千群不])",
    rf"打?(?P<price>{_CHINESE_DIGIT}(?:[.点]?{_CHINESE_DIGIT})?) ?折(?![叠磨腾射断算合])",
    rf"(?P<yuan>{DIGITS}|[零一二两三四五六七八九十百千]{{1,9}})[元块](?P<jiao>{_CHINESE_DIGIT})"
    rf"(?:[角毛](?:(?P<fen>{_CHINESE_DIGIT})(?:分|(?=\W|$)))?钱?|(?=[^\w.]|$))",
    r"(?P<metres>[12一两])米(?P<decimals>[0-9]{1,2}|[零一二三四五六七八九]{1,2})(?=[^\w.]|$|[的高长宽左多以])",
)
_LINK = re.compile(r" ?[-–~～到至或] ?| (?:to|or|bis|oder) ")
_AND = re.compile(" (?:and|und) |[和与]")
_BETWEEN = re.compile(r"(?i:between|zwischen|介于) ?(?:\w+ )?$")
_FROM = re.compile(r"(?i:from|von|[从由]) ?$")
_RESPECTIVELY = re.compile("[^.;]{0,30}(?:respectively|之间)")


class QuantityReader:
    """Unless `words`, it reads only digits and symbols, which it can in any language."""

    def __init__(self, language: str, words: bool) -> None:
        self.language, self.words = language, words
        names = _currency_names(language) if words else {}
        self._currencies = _BY_SIGN | names
        is_chinese = words and language == "zh"
        amount = _amount_pattern(
            NUMBER[language] if words else DIGITS, any_word(*names) if names else "(?!)", is_chinese
        )
        forms = [rf"(?P<time>(?:{START}|(?=[{HAN}]))(?<![0-9][.,:]){TIME[language]})"] if words else []
        if is_chinese:
            forms.append(f"(?<![0-9.一二两三四五六七八九十第]){either(*_CHINESE_FORMS)}")
        self._amount = re.compile(amount)
        self._pattern = re.compile(f"(?! )(?!(?<=[a-z])[a-z]){either(*forms, amount)}")  # never inside a word
        self._hint = NUMBER_HINT[language] if words else re.compile("[0-9]")
        self._lead = 6 if is_chinese else 16  # the most that a quantity has before its hint: "a quarter of a million"

    def __call__(self, text: str) -> list[Quantity]:
        found, position, lowered = [], 0, text.replace("İ", "I").lower()  # a lower-case İ is two characters
        while hint := self._hint.search(lowered, position):
            if not (match := self._pattern.search(text, max(position, hint.start() - self._lead))):
                break
            quantity = self._read(match)
            found.append(quantity)
            position = quantity.end
        in_range = False
        for second, first in pairwise(reversed(found)):
            in_range = self._share(first, second, text, in_range)
        return found

    def _read(self, match: re.Match[str]) -> Quantity:
        if match["number"]:
            return self._read_amount(match)
        if not match["time"]:
            return _read_chinese_form(match)
        if time := read_time(match.string, match.start(), self.language):
            return Quantity(*match.span(), "time", time=time, number=match[0])
        amount = self._amount.match(match.string, match.start())
        return self._read_amount(amount) if amount else Quantity(*match.span(), "vague", number=match[0])

    def _read_amount(self, match: re.Match[str]) -> Quantity:
        number, before, after = match["number"], match["before"] or "", match["after"] or ""
        found = Quantity(*match.span(), "percent" if match["percent"] else "number", number=number)
        found.sign = re.sub(r"\w+ ?", "-", match["sign"] or "")
        found.over = bool(match["over"]) or "多" in number or "余" in number
        if is_digits(number):
            english = read_digits(number, self.language)
            found.value = Decimal(english.replace(",", "")) if english else None
        elif self.words and (value := value_of(re.sub("[多余]", "", number), self.language)) is not None:
            found.value, found.scales = value, last_scales(number, self.language)
        else:
            found.kind = "vague"
        # Where both ends name a currency, the more exact one counts: $5 CAD, 港币500元, 500元港币.
        first, last = before.replace(" ", ""), after.strip()
        if last not in self._currencies:
            last = last.removeprefix("元")
        is_last_more_exact = not first or (first == "$" and last not in ("", "元"))
        found.currency = self._currencies.get(last if is_last_more_exact else first)
        if not found.currency:
            found.before = match.string[match.start("before") : match.start("number")] if before else ""
            found.after = after
        return found

    def _share(self, first: Quantity, second: Quantity, text: str, in_range: bool) -> bool:
        """If the two are a range such as "$2-3 billion", give each the scale and currency. Returns whether they are.

        `in_range` says that the second has just been given its scale so, as the 3 has in "2, 3 or 4 million".
        """
        link = text[first.end : second.start]
        if len(link) > 6 or first.kind != "number" or not first.value or second.value is None:
            return False
        if link == "/" and second.scales:  # 3/4 million
            first.kind = second.kind = "vague"
        lead = text[max(0, first.start - 20) : first.start]
        is_pair = _AND.fullmatch(link) and (_BETWEEN.search(lead) or _RESPECTIVELY.match(text, second.end))
        is_change = link in (" to ", " auf ", "降到", "降至", "减到", "增至", "增加到") and _FROM.search(lead)
        is_list = in_range and link in (", ", "、")
        if not (_LINK.fullmatch(link) or is_pair or is_change or is_list):
            return False
        if first.currency and second.number.replace(".", "").isdigit() and not (second.currency or second.before):
            self._add_short_scale(second, text)
        if second.kind != "number":
            if not second.number:  # 三到五成
                first.kind = second.kind = "vague"
            return False
        # "2 to 3 million" shares its scale, and "500 to 3 million" does not. A fall is taken to be a moderate one.
        highest = second.value * 3 if is_change else second.value
        is_year = first.number.isdigit() and 1900 <= first.value <= 2100 and first.value % 100 != 0
        for at in range(0 if is_year or max(first.scales, default=0) > 3 else len(second.scales)):
            value = first.value.scaleb(sum(second.scales[at:]))
            if second.value / 100 <= value < highest:
                first.value, first.scales = value, second.scales[at:]
                if first.currency and not (second.currency or second.before or second.after):
                    second.currency = first.currency
                return True
        return False

    def _add_short_scale(self, quantity: Quantity, text: str) -> None:
        """The end of "$50-60k" has a scale, which only the currency at its start shows."""
        scale = re.compile(_SHORT_SCALE).match(text, quantity.start + len(quantity.number))
        if scale and quantity.value and self.words:
            quantity.scales = [MONEY_SCALES[scale[0].lower()]]
            quantity.value = quantity.value.scaleb(quantity.scales[0])
            quantity.end, quantity.after = scale.end(), ""


def _currency_names(language: str) -> dict[str, Currency]:
    """English and German words for plain dollars are left to the model, which knows them."""
    known = (currency for currency in CURRENCIES if language == "zh" or "$" not in currency.signs)
    return {name: currency for currency in known for name in currency.names[language]}


def _amount_pattern(number: str, currency_name: str, is_chinese: bool) -> str:
    before, after = _BEFORE, f"{_AFTER}|{currency_name}{END}"
    if is_chinese:  # in 港币500元 and 500元港币, the 元 says nothing
        before = f"{_BEFORE}|(?=.[币金]|..币){currency_name}"
        after = f"{_AFTER}|(?:元(?=人民币|[港台新日韩澳加纽美]))?{currency_name}{_NOT_MONEY}"
    with_colon = rf"{DIGITS}(?::[0-9]{{1,2}}(?![0-9]))+"  # a score such as 3:1, which is copied
    return (
        rf"(?:{_SIGN}(?=[0-9]|{_BEFORE}|(?<=[下负 ]).)|{START}|(?={_SYMBOL})|(?=[{HAN}]))"
        rf"(?:(?P<percent>百分之)|(?P<before>{before}) ?(?![{LATIN}]))?"
        rf"(?P<number>(?:{with_colon}|{number})(?(before)(?:(?<=[0-9]) ?{_SHORT_SCALE})?))"
        r"(?:[,.][-–](?!\w))?"  # 5,- €
        rf"(?:(?P<over>[多余])?(?P<after> ?(?:{after})))?"
    )


def knows_words(direction: Direction) -> bool:
    """Whether we can read and write numbers in words in both languages."""
    return direction.source in NUMBER and direction.target in NUMBER


def is_digits(number: str) -> bool:
    return not number.strip("0123456789.,: ")


def _read_chinese_form(match: re.Match[str]) -> Quantity:
    """三成五 is 35%; 八折 is 80% of the price, so 20% off; 一米七五 is 1.75 m; and 3块5 is 3.50 yuan."""

    def digit(text: str | None) -> Decimal:
        return Decimal(5) if text == "半" else value_of(text or "0", "zh") or Decimal(0)

    if match["tenths"]:
        return Quantity(*match.span(), "percent", 10 * digit(match["tenths"]) + digit(match["hundredths"]))
    if price := match["price"]:
        first, second = digit(price[0]), digit(price[-1] if price[1:] else None)
        if price[1:] and not price.isascii() and second == first + 1 and second != 5:  # 七八折 is "20 to 30% off"
            return Quantity(*match.span(), "vague")
        return Quantity(*match.span(), "discount", 100 - 10 * first - second)
    if match["metres"]:
        number = f"{digit(match['metres'])}.{''.join(str(digit(one)) for one in match['decimals'])}"
        return Quantity(*match.span(), "number", Decimal(number), number=number, after=" m")
    if (yuan := value_of(match["yuan"], "zh")) is None:
        return Quantity(*match.span(), "vague")
    value = yuan + digit(match["jiao"]) / 10 + digit(match["fen"]) / 100
    return Quantity(*match.span(), "number", value, number=f"{value:.2f}", currency=_BY_SIGN["CNY"])
