"""Pairs that teach dates and times: one stands where a pair had "yesterday", "today" or "tomorrow"."""

import random
import re
from datetime import date, timedelta

from word_lists import Pair

COUNT = 4000
_MONTHS = {
    "en": "January February March April May June July August September October November December",
    "de": "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
}
# Only where the word says when something happens: not in "until today", "tomorrow's" or "today is".
_NOT_AFTER = "until till than since before after from by for of is about"
_WHEN = {
    "en": re.compile(
        "".join(f"(?<!\\b{word} )" for word in _NOT_AFTER.split())
        + r"\b(?:yesterday|today|tomorrow)(?=[.?!]$)|^(?:Yesterday|Today|Tomorrow)(?=,? (?:I|we|he|she|they|Tom)\b)"
    ),
    "de": re.compile(r"\b(?:gestern|heute|morgen)\b|^(?:Gestern|Heute|Morgen)\b"),
    "zh": re.compile("[昨今明]天"),
}


def dated(pairs: list[Pair], language: str) -> list[Pair]:
    """`language` is that of each pair's first side; the second is English."""
    draw, languages = random.Random(0), (language, "en")
    carriers = [
        pair
        for pair in pairs
        if re.fullmatch(r"\D{,70}", pair[1])
        and all(len(_WHEN[name].findall(side)) == 1 for name, side in zip(languages, pair, strict=True))
    ]
    made = []
    for other, english in draw.choices(carriers, k=COUNT):
        parts = draw.choice([[_date], [_date], [_time], [_time], [_date, _time]])
        drawn = [part(draw) for part in parts]
        when = {name: " ".join(part[name] for part in drawn) for name in languages}
        if language == "zh":
            when["zh"] = draw.choice(["", "在"]) + re.sub(r"(?<!\d) | (?!\d)", "", when["zh"])
        made.append((_put(when[language], other, language), _put(when["en"], english, "en")))
    return made


def _put(when: str, sentence: str, language: str) -> str:
    text = _WHEN[language].sub(when, sentence).replace("..", ".")
    return text[0].upper() + text[1:]


def _date(draw: random.Random) -> dict[str, str]:
    year, month, day = (date(1930, 1, 1) + timedelta(draw.randrange(120 * 365))).timetuple()[:3]
    english, german = (_MONTHS[name].split()[month - 1] for name in ("en", "de"))
    ordinal = f"{day}{'th' if 3 < day < 21 else {1: 'st', 2: 'nd', 3: 'rd'}.get(day % 10, 'th')}"
    digits = draw.choice([f"{year}-{month:02}-{day:02}", f"{month:02}/{day:02}/{year}", f"{day:02}.{month:02}.{year}"])
    forms = {  # and how often
        (f"on {english} {day}, {year}", f"am {day}. {german} {year}", f"{year}年{month}月{day}日"): 6,
        (f"on {day} {english} {year}", f"am {day}. {german} {year}", f"{year}年{month}月{day}日"): 2,
        (f"on {english} {day}", f"am {day}. {german}", f"{month}月{day}日"): 3,
        (f"on {english} {ordinal}", f"am {day}. {german}", f"{month}月{day}号"): 2,
        (f"in {english} {year}", f"im {german} {year}", f"{year}年{month}月"): 2,
        (f"on {digits}", f"am {digits}", digits): 3,
    }
    return dict(zip(("en", "de", "zh"), draw.choices(list(forms), list(forms.values()))[0], strict=True))


def _time(draw: random.Random) -> dict[str, str]:
    hour, minute = draw.randrange(6, 24), draw.choice([draw.randrange(60), draw.randrange(0, 60, 5)])
    if draw.random() < 0.5:
        return {"en": f"at {hour}:{minute:02}", "de": f"um {hour}:{minute:02} Uhr", "zh": f"{hour}:{minute:02}"}
    half, german, chinese = (
        ("am", "morgens", "上午")
        if hour < 12
        else ("pm", "nachmittags", "下午")
        if hour < 18
        else ("pm", "abends", "晚上")
    )
    half = draw.choice([half.upper(), half, f"{half[0]}.m.", f"{half[0]}.m."])
    clock = str((hour - 1) % 12 + 1)
    if draw.random() < 0.6:
        clock += f":{minute:02}"
    return {
        "en": f"at {clock} {half}",
        "de": f"um {clock} Uhr {german}",
        "zh": f"{chinese}{clock}点" if clock.isdigit() else chinese + clock,
    }
