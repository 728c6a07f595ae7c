"""The parts of a sentence whose translation is fixed: addresses, codes, numbers, glossary terms and the like."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Literal, NamedTuple

from mt.languages import HAN, KANA, LANGUAGES, Direction
from mt.text.codes import CODE, OPAQUE, SYMBOLS, foreign_words
from mt.text.numbers import Amounts


class Span(NamedTuple):
    start: int
    end: int
    output: str
    kind: Literal["number", "money", "word"]
    readable: bool  # whether a model may be trusted to try it as it stands


class SpanFinder:
    def __init__(self, direction: Direction, glossary: Mapping[str, str]) -> None:
        self.amounts, self.prose = Amounts(direction), None if glossary else _prose(direction.source)
        self.glossary = {term.casefold(): translation for term, translation in glossary.items()}
        terms = "|".join(map(_whole_word, sorted(glossary, key=len, reverse=True))) or "(?!)"
        self.pattern = re.compile(
            f"(?P<opaque>{OPAQUE})|(?P<term>(?i:{terms}))|{CODE}|{foreign_words(direction.source)}"
            f"|{self.amounts.pattern}|{SYMBOLS}"
        )

    def __call__(self, sentence: str) -> Iterator[Span]:
        if self.prose and self.prose.fullmatch(sentence):
            return
        for match in self.pattern.finditer(sentence):
            if match["term"]:
                yield Span(*match.span(), self.glossary.get(match[0].casefold(), match[0]), "word", readable=False)
            elif not match["digits"]:
                yield Span(*match.span(), match[0], "word", readable=not match["opaque"])
            elif output := self.amounts.write(match):
                unit = (match["before"] or match["after"] or "").strip()
                money = unit and unit[0] not in "§°"
                yield Span(*match.span(), output, "money" if money else "number", not (unit or match["scale"]))


@cache
def _prose(language: str) -> re.Pattern[str] | None:
    """Matches a sentence of only words and punctuation, which is far quicker than to look for every kind of span."""
    if language not in LANGUAGES:
        return None
    word = f"[{LANGUAGES[language].letters}]{{1,40}}+"
    return re.compile(f"(?:{word}(?:['-]{word})?(?:,? |[，、]|(?=.$)|$))++[.!?。！？]?")


def _whole_word(term: str) -> str:
    letter = f"[^\\W{HAN}{KANA}]"
    before, after = (re.match(letter, character) for character in (term[0], term[-1]))
    spellings = re.escape(term).replace("ß", "(?:ß|ss)")
    return f"(?<!{letter})" * bool(before) + spellings + rf"(?!{letter}|\.(?-i:[a-z]))" * bool(after)
