"""A whole English date, written for Chinese. Its parts change their order, and small models lose one on the way."""

import re

from mt.languages import Direction
from mt.text.masking import Span

_MONTHS = "January February March April May June July August September October November December"
_MONTH = f"(?P<month>{_MONTHS.replace(' ', '|')})"
_DAY, _LAST_DAY = (f"(?P<{name}>[12][0-9]|3[01]|0?[1-9])(?:st|nd|rd|th)?" for name in ("day", "last"))
_YEAR = r"(?P<year>(?:1[5-9]|20)[0-9][0-9])(?![\w%-]|[.,:][0-9])"
_LINK = "(?P<link> ?[–-] ?| to | until | through | and )"
_ALONE = r"(?<![\w–-])(?<!to )(?<!and )(?<![–-] )"  # in "3 April to 5 May 2020", the year is of both days
# The first number of "room 3 until 5 May 2020" is no day. Only the word before it, or a close dash, shows that one is.
_FIRST_OF_TWO = r"(?:(?i:(?<=\bfrom )|(?<=\bbetween )|(?<=\bon )|(?<=\bthe ))|(?<![^\s(])(?=\w+[–-][0-9]))"
_DATES = [
    re.compile(rf"\b{_MONTH} {_DAY}(?:{_LINK}{_LAST_DAY})?,? {_YEAR}"),
    re.compile(rf"{_FIRST_OF_TWO}{_DAY}{_LINK}{_LAST_DAY} {_MONTH},? {_YEAR}"),
    re.compile(rf"{_ALONE}{_DAY} {_MONTH},? {_YEAR}"),
]


def date_spans(sentence: str, direction: Direction) -> list[Span]:
    spans: list[Span] = []
    for pattern in _DATES if direction == ("en", "zh") else []:
        for match in pattern.finditer(sentence):
            is_part_of_a_range = any(span.end == match.end() for span in spans)
            if not is_part_of_a_range and (written := _in_chinese(match.groupdict())):
                spans.append(Span(*match.span(), written, "word", (written,)))
    return spans


def _in_chinese(date: dict[str, str]) -> str | None:
    """None for a range that begins in another month, as "from 30 to 2 May 2020" does."""
    written = f"{date['year']}年{_MONTHS.split().index(date['month']) + 1}月{int(date['day'])}日"
    if not date.get("last"):
        return written
    if int(date["last"]) <= int(date["day"]):
        return None
    link = "和" if date["link"] == " and " else "至"
    return f"{written}{link}{int(date['last'])}日"
