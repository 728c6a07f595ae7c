"""How each language writes numbers in digits, their scales and amounts of money."""

import re
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from mt.data.normalise import import_or_warn

# The power of ten of each scale word. Chinese counts in ten thousands, and a German Billion is a trillion.
SCALES = {
    "zh": {"亿": 8, "万": 4, "千": 3, "百": 2, "十": 1},
    "en": {"trillion": 12, "billion": 9, "million": 6, "thousand": 3, "hundred": 2}
    | {"trn": 12, "tn": 12, "bln": 9, "bn": 9, "mln": 6, "mn": 6},
    "de": {"billionen": 12, "milliarden": 9, "millionen": 6, "billion": 12, "milliarde": 9, "million": 6}
    | {"tausend": 3, "hundert": 2, "bio": 12, "mrd": 9, "mia": 9, "mio": 6, "mill": 6, "tsd": 3},
}
MONEY_SCALES = {"t": 12, "b": 9, "mm": 6, "mil": 6, "m": 6, "k": 3}  # only after a currency: $5m is no length
_WRITTEN = {  # the scales that we write, the largest first
    "zh": {12: "万亿", 8: "亿", 4: "万"},
    "en": {12: " trillion", 9: " billion", 6: " million"},
    "de": {12: " Billionen", 9: " Milliarden", 6: " Millionen"},
}
_SINGULAR = {" Billionen": " Billion", " Milliarden": " Milliarde", " Millionen": " Million"}
_SEPARATORS = {"en": (".", ","), "zh": (".", ","), "de": (",", ".")}  # here, so that they need no library
_WELL_FORMED = re.compile(r"(?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]+)?")


class Currency(NamedTuple):
    signs: tuple[str, ...]  # symbols and codes, which every language uses
    names: dict[str, tuple[str, ...]]  # the first is the one that we write; a symbol goes before the number in English


CURRENCIES = (
    Currency(("$", "US$", "USD"), {"zh": ("美元", "美金"), "en": ("$",), "de": ("Dollar",)}),
    Currency(("€", "EUR"), {"zh": ("欧元",), "en": ("€",), "de": ("€",)}),
    Currency(("£", "GBP"), {"zh": ("英镑",), "en": ("£",), "de": ("£",)}),
    Currency(("RMB", "CNY", "CN¥"), {"zh": ("元", "人民币", "块钱"), "en": ("yuan",), "de": ("Yuan",)}),
    Currency(("JPY", "JP¥"), {"zh": ("日元", "日币"), "en": ("yen",), "de": ("Yen",)}),
    Currency(("KRW", "₩"), {"zh": ("韩元", "韩币"), "en": ("Korean won",), "de": ("Won",)}),
    Currency(("HK$", "HKD"), {"zh": ("港元", "港币"), "en": ("Hong Kong dollars",), "de": ("Hongkong-Dollar",)}),
    Currency(("NT$", "TWD"), {"zh": ("新台币", "台币"), "en": ("New Taiwan dollars",), "de": ("Taiwan-Dollar",)}),
    Currency(("S$", "SGD"), {"zh": ("新加坡元", "新币"), "en": ("Singapore dollars",), "de": ("Singapur-Dollar",)}),
    Currency(("A$", "AU$", "AUD"), {"zh": ("澳元", "澳币"), "en": ("Australian dollars",), "de": ("AUD",)}),
    Currency(("C$", "CA$", "CAD"), {"zh": ("加元", "加币"), "en": ("Canadian dollars",), "de": ("CAD",)}),
    Currency(("NZ$", "NZD"), {"zh": ("新西兰元", "纽币"), "en": ("New Zealand dollars",), "de": ("NZD",)}),
)


@cache
def separators(language: str) -> tuple[str, str] | None:
    """The decimal separator and the thousands separator, from the Unicode CLDR. None for an unknown language."""
    if language in _SEPARATORS:
        return _SEPARATORS[language]
    if not import_or_warn("babel", "numbers keep the notation of the source"):
        return None
    from babel import UnknownLocaleError, numbers

    try:
        locale = language.replace("-", "_")
        return numbers.get_decimal_symbol(locale), numbers.get_group_symbol(locale)
    except (UnknownLocaleError, ValueError):
        return None


def read_digits(digits: str, language: str) -> str | None:
    """The number in English notation, grouped as it was. None for what is no number in this language, as a date is."""
    if not (known := separators(language)):
        return digits if digits.isdecimal() else None
    if known[0] == ",":
        digits = digits.translate(str.maketrans("., ", ",.,"))
    return digits if _WELL_FORMED.fullmatch(digits) else None


def write_digits(english: str, language: str) -> str:
    point, group = separators(language) or (".", "")
    return english.translate({ord("."): point, ord(","): group})


def write_value(value: Decimal, language: str, scaled: bool = False) -> str:
    """If `scaled`, with the largest scale word that leaves at most three decimals."""
    for power, word in _WRITTEN[language].items() if scaled else ():
        count = value.scaleb(-power)
        if count >= 1 and count * 1000 % 1 == 0:
            return write_value(count, language) + (_SINGULAR.get(word, word) if count == 1 else word)
    grouped = (value >= 1000 and scaled) or value >= 10_000
    return write_digits(f"{value.normalize():{',' if grouped and language != 'zh' else ''}f}", language)


def write_money(number: str, currency: Currency, language: str) -> str:
    name = currency.names[language][0]
    if language == "zh":
        return number + name
    if language == "en" and name in currency.signs:
        return name + number
    return f"{number} {name.removesuffix('s') if number == '1' else name}"


def write_ordinal(value: Decimal, language: str) -> str:
    """Chinese gets the bare number: it has 第 in "3rd place", but none in "3rd century" or a date."""
    return {"en": with_ordinal_endings(f"{value}th"), "de": f"{value}.", "zh": f"{value}"}[language]


def with_ordinal_endings(english: str) -> str:
    """`3th` becomes `3rd`: the ending may have been written for a stand-in."""

    def mended(match: re.Match[str]) -> str:
        is_teen = match[1][-2:-1] == "1"
        return match[1] + ("th" if is_teen else {"1": "st", "2": "nd", "3": "rd"}.get(match[1][-1], "th"))

    return re.sub(r"(?<![\w/.=#-])([0-9]+)(?:st|nd|rd|th)\b", mended, english)
