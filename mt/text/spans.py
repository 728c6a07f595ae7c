"""The parts of a sentence whose translation is fixed: addresses, codes, numbers, glossary terms and the like."""

import re
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from mt.languages import HAN, KANA, LATIN, Direction, is_unspaced
from mt.text import numbers

EMOJI = "[\u2190-\u21ff\u2300-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff\U000e0020-\U000e007f\ufe0f\u200d\u20e3]"
_FACE = r"[(（][^\w\s()（）\"'“‘„«《.…][^\s()（）]{1,10}[^\w\s()（）][)）]|(?<![!-~])(?:[:;]-?[()DP]|<3)(?![!-~])"
PICTURES = f"(?:{EMOJI}|{_FACE})++"  # such as 🎉, (^_^) and :-)
_START, _END = f"(?<![{LATIN}0-9_])", f"(?![{LATIN}0-9_])"  # \b sees no boundary between Chinese and Latin letters
_OPAQUE = "|".join(  # no model is shown these
    (
        rf"{_START}(?:[a-z]{{2,9}}://|www\.)[^\s<>\"\u3000-\u303f\uff00-\uffef{HAN}]*[A-Za-z0-9/=#_-]",  # URL
        r"(?<![A-Za-z0-9_.+-])[A-Za-z0-9_.+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+",  # e-mail address
        r"[!-~]{60,}|[^\w\s]{12,}",
        r"(?:[A-Z]:\\|(?<![!-'*-~])[~.]{0,2}/(?=[A-Za-z.]))[A-Za-z0-9_./\\-]*[A-Za-z0-9_/\\]",  # path
        r"\[(?=[^\[\]]{1,200}\]\()|\]\([^()\s]{1,2000}\)|\*\*",  # Markdown's links and bold type
        PICTURES,
    )
)
_CODE = "|".join(
    (
        r"\$?\{\{?[\w.:!-]{0,40}\}\}?|(?<!\d)%(?:\(\w+\)|\d\$)?[.\d]{0,4}[sdif](?![a-z])",  # placeholder
        r"`[^`]{1,200}`|</?[A-Za-z][^<>]{0,200}>|&[a-z]{2,8};",  # code and markup
        rf"{_START}[A-Za-z_][A-Za-z0-9_.]{{0,60}}\((?:[^()\s]{{0,30}}[0-9_\"'=][^()\s]{{0,30}})?\)",  # a call
        rf"{_START}[@#][A-Za-z][A-Za-z0-9_]*|(?<![!-'*-~])(?:--[a-z][a-z0-9-]+|-[A-Za-z]){_END}",  # @name, #tag, --flag
        rf"{_START}v?\d+(?:\.\d+)+\.[x*]|{_START}v\d+(?:\.\d+)+",  # version
        rf"{_START}(?:[A-Za-z0-9]+_[A-Za-z0-9_]+|[A-Za-z0-9-]{{2,60}}(?:\.[a-z]{{2,4}})+){_END}",  # name_or.file
        rf"{_START}(?:[A-Z]+-?\d[A-Za-z0-9]*(?:-[A-Z0-9]+)*|\d+(?:-\d+){{2,}}){_END}",  # H1N1, 400-820-8820
    )
)
_NUMBER = (
    rf"(?P<before>[€£¥§] ?)?{_START}(?P<digits>(?:(?<![\w%.)-])[-−+]|(?<=[{HAN}])[-−])?"
    r"(?:[0-9]{1,3}(?: [0-9]{3})+(?![0-9])|[0-9]+)(?:[.,][0-9]+)*)"
    rf"(?P<scale>{numbers.SCALE})?(?P<after> ?(?:[€£¥](?! ?[0-9])|°(?:[CF]{_END})?))?"
)
_SYMBOLS = r"[€£¥§©®™±×÷=|*]+"  # too rare for a model to be trusted with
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
        self.pattern = re.compile(
            f"(?P<opaque>{_OPAQUE})|(?P<term>(?i:{terms}))|(?P<word>{_CODE}|{copied})|{_NUMBER}|{_SYMBOLS}"
        )

    def __call__(self, sentence: str) -> Iterator[Span]:
        for match in self.pattern.finditer(sentence):
            if match["term"]:
                yield Span(*match.span(), self.glossary.get(match[0].lower(), match[0]), "word", readable=False)
            elif not match["digits"]:
                yield Span(*match.span(), match[0], "word", readable=not match["opaque"])
            elif span := self._number(match, sentence):
                yield span

    def _number(self, match: re.Match[str], sentence: str) -> Span | None:
        before, digits, scale, after = (match[part] or "" for part in ("before", "digits", "scale", "after"))
        if rescaled := scale and numbers.rescale(digits, scale, *self.direction):
            amount, end = rescaled, match.end()
        else:  # a word such as "million" is left to the model
            amount, end = numbers.convert(digits, *self.direction), match.end("digits" if scale else 0)
            after = "" if scale else after
        if rescaled or before or after:
            return Span(
                match.start(), end, numbers.with_unit(before, amount, after, self.direction.target), "number", False
            )
        if _FREE_NUMBER.match(sentence, match.end()) or sentence.endswith(":", 0, match.start()):
            return None
        return Span(match.start(), end, amount, "number", readable=True)


def _whole_word(term: str) -> str:
    letter = f"[^\\W{HAN}{KANA}]"
    before, after = (re.match(letter, character) for character in (term[0], term[-1]))
    return f"(?<!{letter})" * bool(before) + re.escape(term) + f"(?!{letter})" * bool(after)
