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
from gradio_client import Client
from gradio_client.exceptions import AppError
from helpers import ROOT, TUNNEL_MOCKED, free_port, serving, toy_pairs, wait_for

from mt import UserError
from mt.data.readers import read_pairs
from mt.demo import limits
from mt.demo.hints import language_hint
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


def test_failed_tunnel_leaves_the_local_page_and_uploads_go_with_the_server(tmp_path):
    with serving(tmp_path, "--share", script=TUNNEL_MOCKED) as (url, log):
        wait_for(lambda: "public link could not be made" in log.read_text("utf-8"))
        assert "Hund" in client(url).predict("The dog.", "en-de", 4, api_name="/translate")
        (stored,) = httpx.post(f"{url}/gradio_api/upload", files={"files": ("mine.txt", b"private")}).json()
        assert (tmp_path / stored).exists()
    assert not (tmp_path / stored).exists() or os.name == "nt"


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
