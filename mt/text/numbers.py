"""Numbers in the notation of each language."""

import re
from decimal import Decimal

from mt.languages import is_chinese

_DECIMAL_COMMA = {"de", "es", "it", "nl", "pt", "tr", "vi", "el"}  # 1.250,50
_DECIMAL_POINT = {"en", "zh", "zh-Hant", "ja", "ko", "th", "he"}  # 1,250.50
_SWAP = str.maketrans(".,", ",.")
_WELL_FORMED = re.compile(r"[-−+]?(\d{1,3}(,\d{3})+|\d+)(\.\d+)?")

# Chinese counts in ten thousands and English in thousands, and models get the zeros wrong.
_CHINESE_SCALES = {"万亿": 12, "千亿": 11, "百亿": 10, "亿": 8, "千万": 7, "百万": 6, "万": 4, "千": 3}
_ENGLISH_SCALES = {"trillion": 12, "billion": 9, "million": 6, "thousand": 3}
_CHINESE_CURRENCIES = {"€": "欧元", "£": "英镑"}
SCALE = f" ?(?:{'|'.join(_CHINESE_SCALES)})(?![克米瓦卡])| (?:{'|'.join(_ENGLISH_SCALES)})\\b"


def convert(number: str, source: str, target: str) -> str:
    """The number as the target language writes it. One that is no number in the source's notation stays as it is."""
    english = number.translate(_SWAP).replace(" ", ",") if source in _DECIMAL_COMMA else number
    if not ({source, target} <= _DECIMAL_COMMA | _DECIMAL_POINT and _WELL_FORMED.fullmatch(english)):
        return number
    return english.translate(_SWAP) if target in _DECIMAL_COMMA else english


def with_unit(before: str, number: str, after: str, target: str) -> str:
    """The number between its symbols. Chinese names a currency instead."""
    name = is_chinese(target) and _CHINESE_CURRENCIES.get((before + after).strip())
    return number + name if name else before + number + after


def rescale(number: str, scale: str, source: str, target: str) -> str | None:
    """`3.5 million` as `350万`, and back. None where the languages count alike, and the model can do it."""
    if {source, target} != {"zh", "en"} or not _WELL_FORMED.fullmatch(number):
        return None
    power = (_CHINESE_SCALES | _ENGLISH_SCALES)[scale.strip()]
    value = Decimal(number.replace(",", "").replace("−", "-")).scaleb(power)
    units = {"万亿": 12, "亿": 8, "万": 4} if is_chinese(target) else {" trillion": 12, " billion": 9, " million": 6}
    unit, power = next(((unit, power) for unit, power in units.items() if abs(value) >= 10**power), ("", 0))
    return f"{value.scaleb(-power).normalize():{'f' if is_chinese(target) else ',f'}}{unit}"
