"""Which language a column or a file is really in. Single sentences are too short to tell, so only many are judged."""

import threading
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

from mt.data.normalise import import_or_warn
from mt.languages import LANGUAGES, is_chinese

SAMPLE_ROWS = 400
GROUP_CHARACTERS = 80  # short rows are joined until they are this long
LONGEST_TEXT = 500  # characters that are read of one row
MOSTLY, NOTABLE = 0.6, 0.2  # the shares of another language from which text is refused, and from which we say so
SURE = 0.8  # the probability from which a verdict counts
_loading = threading.Lock()


def other_language(texts: Sequence[str], expected: str) -> tuple[str | None, float]:
    """The commonest language other than the expected one, and the share of the text that is clearly in it."""
    if expected not in LANGUAGES:
        return None, 0.0
    verdicts = [_language(group) for group in _groups(texts)]
    own = "zh" if is_chinese(expected) else expected
    others = Counter(code for code in verdicts if code in LANGUAGES and code != own)
    if not others:
        return None, 0.0
    language, count = others.most_common(1)[0]
    return language, count / len(verdicts)


def wrong_language(texts: Sequence[str], expected: str) -> str | None:
    """The language that most of the text is in, if that is clearly not the expected one."""
    language, share = other_language(texts, expected)
    return language if share >= MOSTLY else None


def _groups(texts: Sequence[str]) -> list[str]:
    groups, group = [], ""
    for text in texts[:: 1 + len(texts) // SAMPLE_ROWS]:
        group += " " + text[:LONGEST_TEXT]
        if len(group.encode(errors="ignore")) >= GROUP_CHARACTERS:
            groups.append(group)
            group = ""
    return groups


def _language(text: str) -> str | None:
    identifier = language_identifier()
    if identifier is None:
        return None
    code, probability = identifier.classify(text)
    return code if probability >= SURE else None


def language_identifier() -> Any:
    """py3langid's model of character n-grams; None if it is not installed."""
    with _loading:
        return _load_identifier()


@cache
def _load_identifier() -> Any:
    if not import_or_warn("py3langid", "languages that share a script are not told apart"):
        return None
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
