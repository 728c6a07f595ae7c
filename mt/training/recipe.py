"""The settings of a run, and its schedule of learning rates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

from mt.errors import UserError
from mt.model.config import SIZES, Architecture

PLATEAU_PATIENCE = 3  # validations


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
    transfer: str | None = None  # the model of another pair that the layers start from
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
    fine_tunes: bool = False  # whether all the weights start from a trained model's
    warm_up: float = 0.1  # the share of the run in which the learning rate rises; it then falls to zero
    schedule: Literal["linear", "noam", "plateau"] = "linear"
    warm_up_batches: int = 0  # of the noam schedule
    batch_tokens: int = 2400
    sorted_batches: bool = True  # mixed lengths learn more in a step, but a GPU pads them for attention
    batch_sentences: int | None = None  # in place of tokens
    accumulate: int = 1  # so many batches of sentences make an update
    replay: float = 0.0  # fine-tuning adds about this share of a batch from what the base writes
    max_forgetting: float = 9.0  # the BLEU on the built-in everyday sentences that fine-tuning may cost
    seed: int = 1
    # The run ends at whichever of these three comes first, and the schedule plans for that.
    epochs: int | None = None
    max_steps: int | None = None
    max_minutes: float | None = None
    validate_every: int | None = None  # steps; otherwise up to twenty times in the run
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
    def views(self) -> int:
        """How often a step sends each pair through the model, each time under other dropout."""
        return 2 if self.consistency else 1

    @property
    def has_pretrained_embeddings(self) -> bool:
        return bool(self.embeddings or self.transfer or self.fine_tunes)

    @property
    def uses(self) -> list[tuple[float, ...]]:
        """The sources' weights in each direction."""
        return [self.weights, self.reverse_weights or self.weights] if self.both_directions else [self.weights]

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
        waited = 0 if loss < best else waited + 1
        best = min(best, loss)
        if waited > PLATEAU_PATIENCE:
            count, waited = count + 1, 0
    return count


def options_of(kind: type, options: dict[str, Any]) -> dict[str, Any]:
    """The options that are fields of this dataclass."""
    values = {field.name: options[field.name] for field in fields(kind) if field.name in options}
    return {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}
