"""A toy language pair, and ways to run the commands as a user does."""

import json
import os
import random
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import pytest
import torch

from mt.model.config import Architecture, ModelConfig
from mt.model.transformer import Transformer

ROOT = Path(__file__).parents[1]
TUNNEL_MOCKED = ROOT / "tests" / "app_with_mock_tunnel.py"
CORPORA = ROOT.parent / "shared" / "corpora"
needs_corpora = pytest.mark.skipif(not CORPORA.is_dir(), reason="needs the real corpora")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

WORDS = {
    "en": ["red big old small", "cat dog bird horse fish cow", "sees likes finds bites wants"],
    "zh": ["红 大 老 小", "猫 狗 鸟 马 鱼 牛", "看见 喜欢 找到 咬 想要"],
    "de": ["rote große alte kleine", "Katze Maus Möwe Ziege Ente Kuh", "sieht mag findet beißt will"],
    "fr": ["rouge grand vieux petit", "chat chien héron cheval poisson bœuf", "voit aime trouve mord veut"],
    "ja": ["赤い 大きな 古い 小さな", "猫 犬 鳥 馬 魚 牛", "見る 好む 探す 噛む 求める"],
}
PATTERNS = {
    "en": "The {} {} {} the {} {}.",
    "zh": "{}{}{}{}{}。",
    "de": "Die {} {} {} die {} {}.",
    "fr": "Le {1} {0} {2} le {4} {3}.",
    "ja": "{0}{1}が{3}{4}を{2}。",
}


def toy_pairs(direction, count):
    """`count` different pairs, out of 2,880."""
    kinds = (0, 1, 2, 0, 1)
    meanings = list(product(*(range(len(WORDS["en"][kind].split())) for kind in kinds)))
    random.Random(0).shuffle(meanings)

    def say(meaning, language):
        return PATTERNS[language].format(*(WORDS[language][k].split()[n] for k, n in zip(kinds, meaning, strict=True)))

    return [tuple(say(meaning, language) for language in direction.split("-")) for meaning in meanings[:count]]


def write_table(path, direction, pairs):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join("\t".join(row) + "\n" for row in [direction.split("-", 1), *pairs]), encoding="utf-8")
    return path


def write_translation2019zh(folder, train, valid):
    folder.mkdir(parents=True, exist_ok=True)
    for split, pairs in (("train", train), ("valid", valid)):
        lines = (json.dumps({"english": en, "chinese": zh}, ensure_ascii=False) + "\n" for zh, en in pairs)
        (folder / f"translation2019zh_{split}.json").write_text("".join(lines), encoding="utf-8")


def randomised(model):
    """Every weight random, so that no bias or gain can be ignored unnoticed."""
    for weight in model.parameters():
        weight.data += 0.2 * torch.randn_like(weight)
    return model.eval()


def random_transformer(vocab_size=20, seed=0, **shape):
    """Ids: 0 pads, 1 ends, 2 starts."""
    torch.manual_seed(seed)
    model = randomised(Transformer(ModelConfig(vocab_size, 0, 1, (2,), Architecture(2, 2, 16, 2, 32, **shape))))
    model.output_mask[0, [0, 2]] = False
    return model


def start(script, *arguments, cwd, python=(), env=None, **options):
    environment = (
        os.environ
        | {
            "OMP_NUM_THREADS": "1",
            "PYTHONUTF8": "1",
            "HF_HUB_OFFLINE": "1",
            "HF_HOME": str(Path("hf").resolve() if cwd == ROOT else cwd / "hf"),
        }
        | (env or {})
    )
    environment.pop("MT_DATA_DIR", None)
    program = ["-m", "mt"] if script == "mt" else [ROOT / script]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"} | options
    command = [str(word) for word in (sys.executable, *python, *program, *arguments)]
    return subprocess.Popen(command, cwd=cwd, env=environment | {"PYTHONPATH": str(ROOT)}, **streams)


def run(script, *arguments, cwd, stdin=None, **options):
    process = start(script, *arguments, cwd=cwd, stdin=subprocess.PIPE, **options)
    output, errors = process.communicate(stdin, timeout=300)
    assert process.returncode == 0, errors
    return output, errors


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.002)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def serving(cwd, *arguments, script="app.py"):
    """app.py on a free port. Yields its address, and what it printed on starting."""
    port = free_port()
    log = cwd / f"app-{port}.log"
    with log.open("w") as file:
        process = start(script, "--port", port, *arguments, cwd=cwd, stdout=file, stderr=file)
    try:
        wait_for(lambda: "Ctrl-C" in log.read_text("utf-8") or process.poll() is not None)
        assert process.poll() is None, log.read_text("utf-8")
        yield f"http://127.0.0.1:{port}", log
    finally:
        process.terminate()
        process.wait(30)


def translate_as_the_card_says(folder, sentences):
    """Run the Python in the folder's model card."""
    names = {"folder": folder, "sentences": sentences}
    exec((folder / "README.md").read_text("utf-8").split("```")[1].removeprefix("python"), names)
    return names["outputs"]
