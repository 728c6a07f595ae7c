"""What must become of each quantity of a sentence: how a model is shown it, and how the target language writes it."""

import re
import unicodedata
from decimal import Decimal

from mt.languages import Direction
from mt.text.masking import Span
from mt.text.notation import read_digits, separators, write_digits, write_money, write_ordinal, write_value
from mt.text.number_patterns import CHINESE_DIGITS
from mt.text.number_words import is_ordinal
from mt.text.quantities import Quantity, QuantityReader, is_digits, knows_words
from mt.text.times import GERMAN_DATE, Time, write_time

_OVER = {"en": "over {}", "de": "über {}"}
_DISCOUNT = {"en": "{}% off", "de": "{}% Rabatt"}
_ALREADY_ROUGH = re.compile("(?:超过|多于|高于|[逾近约])了?$")

# A decade is rightly written with other digits, or with none. A month or an hour may become a word.
_DECADE = re.compile(r"年代|世纪.{1,4}年代|(?<=0)(?:'?s|er)\b")
_CALENDAR = re.compile(r"月|世纪|点| ?(?:[ap]\.?m\b|o'clock|Uhr\b)", re.IGNORECASE)
# A single Chinese numeral is as often part of a word (三明治, 十分) as a count, which has a measure word after it.
_MEASURE = re.compile(
    "[个名位人只本条张次天年岁件辆家种杯瓶双份台座所间层楼倍周号日月点米克吨度票页章场部首支把头匹棵封节片粒颗项]"
    "|千[米克]|分钟|小时|星期|公[里斤]|英[里尺寸]|世纪|秒"
)
_NO_COUNT_AFTER = re.compile("(?:周|星期|礼拜|们|[一二两三四五六七八九][、到至或])$")  # weekdays, 我们两个, 三到五个
_NO_NUMBER = re.compile(r"achte|third[ -]part", re.IGNORECASE)
_OFTEN_ONLY_MANY = ("a million", "一万", "十万")

# In "iOS 17.4", "section 3.2" and "at 5.30" the point is no decimal point; in "Take 1.25 mg" it is.
_NAME_BEFORE = re.compile(
    r"\b(?!(?:About|Add|Almost|Around|By|For|In|Just|Nearly|Only|Over|Some|The|Use) )"
    r"(?:[a-z]*[A-Z]\w*|version|release|section|chapter|figure|table|at(?= [12]?[0-9]\.[0-5][05]\b)) (?=[0-9.]+$)"
)
_UNIT_AFTER = re.compile(
    r"[ -]?(?:%|(?:[mkcµ]?[gmlL]|mcg|[KMGT]B|[kMG]?(?:Hz|Wh?)|V|oz|lbs?|tsp|tbsp|ft|mph|per ?cent|times|feet"
    r"|(?:(?:milli|centi|kilo)?(?:gram|lit(?:re|er)|met(?:re|er))|cup|t\w+spoon|tablet|dose|pound|ounce|mile|inche?"
    r"|ton|tonne|gallon|degree|second|minute|hour|day|week|month|year|point|star|dollar|euro)s?)\b)"
)
_ENGLISH_ENDING = re.compile(r"(?:st|nd|rd|th)\b")
_POINT_AND_WORD = re.compile(rf"\. (?!{GERMAN_DATE})[^\W\d]")
_ARTICLE = re.compile(
    r"(?i:\b(?:de[mnrs]|die|das|[ai]m|zu[mr]|beim|vom|ins|als|(?:[dkms]?ein|ihr|unser|eur|jed)(?:e[mnrs]?)?)) $"
)


class QuantitySpans:
    def __init__(self, direction: Direction) -> None:
        self.source, self.target = direction
        self.words = knows_words(direction)
        self._read = QuantityReader(self.source, self.words)

    def __call__(self, sentence: str) -> list[Span]:
        spans: list[Span] = []
        for quantity in self._read(sentence):
            span = self._time(quantity, quantity.time) if quantity.time else self._amount(quantity, sentence)
            if span is None:
                continue
            link = sentence[spans[-1].end : span.start] if spans else ""
            if link in ("-", "–") and not (spans[-1].forms or span.forms):  # one stand-in for a range: $2-3 billion
                first = spans.pop()
                span = span._replace(start=first.start, output=first.output + link + span.output)
            spans.append(span)
        return spans

    def _time(self, quantity: Quantity, time: Time) -> Span:
        written, plain = quantity.number, write_time(time, self.source)
        if re.fullmatch("[0-9:]+", written):  # 3:16 may be no time at all
            return Span(quantity.start, quantity.end, written, "time", (written,), time)
        is_odd = re.search("[0-9] ?[.点时] ?[0-9]", written)  # a model would take 8.15 or 8点15分 for other numbers
        output, forms = write_time(time, self.target), (plain,) if is_odd else (written, plain)
        return Span(quantity.start, quantity.end, output, "time", forms, time)

    def _amount(self, quantity: Quantity, sentence: str) -> Span | None:
        start, end, value = quantity.start, quantity.end, quantity.value
        written, unit = sentence[start:end], quantity.currency or quantity.before or quantity.after
        if quantity.kind == "vague":
            return None
        if quantity.kind == "discount":
            return Span(start, end, _DISCOUNT[self.target].format(value), "percent")
        if not unit and _DECADE.match(sentence, end):
            return None
        output = self._write(quantity, sentence)
        if unit or quantity.over or self._is_large(quantity):  # models get currencies and zeros wrong
            is_money = quantity.currency or any(unicodedata.category(character) == "Sc" for character in output)
            return Span(start, end, output, "money" if is_money else "number")
        if value is None or quantity.sign:  # only a copy will do
            shown = quantity.number if value is None or is_digits(quantity.number) else write_value(value, self.source)
            return Span(start, end, output, "number", (quantity.sign + shown,))
        if quantity.kind == "percent":
            plain = write_value(value, self.source) + "%"
            return Span(start, end, output + "%", "percent", (written, plain) if quantity.number else (plain,), value)
        if is_digits(written):
            return self._in_digits(Span(start, end, output, "number", (written,), value), sentence)
        return self._in_words(Span(start, end, output, "number", (written,), value), value, sentence)

    def _in_digits(self, span: Span, sentence: str) -> Span | None:
        (written,) = span.forms
        if _CALENDAR.match(sentence, span.end):
            return span._replace(firm=False) if self.words else None
        if self.source == "en" and _is_name(span, sentence):
            return span._replace(output=written)
        if self.words and written.isdigit() and (ending := self._ordinal_ending(span, sentence)):
            ordinal = span._replace(end=span.end + len(ending), kind="ordinal", forms=(written + ending,))
            return ordinal._replace(output=write_ordinal(Decimal(written), self.target))
        return span

    def _in_words(self, span: Span, value: Decimal, sentence: str) -> Span | None:
        (written,) = span.forms
        if not self._is_count(span, sentence):
            return None
        if is_ordinal(written, self.source):
            forms = (written, write_ordinal(value, self.source))
            return span._replace(output=write_ordinal(value, self.target), kind="ordinal", forms=forms, firm=False)
        plain = write_value(value, self.source) + ("个" if written.endswith("个半") else "")  # 1.5月 would be January
        if written[0].isdigit():  # 36点5
            return span._replace(forms=(plain,))
        # A small or round number is often part of an idiom, which a good translation may say without it.
        may_be_idiom = value in range(13) or value in (100, 1000, 10**4, 10**5, 10**6)
        return span._replace(forms=(written, plain), firm=not may_be_idiom)

    def _is_large(self, quantity: Quantity) -> bool:
        """Whether it has a scale that the other language may count differently."""
        if is_digits(quantity.number) and not quantity.scales:
            return False
        if quantity.number[0].isdigit() and quantity.scales:
            return True
        return (quantity.value or 0) >= 10**4 and quantity.number.lower() not in _OFTEN_ONLY_MANY

    def _is_count(self, span: Span, sentence: str) -> bool:
        """Whether a number in words is surely meant as one. "One" and "second" are mostly something else."""
        (written,), before = span.forms, sentence[max(0, span.start - 2) : span.start]
        if before.endswith("月") and sentence.startswith(("日", "号"), span.end):  # 十月一日
            return True
        if span.value in (0, 1) or (span.value == 2 and is_ordinal(written, self.source)):
            return False
        if self.source != "zh":
            is_name = span.start > 0 and written.istitle() and span.value in range(13)  # the Big Five
            # "Twenty ten-cent coins" has two numbers, and no year.
            is_two_numbers = span.value in range(1500, 2100) and sentence.startswith("-", span.end)
            return not (is_name or is_two_numbers or _NO_NUMBER.match(sentence, span.start))
        if _NO_COUNT_AFTER.search(before) or sentence.startswith("半", span.end + 1):  # 三年半 is 3.5 years
            return False
        if len(written) == 4 and all(digit in CHINESE_DIGITS for digit in written):
            return sentence.startswith("年", span.end)
        return len(written) > 1 or before.endswith("第") or bool(_MEASURE.match(sentence, span.end))

    def _ordinal_ending(self, span: Span, sentence: str) -> str:
        """As in "3rd" and "ihr 3. Kind". In "Er ist 25. Er lacht" the point ends a sentence."""
        if self.source == "en":
            ending = _ENGLISH_ENDING.match(sentence, span.end)
            return ending[0] if ending else ""
        has_point = self.source == "de" and _POINT_AND_WORD.match(sentence, span.end)
        return "." if has_point and _ARTICLE.search(sentence, max(0, span.start - 12), span.start) else ""

    def _write(self, quantity: Quantity, sentence: str) -> str:
        if quantity.value is None or not (separators(self.source) and separators(self.target)):
            number = quantity.number
        elif quantity.number and is_digits(quantity.number) and not quantity.scales:
            number = write_digits(read_digits(quantity.number, self.source) or "", self.target)
        else:
            number = write_value(quantity.value, self.target, scaled=self._is_large(quantity))
        if quantity.currency and self.words:
            text = quantity.sign + write_money(number, quantity.currency, self.target)
        elif quantity.currency:
            text = sentence[quantity.start : quantity.end].replace(quantity.number, number)
        else:
            text = quantity.sign + quantity.before + number + quantity.after
        is_over = quantity.over and not _ALREADY_ROUGH.search(sentence, max(0, quantity.start - 3), quantity.start)
        return _OVER.get(self.target, "{}").format(text) if is_over else text


def _is_name(span: Span, sentence: str) -> bool:
    if not re.fullmatch(r"[0-9]+\.[0-9]{1,2}", span.forms[0]):
        return False
    is_named = _NAME_BEFORE.search(sentence, max(0, span.start - 30), span.end)
    return bool(is_named and not _UNIT_AFTER.match(sentence, span.end))
