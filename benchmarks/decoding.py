"""Decoding beside CTranslate2 (int8; float16 on a GPU): the same weights, output pieces and cores, text in and out.

python benchmarks/decoding.py --direction de-en --data multi30k [--model M] [--beam-size 4 1 8] [--exact]     # Linux
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import peers

from mt import Translator
from mt.data.readers import ReadOptions
from mt.evaluation.scores import corpus_bleu
from mt.evaluation.testset import read_test_set
from mt.languages import Direction
from mt.model.export import export
from mt.model.finding import find_model
from mt.search.beam import SearchSettings


def timed(work: Callable[[], list[str]], rounds: int) -> tuple[float, list[str]]:
    seconds = []
    for _ in range(rounds):
        started, outputs = time.perf_counter(), work()
        seconds.append(time.perf_counter() - started)
    return min(seconds), outputs


def main(options: argparse.Namespace, exported: Path) -> None:
    direction, rounds = options.direction, options.rounds
    test = read_test_set(options.data, direction, ReadOptions())
    rows = list(dict(zip(test.sources, zip(*test.references, strict=True), strict=True)).items())[
        : options.limit
    ]  # no sentence twice
    sources, references = map(list, zip(*rows, strict=True))
    export(find_model(options.model, direction), direction, "ctranslate2", exported)
    translator = Translator.load(direction, options.model, options.device)
    translator.translate(sources[:50])
    print(f"{direction}, {len(sources):,} distinct rows of {test.name}, the best of {rounds} rounds")

    def report(name: str, seconds: float, outputs: list[str], more: str = "") -> None:
        bleu = corpus_bleu(outputs, references, direction.target)
        print(f"  {name:<28} {len(sources) / seconds:7,.0f} rows/s  BLEU {bleu:.2f}  {more}", flush=True)

    for size in options.beam_size:
        print(f"Beam {size}")
        seconds, outputs = timed(lambda size=size: translator.translate(sources, size), rounds)
        singles = [
            timed(lambda text=text, size=size: translator.translate([text], size), 1)[0] for text in sources[:100]
        ]
        report("transformer-mt", seconds, outputs, f"one sentence {1000 * statistics.median(singles):.2f} ms")
        setting = None
        for patience in options.patience:
            job = {"sentences": sources, "beam_size": size, "patience": patience, "device": options.device}
            result = peers.run("decode_ctranslate2.py", exported, rounds=rounds, setting=setting, **job)
            setting = result["setting"]
            notes = f"one sentence {1000 * result['latency']:.2f} ms  (workers, threads, batch: {setting})"
            report(f"CTranslate2, patience {patience:g}", result["seconds"], result["outputs"], notes)
            print(f"  {'':<28} ours is {result['seconds'] / seconds:.2f} times as fast")
        if options.exact:
            with patch.object(SearchSettings, "pruned", replace):
                report("without pruning", *timed(lambda size=size: translator.translate(sources, size), rounds))
            exact = Translator.load(direction, options.model, options.device, exact=True)
            report("exact, float32", *timed(lambda size=size, exact=exact: exact.translate(sources, size), 1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--direction", type=Direction.parse, required=True)
    add("--data", required=True)
    add("--model", default="bundled")
    add("--beam-size", type=int, nargs="+", default=[4])
    add("--patience", type=float, nargs="+", default=[1], help="CTranslate2's; 1 is its default, and its fastest")
    add("--exact", action="store_true", help="also time ours without pruning, and in float32")
    add("--limit", type=int)
    add("--rounds", type=int, default=3)
    add("--device", default="cpu", choices=["cpu", "cuda"])
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args(), Path(scratch))
