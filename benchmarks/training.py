"""Training beside Eole and transformers: the same pairs, pieces, model size, batch size and cores.

python benchmarks/training.py speed [--direction zh-en --data D ...]   # target tokens a second
python benchmarks/training.py race                                     # the time to 35 validation BLEU on Multi30k
"""

import argparse
import csv
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import peers
import torch

from mt.data.prepare import DataSettings, prepare
from mt.data.store import Store
from mt.devices import fastest_float
from mt.evaluation.scores import corpus_bleu
from mt.languages import Direction
from mt.model.config import SIZES
from mt.training.recipe import Recipe

PEERS = {
    "eole": ("train_eole.py", {"mixed": True}),
    "eole-pure": ("train_eole.py", {"mixed": False}),
    "transformers": ("train_transformers.py", {}),
}


def write_pieces(store: Store, folder: Path) -> None:
    reader, sentences = (
        store.tokenizer.side(store.direction.source),
        np.split(store.tokens, store.lengths.cumsum()[:-1]),
    )
    order = np.random.default_rng(0).permutation(len(store.lengths))  # Eole shuffles only what it has read so far
    files = {
        "train.source": [sentences[2 * row] for row in order],
        "train.target": [sentences[2 * row + 1] for row in order],
    }
    files["valid.source"] = reader.encode([source for source, _ in store.valid])
    for name, rows in files.items():
        lines = (" ".join(reader.vocabulary[index] for index in row[:-1]) + "\n" for row in rows)
        (folder / name).write_text("".join(lines), "utf-8")
    (folder / "pieces").write_text("".join(f"{piece}\t1\n" for piece in reader.vocabulary), "utf-8")


def ours(store: Store, folder: Path, *options: object) -> tuple[float, list[dict[str, str]]]:
    """The whole command's seconds, and its metrics."""
    output, started = Path(tempfile.mkdtemp(dir=folder)), time.perf_counter()
    arguments = ["train", "--direction", store.direction, "--data", store.folder, "--output", output, "--device", "cpu"]
    subprocess.run([sys.executable, "-m", "mt", *map(str, [*arguments, *options])], check=True, capture_output=True)
    return time.perf_counter() - started, list(csv.DictReader((output / "metrics.csv").read_text().splitlines()))


def theirs(name: str, folder: Path, steps: int, dropout: float, learning_rate: float, translate: bool) -> dict:
    script, settings = PEERS[name]
    shared = {"shape": asdict(SIZES["small"]), "batch_tokens": Recipe().batch_tokens, "translate": translate}
    shared["bfloat16"] = fastest_float(torch.device("cpu")) == torch.bfloat16  # emulated, it is slower than float32
    return peers.run(script, folder, steps=steps, dropout=dropout, learning_rate=learning_rate, **shared, **settings)


def speed(store: Store, folder: Path, options: argparse.Namespace) -> None:
    _, rows = ours(
        store, folder, "--max-steps", 3 * options.steps, "--validate-every", 10**6, "--dropout", 0.1, "--size", "small"
    )
    own = float(rows[-1]["tokens_per_second"])
    print(f"transformer-mt: {own:,.0f} target tokens/s", flush=True)
    for name in options.peers:
        other = theirs(name, folder, options.steps, 0.1, 1e-3, translate=False)["tokens_per_second"]
        print(f"{name}: {other:,.0f} target tokens/s; ours is {own / other:.2f} times that", flush=True)


def race(store: Store, folder: Path, options: argparse.Namespace) -> None:
    """Each run is planned for its length and ends annealed, which is the soonest way to a score."""
    for steps in options.own_steps:
        seconds, rows = ours(store, folder, "--max-steps", steps, "--validate-every", 10**6)
        print(f"transformer-mt, {steps} steps: {seconds:.0f} s, BLEU {float(rows[-1]['valid_bleu']):.2f}", flush=True)
    for steps in options.peer_steps:
        seconds = theirs(options.peers[0], folder, steps, options.dropout, options.learning_rate, translate=True)[
            "seconds"
        ]
        lines = (folder / "output").read_text("utf-8").split("\n")[:-1]
        outputs = [line.replace(" ", "").replace("▁", " ").strip() for line in lines]
        bleu = corpus_bleu(outputs, [[target] for _, target in store.valid], store.direction.target)
        print(f"{options.peers[0]}, {steps} steps: {seconds:.0f} s, BLEU {bleu:.2f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("what", choices=["speed", "race"])
    add("--direction", type=Direction.parse, default="de-en")
    add("--data", nargs="+", default=[])
    usable = [name for name in PEERS if "eole" not in name or sys.version_info[:2] == (3, 12)]  # see peers.txt
    add("--peers", nargs="+", choices=usable, default=usable, help="the race is against the first")
    add("--steps", type=int, default=48, help="of each peer, for speed")
    add("--own-steps", type=int, nargs="*", default=[400])
    add("--peer-steps", type=int, nargs="*", default=[1000])
    add("--learning-rate", type=float, default=2e-3, help="the peer's, in the race")
    add("--dropout", type=float, default=0.0, help="the peer's, in the race")
    given = parser.parse_args()
    prepared = prepare(given.direction, DataSettings(tuple(given.data)))
    with tempfile.TemporaryDirectory() as scratch:
        write_pieces(prepared, Path(scratch))
        {"speed": speed, "race": race}[given.what](prepared, Path(scratch), given)
