"""Real text. A stand-in for the search shows what the model is given, and plays a model that makes mistakes."""

import os
import re
from functools import cache
from pathlib import Path

import pytest
from helpers import posix_only, run

from mt import Translator, UserError
from mt.demo.testsets import examples
from mt.evaluation.scores import score
from mt.languages import Direction
from mt.search import sentences as searching
from mt.search.sentences import Translation
from mt.storage.info import BUNDLED
from mt.text.sentences import split_line

load = cache(Translator.load)


@pytest.fixture
def pretend(monkeypatch):
    """Translate with a model whose candidates are `model(sentence)`. Returns the output and the model's inputs."""

    def call(direction, text, model=lambda sentence: [f"[{sentence}]"], **options):
        given = []

        def search(_, sentences, settings):
            given.extend(sentences)
            return [[Translation(output, -1.0) for output in model(sentence)] for sentence in sentences]

        monkeypatch.setattr(searching.SentenceSearch, "__call__", search)
        return load(direction).translate([text], **options)[0], given

    return call


@pytest.mark.parametrize("direction", ["zh-en", "en-zh", "de-en", "en-de"])
def test_bundled_models_translate(direction, two_threads):
    sources, references = zip(*examples(Direction.parse(direction)), strict=True)
    outputs = load(direction).translate(sources)
    assert score(outputs, [[reference] for reference in references], direction[3:])["bleu"] > 20
    assert outputs == [load(direction).translate([source])[0] for source in sources]
    exact = Translator.load(direction, exact=True).translate(sources)
    assert sum(map(str.__eq__, outputs, exact)) >= 0.8 * len(sources)


def test_bundled_folders_are_small_and_have_cards():
    assert sorted(folder.name for folder in BUNDLED.iterdir()) == ["de-en", "zh-en"]
    for folder in BUNDLED.iterdir():
        assert (folder / "model.safetensors").stat().st_size < 16 * 2**20
        assert "non-commercial" in (folder / "README.md").read_text("utf-8")


def test_alternatives_differ_and_carry_scores_and_explanations():
    first, second = load("de-en").alternatives("Ja\nDer Hund schläft.", beam_size=8)
    assert len({text for text, _ in first.translations}) == len(first.translations) > 4
    assert all(value < 0 for _, value in first.translations)
    explanation = load("de-en").explain(second)
    assert "".join(explanation.output_pieces) == second.translations[0].text
    assert all(0.05 < probability <= 1 for probability in explanation.probabilities)
    assert [sum(row) for row in explanation.attention] == pytest.approx([1] * len(explanation.output_pieces))


@pytest.mark.parametrize(
    ("direction", "text", "expected"),
    [
        ("de-en", "Hallo.\n\n  Danke. Bitte!\r\n", "[Hallo.]\n\n  [Danke.] [Bitte!]\r\n"),
        (
            "de-en",
            "Dr. Weber kommt am 3. Mai, z. B. so. Ich warte.",
            "[Dr. Weber kommt am 3. Mai, z. B. so.] [Ich warte.]",
        ),
        ("en-de", "We won 🎉 Dinner is on me.", "[We won] 🎉 [Dinner is on me.]"),
        ("en-de", "I ❤ you 🎉 :-)", "[I ❤ you] 🎉 :-)"),
        ("en-de", "## Plan\n- milk\tand eggs\n  12. Go", "## [Plan]\n- [milk]\t[and eggs]\n  12. [Go]"),
        ("zh-en", "1、开门\n（二）关窗\n三、四个", "1. [开门]\n(2) [关窗]\n[三, 四个]"),
        ("de-en", "3. Mai ist gut", "[3. Mai ist gut]"),
        ("de-en", "Es sind 10 000 bei –3,5 °C für 1.299,99 €", "[Es sind 10,000 bei -3.5 °C für 1,299.99 €]"),
        ("en-zh", "It is £5 or €3.5 million", "[It is 5英镑 or 350万欧元]"),
        ("en-de", "It is £3.2 million", "[It is 3,2 Millionen £]"),
        ("en-de", "It has 1 million or -$1bn", "[It has 1 Million or -1 Milliarde Dollar]"),
        (
            "de-en",
            "Es sind 3 Billionen, 2,5 Mio. oder 1.000.000.000",
            "[Es sind 3 trillion, 2.5 million oder 1,000,000,000]",
        ),
        ("zh-en", "有1亿2000万，3万5千，1万5，3万米和3千克", "[有120 million, 35,000, 15,000, 30,000米和3千克]"),
        ("zh-en", "有3到5万，200多万和负5度", "[有30,000到50,000, 2 million多和-5度]"),
        ("en-zh", "It is 10 to 15 million, or 500 to 3 million", "[It is 1000万 to 1500万, or 500 to 300万]"),
        ("en-de", "Use 2.5 of iOS 17.4 and Total:1,250.50", "[Use 2,5 of iOS 17.4 and Total:1.250,50]"),
        ("zh-en", "在8点5分，7点20或14时45分30秒", "[在8:05, 7:20或14:45:30]"),
        ("zh-en", "在8点有3小时45分和9点15个人", "[在8点有3小时45分和9点15个人]"),
        ("en-de", "Set `$5m` to $5m", "[Set `$5m` to 5 Millionen Dollar]"),
        ("de-en", "Um 4.09 Uhr, von 8.15 bis 9.45 Uhr", "[Um 4:09 Uhr, von 8:15 bis 9:45 Uhr]"),
        ("en-zh", "A three million car, twenty-five billion or a hundred million", "[A 300万 car, 250亿 or 1亿]"),
        ("en-de", "It has two hundred fifty billion", "[It has 250 Milliarden]"),
        ("de-en", "Es sind drei Billionen", "[Es sind 3 trillion]"),
        ("zh-en", "有三百多万，十五亿和两千三百二十一万", "[有3 million多, 1.5 billion和23.21 million]"),
        ("de-en", "Ruf 089 123 456 an", "[Ruf 089 123 456 an]"),
        (
            "de-en",
            "1. Öffnen\n- [ ] Gehen\n>> Ja\n| Name | 1,5 |",
            "1. [Öffnen]\n- [ ] [Gehen]\n>> [Ja]\n| [Name] | 1.5 |",
        ),
        ("en-de", "Run\n```sh\nsay it\n```\nor\n```\nnot", "[Run]\n```sh\nsay it\n```\n[or]\n```\n[not]"),
        ("en-de", 'So "I am tired. I go home", he said', "[So] „[I am tired.] [I go home]“, [he said]"),
        ("zh-en", "（我累了。我要回家了。）", "([我累了. ] [我要回家了. ])"),
        ("en-de", 'It is 27"', '[It is 27"]'),
        ("en-de", "It was -5 and cost 1,250.50 then.", "[It was -5 and cost 1.250,50 then.]"),
        ("de-en", "Es sind 1.250,5 Meter.", "[Es sind 1,250.5 Meter.]"),
        ("zh-en", "有5万人和3.2亿元", "[有50,000人和320 million yuan]"),
        ("en-zh", "It has 3.5 million cars", "[It has 350万 cars]"),
        ("de-en", "12345  --- !!!", "12345  --- !!!"),
        ("de-en", "https://example.org/a", "https://example.org/a"),
        ("zh-en", " \n", " \n"),
        ("zh-en", "", ""),
    ],
)
def test_sentences_layout_and_numbers(pretend, direction, text, expected):
    assert pretend(direction, text)[0] == expected


@pytest.mark.parametrize(
    ("direction", "text", "given"),
    [
        ("zh-en", "我們有３本書。", "我们有3本书。"),
        ("en-zh", "I don’t like “cheap”\u00a0coffee.", 'I don\'t like "cheap" coffee.'),
        ("de-en", "Er ist mu\u0308de.", "Er ist müde."),
        ("zh-en", "零下５．５度，「冷」", "-5.5度，“冷”"),
        ("de-en", "DIE STRASSE", "Die Straße"),
        ("en-de", "Please DO NOT OPEN the UN file", "Please do not open the UN file"),
        ("de-en", "WO IST DER HUND?", "Wo ist der Hund?"),
        ("en-de", "The UN and the EU agree.", "The UN and the EU agree."),
    ],
)
def test_model_is_given_the_ordinary_form(pretend, direction, text, given):
    assert pretend(direction, text)[1] == [given]


@pytest.mark.parametrize(
    "model",
    [
        lambda sentence: [f"[{sentence}]"],
        lambda sentence: [re.sub("[A-Z]{2,}", "thing", sentence) + " so"],
        lambda sentence: [re.sub(r"\d", "0", sentence) + " so"],
        lambda _: ["Nothing of it."],
    ],
)
@pytest.mark.parametrize(
    ("direction", "text", "kept"),
    [
        (
            "en-zh",
            "Get 2.10.x from https://example.org/a_b?x=1 for $1,250.50.",
            "2.10.x https://example.org/a_b?x=1 1,250.50",
        ),
        ("zh-en", "请发邮件到 help@example.com，或者打 400-820-8820。", "help@example.com 400-820-8820"),
        ("zh-en", "我用PyTorch和iPhone 15，花了137元。", "PyTorch iPhone 15 137"),
        ("en-de", "Hello {name}, you have %d new <b>messages</b> 👍🏽.", "{name} %d <b> </b> 👍🏽"),
        ("en-de", "Call os.exit(1) or quit() on the book(s) (^_^)", "os.exit(1) quit() (^_^)"),
        ("en-de", r"Ask @ann about #Sale, C:\a\b or /etc/hosts.", r"@ann #Sale C:\a\b /etc/hosts"),
        ("en-de", "Use --verbose or -q for 5°C, § 12 and Acme® [here](a/b.c)", "--verbose -q 5°C § ® ](a/b.c)"),
        ("de-en", "An jörg@müller.de auf 10.0.0.100:80 um 7:05", "jörg@müller.de 10.0.0.100:80 7:05"),
        (
            "en-zh",
            "See https://a.org/A_(b) or a.org/c?d=5 and src/my_app.py",
            "https://a.org/A_(b) a.org/c?d=5 src/my_app.py",
        ),
        ("en-de", "Hi {{name}}, %@ has %ld of a1b2c3d: press Ctrl+C", "{{name}} %@ %ld a1b2c3d Ctrl+C"),
        ("en-de", "Add ¾ of CO₂, say Привет or 你好 ![it](a.svg)", "¾ CO₂ Привет 你好 ![ ](a.svg)"),
        ("zh-en", "太好看了(≧▽≦)", "(≧▽≦)"),
        ("zh-en", "請看 https://a.org/wiki/臺灣 和 `說(“３”)`", "https://a.org/wiki/臺灣 `說(“３”)`"),
        ("en-de", "Hi $USER, ring (555) 123-4567 for :count <0>cats</0>", "$USER (555) 123-4567 :count <0> </0>"),
    ],
)
def test_spans_come_through_any_model(pretend, model, direction, text, kept):
    output, _ = pretend(direction, text, model)
    assert [output.count(span) for span in kept.split()] == [1] * len(kept.split())
    assert not re.search("DNA|TED|47|83", output)


def test_spans_keep_their_spacing(pretend):
    assert (
        pretend("en-de", "A **big** <b>dog</b> ran", lambda text: [text.replace("<b>", "")])[0]
        == "A **big** <b>dog</b> ran"
    )
    assert pretend("de-en", "Es sind -5 und 6", lambda _: ["It's--5 and6"])[0] == "It's -5 and 6"


@pytest.mark.parametrize("text", ['Er sagt: "Geht\'s?"', "Er sagt: »Geht’s?«", "Er sagt: “Geht’s?”"])
def test_quotes_take_the_shape_that_the_model_knows(pretend, monkeypatch, text):
    monkeypatch.setattr(load("de-en")._pipeline._guarded, "marks_read", "’„“")
    assert pretend("de-en", text)[1] == ["Er sagt: „Geht’s?“"]


def test_german_gets_its_own_quotes(pretend):
    assert pretend("en-de", "Yes", lambda _: ['Ein "gutes" ("Wort"), "ja."'])[0] == "Ein „gutes“ („Wort“), „ja.“"
    assert pretend("en-de", "Yes", lambda _: ['Ein 27" Monitor'])[0] == 'Ein 27" Monitor'


def test_output_that_has_lost_its_words_is_passed_over(pretend):
    assert pretend("en-zh", "a", lambda _: ["。", "一个"])[0] == "一个"
    assert pretend("en-de", "A *big* dog", lambda _: ["Ein * * Hund", "Ein * großer * Hund"])[0] == "Ein *großer* Hund"
    assert pretend("en-de", "A <i>b</i>", lambda _: ["Ein <i></i>", "Ein <i>B</i>"])[0] == "Ein <i>B</i>"
    assert pretend("en-de", "A _big old_ dog", lambda text: [text.upper()])[0] == "A _BIG OLD_ DOG"
    assert pretend("en-de", "So a * b * c")[0] == "[So a * b * c]"


def test_a_repeated_number_or_a_stand_in_inside_a_word_is_passed_over(pretend):
    assert pretend("en-de", "Bake 20 to 25", lambda _: ["20-20-25", "20-25"])[0] == "20-25"
    assert pretend("en-de", "See ½", lambda _: ["EDDNA DNA", "Sieh DNA"])[0] == "Sieh ½"


def test_code_blocks_pass_through_a_stream(monkeypatch):
    monkeypatch.setattr("mt.text.pipeline.STREAM_CHARACTERS", 20)
    lines = ["Ich bin müde.", "```python", "Ich bin müde.", "", "```", "Ich bin müde."]
    assert list(load("de-en").stream(lines)) == ["I'm tired.", *lines[1:5], "I'm tired."]


def test_glossary_as_a_dict_or_a_file(pretend):
    Path("terms.csv").write_text("Bank,bench\nrote Bank,crimson seat\n", encoding="utf-8")
    for glossary in ({"Bank": "bench", "rote Bank": "crimson seat"}, "terms.csv"):
        output, _ = pretend("de-en", "Die bank, das Bankett, die rote Bank", glossary=glossary)
        assert output == "[Die bench, das Bankett, die crimson seat]"
    assert pretend("de-en", "Bank", glossary={"Bank": "bench"}) == ("bench", [])
    assert pretend("de-en", "STRASSE strasse.txt", glossary={"Straße": "road"})[0] == "road strasse.txt"
    assert pretend("zh-en", "猫狗，狗！", glossary={"猫": "cat", "狗": "dog"})[0] == "cat dog, dog!"
    assert pretend("en-zh", "cat dog", glossary={"cat": "猫", "dog": "狗"})[0] == "猫狗"


def test_loops_are_passed_over_or_cut_unless_the_source_has_them(pretend):
    assert pretend("en-zh", "always", lambda _: ["总是，总是。", "总是。"])[0] == "总是。"
    assert pretend("zh-en", "慢慢", lambda _: ["Very slow, slow, slow, slow."])[0] == "Very slow."
    assert pretend("de-en", "Nein, nein, nein!", lambda _: ["No, no, no!"])[0] == "No, no, no!"


def test_chinese_gets_its_own_punctuation(pretend):
    assert pretend("en-zh", "Yes", lambda _: ['是的, 我 同意 ; 他说"好"\ufffd?'])[0] == "是的，我，同意；他说“好”？"
    assert pretend("en-zh", 'A "cheap" one', lambda _: ['一个"便宜的'])[0] == "一个便宜的"


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("zh", "我们继续往前走，" * 200),
        ("zh", "走" * 3000),
        ("zh", "你" + "㊣" * 999),
        ("en", "aé" * 999),
        ("en", "we walk on and " * 400),
    ],
)
def test_long_text_is_cut_into_pieces_and_none_is_lost(language, text):
    pieces = split_line(text.strip(), language)
    assert "".join(pieces).replace(" ", "") == text.replace(" ", "") and max(len(p.encode()) for p in pieces) <= 400


@pytest.mark.parametrize(
    "options",
    [{"texts": "你好"}, {"beam_size": 0}, {"beam_size": 2.5}, {"glossary": {"猫": " "}}, {"glossary": {"猫": 1}}],
)
def test_mistakes(options):
    with pytest.raises(UserError):
        load("zh-en").translate(**{"texts": ["你好"]} | options)


@posix_only
def test_output_goes_through_links_and_pipes(command, toy_run):
    Path("in.txt").write_text("红猫咬大狗。", encoding="utf-8")
    Path("link").symlink_to("real")
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    for name in ("link", "pipe"):
        command("translate", "--direction", "zh-en", "--input", "in.txt", "--output", name)
    assert os.read(reader, 99) == Path("real").read_bytes() == b"The red cat bites the big dog.\n"


def test_search_halves_a_batch_that_does_not_fit(monkeypatch):
    sources, search = [source for source, _ in examples(Direction("de", "en"))], searching.beam_search
    expected = load("de-en").translate(sources)

    def limited(model, source, *others):
        if len(source.lengths) > 3:
            raise RuntimeError("MPS backend out of memory")
        return search(model, source, *others)

    monkeypatch.setattr(searching, "beam_search", limited)
    assert load("de-en").translate(sources) == expected


def test_command_writes_a_line_for_each_line(command, toy_run, tmp_path):
    text, expected = (
        "红猫咬大狗。\n\n 老牛\u200b咬小鱼。\u2028\n",
        "The red cat bites the big dog.\n\n The old cow bites the small fish.\u2028\n",
    )
    assert run("mt", "translate", "--direction", "zh-en", cwd=tmp_path, stdin=text)[0] == expected
    Path("in.txt").write_text(text, encoding="utf-16")
    options = ["translate", "--direction", "zh-en", "--input", "in.txt", "--output"]
    assert str(toy_run) in command(*options, "out.txt")[1]
    assert "also an input" in command(*options, "./in.txt", fails=True)
    assert "nowhere" in command(*options, "out.txt", "--input", "nowhere", fails=True)
    assert Path("out.txt").read_text("utf-8") == expected and Path("in.txt").read_text("utf-16") == text


def test_a_thread_may_translate_after_the_main_one_has_ended(tmp_path):
    (script := tmp_path / "late.py").write_text(
        "import threading, mt\n"
        "translator, main = mt.Translator.load('de-en'), threading.current_thread()\n"
        "texts = [f'Ich habe {n} Katzen.' for n in range(99)]\n"
        "threading.Thread(target=lambda: main.join() or print(len(set(translator.translate(texts))))).start()\n"
    )
    assert run(script, cwd=tmp_path, env={"OMP_NUM_THREADS": "2"})[0].strip() == "99"


@pytest.mark.parametrize(
    ("direction", "text"),
    [
        ("en-de", "two to three million, two point five billion, a few hundred million, one million two hundred"),
        ("en-de", "one hundred and five million, or one in a million"),
        ("de-en", "zwei bis drei Millionen, mehrere hundert Millionen, eine Million zweihunderttausend"),
        ("zh-en", "两三万和三到五万和几十万和三点五亿和十万火急和千万别和万一和一万五和一百零五万"),
    ],
)
def test_words_that_are_part_of_a_longer_number_stay_words(pretend, direction, text):
    assert pretend(direction, text)[1] == [text]


def test_a_sentence_keeps_its_capital(pretend):
    assert pretend("de-en", "Hoffnung hilft.", lambda _: ["hope helps."])[0] == "Hope helps."
    assert pretend("de-en", "Hoffnung", lambda _: ["hope"])[0] == "hope"
    assert pretend("de-en", "Nimm npm dafür.", lambda _: ["npm does it."])[0] == "npm does it."


def test_simplified_chinese_gets_its_own_quotes(pretend):
    assert pretend("en-zh", 'I like "cheap" tea.', lambda _: ["我喜欢「便宜」的茶。"])[0] == "我喜欢“便宜”的茶。"


@pytest.mark.parametrize(
    ("direction", "text", "expected"),
    [
        ("zh-en", "你好", "Hello"),
        ("en-zh", "Hello", "你好"),
        ("de-en", "Hallo", "Hello"),
        ("en-de", "Good morning, Anna!", "Guten Morgen, Anna!"),
        ("zh-en", "我出生于1998年7月21日。", "July 21, 1998"),
        ("zh-en", "火车在8点15分出发。", "at 8:15"),
        ("en-zh", "The meeting is on March 4, 2026 at 2:45 pm.", "2026年3月4日下午2:45"),
        ("de-en", "Das Treffen ist am 4. März 2026 um 14.45 Uhr.", "March 4, 2026 at 14:45"),
    ],
)
def test_bundled_models_know_greetings_dates_and_times(direction, text, expected):
    assert expected in load(direction).translate([text])[0]


def test_a_number_word_in_old_spelling_is_left_to_the_model(pretend):
    assert pretend("en-de", "It has \u017fix million")[0] == "[It has \u017fix million]"
