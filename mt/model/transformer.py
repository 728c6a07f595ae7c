"""The encoder-decoder Transformer that training, search and imported weights all use."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mt.model.config import ModelConfig
from mt.model.layers import CrossAttention, DecoderLayer, Dropout, EncoderLayer, KeyValueCache, positional_encoding


class Memory(NamedTuple):
    """The encoded source, as the decoder reads it."""

    keys_values: list[Tensor]  # for each decoder layer: (2, sentences, heads, source length, head width)
    padding_mask: Tensor  # (sentences, 1, 1, source length)

    def select(self, sentences: Tensor) -> "Memory":
        return Memory([layer[:, sentences] for layer in self.keys_values], self.padding_mask[sentences])


class OutputLayer(NamedTuple):
    """The output projection, cut to the pieces that one direction may write."""

    ids: Tensor  # (pieces,): the vocabulary id of each row, ascending
    weight: Tensor  # (pieces, width)
    bias: Tensor  # (pieces,)

    def logits(self, states: Tensor) -> Tensor:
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
        self.dropout = Dropout(dropout)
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
            if isinstance(module, nn.Linear):
                nn.init.zeros_(module.bias)

    @property
    def device(self) -> torch.device:
        return self.output_bias.device

    def embed(self, ids: Tensor, table: Tensor, start: int = 0) -> Tensor:
        """(batch, length) -> (batch, length, width), in autocast's precision, which the whole stack then keeps."""
        width = table.size(1)
        positions = positional_encoding(start, ids.size(1), width, ids.device)
        states = positions.add(nn.functional.embedding(ids, table), alpha=math.sqrt(width))
        if torch.is_autocast_enabled(ids.device.type):
            states = states.to(torch.get_autocast_dtype(ids.device.type))
        return self.dropout(states)

    def encode(self, source: Tensor) -> Memory:
        """source: (sentences, length), padded on the right."""
        states = self.embed(source, self.embeddings[0])
        padding_mask = torch.where(source == self.config.pad_id, -math.inf, 0.0).to(states.dtype)[:, None, None]
        for layer in self.encoder:
            states = layer(states, padding_mask)
        states = self.encoder_norm(states)
        readers = (module for module in self.decoder.modules() if isinstance(module, CrossAttention))
        return Memory([reader.keys_values(states) for reader in readers], padding_mask)

    def decode(self, target: Tensor, memory: Memory, caches: Sequence[KeyValueCache] = ()) -> Tensor:
        """target: (rows, length), the positions after those in the caches. Returns (rows, length, width).

        Padding is on the right, so the causal mask already hides it from every real position.
        """
        start, length = caches[0].length if caches else 0, target.size(1)
        states = self.embed(target, self.embeddings[len(self.embeddings) // 2], start)
        causal_mask = states.new_full((length, start + length), -math.inf).triu(start + 1) if length > 1 else None
        for index, layer in enumerate(self.decoder):
            cache = caches[index] if caches else None
            states = layer(states, causal_mask, cache, memory.keys_values[index], memory.padding_mask)
        return self.decoder_norm(states)

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        return self.decode(target, self.encode(source))

    def output_layer(self, direction: int) -> OutputLayer:
        ids = self.output_mask[direction].nonzero().squeeze(1)
        return OutputLayer(ids, nn.functional.embedding(ids, self.embeddings[-1]), self.output_bias[ids])
