"""The encoder-decoder Transformer that training, search and imported weights all use."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mt.model.cache import KeyValueCache
from mt.model.config import ModelConfig
from mt.model.layers import DecoderLayer, Embed, EncoderLayer


def padding_mask(source: Tensor, pad_id: int) -> Tensor:
    """(batch, 1, 1, source length): no head and no query may look at padding."""
    return (source != pad_id)[:, None, None, :]


def causal_mask(length: int, device: torch.device) -> Tensor:
    """(length, length): no position may look at a later one. That also hides the target's padding, which comes last."""
    return torch.ones(length, length, dtype=torch.bool, device=device).tril()


class OutputLayer(NamedTuple):
    """Section 3.4: the linear layer before the softmax, cut to some of the pieces."""

    weight: Tensor  # (pieces, width)
    bias: Tensor  # (pieces,)

    def __call__(self, states: Tensor) -> Tensor:
        return nn.functional.linear(states, self.weight, self.bias)


class Transformer(nn.Module):
    output_mask: Tensor
    output_bias: Tensor

    def __init__(self, config: ModelConfig, dropout: float = 0.0) -> None:
        super().__init__()
        self.config = config
        shape = config.architecture
        self.embeddings = nn.ParameterList(  # source, target and output; or one for all three
            torch.empty(config.vocab_size, shape.width) for _ in range(1 if shape.tied_embeddings else 3)
        )
        self.embed = Embed(shape)
        self.dropout = nn.Dropout(dropout)
        self.encoder = nn.ModuleList(EncoderLayer(shape, dropout) for _ in range(shape.encoder_layers))
        self.decoder = nn.ModuleList(DecoderLayer(shape, dropout) for _ in range(shape.decoder_layers))
        self.encoder_norm = nn.LayerNorm(shape.width) if shape.norm == "pre" else nn.Identity()
        self.decoder_norm = nn.LayerNorm(shape.width) if shape.norm == "pre" else nn.Identity()
        # Training scores only the pieces of the target language. The others' logits mean nothing, so the mask
        # is saved with the weights.
        self.register_buffer("output_mask", torch.ones(len(config.start_ids), config.vocab_size, dtype=torch.bool))
        self.register_buffer("output_bias", torch.zeros(config.vocab_size))
        self._initialise()

    def _initialise(self) -> None:
        for embedding in self.embeddings:
            nn.init.normal_(embedding, std=self.config.architecture.width**-0.5)
        for module in self.modules():
            if isinstance(module, nn.Linear) and module.bias is not None:
                nn.init.zeros_(module.bias)

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        """From padded ids, (batch, source length) and (batch, target length), to (batch, target length, width)."""
        source_mask = padding_mask(source, self.config.pad_id)
        target_mask = causal_mask(target.size(1), target.device)
        memory = self.encode(source, source_mask)
        return self.decode(target, target_mask, memory, source_mask)

    def encode(self, source: Tensor, source_mask: Tensor) -> Tensor:
        """The memory: (batch, source length, width)."""
        states = self.dropout(self.embed(self.tables[0], source))
        for layer in self.encoder:
            states = layer(states, source_mask)
        return self.encoder_norm(states)

    def decode(
        self,
        target: Tensor,
        target_mask: Tensor,
        memory: Tensor,
        source_mask: Tensor,
        caches: Sequence[KeyValueCache] | None = None,
        first_position: int = 0,
    ) -> Tensor:
        """(batch, target length, width). In a search, `target` is the newest token, and `caches` have the others."""
        states = self.dropout(self.embed(self.tables[1], target, first_position))
        for index, layer in enumerate(self.decoder):
            states = layer(states, target_mask, memory, source_mask, caches[index] if caches else None)
        return self.decoder_norm(states)

    def pieces(self, direction_index: int) -> Tensor:
        """The ids that this direction may write, ascending."""
        return self.output_mask[direction_index].nonzero().flatten()

    def output_layer(self, pieces: Tensor, offsets: Tensor | float = 0.0) -> OutputLayer:
        """It turns the decoder's states into the logits of these pieces, with `offsets` added."""
        return OutputLayer(self.tables[2].index_select(0, pieces), self.output_bias[pieces] + offsets)

    @property
    def tables(self) -> list[Tensor]:
        """The source's embeddings, the target's, and the output layer's."""
        if len(self.embeddings) == 1:
            return [self.embeddings[0], self.embeddings[0], self.embeddings[0]]
        return list(self.embeddings)

    @property
    def device(self) -> torch.device:
        return self.output_bias.device
