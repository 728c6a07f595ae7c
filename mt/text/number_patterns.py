"""Where a number in words, in digits or in both begins and ends, in English, German and Chinese.

A pattern takes the whole of a number, even one that has no exact value ("a few hundred million", 两三万). That one then
fails to parse, so that no part of it is mistaken for a number of its own.
"""

import re

from mt.text.notation import SCALES


def either(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"


def any_word(*words: str) -> str:
    """The longest first, so that "sixty" is not read as "six"."""
    return either(*sorted(words, key=len, reverse=True))


DIGITS = r"(?:[0-9]{1,3}(?: [0-9]{3}){1,8}(?![0-9])|[0-9]++)(?:[.,][0-9]++)*+"
SCALE = {language: any_word(*words) for language, words in SCALES.items()}

_SMALL = (  # the longer first
    "(?:(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
    "|zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve)"
)
_LARGE = "(?:hundred|thousand|[mb]illion|trillion)"
NTH = r"(?:first|second|third|fifth|eighth|ninth|twelfth|(?:four|six|seven|ten|eleven|[a-z]{3,5}teen|[a-z]{4,6}tie)th)"
_COUNT = rf"(?:(?:{_SMALL}|hundred|and)[ -]){{1,6}}"
_ENGLISH_START = either(
    rf"(?:(?:half|(?:a )?quarter(?: of)?|quarters of) a|a|few|several|couple(?: of)?) {_LARGE}\b",
    rf"(?:{_SMALL}|{_LARGE}|{NTH})\b",
    rf"{DIGITS}(?: and a half)?[ -]?{SCALE['en']}\b",
)
_ENGLISH_MORE = either(
    rf"[ -](?:{_SMALL}|{_LARGE}|(?<=ty[ -]){NTH})\b",
    rf"(?<=hundred) and (?:{_SMALL}|{NTH})\b(?! hundred)",  # but not "between one hundred and two hundred"
    rf"(?<=ousand|illion) and {_SMALL}\b(?![ a-z-]{{0,7}} {_LARGE})",
    # "Two million, five thousand" is one number, since its scales fall. "Two million, five million" is a list.
    rf"(?<=rillion),(?= {_COUNT}billion)|(?<=rillion|billion),(?= {_COUNT}million)|(?<=illion),(?= {_COUNT}thousand)",
    rf"(?<=ousand|illion),(?= {_SMALL} hundred)(?! {_COUNT}(?:thousand|[a-z]+illion))",
    r"(?<=illion) [0-9]{1,3}(?= thousand)",
    rf" point {_SMALL}\b| and a half\b",
    rf"[ -](?:dozen|(?:quarter|{NTH}(?<!second))s|(?<=one[ -])(?:half|quarter|{NTH}))\b",  # two thirds
)

_GERMAN_PART = "zwei|zwo|drei|vier|fünf|sechs?|sieben|sieb(?=z)|acht|neun|zehn|elf|zwölf|zwanzig|hundert|tausend"
GERMAN_WORD = f"(?:{_GERMAN_PART}|ein(?=und|hundert|tausend))(?:{_GERMAN_PART}|eins?|und|zig|ßig|ssig)*"
_GERMAN_SCALE = rf"[ -]?{SCALE['de']}\b(?:(?<=tsd|mio|mrd|bio|mia|ill)\.(?!$))?"  # a last point ends the sentence
_GERMAN_START = either(
    rf"(?:(?:eine[mnr]? )?halben?|eine?r?|anderthalb|eineinhalb){_GERMAN_SCALE}",
    "(?:einer? )?(?:drei)?viertel ?million",
    rf"(?:paar|einigen?|mehreren?|vielen?)(?: zehn)?{_GERMAN_SCALE}",
    rf"(?:{GERMAN_WORD}(?:(?:und)?einhalb|s?te[mnrs]?)?|null|eins|anderthalb|eineinhalb|(?:erste|dritte|siebte)[mnrs]?)\b",
    rf"{GERMAN_WORD}(?<=[zßs]ig|ehn)(?=mal\b|fach|[a-zäöü]{{3,6}}ig(?:e[mnrs]?)?\b)",  # dreiundzwanzigjährig
    f"{DIGITS}{_GERMAN_SCALE}",
)
_GERMAN_MORE = either(
    _GERMAN_SCALE,
    rf"(?<=ion|nen|rde|den|end|ert) {GERMAN_WORD}\b",  # after a scale: eine Million zweihunderttausend
    rf"(?<=ion|nen|rde|den) [0-9]{{1,3}}(?:\.[0-9]{{3}}\b|(?= {SCALE['de']}\b))",  # 2 Millionen 500.000
    rf" Komma(?: (?:{GERMAN_WORD}|null|eins)\b)+",
    r" (?:Dutzend|\w{3,12}tel)\b",  # zwei Drittel
)

CHINESE_DIGITS = dict(zip("〇一二三四五六七八九", range(10), strict=True)) | {"零": 0, "两": 2}
DECIMAL_UNIT = "[万亿度米倍元克吨升秒岁%°]|公[里斤分顷]|[厘毫千][米克升瓦]|个?百分点|小时|[美欧港日]元"
_DIGIT = f"[{''.join(CHINESE_DIGITS)}]"
_CHINESE_START = either(DIGITS, _DIGIT, SCALE["zh"], f"[几数](?={SCALE['zh']})")
_CHINESE_MORE = either(
    "十(?![字足])|百(?!分[比点之]|货)|千(?![克米瓦卡])|万(?!圣)|亿",  # a scale, unless it begins a word such as 千克
    "(?<=[0-9]) (?=[万亿]|[千百][万亿])",  # 500 万
    "[多余来几](?=[万亿])|(?<=[十0])几",  # 200多万, 十几
    rf"(?<![0-9])(?!(?<=[万亿千百])[一两](?![十百千万亿元块]|\W|$)){_DIGIT}",  # but 5万一个 is "50,000 each"
    # Digits after a scale, as in 1万500, unless they begin a date or a percentage.
    rf"(?:(?<={SCALE['zh']})|(?<=[万亿千百]零))(?:{DIGITS}(?=[万千百])|[0-9]{{1,4}}(?![0-9年月日%]|[.,][0-9]))",
    rf"点(?:[0-9]++|{_DIGIT}++)(?={DECIMAL_UNIT}|分|\W|$)",  # 36点5度, but 三点一起去 is "go together at three"
    rf"(?:(?<=零)|(?<=[3-9][0-9]))点(?:[0-9]+|{_DIGIT}+)",  # after what can be no hour
    "个半(?=小时|钟头|月|星期|世纪)",  # but 一个半导体 is "a semiconductor"
    f"分之(?:{DIGITS}|{_DIGIT}|十)",  # 三分之二
)

NUMBER = {
    "en": f"(?i:{_ENGLISH_START}{_ENGLISH_MORE}*+|{DIGITS})",
    "de": f"(?i:{_GERMAN_START}{_GERMAN_MORE}*+|{DIGITS})",
    "zh": f"{_CHINESE_START}{_CHINESE_MORE}*+",
}
# Something that every number has, in lower case. It is far quicker to look for than the number itself.
NUMBER_HINT = {
    "en": re.compile(rf"[0-9]|\b(?:{_SMALL}|{_LARGE}|{NTH})\b"),
    "de": re.compile(
        rf"[0-9]|illi|\b(?:{_GERMAN_PART}|ein(?:und|hundert|tausend|ein|s\b| uhr)|anderthalb|null|erste|dritte|siebte)"
    ),
    "zh": re.compile("[0-9〇零二两三四五六七八九十百千万亿]|一(?![些样起直定般切种下次位只条张件]|个(?!半))"),
}
