"""The parts of a sentence whose translation is fixed: addresses, codes, quantities, glossary terms and the like."""

import re
from bisect import bisect_right
from functools import cache

from mt.languages import LANGUAGES, Direction
from mt.text.codes import CODE, OPAQUE, SYMBOLS, foreign_words
from mt.text.dates import date_spans
from mt.text.glossary import Terms
from mt.text.masking import Span, between
from mt.text.quantity_spans import QuantitySpans


class SpanFinder:
    def __init__(self, direction: Direction) -> None:
        self._direction = direction
        self._quantities = QuantitySpans(direction)
        self._codes, self._prose = _patterns(direction.source)

    def __call__(self, sentence: str, terms: Terms | None = None) -> list[Span]:
        spans = self._find(sentence)
        if not terms:
            return spans
        # A term counts unless it is only a part of an address, a code or a number.
        wholes = [span for span in spans if span.kind != "name"]
        found = [Span(start, end, output, "word") for start, end, output in terms.find(sentence)]
        found = [term for term in found if not _is_part(term, wholes)]
        return sorted(found + self._find(_blanked(sentence, found)), key=lambda span: span.start) if found else spans

    def _find(self, sentence: str) -> list[Span]:
        quantities = self._quantities(sentence)
        if self._prose.fullmatch(sentence):
            return quantities
        codes = [_code(match) for match in self._codes.finditer(sentence) if not match["plain"]]
        codes += date_spans(sentence, self._direction)
        # Where a code and a quantity overlap, the one that starts first counts, and else the longer.
        spans: list[Span] = []
        for span in sorted(codes + quantities, key=lambda span: (span.start, -span.end)):
            if not spans or span.start >= spans[-1].end:
                spans.append(span)
            elif span.end > spans[-1].end:
                first = spans.pop()
                if first.kind == "name" and (name := sentence[first.start : span.start]).endswith(" "):  # GDP 3万亿
                    spans += [Span(first.start, span.start - 1, name[:-1], "name", (name[:-1],)), span]
                else:  # neither can be had without the other
                    spans.append(Span(first.start, span.end, sentence[first.start : span.end], "word"))
        return spans


@cache
def _patterns(language: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """The pattern of every kind of code, and one of a sentence that plainly has none, which is far quicker."""
    letters = f"[{LANGUAGES[language].letters}]" if language in LANGUAGES else "[a-z]"
    word = f"{letters}{{1,40}}+(?:['-]{letters}{{1,18}}+)?+"
    plain = f"(?:{word}(?:,? |[，、]))++"
    codes = f"(?P<plain>{plain})|(?P<opaque>{OPAQUE})|{CODE}|(?P<name>{foreign_words(language)})|{SYMBOLS}"
    return re.compile(codes), re.compile(f"(?:{plain})?+(?:{word})?[.!?。！？]?")


def _code(match: re.Match[str]) -> Span:
    forms = () if match["opaque"] else (match[0],)
    return Span(*match.span(), match[0], "name" if match["name"] else "word", forms, label=match["label"] or "")


def _is_part(term: Span, wholes: list[Span]) -> bool:
    at = bisect_right(wholes, term.start, key=lambda span: span.start) - 1
    return at >= 0 and term.end <= wholes[at].end and term.end - term.start < wholes[at].end - wholes[at].start


def _blanked(sentence: str, spans: list[Span]) -> str:
    *gaps, last = between(sentence, spans)
    return "".join(gap + "\n" * (span.end - span.start) for gap, span in zip(gaps, spans, strict=True)) + last
