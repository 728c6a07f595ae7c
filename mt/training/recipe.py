"""How to train, and the defaults that follow from the corpus and the device."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from mt.errors import UserError
from mt.model.config import SIZES, Architecture

# Rough target tokens a second for the small model. They only guide the defaults, never the run's length.
TYPICAL_SPEED = {"cpu": 16_000, "mps": 20_000, "cuda": 100_000}
SMALL_CORPUS, LARGE_CORPUS = 2_000_000, 40_000_000  # tokens in an epoch; Multi30k has 450,000
SHORT_RUN = 3000  # steps
PLATEAU_PATIENCE = 3  # validations
DEFAULT_EPOCHS, FINE_TUNING_EPOCHS, MOST_EPOCHS = 40, 10, 200


@dataclass(frozen=True)
class Recipe:
    # The model. None of this applies when fine-tuning.
    size: str = "small"
    layers: tuple[int, int] | None = None  # of the encoder and the decoder; these four overrule the size
    width: int | None = None
    heads: int | None = None
    feed_forward: int | None = None
    positions: Literal["sinusoidal", "learned", "none"] = "sinusoidal"
    embeddings: str | None = None  # the pretrained encoder that the embedding table starts from
    norm: Literal["pre", "post"] = "pre"
    tied_embeddings: bool = True

    both_directions: bool = False
    weights: tuple[float, ...] = ()  # for each source, how often an epoch uses each of its pairs
    reverse_weights: tuple[float, ...] = ()  # the same for the reverse direction, if they differ
    dropout: float = 0.1
    label_smoothing: float = 0.1
    consistency: float = 0.0  # if not 0, each pair goes through twice, and the two predictions are drawn together
    source_noise: float = 0.0  # the share of the sources that lose their capitals or punctuation
    output_samples: int = 0  # if not 0, a step scores its own target pieces and about so many others, not all
    exact: bool = False  # plain torch in float32, with no kernels
    precision: str | None = None  # otherwise the device's fastest
    optimiser: str = "muon"
    betas: tuple[float, float] = (0.9, 0.98)  # AdamW's, as is epsilon
    epsilon: float = 1e-8
    clip_norm: float | None = 1.0
    learning_rate: float = 3e-3
    embedding_pace: float = 1.0  # times the learning rate
    weight_decay: float = 0.1
    warm_up: float = 0.1  # the share of the run in which the learning rate rises; it then falls to zero
    schedule: Literal["linear", "noam", "plateau"] = "linear"
    warm_up_batches: int = 0  # of the noam schedule
    batch_tokens: int = 2400
    sorted_batches: bool = True  # mixed lengths learn more in a step, but a GPU pads them for attention
    batch_sentences: int | None = None  # in place of tokens
    accumulate: int = 1  # so many batches of sentences make an update
    seed: int = 1
    # The run ends at whichever of these three comes first, and the schedule plans for that.
    epochs: int | None = None
    max_steps: int | None = None
    max_minutes: float | None = None
    validate_every: int | None = None  # steps; otherwise twenty times in the run
    patience: int = 6  # validations in a row without a better loss or BLEU
    save_every: int | None = None  # steps; otherwise every two minutes
    keep_epochs: bool = False  # validate after each epoch alone, and keep its model

    @property
    def architecture(self) -> Architecture:
        preset = SIZES[self.size]
        encoder_layers, decoder_layers = self.layers or (preset.encoder_layers, preset.decoder_layers)
        width, heads = self.width or preset.width, self.heads or preset.heads
        if width % heads or width % 2:
            raise UserError(
                f"A width of {width} does not suit {heads} heads: give an even --width that --heads divides."
            )
        return Architecture(
            encoder_layers,
            decoder_layers,
            width,
            heads,
            self.feed_forward or 4 * width,
            norm=self.norm,
            positions=self.positions,
            tied_embeddings=self.tied_embeddings,
        )

    @property
    def uses(self) -> list[tuple[float, ...]]:
        """The sources' weights in each direction."""
        return [self.weights, self.reverse_weights or self.weights][: 1 + self.both_directions]

    def learning_rate_at(self, progress: float, step: int = 0, validation_losses: Sequence[float] = ()) -> float:
        if self.schedule == "noam":
            warmed = max(1, step * self.accumulate) / self.warm_up_batches
            return self.learning_rate * min(warmed, warmed**-0.5)
        if self.schedule == "plateau":
            return self.learning_rate / 10 ** _plateaus(validation_losses)
        if progress < self.warm_up:
            return self.learning_rate * progress / self.warm_up
        return self.learning_rate * max(0.0, (1 - progress) / (1 - self.warm_up))


def _plateaus(losses: Sequence[float]) -> int:
    count, waited, best = 0, 0, math.inf
    for loss in losses:
        waited, best = 0 if loss < best else waited + 1, min(best, loss)
        if waited > PLATEAU_PATIENCE:
            count, waited = count + 1, 0
    return count


def options_of(kind: type, options: dict[str, Any]) -> dict[str, Any]:
    """The options that are fields of this dataclass."""
    values = {field.name: options[field.name] for field in fields(kind) if field.name in options}
    return {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}


def fit_recipe(
    given: dict[str, Any], source_tokens: list[int], device: str, base: Architecture | None = None
) -> Recipe:
    """The recipe with the `given` settings, and the rest chosen for sources of so many target tokens each.

    `base` is the architecture of the model to fine-tune.
    """
    given = {"weights": (1.0,) * len(source_tokens)} | given
    tokens = _epoch_tokens(Recipe(**given), source_tokens)
    if given.get("consistency") and given.get("dropout") == 0:
        raise UserError("--consistency compares two passes under dropout: give --dropout above 0, or leave it out.")
    size = given.get("size") or _size(tokens, device)
    recipe = Recipe(size, batch_tokens=_batch_tokens(tokens, device), **_limits(given, tokens, bool(base)))
    recipe = replace(recipe, **given)
    shape = base or recipe.architecture
    epochs = _likely_epochs(recipe, shape, tokens, device)
    fitted: dict[str, Any] = {"sorted_batches": device != "cpu"}
    # The more often the run will see each pair, the more it must be held back from learning them by heart.
    fitted["dropout"] = 0.3 if epochs >= 14 else 0.2 if epochs >= 6 else 0.1 if epochs >= 3 else 0.0
    long = epochs >= 30 and recipe.size != "tiny" and given.get("dropout") != 0 and not base
    fitted["consistency"] = given.get("consistency", 1.5 if long else 0.0)
    if fitted["consistency"]:  # it needs dropout, and does a part of dropout's work
        fitted["dropout"] = min(max(fitted["dropout"], 0.1), 0.3 if epochs >= 60 else 0.25)
    fitted["learning_rate"] = 3e-3 * min(1, math.sqrt(256 / shape.width))
    if recipe.optimiser == "adamw" or shape.norm == "post":
        fitted["learning_rate"] /= 3
    elif not (base or recipe.embeddings) and epochs < 3:  # over more epochs, a higher rate overfits rare words
        fitted["embedding_pace"] = 3.0
        fitted["learning_rate"] *= 5 / 3 if epochs * tokens / recipe.batch_tokens < SHORT_RUN else 1
    if base:  # small steps keep what the model knows; the larger it is, the more it has to lose
        fitted["learning_rate"] *= min(1, 256 / shape.width) ** 2 / 3
        fitted["dropout"] = 0.1
    return replace(recipe, **{name: value for name, value in fitted.items() if name not in given})


def _epoch_tokens(recipe: Recipe, source_tokens: list[int]) -> float:
    if recipe.reverse_weights and not recipe.both_directions:
        raise UserError("--reverse-weights are for a model of both directions: add --both-directions.")
    total = 0.0
    for option, weights in zip(("--weights", "--reverse-weights"), recipe.uses, strict=False):
        if len(weights) != len(source_tokens):
            raise UserError(f"There are {len(weights)} {option} for {len(source_tokens)} of --data: give one for each.")
        if not (tokens := sum(count * weight for count, weight in zip(source_tokens, weights, strict=True))):
            raise UserError(f"These {option} leave nothing to train on: give a source with pairs a weight above 0.")
        total += tokens
    return total


def _size(tokens: float, device: str) -> str:
    if tokens < 100_000:
        return "tiny"
    if device != "cuda" or tokens < SMALL_CORPUS:
        return "small"
    return "medium" if tokens < LARGE_CORPUS else "base"


def _batch_tokens(tokens: float, device: str) -> int:
    """As many as keep the device busy, while an epoch still has some dozens of updates."""
    most = 2400 if device != "cuda" or tokens < SMALL_CORPUS else 8192 if tokens < LARGE_CORPUS else 25_000
    return int(min(most, max(256, tokens // 40)))


def _limits(given: dict[str, Any], tokens: float, fine_tuning: bool) -> dict[str, Any]:
    """A run that is bounded in steps or epochs gets no time limit of ours, so that it can be repeated exactly."""
    if "epochs" in given or "max_steps" in given:
        return {}
    if "max_minutes" in given:
        return {"epochs": MOST_EPOCHS}
    if fine_tuning:
        return {"epochs": FINE_TUNING_EPOCHS, "max_minutes": 10.0}
    return {"epochs": DEFAULT_EPOCHS, "max_minutes": 18.0 if tokens < SMALL_CORPUS else 60.0}


def _likely_epochs(recipe: Recipe, shape: Architecture, tokens: float, device: str) -> float:
    small = SIZES["small"]
    cost = (shape.width / small.width) ** 2 * (shape.encoder_layers + shape.decoder_layers) / 6
    return min(
        recipe.epochs or math.inf,
        (recipe.max_steps or math.inf) * recipe.batch_tokens / tokens,
        (recipe.max_minutes or math.inf) * 60 * TYPICAL_SPEED[device] / cost / tokens,
    )
