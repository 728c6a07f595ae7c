"""A whole English date, written for Chinese. Its parts change their order, and small models lose one on the way."""

import re

from mt.languages import Direction
from mt.text.masking import Span

_MONTHS = "January February March April May June July August September October November December"
_MONTH = f"(?P<month>{_MONTHS.replace(' ', '|')})"
_DAY = r"(?P<{}>[12][0-9]|3[01]|0?[1-9])(?:st|nd|rd|th)?"
_DAYS = f"{_DAY.format('day')}(?:(?P<link> ?[–-] ?| to | until | through | and ){_DAY.format('last')})?"
_YEAR = r"(?P<year>(?:1[5-9]|20)[0-9][0-9])(?![\w%-]|[.,:][0-9])"
_ALONE = r"(?<![\w–-])(?<!to )(?<!and )(?<![–-] )"  # in "3 April to 5 May 2020", the year is of both days
_DATES = [re.compile(rf"\b{_MONTH} {_DAYS},? {_YEAR}"), re.compile(rf"{_ALONE}{_DAYS} {_MONTH},? {_YEAR}")]


def date_spans(sentence: str, direction: Direction) -> list[Span]:
    spans = []
    for pattern in _DATES if direction == ("en", "zh") else []:
        for match in pattern.finditer(sentence):
            written = f"{match['year']}年{_MONTHS.split().index(match['month']) + 1}月{int(match['day'])}日"
            if match["last"]:
                if not _are_both_days(match):
                    continue
                written += f"{'和' if match['link'] == ' and ' else '至'}{int(match['last'])}日"
            spans.append(Span(*match.span(), written, "word", (written,)))
    return spans


def _are_both_days(match: re.Match[str]) -> bool:
    """Not in "from 30 to 2 May 2020", nor in "he was 4 and 5 May 2020 was his birthday"."""
    if match["link"] == " and " and match[0][0].isdigit():
        before = match.string[: match.start()].lower().split()
        if before[-1:] not in (["between"], ["on"], ["the"]):
            return False
    return int(match["day"]) < int(match["last"])
