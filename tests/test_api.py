"""LibreTranslate's API, on a loopback server with the bundled models."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.error import HTTPError

import httpx
import pytest
import uvicorn
from helpers import free_port, wait_for
from libretranslatepy import LibreTranslateAPI
from starlette.applications import Starlette

from mt import Translator
from mt.demo import limits
from mt.demo.api import routes
from mt.demo.api.batching import Batcher
from mt.demo.model_registry import ModelRegistry
from mt.languages import Direction

GERMAN = "Der Hund schläft im Garten."
ASKED = {"q": GERMAN, "source": "de", "target": "en"}


@pytest.fixture(scope="module")
def registry():
    return ModelRegistry(["bundled"], True, "cpu")


@contextmanager
def serving(registry, auth=None):
    port = free_port()
    server = uvicorn.Server(uvicorn.Config(Starlette(routes=routes(registry, auth)), port=port, log_level="error"))
    (thread := threading.Thread(target=server.run)).start()
    try:
        wait_for(lambda: server.started)
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120) as client:
            yield client
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def client(registry):
    with serving(registry) as client:
        yield client


@pytest.fixture
def ours(registry):
    def translate(direction, text, *options):
        return registry.api_default(Direction.parse(direction)).translator.translate([text], *options)[0]

    return translate


def post(client, **fields):
    response = client.post("/translate", json=ASKED | fields)
    assert response.status_code == 200, response.text
    return response.json()


def test_libretranslates_own_client(client, ours):
    api = LibreTranslateAPI(str(client.base_url))
    assert api.translate(GERMAN, "de", "en") == api.translate(GERMAN, "auto", "en") == ours("de-en", GERMAN)
    assert api.detect(GERMAN)[0]["language"] == "de" and api.detect(GERMAN)[0]["confidence"] > 90
    assert api.detect("我用iPhone 15 Pro Max")[0]["language"] == "zh-Hans"
    assert api.detect("12 + 3") == [{"confidence": 0, "language": "en"}]
    codes = ["de", "en", "zh-Hans"]
    assert api.languages() == [
        {"code": code, "name": name, "targets": codes}
        for code, name in zip(codes, ["German", "English", "Chinese"], strict=True)
    ]


def test_every_way_to_send_a_request_gives_the_same_answer(client, ours):
    typed = {"content-type": "application/x-www-form-urlencoded"}  # as `curl -d` sends, with nothing escaped
    for request in [
        {"json": ASKED | {"api_key": "", "format": "text", "alternatives": 0}},
        {"json": ASKED | {"source": "DE-at", "target": "en_US", "model": "bundled"}},
        {"data": ASKED},
        {"params": ASKED},
        {"files": {name: (None, value) for name, value in ASKED.items()}},
        {"content": f"q={GERMAN}&source=de&target=en".encode(), "headers": typed},
        {"content": json.dumps(ASKED), "headers": typed},
    ]:
        expected = {"translatedText": ours("de-en", GERMAN), "model": "bundled"}
        assert client.post("/translate", **request).json() == expected


def test_a_list_has_an_answer_and_a_language_for_each_text(client, ours):
    texts = [GERMAN, "我喜欢猫。", "", "This one is English already.", "42"]
    reply = post(client, q=texts, source="auto")
    assert reply["translatedText"] == [ours("de-en", GERMAN), ours("zh-en", texts[1]), *texts[2:]]
    assert [guess["language"] for guess in reply["detectedLanguage"]] == ["de", "zh-Hans", "en", "en", "en"]
    assert post(client, q=[GERMAN])["translatedText"] == [ours("de-en", GERMAN)]


def test_a_pair_without_a_model_goes_through_english_with_its_glossary(client, ours):
    expected = ours("en-zh", ours("de-en", GERMAN, 1), 1)
    assert post(client, target="zh", beam_size=1) == {"translatedText": expected, "model": "bundled", "via": "en"}
    for glossary in ({"Hund": "旺财"}, '{"Hund": "旺财"}', "Hund = 旺财"):
        assert "旺财" in post(client, target="zh-Hans", glossary=glossary)["translatedText"]


def test_chinese_in_both_scripts(client, ours):
    for code in ("zt", "zh-Hant", "zh-TW"):
        assert post(client, q="我們喜歡貓。", source=code)["translatedText"] == ours("zh-en", "我们喜欢猫。")
        assert "馬" in post(client, q="A horse.", source="en", target=code, glossary={"horse": "马"})["translatedText"]
    assert post(client, q="馬", source="zt", target="zh-CN") == {"translatedText": "马", "model": None}
    link = '<a href="/马">马</a><code>马</code>'
    converted = post(client, q=link, source="zh", target="zt", format="html")["translatedText"]
    assert converted == '<a href="/马">馬</a><code>马</code>'


def test_alternatives_differ_and_keep_the_layout(client, ours):
    text = f"- {GERMAN} Ich bin sehr müde.\n\n  Das ist nicht schlimm."
    reply = post(client, q=text, alternatives=5)
    assert reply["translatedText"] == ours("de-en", text)
    assert len(set(reply["alternatives"]) - {reply["translatedText"]}) == len(reply["alternatives"]) == 5
    assert all(other.startswith("- ") and "\n\n  " in other for other in reply["alternatives"])
    assert [len(others) for others in post(client, q=[GERMAN, ""], alternatives="2")["alternatives"]] == [2, 0]


def test_html_keeps_its_markup(client, ours):
    page = '<p class="the-quick-brown-fox">{}</p><script>var theDog = "is sleeping in the garden";</script>'
    reply = post(client, q=page.format(GERMAN), source="auto", format="html", alternatives=1)
    assert (reply["translatedText"], reply["alternatives"]) == (page.format(ours("de-en", GERMAN)), [])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"q": ""}, "missing q parameter"),
        ({"target": None}, "missing target parameter"),
        ({"q": [GERMAN, None]}, "list of strings"),
        ({"q": ["Hund " * 1001] * 2}, "10,000 characters"),
        ({"source": "fr"}, "fr to en is not supported"),
        ({"source": "xx", "target": "xx"}, "not supported"),
        ({"q": "Je ne sais pas où est la gare.", "source": "auto"}, "detected as fr"),
        ({"target": "\ud800"}, "not supported"),
        ({"format": "pdf"}, "pdf format is not supported"),
        ({"alternatives": "many"}, "not a whole number"),
        ({"alternatives": 16}, "<= 15"),
        ({"beam_size": 17}, "from 1 to 16"),
        ({"beam_size": [4]}, "not a whole number"),
        ({"model": "runs/private"}, "choose one of bundled"),
        ({"model": "OPUS-MT"}, "choose one of bundled"),
        ({"glossary": "terms.csv"}, "has no '='"),
        ({"glossary": {"Hund": 1}}, "object of strings"),
        ({"glossary": {"Hund": ""}}, "half empty"),
    ],
)
def test_mistakes_get_libretranslates_error_shape(client, fields, message):
    response = client.post("/translate", content=json.dumps(ASKED | fields))
    assert response.status_code == 400 and list(response.json()) == ["error"] and message in response.json()["error"]


def test_unreadable_bodies_wrong_methods_a_full_queue_and_failures(client, monkeypatch):
    for content in (b"{", b"[1]", b"q=\xff", b"[" * 9999):
        response = client.post("/translate", content=content, headers={"content-type": "application/json"})
        assert response.status_code == 400 and "JSON object" in response.json()["error"]
    assert client.get("/translate").status_code == 405
    monkeypatch.setattr(Translator, "translate", lambda *_: open("/secret/path"))  # noqa: PTH123, SIM115
    response = client.post("/translate", json=ASKED)
    assert response.status_code == 500 and "secret" not in response.json()["error"]
    monkeypatch.setattr(limits, "QUEUE", 0)
    assert client.post("/translate", json=ASKED).status_code == 429


def test_the_login_holds_on_every_route(registry):
    with serving(registry, ("me", "pässword")) as client:
        for path in ("/translate", "/detect", "/languages"):
            assert client.post(path, json=ASKED).status_code == 401
            assert client.post(path, json=ASKED | {"api_key": "me"}).status_code == 403
            assert client.post(path, json=ASKED, auth=("you", "pässword")).status_code == 403
            assert client.post(path, json=ASKED, auth=("me", "pässword")).status_code == 200
        for key in ("me:pässword", "pässword"):
            api = LibreTranslateAPI(str(client.base_url), key)
            assert api.translate(GERMAN, "de", "en") and len(api.languages()) == 3
        with pytest.raises(HTTPError, match="401"):
            LibreTranslateAPI(str(client.base_url)).languages()


def test_clients_at_once_each_get_their_own_answer(client):
    def ask(number):
        return post(client, q=f"Ich habe {number} Katzen.", target=["en", "zh"][number % 2])["translatedText"]

    with ThreadPoolExecutor(12) as pool:
        assert all(str(number) in text for number, text in enumerate(pool.map(ask, range(100, 124)), 100))


def test_waiting_requests_share_a_batch_and_a_faulty_one_fails_alone():
    batches = []

    def work(key, texts):
        batches.append((key, texts))
        return [key * int(text) for text in texts]

    async def ask(*requests):
        with ThreadPoolExecutor(1) as thread:
            batcher = Batcher(work, thread)
            return await asyncio.gather(*(batcher(*request) for request in requests), return_exceptions=True)

    assert asyncio.run(ask(("a", ["1", "2"]), ("b", ["1"]), ("a", ["3"]))) == [["a", "aa"], ["b"], ["aaa"]]
    assert batches == [("a", ["1", "2", "3"]), ("b", ["1"])]
    right, wrong = asyncio.run(ask(("a", ["1"]), ("a", ["one"])))
    assert right == ["a"] and isinstance(wrong, ValueError)
