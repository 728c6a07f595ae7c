"""One training command from start to end: the data, the device, the recipe, the model, and the loop."""

from dataclasses import asdict
from time import monotonic

import numpy as np
import torch

from mt import devices
from mt.console import say
from mt.data.fingerprints import SEEN, load_seen, save_seen
from mt.data.store import TEST, VALID, Store
from mt.errors import UserError
from mt.files import write_bytes
from mt.storage.card import describe_model
from mt.training.checkpoint import CHECKPOINT
from mt.training.closing import finish
from mt.training.distributed import ProcessGroup
from mt.training.learner import Learner
from mt.training.loop import Loop
from mt.training.planning import fit_recipe
from mt.training.recipe import Recipe, options_of
from mt.training.replay import can_replay, replays_for
from mt.training.run import Run, finished_at
from mt.training.schedule import training_seconds
from mt.training.start import Base, load_base, prepare_for, starting_model
from mt.training.timing import Stopwatch
from mt.training.transfer import load_parent, parent_folder, shape_of

STEPPING_SHARE = 0.9  # of the time for training; validating and saving take about the rest


@torch.random.fork_rng(devices=[])  # training seeds torch, which must not change a calling program's random numbers
def train_run(run: Run, group: ProcessGroup, device_choices: list[torch.device], started: float) -> int:
    """Returns 0 once the run has finished, or the number of the signal that stopped it."""
    tell = say if group.leads else lambda _: None
    base = load_base(run.direction, run.options)
    store = prepare_for(run.direction, run.options, base, tell, run.data_key)
    if run.data_key and store.key != run.data_key:
        raise UserError(f"The data is not what {run.folder} began with: restore it, or start a new run.")

    planner = Planner(run, store, base, started)
    if len(device_choices) > 1 and group.size == 1 and run.options.get("precision") != "int8":
        group.device = planner.fastest(device_choices)
    recipe = planner.recipe(group)
    model = starting_model(store, recipe, base, group.device, resuming=(run.folder / CHECKPOINT).exists())
    model.info.notice = run.notice = model.info.notice or run.notice
    sides = [store.tokenizer.side(language) for language in store.direction]
    replays = replays_for(base.model, model.info.directions, recipe, group.device) if base and recipe.replay else []
    learner = Learner(model.transformer, store.pairs, group.with_one_precision(recipe), group, sides, replays)
    loop = Loop(run.folder, model, store, learner, overhead=group.leaders_value(monotonic() - started))
    position = loop.position
    so_far = f"{position.step:,} steps, {position.epoch:,} whole epochs and {position.seconds / 60:.1f} minutes"
    if loop.is_over and group.from_leader(lambda: finished_at(run.folder)):
        remedy = "--patience" if loop.progress() < 1 else "limit, which counts from the run's start"
        tell(f"{run.folder} has already finished, after {so_far}. To train on, give a higher {remedy}.")
        return 0

    group.from_leader(lambda: _record(run, recipe, store, base))
    processes = f"{group.size} processes, each on " if group.size > 1 else ""
    tell(f"Device: {processes}{devices.describe(group.device)}, {str(learner.precision).removeprefix('torch.')}")
    tell(f"Model: {describe_model(model)}, dropout {recipe.dropout:g}")
    tell(f"Training in {run.folder} for at most {_limits(recipe)}, validating on {len(store.valid):,} pairs")
    if position.step:
        tell(f"Resuming from step {position.step:,}")
        if loop.progress() >= 1:
            tell(f"A limit counts from the run's start, and it has had {so_far}, so it ends here.")
    if signal := loop.run():
        tell(f"Stopped, and saved at step {position.step:,}.")
        return signal
    if group.leads:
        finish(loop, base.model if base else None, started)
    return 0


class Planner:
    """Chooses a run's device and recipe. A run that has begun keeps its recipe."""

    def __init__(self, run: Run, store: Store, base: Base | None, started: float) -> None:
        self.run, self.store, self.base, self.started = run, store, base, started
        self.shape = base.model.info.config.architecture if base else None
        self.stopwatch = Stopwatch(store, base)

    def recipe(self, group: ProcessGroup, **defaults: object) -> Recipe:
        if self.run.recipe:
            return Recipe(**options_of(Recipe, self.run.recipe))

        def tokens_in_time(recipe: Recipe) -> float:
            speed = self.stopwatch.tokens_per_second(recipe, group)
            overhead = group.leaders_value(monotonic() - self.started)
            return speed * STEPPING_SHARE * training_seconds(recipe, overhead)

        ends = np.cumsum([source.pairs for source in self.store.sources])[:-1]
        tokens = [int(lengths[:, 1].sum()) for lengths in np.split(self.store.lengths, ends)]
        given = defaults | options_of(Recipe, self.run.options)
        if self.base and not can_replay(self.base.model, self.run.direction):
            if given.get("replay"):
                raise UserError(
                    f"{self.base.name} cannot translate there and back to make up pairs: leave out --replay."
                )
            given["replay"] = 0.0
        if "transfer" in given:
            given |= shape_of(load_parent(str(given["transfer"])))
        return fit_recipe(given, tokens, group.device.type, self.shape, len(self.store.tokenizer), tokens_in_time)

    def fastest(self, choices: list[torch.device]) -> torch.device:
        speeds = {}
        for device in choices:
            group = ProcessGroup(device)
            # A limit in epochs gives every device the same model to time.
            speeds[device] = self.stopwatch.tokens_per_second(self.recipe(group, epochs=1, max_minutes=None), group)
        say("Tokens a second: " + ", ".join(f"{speed:,.0f} on {device}" for device, speed in speeds.items()))
        return max(choices, key=speeds.__getitem__)


def _record(run: Run, recipe: Recipe, store: Store, base: Base | None) -> None:
    """Fix the run's data and recipe, so that resuming on another day or device changes neither."""
    run.recipe, run.data_key = asdict(recipe), store.key
    run.save()
    seen = [load_seen(store.folder)]
    if base:
        seen.append(load_seen(base.folder))
    if recipe.transfer:
        seen.append(load_seen(parent_folder(recipe.transfer)))
    known = [hashes for hashes in seen if hashes is not None]
    if len(known) == len(seen) and not (run.folder / SEEN).exists():  # a part of the truth would pass for the whole
        save_seen(np.concatenate(known), run.folder)
    for name in (VALID, TEST):
        if (store.folder / name).exists() and not (run.folder / name).exists():
            write_bytes(run.folder / name, (store.folder / name).read_bytes())


def _limits(recipe: Recipe) -> str:
    limits = {"epoch": recipe.epochs, "step": recipe.max_steps, "minute": recipe.max_minutes}
    return " or ".join(f"1 {unit}" if n == 1 else f"{n:,.12g} {unit}s" for unit, n in limits.items() if n)
