"""Recognise a language in a column's name, a file's suffix or a TMX attribute."""

import re
from collections.abc import Sequence
from functools import lru_cache

from mt.languages import LANGUAGES, Direction, name_of

ROLES = (
    ("src", "source", "original", "input", "text", "原文", "源文", "quelle", "ausgangstext"),
    ("tgt", "trg", "target", "translation", "output", "reference", "译文", "翻译", "ziel", "zieltext", "übersetzung"),
)
_FILLER = re.compile("|".join([r"sentences?|simplified|mandarin|句子|[(（]简体[)）]", *ROLES[0], *ROLES[1]]))
_REGION = re.compile(r"([a-z]{2,3})_([a-z]{2}|\d{3}|(?:han[st]|latn|cyrl)(?:_[a-z]{2})?)")


def _key(name: str) -> str:
    return re.sub(r"[\s_()-]+", "_", name.lower()).strip("_:\ufeff")


@lru_cache(maxsize=4096)
def closeness(name: str, language: str) -> int:
    """2 where the name is the language's own (`zh_CN` for zh), 1 where it is a relative's (`zh_TW`), else 0."""
    aliases = LANGUAGES[language].aliases if language in LANGUAGES else ()
    known = {_key(language), _key(name_of(language)), *aliases}
    key = _key(_FILLER.sub("", name.lower()))
    if key in known:
        return 1 if key in LANGUAGES and key != language else 2
    match = _REGION.fullmatch(key)
    # de-AT and de-DE are German, but de-en is a direction and de_id an identifier.
    return int(bool(match and match[1] in known and (match[2] == match[1] or match[2] not in (*LANGUAGES, "id"))))


def language_of(name: str, direction: Direction) -> str | None:
    language = max((*direction, *LANGUAGES), key=lambda code: (code in direction) * closeness(name, code))
    others = (code for code in (language, *LANGUAGES) if closeness(name, code))
    return next(others, None)


def find_language(names: Sequence[str], language: str) -> int | None:
    scores = [closeness(name, language) for name in names]
    return scores.index(max(scores)) if any(scores) else None


def find_role(names: Sequence[str], side: int) -> int | None:
    """Where the source (side 0) or the target (side 1) is, among names such as `src` and `Target text`."""
    keys = [re.sub(r"_?(text|sentence)$", "", _key(name)) or _key(name) for name in names]
    return next((keys.index(role) for role in ROLES[side] if role in keys), None)
