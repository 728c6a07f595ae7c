"""Large numbers in words, whose zeros models get wrong: `three million` becomes `3 million`, and `三百万` `300万`.

A number that is part of a range, a fraction or a longer number is left as it is.
"""

import re

_SMALL = {
    "en": "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred",
    "de": "eine zwei drei vier fünf sechs sieben acht neun zehn elf zwölf dreizehn vierzehn fünfzehn sechzehn siebzehn "
    "achtzehn neunzehn zwanzig dreißig vierzig fünfzig sechzig siebzig achtzig neunzig hundert",
}
_VALUES = {
    word: value
    for words in _SMALL.values()
    for word, value in zip(words.split(), [*range(1, 20), *range(20, 101, 10)], strict=True)
}
_VALUES |= dict(zip("一二三四五六七八九两十百千", [*range(1, 10), 2, 10, 100, 1000], strict=True))
_ENGLISH, _GERMAN = (f"(?:{_SMALL[language].replace(' ', '|')})" for language in ("en", "de"))
_DIGIT, _NUMERAL = "[一二两三四五六七八九]", "[零一二两三四五六七八九十百千万亿]"
_NUMBER = {  # the group `whole` is missing where the number has more to it
    "en": re.compile(
        rf"\b(?:(?:{_ENGLISH} (?:to|or|and)|point|few|several|thousand)[ -](?:{_ENGLISH}[ -])+"
        rf"|(?:a (?=hundred))?(?P<whole>(?:{_ENGLISH}[ -]){{0,3}}{_ENGLISH})"
        rf"(?= (?:[mb]|tr)illion\b(?!,? (?:and )?{_ENGLISH}\b)))",
        re.IGNORECASE,
    ),
    "de": re.compile(
        rf"\b(?:(?:\w+ (?:bis|oder|und)|Komma|paar|einige|mehrere) {_GERMAN}\b|(?P<whole>{_GERMAN})"
        rf"(?= (?:[MB]illion(?:en)?|Milliarden?)\b(?! {_GERMAN})))",
        re.IGNORECASE,
    ),
    "zh": re.compile(
        rf"(?<!{_NUMERAL})(?<!{_NUMERAL}[到至点、或])(?<![0-9几数第周唯统])(?=[^百千万亿多余])"
        rf"(?P<whole>(?:{_DIGIT}千)?(?:{_DIGIT}百)?(?:{_DIGIT}?十{_DIGIT}?)?|{_DIGIT})"
        rf"(?=[多余]?(?:万亿|万|亿)(?!{_NUMERAL}|[0-9分火]))"
    ),
}


def in_digits(text: str, language: str) -> str:
    if not ("illi" in text or "万" in text or "亿" in text):
        return text
    return _NUMBER[language].sub(_digits, text)


def _digits(match: re.Match[str]) -> str:
    words = re.findall("[a-zäöüß]+|[^ -]", (match["whole"] or "").lower())
    if not words or any(word not in _VALUES for word in words):  # ignoring case, a long s matches too
        return match[0]
    total = last = 0
    for word in words:
        if word in ("十", "百", "千", "hundred") and last:
            total, last = total + last * _VALUES[word], 0
        elif word == "十":
            total += 10
        else:
            last += _VALUES[word]
    return str(total + last)
