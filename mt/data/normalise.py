"""The form in which corpora are stored and compared: single spaces, composed accents and simplified characters."""

import importlib
import re
import unicodedata
import warnings
from collections.abc import Callable
from functools import cache
from types import ModuleType

_RUN_OF_MARKS = re.compile(r"([^\w\x00-\x7f]{64})")


def compose(text: str) -> str:
    """Unicode's NFC. It sorts a run of combining marks in quadratic time, so a very long run is taken in parts."""
    if len(text) < 1000 or text.isascii():
        return unicodedata.normalize("NFC", text)
    return "".join(unicodedata.normalize("NFC", part) for part in _RUN_OF_MARKS.split(text))


def tidy(text: str) -> str:
    """Composed accents, and single spaces in place of any white space or NUL padding."""
    return " ".join(compose(text).replace("\0", " ").split())


def simplify(text: str, language: str) -> str:
    """`zh` means simplified characters. Every other language, `zh-Hant` and `ja` included, is left as it is."""
    return _to_simplified()(text) if language == "zh" else text


@cache
def _to_simplified() -> Callable[[str], str]:
    opencc = import_or_warn("opencc", "traditional characters are not converted")
    return opencc.OpenCC("t2s").convert if opencc else str


@cache
def import_or_warn(name: str, consequence: str, package: str | None = None) -> ModuleType | None:
    """A text library that we install, but that translation must do without on a bare GPU host."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        package = package or name
        warnings.warn(f"{package} is not installed, so {consequence}: pip install {package}", stacklevel=2)
        return None
