"""Times of day: reading them in digits and in words, and writing them."""

import re
from typing import NamedTuple

from mt.text.number_patterns import DECIMAL_UNIT, GERMAN_WORD
from mt.text.number_words import value_of


class Time(NamedTuple):
    hour: int  # of 24, if the text says which half of the day it is
    minute: int
    second: int | None
    twelve_hour: bool  # whether it was said with "pm", 下午 or the like

    @property
    def is_certain(self) -> bool:
        """Whether the half of the day is known."""
        return self.twelve_hour or not 1 <= self.hour <= 12


GERMAN_DATE = (  # what follows the "3. " of a date
    r"(?:(?:Januar|Jänner|Februar|März|April|Mai|Juni|Juli|August|September|Oktober|November|Dezember)\b"
    r"|(?:Jan|Feb|Apr|Aug|Sept?|Okt|Nov|Dez)\.|(?:und|bis|oder)(?: zum)? \d{1,2}\.)"
)
_HOUR, _MINUTE = "(?:[01]?[0-9]|2[0-4])", "[0-5][0-9]"
_COLON = rf"(?P<hour>{_HOUR}):(?P<minute>{_MINUTE})(?::(?P<second>{_MINUTE}))?(?![0-9]|[.,:][0-9])"
_POINT = rf"(?P<hour>{_HOUR})\.(?P<minute>{_MINUTE})"
_UNTIL = "(?:(?: (?:to|and|until|bis|und) | ?[-–] ?)[0-9.:]{1,5})?"  # in "8.15 to 9.45 pm", the pm marks both

_EN_DIGIT = "one|two|three|four|five|six|seven|eight|nine"
_EN_HOUR = rf"(?P<hour>1[0-2]|0?[1-9]|{_EN_DIGIT}|ten|eleven|twelve)(?![0-9]|[.,][0-9])"
_EN_MINUTE = rf"(?:(?:twen|thir|for|fif)ty(?:[ -](?:{_EN_DIGIT}))?|[a-z]{{3,5}}teen|ten)\b"
_AM_PM = r" ?(?P<half>[ap])(?:\.m\.(?!$)|\.?m\b)(?! I\b(?<=one am I))"
_EN_MARK = rf"(?= ?[ap]\.?m\b| o.clock)(?: o.clock)?(?:{_AM_PM})?"

_DE_HOUR = rf"(?P<hour>{_HOUR}(?![0-9]|[.,][0-9])|eins?|{GERMAN_WORD})\b"
_DE_MARK = r"(?: ?Uhr\b)?(?: (?P<half>morgens|früh|vormittags|nachmittags|abends)\b)?"
_NO_NOUN = r"(?! (?!Uhr)(?-i:[A-ZÄÖÜ]))"
_DE_OFFSET = r"(?P<offset>viertel|[0-9]{1,2}(?= Min)|fünf|zehn|zwanzig)(?: Minuten)? (?P<side>vor|nach) "

_ZH_HALF = "(?P<half>[上中下]午|早[上晨]|[清凌]晨|傍晚|晚[上间]) ?"
_ZH_HOUR = f"(?<![第.点十])(?P<hour>{_HOUR}|二?十[一二三四五六七八九]?|[零一二两三四五六七八九]) ?[点时]"
_ZH_TENS = "[二三四五]?十[一二三四五六七八九]?"
_ZH_COUNT = f"(?:[0-5]?[0-9]|{_ZH_TENS}|零?[一二两三四五六七八九])"
_ZH_MINUTES = (
    f"(?P<minute>半|[一三]刻| ?{_ZH_COUNT}(?= ?分(?!之))|(?:{_MINUTE}|{_ZH_TENS})(?![0-9十百千个人名条年月日]|[.,][0-9]"
    f"|{DECIMAL_UNIT}))(?: ?分钟?(?:(?P<second>{_ZH_COUNT})秒)?)?"
)
_ZH_OFFSET = f"(?P<side>差)(?P<offset>一刻|{_ZH_COUNT}(?=分))分?钟?"

_FORMS = {
    "en": (
        rf"{_COLON}(?:{_EN_MARK})?",  # 5:30 pm
        rf"{_POINT}(?={_UNTIL}(?: ?[ap]\.?m\b| o.clock))(?:{_EN_MARK})?",  # 5.30 pm
        rf"(?:a (?=quarter))?(?P<offset>half|quarter|{_EN_MINUTE}|five|[0-9]{{1,2}}(?= minutes))(?: minutes)?[ -]"
        rf"(?P<side>past|(?<=uarter |inutes )(?:to|after))[ -]{_EN_HOUR}\b(?:{_EN_MARK})?",  # "five to ten" is a range
        rf"(?:(?<=\bat )|(?<=it's |t is ))(?P<offset>ten|twenty(?:-five)?) (?P<side>to) {_EN_HOUR}(?=[.,!?]|$)",
        rf"{_EN_HOUR}(?:[ -](?P<minute>{_EN_MINUTE}))?{_EN_MARK}",  # five o'clock
        rf"(?<=\bat ){_EN_HOUR}[ -](?P<minute>{_EN_MINUTE})",  # at five thirty
    ),
    "de": (
        f"{_COLON}{_DE_MARK}",  # 17:30 Uhr
        rf"{_POINT}(?={_UNTIL} ?Uhr\b){_DE_MARK}",  # 17.30 Uhr
        rf"(?:{_DE_OFFSET})?(?P<part>halb|drei ?viertel|(?<=um )viertel) {_DE_HOUR}{_NO_NOUN}{_DE_MARK}",  # halb sechs
        f"{_DE_OFFSET}{_DE_HOUR}{_NO_NOUN}{_DE_MARK}",  # zehn nach fünf
        rf"{_DE_HOUR} Uhr\b(?: (?P<minute>{_MINUTE}|{GERMAN_WORD})\b(?![.,][0-9]){_NO_NOUN})?{_DE_MARK}",  # 5 Uhr 30
    ),
    "zh": (
        f"(?:{_ZH_HALF})?{_COLON}",  # 下午5:30
        f"(?:{_ZH_HALF})?{_ZH_HOUR}{_ZH_OFFSET}",  # 六点差十分
        f"(?:{_ZH_HALF})?{_ZH_OFFSET}{_ZH_HOUR}",  # 差十分六点
        f"(?:{_ZH_HALF})?(?!(?<=[这那有同])一点){_ZH_HOUR}{_ZH_MINUTES}",  # 五点半, but not 这一点十分重要
        f"{_ZH_HALF}{_ZH_HOUR}[钟整]?",  # 下午五点. Alone, 五点 may be "five points"
        f"{_ZH_HOUR}(?:钟|整(?![理个]))",  # 五点钟
    ),
}
_PATTERNS = {language: [re.compile(form, re.IGNORECASE) for form in forms] for language, forms in _FORMS.items()}
# Any of a language's forms. A pattern cannot use a group's name twice, so this one has no groups.
TIME = {language: re.sub(r"\(\?P<\w+>", "(?:", f"(?i:{'|'.join(forms)})") for language, forms in _FORMS.items()}

_MINUTES = {"half": 30, "quarter": 15, "viertel": 15, "半": 30, "一刻": 15, "三刻": 45}
_BEFORE_THE_HOUR = {"halb": 30, "dreiviertel": 15, "drei viertel": 15, "viertel": 45}  # "halb acht" is 7:30
_EVENING = ("abends", "晚上", "晚间")
_AFTERNOON = ("p", "nachmittags", "下午", "傍晚")
_SCORED = re.compile(
    "(?:[得打扣加]了?|[评得均总]分|平均|分数|成绩|高出|[高低]了)[是为有]? ?$"
)  # 得了3点5分 is 3.5 points


def read_time(text: str, start: int, language: str) -> Time | None:
    """The time that `TIME` found at this place, or None if it is none after all."""
    match = next(filter(None, (pattern.match(text, start) for pattern in _PATTERNS[language])))
    if match[0].endswith("分") and _SCORED.search(text, max(0, start - 6), start):
        return None
    parts = {name: part.strip().lower() for name, part in match.groupdict().items() if part}
    numbers = {name: _number(parts.get(name, "0"), language) for name in ("hour", "minute", "second", "offset")}
    hour, half = numbers["hour"], parts.get("half")
    if hour > 24 or max(numbers.values()) > 59:
        return None
    if half and hour <= 12:
        is_late = half in _AFTERNOON or (half in _EVENING and 4 < hour < 12) or (half == "中午" and hour % 12 < 3)
        hour = hour % 12 + (12 if is_late else 0)
    offset = -numbers["offset"] if parts.get("side") in ("to", "vor", "差") else numbers["offset"]
    minutes = 60 * hour + numbers["minute"] + offset - _BEFORE_THE_HOUR.get(parts.get("part", ""), 0)
    if hour == 1 and minutes < 60 and not half:  # "halb eins" is 12:30
        minutes += 12 * 60
    return Time(minutes // 60 % 24, minutes % 60, numbers["second"] if "second" in parts else None, bool(half))


def _number(text: str, language: str) -> int:
    """Too large to be part of a time, if it cannot be read."""
    value = _MINUTES.get(text) or value_of(text, language)
    return 99 if value is None else int(value)


def write_time(time: Time, language: str) -> str:
    hour = (time.hour % 12 or 12) if time.twelve_hour and language != "de" else time.hour
    clock = f"{hour}:{time.minute:02}" + ("" if time.second is None else f":{time.second:02}")
    is_full_hour = not time.minute and time.second is None
    if language == "de":
        return f"{hour if is_full_hour else clock} Uhr"
    if language == "zh":
        halves = {18: "晚上", 13: "下午", 12: "中午", 6: "上午", 0: "凌晨"}
        half = next(name for first, name in halves.items() if time.hour >= first) if time.twelve_hour else ""
        return half + (f"{hour}点" if is_full_hour else clock)
    if time.twelve_hour:
        return f"{hour if is_full_hour else clock} {'am' if time.hour < 12 else 'pm'}"
    return f"{hour} o'clock" if is_full_hour and not time.is_certain else clock
