"""Stand-ins for the model's parts without gradients. Their states are numpy arrays, (tokens, width)."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mt.kernels.attention import attend
from mt.kernels.packing import AttentionLayout, Packed
from mt.kernels.replacing import with_replaced_modules
from mt.kernels.rows import embed, layer_norm
from mt.kernels.vectors import NOTHING
from mt.model.layers import CrossAttention, Embed, Residual, SelfAttention
from mt.model.transformer import Transformer


class PackedCache:
    """It stands in for a `KeyValueCache`. Rows are only ever added: a layout says which are a hypothesis's own."""

    def __init__(self) -> None:
        self.length = 0
        self.stored = NOTHING
        self.projected_memory = NOTHING

    def extend(self, keys_values: np.ndarray) -> np.ndarray:
        start, self.length = self.length, self.length + len(keys_values)
        if self.length > len(self.stored):
            earlier, self.stored = self.stored, np.empty((8 * self.length + 64, keys_values.shape[1]), np.float32)
            if start:
                self.stored[:start] = earlier[:start]
        self.stored[start : self.length] = keys_values
        return self.stored


def for_inference(transformer: Transformer, in_8_bits: bool) -> Any:
    return with_replaced_modules(transformer, partial(_replace, in_8_bits))


def linear(in_8_bits: bool, layer: Any, norm: nn.Module | None = None, relu: bool = False) -> Callable:
    """The layer, with a `norm` before it or a ReLU after it. Given a second matrix, it adds its result onto that."""
    weight, bias = layer.weight.detach(), layer.bias.detach()
    gain, shift = _rows(norm) if norm else (NOTHING, NOTHING)
    if in_8_bits:
        from mt.kernels import products

        floor = np.float32(0 if relu else -math.inf)
        fixed = (gain, shift, *products.pack_transposed(weight.numpy()), bias.numpy()[None], floor)
        return lambda states, onto=NOTHING: products.linear(states, onto, *fixed)

    def in_floats(states: np.ndarray, onto: np.ndarray = NOTHING) -> np.ndarray:
        result = torch.addmm(bias, torch.from_numpy(layer_norm(states, gain, shift) if norm else states), weight.T)
        if len(onto):
            return np.add(onto, result.numpy(), out=onto)
        return (result.relu_() if relu else result).numpy()

    return in_floats


def _rows(module: nn.Module) -> list[np.ndarray]:
    return [weight.detach().numpy()[None] for weight in module.parameters()]


def _replace(in_8_bits: bool, part: Any) -> Any:
    match part:
        case nn.Parameter():
            return part.detach().numpy()
        case Residual():
            return _residual(in_8_bits, part)
        case nn.LayerNorm():
            gain, shift = _rows(part)
            return lambda states: layer_norm(states, gain, shift)
        case nn.Dropout():
            return lambda states: states
        case Embed():
            return _Embed(part)
    return None


def _residual(in_8_bits: bool, residual: Residual) -> Callable:
    """The sub-layer's first product does any pre-norm, and its last adds itself onto the states."""
    layer, norm = residual.layer, residual.norm if residual.pre_norm else None
    if isinstance(layer, SelfAttention):
        sublayer = _self_attention(partial(linear, in_8_bits), layer, norm)
    elif isinstance(layer, CrossAttention):
        sublayer = _cross_attention(partial(linear, in_8_bits), layer, norm)
    else:
        sublayer = _feed_forward(partial(linear, in_8_bits), layer, norm)
    if residual.pre_norm:
        return sublayer
    gain, shift = _rows(residual.norm)
    return lambda *arguments: layer_norm(sublayer(*arguments), gain, shift)


def _self_attention(linear: Callable, layer: SelfAttention, norm: nn.Module | None) -> Callable:
    project, output = linear(layer.query_key_value, norm), linear(layer.output)
    attention, width = attend(layer.attention.heads, layer.attention.head_width), layer.output.in_features

    def forward(states: np.ndarray, layout: AttentionLayout, cache: PackedCache | None = None) -> np.ndarray:
        projected = project(states)
        keys_values = cache.extend(projected[:, width:]) if cache else projected[:, width:]
        return output(attention(projected[:, :width], keys_values, *layout, False)[0], states)

    return forward


def _cross_attention(linear: Callable, layer: CrossAttention, norm: nn.Module | None) -> Callable:
    query, key_value, output = linear(layer.query, norm), linear(layer.key_value), linear(layer.output)
    attention = attend(layer.attention.heads, layer.attention.head_width)

    def forward(states: np.ndarray, memory: np.ndarray, layout: AttentionLayout, cache: Any = None) -> np.ndarray:
        cache = cache or PackedCache()
        if not len(cache.projected_memory):
            cache.projected_memory = key_value(memory)
        return output(attention(query(states), cache.projected_memory, *layout, False)[0], states)

    return forward


def _feed_forward(linear: Callable, layer: Any, norm: nn.Module | None) -> Callable:
    first, activation, second = layer
    is_relu = isinstance(activation, nn.ReLU)
    widen, narrow = linear(first, norm, is_relu), linear(second)
    if is_relu:
        return lambda states: narrow(widen(states), states)
    return lambda states: narrow(activation(torch.from_numpy(widen(states))).numpy(), states)


class _Embed:
    def __init__(self, plain: Embed) -> None:
        self.plain = plain
        self.encoding = NOTHING

    def __call__(self, table: np.ndarray, tokens: Packed, first_position: int = 0) -> np.ndarray:
        encoding, needed = self.encoding, first_position + tokens.positions.max() + 1
        if needed > len(encoding):
            encoded: Tensor = self.plain.encoding(torch.arange(max(256, 2 * needed)))
            self.encoding = encoding = encoded.detach().numpy()
        return embed(table, tokens.ids, tokens.positions, encoding[first_position:])
