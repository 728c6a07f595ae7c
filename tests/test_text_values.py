"""Quantities keep their value. The property tests write numbers with other libraries than those that read them."""

import random
import re
import sys
from decimal import Decimal

import cn2an
import pytest
from babel.numbers import format_decimal, parse_decimal
from num2words import num2words
from text_helpers import SETTINGS, bracketed, pipeline, pretend

from mt.data.normalise import import_or_warn
from mt.text.notation import separators
from mt.text.number_words import value_of

DIRECTIONS = ["zh-en", "en-zh", "de-en", "en-de"]
SENTENCES = {"zh": "那里有{}个人。", "en": "There are {} people here.", "de": "Hier sind {} Leute."}
SCALES = {
    "zh": {"万亿": 12, "亿": 8, "万": 4},
    "en": {" trillion": 12, " billion": 9, " million": 6},
    "de": {" Billionen": 12, " Billion": 12, " Milliarden": 9, " Milliarde": 9, " Millionen": 6, " Million": 6},
}


def forgetful(_):
    return ["Nothing of it."]


def careless(sentence):
    return [re.sub(r"\d+", lambda number: str(int(number[0]) + 1), sentence)]


def spellings(value, language):
    """The ordinary ways to write a whole number."""
    yield str(value)
    yield format_decimal(value, locale=language)
    for word, power in SCALES[language].items():
        if 1 < value / 10**power < 10_000:
            yield format_decimal(Decimal(value).scaleb(-power), locale=language, decimal_quantization=False) + word
    if language == "zh":
        words = cn2an.an2cn(value)
        yield from (words, re.sub("二(?=[百千])", "两", words))
        if 10**4 < value < 10**8 and value % 10**4 >= 1000:
            yield f"{value // 10**4}万{value % 10**4}"
        if 10**8 < value < 10**12 and value % 10**7 == 0 and value % 10**8:
            yield f"{value // 10**8}亿{value % 10**8 // 10**7}千万"
    else:
        words = num2words(value, lang=language)
        yield from (words, words.replace(",", ""), words.replace(",", "").replace(" and ", " ").capitalize())


def read_back(output, language):
    ((digits, scale),) = re.findall(rf"(\d(?:[\d.,]*\d)?)({'|'.join(SCALES[language])}|)", output)
    return parse_decimal(digits, locale=language, strict=True).scaleb(SCALES[language].get(scale, 0))


@pytest.mark.parametrize("model", [bracketed, forgetful, careless])
@pytest.mark.parametrize("direction", DIRECTIONS)
def test_any_number_in_any_spelling_keeps_its_value(direction, model):
    draw, (source, target) = random.Random(direction + model.__name__), direction.split("-")
    values = [
        draw.randrange(13, 10 ** draw.randint(2, 7)) * 10 ** draw.choice([0, 0, 2, 3, 4, 6, 7]) for _ in range(40)
    ]
    cases = {SENTENCES[source].format(text): value for value in values for text in spellings(value, source)}
    outputs = pipeline(direction, model).translate(cases, SETTINGS)
    for (text, value), output in zip(cases.items(), outputs, strict=True):
        assert re.search(r"\d", output) and read_back(output, target) == value, (text, output)


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_any_decimal_keeps_its_value(direction):
    draw, (source, target) = random.Random(direction), direction.split("-")
    for _ in range(30):
        value = Decimal(draw.randrange(1, 2000)) + Decimal(draw.choice([1, 5, 25, 75, 7])) / draw.choice([10, 100])
        words = cn2an.an2cn(str(value)) if source == "zh" else num2words(value, lang=source)
        for text in (format_decimal(value, locale=source), words.replace(",", "")):
            output, _ = pretend(
                direction, {"zh": "长{}米", "en": "it is {} long", "de": "es ist {} lang"}[source].format(text)
            )
            assert read_back(output, target) == value, (text, output)


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_a_number_in_words_is_accepted_if_it_is_right_and_passed_over_if_not(direction):
    draw, (source, target) = random.Random(direction), direction.split("-")

    def said(value, language):
        return SENTENCES[language].format(cn2an.an2cn(value) if language == "zh" else num2words(value, lang=language))

    for value in [*range(3, 21), *draw.sample(range(21, 1000), 15)]:
        candidates = [said(value + 10, target), said(value * 10, target), said(value, target)]
        for text in (said(value, source), SENTENCES[source].format(value)):
            assert pretend(direction, text, lambda _, found=candidates: found)[0] == candidates[-1]


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_any_time_of_day_keeps_its_value(direction):
    source = direction[:2]
    for hour in range(2, 12):
        word, following = (cn2an.an2cn(n) if source == "zh" else num2words(n, lang=source) for n in (hour, hour + 1))
        forms = {
            "zh": {
                f"{word}点半": 30,
                f"{word}点一刻": 15,
                f"{hour}点5分": 5,
                f"{word}点二十": 20,
                f"差十分{following}点": 50,
            },
            "en": {f"half past {word}": 30, f"a quarter to {following}": 45, f"{hour}.05 am": 5, f"{word} twenty": 20},
            "de": {f"halb {following}": 30, f"Viertel vor {following}": 45, f"{hour}.05 Uhr": 5, f"{word} Uhr zehn": 10}
            | {f"fünf nach halb {following}": 35, f"zehn nach {word}": 10},
        }
        for text, minute in forms[source].items():
            output, _ = pretend(
                direction, {"zh": "在{}走", "en": "go at {}", "de": "geh um {}"}[source].format(text), careless
            )
            assert re.findall(r"\d+", output) == [str(hour), f"{minute:02}"], (text, output)


@pytest.mark.parametrize(
    ("direction", "text", "expected"),
    [
        ("de-en", "Es sind 10 000 bei –3,5 °C für 1.299,99 €", "[Es sind 10,000 bei -3.5 °C für €1,299.99]"),
        ("en-zh", "It is £5 or €3.5 million", "[It is 5英镑 or 350万欧元]"),
        ("en-de", "It is £3.2 million", "[It is 3,2 Millionen £]"),
        ("en-de", "It has 1 million or -$1bn", "[It has 1 Million or -1 Milliarde Dollar]"),
        (
            "de-en",
            "Es sind 3 Billionen, 2,5 Mio. oder 1.000.000.000",
            "[Es sind 3 trillion, 2.5 million oder 1,000,000,000]",
        ),
        ("zh-en", "有1亿2000万，3万5千，1万5，3万米和3千克", "[有120 million, 35,000, 15,000, 30,000米和3千克]"),
        ("zh-en", "有3到5万，200多万和负5度", "[有30,000到50,000, over 2 million和-5度]"),
        ("en-zh", "It is 10 to 15 million, or 500 to 3 million", "[It is 1000万 to 1500万, or 500 to 300万]"),
        ("en-de", "Use 2.5 of iOS 17.4 and Total:1,250.50", "[Use 2,5 of iOS 17.4 and Total:1.250,50]"),
        ("zh-en", "在8点5分，7点20或14时45分30秒", "[在8:05, 7:20或14:45:30]"),
        ("zh-en", "在8点有3小时45分和9点15个人", "[在8点有3小时45分和9点15个人]"),
        ("en-de", "Set `$5m` to $5m", "[Set `$5m` to 5 Millionen Dollar]"),
        ("de-en", "Um 4.09 Uhr, von 8.15 bis 9.45 Uhr", "[Um 4:09, von 8:15 bis 9:45]"),
        ("en-zh", "A three million car, twenty-five billion or a hundred million", "[A 300万 car, 250亿 or 1亿]"),
        ("en-de", "It has two hundred fifty billion", "[It has 250 Milliarden]"),
        ("de-en", "Es sind drei Billionen", "[Es sind 3 trillion]"),
        ("zh-en", "有三百多万，十五亿和两千三百二十一万", "[有over 3 million, 1.5 billion和23.21 million]"),
        ("de-en", "Ruf 089 123 456 an", "[Ruf 089 123 456 an]"),
        ("en-de", "It was -5 and cost 1,250.50 then.", "[It was -5 and cost 1.250,50 then.]"),
        ("de-en", "Es sind 1.250,5 Meter.", "[Es sind 1,250.5 Meter.]"),
        ("zh-en", "有5万人和3.2亿元", "[有50,000人和320 million yuan]"),
        ("en-zh", "It has 3.5 million cars", "[It has 350万 cars]"),
        (
            "zh-en",
            "有1亿2千万，2千多万元，1万零500元和1，250元",
            "[有120 million, over 20 million yuan, 10,500 yuan和1,250 yuan]",
        ),
        ("zh-en", "他得了3点5分，体温是36点5度", "[他得了3.5分, 体温是36.5度]"),
        ("zh-en", "要港币500元，打八折，贵了三成", "[要500 Hong Kong dollars, 20% off, 贵了30%]"),
        ("zh-en", "要3块5，八五折，或500元港币", "[要3.50 yuan, 15% off, 或500 Hong Kong dollars]"),
        ("zh-en", "有三到五万，两到三百万，5万一个", "[有30,000到50,000, 2 million到3 million, 50,000一个]"),
        ("zh-en", "GDP 3万亿美元和百分之三十五", "[GDP $3 trillion和35%]"),
        ("en-zh", "It is HK$500, R$50, $5 CAD or US$3", "[It is 500港元, R$50, 5加元 or 3美元]"),
        ("en-zh", "It is $5M, $3 Billion, $5-million or 2bn", "[It is 500万美元, 30亿美元, 500万美元 or 20亿]"),
        ("en-zh", "He is 25 and 30 million follow", "[He is 25 and 3000万 follow]"),
        ("en-zh", "It is between 25 and 30 million", "[It is between 2500万 and 3000万]"),
        (
            "en-de",
            "It fell from 5 to 3 million or $2-3 billion",
            "[It fell from 5 Millionen to 3 Millionen or 2 Milliarden Dollar-3 Milliarden Dollar]",
        ),
        ("en-zh", "It is half a million or two and a half billion", "[It is 50万 or 25亿]"),
        ("en-de", "Take 1.25 mg of Python 3.11 at 5.30 pm", "[Take 1,25 mg of Python 3.11 at 17:30 Uhr]"),
        ("de-en", "Es war ihr 3. Kind im 22. Jahr", "[Es war ihr 3rd Kind im 22nd Jahr]"),
        ("de-en", "Es kostet 3 Tsd. Euro oder 5,- € am 04.03.2026", "[Es kostet 3,000 Euro oder €5 am 04.03.2026]"),
        ("de-en", "Es sind anderthalb Millionen oder 3 Mio.", "[Es sind 1.5 million oder 3 million.]"),
        ("en-fr", "It is 1,250.5 or 3 million at 8 pm", "[It is 1\u202f250,5 or 3 million at 8 pm]"),
        ("zh-en", "今天零下十五度", "[今天-15度]"),
        ("en-zh", "It is 5 - 10 million, not 3/4 million", "[It is 500万 - 1000万, not 3/4 million]"),
        ("de-en", "Es ist der 100. Tag", "[Es ist der 100th Tag]"),
        (
            "en-zh",
            "It is $50-60k or €2.5 to 3m, not 5-10m",
            "[It is 5万美元-6万美元 or 250万欧元 to 300万欧元, not 5-10m]",
        ),
        ("en-zh", "In nineteen eighty-four it was minus five degrees", "[In 1984 it was -5 degrees]"),
        ("en-de", "Go at ten to six.", "[Go at 5:50 Uhr.]"),
        ("de-en", "Eine Viertelmillion oder eine Dreiviertelmillion", "[250,000 oder 750,000]"),
        ("de-en", "Ein achtzigjähriger geht anderthalb Stunden", "[Ein 80jähriger geht 1.5 Stunden]"),
        ("zh-en", "他一米七五，有壹万贰仟元", "[他1.75 m, 有12,000 yuan]"),
        ("en-xx", "It is 1,250.5", "[It is 1,250.5]"),
    ],
)
def test_quantities_are_written_for_the_target(direction, text, expected):
    assert pretend(direction, text)[0] == expected


@pytest.mark.parametrize(
    ("direction", "text", "wrong", "right"),
    [
        ("zh-en", "六十七名工人", "607 workers", "sixty-seven workers"),
        ("zh-en", "3月", "May", "March"),
        ("en-de", "forty-five days", "vierzig Tage", "fünfundvierzig Tage"),
        ("en-de", "two men", "Männer", "beide Männer"),
        ("en-de", "a three-day trip", "eine Reise", "eine dreitägige Reise"),
        ("en-zh", "He is 25", "他25万", "他25岁"),
        ("en-zh", "from 8 am to 6 pm", "从早上到下午6点", "从早上8点到下午6点"),
        ("en-zh", "until 6 pm", "到上午6点", "到晚上六点"),
        ("de-en", "um halb acht", "at half past eight", "at half past seven"),
        ("de-en", "um 18 Uhr", "at 6 o'clock", "at six in the evening"),
        ("en-de", "from 8 am to 6 pm", "von 8 am 6 Uhr abends", "von 8 bis 18 Uhr"),
        ("zh-en", "一个半小时", "half an hour", "one and a half hours"),
        ("zh-en", "十月一日", "October", "October 1"),
        ("de-en", "ihr 3. Kind", "her fourth child", "her third child"),
    ],
)
def test_a_wrong_value_is_passed_over(direction, text, wrong, right):
    assert pretend(direction, text, lambda _: [wrong, right])[0] == right


def test_a_stand_in_for_money_leaves_no_dollar_sign_behind():
    assert pretend("en-de", "It is €5 a day", lambda _: ["47 Dollar am Tag $", "$47 am Tag"])[0] == "5 € am Tag"


def test_an_ordinal_gets_its_own_ending():
    assert pretend("de-en", "ihr 3. Kind", lambda _: ["her 3th child"])[0] == "her 3rd child"
    assert pretend("en-de", "She was 3rd.", lambda _: ["Sie war 3."])[0] == "Sie war 3."
    assert pretend("zh-en", "第21名", lambda _: ["21th place"])[0] == "21st place"


def test_a_small_number_in_words_is_given_up_before_the_sentence_is_cut():
    assert pretend("en-de", "It takes two to tango", lambda _: ["Dazu gehört mehr."])[0] == "Dazu gehört mehr."


@pytest.mark.parametrize(
    ("direction", "text"),
    [
        ("en-de", "a few hundred million, several thousand, two thirds, two dozen, twenty ten-cent coins"),
        ("en-de", "the 1990s, no one, a second, \u017fix million"),
        ("de-en", "mehrere hundert Millionen, ein paar Millionen, zwei Drittel, die 90er, einzig"),
        (
            "zh-en",
            "两三万和几十万和10几万和千万别和万一和三分之二和七八成和三到五成和星期三和三明治和十分好和80年代和大陆万里和一个半导体",
        ),
    ],
)
def test_what_has_no_exact_value_is_left_alone(direction, text):
    assert pretend(direction, text)[1] == [text]


def test_a_host_without_the_number_libraries_still_translates(monkeypatch):
    caches = (import_or_warn, separators, value_of)
    for name in ("text_to_num", "babel"):
        monkeypatch.setitem(sys.modules, name, None)
    try:
        for function in caches:
            function.cache_clear()
        with pytest.warns(UserWarning, match="pip install text2num"):
            assert pretend("en-de", "forty-five for 1,250.5 million")[0] == "[forty-five for 1250,5 Millionen]"
        with pytest.warns(UserWarning, match="pip install babel"):
            assert pretend("en-fr", "It is 1,250.5")[0] == "[It is 1,250.5]"
    finally:
        for function in caches:
            function.cache_clear()
