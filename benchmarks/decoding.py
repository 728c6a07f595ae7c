"""Decoding beside CTranslate2 (int8; float16 on a GPU): the same weights, output pieces and cores, text in and out.

python benchmarks/decoding.py --direction de-en --data multi30k [--model M] [--beam-size 4 1 8] [--exact]     # Linux

The two take turns, so that a machine's changing load falls on both. Figures are medians over the rounds.
"""

import argparse
import random
import tempfile
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import median
from unittest.mock import patch

import peers
import torch

from mt import Translator
from mt.data.readers import ReadOptions
from mt.evaluation.scores import corpus_bleu
from mt.evaluation.testset import read_test_set
from mt.languages import Direction
from mt.search.beam import SearchSettings
from mt.storage.export import export
from mt.storage.lookup import find_model
from mt.text.normalise import ordinary
from mt.text.quotes import with_marks


def ours(translator: Translator, sentences: list[str], beam_size: int) -> dict:
    started, outputs = time.perf_counter(), translator.translate(sentences, beam_size)
    return {"seconds": time.perf_counter() - started, "outputs": outputs}


def race(options: argparse.Namespace, exported: Path, size: int) -> None:
    direction, cores = options.direction, torch.get_num_threads()
    tests = [read_test_set(name, direction, ReadOptions()) for name in options.data]
    distinct = {}
    for test in tests:
        distinct |= islice(zip(test.sources, test.references_by_row(), strict=True), options.limit)
    sources = random.Random(0).sample(list(distinct), len(distinct))  # so that the first rows are of every set
    references = [distinct[source] for source in sources]
    translator = Translator.load(direction, options.model, options.device)
    plain = [ordinary(text, direction.source, simplified=True) for text in sources]  # a gift, not timed
    plain = [with_marks(text, translator.model.info.marks.get(direction.source)) for text in plain]
    translator.translate(sources[:20])

    def theirs(sentences: list[str], *settings: tuple[int, int, int]) -> list[dict]:
        job = {"beam_size": size, "patience": options.patience, "device": options.device}
        return peers.run("decode_ctranslate2.py", exported, sentences=sentences, settings=settings, **job)

    def report(name: str, timings: list[dict], more: str = "") -> None:
        speed = len(sources) / median(timing["seconds"] for timing in timings)
        bleu = corpus_bleu(timings[0]["outputs"], references, direction.target)
        print(f"  {name:<16} {speed:7,.0f} rows/s  BLEU {bleu:.2f}  {more}", flush=True)

    settings = [(cores, 1, 8), (cores, 1, 16), (cores, 1, 32), (cores, 1, 64), (1, cores, 64)]
    settings = settings if options.device == "cpu" else [(1, 1, 256), (2, 1, 256), (1, 1, 1024), (2, 1, 1024)]
    tried = [timing["seconds"] for timing in theirs(plain[: options.tune_on], *settings)]
    best = settings[tried.index(min(tried))]
    own, other = zip(
        *[(ours(translator, sources, size), *theirs(plain, best)) for _ in range(options.rounds)], strict=True
    )
    own_single = median(ours(translator, [text], size)["seconds"] for text in sources[:40])
    other_single = min(timing["seconds"] for timing in theirs(plain[:40], (1, 1, 0), (1, cores, 0)))
    ratios = sorted(second["seconds"] / first["seconds"] for first, second in zip(own, other, strict=True))

    print(f"{direction}, {len(sources):,} distinct rows of {' and '.join(test.name for test in tests)}, beam {size}")
    report("transformer-mt", own, f"one sentence {1000 * own_single:.1f} ms")
    report("CTranslate2", other, f"one sentence {1000 * other_single:.1f} ms  workers, threads, batch: {best}")
    print(f"  {median(ratios):.2f} times as fast ({ratios[0]:.2f} to {ratios[-1]:.2f})")
    if options.exact:
        with patch.object(SearchSettings, "pruned", replace):
            report("without pruning", [ours(translator, sources, size)])
        report("exact, float32", [ours(Translator.load(direction, options.model, options.device, True), sources, size)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--direction", type=Direction.parse, required=True)
    add("--data", nargs="+", required=True)
    add("--model", default="bundled")
    add("--beam-size", type=int, nargs="+", default=[4])
    add("--patience", type=float, default=1, help="CTranslate2's; 1 is its default, and its fastest")
    add("--exact", action="store_true", help="also time ours without pruning, and in float32")
    add("--limit", type=int, help="rows of each set")
    add("--tune-on", type=int, default=400, help="rows on which CTranslate2's best setting is found")
    add("--rounds", type=int, default=5)
    add("--device", default="cpu", choices=["cpu", "cuda"])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        export(find_model(given.model, given.direction), given.direction, "ctranslate2", Path(scratch))
        for beam in given.beam_size:
            race(given, Path(scratch), beam)
