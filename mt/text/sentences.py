"""Cutting a line into pieces that a model can translate whole, and joining their translations."""

import re
from collections.abc import Iterable, Iterator

from mt.data.normalise import import_or_warn
from mt.languages import is_unspaced
from mt.text.codes import INLINE_CODE, LINE_BREAK, PICTURES

LONGEST = 400  # bytes of UTF-8: about 70 English words, or 130 Chinese characters
SHORTEST_CLAUSE = 20

_MAY_END_INSIDE = re.compile(r"[.!?…](?:\S{0,9}\s|\\n)|[。！？؟।].")
# What the splitter takes for the end of a German sentence: "am 3. Mai", "3 Mio. Euro", "Tel. 089".
_GERMAN_NO_END = re.compile(r"(?:(?<![\d.,:])\d{1,2}|(?:der|[ei][mn]|um) \d{3}|\b(?:Tsd|Mio|Mrd|Mill|Bio|Tel|Nr))\. $")
_WRITTEN_BREAK = re.compile(rf"(?<=[.!?:。！？：])({LINE_BREAK})(?![a-z]+\\)|^({LINE_BREAK})")
_MAY_HAVE_PICTURE = re.compile("[(（:;<\u200d-\u2bff\ufe0f\U0001f000-\U000e007f]")
_NEVER_CUT = re.compile(
    rf"{INLINE_CODE}|<[A-Za-z][^<>]{{1,200}}>|\{{[^{{}}]{{1,80}}\}}|!?\[[^\[\]]{{1,200}}\](?=[(\[])|\.(?=[A-Z]{{2}})"
    rf"|(?:://|(?i:www)\.)[!-~]+[A-Za-z0-9]"
)
# Characters from Unicode's private-use area stand for the marks inside a code or a term while a line is split.
_HIDE_MARKS = {ord(mark): 0x10FF00 + number for number, mark in enumerate(".!?…。！？ ")}
_SHOW_MARKS = {hidden: mark for mark, hidden in _HIDE_MARKS.items()}
_PICTURES = re.compile(rf'{PICTURES}(?: {PICTURES})*+(?P<last>$|(?= ?["“„]?[^\W_a-zäöü]))?')
_QUOTATION = re.compile(r'(?<![^\s:\x80-\U0010ffff])(["“(（])([^"“”()（）]{8,})(["”)）][,.，。]?)')
_CUTS = (  # ever smaller parts: clauses, words, letters, anything
    re.compile(r"(?<=[,;:—–] )|(?<=[，；：、])"),
    re.compile(r"(?<= )"),
    re.compile(r"(?<=[^\x00-\x7f])(?=[^\W\x00-\x7f])"),
    re.compile(r"(?<=[^!-~])|(?=[^!-~])"),  # a long run of ASCII is never cut, since no model is shown it
)


def split_line(line: str, language: str, whole: Iterable[tuple[int, int]] = ()) -> list[str]:
    """The sentences of a tidied line. One that is too long comes in clauses, and nothing is left out.

    No cut falls between a start and an end in `whole`.
    """
    if not (_MAY_END_INSIDE.search(line) or _MAY_HAVE_PICTURE.search(line)) and len(line.encode()) <= LONGEST:
        return [line] if line else []

    def opened(quotation: re.Match[str]) -> str:  # the splitter keeps a quotation whole
        inside = _sentences(quotation[2], language)
        return "\n" + quotation[1] + "\n".join(inside) + quotation[3] + "\n" if len(inside) > 1 else quotation[0]

    characters = list(line)
    for start, end in [*whole, *(match.span() for match in _NEVER_CUT.finditer(line))]:
        characters[start:end] = line[start:end].translate(_HIDE_MARKS)
    texts = filter(None, _WRITTEN_BREAK.split("".join(characters)))
    sentences = (sentence for text in texts for sentence in _sentences(text, language))
    opened_up = (part for sentence in sentences for part in _QUOTATION.sub(opened, sentence).split("\n"))
    parts = (part for sentence in opened_up for part in _PICTURES.sub(_apart, sentence.strip()).split("\n"))
    pieces = [piece.strip() for part in parts for piece in _shorten(part) if piece.strip()]
    return pieces if characters == list(line) else [piece.translate(_SHOW_MARKS) for piece in pieces]


def join_sentences(sentences: list[str], language: str) -> str:
    if len(sentences) == 1:
        return sentences[0]
    text = re.sub(rf"\n?(?<![^\n])({LINE_BREAK})(?:\n|$)", r"\1", "\n".join(sentences))
    if not is_unspaced(language):
        return text.replace("\n", " ")
    return re.sub(r"(?<=[!-~])\n(?=[!-~])", " ", text).replace("\n", "")


def _apart(pictures: re.Match[str]) -> str:
    """Emoji may stand in place of a full stop. Unless they are inside a sentence, no model need see them."""
    return pictures[0] if pictures["last"] is None else f"\n{pictures[0]}\n"


def _sentences(line: str, language: str) -> list[str]:
    splitter = _MAY_END_INSIDE.search(line) and import_or_warn("sentencex", "lines are not split into sentences")
    sentences: list[list[str]] = []
    for piece in splitter.segment(language.partition("-")[0], line) if splitter else [line]:
        before = sentences[-1][-1][-9:] if sentences else ""
        if language == "de" and _GERMAN_NO_END.search(before):
            sentences[-1].append(piece)
        else:
            sentences.append([piece])
    return ["".join(pieces) for pieces in sentences]


def _shorten(text: str, level: int = 0) -> Iterator[str]:
    if len(text.encode()) <= LONGEST or level == len(_CUTS):
        yield text
        return
    enough, piece = LONGEST // 4 if level else SHORTEST_CLAUSE, ""
    for part in _CUTS[level].split(text):
        piece += part
        if len(piece.encode()) >= enough:
            yield from _shorten(piece, level + 1)
            piece = ""
    yield piece
