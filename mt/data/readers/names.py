"""Recognise a language in a column's name, a file's suffix or a TMX attribute."""

import re
from collections.abc import Sequence
from functools import lru_cache

from mt.languages import LANGUAGES, Direction, name_of

_FILLER = re.compile(r"sentences?|text|source|target|src|tgt|translation|simplified|mandarin|原文|译文|句子|（简体）")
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
    """The direction's languages come first: with zh-en, `zh_TW` is zh."""
    closest = (max(codes, key=lambda code: closeness(name, code)) for codes in (direction, LANGUAGES))
    return next((code for code in closest if closeness(name, code)), None)


def find_language(names: Sequence[str], language: str) -> int | None:
    scores = [closeness(name, language) for name in names]
    return scores.index(max(scores)) if any(scores) else None
