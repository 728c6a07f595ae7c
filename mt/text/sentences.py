"""Cutting a line into pieces that a model can translate whole, and joining their translations."""

import re
from collections.abc import Iterator

from mt.data.normalise import import_or_warn
from mt.languages import is_unspaced
from mt.text.codes import PICTURES

LONGEST = 400  # bytes of UTF-8: about 70 English words, or 130 Chinese characters
SHORTEST_CLAUSE = 20

_MAY_END_INSIDE = re.compile(r"[.!?…]\S{0,9}\s|[。！？؟।].")
_ORDINAL_LAST = re.compile(r"(?<![\d.,:])\d{1,2}\. $")
_PICTURES = re.compile(rf'{PICTURES}(?: {PICTURES})*+(?P<last>$|(?= ?["“„]?[^\W_a-zäöü]))?')
_QUOTATION = re.compile(r'(?<![^\s:\x80-\U0010ffff])(["“(（])([^"“”()（）]{8,})(["”)）][,.，。]?)')
_CUTS = (  # ever smaller parts: clauses, words, letters, anything
    re.compile(r"(?<=[,;:—–] )|(?<=[，；：、])"),
    re.compile(r"(?<= )"),
    re.compile(r"(?<=[^\x00-\x7f])(?=[^\W\x00-\x7f])"),
    re.compile(r"(?<=[^!-~])|(?=[^!-~])"),  # a long run of ASCII is never cut, since no model is shown it
)


def split_line(line: str, language: str) -> list[str]:
    """The sentences of a tidied line. One that is too long comes in clauses, and nothing is left out."""

    def opened(quotation: re.Match[str]) -> str:  # the splitter keeps a quotation whole
        inside = _sentences(quotation[2], language)
        return "\n" + quotation[1] + "\n".join(inside) + quotation[3] + "\n" if len(inside) > 1 else quotation[0]

    sentences = (part for text in _sentences(line, language) for part in _QUOTATION.sub(opened, text).split("\n"))
    parts = (part for sentence in sentences for part in _PICTURES.sub(_apart, sentence.strip()).split("\n"))
    return [piece.strip() for part in parts for piece in _shorten(part) if piece.strip()]


def join_sentences(sentences: list[str], language: str) -> str:
    if not is_unspaced(language):
        return " ".join(sentences)
    return re.sub(r"(?<=[!-~])\n(?=[!-~])", " ", "\n".join(sentences)).replace("\n", "")


def _apart(pictures: re.Match[str]) -> str:
    """Emoji may stand in place of a full stop. Unless they are inside a sentence, no model need see them."""
    return pictures[0] if pictures["last"] is None else f"\n{pictures[0]}\n"


def _sentences(line: str, language: str) -> list[str]:
    splitter = _MAY_END_INSIDE.search(line) and import_or_warn("sentencex", "lines are not split into sentences")
    sentences: list[str] = []
    for sentence in splitter.segment(language.partition("-")[0], line) if splitter else [line]:
        before = sentences[-1][-6:] if sentences else ""
        if (language == "de" and _ORDINAL_LAST.search(before)) or before[-1:] + sentence[
            :1
        ] == "![":  # "am 3. Mai"; an image
            sentences[-1] += sentence
        else:
            sentences.append(sentence)
    return sentences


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
