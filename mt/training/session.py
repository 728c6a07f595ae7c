"""One training command from start to end: the data, the model, the loop, and the closing report."""

from dataclasses import asdict
from datetime import UTC, datetime
from time import monotonic

import numpy as np
import torch

from mt import devices
from mt.console import say
from mt.data.batches import Pairs
from mt.data.fingerprints import SEEN
from mt.data.prepare import DataSettings, prepare
from mt.data.store import TEST, VALID, Store
from mt.data.tokenizer import END_ID, PAD_ID
from mt.errors import UserError
from mt.files import write_bytes
from mt.model.config import ModelConfig
from mt.model.folder import Model, load_model
from mt.model.info import ModelInfo
from mt.model.transformer import Transformer
from mt.search.beam import SearchSettings
from mt.search.sentences import search_sentences
from mt.training.learner import Learner
from mt.training.loop import Loop
from mt.training.progress import duration
from mt.training.recipe import Recipe, fit_recipe, options_of
from mt.training.records import CURVES, describe_model, draw_curves, write_card
from mt.training.run import METRICS, Run
from mt.training.team import Team

EXAMPLES = 3


def train_run(run: Run, team: Team, started: float) -> int:
    """Returns 0 once the run has finished, or the number of the signal that stopped it."""
    tell = say if team.leads else lambda _: None
    precision = str(devices.training_precision(team.device)).removeprefix("torch.")
    tell(f"Device: {f'{team.size} processes, each on ' * (team.size > 1)}{devices.describe(team.device)}, {precision}")
    if remedy := devices.cuda_remedy():
        tell(remedy)
    store = prepare(run.direction, DataSettings(**options_of(DataSettings, run.options)))
    for source in store.sources:
        tell(str(source))
    run = team.from_leader(lambda: _settle(run, store, team.device))
    if store.key != run.data_key:
        raise UserError(f"The data is not what {run.folder} began with: restore it, or start a new run.")
    recipe = Recipe(**options_of(Recipe, run.recipe))
    model = _new_model(store, recipe, team.device)
    learner = Learner(model.transformer, Pairs.packed(store.tokens, store.lengths), recipe, team)
    loop = Loop(run.folder, model, store, learner, overhead=team.from_leader(lambda: monotonic() - started))
    tell(f"Model: {describe_model(model)}, dropout {recipe.dropout:g}")
    tell(f"Training in {run.folder} {_limits(recipe)}, validating on {len(store.valid):,} pairs")
    if loop.position.step:
        tell(f"Resuming from step {loop.position.step:,}")
    if signal := loop.run():
        tell(f"Stopped, and saved at step {loop.position.step:,}.")
        return signal
    if team.leads:
        _finish(loop, store, monotonic() - started)
    return 0


def _settle(run: Run, store: Store, device: torch.device) -> Run:
    """Fix a new run's data and recipe, so that resuming on another day or device changes neither."""
    if not run.data_key:
        ends = np.cumsum([source.pairs for source in store.sources])[:-1]
        tokens = [int(lengths[:, 1].sum()) for lengths in np.split(store.lengths, ends)]
        run.recipe = asdict(fit_recipe(options_of(Recipe, run.options), tokens, device.type))
        run.data_key = store.key
    if run.data_key == store.key:
        run.save()
        for name in (SEEN, VALID, TEST):
            if (store.folder / name).exists() and not (run.folder / name).exists():
                write_bytes(run.folder / name, (store.folder / name).read_bytes())
    return run


def _new_model(store: Store, recipe: Recipe, device: torch.device) -> Model:
    directions = [store.direction, store.direction.reverse][: 1 + recipe.both_directions]
    start_ids = tuple(store.tokenizer.start_id(direction.target) for direction in directions)
    config = ModelConfig(len(store.tokenizer), PAD_ID, END_ID, start_ids, recipe.architecture)
    torch.manual_seed(recipe.seed)
    transformer = Transformer(config, recipe.dropout)
    transformer.output_mask.fill_(False)
    for index in range(len(directions)):
        transformer.output_mask[index, store.pieces[1 - index]] = True
    info = ModelInfo(directions, config, simplified=store.cleaned, trial=store.trial or bool(recipe.max_steps))
    return Model(info, transformer.to(device), store.tokenizer)


def _limits(recipe: Recipe) -> str:
    limits = {"epoch": recipe.epochs, "step": recipe.max_steps, "minute": recipe.max_minutes}
    return "for at most " + " or ".join(
        f"{n:,} {unit}{'s' * (n != 1)}".replace(".0 ", " ") for unit, n in limits.items() if n
    )


def _finish(loop: Loop, store: Store, seconds: float) -> None:
    folder, model, position, device = loop.folder, loop.model, loop.position, loop.team.device
    draw_curves(folder, position.history)
    write_card(folder, model, store, loop.recipe, position, devices.describe(device))
    model.info.finished = datetime.now(UTC).isoformat(timespec="milliseconds")
    model.info.write(folder)

    best = load_model(folder, device)
    rows = np.random.default_rng(0).permutation(len(loop.validator.sources[0]))[:EXAMPLES]
    for index in range(len(best.info.directions)):
        sources = [loop.validator.sources[index][row] for row in rows]
        for row, source, found in zip(
            rows, sources, search_sentences(best, index, sources, SearchSettings()), strict=True
        ):
            reference = loop.validator.sides[1 - index][row]
            say(f"\n  source:    {source}\n  reference: {reference}\n  output:    {found[0].text}")
    if loop.exhausted:
        say(f"\nStopped early: neither loss nor BLEU improved in {loop.recipe.patience} validations.")
    scores = ", ".join(f"{direction} {bleu:.2f}" for direction, bleu in best.info.validation_bleu.items())
    say(f"\nFinished in {duration(seconds)}. Best validation BLEU (greedy), at step {position.best_step:,}: {scores}")
    if peak := devices.peak_memory(device):
        say(f"Peak GPU memory: {peak:.1f} GiB")
    say(f"The model, {METRICS} and {CURVES} are in {folder}")
