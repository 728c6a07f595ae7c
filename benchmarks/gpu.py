"""Check training and decoding on a GPU, and time them beside transformers. It needs no corpus and no network.

python benchmarks/gpu.py                       # --device cpu --size tiny --batch-tokens 500 tries the script itself
"""

import argparse
import copy
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from itertools import product

import numpy as np
import torch
import train_transformers

from mt import Translator, devices
from mt.data.batches import Pairs, group_by_length, plan_epoch
from mt.model.config import SIZES, ModelConfig
from mt.model.transformer import Transformer
from mt.storage.export.to_transformers import as_fast_tokenizer, as_transformers
from mt.training.distributed import ProcessGroup
from mt.training.learner import Learner
from mt.training.planning import fit_recipe
from mt.training.recipe import Recipe

VOCAB_SIZE, CORPUS_TOKENS = 16_000, 130_000_000  # about what translation2019zh gives
WORDS = (
    ["Ein Mann", "Eine Frau", "Ein kleines Kind", "Der alte Lehrer", "Ein schwarzer Hund", "Mein Bruder", "Sie", "Tom"],
    ["steht", "sitzt", "wartet", "spielt mit einem Ball", "schläft", "läuft", "singt ein Lied", "isst einen Apfel"],
    ["heute", "jeden Morgen", "mit zwei Freunden", "in einer roten Jacke", "ganz allein", "nach der Arbeit"],
    ["auf der Straße.", "im Park.", "vor einem großen Haus.", "am Strand.", "neben dem Fluss.", "in der Küche."],
)


def generated_pairs(count: int) -> Pairs:
    """Lengths around 25 tokens. Each side has its own half of the vocabulary."""
    random = np.random.default_rng(0)
    lengths = (random.gamma(4, 6, (count, 1)) * random.normal(1, 0.15, (count, 2))).clip(2, 128).astype(int) + 1
    sides = np.tile([0, 1], count).repeat(lengths.ravel())
    return Pairs.packed(4 + random.zipf(1.2, len(sides)) % (VOCAB_SIZE // 2 - 4) + sides * (VOCAB_SIZE // 2), lengths)


def new_model(recipe: Recipe) -> Transformer:
    torch.manual_seed(0)
    model = Transformer(ModelConfig(VOCAB_SIZE, 0, 2, (3,), recipe.architecture), recipe.dropout)
    model.output_mask[0, : VOCAB_SIZE // 2] = False
    return model


def check_gradients(pairs: Pairs, recipe: Recipe, device: torch.device) -> None:
    def gradients(device: torch.device, precision: str) -> torch.Tensor:
        settings = replace(recipe, precision=precision, dropout=0.0, optimiser="adamw")
        learner = Learner(new_model(settings).to(device), pairs, settings, ProcessGroup(device))
        learner.step(0, 0, np.arange(16), 0.0)
        return torch.cat([mean.flatten() for name, mean in learner.state().items() if name.endswith("exp_avg")])

    expected = gradients(torch.device("cpu"), "float32")
    for precision in {"float16", "float32", str(devices.fastest_float(device)).removeprefix("torch.")}:
        error = float((gradients(device, precision) - expected).norm() / expected.norm())
        print(f"Gradients in {precision} differ from the CPU's by {error:.2%}")
        assert error < 0.1


def training_speed(pairs: Pairs, recipe: Recipe, device: torch.device, steps: int) -> float:
    learner = Learner(new_model(recipe).to(device), pairs, recipe, ProcessGroup(device))
    batches = plan_epoch(
        [len(pairs.lengths)], [[1]], lambda rows: group_by_length(pairs, rows, recipe.batch_tokens), [0]
    )
    first = [float(learner.step(step, *batches[step], 1e-4)[0]) for step in range(steps // 4)]
    if device.type == "cuda":
        torch.cuda.set_sync_debug_mode("warn")  # any wait for the GPU in a step is reported
    started = time.perf_counter()
    losses, tokens = zip(*(learner.step(step, *batches[step], 1e-4) for step in range(len(first), steps)), strict=True)
    if device.type == "cuda":
        torch.cuda.set_sync_debug_mode("default")
    assert torch.stack(losses).isfinite().any()
    return sum(tokens) / (time.perf_counter() - started)


def race_training(pairs: Pairs, recipe: Recipe, device: torch.device, steps: int) -> None:
    ours = training_speed(pairs, recipe, device, steps)
    print(f"Training {recipe.size}, {recipe.batch_tokens:,} tokens a batch: {ours:,.0f} target tokens/s")
    sentences = [row.tolist() for row in np.split(pairs.tokens, pairs.lengths.cumsum()[:-1])]
    model = train_transformers.make_model(asdict(recipe.architecture), VOCAB_SIZE, recipe.dropout).to(device).train()
    try:
        rows = list(zip(sentences[::2], sentences[1::2], strict=True))
        theirs = train_transformers.train(model, rows, steps, recipe.batch_tokens, 1e-4)
        print(f"transformers in bfloat16: {theirs:,.0f}; ours is {ours / theirs:.2f} times that")
    except torch.OutOfMemoryError:
        print("transformers ran out of memory: compare with a smaller --batch-tokens")


def race_decoding(device: torch.device, count: int) -> None:
    sentences = [" ".join(words) for words in product(*WORDS)][:count]
    translator = Translator.load("de-en", device=str(device))
    tokenizer = as_fast_tokenizer(translator.model.tokenizer)
    model = as_transformers(copy.deepcopy(translator.model.transformer).cpu(), 0)
    model.to(device, torch.float32 if device.type == "cpu" else torch.float16)

    def generate(texts: list[str]) -> list[str]:
        inputs = (tokenizer(texts[n : n + 256], return_tensors="pt", padding=True) for n in range(0, len(texts), 256))
        return [text for batch in inputs for text in tokenizer.batch_decode(model.generate(**batch.to(device)), True)]

    def timed(translate: Callable[[list[str]], list[str]]) -> tuple[float, list[str]]:
        translate(sentences[:8])
        started, outputs = time.perf_counter(), translate(sentences)
        return len(sentences) / (time.perf_counter() - started), outputs

    (ours, outputs), (theirs, others) = timed(translator.translate), timed(generate)
    alike = np.mean([first == second for first, second in zip(outputs, others, strict=True)])
    print(
        f"Decoding: {ours:,.0f} sentences/s, transformers {theirs:,.0f}: {ours / theirs:.1f} times; {alike:.0%} alike"
    )
    assert alike > 0.7


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--size", choices=list(SIZES), default="base")
    parser.add_argument("--batch-tokens", type=int)
    parser.add_argument("--steps", type=int, default=80)
    parser.add_argument("--sentences", type=int, default=2304)
    options = parser.parse_args()
    chosen = devices.pick_device(options.device)
    print(devices.describe(chosen))
    given = {"size": options.size} | ({"batch_tokens": options.batch_tokens} if options.batch_tokens else {})
    fitted = fit_recipe(given, [CORPUS_TOKENS], "cuda")
    corpus = generated_pairs(max(2000, fitted.batch_tokens * options.steps // 20))
    check_gradients(corpus, fitted, chosen)
    race_training(corpus, fitted, chosen, options.steps)
    race_decoding(chosen, options.sentences)
    if chosen.type == "cuda":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        torch.cuda.set_per_process_memory_fraction(min(1.0, 3.3 * 2**30 / torch.cuda.mem_get_info()[1]))
        speed = training_speed(corpus, fitted, chosen, 8)
        print(f"In the 3.3 GiB of a 4 GB card: {speed:,.0f} tokens/s, peak {devices.peak_memory(chosen):.1f} GiB")
