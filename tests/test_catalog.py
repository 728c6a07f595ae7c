"""Downloads, against a server on this machine."""

import gzip
import hashlib
import io
import shutil
import ssl
import subprocess
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import certifi
import pytest
from helpers import CORPORA, free_port, needs_corpora, toy_pairs, write_table, write_translation2019zh

from mt import UserError
from mt.data import catalog, download
from mt.data.download import fetch, sha256_of
from mt.data.prepare import DataSettings, prepare
from mt.data.readers import ReadOptions
from mt.data.store import load_pairs
from mt.evaluation.testset import read_test_set
from mt.languages import Direction

ZH_EN, DE_EN = Direction("zh", "en"), Direction("de", "en")


@pytest.fixture(autouse=True)
def served(monkeypatch):
    """Path -> content, of a server that stands in for every publisher.

    A list holds the answers to successive requests: contents, statuses, paths to redirect to, or None to break off.
    """
    files = {}
    monkeypatch.setattr(download, "RETRY_WAITS", (0, 0, 0))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = files.get(self.path, 404)
            answer = answer.pop(0) if isinstance(answer, list) else answer
            if isinstance(answer, int):
                return self.send_error(answer)
            if isinstance(answer, str):
                self.send_response(302)
                self.send_header("Location", answer)
                return self.end_headers()
            self.send_response(200)
            self.send_header("Content-Length", len(answer) if answer else 100)
            self.end_headers()
            return self.wfile.write(answer or b"half")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for name in ("MULTI30K_URL", "OPUS_URL"):
            monkeypatch.setattr(catalog, name, f"http://127.0.0.1:{server.server_port}")
        yield files
        server.shutdown()


def opus_zip(stem, codes, pairs):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("README", "About.")
        for code, sentences in zip(codes, zip(*pairs, strict=True), strict=True):
            archive.writestr(f"{stem}.{code}", "\n".join(sentences) + "\n")
    return content.getvalue()


def test_german_trains_on_multi30k_downloaded_once(served, monkeypatch, command):
    pairs = toy_pairs("de-en", 70)
    for stem, rows in (("train", pairs[:50] + pairs[-1:]), ("val", pairs[50:60]), ("test_2016_flickr", pairs[60:])):
        for side, language in enumerate(DE_EN):
            content = served[f"/{stem}.{language}.gz"] = gzip.compress("".join(r[side] + "\n" for r in rows).encode())
            monkeypatch.setitem(catalog.MULTI30K_FILES, f"{stem}.{language}.gz", hashlib.sha256(content).hexdigest())
    _, console = command("train", "--direction", "en-de", "--max-steps", 1)
    assert "Downloading train.de.gz" in console and "multi30k: 50 pairs to train on; dropped 1 overlapping" in console
    served.clear()
    assert read_test_set("multi30k", DE_EN, ReadOptions()).sources == [de for de, _ in pairs[60:]]


@needs_corpora
def test_pinned_checksums_are_the_publishers():
    assert {name: sha256_of(CORPORA / "multi30k" / name) for name in catalog.MULTI30K_FILES} == catalog.MULTI30K_FILES


@pytest.mark.parametrize(
    ("name", "answers", "cause"),
    [
        ("a.gz", [b"<html>Please log in</html>"], "checksum"),
        ("a.zip", [b"<html>Please log in</html>"], "zip file"),
        ("a.gz", [None] * 4, "closed"),
        ("a.gz", [403], "status 403"),
    ],
)
def test_bad_download_leaves_nothing(served, tmp_path, name, answers, cause):
    served[f"/{name}"] = list(answers)
    with pytest.raises(UserError, match=cause):
        fetch(f"{catalog.OPUS_URL}/{name}", tmp_path / name, "0" * 64 if cause == "checksum" else None)
    assert not list(tmp_path.iterdir()) and not served[f"/{name}"]


def test_download_is_tried_again_and_follows_redirects(served):
    served |= {"/a": [503, None, 429, "/b"], "/b": b"whole"}
    assert fetch(f"{catalog.OPUS_URL}/a", Path("a")).read_bytes() == b"whole"


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_download_needs_no_root_certificates_from_the_system(monkeypatch):
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out root -subj /CN=test"
    subprocess.run(
        ["openssl", *make.split(), "-addext", "subjectAltName=IP:127.0.0.1"], check=True, capture_output=True
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("root", "key")
    monkeypatch.setattr(download, "RETRY_WAITS", ())
    with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"https://127.0.0.1:{server.server_port}/root"
        with pytest.raises(UserError, match="certificate"):
            fetch(url, Path("copy"))
        monkeypatch.setattr(certifi, "where", lambda: "root")
        assert fetch(url, Path("copy")).read_bytes() == Path("root").read_bytes()
        server.shutdown()


def test_offline_error_says_which_files_to_put_where(monkeypatch, command):
    monkeypatch.setattr(catalog, "MULTI30K_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("MT_DATA_DIR", "corpora")
    error = command("train", "--direction", "de-en", fails=True)
    assert str(Path("corpora/multi30k/train.de.gz")) in error and all(name in error for name in catalog.MULTI30K_FILES)
    assert not list(Path("runs").iterdir())


def test_chinese_falls_back_on_tatoeba_and_evaluation_gets_the_same_split(served, capsys):
    pairs = toy_pairs("zh-en", 300)
    served["/OPUS-Tatoeba/v2023-04-12/moses/cmn-en.txt.zip"] = opus_zip("Tatoeba.cmn-en", ("cmn", "en"), pairs)
    store = prepare(ZH_EN, DataSettings())
    assert catalog.TRANSLATION2019ZH_URL in capsys.readouterr().err
    test = read_test_set("tatoeba", ZH_EN, ReadOptions())
    assert list(zip(test.sources, *test.references, strict=True)) == load_pairs(store.folder / "test.jsonl", ZH_EN)
    assert len(test) == 30 and test.seen_by(store.folder) == 0
    copy, valid = write_table(Path("a.tsv"), "zh-en", pairs), write_table(Path("b.tsv"), "zh-en", [("好。", "Good.")])
    assert test.seen_by(prepare(ZH_EN, DataSettings((str(copy), "tatoeba"), str(valid))).folder) == 0

    own = write_table(Path("own.tsv"), "zh-en", toy_pairs("zh-en", 350)[300:])
    tuning = prepare(ZH_EN, DataSettings((str(own), "tatoeba")), store.tokenizer)
    assert len(tuning.valid) == 5 and not set(tuning.valid) & set(pairs) and test.seen_by(tuning.folder) == 0


@pytest.mark.parametrize(
    ("corpus", "codes", "language", "chosen"),
    [
        ("TED2020:v1", ["zh", "zh_cn", "zh_tw"], "zh", "zh_cn"),
        ("TED2020:v1", ["zh", "zh_cn", "zh_tw"], "zh-Hant", "zh_tw"),
        ("OpenSubtitles:v2024", ["zh_CN", "zh_TW"], "zh", "zh_CN"),
        ("OpenSubtitles:v2024", ["zh_CN", "zh_TW"], "zh-Hant", "zh_TW"),
        ("News-Commentary:v16", ["zh"], "zh", "zh"),
    ],
)
def test_opus_corpus_under_whichever_code_it_uses(served, corpus, codes, language, chosen):
    for code in codes:
        content = opus_zip(f"Corpus.en-{code}", (code, "en"), [("好。", code)])
        served[f"/OPUS-{corpus.replace(':', '/')}/moses/en-{code}.txt.zip"] = content
    for _ in ("downloaded", "on disk"):
        assert read_test_set(f"opus:{corpus}", Direction("en", language), ReadOptions()).sources == [chosen]
        served.clear()


def test_teds_cantonese_file_is_never_taken_for_mandarin():
    Path("data/opus/TED2020/v1").mkdir(parents=True)
    Path("data/opus/TED2020/v1/en-zh.txt.zip").write_bytes(opus_zip("TED2020.en-zh", ("zh", "en"), [("係。", "Yes.")]))
    for name, message in (("opus:TED2020:v1", "OPUS has no en-zh_cn"), ("opus:../x:v1", "opus:NAME:VERSION")):
        with pytest.raises(UserError, match=message):
            catalog.find_corpus(name, ZH_EN)


def test_translation2019zh_is_preferred_and_its_validation_file_is_divided():
    with pytest.raises(UserError, match=r"drive\.google\.com"):
        catalog.find_corpus("translation2019zh", ZH_EN)
    valid = [(f"第{n}句。", f"Sentence {n}.") for n in range(3300)]
    write_translation2019zh(Path("data"), toy_pairs("zh-en", 20), valid)
    store = prepare(ZH_EN, DataSettings())
    assert store.valid == valid[:3200] and load_pairs(store.folder / "test.jsonl", ZH_EN) == valid[3200:]
