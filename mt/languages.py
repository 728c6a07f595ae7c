"""Language codes, their names and scripts, and translation directions."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from mt.errors import UserError

LATIN = "A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u1e00-\u1eff"
HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
KANA = "\u3040-\u30ff\uff66-\uff9f"
HANGUL = "\u1100-\u11ff\uac00-\ud7af"
CYRILLIC = "\u0400-\u052f"
ARABIC = "\u0600-\u06ff"


class Language(NamedTuple):
    name: str
    letters: str  # the inside of a regular expression's character class
    aliases: tuple[str, ...] = ()  # other codes and names that corpora use for it, in lower case


# Any other code trains too; it only goes without the checks that need to know its script.
LANGUAGES = {
    "ar": Language("Arabic", ARABIC, ("ara",)),
    "cs": Language("Czech", LATIN, ("ces",)),
    "de": Language("German", LATIN, ("deu", "ger", "deutsch", "德文", "德语")),
    "el": Language("Greek", "\u0370-\u03ff", ("ell",)),
    "en": Language("English", LATIN, ("eng", "englisch", "anglais", "英文", "英语", "英語")),
    "es": Language("Spanish", LATIN, ("spa", "español")),
    "fr": Language("French", LATIN, ("fra", "fre", "français")),
    "he": Language("Hebrew", "\u0590-\u05ff", ("heb",)),
    "hi": Language("Hindi", "\u0900-\u097f", ("hin",)),
    "it": Language("Italian", LATIN, ("ita", "italiano")),
    "ja": Language("Japanese", HAN + KANA, ("jpn", "jp", "日本語")),
    "ko": Language("Korean", HANGUL, ("kor", "한국어")),
    "nl": Language("Dutch", LATIN, ("nld",)),
    "pl": Language("Polish", LATIN, ("pol",)),
    "pt": Language("Portuguese", LATIN, ("por", "português")),
    "ru": Language("Russian", CYRILLIC, ("rus", "русский")),
    "th": Language("Thai", "\u0e00-\u0e7f", ("tha",)),
    "tr": Language("Turkish", LATIN, ("tur",)),
    "uk": Language("Ukrainian", CYRILLIC, ("ukr",)),
    "vi": Language("Vietnamese", LATIN, ("vie",)),
    "zh": Language("Chinese", HAN, ("cmn", "zho", "chi", "cn", "zh_cn", "zh_hans", "中文", "汉语", "简体中文")),
    "zh-Hant": Language("Traditional Chinese", HAN, ("zh", "cmn", "chinese", "zh_tw", "zh_hk", "中文", "繁體中文")),
}

LETTER = re.compile(r"[^\W\d_]")  # of any script
_HIRAGANA = re.compile("[\u3041-\u3096]")  # in nearly every Japanese sentence
_CODE = r"([a-z]{2,3})(?:[-_]([a-z]{4}))?"


class Direction(NamedTuple):
    source: str
    target: str

    @classmethod
    def parse(cls, text: str) -> "Direction":
        """Read `zh-en` or `en-zh-Hant`, in any letter case."""
        match = re.fullmatch(f"{_CODE}[-_]{_CODE}", text.strip().lower())
        if not match:
            raise UserError(f"'{text}' is not a direction: write two language codes, such as zh-en or en-de.")
        direction = cls(_code(*match.group(1, 2)), _code(*match.group(3, 4)))
        if direction.source == direction.target:
            raise UserError(f"'{text}' names one language twice: write two different codes, such as zh-en.")
        return direction

    @property
    def reverse(self) -> "Direction":
        return Direction(self.target, self.source)

    def __str__(self) -> str:
        return f"{self.source}-{self.target}"


def _code(language: str, script: str | None) -> str:
    language = known_code(language) or language  # or `cn` would be scored as an unknown language
    code = f"{language}-{script.title()}" if script else language
    return "zh" if code == "zh-Hans" else code


def known_code(alias: str) -> str | None:
    """Our code for the language that this code or name stands for."""
    return next((code for code, facts in LANGUAGES.items() if alias in (code, *facts.aliases)), None)


def name_of(language: str) -> str:
    return LANGUAGES[language].name if language in LANGUAGES else language


@cache
def script_of(language: str) -> re.Pattern[str] | None:
    """A pattern that matches one letter of the language's script, where we know it."""
    return re.compile(f"[{LANGUAGES[language].letters}]") if language in LANGUAGES else None


def is_written_in(text: str, language: str, rather_than: str | None = None) -> bool:
    """Whether the text is in the language's script. Always true of a language whose script we do not know.

    One letter is enough, unless the text has more characters of `rather_than`, a language such as Chinese: a name in
    Latin letters does not make a Chinese sentence English, and one quoted character does not make the reverse true.
    """
    own = script_of(language)
    if own is None:
        return True
    if not own.search(text):
        return False
    if rather_than == "ja" and is_chinese(language):
        return not _HIRAGANA.search(text)
    if rather_than and not text.isascii() and is_dense(rather_than) and not is_dense(language):
        other = script_of(rather_than)
        return other is None or len(own.findall(text)) >= len(other.findall(text))
    return True


def mostly_written_in(texts: Iterable[str], language: str, rather_than: str | None = None) -> bool:
    """`is_written_in` for a column or a file: whether it holds for most of the texts that have letters, if any."""
    verdicts = [is_written_in(text, language, rather_than) for text in texts if LETTER.search(text)]
    return not verdicts or 2 * sum(verdicts) > len(verdicts)


def is_chinese(language: str) -> bool:
    return language in ("zh", "zh-Hant", "yue")


def is_unspaced(language: str) -> bool:
    """Whether words and sentences follow each other without spaces."""
    return is_chinese(language) or language == "ja"


def is_dense(language: str) -> bool:
    """Whether one character says about as much as three Latin letters."""
    return is_unspaced(language) or language == "ko"
