"""Which language a text is in, by py3langid's model of character n-grams."""

from collections.abc import Collection
from typing import NamedTuple

from mt.data.identify import language_identifier
from mt.languages import LETTER

# A word or two fit many languages. With these odds on the server's own, under 1% of two-word texts in them are taken
# for a language that it lacks, and a short sentence in French or Dutch is still recognised.
OFFERED_ODDS = 100
READ_CHARACTERS = 1000
LEAST_PROBABILITY = 0.05  # of any guess after the first


class Guess(NamedTuple):
    language: str
    probability: float


UNKNOWN = Guess("en", 0.0)  # LibreTranslate's answer for a text without words


def detect(text: str, offered: Collection[str], context: str | None = None) -> list[Guess]:
    """The likely languages, the likeliest first. `context` is that of the texts around it, and wins a close call."""
    if not LETTER.search(text):
        return [UNKNOWN]
    odds = {language.partition("-")[0]: OFFERED_ODDS for language in offered}
    if context in odds:
        odds[context] *= 3
    ranked = language_identifier().rank(" ".join(text.split())[:READ_CHARACTERS])
    weights = {language: probability * odds.get(language, 1) for language, probability in ranked}
    total = sum(weights.values())
    first, *rest = sorted(weights, key=lambda language: (-weights[language], language != "en"))
    likely = [first, *(language for language in rest if weights[language] >= LEAST_PROBABILITY * total)]
    return [Guess(language, weights[language] / total) for language in likely]
