"""Noticing text that is plainly not in the source language."""

import re

from mt.languages import Direction, name_of, script_of

# Very common words that the other language does not have.
_COMMON = {
    "en": {"the", "is", "are", "and", "of", "to", "you", "i", "it", "this", "that", "with", "have", "what", "my", "we"},
    "de": {
        "der",
        "das",
        "ist",
        "und",
        "ich",
        "nicht",
        "ein",
        "eine",
        "sie",
        "mit",
        "zu",
        "auf",
        "wir",
        "es",
        "du",
        "wo",
    },
}


def language_hint(text: str, direction: Direction) -> str:
    own, other = (script_of(language) for language in direction)
    letters = re.sub(r"[\W\d_]", "", text)
    if (
        own
        and letters
        and len(own.findall(letters)) < 0.1 * len(letters)
        and (len(letters) > 5 or not letters.isascii())
    ):
        is_target = bool(other and len(other.findall(letters)) > len(letters) / 2)
    elif set(direction) == set(_COMMON):
        words = re.findall(r"\w+", text.lower())
        source_words, target_words = (sum(word in _COMMON[language] for word in words) for language in direction)
        if not (is_target := target_words >= 2 + 3 * source_words):
            return ""
    else:
        return ""
    if is_target:
        return f"This looks like {name_of(direction.target)}, not {name_of(direction.source)}: swap the direction?"
    return f"This does not look like {name_of(direction.source)}: check the direction."
