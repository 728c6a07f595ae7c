"""The parts of "Attention Is All You Need" (Vaswani et al. 2017), in the paper's order.

States are (tokens, width). The modules that hold others only add and slice, so that `mt.kernels` can replace the
innermost ones and run the same code.
"""

import math
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mt.model.config import Architecture
from mt.model.packing import AttentionLayout, to_device

ACTIVATIONS = {"relu": nn.ReLU, "gelu": nn.GELU, "swish": nn.SiLU}


class Attention(nn.Module):
    """Scaled dot-product attention, in several heads."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.heads, self.head_width = shape.heads, shape.width // shape.heads

    def forward(self, queries: Tensor, keys_values: Tensor, layout: AttentionLayout) -> Tensor:
        """queries: (queries, width); keys_values: (keys, 2 * width). Returns (queries, width)."""
        query_rows, key_rows, visible, real = layout.padded(queries.device)
        keys, values = self.split_heads(keys_values, key_rows).chunk(2, dim=1)
        mixed = functional.scaled_dot_product_attention(self.split_heads(queries, query_rows), keys, values, visible)
        return mixed.transpose(1, 2).reshape(-1, queries.size(1)).index_select(0, real)

    def split_heads(self, states: Tensor, rows: Tensor) -> Tensor:
        """These (groups, length) rows, as (groups, heads, length, head width)."""
        return states.index_select(0, rows.flatten()).view(*rows.shape, -1, self.head_width).transpose(1, 2)


class KeyValueCache:
    """The keys and values that one self-attention layer has made so far. A `AttentionLayout` says whose each row is."""

    def __init__(self) -> None:
        self.length = 0
        self.stored: Any = ()

    def extend(self, keys_values: Any) -> Any:
        """Store the new rows, and return them after all earlier ones."""
        start, self.length = self.length, self.length + len(keys_values)
        if self.length > len(self.stored):
            shape, earlier = (4 * self.length + 64, keys_values.shape[1]), self.stored
            self.stored = keys_values.new_empty(shape) if torch.is_tensor(keys_values) else np.empty(shape, np.float32)
            if start:
                self.stored[:start] = earlier[:start]
        self.stored[start : self.length] = keys_values
        return self.stored


class SelfAttention(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.width = shape.width
        self.query_key_value = nn.Linear(shape.width, 3 * shape.width)
        self.attention = Attention(shape)
        self.output = nn.Linear(shape.width, shape.width)

    def forward(self, states: Tensor, layout: AttentionLayout, cache: KeyValueCache | None = None) -> Tensor:
        projected = self.query_key_value(states)
        if isinstance(projected, Tensor):  # the backward pass of slices would fill two matrices with zeros
            queries, keys_values = projected.split([self.width, 2 * self.width], dim=1)
        else:
            queries, keys_values = projected[:, : self.width], projected[:, self.width :]
        return self.output(self.attention(queries, cache.extend(keys_values) if cache else keys_values, layout))


class CrossAttention(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.query = nn.Linear(shape.width, shape.width)
        self.key_value = nn.Linear(shape.width, 2 * shape.width)  # applied once, when the source is encoded
        self.attention = Attention(shape)
        self.output = nn.Linear(shape.width, shape.width)

    def forward(self, states: Tensor, keys_values: Tensor, layout: AttentionLayout) -> Tensor:
        return self.output(self.attention(self.query(states), keys_values, layout))


class FeedForward(nn.Sequential):
    def __init__(self, shape: Architecture) -> None:
        widen, narrow = nn.Linear(shape.width, shape.feed_forward), nn.Linear(shape.feed_forward, shape.width)
        super().__init__(widen, ACTIVATIONS[shape.activation](), narrow)


class Embed(nn.Module):
    def forward(self, table: Tensor, ids: np.ndarray, positions: np.ndarray) -> Tensor:
        """(tokens, width), in autocast's precision, which the whole stack then keeps."""
        width, device = table.size(1), table.device
        encoded = positional_encoding(int(positions.max()).bit_length(), width, device)[to_device(positions, device)]
        states = encoded.add(functional.embedding(to_device(ids, device), table), alpha=math.sqrt(width))
        if torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type):
            return states.to(torch.get_autocast_dtype(device.type))
        return states


@cache
@torch.inference_mode(False)
def positional_encoding(bits: int, width: int, device: torch.device) -> Tensor:
    """(2 ** bits, width): all the sines, then all the cosines, as Marian and Pegasus lay them out."""
    angles = np.arange(2**bits)[:, None] * 10000 ** -(np.arange(0, width, 2) / width)
    return to_device(np.hstack([np.sin(angles), np.cos(angles)], dtype=np.float32), device)


class Dropout(nn.Dropout):
    def forward(self, states: Tensor, residual: Tensor | None = None) -> Tensor:
        dropped = super().forward(states)
        return dropped if residual is None else residual + dropped


class Residual(nn.Module):
    """A sub-layer with its dropout, residual connection and layer normalisation."""

    def __init__(self, layer: nn.Module, shape: Architecture, dropout: float) -> None:
        super().__init__()
        self.layer = layer
        self.norm = nn.LayerNorm(shape.width)
        self.dropout = Dropout(dropout)
        self.pre_norm = shape.norm == "pre"

    def forward(self, states: Tensor, *arguments: object) -> Tensor:
        if self.pre_norm:
            return self.dropout(self.layer(self.norm(states), *arguments), states)
        return self.norm(self.dropout(self.layer(states, *arguments), states))


class EncoderLayer(nn.Module):
    def __init__(self, shape: Architecture, dropout: float) -> None:
        super().__init__()
        self.self_attention = Residual(SelfAttention(shape), shape, dropout)
        self.feed_forward = Residual(FeedForward(shape), shape, dropout)

    def forward(self, states: Tensor, layout: AttentionLayout) -> Tensor:
        return self.feed_forward(self.self_attention(states, layout))


class DecoderLayer(nn.Module):
    def __init__(self, shape: Architecture, dropout: float) -> None:
        super().__init__()
        self.self_attention = Residual(SelfAttention(shape), shape, dropout)
        self.cross_attention = Residual(CrossAttention(shape), shape, dropout)
        self.feed_forward = Residual(FeedForward(shape), shape, dropout)

    def forward(
        self, states: Tensor, own: AttentionLayout, cache: KeyValueCache | None, memory: Tensor, source: AttentionLayout
    ) -> Tensor:
        return self.feed_forward(self.cross_attention(self.self_attention(states, own, cache), memory, source))
