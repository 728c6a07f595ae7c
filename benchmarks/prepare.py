"""Time and memory to get ready to train, on a generated file of translation2019zh's size and shape, and on a tenth.

python benchmarks/prepare.py [--pairs N ...]      # Linux or macOS; needs 4 GB of temporary disk
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

TRAIN = Path(__file__).parents[1] / "train.py"
FULL_SIZE = 5_161_434
PHRASES = 300_000
LETTERS = "etaoinshrdlcumwfgypbvkjxqz"


def zipf(random: np.random.Generator, kinds: int, shape: tuple[int, ...], offset: float = 2.7) -> np.ndarray:
    weights = 1 / (np.arange(kinds) + offset)
    return random.choice(kinds, shape, p=weights / weights.sum())


def phrases(random: np.random.Generator, symbols: str, longest: int, words: int, joint: str) -> list[str]:
    """Phrases of made-up words. As in real text, a few symbols and a few short words make up most of it."""
    spellings = zipf(random, len(symbols), (100_000, longest), offset=8)
    lengths = np.clip(np.log(np.arange(100_000) + 3) * longest / 13 + random.normal(0, 0.5, 100_000), 1, longest)
    vocabulary = ["".join(symbols[n] for n in row[: round(size)]) for row, size in zip(spellings, lengths, strict=True)]
    return [joint.join(vocabulary[n] for n in row) for row in zipf(random, len(vocabulary), (PHRASES, words))]


def generate(path: Path, pairs: int) -> None:
    """About 36 Chinese characters and 19 English words a pair."""
    random = np.random.default_rng(0)
    characters = "".join(bytes([row, cell]).decode("gb2312") for row in range(0xB0, 0xF8) for cell in range(0xA1, 0xFA))
    chinese, english = phrases(random, characters, 3, 5, ""), phrases(random, LETTERS, 10, 5, " ")
    with path.open("w", encoding="utf-8") as file:
        for start in range(0, pairs, 100_000):
            counts = 1 + random.binomial(7, 0.4, min(100_000, pairs - start))
            for row, count in zip(random.integers(PHRASES, size=(len(counts), 8)).tolist(), counts, strict=True):
                en, zh = ", ".join([english[n] for n in row[:count]]), "，".join([chinese[n] for n in row[:count]])
                file.write(f'{{"english": "{en.capitalize()}.", "chinese": "{zh}。"}}\n')


def time_to_first_step(folder: Path) -> tuple[float, float]:
    """Seconds until train.py is ready for its first step, and its peak resident memory by then, in GB."""
    started = time.perf_counter()
    command = [sys.executable, str(TRAIN), "--direction", "zh-en", "--data", "pairs.json", "--device", "cpu"]
    process = subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, env=os.environ | {"MT_DATA_DIR": "data"})
    assert process.stderr
    if not any(b"Training in" in line for line in process.stderr):
        raise SystemExit("train.py failed")
    seconds = time.perf_counter() - started
    process.kill()
    return seconds, os.wait4(process.pid, 0)[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pairs", type=int, nargs="+", default=[FULL_SIZE // 10, FULL_SIZE])
    for pairs in parser.parse_args().pairs:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            generate(folder / "pairs.json", pairs)
            size = (folder / "pairs.json").stat().st_size / 1e9
            starts = [
                f"{seconds:.1f} s, {peak:.2f} GB" for seconds, peak in (time_to_first_step(folder) for _ in range(2))
            ]
            print(f"{pairs:,} pairs ({size:.2f} GB): first start {starts[0]}; second start {starts[1]}", flush=True)


if __name__ == "__main__":
    main()
