"""What a shared page offers and refuses."""

import gzip
import io
import os
import shutil
import socket
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pandas as pd
import pytest
from browsing import chromium, needs_chromium, translate, visiting
from gradio_client import Client
from gradio_client.exceptions import AppError
from helpers import ROOT, TUNNEL_MOCKED, free_port, serving, toy_pairs, wait_for
from playwright.sync_api import expect

from mt import UserError
from mt.data.readers import read_pairs
from mt.demo import limits
from mt.demo.server import check_address
from mt.languages import Direction


def client(url, **options):
    return Client(url, verbose=False, analytics_enabled=False, **options)


@pytest.fixture(scope="module")
def shared(project, tmp_path_factory):
    folder = shutil.copytree(project[0], tmp_path_factory.mktemp("shared") / "copy")
    shutil.copytree(folder / "runs" / "zh-en", folder / "runs" / "secret")
    (folder / "tunnel-works").touch()
    options = ["--share", "--auth", "ann:pass:word", "--model", folder / "runs" / "zh-en"]
    with serving(folder, *options, script=TUNNEL_MOCKED) as (url, log), httpx.Client(base_url=url) as visitor:
        visitor.post("/login", data={"username": "ann", "password": "pass:word"})
        yield folder, url, log, visitor


def test_console_lists_what_is_exposed_and_visitors_see_no_more(shared):
    folder, _, log, visitor = shared
    wait_for(lambda: "Public link: https://shared.example" in log.read_text("utf-8"))
    assert [line.split(",")[0] for line in log.read_text("utf-8").splitlines() if line.startswith("  ")] == [
        f"  zh-en: {folder / 'runs' / 'zh-en'}"
    ]
    for path in ("/", "/config", "/gradio_api/info"):
        response = visitor.get(path)
        assert response.is_success and not any(
            str(word) in response.text for word in (folder, ROOT, "secret", "test.jsonl")
        )


def test_password_guards_the_api(shared):
    request = {"data": ["老牛咬小鱼。", "zh-en", 4]}
    for path in ("/gradio_api/call/translate", "/gradio_api/queue/join", "/gradio_api/upload"):
        assert httpx.post(shared[1] + path, json=request).status_code == 401


def test_each_client_gets_its_own_answer_and_limits_hold(shared):
    api, pairs = client(shared[1], auth=("ann", "pass:word")), toy_pairs("zh-en", 24)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda p: api.predict(p[0], "zh-en", 4, api_name="/translate"), pairs)) == [
            en for _, en in pairs
        ]
    for arguments, message in (
        (("猫" * 10_001, "zh-en", 4), "longer than 10,000"),
        (("猫", "zh-en", 17), "from 1 to 16"),
        (("猫", "zh-en", "4"), "from 1 to 16"),
        ((["猫"], "zh-en", 4), "must be text"),
        (("Hund", "de-en", 4), "choose one of zh-en"),
    ):
        with pytest.raises(AppError, match=message):
            api.predict(*arguments, api_name="/translate")


def test_a_plain_call_may_leave_out_arguments(shared):
    _, _, log, visitor = shared

    def call(*data):
        event = visitor.post("/gradio_api/call/translate", json={"data": data}).json()["event_id"]
        return visitor.get(f"/gradio_api/call/translate/{event}").text

    assert "The old cow bites the small fish." in call("老牛咬小鱼。", "zh-en")
    assert "choose one of zh-en" in call("老牛咬小鱼。") and "Traceback" not in log.read_text("utf-8")


@needs_chromium
def test_a_visitor_signs_in_and_out_on_a_page_that_needs_no_other_host(shared):
    folder, url, log, other_visitor = shared
    wait_for(lambda: "Public link" in log.read_text("utf-8"))
    login = {"username": "ann", "password": "pass:word"}
    with chromium() as browser, visiting(browser, url) as page:
        expect(page.get_by_text("Sign in to transformer-mt")).to_be_visible()
        for name, value in login.items():
            page.get_by_label(name).fill(value)
        page.get_by_role("button", name="Login").click()
        expect(page.get_by_role("tab")).to_have_text(["Translate", "Evaluate"])
        page.get_by_role("button", name="Random test sentence").click()
        expect(page.locator("#translate-results")).to_contain_text("BLEU")
        assert page.get_by_label("Source", exact=True).input_value() not in dict(toy_pairs("zh-en", 1100))
        page.get_by_text("Use via API").click()
        expect(page.locator("#api-examples")).to_contain_text(f'Client("{url}", auth=("USER", "PASSWORD"))')

        cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}
        page.request.get(f"{url}/{page.get_by_role('link', name='Sign out').get_attribute('href')}")
        assert httpx.Client(cookies=cookies).get(f"{url}/config").status_code == 401
        assert other_visitor.get("/config").is_success
        translate(page, "老牛咬小鱼。")
        expect(page.locator("#signed-out")).to_contain_text("Sign in again")
        expect(page.locator("#signed-out")).to_be_visible()
        page.request.post(f"{url}/login", form=login)
        expect(page.locator(".translation")).to_have_text("The old cow bites the small fish.")
        expect(page.locator("#signed-out")).to_be_hidden()
        assert str(folder) not in page.content()


def test_no_file_is_served_and_big_requests_are_refused(shared):
    folder, _, _, visitor = shared
    (stored,) = visitor.post("/gradio_api/upload", files={"files": ("mine.txt", b"private")}).json()
    assert not Path(stored).is_absolute() and (folder / stored).read_bytes() == b"private"
    for path in (stored, folder / stored, folder / "runs" / "zh-en" / "test.jsonl"):
        assert visitor.get(f"/gradio_api/file={path}").status_code == 403
    assert (
        visitor.post("/gradio_api/upload", files={"files": ("a.txt", b"a" * (limits.UPLOAD_BYTES + 1))}).status_code
        == 413
    )
    assert visitor.post("/gradio_api/queue/join", json={"data": ["a" * limits.REQUEST_BYTES]}).status_code == 413


def test_a_failed_tunnel_or_a_socks_proxy_leaves_the_page_and_uploads_expire(tmp_path, monkeypatch):
    monkeypatch.setenv("UPLOAD_SECONDS", "1")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("all_proxy", f"socks5://127.0.0.1:{free_port()}")
        with serving(tmp_path, "--share", script=TUNNEL_MOCKED) as (url, log):
            patch.undo()
            wait_for(lambda: "public link could not be made" in log.read_text("utf-8"))
            assert "Hund" in client(url).predict("The dog.", "en-de", 4, api_name="/translate")
            (stored,) = httpx.post(f"{url}/gradio_api/upload", files={"files": ("mine.txt", b"private")}).json()
            uploads = tmp_path / Path(stored).parts[0]
            wait_for(lambda: not (tmp_path / stored).exists())
            assert uploads.is_dir()
    assert not uploads.exists() or os.name == "nt"


def test_only_loopback_is_private_and_a_busy_port_is_named(command, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "is in use" in command("demo", "--port", busy.getsockname()[1], fails=True)
    port = free_port()
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: io.BytesIO())
    assert check_address("127.0.0.1", port) and not check_address("0.0.0.0", port)


def test_files_that_unpack_too_far_are_refused(tmp_path):
    packed = gzip.compress(b"a" * (limits.UNPACKED_BYTES + 1), 1)
    (tmp_path / "a.gz").write_bytes(packed)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.gz", packed)
    for name in ("a.gz", "a.zip"):
        with pytest.raises(UserError, match="unpacks to more"):
            limits.check_unpacked(tmp_path / name, public=False)
    pd.DataFrame([["a" * 30_000] * 9]).to_excel("wide.xlsx")
    with pytest.raises(UserError, match="over 200,000 characters"):
        list(read_pairs((Path("wide.xlsx"),), Direction("en", "de")))
    with pytest.raises(UserError, match="more than 10,000 rows"):
        limits.check_rows("endless", iter(lambda: "row", None))
