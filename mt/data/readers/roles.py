"""What a column's name says that it holds: the source, a reference translation, or a system's output."""

import re
from collections.abc import Sequence

from mt.data.readers.names import closeness
from mt.languages import Direction

# The source's name and the target's, in order of trust: beside "input" and "output", a column called "source" says
# where the row came from.
PAIRS = (
    ("src", "tgt"), ("src", "trg"), ("source", "target"), ("input", "output"), ("original", "translation"),
    ("text", "translation"), ("source", "translation"), ("原文", "译文"),
)  # fmt: skip
SOURCES = ("src", "input", "source", "original", "text", "原文", "quelle", "ausgangstext")
TARGETS = ("tgt", "trg", "target", "ziel", "zieltext")
LONGEST_NAME = 100  # characters that are read of a cell, which may be a sentence and no name at all

_LABEL = re.compile(r"(?:\s*\d+| [a-z])$")  # "reference 2", "ref2", "ref B"
_REFERENCE = re.compile(
    r"(refs?|references?|gold|human|expected|ground truth|correct(ed)?|post ?edit(ed)?)"
    r"( translation| reference| standard| output| answer| label)?|labels?|correction|(true|official) translation"
    r"|参考(译文|翻译|答案)?|(人工|标准|正确)(译文|翻译|答案)|referenz(übersetzung)?|(korrekte|richtige) übersetzung"
)
_OUTPUT = re.compile(
    r"(\w+ ){0,2}(translation|translated|output|hypothesis|hyp|prediction|pred|candidate|mt|übersetzung)"
    r"|(system|model|sys)( ?\d+| [a-z])|deepl|google( translate)?|(chat)?gpt|baseline|译文|(机器)?翻译|机器译文|机翻"
)


def plain(name: str) -> str:
    """The name in lower case, with spaces for its punctuation, and without a closing "text" or "sentence"."""
    return re.sub(r" (text|sentence)$", "", " ".join(re.findall(r"[^\W_]+", name[:LONGEST_NAME].lower())))


def unlabelled(name: str) -> str:
    return _LABEL.sub("", plain(name))


def is_further(name: str) -> bool:
    """Whether its label says that another of its kind comes before it."""
    return plain(name).removeprefix(unlabelled(name)).strip() not in ("", "0", "1", "a")


def is_reference(name: str, direction: Direction) -> bool:
    return _has_role(name, _REFERENCE, direction)


def is_output(name: str, direction: Direction) -> bool:
    source, _, target = plain(name).partition(" ")
    if closeness(source, direction.source) and closeness(target, direction.target):
        return True  # de_en, as `translate --column de` names its column
    return _has_role(name, _OUTPUT, direction) and not is_reference(name, direction)


def _has_role(name: str, pattern: re.Pattern[str], direction: Direction) -> bool:
    """The target language may be named too, as in "reference (English)". The source language may not."""
    words = plain(name).split()
    if any(closeness(word, direction.source) > closeness(word, direction.target) for word in words):
        return False
    role = " ".join(word for word in words if not closeness(word, direction.target))
    return bool(pattern.fullmatch(role) or pattern.fullmatch(unlabelled(role)))


def source_column(names: Sequence[str], direction: Direction) -> int | None:
    """The column that is named as the source language, or else as the source."""
    keys = [plain(name) for name in names]
    found = [column for column, name in enumerate(names) if closeness(name, direction.source)]
    found += [keys.index(name) for name in SOURCES if name in keys]
    return found[0] if found else None


def is_target(name: str, direction: Direction) -> bool:
    return unlabelled(name) in TARGETS or any(closeness(key, direction.target) for key in (name, unlabelled(name)))
