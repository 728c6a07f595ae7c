"""Apostrophes, quotes and brackets. A model knows only the shapes that its training text had, and loses lone ones."""

import re
from collections import Counter
from collections.abc import Sequence

from mt.languages import LETTER, is_unspaced

STRAIGHT = '\'""'  # a set of marks: the apostrophe, the opening quote and the closing quote
CUSTOMARY = {"de": "'„“"}  # for the output of a model that has no record of its own
_PLACES = (
    re.compile(r"(?<=[^\W\d_])['’](?=[^\W\d_])"),
    re.compile(r"(?<![^\s(\[])[\"“”„](?=[^\s.,;:!?)]|\.\.\.)"),
    re.compile(r"(?<=[^\s(\[])[\"“”](?!\w)"),
)
_ANY_MARK = re.compile("['’\"“”„]")
_ENCLOSED = (
    re.compile(r'(["“]?+)([^"“”]++)((?:["”][,.，。]?)?)'),
    re.compile(r"([(（]?+)([^()（）]++)((?:[)）][,.，。]?)?)"),
)
_ENCLOSING = re.compile(r'["“”()（）]')
_WESTERN = str.maketrans("“”（），。", '""(),.')
_WIDE = str.maketrans("(),.", "（），。")


def usual_marks(sentences: Sequence[str], otherwise: str) -> str:
    text = "\n".join(sentences)
    counts = [Counter([default, *place.findall(text)]) for default, place in zip(otherwise, _PLACES, strict=True)]
    return "".join(count.most_common(1)[0][0] for count in counts)


def with_marks(text: str, marks: str | None) -> str:
    if not marks or not _ANY_MARK.search(text):
        return text
    apostrophe, opening, closing = _PLACES
    text, opened = opening.subn(marks[1], apostrophe.sub(marks[0], text))
    inches = not opened and re.search(r'\d"', text)
    return text if inches else closing.sub(marks[2], text)


def unwrap(sentence: str, target: str, marks: str | None) -> tuple[str, str, str]:
    """The sentence without the quote or bracket at either end, between those as the target language writes them."""
    for pattern in _ENCLOSED if _ENCLOSING.search(sentence[0] + sentence[-2:]) else ():
        match = pattern.fullmatch(sentence)
        if match and (match[1] or (match[3] and not match[2][-1].isdigit())) and LETTER.search(match[2]):
            opening, closing = (end.translate(_WESTERN) for end in (match[1], match[3]))
            if is_unspaced(target):
                opening, closing, marks = opening.translate(_WIDE), closing.translate(_WIDE), "'“”"
            marks = marks or STRAIGHT
            return opening.replace('"', marks[1]), match[2].strip(), closing.replace('"', marks[2])
    return "", sentence, ""


def wrap(opening: str, output: str, closing: str) -> str:
    """Where the punctuation stood outside, any that the model added inside is dropped."""
    return opening + (output.rstrip(".。") if closing[1:] else output) + closing
