"""Choosing the settings that the user left open, from the size of the corpus and the measured speed of the device."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from mt.errors import UserError
from mt.model.config import Architecture
from mt.training.options import SHAPE
from mt.training.recipe import Recipe

SMALL_CORPUS = 2_000_000  # target tokens in an epoch; Multi30k has 450,000
DEFAULT_EPOCHS, FINE_TUNING_EPOCHS, MOST_EPOCHS = 40, 10, 200
FEWEST_STEPS_IN_AN_EPOCH, SMALLEST_BATCH = 40, 256
REPLAY_SHARE = 0.4
SHORT_RUN = 3000  # steps
FEWEST_STEPS_FOR_DECAY, STEPS_AT_FULL_DECAY = 600, 1800  # a longer run gets less, since decay adds up over the steps
LARGE_VOCABULARY, OUTPUT_SAMPLES = 16_000, 2048  # pieces


class Scale(NamedTuple):
    """A size of model, its batch, and how many target tokens it needs to do better than the next smaller one."""

    size: str
    batch_tokens: int
    corpus_tokens: float  # in an epoch
    run_tokens: float  # in the whole run


SCALES = [
    Scale("tiny", 2400, corpus_tokens=0, run_tokens=0),
    Scale("small", 2400, corpus_tokens=100_000, run_tokens=600_000),
    Scale("medium", 8192, corpus_tokens=SMALL_CORPUS, run_tokens=80e6),
    Scale("base", 25_000, corpus_tokens=40e6, run_tokens=300e6),
]

# How many target tokens a recipe would get through in its `max_minutes`. It takes a few steps to find out.
Timing = Callable[[Recipe], float]


def fit_recipe(
    given: dict[str, Any],
    source_tokens: list[int],
    device: str,
    base: Architecture | None = None,
    vocab_size: int = 0,
    timing: Timing = lambda _: math.inf,
) -> Recipe:
    """The recipe with the `given` settings, and the rest chosen for sources of so many target tokens each.

    `base` is the architecture of the model to fine-tune. `timing` is called only if the run has a time limit.
    """
    given = {"weights": (1.0,) * len(source_tokens)} | given
    tokens = _epoch_tokens(Recipe(**given), source_tokens)
    sampled = device == "cpu" and vocab_size >= LARGE_VOCABULARY and not given.get("exact")
    settings = {
        "sorted_batches": device != "cpu",
        "output_samples": OUTPUT_SAMPLES if sampled else 0,
        **_limits(given, tokens, fine_tuning=bool(base)),
        **given,
    }

    def tokens_in_time(recipe: Recipe) -> float:
        return timing(recipe) if recipe.max_minutes else math.inf

    scales = [scale for scale in SCALES if scale.corpus_tokens <= tokens]
    if device != "cuda" and ("epochs" in given or "max_steps" in given or given.keys() & SHAPE.keys()):
        scales = scales[:2]  # no timing will hold the model to what this device can train
    if base or given.keys() & SHAPE.keys():  # in an experiment with the shape, the rest of it must not vary by chance
        settings.setdefault("size", scales[-1].size)
    recipe = _largest_in_time(scales, settings, tokens, tokens_in_time)
    epochs = min(
        recipe.epochs or math.inf,
        (recipe.max_steps or math.inf) * recipe.batch_tokens / tokens,
        tokens_in_time(recipe) / tokens,
    )
    if base:
        fitted = _fine_tuning_settings(recipe, base, epochs)
    else:
        steps = epochs * tokens / recipe.batch_tokens
        fitted = _regularisation(recipe, epochs, steps, given) | _rates(recipe, epochs, steps)
    return replace(recipe, **{name: value for name, value in fitted.items() if name not in given})


def _epoch_tokens(recipe: Recipe, source_tokens: list[int]) -> float:
    total = 0.0
    for option, weights in zip(("--weights", "--reverse-weights"), recipe.uses, strict=False):
        if len(weights) != len(source_tokens):
            raise UserError(f"There are {len(weights)} {option} for {len(source_tokens)} of --data: give one for each.")
        if not (tokens := sum(count * weight for count, weight in zip(source_tokens, weights, strict=True))):
            raise UserError(f"These {option} leave nothing to train on: give a source with pairs a weight above 0.")
        total += tokens
    return total


def _limits(given: dict[str, Any], tokens: float, fine_tuning: bool) -> dict[str, Any]:
    """A run that is bounded in steps or epochs gets no time limit of ours, so that it can be repeated exactly."""
    if "epochs" in given or "max_steps" in given:
        return {}
    if "max_minutes" in given:
        return {"epochs": MOST_EPOCHS}
    if fine_tuning:
        return {"epochs": FINE_TUNING_EPOCHS, "max_minutes": 10.0}
    return {"epochs": DEFAULT_EPOCHS, "max_minutes": 18.0 if tokens < SMALL_CORPUS else 60.0}


def _largest_in_time(scales: list[Scale], settings: dict[str, Any], tokens: float, tokens_in_time: Timing) -> Recipe:
    """The recipe at the largest scale that would get through the tokens that it needs. Timing starts from `small`."""

    def at(scale: Scale) -> Recipe:
        batch_tokens = min(scale.batch_tokens, max(SMALLEST_BATCH, int(tokens // FEWEST_STEPS_IN_AN_EPOCH)))
        return replace(Recipe(scale.size, batch_tokens=batch_tokens), **settings)

    chosen = at(scales[0])
    for scale in scales[1:]:
        larger = at(scale)
        if larger == chosen:
            continue
        if scale.size != "small":
            # Its steps can be no quicker than the smaller model's, which often rules it out without timing it.
            most_steps = tokens_in_time(chosen) / chosen.batch_tokens
            if most_steps * larger.batch_tokens < scale.run_tokens:
                break
        if tokens_in_time(larger) < scale.run_tokens:
            break
        chosen = larger
    return chosen


def _regularisation(recipe: Recipe, epochs: float, steps: float, given: dict[str, Any]) -> dict[str, Any]:
    """The more often a run sees each pair, the more it would overfit."""
    is_usual = not (recipe.has_pretrained_embeddings or _needs_a_low_rate(recipe, recipe.architecture))
    if is_usual and 6 <= epochs < 14 and FEWEST_STEPS_FOR_DECAY <= steps <= 2 * STEPS_AT_FULL_DECAY:
        # In a short run over a small corpus, strong decay does a part of dropout's work, and slows learning less.
        return {"dropout": 0.15, "weight_decay": min(1.0, STEPS_AT_FULL_DECAY / steps)}

    dropout = next(share for fewest, share in ((14, 0.3), (6, 0.2), (3, 0.1), (0, 0.0)) if epochs >= fewest)
    is_long = epochs >= 30 and recipe.size != "tiny" and given.get("dropout") != 0
    consistency = given.get("consistency", 1.5 if is_long else 0.0)
    if consistency:  # it needs dropout, and does a part of dropout's work
        dropout = min(max(dropout, 0.1), 0.3 if epochs >= 60 else 0.25)
    return {"dropout": dropout, "consistency": consistency}


def _peak_rate(recipe: Recipe, shape: Architecture) -> float:
    rate = 3e-3 * min(1, math.sqrt(256 / shape.width))
    return rate / 3 if _needs_a_low_rate(recipe, shape) else rate


def _needs_a_low_rate(recipe: Recipe, shape: Architecture) -> bool:
    return recipe.optimiser == "adamw" or shape.norm == "post"


def _rates(recipe: Recipe, epochs: float, steps: float) -> dict[str, Any]:
    """A run of few epochs gains from higher rates. Over more epochs, they overfit rare words."""
    rate = _peak_rate(recipe, recipe.architecture)
    if epochs >= 3 or recipe.has_pretrained_embeddings or _needs_a_low_rate(recipe, recipe.architecture):
        return {"learning_rate": rate}
    return {"learning_rate": rate * (5 / 3) if steps < SHORT_RUN else rate, "embedding_pace": 3.0}


def _fine_tuning_settings(recipe: Recipe, base: Architecture, epochs: float) -> dict[str, Any]:
    """Small steps keep what the model knows. The larger it is, the more it has to lose."""
    rate = _peak_rate(recipe, base) * (min(1, 256 / base.width) ** 2 / 3)
    return {
        "dropout": 0.1 if epochs >= 3 or recipe.consistency else 0.0,
        "fine_tunes": True,
        "learning_rate": rate,
        "replay": REPLAY_SHARE if recipe.max_forgetting < 100 else 0.0,
    }
