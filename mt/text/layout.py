"""What lies around the prose of a text and stays where it is: white space, list marks, table rules and code blocks.

A text is cut into blocks. Each has `passages` to translate, and `fill` gives its lines again with their translations.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from mt.languages import HAN, LETTER, Direction, is_unspaced
from mt.text.number_words import value_of
from mt.text.times import GERMAN_DATE
from mt.text.wrapping import SHORT_TEXT, Row, ends_sentence, find_paragraphs, unwrap_lines, width_of, wrap_lines

LONGEST_CODE_BLOCK = 2000  # lines
LONGEST_RUN = 1000  # lines without a blank one that are held at once, to look for paragraphs
_FENCE = re.compile(r"\s*(```|~~~)[\w+-]*\s*")
_CELL = re.compile(r"([^|\s](?:[^|]*[^|\s])?)")
_LINE_BREAK = re.compile("[\n-\r\x1c-\x1e\x85\u2028\u2029]")
_MARGIN = re.compile("[>#/]")  # what every line of a quotation or a comment begins with
_FIELD = re.compile(r"[\w-]{1,30}(?: \w{1,20})?(?:: | ?= ?|：)")  # "Name: Tom"

_NUMERALS = "一二三四五六七八九十"
_NUMERAL = f"[二三]?十[{_NUMERALS[:-1]}]?|[{_NUMERALS[:-1]}]"
_CHINESE_MARK = re.compile(
    rf"(?:(?P<dotted>\d{{1,3}}|{_NUMERAL})(?:、(?!\d+[、月日号]|[{_NUMERALS}]、)|[.．](?=[{HAN}]))"
    rf"|[（(]?(?P<closed>\d{{1,3}}|{_NUMERAL}|[a-z])(?:）|\)(?=[{HAN}]))) ?"
)
_ROUGH_COUNT = re.compile("|".join(f"{low}、{high}" for low, high in pairwise(_NUMERALS)))
_ROMAN = "x{0,2}(?:ix|iv|vi{0,3}|i{1,3})|x{1,3}"


class Line(NamedTuple):
    around: Sequence[str]  # what comes before, between and after the passages
    passages: Sequence[str] = ()

    def fill(self, translations: Mapping[str, str]) -> list[str]:
        parts = (before + translations[passage] for before, passage in zip(self.around, self.passages, strict=False))
        return ["".join(parts) + self.around[-1]]


class Paragraph(NamedTuple):
    lines: Sequence[Line]  # of one passage each
    passages: Sequence[str]  # one: their joined text

    def fill(self, translations: Mapping[str, str]) -> list[str]:
        texts, output = [line.passages[0] for line in self.lines], translations[self.passages[0]]
        if output != self.passages[0]:
            texts = wrap_lines(output, [width_of(text) for text in texts])
        return [line.around[0] + text + line.around[1] for line, text in zip(self.lines, texts, strict=True)]


class Text(NamedTuple):
    """Several lines that came as one string, and leave as one."""

    blocks: Sequence["Block"]
    passages: Sequence[str]

    def fill(self, translations: Mapping[str, str]) -> list[str]:
        return ["".join(line for block in self.blocks for line in block.fill(translations))]


Block = Line | Paragraph | Text


class Layout:
    def __init__(self, direction: Direction, is_word: Callable[[str], bool]) -> None:
        self.direction, self.is_word = direction, is_word
        self._passage = _passage_pattern(direction.source)

    def of_text(self, text: str) -> Block:
        if not _LINE_BREAK.search(text):
            return self._line(text)
        blocks = list(self.of_lines(text.splitlines(keepends=True)))
        return Text(blocks, [passage for block in blocks for passage in block.passages])

    def of_lines(self, lines: Iterable[str]) -> Iterator[Block]:
        """The blocks of a document. Its lines may have their ends or not; one that is really several stands alone."""
        run: list[tuple[str, Line]] = []
        in_list = False
        for text, is_code in _find_code(lines):
            is_several = len(text.splitlines()) > 1
            if is_code or is_several or not text.strip():
                yield from self._paragraphs(run)
                yield self.of_text(text) if is_several and not is_code else Line([text])
                run = []
                continue
            run.append((text, self._line(text, in_list)))
            in_list = "、" in text[:8] and bool(run[-1][1].around[0].strip())
            if len(run) > LONGEST_RUN:  # the lines that are kept must not look like a short text of their own
                places = range(len(run) - 2 * SHORT_TEXT, len(run) // 2, -1)
                cut = 1 + next((at for at in places if ends_sentence(run[at][0].strip())), len(run) // 2)
                yield from self._paragraphs(run[:cut])
                run = run[cut:]
        yield from self._paragraphs(run)

    def _line(self, text: str, in_list: bool = False) -> Line:
        around, passages, position = [], [], 0
        for match in self._passage.finditer(text):
            marks, passage = match["marks"], match["passage"]
            if marks and not in_list and _ROUGH_COUNT.match(match[0]):  # 三、四个 is "three or four"
                marks, passage = "", match[0]
            if marks and not is_unspaced(self.direction.target):
                marks = _CHINESE_MARK.sub(_western, marks + passage[0])[:-1]
            parts = _CELL.split(passage) if passage[0] == "|" else ["", passage, ""]
            around += [text[position : match.start()] + marks + parts[0], *parts[2:-1:2]][: len(parts) // 2]
            passages += parts[1::2]
            position = match.end() - len(parts[-1]) if parts[1:] else position
        return Line([*around, text[position:]], passages)

    def _paragraphs(self, run: Sequence[tuple[str, Line]]) -> Iterator[Block]:
        lines, done = [line for _, line in run], 0
        if not all(line.passages and ends_sentence(line.passages[-1]) for line in lines[:-1]):
            for found in find_paragraphs(list(_rows(run)), self.direction.source):
                wrapped = lines[found.start : found.stop]
                joined = unwrap_lines([line.passages[0] for line in wrapped], self.direction.source, self.is_word)
                yield from lines[done : found.start]
                yield Paragraph(wrapped, [joined])
                done = found.stop
        yield from lines[done:]


def _rows(run: Sequence[tuple[str, Line]]) -> Iterator[Row]:
    above: Line | None = None  # if another line may continue it
    in_item = False
    for raw, line in run:
        text, marks = line.passages[0] if line.passages else "", line.around[0]
        has_text = any(map(str.isalnum, text)) or text.startswith(("。", "！", "？", "”"))
        is_prose = has_text and len(line.passages) == 1 and "##" not in marks and "|" not in marks
        is_item = bool(marks.strip(">#/ \t\u3000"))
        follows = bool(
            above
            and is_prose
            and not is_item
            and _MARGIN.findall(marks) == _MARGIN.findall(above.around[0])
            and not ("#" in marks and text[0].isupper())  # two headings
            and not (_FIELD.match(text) and _FIELD.match(above.passages[0]))
        )
        in_item = is_item or (in_item and follows)
        hangs = in_item and follows and marks.endswith("  ") and not text[0].isupper()
        # An address cannot be wrapped, so its length says nothing about the width of the text.
        measured = "" if text.isascii() and " " not in text and "/" in text else raw.rstrip()
        yield Row(text, width_of(measured), len(measured), follows, hangs)
        is_forced = line.around[-1].startswith("  ") or text.endswith(("\\", "<br>"))  # Markdown's line breaks
        above = line if is_prose and not is_forced and LETTER.search(text) else None


def _find_code(lines: Iterable[str]) -> Iterator[tuple[str, bool]]:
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
    label = mark["dotted"] or mark["closed"]
    label = str(value_of(label, "zh")) if label[0] in _NUMERALS else label
    return f"{label}. " if mark["dotted"] else f"({label}) " if mark[0][0] in "(（" else f"{label}) "


def _passage_pattern(language: str) -> re.Pattern[str]:
    no_date = f"(?! (?:{GERMAN_DATE}|Jahrhundert|Jh\\.))" if language == "de" else ""  # "3. Mai"
    marks = [
        r"[-*+–—]|>+|#{1,6}|//+|\[[ xX]\]|\[\d{1,3}\]",
        rf"\(?(?:\d{{1,3}}|[A-Za-z]|{_ROMAN}|{_ROMAN.upper()})\)",
        rf"\d{{1,3}}\.{no_date}",
        rf"(?:[a-z]|{_ROMAN})\.(?! \w{{1,3}}\.(?: |$)\S)",  # but not "z. B."
        rf"(?:[A-Z]|{_ROMAN.upper()})\.(?= [A-ZÄÖÜ{HAN}](?!\.))",  # nor "E. coli"
        r"\d\d?(?:\.\d\d?)+\.?(?= [A-Z])" if language == "en" else r"\d\d?(?:\.\d\d?){2,}(?= \w)",
    ]
    bullet = f"[※•·‣⁃◦▪▫■□●○◆◇►▶➢➤✓✔①-⒛❶-❿]|[-*](?=[{HAN}][^*]*$)"
    any_mark = f"(?:{'|'.join(marks)}) +|(?:{bullet}) *|{_CHINESE_MARK.pattern}"
    return re.compile(rf"(?P<marks>(?:{any_mark}){{0,12}})(?P<passage>\S(?:[^\t-\r\x85\u2028\u2029]*\S)?)")
