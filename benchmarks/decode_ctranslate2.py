"""CTranslate2's side of decoding.py: text in, text out. It runs among the peers, in an exported model's folder."""

import json
import os
import statistics
import sys
import time
from itertools import product

import ctranslate2
import sentencepiece


def main(sentences: list[str], beam_size: int, patience: float, device: str, rounds: int, setting: list | None) -> dict:
    """Without a `setting`, it tries each way to share the cores with each batch size, and takes the fastest."""
    source, target = (sentencepiece.SentencePieceProcessor(name) for name in ("source.spm", "target.spm"))
    cores, precision = len(os.sched_getaffinity(0)), "int8" if device == "cpu" else "float16"

    def timed(workers: int, threads: int, batch_size: int, calls: list[list[str]]) -> tuple[list[float], list[str]]:
        translator = ctranslate2.Translator(
            ".", device, compute_type=precision, inter_threads=workers, intra_threads=threads
        )
        options = {"beam_size": beam_size, "patience": patience, "max_batch_size": batch_size}
        seconds = []
        for texts in [sentences[:50], *calls]:
            started = time.perf_counter()
            pieces = source.encode(texts, out_type=str, num_threads=min(cores, len(texts)))
            results = translator.translate_batch(pieces, max_decoding_length=3 * max(map(len, pieces)) + 10, **options)
            outputs = [target.decode(result.hypotheses[0]) for result in results]
            seconds.append(time.perf_counter() - started)
        return seconds[1:], outputs

    if not setting:
        settings = [(cores, 1, size) for size in (8, 16, 32, 64, 128)] + [(1, cores, 64)]
        settings = settings if device == "cpu" else list(product((1, 2), (1,), (128, 512)))
        setting = list(min(settings, key=lambda tried: timed(*tried, [sentences[:600]])[0][0]))
    seconds, outputs = timed(*setting, [sentences] * rounds)
    singles = [[sentence] for sentence in sentences[:100]]
    latency = min(statistics.median(timed(1, threads, 1, singles)[0]) for threads in (1, cores))
    return {"seconds": min(seconds), "outputs": outputs, "latency": latency, "setting": setting}


if __name__ == "__main__":
    print(json.dumps(main(**json.load(sys.stdin))))
