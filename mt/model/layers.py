"""The parts of "Attention Is All You Need" (Vaswani et al. 2017), in the paper's order.

States are (batch, length, width). A mask is True where a query may look at a key.
"""

import math

import torch
from torch import Tensor, nn

from mt.model.cache import KeyValueCache
from mt.model.config import Architecture

ACTIVATIONS = {"relu": nn.ReLU, "gelu": nn.GELU, "swish": nn.SiLU}
LEARNED_POSITIONS = 512  # any later position is encoded as the last of these


class Residual(nn.Module):
    """Section 3.1: a sub-layer with its dropout, residual connection and layer normalisation."""

    def __init__(self, layer: nn.Module, shape: Architecture, dropout: float) -> None:
        super().__init__()
        self.layer = layer
        self.norm = nn.LayerNorm(shape.width)
        self.dropout = nn.Dropout(dropout)
        self.pre_norm = shape.norm == "pre"  # the paper has post-norm; pre-norm trains more steadily

    def forward(self, states: Tensor, *arguments: object) -> Tensor:
        if self.pre_norm:
            return states + self.dropout(self.layer(self.norm(states), *arguments))
        return self.norm(states + self.dropout(self.layer(states, *arguments)))


class EncoderLayer(nn.Module):
    def __init__(self, shape: Architecture, dropout: float) -> None:
        super().__init__()
        self.self_attention = Residual(SelfAttention(shape), shape, dropout)
        self.feed_forward = Residual(FeedForward(shape), shape, dropout)

    def forward(self, states: Tensor, source_mask: Tensor) -> Tensor:
        states = self.self_attention(states, source_mask)
        return self.feed_forward(states)


class DecoderLayer(nn.Module):
    def __init__(self, shape: Architecture, dropout: float) -> None:
        super().__init__()
        self.self_attention = Residual(SelfAttention(shape), shape, dropout)
        self.cross_attention = Residual(CrossAttention(shape), shape, dropout)
        self.feed_forward = Residual(FeedForward(shape), shape, dropout)

    def forward(
        self, states: Tensor, target_mask: Tensor, memory: Tensor, source_mask: Tensor, cache: KeyValueCache | None
    ) -> Tensor:
        states = self.self_attention(states, target_mask, cache)
        states = self.cross_attention(states, memory, source_mask, cache)
        return self.feed_forward(states)


class Attention(nn.Module):
    """Sections 3.2.1 and 3.2.2: softmax(QKᵀ / √d) V, in several heads."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.heads = shape.heads
        self.head_width = shape.width // shape.heads

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
        """queries: (batch, queries, width); keys and values: (batch, keys, width). Returns the queries' shape."""
        mixed = self.weights(queries, keys, mask) @ self.split_heads(values)  # (batch, heads, queries, head width)
        return mixed.transpose(1, 2).flatten(2)

    def weights(self, queries: Tensor, keys: Tensor, mask: Tensor) -> Tensor:
        """(batch, heads, queries, keys): how much each query looks at each key."""
        scores = self.split_heads(queries) @ self.split_heads(keys).transpose(2, 3) / math.sqrt(self.head_width)
        return scores.masked_fill(~mask, -math.inf).softmax(dim=-1)

    def split_heads(self, states: Tensor) -> Tensor:
        """(batch, length, width) as (batch, heads, length, head width)."""
        return states.unflatten(2, (self.heads, self.head_width)).transpose(1, 2)


class SelfAttention(nn.Module):
    """Section 3.2.3: the queries, keys and values all come from the same sentence."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.query_key_value = nn.Linear(shape.width, 3 * shape.width)  # W^Q, W^K and W^V of every head
        self.attention = Attention(shape)
        self.output = nn.Linear(shape.width, shape.width)  # W^O

    def forward(self, states: Tensor, mask: Tensor, cache: KeyValueCache | None = None) -> Tensor:
        queries, keys, values = self.query_key_value(states).chunk(3, dim=-1)
        if cache is not None:
            keys, values = cache.extend(keys, values)
        return self.output(self.attention(queries, keys, values, mask))


class CrossAttention(nn.Module):
    """Section 3.2.3: the queries come from the decoder, and the keys and values from the encoder's output."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.query = nn.Linear(shape.width, shape.width)
        self.key_value = nn.Linear(shape.width, 2 * shape.width)
        self.attention = Attention(shape)
        self.output = nn.Linear(shape.width, shape.width)

    def forward(self, states: Tensor, memory: Tensor, mask: Tensor, cache: KeyValueCache | None = None) -> Tensor:
        projected = self.key_value(memory) if cache is None else cache.project_once(self.key_value, memory)
        keys, values = projected.chunk(2, dim=-1)
        return self.output(self.attention(self.query(states), keys, values, mask))


class FeedForward(nn.Sequential):
    """Section 3.3: max(0, xW₁ + b₁) W₂ + b₂, at each position."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__(
            nn.Linear(shape.width, shape.feed_forward),
            ACTIVATIONS[shape.activation](),
            nn.Linear(shape.feed_forward, shape.width),
        )


class Embed(nn.Module):
    """Sections 3.4 and 3.5: each token's embedding times √width, plus the encoding of its position."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.width = shape.width
        self.positions = shape.positions
        if shape.positions == "learned":
            self.position_table = nn.Parameter(0.5 * torch.randn(LEARNED_POSITIONS, shape.width))

    def forward(self, table: Tensor, ids: Tensor, first_position: int = 0) -> Tensor:
        """table: (vocabulary, width); ids: (batch, length). Returns (batch, length, width)."""
        positions = torch.arange(first_position, first_position + ids.size(1), device=ids.device)
        return nn.functional.embedding(ids, table) * math.sqrt(self.width) + self.encoding(positions)

    def encoding(self, positions: Tensor) -> Tensor:
        """(positions, width)"""
        if self.positions == "sinusoidal":
            return sinusoids(positions, self.width)
        if self.positions == "learned":
            return self.position_table[positions.clamp(max=LEARNED_POSITIONS - 1)]
        return torch.zeros(len(positions), self.width, device=positions.device)


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """(positions, width): all the sines, then all the cosines, as Marian and Pegasus lay them out."""
    frequencies = 10000 ** -(torch.arange(0, width, 2, device=positions.device) / width)
    angles = positions[:, None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=1)
