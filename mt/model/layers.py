"""The parts of "Attention Is All You Need" (Vaswani et al. 2017), in the paper's order."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mt.model.config import Architecture

ACTIVATIONS = {"relu": nn.ReLU, "gelu": nn.GELU, "swish": nn.SiLU}


def attention(query: Tensor, keys_values: Tensor, mask: Tensor | None) -> Tensor:
    """Scaled dot-product attention.

    query: (batch, heads, queries, head width); keys_values: (2, batch, heads, keys, head width);
    mask: added to the scores, -inf where a key is hidden. Returns (batch, queries, width).
    """
    keys, values = keys_values.unbind()
    if query.is_cpu:  # at sentence lengths, two matrix products beat the CPU's fused kernel
        mixed = attention_weights(query, keys, mask) @ values
    else:
        mixed = functional.scaled_dot_product_attention(query, keys, values, mask)
    return mixed.transpose(1, 2).flatten(2)


def attention_weights(query: Tensor, keys: Tensor, mask: Tensor | None) -> Tensor:
    """How much each query looks at each key: (batch, heads, queries, keys)."""
    scores, scale = query @ keys.mT, query.size(-1) ** -0.5
    return (scores * scale if mask is None else torch.add(mask, scores, alpha=scale)).softmax(-1)


def split_heads(projected: Tensor, parts: int, heads: int) -> Tensor:
    """(batch, length, parts * width) -> (parts, batch, heads, length, head width)."""
    return projected.unflatten(-1, (parts, heads, -1)).permute(2, 0, 3, 1, 4).contiguous()


class KeyValueCache:
    """The keys and values of the target positions that one self-attention layer has already seen."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.length = 0
        self.stored = torch.empty(0)  # (2, rows, heads, capacity, head width) from the first use

    def extend(self, keys_values: Tensor) -> Tensor:
        """Store the new positions, and return them after all earlier ones."""
        if not self.length:
            self.stored = keys_values.new_empty(*keys_values.shape[:3], self.capacity, keys_values.size(4))
        start, self.length = self.length, self.length + keys_values.size(3)
        self.stored[:, :, :, start : self.length] = keys_values
        return self.stored[:, :, :, : self.length]

    def select(self, rows: Tensor) -> None:
        """Keep these rows, in this order. There may be fewer than before, but not more."""
        chosen = self.stored[:, :, :, : self.length].index_select(1, rows)
        self.stored = self.stored[:, : len(rows)]
        self.stored[:, :, :, : self.length] = chosen


class SelfAttention(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.heads = shape.heads
        self.query_key_value = nn.Linear(shape.width, 3 * shape.width)
        self.output = nn.Linear(shape.width, shape.width)

    def forward(self, states: Tensor, mask: Tensor | None, cache: KeyValueCache | None = None) -> Tensor:
        query, keys_values = split_heads(self.query_key_value(states), 3, self.heads).split([1, 2])
        return self.output(attention(query.squeeze(0), cache.extend(keys_values) if cache else keys_values, mask))


class CrossAttention(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.heads = shape.heads
        self.query = nn.Linear(shape.width, shape.width)
        self.key_value = nn.Linear(shape.width, 2 * shape.width)
        self.output = nn.Linear(shape.width, shape.width)

    def keys_values(self, encoded: Tensor) -> Tensor:
        return split_heads(self.key_value(encoded), 2, self.heads)

    def queries(self, states: Tensor, sentences: int) -> Tensor:
        # A sentence's beams are neighbouring rows. As extra queries of that sentence, they share its keys.
        return split_heads(self.query(states).view(sentences, -1, states.size(-1)), 1, self.heads).squeeze(0)

    def forward(self, states: Tensor, keys_values: Tensor, mask: Tensor) -> Tensor:
        return self.output(attention(self.queries(states, len(mask)), keys_values, mask)).view_as(states)


def feed_forward(shape: Architecture) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(shape.width, shape.feed_forward),
        ACTIVATIONS[shape.activation](),
        nn.Linear(shape.feed_forward, shape.width),
    )


def positional_encoding(start: int, length: int, width: int, device: torch.device) -> Tensor:
    """(length, width): all the sines, then all the cosines, as Marian and Pegasus lay them out."""
    frequencies = 10000 ** -(torch.arange(0, width, 2, device=device) / width)
    angles = torch.arange(start, start + length, device=device)[:, None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=1)


class Dropout(nn.Dropout):
    """Dropout that, on the CPU, spends one random byte on an element. Torch's own draw is many times slower."""

    def forward(self, states: Tensor) -> Tensor:
        if not (self.training and self.p and states.is_cpu):
            return super().forward(states)
        dropped = min(round(self.p * 256), 255)
        words = torch.empty(-(-states.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
        kept = words.view(torch.uint8)[: states.numel()].view(states.shape).ge_(dropped)
        return states * kept.to(states.dtype).mul_(256 / (256 - dropped))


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
            return states + self.dropout(self.layer(self.norm(states), *arguments))
        return self.norm(states + self.dropout(self.layer(states, *arguments)))


class EncoderLayer(nn.Module):
    def __init__(self, shape: Architecture, dropout: float) -> None:
        super().__init__()
        self.self_attention = Residual(SelfAttention(shape), shape, dropout)
        self.feed_forward = Residual(feed_forward(shape), shape, dropout)

    def forward(self, states: Tensor, padding_mask: Tensor) -> Tensor:
        return self.feed_forward(self.self_attention(states, padding_mask))


class DecoderLayer(nn.Module):
    def __init__(self, shape: Architecture, dropout: float) -> None:
        super().__init__()
        self.self_attention = Residual(SelfAttention(shape), shape, dropout)
        self.cross_attention = Residual(CrossAttention(shape), shape, dropout)
        self.feed_forward = Residual(feed_forward(shape), shape, dropout)

    def forward(
        self,
        states: Tensor,
        causal_mask: Tensor | None,
        cache: KeyValueCache | None,
        source_keys_values: Tensor,
        padding_mask: Tensor,
    ) -> Tensor:
        states = self.self_attention(states, causal_mask, cache)
        return self.feed_forward(self.cross_attention(states, source_keys_values, padding_mask))
