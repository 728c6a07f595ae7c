"""The end of a run: its curves and card, a comparison with the bundled model, and the closing lines."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from time import monotonic
from typing import NamedTuple

import numpy as np
import torch

from mt import devices
from mt.console import say
from mt.errors import UserError
from mt.files import METRICS
from mt.languages import Direction
from mt.storage.card import write_card
from mt.storage.folder import Model, load_model, save_model, save_moments
from mt.storage.info import BUNDLED, RUNS, ModelInfo, models_in
from mt.storage.lookup import default_model
from mt.training.forgetting import Blend, limit_forgetting
from mt.training.loop import Loop
from mt.training.moments import with_moments
from mt.training.progress import duration
from mt.training.records import CURVES, draw_curves
from mt.training.schedule import COMPARED_PAIRS
from mt.training.validation import Sample, Validator

EXAMPLES = 3


class Comparison(NamedTuple):
    sample: Sample
    bleu: float
    bundled_bleu: float

    @property
    def is_weak(self) -> bool:
        return self.bleu < self.bundled_bleu / 2 or self.bleu == 0


def finish(loop: Loop, base: Model | None, started: float) -> None:
    folder, position, device = loop.folder, loop.position, loop.group.device
    draw_curves(folder, position)
    history = (
        f"It trained for {position.step:,} steps ({position.seconds / 60:.1f} minutes) on {devices.describe(device)}, "
        f"and these are the weights from step {position.best_step:,}, which validated best."
    )
    best, trial = load_model(folder, device), loop.model.info.trial
    blend = limit_forgetting(best, base, loop.recipe.max_forgetting, loop.recipe.exact) if base else None
    if blend and blend.share < 1:
        best.info.validation_bleu = Validator(best, loop.store.valid, loop.recipe.exact)().bleu
        best.transformer.eval()
        save_model(best, folder)
        history += f" To limit forgetting, they were moved {1 - blend.share:.0%} of the way back to the base's."
    if not trial:
        save_moments(with_moments(load_model(folder, torch.device("cpu")), loop.validator.pairs), folder)
    write_card(folder, best, history=history)
    comparisons = [] if trial else _compare_with_bundled(best, _samples(loop, COMPARED_PAIRS), device)
    info = replace(
        best.info,
        finished=datetime.now(UTC).isoformat(timespec="milliseconds"),
        trial=trial,
        weak=comparisons is None or any(comparison.is_weak for comparison in comparisons),
    )
    info.write(folder)

    for sample in _samples(loop, EXAMPLES):
        outputs = sample.translated_by(best, beam_size=4)
        for source, reference, output in zip(sample.sources, sample.references, outputs, strict=True):
            say(f"\n  source:    {source}\n  reference: {reference}\n  output:    {output}")
    _say_scores(loop, info, comparisons or [], monotonic() - started)
    if base:
        _say_changes(loop, info, blend)
    if peak := devices.peak_memory(device):
        say(f"Peak GPU memory: {peak:.1f} GiB")
    say(f"The model, {METRICS} and {CURVES} are in {folder}")
    _say_which_is_default(folder, info, is_compared=comparisons is not None)


def _samples(loop: Loop, count: int) -> list[Sample]:
    rows = np.random.default_rng(0).permutation(len(loop.validator.sides[0]))[:count]
    sides = [[side[row] for row in rows] for side in loop.validator.sides]
    return [
        Sample(direction, sides[index], sides[1 - index], loop.recipe.exact)
        for index, direction in enumerate(loop.model.info.directions)
    ]


def _bundled_folders() -> dict[Direction, Path]:
    return {direction: folder for folder, info in models_in(BUNDLED).items() for direction in info.directions}


def _compare_with_bundled(model: Model, samples: list[Sample], device: torch.device) -> list[Comparison] | None:
    """One comparison for each direction that has a bundled model. None if that model does not load."""
    folders = _bundled_folders()
    try:
        return [
            Comparison(sample, sample.bleu_of(model), sample.bleu_of(load_model(folders[sample.direction], device)))
            for sample in samples
            if sample.direction in folders
        ]
    except UserError:  # as when an experiment has given the Transformer other weights
        say("The bundled model does not load with this code, so the run is not compared with it.")
        return None


def _say_scores(loop: Loop, info: ModelInfo, comparisons: list[Comparison], seconds: float) -> None:
    position = loop.position
    if loop.exhausted:
        say(f"\nStopped early: neither loss nor BLEU improved in {loop.recipe.patience} validations.")
    scores = ", ".join(f"{direction} {bleu:.2f}" for direction, bleu in info.validation_bleu.items())
    say(f"\nFinished in {duration(seconds)}. Best validation BLEU (greedy), at step {position.best_step:,}: {scores}")
    for sample, bleu, bundled_bleu in comparisons:
        say(
            f"On {len(sample.sources)} validation pairs, {sample.direction}: "
            f"this run has BLEU {bleu:.1f}, the bundled model {bundled_bleu:.1f}"
        )


def _say_changes(loop: Loop, info: ModelInfo, blend: Blend | None) -> None:
    history = loop.position.history
    after = fmean(info.validation_bleu.values())
    say(f"Validation BLEU before fine-tuning {history[0]['valid_bleu']:.2f}, after {after:.2f}")
    if not blend:
        say("It may have got worse at other text: score it on some, beside the model that it started from.")
        return
    for direction, before in blend.before.items():
        say(f"BLEU on everyday sentences, {direction}: before {before:.2f}, after {blend.after[direction]:.2f}")
    if blend.share < 1:
        unlimited = max(row["valid_bleu"] for row in history)
        say(
            f"To limit that loss, the model keeps {blend.share:.0%} of the change to its weights. "
            f"All of it gave a validation BLEU of {unlimited:.2f}: --max-forgetting 100 trains for that score alone."
        )


def _say_which_is_default(folder: Path, info: ModelInfo, is_compared: bool) -> None:
    if info.trial:
        say("This run is a trial, so it is used only when you choose it.")
    elif not is_compared:
        say("This run needs the changed code, so it is used only when you choose it.")
    elif info.weak:
        say("This run has less than half the bundled model's BLEU, so it is used only when you choose it.")
    elif folder.resolve().parent != RUNS.resolve():
        say(f"This run is not directly under {RUNS}/, so it is used only when you choose it.")
    for direction in info.directions:
        default = default_model(direction)
        if default != "bundled" or direction in _bundled_folders():
            name = "the bundled one" if default == "bundled" else default
            say(f"The default {direction} model, for translate, evaluate.py and the page, is {name}.")
