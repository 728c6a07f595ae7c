"""What each tab shows after each action, from its state alone. test_page.py checks that a browser draws it."""

import base64
import json
import re
import shutil
import threading
import time
from html import unescape
from pathlib import Path

import pytest
import sacrebleu
from filelock import FileLock
from helpers import toy_pairs, wait_for, write_table

from mt import Translator, UserError
from mt.demo import limits, translate_tab, translations, work
from mt.demo.evaluate_tab import UPLOADED, EvaluateTab
from mt.demo.hints import language_hint
from mt.demo.jobs import Job, Jobs, Status
from mt.demo.model_registry import ModelRegistry
from mt.demo.plots import ticks
from mt.demo.state import Services
from mt.demo.tasks import Workers
from mt.demo.training_tab import TrainingTab
from mt.demo.translate_tab import TranslateTab
from mt.demo.visitors import Event, Visitor, Visitors
from mt.languages import Direction
from mt.training.run import LOCK, note_seconds_left

CHINESE, ENGLISH = "红猫咬大狗。", "The red cat bites the big dog."


@pytest.fixture
def services(toy_run, monkeypatch):
    """Jobs run in a thread here, which saves starting a process."""

    def watch(job, function, arguments):
        return function(lambda *status: None, **arguments)

    monkeypatch.setattr(Job, "_watch", watch)
    return Services(ModelRegistry([], False, "cpu"), Workers(2), Jobs(public=False))


def do(tab, action=None, *arguments, **form):
    """One event, and the polls that follow it. Returns the last view."""
    tab.registry.rescan()
    tab.read(form)
    if action:
        action(*arguments)
    view = tab.view()
    while tab.is_busy():
        time.sleep(0.005)
        view = tab.view()
    return view


def opened(tab_class, services, **form):
    tab = tab_class(services)
    do(tab)
    do(tab, **form)
    return tab


def text(view, name):
    return unescape(re.sub("<[^>]*>", "", view[name]["value"]))


def translations_in(view):
    found = re.findall(r'<div class="translation"[^>]*>(.*?)</div>', view["results"]["value"], re.DOTALL)
    return [unescape(re.sub("</?mark>", "", html)) for html in found]


def texts(tab):
    return tab.form.direction, tab.form.model, tab.form.source, tab.form.reference


def uploaded(*paths):
    return [{"path": str(Path(path).resolve())} for path in paths]


def test_two_models_stand_side_by_side_each_with_its_score(services):
    reference = "The red cat bites the old dog."
    tab = opened(TranslateTab, services, source=CHINESE, reference=reference)
    assert translations_in(do(tab, tab.translate)) == [ENGLISH]
    view = do(tab, second="bundled")
    outputs = [ENGLISH, *Translator.load("zh-en").translate([CHINESE])]
    assert translations_in(view) == outputs
    scores = [f"{sacrebleu.sentence_bleu(output, [reference]).score:.1f}" for output in outputs]
    assert re.findall(r"BLEU (\S+) ·", text(view, "results")) == scores


def test_unsure_words_are_marked_in_their_own_sentence(services, monkeypatch):
    explain = Translator.explain

    def doubting_fish(translator, sentence):
        text = sentence.translations[0].text
        unsure = [(text.index("the", 1), text.index("fish") + 4)] if "fish" in text else []
        return explain(translator, sentence)._replace(unsure=unsure)

    monkeypatch.setattr(Translator, "explain", doubting_fish)
    tab = opened(TranslateTab, services, source=f"{CHINESE}老牛咬小鱼。\n\n  - 老牛咬小鱼。")
    marked = "The old cow bites <mark>the small fish</mark>."
    assert f">{ENGLISH} {marked}\n\n  - {marked}<" in do(tab, tab.translate)["results"]["value"]


@pytest.mark.parametrize("kind", ["cross", "encoder", "decoder"])
def test_the_map_shows_the_chosen_attention(services, kind):
    tab = opened(TranslateTab, services, source=CHINESE, kind=kind, layer=1, head=2)
    tab.unfold()
    view = do(tab, tab.translate)
    translator = services.registry.translator(tab.direction)
    weights = getattr(translator.explain(translator.alternatives(CHINESE)[0]), f"{kind}_attention")
    assert re.findall(r'title="([\d.]+)"', view["details"]["value"]) == [f"{w:.2f}" for w in weights[0, 1].flat]
    assert [len(view[menu]["choices"]) - 1 for menu in ("layer", "head")] == list(weights.shape[:2])
    assert do(tab, layer=99)["layer"]["value"] == 0


def test_swap_twice_restores_the_start(services):
    tab = opened(TranslateTab, services, source=CHINESE, reference="My own reference.")
    do(tab, tab.translate)
    view = do(tab, tab.swap)
    assert texts(tab) == ("en-zh", "bundled", ENGLISH, CHINESE) and translations_in(view) == [""]
    assert translations_in(do(tab, tab.swap)) == [ENGLISH]
    assert texts(tab) == ("zh-en", "zh-en", CHINESE, "My own reference.")


def test_swap_translates_an_edit_first_and_keeps_the_chosen_model(services):
    tab = opened(TranslateTab, services, source=CHINESE)
    do(tab, tab.translate, model="bundled")
    do(tab, tab.swap, source="我明天去图书馆。")
    (english,) = Translator.load("zh-en").translate(["我明天去图书馆。"])
    assert texts(tab) == ("en-zh", "bundled", english, "我明天去图书馆。")
    do(tab, tab.swap, source="Another text.")
    assert (tab.form.direction, tab.form.model, tab.form.reference) == ("zh-en", "bundled", "Another text.")


def test_obeying_the_hint_keeps_the_text(services):
    tab = opened(TranslateTab, services, source="Where is it?", reference="它在哪里？")
    assert "swap the direction?" in text(do(tab, tab.translate), "results")
    assert "swap the direction?" not in text(do(tab, tab.swap), "results")
    assert texts(tab) == ("en-zh", "bundled", "Where is it?", "它在哪里？")


def test_nothing_stale_stays_on_show(services):
    tab = opened(TranslateTab, services, source=CHINESE, reference=ENGLISH)
    tab.unfold()
    view = do(tab, tab.translate)
    assert "BLEU 100.0" in text(view, "results") and ENGLISH in text(view, "details")
    edited = do(tab, source="猫" * 10_001)
    assert "The text has changed" in text(edited, "results") and "outdated" in edited["results"]["value"]
    refused = do(tab, tab.translate)
    assert "longer than 10,000" in text(refused, "results") and translations_in(refused) == [""]
    view = do(tab, tab.translate, source="猫\ud83d", beam=None)
    assert "The beam size must be" in text(view, "results") and view["source"]["value"] == "猫?"
    do(tab, tab.translate, source=CHINESE, beam=4)
    turned = do(tab, direction="de-en")
    assert translations_in(turned) == [""] and tab.form.source == CHINESE
    for view in (edited, refused, turned):
        assert "BLEU" not in text(view, "results") and ENGLISH not in text(view, "details")


def test_a_slow_earlier_request_is_dropped(services, monkeypatch):
    release = threading.Event()

    def slow(registry, request, *settings):
        assert request.source != CHINESE or release.wait(60)
        return translations.translate(registry, request, *settings)

    monkeypatch.setattr(translate_tab, "translate", slow)
    tab = opened(TranslateTab, services, source=CHINESE)
    tab.translate()
    waiting = tab.view()
    assert "Translating…" in text(waiting, "results") and waiting["timer"]["value"] < 1
    example = do(tab, tab.example, 0)
    release.set()
    assert translations_in(do(tab)) == translations_in(example) != [ENGLISH]


def test_a_deleted_run_falls_back_with_a_sentence(services, toy_run):
    config = json.loads((toy_run / "config.json").read_bytes())
    (shutil.copytree(toy_run, Path("runs/fr-en")) / "config.json").write_text(
        json.dumps(config | {"directions": ["fr-en"]})
    )
    services.registry.rescan()
    tabs = [opened(kind, services, direction="zh-en") for kind in (TranslateTab, EvaluateTab)]
    french = opened(TranslateTab, services, direction="fr-en")
    shutil.rmtree("runs")
    assert text(do(tabs[0]), "notice") == "zh-en is no longer available. The model is now bundled."
    assert text(do(tabs[1]), "notice") == "zh-en is no longer available. The models are now: bundled."
    assert "No model translates French → English any more" in text(do(french), "notice")
    do(tabs[0], model="zh-en")  # an event that the browser sent before it knew
    for tab in (tabs[0], french, opened(TranslateTab, services)):
        assert (tab.form.direction, tab.form.model) == ("zh-en", "bundled")
    assert (tabs[1].form.models, tabs[1].form.test_set) == (["bundled"], "built-in examples")


def test_a_form_from_before_an_answer_does_not_undo_it(services):
    visitor, typed = Visitor(TranslateTab(services)), {"source": "猫"}

    def send(number, drawn, form, action=lambda tab: None, is_resent=False):
        return visitor.answer(Event(number, drawn, is_resent), form, action)

    send(1, 0, typed)
    example = send(2, 1, typed, lambda tab: tab.example(0))["source"]["value"]
    assert send(3, 1, typed)["source"] == {} and visitor.state.form.source == example
    assert send(4, 3, typed)["source"] == {} and visitor.state.form.source == "猫"  # typed again, on purpose
    assert not send(5, 4, typed)["direction"] and send(5, 4, typed, is_resent=True)["direction"]["choices"]


def test_the_visitor_who_was_away_longest_is_forgotten(services, monkeypatch):
    monkeypatch.setattr(limits, "VISITORS", 2)
    visitors = Visitors(lambda: TrainingTab(services))
    ann, bob, _, _ = map(visitors.get, ["ann", "bob", "ann", "cat"])
    assert visitors.get("ann") is ann and visitors.get("bob") is not bob


def downloaded(view, name):
    html = "".join(str(properties.get("value")) for properties in view.values())
    return base64.b64decode(re.search(f'download="{name}" href="[^,]*,([^"]*)"', html)[1]).decode("utf-8-sig")


def test_files_and_documents(services):
    tab = opened(TranslateTab, services)
    Path("story.txt").write_bytes(f"{CHINESE}\r\n\r\n老牛咬小鱼。\r\n".encode("gb18030"))
    do(tab, tab.choose_file, *uploaded("story.txt"))
    tab.translate_file()
    job = tab.job
    tab.translate_file()
    assert tab.job is job  # a double click
    assert downloaded(do(tab), "story.en.txt") == f"{ENGLISH}\r\n\r\nThe old cow bites the small fish.\r\n"
    Path("film.srt").write_text(f"1\n00:00:01,000 --> 00:00:02,000\n{CHINESE}\n", "utf-8")
    assert text(do(tab, tab.choose_file, *uploaded("film.srt")), "file_result") == ""
    assert downloaded(do(tab, tab.translate_file), "film.en.srt") == f"1\n00:00:01,000 --> 00:00:02,000\n{ENGLISH}\n"
    Path("list.csv").write_text(f"id,name,text\n7,猫,{CHINESE}\n", "utf-8")
    assert do(tab, tab.choose_file, *uploaded("list.csv"))["column"]["visible"]
    message = text(do(tab, tab.translate_file), "file_result")
    assert "the Column box" in message and "--" not in message
    assert downloaded(do(tab, tab.translate_file, column="text"), "list.en.csv").endswith(f"{CHINESE},{ENGLISH}\n")
    Path("list.csv").unlink()
    view = do(tab)
    assert "list.csv has expired" in text(view, "file_result") and view["file"] == {"value": None}


def test_the_menu_says_which_test_set_is_scored(services):
    tab = opened(EvaluateTab, services, models=["zh-en"])
    do(tab, tab.choose_test_files, uploaded(write_table(Path("mine.tsv"), "zh-en", toy_pairs("zh-en", 25))))
    assert tab.form.test_set == UPLOADED
    assert "mine.tsv, zh-en: 25 sentences" in text(do(tab, tab.evaluate), "summary")
    assert "earlier settings" in text(do(tab, test_set="zh-en/test.jsonl"), "status")
    assert "zh-en/test.jsonl, zh-en" in text(do(tab, tab.evaluate), "summary")
    do(tab, models=["bundled", "zh-en"], test_set="built-in examples")
    do(tab, direction="zh-en")
    assert (tab.form.models, tab.form.test_set) == (["bundled", "zh-en"], "built-in examples")
    view = do(tab, tab.evaluate, models=[])
    assert "Choose from 1 to 6" in text(view, "status")
    assert not view["sentences"]["visible"] and not text(view, "summary")


def test_columns_are_picked_beside_the_first_rows(services, monkeypatch):
    pairs = toy_pairs("de-en", 12)
    Path("mine.csv").write_text("Vorne;Hinten;Dritte\n" + "".join(f"{en};{de};{en}\n" for de, en in pairs), "cp1252")
    tab = opened(EvaluateTab, services, direction="de-en")
    view = do(tab, tab.choose_test_files, uploaded("mine.csv"))
    assert pairs[0][0] in text(view, "preview") and view["source_column"]["visible"]
    message = text(do(tab, tab.evaluate), "status")
    assert message.endswith("choose the source column and the reference column.") and "--" not in message
    view = do(tab, source_column="2", reference_column="1", has_header=True)
    assert "Vorne (reference)Hinten (source)Dritte" in text(view, "preview")
    monkeypatch.setattr(limits, "ROWS", 20)
    Path("other.txt").write_text("".join(f"{en}\n" for _, en in pairs))
    do(tab, tab.choose_output_files, uploaded("other.txt"))
    view = do(tab, tab.evaluate)
    assert "The worst 20 of 24 rows" in text(view, "summary")
    table = view["sentences"]["value"]
    assert table["headers"][:4] == ["row", "system", "source", "reference"] and len(table["data"]) == 20
    assert all(pairs[row - 2] == (source, reference) for row, _, source, reference, *_ in table["data"])
    assert len(downloaded(view, "sentences.csv").splitlines()) == 25


def test_a_shared_page_takes_no_path_and_tells_nothing_of_the_training_data(services, toy_run):
    tab = opened(EvaluateTab, services._replace(registry=ModelRegistry([], True, "cpu")))
    view = do(tab, tab.evaluate)
    assert "unknown" in text(view, "summary") and " saw " not in downloaded(view, "report.html")
    for name in (str(toy_run / "test.jsonl"), "zh-en/test.jsonl", "tatoeba", UPLOADED + " "):
        assert "Choose a test set from the list" in text(do(tab, tab.evaluate, test_set=name), "status")


def test_a_job_is_cancelled_abandoned_or_timed_out(monkeypatch):
    monkeypatch.setattr(limits, "JOB_SECONDS", 0.06)
    monkeypatch.setattr(limits, "ABSENCE_SECONDS", 0)
    jobs = Jobs(public=False)
    cancelled, abandoned = jobs.start(work.evaluate, {}), jobs.start(work.evaluate, {})
    with pytest.raises(UserError, match="busy"):
        jobs.start(work.evaluate, {})
    assert cancelled.report() == Status("Starting")
    abandoned.abandon()
    cancelled.cancel()
    slow = Jobs(public=True).start(work.evaluate, {})
    wait_for(lambda: not slow.is_running() and not abandoned.is_running())
    assert [str(job.report()) for job in (cancelled, abandoned, slow)] == [
        "Cancelled.",
        "Cancelled, because the page was away.",
        "That took more than 0.001 minutes: try less text.",
    ]


def test_every_run_gets_its_line_and_its_state(services, toy_run):
    tab = opened(TrainingTab, services)
    Path("runs/new").mkdir()
    header, first, *_ = (toy_run / "metrics.csv").read_text().splitlines()
    Path("runs/new/metrics.csv").write_text(f'{header}\n{first}\n"restarted here\n'.replace(",", ";").replace(".", ","))
    note_seconds_left(Path("runs/new"), 3690)
    with FileLock(Path("runs/new", LOCK)):
        view = do(tab)
    assert tab.form.runs == ["zh-en", "new"]
    legend = re.findall("<li>.*?</li>", view["curves"]["value"])
    assert "<b>zh-en</b>: finished" in legend[0] and "<b>new</b>: training, about 1 h 2 min left" in legend[1]
    assert "metrics.csv has rows without numbers (1)" in legend[1]
    figures = view["curves"]["value"].split("<figure>")[1:]
    assert len(figures) == 4 and all(figure.count("<title>new: ") == 1 and ">Steps<" in figure for figure in figures)
    loss = float(first.split(",")[header.split(",").index("valid_loss")])
    assert f"new: {loss:.4g} at 120<" in figures[1]
    assert "<b>new</b>: stopped" in do(tab, axis="epoch")["curves"]["value"]
    shutil.rmtree("runs/new")
    assert text(do(tab), "notice") == "new can no longer be found." and tab.form.runs == ["zh-en"]


@pytest.mark.parametrize(("low", "high"), [(0, 0), (0, 288), (100, 100), (0.0, 0.002), (1.7, 1.71), (-3, 1e9)])
def test_ticks_span_the_range(low, high):
    found = ticks(low, high)
    assert found[0] <= low <= high <= found[-1] and 2 <= len(found) <= 8


@pytest.mark.parametrize(
    ("direction", "text", "hint"),
    [
        ("zh-en", "Where is it?", "looks like English"),
        ("en-zh", "你好", "looks like Chinese"),
        ("de-en", "What is this?", "looks like English"),
        ("de-en", "Привет", "does not look like German"),
        ("zh-en", "我用 PyTorch 和 iPhone。", ""),
        ("de-en", "Ich mag The Lord of the Rings.", ""),
        ("en-de", "12345", ""),
    ],
)
def test_language_hint(direction, text, hint):
    found = language_hint(text, Direction.parse(direction))
    assert hint in found and bool(found) == bool(hint)
