"""Finding a phrase's translation inside the translation of its sentence, where it may be inflected or reworded."""

import re
from collections import Counter

from mt.languages import HAN, KANA

TAKEN = "\0"  # stands for text that no phrase may cover
LEAST_SIMILARITY = 0.5
REACH = 600  # how many characters from its expected place a phrase is looked for
LONGEST_INEXACT = 300  # a longer phrase is only found as it is spelt
_DISTANCE_COST = 0.2 / REACH  # in similarity, for each character: of two equal matches, the nearer wins
_LETTER = f"[^\\W{HAN}{KANA}]"
_WORD = re.compile(rf"{TAKEN}|<\d+/>|[{HAN}{KANA}]|{_LETTER}+(?:['’]{_LETTER}+)?")
_PUNCTUATION = re.compile(rf"[^\w\s<>{TAKEN}]*")
_GAP = re.compile(rf"$|(?=\s)|(?<=[{HAN}{KANA}，。、])")


def find_phrase(phrase: str, text: str, expected: int) -> tuple[int, int] | None:
    """The run of words that is most like the phrase, by the Dice coefficient of their pairs of letters."""
    if phrase == text:
        return 0, len(text)
    first, last = max(0, expected - REACH), expected + REACH + len(phrase)
    if len(phrase) > LONGEST_INEXACT:
        position = text.find(phrase)
        return (position, position + len(phrase)) if position >= 0 else None
    wanted = Counter(feature for word in _WORD.findall(phrase) for feature in _features(word))
    words = [(word, _features(word[0])) for word in _WORD.finditer(text, first, last)]
    best, best_score, total = None, 0.0, wanted.total()
    for index, (start, start_features) in enumerate(words):
        if wanted.keys().isdisjoint(start_features):
            continue
        missing, shared, size = dict(wanted), 0, 0
        for end, features in words[index:]:
            size += len(features)
            if end[0] == TAKEN or size > 3 * total:
                break
            for feature in features:
                if missing.get(feature):
                    missing[feature] -= 1
                    shared += 1
            similarity = 2 * shared / (size + total)
            score = similarity - _DISTANCE_COST * abs(start.start() - expected)
            if similarity >= LEAST_SIMILARITY and score > best_score:
                best, best_score = (start.start(), end.end()), score
    return best


def with_punctuation(span: tuple[int, int], text: str, original: str) -> tuple[int, int]:
    """The span, with the punctuation beside it on each side where the original phrase had some, as "Note:" has."""
    start, end = span
    if _punctuation_at(original, 0):
        start -= _punctuation_at(text[:start][::-1], 0)
    if _punctuation_at(original, len(original) - 1):
        end += _punctuation_at(text, end)
    return start, end


def nearest_gap(text: str, expected: int) -> int:
    """The end of a word, as near as can be to the expected place."""
    gaps = [0, *(gap.start() for gap in _GAP.finditer(text))]
    return min(gaps, key=lambda gap: abs(gap - expected))


def _punctuation_at(text: str, position: int) -> int:
    match = _PUNCTUATION.match(text, position)
    return len(match[0]) if match else 0


def _features(word: str) -> list[str]:
    if re.match(f"[{HAN}{KANA}]", word):
        return [word]
    padded = f" {word.casefold()} "
    return [padded[index : index + 2] for index in range(len(padded) - 1)]
