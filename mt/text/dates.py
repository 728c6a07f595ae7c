"""A whole English date, written for Chinese. Its parts change their order, and small models lose one on the way."""

import re

from mt.languages import Direction
from mt.text.masking import Span

_MONTHS = "January February March April May June July August September October November December"
_MONTH = f"(?P<month>{_MONTHS.replace(' ', '|')})"
_DAY = r"(?P<day>[12][0-9]|3[01]|0?[1-9])(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:1[5-9]|20)[0-9][0-9])(?![\w%-]|[.,:][0-9])"
_ALONE = r"(?<![\w–-])(?<!to )(?<!and )(?<![–-] )"  # the end of a range, as in "3 to 5 May 2020", is no whole date
_DATES = [re.compile(rf"\b{_MONTH} {_DAY},? {_YEAR}"), re.compile(rf"{_ALONE}{_DAY} {_MONTH},? {_YEAR}")]


def date_spans(sentence: str, direction: Direction) -> list[Span]:
    spans = []
    for pattern in _DATES if direction == ("en", "zh") else []:
        for match in pattern.finditer(sentence):
            written = f"{match['year']}年{_MONTHS.split().index(match['month']) + 1}月{int(match['day'])}日"
            spans.append(Span(*match.span(), written, "word", (written,)))
    return spans
