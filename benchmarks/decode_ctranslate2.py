"""CTranslate2's side of decoding.py: text in, text out. It runs among the peers, in an exported model's folder."""

import json
import os
import statistics
import sys
import time

import ctranslate2
import sentencepiece


def main(sentences: list[str], beam_size: int, patience: float, device: str, settings: list[list[int]]) -> list[dict]:
    """A timing for each setting: workers, threads, and sentences in a batch. A batch of 0 is one call for each."""
    source, target = (sentencepiece.SentencePieceProcessor(name) for name in ("source.spm", "target.spm"))
    precision, timings = "int8" if device == "cpu" else "float16", []
    for workers, threads, size in settings:
        translator = ctranslate2.Translator(
            ".", device, compute_type=precision, inter_threads=workers, intra_threads=threads
        )
        options, seconds = {"beam_size": beam_size, "patience": patience, "max_batch_size": size}, []
        for texts in [sentences[:20], *([sentences] if size else ([sentence] for sentence in sentences))]:
            started = time.perf_counter()
            pieces = source.encode(texts, out_type=str, num_threads=min(os.cpu_count() or 1, len(texts)))
            results = translator.translate_batch(pieces, max_decoding_length=3 * max(map(len, pieces)) + 10, **options)
            outputs = [target.decode(result.hypotheses[0]) for result in results]
            seconds.append(time.perf_counter() - started)
        timings.append({"seconds": statistics.median(seconds[1:]), "outputs": outputs})
    return timings


if __name__ == "__main__":
    print(json.dumps(main(**json.load(sys.stdin))))
