"""Every tab in headless Chromium, from a run that train.py made. test_tabs.py has the logic in more detail."""

import re
import shutil
from pathlib import Path

import pytest
import sacrebleu
from browsing import choose, chromium, download, needs_chromium, reveal, translate, upload, visiting
from gradio_client import Client
from helpers import free_port, serving, toy_pairs, write_table
from playwright.sync_api import expect

from mt import Translator

pytestmark = needs_chromium
CHINESE, ENGLISH = "红猫咬大狗。", "The red cat bites the big dog."


@pytest.fixture(scope="module")
def folder(project, tmp_path_factory):
    return shutil.copytree(project[0], tmp_path_factory.mktemp("page") / "copy")


@pytest.fixture(scope="module")
def url(folder):
    """With a damaged run beside the sound one, and behind a proxy that answers nothing."""
    (shutil.copytree(folder / "runs" / "zh-en", folder / "runs" / "broken") / "tokenizer.model").unlink()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
        patch.setenv("no_proxy", "")
        with serving(folder) as (address, log):
            patch.undo()
            console = log.read_text("utf-8")
            assert f"zh-en: {Path('runs/zh-en')}" in console and "broken is left out" in console
            yield address
            assert "Traceback" not in log.read_text("utf-8")


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, url):
    with visiting(browser, url) as page:
        expect(page.locator("#translate-direction input")).to_have_value("Chinese → English")
        yield page


def api(url, *arguments):
    return Client(url, verbose=False, analytics_enabled=False).predict(*arguments, api_name="/translate")


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.wait_for_function("document.documentElement.scrollWidth <= 360")
    return True


def test_translate_tab(page, url):
    source, outputs = page.get_by_label("Source", exact=True), page.locator(".translation")
    results, details = page.locator("#translate-results"), page.locator("#translate-details")
    expect(page.locator("#translate-model input")).to_have_value("zh-en (validation BLEU 100.0)")
    reference = "The red cat bites the old dog."
    translate(page, CHINESE, reference)
    expect(outputs).to_have_text([ENGLISH])
    expect(results.locator(".differs")).to_have_text(["big", "old"])
    choose(page, "translate-second", "bundled")
    expected = [ENGLISH, *Translator.load("zh-en").translate([CHINESE])]
    expect(outputs).to_have_text(expected)
    bleu = [f"BLEU {sacrebleu.sentence_bleu(text, [reference]).score:.1f} ·" for text in expected]
    expect(results.locator(".scores")).to_contain_text(bleu)
    first, second = (box.bounding_box() for box in outputs.all())
    assert first["y"] == second["y"] and first["x"] + first["width"] < second["x"]

    reveal(page, page.get_by_text("Alternatives, confidence and attention"), page.locator("#translate-kind"))
    expect(details.locator(".alternatives tr")).to_have_count(5)
    expect(details.locator(".confidence span")).to_have_count(8)
    expect(details.locator(".heat thead")).to_contain_text(CHINESE)
    choose(page, "translate-kind", "decoder")
    choose(page, "translate-layer", "1")
    choose(page, "translate-head", "2")
    expect(details).to_contain_text("Decoder self-attention, layer 1, head 2")
    first_row = details.locator(".heat tbody tr").first.locator("td")
    assert [cell.get_attribute("title") for cell in first_row.all()][:3] == ["1.00", "0.00", "0.00"]  # it is causal

    page.get_by_role("button", name="Swap").click()
    expect(page.locator("#translate-direction input")).to_have_value("English → Chinese")
    expect(source).to_have_value(ENGLISH)
    expect(outputs).to_have_text([""])
    expect(details.locator(".heat")).to_have_count(0)
    page.get_by_role("button", name="Swap").click()
    expect(source).to_have_value(CHINESE)
    expect(page.get_by_label("Reference (optional)")).to_have_value(reference)
    expect(outputs).to_have_text(expected)

    page.locator("#translate-direction input").focus()
    for _ in range(4):
        page.keyboard.press("Tab")
    expect(page.get_by_role("listbox")).to_have_count(0)
    page.get_by_role("button", name="Random test sentence").click()
    expect(results).to_contain_text("BLEU 100.0")
    assert source.input_value() in dict(toy_pairs("zh-en", 1100)[1050:])
    translate(page, f"{CHINESE}\n" * 60)
    expect(outputs.first).to_have_text(f"{ENGLISH}\n" * 60)
    outputs.first.press("End")
    page.wait_for_function("document.querySelector('.translation').scrollTop > 100")

    choose(page, "translate-direction", "German → English")
    page.get_by_role("button", name="Ich gehe morgen in die Bibliothek.").click()
    expect(results).to_contain_text("I will go to the library tomorrow.")
    reveal(page, page.get_by_text("Glossary", exact=True), page.get_by_label("Terms"))
    page.get_by_label("Terms").fill("Hund = Wauwau")
    markup = "<img src=x onerror=alert(1)> ${alert(2)} {{value}} <script>alert(3)</script>"
    translate(page, f"Der Hund ist auf https://example.org/{'a' * 200} zu sehen. {markup}", markup)
    expect(results.locator(".beside p").last).to_have_text(markup)
    expect(outputs).to_contain_text("Wauwau")
    expect(details.locator(".alternatives").first).to_contain_text("example.org")
    assert not page.locator("#translate-results img, #translate-details img").count() and fits_a_phone(page)
    assert details.locator(".alternatives").first.bounding_box()["width"] < 360
    assert api(url, "老牛咬小鱼。", "zh-en", 4) == "The old cow bites the small fish."


def test_a_file_is_translated_through_a_lost_connection(page, tmp_path):
    translate(page, CHINESE)
    expect(page.locator(".translation")).to_have_text(ENGLISH)
    for name in ("story.md", "other.md"):
        (tmp_path / name).write_text(f"# {CHINESE}\n\n```\n{name}\n```\n", "utf-8")
    reveal(page, page.get_by_text("Translate a file"), page.locator("#translate-file"))
    upload(page, "translate-file", tmp_path / "story.md")
    expect(page.locator("#translate-file a")).to_be_hidden()  # it would be refused
    page.get_by_role("button", name="Translate the file").dblclick()
    expect(page.locator("#translate-file_result")).to_contain_text("…")
    page.evaluate("window.wasNotReloaded = true")
    page.context.set_offline(True)
    expect(page.locator("#offline")).to_be_visible()
    page.get_by_label("Reference (optional)").fill(ENGLISH)
    page.context.set_offline(False)
    assert download(page, "story.en.md") == f"# {ENGLISH}\n\n```\nstory.md\n```\n"
    expect(page.locator("#offline")).to_be_hidden()
    expect(page.locator("#translate-results")).to_contain_text("BLEU 100.0")
    assert page.evaluate("window.wasNotReloaded") and "busy" not in page.locator("#translate-file_result").inner_text()
    page.locator("#translate-file").get_by_label("Clear").click()
    upload(page, "translate-file", tmp_path / "other.md")
    expect(page.locator("a.download")).to_have_count(0)


def test_evaluate_tab(page, url, tmp_path):
    pairs = toy_pairs("zh-en", 1020)[995:]
    (tmp_path / "other.txt").write_text("".join(f"={english[4:]}\n" for _, english in pairs))
    summary, test_set = page.locator("#evaluate-summary"), page.locator("#evaluate-test_set input")
    reveal(page, page.get_by_role("tab", name="Evaluate"), page.locator("#evaluate-direction"))
    expect(test_set).to_have_value("zh-en/test.jsonl")
    upload(page, "evaluate-test_files", write_table(tmp_path / "mine.tsv", "zh-en", pairs))
    upload(page, "evaluate-output_files", tmp_path / "other.txt")
    expect(page.locator(".preview tr").first).to_have_text("zh (source)en (reference)")
    expect(page.locator(".preview tr").nth(1)).to_have_text("".join(pairs[0]))
    page.locator("#evaluate-direction input").click()
    page.keyboard.press("Tab")
    expect(test_set).to_have_value("Uploaded: mine.tsv")
    page.get_by_label("TER (slow)").check()
    page.get_by_label("Beam-size sweep").check()
    evaluate = page.get_by_role("button", name="Evaluate")
    evaluate.click()
    expect(page.locator("#evaluate-status")).to_contain_text("…")
    assert api(url, "老牛咬小鱼。", "zh-en", 1) == "The old cow bites the small fish."  # meanwhile
    for text in ("mine.tsv, zh-en: 25 sentences", "100.00 ± 0.00", "saw 5 of the 25", "tercom", "quality and speed"):
        expect(summary).to_contain_text(text, timeout=120_000)
    expect(page.locator("#evaluate-sentences")).to_contain_text(re.compile("=(red|big|old|small)"))
    assert "\"'=" in download(page, "sentences.csv").splitlines()[1]
    report = page.context.new_page()
    report.set_content(download(page, "report.html"))
    table = report.locator("table").last
    table.get_by_text("row", exact=True).click()
    assert table.locator("td:first-child").all_inner_texts()[::2] == [str(row) for row in range(2, 27)]
    report.close()
    page.locator("#evaluate-sentences th", has_text="row").last.hover()
    page.locator("#evaluate-sentences .cell-menu-button").locator("visible=true").first.click()
    page.get_by_role("menuitem", name="Sort descending").click()
    expect(page.locator("[role=gridcell][aria-rowindex='2'][aria-colindex='1']")).to_have_text("26")  # not 9
    assert fits_a_phone(page) and summary.get_by_text("100.00 ± 0.00").first.bounding_box()["height"] < 45
    evaluate.click()
    expect(summary).to_be_hidden()
    page.get_by_role("button", name="Cancel", exact=True).click()
    expect(page.locator("#evaluate-status")).to_have_text("Cancelled.")
    expect(page.locator("#evaluate-sentences")).to_be_hidden()


def test_runs_come_and_go(page, folder):
    later = folder / "runs" / "zz-later"
    page.reload()
    page.get_by_role("tab", name="Training").click()  # while the events of the page's start are still being sent
    expect(page.locator("#training-curves")).to_contain_text("broken is left out")
    page.wait_for_timeout(1500)  # so that only the timer can find the run
    shutil.copytree(folder / "runs" / "zh-en", later)
    expect(page.locator(".legend li", has_text="zz-later")).to_contain_text("finished")
    plots = page.locator(".plots figure")
    expect(plots.locator("figcaption")).to_contain_text(["BLEU", "Validation loss", "Training loss", "Learning rate"])
    for plot in plots.all():
        assert plot.locator("polyline", has_text="zz-later").bounding_box()["width"] > 100
    page.get_by_role("tab", name="Translate").click()
    choose(page, "translate-model", "zz-later (validation BLEU 100.0)")
    translate(page, CHINESE)
    expect(page.locator(".card header")).to_contain_text("zz-later")
    shutil.rmtree(later)
    expect(page.locator("#translate-notice")).to_have_text("zz-later is no longer available. The model is now zh-en.")
    expect(page.locator("#translate-model input")).to_have_value("zh-en (validation BLEU 100.0)")
