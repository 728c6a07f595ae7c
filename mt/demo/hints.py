"""Noticing text that is plainly not in the source language."""

import re

from mt.languages import LETTER, Direction, is_written_in, name_of

# Very common words that the other language does not have.
_COMMON = {
    "en": "the is are and of to you i it this that with have what my we",
    "de": "der das ist und ich nicht ein eine sie mit zu auf wir es du wo",
}


def looks_like_target(text: str, direction: Direction) -> bool:
    source, target = direction
    if not is_written_in(text, source, rather_than=target):
        return is_written_in(text, target)
    if set(direction) != set(_COMMON):
        return False
    words = re.findall(r"\w+", text.lower())
    source_words, target_words = (sum(word in _COMMON[code].split() for word in words) for code in direction)
    return target_words >= 2 + 3 * source_words


def language_hint(text: str, direction: Direction) -> str:
    source, target = map(name_of, direction)
    if not LETTER.search(text):
        return ""
    if looks_like_target(text, direction):
        return f"This looks like {target}, not {source}: swap the direction?"
    return "" if is_written_in(text, direction.source) else f"This does not look like {source}: check the direction."
