"""Apostrophes and double quotes, which a model knows only in the shapes that its training text had."""

import re
from collections import Counter
from collections.abc import Sequence

STRAIGHT = '\'""'  # a set of marks: the apostrophe, the opening quote and the closing quote
CUSTOMARY = {"de": "'„“"}  # for the output of a model that has no record of its own
_PLACES = (
    re.compile(r"(?<=[^\W\d_])['’](?=[^\W\d_])"),
    re.compile(r"(?<![^\s(\[])[\"“”„](?=[^\s.,;:!?)]|\.\.\.)"),
    re.compile(r"(?<=[^\s(\[])[\"“”](?!\w)"),
)


def usual_marks(sentences: Sequence[str], otherwise: str) -> str:
    text = "\n".join(sentences)
    counts = [Counter([default, *place.findall(text)]) for default, place in zip(otherwise, _PLACES, strict=True)]
    return "".join(count.most_common(1)[0][0] for count in counts)


def with_marks(text: str, marks: str | None) -> str:
    if not marks:
        return text
    apostrophe, opening, closing = _PLACES
    text, opened = opening.subn(marks[1], apostrophe.sub(marks[0], text))
    inches = not opened and re.search(r'\d"', text)
    return text if inches else closing.sub(marks[2], text)
