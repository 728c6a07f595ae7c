"""One training command from start to end: the data, the model, the loop, and the closing report."""

from dataclasses import asdict
from datetime import UTC, datetime
from time import monotonic

import numpy as np
import torch

from mt import devices
from mt.console import say
from mt.data.fingerprints import SEEN, load_seen, save_seen
from mt.data.store import TEST, VALID, Store
from mt.errors import UserError
from mt.files import write_bytes
from mt.search.beam import SearchSettings
from mt.search.sentences import SentenceSearch
from mt.storage.card import describe_model, write_card
from mt.storage.folder import load_model
from mt.training.checkpoint import CHECKPOINT
from mt.training.distributed import ProcessGroup
from mt.training.learner import Learner
from mt.training.loop import Loop
from mt.training.progress import duration
from mt.training.recipe import Recipe, fit_recipe, options_of
from mt.training.records import CURVES, draw_curves
from mt.training.run import METRICS, Run, finished_at
from mt.training.start import Base, load_base, prepare_for, starting_model

EXAMPLES = 3


def train_run(run: Run, group: ProcessGroup, started: float) -> int:
    """Returns 0 once the run has finished, or the number of the signal that stopped it."""
    tell = say if group.leads else lambda _: None
    precision = str(devices.training_precision(group.device, run.options.get("precision"))).removeprefix("torch.")
    tell(
        f"Device: {f'{group.size} processes, each on ' * (group.size > 1)}{devices.describe(group.device)}, {precision}"
    )
    if remedy := devices.cuda_remedy():
        tell(remedy)
    base = load_base(run.direction, run.options)
    store = prepare_for(run.direction, run.options, base, tell)
    run = group.from_leader(lambda: _settle(run, store, base, group.device))
    if store.key != run.data_key:
        raise UserError(f"The data is not what {run.folder} began with: restore it, or start a new run.")
    recipe = Recipe(**options_of(Recipe, run.recipe))
    model = starting_model(store, recipe, base, group.device, resuming=(run.folder / CHECKPOINT).exists())
    model.info.finished = group.from_leader(lambda: finished_at(run.folder))
    learner = Learner(model.transformer, store.pairs, recipe, group)
    loop = Loop(run.folder, model, store, learner, overhead=group.from_leader(lambda: monotonic() - started))
    if model.info.finished and loop.is_over:
        tell(f"{run.folder} has already finished. To train on, give a higher limit or --patience.")
        return 0
    model.info.finished = None
    tell(f"Model: {describe_model(model)}, dropout {recipe.dropout:g}")
    tell(f"Training in {run.folder} {_limits(recipe)}, validating on {len(store.valid):,} pairs")
    if loop.position.step:
        tell(f"Resuming from step {loop.position.step:,}")
    if signal := loop.run():
        tell(f"Stopped, and saved at step {loop.position.step:,}.")
        return signal
    if group.leads:
        _finish(loop, monotonic() - started)
    return 0


def _settle(run: Run, store: Store, base: Base | None, device: torch.device) -> Run:
    """Fix a new run's data and recipe, so that resuming on another day or device changes neither."""
    if not run.data_key:
        ends = np.cumsum([source.pairs for source in store.sources])[:-1]
        tokens = [int(lengths[:, 1].sum()) for lengths in np.split(store.lengths, ends)]
        shape = base.model.info.config.architecture if base else None
        run.recipe = asdict(fit_recipe(options_of(Recipe, run.options), tokens, device.type, shape))
        run.data_key = store.key
    if run.data_key == store.key:
        run.save()
        seen = [load_seen(folder) for folder in [store.folder, *([base.folder] if base else [])]]
        known = [hashes for hashes in seen if hashes is not None]
        if len(known) == len(seen) and not (run.folder / SEEN).exists():  # a part of the truth would pass for the whole
            save_seen(np.concatenate(known), run.folder)
        for name in (VALID, TEST):
            if (store.folder / name).exists() and not (run.folder / name).exists():
                write_bytes(run.folder / name, (store.folder / name).read_bytes())
    return run


def _limits(recipe: Recipe) -> str:
    limits = {"epoch": recipe.epochs, "step": recipe.max_steps, "minute": recipe.max_minutes}
    return "for at most " + " or ".join(
        f"{n:,} {unit}{'s' * (n != 1)}".replace(".0 ", " ") for unit, n in limits.items() if n
    )


def _finish(loop: Loop, seconds: float) -> None:
    folder, model, position, device = loop.folder, loop.model, loop.position, loop.group.device
    draw_curves(folder, position)
    history = (
        f"It trained for {position.step:,} steps ({position.seconds / 60:.1f} minutes) on {devices.describe(device)}, "
        f"and these are the weights from step {position.best_step:,}, which validated best."
    )
    write_card(folder, model, history=history)
    model.info.finished = datetime.now(UTC).isoformat(timespec="milliseconds")
    model.info.write(folder)

    best = load_model(folder, device)
    rows = np.random.default_rng(0).permutation(len(loop.validator.sides[0]))[:EXAMPLES]
    for index in range(len(best.info.directions)):
        sources = [loop.validator.sides[index][row] for row in rows]
        for row, source, found in zip(
            rows, sources, SentenceSearch(best, index)(sources, SearchSettings()), strict=True
        ):
            reference = loop.validator.sides[1 - index][row]
            say(f"\n  source:    {source}\n  reference: {reference}\n  output:    {found[0].text}")
    if loop.exhausted:
        say(f"\nStopped early: neither loss nor BLEU improved in {loop.recipe.patience} validations.")
    scores = ", ".join(f"{direction} {bleu:.2f}" for direction, bleu in best.info.validation_bleu.items())
    say(f"\nFinished in {duration(seconds)}. Best validation BLEU (greedy), at step {position.best_step:,}: {scores}")
    if model.info.base:
        before, after = position.history[0]["valid_bleu"], max(row["valid_bleu"] for row in position.history)
        say(f"Validation BLEU before fine-tuning {before:.2f}, after {after:.2f}")
    if peak := devices.peak_memory(device):
        say(f"Peak GPU memory: {peak:.1f} GiB")
    say(f"The model, {METRICS} and {CURVES} are in {folder}")
