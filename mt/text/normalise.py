"""The ordinary form of a sentence, which is what a model trains on and is given."""

import html
import re
import string
from collections.abc import Callable, Collection

from mt.data.normalise import compose, simplify
from mt.languages import LETTER, is_unspaced
from mt.text.codes import INLINE_CODE, URL

Rarity = Callable[[str], tuple[int, ...]]  # of a word in the source language: first, how many pieces it takes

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
_TWO_CAPITALS = re.compile(r"[A-ZÀ-ÞΑ-ΩЀ-Я]{2}")
_UNUSUAL = re.compile(
    f"[{re.escape(''.join(map(chr, _FORMS['de'] | _FORMS['zh'])))}–－．零负壹贰叁柒捌玖拾佰仟]|，(?=[0-9])"
)
_MINUS = re.compile(r"(?:(?<![^\s(])–|(?<![0-9])－|零下|(?<![0-9])负(?=[0-9.]+(?:[度°%。，]|$)))(?=[0-9])")
# In 1，250元 the comma separates thousands. In 100，200，300 it may as well separate a list.
_THOUSANDS = re.compile(
    r"(?<![\d，.,])(?:\d{1,2}|[０-９]{3}|\d{3}(?=，000|(?:，\d{3})+(?:[元.．]|[美欧港日]元)))(?:，\d{3})+(?!\d|，\d)"
)
# The numerals of cheques and contracts. Alone, 陆 and 拾 are ordinary words; so they are in 大陆万里.
_FORMAL_NUMBER = re.compile(
    "(?<![大内登收队放])[壹贰叁肆伍陆柒捌玖拾佰仟万亿零]{2,40}(?:[元圆](?:零?[壹贰叁肆伍陆柒捌玖][角分])*)?"
)
_FORMAL_NUMERALS = str.maketrans("壹贰叁肆伍陆柒捌玖拾佰仟圆", "一二三四五六七八九十百千元")
_POINT = re.compile(r"(?<=[0-9])．(?=[0-9])")
_VERBATIM = re.compile(f"({URL}|{INLINE_CODE})")
_ENTITY = re.compile(r"&(?!lt;|gt;|nbsp;|#0*6[02];|#x3[ce];|amp;#?\w+;)#?\w{2,8};", re.IGNORECASE)
_SPELT_UMLAUT = re.compile(r"(?<![aeiouqAEIOUQ])[aouAOU]e")
_UMLAUTS = {"ae": "ä", "oe": "ö", "ue": "ü", "Ae": "Ä", "Oe": "Ö", "Ue": "Ü"}
_WHOLE_WORD = r'(?<![^\s"(])[{}][a-z]++(?=[,.!?;:")]*(?: |$))'
_BEFORE_NAME = re.compile(r"(?:\b(?:Herrn?|Frau|Dr\.|Prof\.)| [A-ZÄÖÜ]\w+) $")


def ordinary(text: str, language: str, simplified: bool) -> str:
    """Tidy text with the variants that training data seldom has folded into the common form, but in URLs and code."""

    def folded(prose: str) -> str:
        if "&" in prose:
            prose = _ENTITY.sub(lambda entity: html.unescape(entity[0]), prose)
        if _UNUSUAL.search(prose):
            prose = _THOUSANDS.sub(lambda number: number[0].replace("，", ","), prose)
            prose = prose.translate(_FORMS.get(language, _PLAIN if is_unspaced(language) else _SPACED))
            prose = _FORMAL_NUMBER.sub(lambda number: number[0].translate(_FORMAL_NUMERALS), prose)
            prose = _POINT.sub(".", _MINUS.sub("-", prose))
        if "  " in prose or not prose.isprintable():
            prose = re.sub(r"\s+", " ", prose.encode(errors="replace").decode())
        return simplify(compose(prose), language) if simplified else compose(prose)

    return in_prose(text, folded).strip()


def escaped_like(output: str, source: str) -> str:
    """Where the source wrote `&amp;`, a bare `&` would break the HTML that it came from."""
    if "&amp;" not in source:
        return output
    return in_prose(output, lambda prose: re.sub(r"&(?!#?\w+;)", "&amp;", prose))


def in_prose(text: str, change: Callable[[str], str]) -> str:
    """The text with the change made to all but its URLs and inline code."""
    if "/" not in text and "`" not in text:
        return change(text)
    parts = _VERBATIM.split(text.encode(errors="replace").decode())
    parts[::2] = map(change, parts[::2])
    return "".join(parts)


def restore_case(sentence: str, language: str, rarity: Rarity, keep: Collection[str] = ()) -> str:
    """Put a sentence or a phrase in all capitals into ordinary case: each word in whichever form is the least rare."""
    if not _TWO_CAPITALS.search(sentence):
        return sentence

    def commonest(word: re.Match[str]) -> str:
        spellings = [word[0], word[0].replace("SS", "ß")] if language == "de" else [word[0]]
        forms = [form for spelling in spellings for form in (spelling.lower(), spelling.capitalize())]
        return word[0] if word[0] in keep else min(*forms, word[0], key=rarity)

    words = [word for word in _WORD.findall(sentence) if word not in keep]
    if all(map(str.isupper, words)) and sum(map(len, words)) >= 4:
        cased = _WORD.sub(commonest, sentence)
    else:
        cased = _SHOUTED.sub(lambda phrase: _WORD.sub(commonest, phrase[0]), sentence)
    return cased if cased == sentence else LETTER.sub(lambda letter: letter[0].upper(), cased, count=1)


def restore_umlauts(german: str, rarity: Rarity) -> str:
    """`fuer` becomes `für`, where that is the commoner spelling and the writer seems to have no umlauts to type."""
    if not (german.isascii() and _SPELT_UMLAUT.search(german)):
        return german

    def commoner(word: re.Match[str], most_pieces: int) -> str:
        spelling = _SPELT_UMLAUT.sub(lambda pair: _UMLAUTS[pair[0]], word[0])
        is_name = word[0][0].isupper() and _BEFORE_NAME.search(word.string, max(0, word.start() - 30), word.start())
        if spelling == word[0] or is_name:
            return word[0]
        return spelling if rarity(spelling)[0] < min(rarity(word[0])[0], most_pieces + 1) else word[0]

    # A rare noun may be a name, such as Suezkanal, unless other words show that the writer spells umlauts this way.
    text = re.sub(_WHOLE_WORD.format("a-z"), lambda word: commoner(word, most_pieces=9), german)
    return re.sub(_WHOLE_WORD.format("A-Z"), lambda word: commoner(word, 2 if text == german else 9), text)
