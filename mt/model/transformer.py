"""The encoder-decoder Transformer that training, search and imported weights all use."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mt.model.config import ModelConfig
from mt.model.layers import DecoderLayer, Dropout, Embed, EncoderLayer, KeyValueCache
from mt.model.packing import AttentionLayout, Tokens, to_device


class OutputLayer(NamedTuple):
    """The output projection, cut to the pieces that one direction may write."""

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
        self.embed = Embed()
        self.dropout = Dropout(dropout)
        self.encoder = nn.ModuleList(EncoderLayer(shape, dropout) for _ in range(shape.encoder_layers))
        self.decoder: Any = nn.ModuleList(DecoderLayer(shape, dropout) for _ in range(shape.decoder_layers))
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
            if isinstance(module, nn.Linear):
                nn.init.zeros_(module.bias)

    @property
    def device(self) -> torch.device:
        return self.output_bias.device

    @property
    def tables(self) -> list[Tensor]:
        """The source's embeddings, the target's, and the output layer's."""
        return (list(self.embeddings) * 3)[:3]

    def encode(self, source: Tokens) -> list[Tensor]:
        """The memory: the source's keys and values for each decoder layer, (tokens, 2 * width)."""
        states, layout = (
            self.dropout(self.embed(self.tables[0], source.ids, source.positions)),
            source.seen_from(source),
        )
        for layer in self.encoder:
            states = layer(states, layout)
        states = self.encoder_norm(states)
        return [layer.cross_attention.layer.key_value(states) for layer in self.decoder]

    def decode(
        self,
        ids: np.ndarray,
        positions: np.ndarray,
        own: AttentionLayout,
        memory: Sequence[Tensor],
        source: AttentionLayout,
        caches: Sequence[KeyValueCache] = (),
    ) -> Tensor:
        """(tokens, width). `own` is what they see of each other and of the caches; `source`, of the memory."""
        states = self.dropout(self.embed(self.tables[1], ids, positions))
        for index, layer in enumerate(self.decoder):
            states = layer(states, own, caches[index] if caches else None, memory[index], source)
        return self.decoder_norm(states)

    def forward(self, source: Tokens, target: Tokens) -> Tensor:
        own = target.seen_from(target, causal=True)
        return self.decode(target.ids, target.positions, own, self.encode(source), source.seen_from(target))

    def pieces(self, direction: int) -> np.ndarray:
        """The ids that this direction may write, ascending."""
        return np.flatnonzero(self.output_mask[direction].cpu().numpy())

    def output_layer(self, pieces: np.ndarray) -> OutputLayer:
        ids = to_device(pieces, self.device)
        return OutputLayer(self.tables[2].index_select(0, ids), self.output_bias[ids])
