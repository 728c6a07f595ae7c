"""The value of a number in words, in digits or in both, such as "forty-five", `2,5 Mrd.` or 1亿2千万.

text2num reads the English and German words between the scales. The scales are added up here, since no library takes
digits mixed with words, decimals before a scale, and trillions.
"""

import re
from decimal import Decimal
from functools import lru_cache

from mt.data.normalise import import_or_warn
from mt.text.notation import MONEY_SCALES, SCALES, read_digits
from mt.text.number_patterns import CHINESE_DIGITS, NTH, SCALE, any_word

LONGEST = 200  # characters; anything longer is no number that people write
_SCALE_WORDS = {
    "zh": re.compile(f" ?({SCALE['zh']})"),
    "en": re.compile(rf"[ -]?(?<![a-z])({any_word(*SCALES['en'], *MONEY_SCALES)})\b,?[ -]?(?:and )?"),
    "de": re.compile(rf"[ -]?(?:(?<![a-zäöüß])|(?<=viertel))({any_word(*SCALES['de'], *MONEY_SCALES)})\b\.? ?"),
}
_POINT = re.compile("点| point | komma ")
_HALF = re.compile("(.+?)(?: and a half|(?:und)?einhalb|个半)")
_OTHER_COUNTS = {"a": "1", "ein": "1", "eine": "1", "einer": "1", "anderthalb": "1.5", "half a": "0.5"}
_OTHER_COUNTS |= dict.fromkeys(("eine halbe", "einer halben", "halbe", "halben"), "0.5")
_OTHER_COUNTS |= dict.fromkeys(("a quarter of a", "quarter of a", "a quarter a", "quarter a"), "0.25")
_OTHER_COUNTS |= dict.fromkeys(("eine viertel", "einer viertel", "viertel"), "0.25")
_OTHER_COUNTS |= dict.fromkeys(("eine dreiviertel", "einer dreiviertel", "dreiviertel"), "0.75")


@lru_cache(maxsize=4096)
def value_of(number: str, language: str) -> Decimal | None:
    """The value of what `NUMBER` matched, or None if it has no exact one."""
    if len(number) > LONGEST:
        return None
    if _POINT.search(number.lower()):  # the decimals belong to all that comes before them: 三十六点五万
        return _with_decimals(number.lower(), language)
    counts, powers = _split(number, language)
    terms: list[tuple[Decimal, int]] = []  # to be added up, each with its power of ten, the largest first
    for count, power in zip(counts, [*powers, 0], strict=True):
        value = _count(count, language) if count else Decimal(0)
        if value is None:
            return None
        if language == "zh" and len(count) == 1 and terms and not 0 < power < terms[-1][1]:
            value = value.scaleb(terms[-1][1] - 1)  # 一万五 is short for 一万五千
        while terms and terms[-1][1] < power:  # a scale multiplies the smaller ones before it: two hundred million
            value += terms.pop()[0]
        if power and not (value or count):
            if not (power == 1 or (language == "de" and power < 6)):  # only 十, hundert and tausend stand alone
                return None
            value = Decimal(1)
        if terms and value.scaleb(power) >= 10 ** terms[-1][1]:
            return None
        terms.append((value.scaleb(power), power))
    return sum((value for value, _ in terms), Decimal(0))


def last_scales(number: str, language: str) -> list[int]:
    """The powers of ten of the scale words that end a number: [2, 6] for "three hundred million"."""
    counts, powers = _split(number, language)
    return powers[max((at for at, count in enumerate(counts) if count), default=0) :]


def _split(number: str, language: str) -> tuple[list[str], list[int]]:
    """What stands before, between and after the scale words, and their powers of ten."""
    parts = _SCALE_WORDS[language].split(number.lower())
    return parts[::2], [SCALES[language].get(word) or MONEY_SCALES[word] for word in parts[1::2]]


def _with_decimals(number: str, language: str) -> Decimal | None:
    before, after = _POINT.split(number, maxsplit=1)
    (decimals, *others), powers = _split(after, language)
    digits = [_count(word, language) for word in (decimals if language == "zh" else decimals.split())]
    whole = value_of(before, language)
    if whole is None or whole % 1 or any(others) or not all(digit is not None and digit < 10 for digit in digits):
        return None
    return Decimal(f"{whole:.0f}.{''.join(map(str, digits))}").scaleb(sum(powers))


def _count(text: str, language: str) -> Decimal | None:
    """The value of a number that has no scale word in it."""
    if half := _HALF.fullmatch(text):
        whole = _count(half[1], language)
        return None if whole is None else whole + Decimal("0.5")
    text = text.lstrip("零") or text
    if text[0].isascii() and text[0].isdigit():
        english = read_digits(text, language)
        return Decimal(english.replace(",", "")) if english and len(english) < 20 else None
    if language == "zh":
        is_year = len(text) == 4  # 二〇二四, digit by digit. Two digits are a rough count: 两三 is "two or three"
        if (len(text) == 1 or is_year) and all(digit in CHINESE_DIGITS for digit in text):
            return Decimal("".join(str(CHINESE_DIGITS[digit]) for digit in text))
        return None
    if text in _OTHER_COUNTS:
        return Decimal(_OTHER_COUNTS[text])
    library = import_or_warn("text_to_num", "English and German numbers in words are not checked", package="text2num")
    digits = library.alpha2digit(text, language, 0) if library else ""
    if re.fullmatch("(?:1[5-9]|20) [1-9][0-9]", digits):  # a year: nineteen eighty-four
        return Decimal(digits.replace(" ", ""))
    number = re.fullmatch(r"([0-9]+)(?:st|nd|rd|th|\.)?", digits)
    return Decimal(number[1]) if number else None


def is_ordinal(number: str, language: str) -> bool:
    return language != "zh" and bool(re.search(f"(?:{NTH}|te[mnrs]?)$", number.lower()))
