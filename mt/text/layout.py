"""What lies around the prose of a text and stays where it is: white space, list marks, table rules and code blocks."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from mt.languages import Direction, is_unspaced

LONGEST_CODE_BLOCK = 2000  # lines
_FENCE = re.compile(r"\s*(```|~~~)[\w+-]*\s*")
_CELL = re.compile(r"[^|\s](?:[^|]*[^|\s])?")
_MONTHS = "Jan|Feb|Mär|Apr|Mai|Jun|Jul|Aug|Sep|Okt|Nov|Dez|Jahrh"
_NUMERALS = "一二三四五六七八九十"
_CHINESE_MARK = re.compile(rf"(\d{{1,3}}|[{_NUMERALS}])、(?![\d{_NUMERALS}]) ?|（(\d{{1,3}}|[{_NUMERALS}])） ?")


def rewrite(text: str, direction: Direction, change: Callable[[str], str]) -> str:
    """Put `change(passage)` in place of the prose of each line or cell."""

    def changed(match: re.Match[str]) -> str:
        marks, passage = match["marks"], match["passage"]
        if marks and not is_unspaced(direction.target):
            marks = _CHINESE_MARK.sub(_western, marks)
        return marks + (_CELL.sub(lambda cell: change(cell[0]), passage) if passage[0] == "|" else change(passage))

    passages = _passages(direction.source)
    lines = find_code(text.splitlines(keepends=True)) if "```" in text or "~~~" in text else [(text, False)]
    return "".join(line if is_code else passages.sub(changed, line) for line, is_code in lines)


def find_code(lines: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it is in a fenced block of Markdown's. A fence that nothing closes starts no block."""
    block: list[str] = []
    for line in lines:
        fence = _FENCE.fullmatch(line)
        if not (block or fence):
            yield line, False
            continue
        block.append(line)
        closed = bool(fence and len(block) > 1 and fence[1] in block[0])
        if closed or len(block) > LONGEST_CODE_BLOCK:
            yield from ((held, closed) for held in block)
            block = []
    yield from ((held, False) for held in block)


def _western(mark: re.Match[str]) -> str:
    number = mark[1] or mark[2]
    return ("{}. " if mark[1] else "({}) ").format(_NUMERALS.find(number) + 1 or number)


@cache
def _passages(language: str) -> re.Pattern[str]:
    no_date = f"(?! (?:{_MONTHS}|[a-z]))" if language == "de" else ""  # "3. Mai"
    spaced = rf"[-*+•·]|>+|#{{1,6}}|\[[ xX]\]|\(?(?:\d{{1,3}}|[a-z])\)|\d{{1,3}}\.{no_date}"
    if language == "en":
        spaced += r"|\d\d?(?:\.\d\d?)+\.?(?= [A-Z])"
    marks = f"(?:(?:{spaced}) +|{_CHINESE_MARK.pattern})*"
    return re.compile(rf"(?P<marks>{marks})(?P<passage>\S(?:[^\t-\r\x85\u2028\u2029]*\S)?)")
