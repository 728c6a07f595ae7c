"""The Translator and the translate command, with real models."""

import os
import random
from datetime import date, timedelta
from functools import cache
from pathlib import Path

import pytest
from helpers import posix_only, run

from mt import Translator, UserError
from mt.demo.testsets import examples
from mt.evaluation.scores import score
from mt.languages import Direction
from mt.search import sentences as searching
from mt.storage.info import BUNDLED

load = cache(Translator.load)


@pytest.mark.parametrize("direction", ["zh-en", "en-zh", "de-en", "en-de"])
def test_bundled_models_translate(direction, two_threads):
    sources, references = zip(*examples(Direction.parse(direction)), strict=True)
    outputs = load(direction).translate(sources)
    assert score(outputs, [[reference] for reference in references], direction[3:])["bleu"] > 20
    assert outputs == [load(direction).translate([source])[0] for source in sources]
    exact = Translator.load(direction, exact=True).translate(sources)
    assert score(outputs, [[text] for text in exact], direction[3:])["bleu"] > 85  # rounding can tip a near tie


def test_bundled_folders_are_small_and_have_cards():
    assert sorted(folder.name for folder in BUNDLED.iterdir()) == ["de-en", "zh-en"]
    for folder in BUNDLED.iterdir():
        assert (folder / "model.safetensors").stat().st_size < 16 * 2**20
        assert "non-commercial" in (folder / "README.md").read_text("utf-8")
        assert load(folder.name).model.moments is not None


def test_alternatives_differ_and_carry_scores_and_explanations():
    first, second = load("de-en").alternatives("Ja\nDer Hund schläft.", beam_size=8)
    assert len({text for text, _ in first.translations}) == len(first.translations) > 4
    assert all(value < 0 for _, value in first.translations)
    explanation = load("de-en").explain(second)
    assert "".join(explanation.output_pieces) == second.translations[0].text
    assert all(0.05 < probability <= 1 for probability in explanation.probabilities)
    assert [sum(row) for row in explanation.attention] == pytest.approx([1] * len(explanation.output_pieces))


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
        if len(source) > 3:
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
    ("direction", "text", "expected"),
    [
        ("zh-en", "你好", "Hello"),
        ("en-zh", "Hello", "你好"),
        ("de-en", "Hallo", "Hello"),
        ("en-de", "Good morning, Anna!", "Guten Morgen, Anna!"),
        ("zh-en", "我出生于1998年7月21日。", "July 21, 1998"),
        ("zh-en", "火车在8点15分出发。", "at 8:15"),
        ("de-en", "Das Treffen ist am 4. März 2026 um 14.45 Uhr.", "March 4, 2026 at 14:45"),
    ],
)
def test_bundled_models_know_greetings_dates_and_times(direction, text, expected):
    assert expected in load(direction).translate([text])[0]


def test_bundled_model_writes_every_date_in_the_chinese_order():
    draw = random.Random(0)
    days = [date(1960, 1, 1) + timedelta(draw.randrange(75 * 365)) for _ in range(40)]
    frames = ["The meeting is on {} at 2:45 pm.", "She was born on {}.", "The contract ends on {}.", "Reply by {}."]
    texts = [frames[index % 4].format(f"{day:%B} {day.day}, {day.year}") for index, day in enumerate(days)]
    outputs = load("en-zh").translate(texts)
    right = [f"{day.year}年{day.month}月{day.day}" in output for day, output in zip(days, outputs, strict=True)]
    assert all(right), outputs
