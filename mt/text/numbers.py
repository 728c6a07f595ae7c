"""Numbers and amounts in the notation of each language."""

import re
from decimal import Decimal

from mt.languages import HAN, Direction, is_chinese
from mt.text.codes import END, START
from mt.text.number_words import in_digits

_DECIMAL_COMMA = {"de", "es", "it", "nl", "pt", "tr", "vi", "el"}  # 1.250,50
_DECIMAL_POINT = {"en", "zh", "zh-Hant", "ja", "ko", "th", "he"}  # 1,250.50
_SWAP = str.maketrans(".,", ",.")
_WELL_FORMED = re.compile(r"(\d{1,3}(,\d{3})+|\d+)(\.\d+)?")

# Chinese counts in ten thousands, a German Billion is a trillion, and models get the zeros wrong.
_WRITTEN = {
    "zh": {"万亿": 12, "亿": 8, "万": 4},
    "en": {" trillion": 12, " billion": 9, " million": 6},
    "de": {" Billionen": 12, " Milliarden": 9, " Millionen": 6},
}
_READ = {
    "zh": _WRITTEN["zh"] | {"千亿": 11, "百亿": 10, "千万": 7, "百万": 6, "千": 3},
    "en": _WRITTEN["en"] | {" thousand": 3},
    "de": _WRITTEN["de"] | {" Billion": 12, " Milliarde": 9, " Mrd.": 9, " Million": 6, " Mio.": 6},
}
_SHORT_SCALES = {"k": " thousand", "m": " million", "bn": " billion", "tn": " trillion"}
_CURRENCY = "[$€£¥\u20a0-\u20bf]"
_CURRENCY_AFTER = {
    "en": {"元": " yuan"},
    "zh": {"$": "美元", "€": "欧元", "£": "英镑"},
    "de": {"$": " Dollar", "€": " €", "£": " £"},
}
_DIGITS = "[0-9]+(?:[.,][0-9]+)*"
_TIME = re.compile(r"\d\d?:\d\d")
# 8点5分, 14时45分30秒 and 7点20, but not 8点5个 or 第3点15条.
_CHINESE_TIME = re.compile(
    r"(?<![0-9.第])([01]?[0-9]|2[0-4])[点时](?:([0-5]?[0-9])分钟?(?:([0-5]?[0-9])秒)?|([0-5][0-9])(?![0-9%万亿个人名年月日]|[.,][0-9]))"
)
_GERMAN_TIME = re.compile(r"(?<=[0-9])\.(?=[0-5][0-9](?:(?: bis | und | ?[-–] ?)[0-9.:]{1,5})? Uhr\b)")
# Months, hours, decades and centuries are rightly written with other digits, or with none.
_FREE = re.compile(r"月|年代|世纪|点|'?s\b| ?(?:[ap]\.?m\b|o'clock|Uhr\b)", re.IGNORECASE)
# In "iOS 17.4" and "section 3.2", the point is no decimal point.
_NAMED = re.compile(
    r"\b(?!(?:About|Add|Almost|Around|At|By|For|In|Just|Nearly|Only|Over|Some|The|Use) )"
    r"(?:[a-z]*[A-Z]\w*|version|release|section|chapter|figure|table) $"
)


class Amounts:
    """Finds each number, with its sign, scale and unit, and writes it for the target language."""

    def __init__(self, direction: Direction) -> None:
        self.source, self.target = direction
        self.scales = _READ[self.source] if set(direction) <= set(_READ) else {}
        words = "|".join(map(re.escape, sorted(self.scales, key=len, reverse=True))) or "(?!)"
        scale = f" ?(?!千[克米瓦卡])(?:{words})" if self.source == "zh" else f"(?:{words})(?![a-zäöü])"
        further = "(?:[0-9]{1,4}[万千百])*(?:[0-9]{1,4}(?![0-9.,]))?" if self.source == "zh" else ""  # 1亿2000万, 1万5
        yuan = "|元(?![素旦首老月])" if direction == ("zh", "en") else ""  # or models make dollars of it
        self.pattern = (
            rf"(?:(?P<sign>(?<![\w%.)-])[-−+]|(?<=[{HAN}])(?<![万亿千])[-−])|{START})(?P<before>{_CURRENCY} ?|§ ?)?"
            r"(?P<digits>(?:[0-9]{1,3}(?: [0-9]{3})+(?![0-9])|[0-9]+)(?:[.,][0-9]+)*(?:(?::[0-9]{1,2})+(?![0-9]))?)"
            rf"(?:(?P<scale>{scale})(?P<further>{further}))?"
            rf"(?P<after> ?(?:{_CURRENCY}(?! ?[0-9])|°(?:[CF]{END})?{yuan}))?"
        )
        self._range = re.compile(
            rf"{START}(?<![.,])({_DIGITS})(?=(?:[-–~～到至]| (?:to|and|or|bis|und) ){_CURRENCY}?({_DIGITS})({scale}))"
        )

    def spelt_out(self, text: str) -> str:
        """The text with each scale in full, and directly after its number: `2-3 billion`, `$5m`, `200多万`.

        A Chinese or German time of day gets a colon, so that it is one number, and no decimal.
        """
        text = in_digits(text, self.source) if self.scales else text
        if not re.search("[0-9]", text):
            return text
        if self.source == "zh":
            text = _CHINESE_TIME.sub(lambda m: m[1] + "".join(f":{part:0>2}" for part in m.groups()[1:] if part), text)
        elif self.source == "de":
            text = _GERMAN_TIME.sub(":", text)
        if not self.scales:
            return text
        if self.source == "en":
            text = re.sub(rf"({_CURRENCY}[0-9.,-]+)(k|m|bn|tn)\b", lambda m: m[1] + _SHORT_SCALES[m[2]], text)
        return self._range.sub(self._scaled_alike, re.sub("(?<=[0-9])([多余])(万亿|万|亿)", r"\2\1", text))

    def _scaled_alike(self, match: re.Match[str]) -> str:
        first, second = map(self._value, match.group(1, 2))
        return match[0] + match[3] if first and second and second / 20 <= first < second else match[0]

    def write(self, match: re.Match[str]) -> str | None:
        """What `pattern` matched, in the target's notation. None if the model may write it as it likes."""
        sign, before, digits, scale, after = (
            match[part] or "" for part in ("sign", "before", "digits", "scale", "after")
        )
        if not (before or scale or after):
            if digits[-2:] in ("00", "30") if _TIME.fullmatch(digits) else _FREE.match(match.string, match.end()):
                return None
            if self._is_named(match):
                return match[0]
        if scale and (value := self._value(digits)) is not None:
            number = self._scaled(
                self._total(value, self.scales.get(scale) or self.scales[scale.strip()], match["further"])
            )
        else:
            number = self._converted(digits) + scale + (match["further"] or "")
        name = _CURRENCY_AFTER.get(self.target, {}).get((before + after).strip())
        return sign + (number + name if name else before + number + after)

    def _is_named(self, match: re.Match[str]) -> bool:
        if (
            self.source != "en"
            or not re.fullmatch(r"\d+\.\d\d?", match[0])
            or match.string.startswith("%", match.end())
        ):
            return False
        return bool(_NAMED.search(match.string, max(0, match.start() - 30), match.start()))

    def _english(self, digits: str) -> str | None:
        """None for what is no number in the source's notation."""
        english = digits.translate(_SWAP).replace(" ", ",") if self.source in _DECIMAL_COMMA else digits
        return english if _WELL_FORMED.fullmatch(english) else None

    def _value(self, digits: str) -> Decimal | None:
        english = self._english(digits)
        return Decimal(english.replace(",", "")) if english else None

    def _converted(self, digits: str) -> str:
        english = {self.source, self.target} <= _DECIMAL_COMMA | _DECIMAL_POINT and self._english(digits)
        return self._in_target(english) if english else digits

    def _in_target(self, english: str) -> str:
        return english.translate(_SWAP) if self.target in _DECIMAL_COMMA else english

    @staticmethod
    def _total(value: Decimal, power: int, further: str) -> Decimal:
        total = value.scaleb(power)
        for digits, scale in re.findall("([0-9]+)(.?)", further):
            power = {"万": 4, "千": 3, "百": 2}.get(scale, power - 1 if len(digits) == 1 else 0)
            total += Decimal(digits).scaleb(power)
        return total

    def _scaled(self, value: Decimal) -> str:
        unit, power = next((item for item in _WRITTEN[self.target].items() if value >= 10 ** item[1]), ("", 0))
        number = self._in_target(f"{value.scaleb(-power).normalize():{'f' if is_chinese(self.target) else ',f'}}")
        singular = unit.replace("ionen", "ion").replace("arden", "arde")
        return number + (singular if number == "1" else unit)
