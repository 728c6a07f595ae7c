"""The parts of a sentence whose translation is fixed: addresses, codes, numbers, glossary terms and the like."""

import re
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from mt.languages import HAN, KANA, LATIN, Direction, is_unspaced
from mt.text import numbers

EMOJI = "[\u2190-\u21ff\u2300-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff\U000e0020-\U000e007f\ufe0f\u200d\u20e3]"
_START, _END = f"(?<![{LATIN}0-9_])", f"(?![{LATIN}0-9_])"  # \b sees no boundary between Chinese and Latin letters
_OPAQUE = "|".join(  # no model is shown these
    (
        rf"{_START}(?:[a-z]{{2,9}}://|www\.)[^\s<>\"\u3000-\u303f\uff00-\uffef{HAN}]*[A-Za-z0-9/=#_-]",  # URL
        r"(?<![A-Za-z0-9_.+-])[A-Za-z0-9_.+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+",  # e-mail address
        r"[!-~]{60,}|[^\w\s]{12,}",
        r"[(（][^\w\s()（）\"'“‘„«《.…][^\s()（）]{1,10}[^\w\s()（）][)）]",  # a face, such as (^_^)
        f"{EMOJI}+",
    )
)
_CODE = "|".join(
    (
        r"\$?\{\{?[\w.:!-]{0,40}\}\}?|(?<!\d)%(?:\(\w+\)|\d\$)?[.\d]{0,4}[sdif](?![a-z])",  # placeholder
        r"`[^`]{1,200}`|</?[A-Za-z][^<>]{0,200}>|&[a-z]{2,8};",  # code and markup
        rf"{_START}[A-Za-z_][A-Za-z0-9_.]{{0,60}}\((?:[^()\s]{{0,30}}[0-9_\"'=][^()\s]{{0,30}})?\)",  # a call
        rf"{_START}v?\d+(?:\.\d+)+\.[x*]|{_START}v\d+(?:\.\d+)+",  # version
        rf"{_START}(?:[A-Za-z0-9]+_[A-Za-z0-9_]+|[A-Za-z0-9-]{{2,60}}(?:\.[a-z]{{2,4}})+){_END}",  # name_or.file
        rf"{_START}(?:[A-Z]+-?\d[A-Za-z0-9]*(?:-[A-Z0-9]+)*|\d+(?:-\d+){{2,}}){_END}",  # H1N1, 400-820-8820
    )
)
_NUMBER = (
    rf"{_START}(?P<digits>(?:(?<![\w%.)-])[-−+]|(?<=[{HAN}])[-−])?[0-9]+(?:[.,][0-9]+)*)(?P<scale>{numbers.SCALE})?"
)
_LATIN_WORDS = f"[{LATIN}][{LATIN}0-9]*(?:[ .'&/-][{LATIN}0-9]+)*[+#]*"
# Months, times, decades and centuries are rightly written with other digits, or with none.
_FREE_NUMBER = re.compile(r"月|年代|世纪|点|多?[万亿]|'?s\b|:\d| ?(?:[ap]\.?m\b|o'clock|Uhr\b)", re.IGNORECASE)


class Span(NamedTuple):
    start: int
    end: int
    output: str
    kind: Literal["number", "word"]
    readable: bool  # whether a model may be trusted to try it as it stands


class SpanFinder:
    def __init__(self, direction: Direction, glossary: Mapping[str, str]) -> None:
        self.direction = direction
        self.glossary = {term.lower(): translation for term, translation in glossary.items()}
        terms = "|".join(map(_whole_word, sorted(glossary, key=len, reverse=True))) or "(?!)"
        copied = _LATIN_WORDS if is_unspaced(direction.source) else "(?!)"
        self.pattern = re.compile(f"(?P<opaque>{_OPAQUE})|(?P<term>(?i:{terms}))|(?P<word>{_CODE}|{copied})|{_NUMBER}")

    def __call__(self, sentence: str) -> Iterator[Span]:
        for match in self.pattern.finditer(sentence):
            if match["term"]:
                yield Span(*match.span(), self.glossary.get(match[0].lower(), match[0]), "word", readable=False)
            elif not match["digits"]:
                yield Span(*match.span(), match[0], "word", readable=bool(match["word"]))
            elif match["scale"] and (rescaled := numbers.rescale(match["digits"], match["scale"], *self.direction)):
                yield Span(*match.span(), rescaled, "number", readable=False)
            elif not (_FREE_NUMBER.match(sentence, match.end()) or sentence[: match.start()].endswith(":")):
                yield Span(*match.span("digits"), numbers.convert(match["digits"], *self.direction), "number", True)


def _whole_word(term: str) -> str:
    letter = f"[^\\W{HAN}{KANA}]"
    before, after = (re.match(letter, character) for character in (term[0], term[-1]))
    return f"(?<!{letter})" * bool(before) + re.escape(term) + f"(?!{letter})" * bool(after)
