"""Numbers in words, in digits or in both: where one ends, and what it is worth.

A pattern takes the whole of a number, even one that has no exact value ("a few hundred million", 两三万). That one then
fails to parse, so that no part of it is mistaken for a number of its own.
"""

import re
from decimal import Decimal
from functools import lru_cache

from mt.data.normalise import import_or_warn
from mt.text.notation import MONEY_SCALES, SCALES, read_digits

DIGITS = r"(?:[0-9]{1,3}(?: [0-9]{3}){1,8}(?![0-9])|[0-9]++)(?:[.,][0-9]++)*+"
LONGEST = 120  # characters; anything longer is no number that people write


def _any_of(words: str | list[str]) -> str:
    return f"(?:{'|'.join(sorted(words.split() if isinstance(words, str) else words, key=len, reverse=True))})"


SCALE = {language: _any_of(list(words)) for language, words in SCALES.items()}

_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SMALL = _any_of(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    f"eighteen nineteen {_TENS}"
)
_LARGE = "(?:hundred|thousand|[mb]illion|trillion)"
_NTH = r"(?:first|second|third|fifth|eighth|ninth|twelfth|(?:four|six|seven|ten|eleven|[a-z]{3,5}teen|[a-z]{4,6}tie)th)"
_COUNT = rf"(?:(?:{_SMALL}|hundred|and)[ -]){{1,6}}"
_AFTER_COMMA = (  # "two million, five thousand" is one number, and "two million, five million" is a list
    rf"(?<=rillion),(?= {_COUNT}billion)|(?<=rillion|billion),(?= {_COUNT}million)|(?<=illion),(?= {_COUNT}thousand)"
    rf"|(?<=ousand|illion),(?= {_SMALL} hundred)(?! {_COUNT}(?:thousand|[a-z]+illion))"
)
_ENGLISH = (
    rf"(?:(?:(?:half|(?:a )?quarter(?: of)?|quarters of) a|a|few|several|couple(?: of)?) {_LARGE}\b"
    rf"|(?:{_SMALL}|{_LARGE}|{_NTH})\b|{DIGITS}(?:(?: and a half)?[ -]?{SCALE['en']}\b|(?P<bare>)))"
    rf"(?(bare)|(?:[ -](?:{_SMALL}|{_LARGE}|(?<=ty[ -]){_NTH})\b"
    rf"|(?<=hundred) and (?:{_SMALL}|{_NTH})\b(?! hundred)|(?<=ousand|illion) and {_SMALL}\b(?![ a-z-]{{0,7}} {_LARGE})"
    rf"|{_AFTER_COMMA}|(?<=illion) [0-9]{{1,3}}(?= thousand)| point {_SMALL}\b| and a half\b"
    rf"|[ -](?:dozen|(?:quarter|{_NTH}(?<!second))s|(?<=one[ -])(?:half|quarter|{_NTH}))\b)*+)"
)

_GERMAN_PART = "zwei|zwo|drei|vier|fünf|sechs?|sieben|sieb(?=z)|acht|neun|zehn|elf|zwölf|zwanzig|hundert|tausend"
GERMAN_WORD = f"(?:{_GERMAN_PART}|ein(?=und|hundert|tausend))(?:{_GERMAN_PART}|eins?|und|zig|ßig|ssig)*"
_GERMAN_SCALE = rf"[ -]?{SCALE['de']}\b(?:(?<=tsd|mio|mrd|bio|mia|ill)\.(?!$))?"
_SEVERAL = "(?:paar|einigen?|mehreren?|vielen?)"
_GERMAN = (
    rf"(?:(?:(?:eine[mnr]? )?halben?|eine?r?|anderthalb|eineinhalb|{_SEVERAL}(?: zehn)?){_GERMAN_SCALE}"
    rf"|(?:{GERMAN_WORD}(?:(?:und)?einhalb|s?te[mnrs]?)?|null|eins|(?:erste|dritte|siebte)[mnrs]?)\b"
    rf"|{DIGITS}(?:{_GERMAN_SCALE}|(?P<bare>)))"
    rf"(?(bare)|(?:{_GERMAN_SCALE}|(?<=ion|nen|rde|den|end|ert) {GERMAN_WORD}\b"
    rf"|(?<=ion|nen|rde|den) [0-9]{{1,3}}(?:\.[0-9]{{3}}\b|(?= {SCALE['de']}\b))"
    rf"| Komma(?: (?:{GERMAN_WORD}|null|eins)\b)+| (?:Dutzend|\w{{3,12}}tel)\b)*+)"
)

CHINESE_DIGITS = dict(zip("〇一二三四五六七八九", range(10), strict=True)) | {"零": 0, "两": 2}
DECIMAL_UNIT = "[万亿度米倍元克吨升秒岁%°]|公[里斤分顷]|[厘毫千][米克升瓦]|个?百分点|小时|[美欧港日]元"
_DIGIT = f"[{''.join(CHINESE_DIGITS)}]"
_CHINESE_SCALE = "(?:十(?![字足])|百(?!分[比点之]|货)|千(?![克米瓦卡])|万(?!圣)|亿)"
_AFTER_SCALE = f"(?<={SCALE['zh']})"
_CHINESE = (
    rf"(?:{DIGITS}|{_DIGIT}|{SCALE['zh']}|[几数](?={SCALE['zh']}))"
    rf"(?:{_CHINESE_SCALE}|(?<=[0-9]) (?=[万亿]|[千百][万亿])|[多余来几](?=[万亿])|(?<=[十0])几"
    rf"|(?<![0-9])(?!(?<=[万亿千百])[一两](?![十百千万亿元块]|\W|$)){_DIGIT}"  # but 5万一个 is 50,000 each
    rf"|(?:{_AFTER_SCALE}|(?<=[万亿千百]零))(?:{DIGITS}(?=[万千百])|[0-9]{{1,4}}(?![0-9年月日%]|[.,][0-9]))"
    rf"|点(?:[0-9]++|{_DIGIT}++)(?={DECIMAL_UNIT}|分|\W|$)"  # but 三点一起去 is "go together at three"
    rf"|(?:(?<=零)|(?<=[3-9][0-9]))点(?:[0-9]+|{_DIGIT}+)"
    rf"|分之(?:{DIGITS}|{_DIGIT}|十))*+"
)
NUMBER = {"en": f"(?i:{_ENGLISH})", "de": f"(?i:{_GERMAN})", "zh": _CHINESE}
# Something that every number has, in lower case. It is far quicker to look for than the number itself.
NUMBER_HINT = {
    "en": re.compile(rf"[0-9]|\b(?:{_SMALL}|{_LARGE}|{_NTH})\b"),
    "de": re.compile(rf"[0-9]|illi|\b(?:{_GERMAN_PART}|ein(?:und|hundert|tausend|s\b| uhr)|null|erste|dritte|siebte)"),
    "zh": re.compile("[0-9〇零二两三四五六七八九十百千万亿]|一(?![个些样起直定般切种下次位只条张件])"),
}

_SCALE_WORDS = {
    "zh": re.compile(f" ?({SCALE['zh']})"),
    "en": re.compile(rf"[ -]?(?<![a-z])({_any_of([*SCALES['en'], *MONEY_SCALES])})\b,?[ -]?(?:and )?"),
    "de": re.compile(rf"[ -]?(?<![a-zäöüß])({_any_of([*SCALES['de'], *MONEY_SCALES])})\b\.? ?"),
}
_POINT = re.compile("点| point | komma ")
_HALF = re.compile("(.+?)(?: and a half|(?:und)?einhalb)")
_OTHER_COUNTS = {"a": "1", "ein": "1", "eine": "1", "einer": "1", "anderthalb": "1.5", "half a": "0.5"}
_OTHER_COUNTS |= dict.fromkeys(("eine halbe", "einer halben", "halbe", "halben"), "0.5")
_OTHER_COUNTS |= dict.fromkeys(("a quarter of a", "quarter of a", "a quarter a", "quarter a"), "0.25")


@lru_cache(maxsize=4096)
def value_of(number: str, language: str) -> Decimal | None:
    """The value of what `NUMBER` matched, or None if it has no exact one."""
    if len(number) > LONGEST:
        return None
    counts, powers = _split(number, language)
    if _POINT.search(number.lower()):  # the decimals belong to all that comes before them: 三十六点五万
        return _with_decimals(number.lower(), language)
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
    digits = library and re.fullmatch(r"([0-9]+)(?:st|nd|rd|th|\.)?", library.alpha2digit(text, language, 0))
    return Decimal(digits[1]) if digits else None


def is_ordinal(number: str, language: str) -> bool:
    return language != "zh" and bool(re.search(f"(?:{_NTH}|te[mnrs]?)$", number.lower()))
