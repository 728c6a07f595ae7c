"""Driving the page in headless Chromium."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = os.getenv("CHROMIUM") or next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH, or its path in CHROMIUM")
expect.set_options(timeout=60_000)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def visiting(browser, url, **options):
    """A page that may ask nothing of any other host, run no script from anyone's text, and show no error toast."""
    context, faults = browser.new_context(**options), []
    context.set_default_timeout(60_000)
    context.route(
        lambda address: not address.startswith(url), lambda route: (faults.append(route.request.url), route.abort())
    )
    page = context.new_page()
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.goto(url)
    yield page
    faults += page.locator(".toast-body").all_inner_texts()
    context.close()
    assert not faults


def reveal(page, heading, field):
    """Open a fold or tab. A frame after Gradio first shows a field, it resets it: only a script can type so soon."""
    heading.click()
    expect(field).to_be_visible()
    page.evaluate("async () => { for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame) }")


def choose(page, menu, option):
    page.locator(f"#{menu} input").click()
    page.locator(f"#{menu}").get_by_role("option", name=option).click()


def translate(page, source, reference=""):
    page.get_by_label("Source", exact=True).fill(source)
    page.get_by_label("Reference (optional)").fill(reference)
    page.get_by_role("button", name="Translate", exact=True).click()


def upload(page, box, path):
    page.locator(f"#{box} input[type=file]").set_input_files(path)
    expect(page.locator(f"#{box} .file-preview")).to_be_visible()


def download(page, name):
    with page.expect_download(timeout=120_000) as waiting:
        page.get_by_text(f"Download {name}").click(timeout=120_000)
    return Path(waiting.value.path()).read_text("utf-8-sig")
