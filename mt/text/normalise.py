"""The ordinary form of a sentence, which is what a model trains on and is given."""

import re
import string
import unicodedata
from collections.abc import Callable, Collection

from mt.data.normalise import simplify
from mt.languages import is_unspaced
from mt.text.codes import INLINE_CODE, URL

# Full-width letters and digits become ASCII. Byte-order marks, zero-width spaces and soft hyphens go.
_PLAIN = {ord(character) + 0xFEE0: character for character in string.ascii_letters + string.digits + "%@$"}
_PLAIN |= {0: " ", ord("￥"): "¥", ord("℃"): "°C", ord("℉"): "°F"}
_PLAIN |= dict.fromkeys(map(ord, "\ufeff\u200b\u00ad"), "")
_WORD = re.compile(r"\b[^\W\d_]+(?:'[^\W\d_]+)?\b")
_SHOUTED = re.compile(r"\b[A-ZÄÖÜ']{2,}(?: [A-ZÄÖÜ']+){2,}\b")
_SPACED = _PLAIN | dict.fromkeys(map(ord, "‘’‚"), "'") | dict.fromkeys(map(ord, "“”„"), '"')
CORNER_QUOTES = dict(zip(map(ord, "「」『』"), "“”‘’", strict=True))  # traditional, and their simplified forms
_FORMS = {
    "de": _SPACED | dict.fromkeys(map(ord, "»«"), '"'),
    "zh": _PLAIN | CORNER_QUOTES,
}
_MINUS = re.compile(r"(?:(?<![^\s(])–|(?<![0-9])－|零下|(?<![0-9])负(?=[0-9.]+(?:[度°%。，]|$)))(?=[0-9])")
_THOUSANDS = re.compile(r"(?<=[０-９])，(?=[０-９]{3}(?![０-９]))|(?<=[0-9])，(?=000(?![0-9]))")
_POINT = re.compile(r"(?<=[0-9])．(?=[0-9])")
_VERBATIM = re.compile(f"({URL}|{INLINE_CODE})")


def ordinary(text: str, language: str, simplified: bool) -> str:
    """Tidy text with the variants that training data seldom has folded into the common form, but in URLs and code."""

    def folded(prose: str) -> str:
        prose = _THOUSANDS.sub(",", prose).translate(_FORMS.get(language, _PLAIN if is_unspaced(language) else _SPACED))
        prose = re.sub(r"\s+", " ", unicodedata.normalize("NFC", _POINT.sub(".", _MINUS.sub("-", prose))))
        return simplify(prose, language) if simplified else prose

    return in_prose(text, folded).strip()


def in_prose(text: str, change: Callable[[str], str]) -> str:
    """The text with the change made to all but its URLs and inline code."""
    parts = _VERBATIM.split(text) if "/" in text or "`" in text else [text]
    parts[::2] = map(change, parts[::2])
    return "".join(parts)


def restore_case(
    sentence: str, language: str, rarity: Callable[[str], tuple[int, ...]], keep: Collection[str] = ()
) -> str:
    """Put a sentence or a phrase in all capitals into ordinary case: each word in whichever form is the least rare."""

    def commonest(word: re.Match[str]) -> str:
        spellings = [word[0], word[0].replace("SS", "ß")][: 1 + (language == "de")]
        forms = [form for spelling in spellings for form in (spelling.lower(), spelling.capitalize())]
        return word[0] if word[0] in keep else min(*forms, word[0], key=rarity)

    words = [word for word in _WORD.findall(sentence) if word not in keep]
    if all(map(str.isupper, words)) and sum(map(len, words)) >= 4:
        cased = _WORD.sub(commonest, sentence)
    else:
        cased = _SHOUTED.sub(lambda phrase: _WORD.sub(commonest, phrase[0]), sentence)
    return cased if cased == sentence else re.sub(r"[^\W\d_]", lambda letter: letter[0].upper(), cased, count=1)
