"""The sizes and options that define a Transformer."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Architecture:
    encoder_layers: int = 6
    decoder_layers: int = 6
    width: int = 512
    heads: int = 8
    feed_forward: int = 2048
    norm: Literal["pre", "post"] = "pre"  # transformers' Pegasus is pre-norm, its Marian post-norm
    activation: Literal["relu", "gelu", "swish"] = "relu"
    positions: Literal["sinusoidal", "learned", "none"] = "sinusoidal"
    tied_embeddings: bool = True  # one matrix for the source, the target and the output layer

    def __post_init__(self) -> None:
        sizes = (self.encoder_layers, self.decoder_layers, self.width, self.heads, self.feed_forward)
        if min(sizes) < 1 or self.width % self.heads or self.width % 2 or self.norm not in ("pre", "post"):
            raise ValueError(f"no Transformer has the shape {self}")


# The decoder runs once for each output token, so the small sizes put their depth in the encoder.
SIZES = {
    "tiny": Architecture(2, 2, 128, 4, 512),
    "small": Architecture(4, 2, 256, 4, 1024),
    "medium": Architecture(6, 3, 384, 6, 1536),
    "base": Architecture(6, 6, 512, 8, 2048),
    "big": Architecture(6, 6, 1024, 16, 4096),
}


@dataclass(frozen=True)
class ModelConfig:
    vocab_size: int
    pad_id: int
    end_id: int
    start_ids: tuple[int, ...]  # the decoder's first input, one for each direction that the model holds
    architecture: Architecture = field(default_factory=Architecture)

    def __post_init__(self) -> None:
        if not all(0 <= index < self.vocab_size for index in (self.end_id, *self.start_ids)):
            raise ValueError(f"{self} names a token that it does not have")
