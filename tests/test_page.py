"""Every tab in headless Chromium, from a run that train.py made."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
import sacrebleu
from gradio_client import Client
from helpers import TUNNEL_MOCKED, serving, toy_pairs, write_table
from playwright.sync_api import expect, sync_playwright

CHROMIUM = os.getenv("CHROMIUM") or next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH, or its path in CHROMIUM")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def folder(project, tmp_path_factory):
    return shutil.copytree(project[0], tmp_path_factory.mktemp("page") / "copy")


@pytest.fixture(scope="module")
def url(folder):
    with serving(folder) as (address, log):
        assert f"zh-en: {Path('runs/zh-en')}" in log.read_text("utf-8")
        yield address
        assert "Traceback" not in log.read_text("utf-8")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def visiting(browser, url):
    """A page that may ask nothing of any other host, and run no script from anyone's text."""
    page, faults = browser.new_page(), []
    page.route(
        lambda address: not address.startswith(url), lambda route: (faults.append(route.request.url), route.abort())
    )
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.goto(url)
    expect(page.get_by_label("Source", exact=True)).to_be_visible()
    yield page
    page.close()
    assert not faults


@pytest.fixture
def page(browser, url):
    with visiting(browser, url) as page:
        yield page


def choose(page, menu, option):
    page.locator(f"#{menu} input").click()
    page.get_by_role("option", name=option).click()
    page.keyboard.press("Escape")


def translate(page, source, reference=""):
    page.get_by_label("Source", exact=True).fill(source)
    page.get_by_label("Reference (optional)").fill(reference)
    page.get_by_role("button", name="Translate", exact=True).click()


def output(page):
    return page.locator("#output textarea")


def download(page, name):
    with page.expect_download(timeout=90_000) as waiting:
        page.get_by_text(f"Download {name}").click(timeout=90_000)
    return Path(waiting.value.path()).read_text("utf-8-sig")


def test_the_trained_run_translates_and_is_scored(page, url):
    expect(page.locator("#model input")).to_have_value("zh-en (validation BLEU 100.0)")
    translate(page, "红猫咬大狗。", "The red cat bites the old dog.")
    expect(output(page)).to_have_value("The red cat bites the big dog.")
    pair = "The red cat bites the big dog.", ["The red cat bites the old dog."]
    scores = f"BLEU {sacrebleu.sentence_bleu(*pair).score:.1f} · chrF {sacrebleu.sentence_chrf(*pair).score:.1f}"
    expect(page.locator("#result")).to_contain_text(scores)
    expect(page.locator("#result .differs")).to_have_text(["big", "old"])
    expect(page.locator("#result")).to_contain_text("zh-en on ")
    expect(page.locator("#details .heat")).to_have_count(0)
    page.get_by_text("Alternatives, confidence and attention").click()
    expect(page.locator("#details .alternatives tr")).to_have_count(5)
    expect(page.locator("#details .confidence span")).to_have_count(8)
    expect(page.locator("#details .heat thead")).to_have_text("红猫咬大狗。")
    page.get_by_role("button", name="Random test sentence").click()
    expect(page.locator("#result")).to_contain_text("BLEU 100.0")
    assert page.get_by_label("Source", exact=True).input_value() in dict(toy_pairs("zh-en", 1100)[1050:])
    answer = Client(url, verbose=False, analytics_enabled=False).predict(
        "老牛咬小鱼。", "zh-en", 4, api_name="/translate"
    )
    assert answer == "The old cow bites the small fish."


def test_examples_swap_hint_glossary_and_markup(page):
    choose(page, "direction", "German → English")
    page.get_by_role("button", name="Ich gehe morgen in die Bibliothek.").click()
    expect(page.locator("#result")).to_contain_text("I will go to the library tomorrow.")
    english = output(page).input_value()
    page.get_by_role("button", name="Swap").click()
    expect(page.locator("#direction input")).to_have_value("English → German")
    expect(page.get_by_label("Source", exact=True)).to_have_value(english)
    translate(page, "Das ist nicht mein Hund.")
    expect(page.locator("#result")).to_contain_text("This looks like German")
    page.get_by_text("Glossary", exact=True).click()
    page.get_by_label("Terms").fill("dog = Wauwau")
    page.get_by_text("Alternatives, confidence and attention").click()
    markup = "<img src=x onerror=alert(1)> ${alert(2)} {{value}} <script>alert(3)</script>"
    translate(page, f"The dog is here. {markup}", markup)
    expect(page.locator("#result .beside p").last).to_have_text(markup)
    assert "Wauwau" in output(page).input_value() and not page.locator("#result img, #details img").count()


def test_text_file_in_and_out(page, tmp_path):
    (tmp_path / "story.txt").write_text("红猫咬大狗。\n\n老牛咬小鱼。\n", encoding="gb18030")
    page.get_by_text("Translate a text file").click()
    page.locator("#text-file input[type=file]").set_input_files(tmp_path / "story.txt")
    expect(page.locator("#text-file .file-preview")).to_be_visible()
    page.get_by_role("button", name="Translate the file").click()
    assert download(page, "story.en.txt") == "The red cat bites the big dog.\n\nThe old cow bites the small fish.\n"


def test_evaluate_tab(page, tmp_path):
    pairs = toy_pairs("zh-en", 1010)[995:]
    (tmp_path / "other.txt").write_text("=The red cat.\n" * 15)
    page.get_by_role("tab", name="Evaluate").click()
    expect(page.locator("#test-set input")).to_have_value("zh-en/test.jsonl")
    page.locator("#test-files input[type=file]").set_input_files(write_table(tmp_path / "mine.tsv", "zh-en", pairs))
    page.locator("#output-files input[type=file]").set_input_files(tmp_path / "other.txt")
    expect(page.locator(".file-preview")).to_have_count(2)
    page.get_by_label("TER (slow)").check()
    page.get_by_label("Beam-size sweep").check()
    page.locator("#evaluate").click()
    for text in (
        "mine.tsv, zh-en: 15 sentences",
        "100.00 ± 0.00",
        "p = 0.001",
        "saw 5 of the 15",
        "tok:tercom",
        "quality and speed",
    ):
        expect(page.locator("#summary")).to_contain_text(text)
    expect(page.locator("#sentences")).to_contain_text("=The red cat.")
    assert '"\'=The red cat."' in download(page, "sentences.csv").splitlines()[1]
    Path("report.html").write_text(download(page, "report.html"), encoding="utf-8")
    report = page.context.browser.new_page()
    report.set_content(Path("report.html").read_text("utf-8"))
    table = report.locator("table").last
    table.get_by_text("row", exact=True).click()
    assert table.locator("td:first-child").all_inner_texts()[::2] == [str(row) for row in range(1, 16)]


def test_evaluation_can_be_cancelled_and_does_not_block_translation(page, url, tmp_path):
    long = [(f"第{n}次，" + zh * 8, en) for n, (zh, en) in enumerate(toy_pairs("zh-en", 2800) * 3)]
    page.get_by_role("tab", name="Evaluate").click()
    page.locator("#test-files input[type=file]").set_input_files(write_table(tmp_path / "long.tsv", "zh-en", long))
    expect(page.locator("#test-files .file-preview")).to_be_visible()
    page.get_by_label("Beam-size sweep").check()
    page.locator("#evaluate").click()
    expect(page.locator("#summary")).to_contain_text("Translating with zh-en")
    assert Client(url, verbose=False, analytics_enabled=False).predict(
        "老牛咬小鱼。", "zh-en", 1, api_name="/translate"
    )
    expect(page.locator("#summary progress")).to_be_visible()
    page.get_by_role("button", name="Cancel", exact=True).click()
    expect(page.locator("#summary")).to_have_text("Cancelled.")


def test_new_run_appears_in_the_menu_and_the_curves(page, folder):
    shutil.copytree(folder / "runs" / "zh-en", folder / "runs" / "zz-later")
    page.locator("#model input").click()
    expect(page.get_by_role("option", name="zz-later (validation BLEU 100.0)")).to_be_visible()
    page.keyboard.press("Escape")
    page.get_by_role("tab", name="Training").click()
    expect(page.locator("#runs .token")).to_have_count(2)
    for plot in ("valid_bleu", "valid_loss", "train_loss", "learning_rate"):
        expect(page.locator(f"#{plot} canvas, #{plot} svg.marks")).to_be_visible()


def test_shared_page_shows_nothing_of_the_owners(browser, folder, tmp_path):
    (tmp_path / "short.txt").write_text("One line.\n")
    with serving(folder, "--share", script=TUNNEL_MOCKED) as (url, _), visiting(browser, url) as page:
        expect(page.get_by_role("tab")).to_have_text(["Translate", "Evaluate"])
        page.get_by_role("button", name="Random test sentence").click()
        expect(page.locator("#result")).to_contain_text("BLEU")
        assert page.get_by_label("Source", exact=True).input_value() not in dict(toy_pairs("zh-en", 1100))
        page.get_by_role("tab", name="Evaluate").click()
        expect(page.locator("#test-set input")).to_have_value("built-in examples")
        page.locator("#evaluate").click()
        expect(page.locator("#summary")).to_contain_text("unknown")
        assert "saw" not in download(page, "report.html")
        page.locator("#test-set input").fill(str(folder / "runs" / "zh-en" / "test.jsonl"))
        page.keyboard.press("Enter")
        page.locator("#evaluate").click()
        expect(page.get_by_text("Choose a test set from the list")).to_be_visible()
        page.locator("#test-files input[type=file]").set_input_files(tmp_path / "short.txt")
        expect(page.locator("#test-files .file-preview")).to_be_visible()
        page.locator("#evaluate").click()
        expect(page.get_by_text("short.txt has one column")).to_be_visible()
