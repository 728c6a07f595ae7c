"""A passage of text with inline markup, as a tree that is the same for every format."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import groupby
from typing import Any, NamedTuple

from mt.errors import UserError

Translate = Callable[[list[str]], list[str]]
MAX_DEPTH = 40  # tags nested deeper than this only break the text


class Malformed(UserError):
    """A text that is not in its format. The message lacks its first word, the name of the file."""


class Kind(Enum):
    PAIR = auto()  # goes around words: a link, or bold type
    WORD = auto()  # stands for a word of the sentence: code, or a variable
    ARGUMENT = auto()  # a word that is filled in by position, such as %s, and so may not pass another
    MARK = auto()  # may stand inside a sentence, but is no part of it: a picture, or a footnote's number
    BREAK = auto()  # no sentence goes across it


@dataclass
class Markup:
    kind: Kind
    opening: Any  # whatever the format needs to write it again; for a text format, its source
    closing: str = ""
    content: "Passage" = field(default_factory=list)


Passage = list[str | Markup]


class Tag(NamedTuple):
    """One half of a pair, as a parser meets it."""

    name: str
    source: str
    opens: bool


Token = str | Markup | Tag


def nest(tokens: Iterable[Token]) -> Passage:
    """Join tags into pairs. A tag without a partner becomes a break, which never moves."""
    passage: Passage = []
    open_tags: list[tuple[str, int]] = []  # each one's name, and its place in the passage
    for token in tokens:
        if not isinstance(token, Tag):
            passage.append(token)
        elif not token.opens and open_tags and open_tags[-1][0] == token.name:
            start = open_tags.pop()[1]
            opening, *content = passage[start:]
            assert isinstance(opening, Markup)
            passage[start:] = [Markup(Kind.PAIR, opening.opening, token.source, joined(content))]
        else:
            if token.opens and len(open_tags) < MAX_DEPTH:
                open_tags.append((token.name, len(passage)))
            passage.append(Markup(Kind.BREAK, token.source))
    return joined(passage)


def joined(parts: Iterable[str | Markup]) -> Passage:
    """The passage with neighbouring strings joined, and empty ones left out."""
    passage: Passage = []
    for is_text, group in groupby(filter(None, parts), lambda part: isinstance(part, str)):
        run = list(group)
        passage += ["".join(map(str, run))] if is_text else run
    return passage


def tokenize(text: str, pattern: re.Pattern[str], unescape: Callable[[str], str] = str) -> Iterator[Token]:
    """Cut text at a pattern's matches. The group that matched is named after a `Kind`, or is `opening` or `closing`."""
    position = 0
    for match in pattern.finditer(text):
        yield unescape(text[position : match.start()])
        group = str(match.lastgroup)
        if group in ("opening", "closing"):
            yield Tag(match[group].lower(), match[0], opens=group == "opening")
        else:
            yield Markup(Kind[group], match[0])
        position = match.end()
    yield unescape(text[position:])


def source_of(passage: Passage, escape: Callable[[str], str] = str) -> str:
    """A passage of a text format, written out again."""
    return "".join(
        escape(part) if isinstance(part, str) else part.opening + source_of(part.content, escape) + part.closing
        for part in passage
    )


def text_of(passage: Passage) -> str:
    """The passage without its markup."""
    return "".join(part if isinstance(part, str) else text_of(part.content) for part in passage)


def has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def markup_in(passage: Passage) -> Iterator[Markup]:
    """All markup, at any depth, in the order that it opens."""
    for part in passage:
        if isinstance(part, Markup):
            yield part
            yield from markup_in(part.content)
