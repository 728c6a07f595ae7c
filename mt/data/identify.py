"""Which language a column or a file is really in. Single sentences are too short to tell, so only many are judged."""

from collections import Counter
from collections.abc import Sequence

from mt.data.normalise import import_or_warn
from mt.languages import LANGUAGES, is_chinese

SAMPLE_ROWS = 400
GROUP_CHARACTERS = 80  # short rows are joined until they are this long
LONGEST_TEXT = 500  # characters that are read of one row
MOSTLY, NOTABLE = 0.6, 0.2  # the shares of another language from which text is refused, and from which we say so
_OUR_CODES = {"iw": "he", "zh-Hant": "zh"}  # where CLD2's differ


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
    cld2 = import_or_warn("pycld2", "languages that share a script are not told apart")
    if cld2 is None:
        return None
    printable = "".join(filter(str.isprintable, text))  # CLD2 refuses control characters
    is_reliable, _, languages = cld2.detect(printable, isPlainText=True)
    _, code, percent, _ = languages[0]
    return _OUR_CODES.get(code, code) if is_reliable and percent >= 85 else None
