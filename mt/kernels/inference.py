"""The model on the CPU's kernels, without gradients. Its states are numpy arrays."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mt.kernels.attention import attend
from mt.kernels.processor import vnni_lanes
from mt.kernels.rows import embed, layer_norm
from mt.kernels.twin import twin
from mt.kernels.vectors import NOTHING
from mt.model.layers import Attention, Dropout, Embed, FeedForward, Residual, positional_encoding
from mt.model.packing import AttentionLayout
from mt.model.transformer import Transformer


def on_kernels(transformer: Transformer) -> Any:
    return twin(transformer, _replace)


def linear(weight: Tensor, bias: Tensor, norm: nn.Module | None = None, relu: bool = False) -> Callable:
    """A function of the states, and perhaps of a residual that it adds the result to.

    It is in 8 bits if the processor has VNNI, and otherwise torch's own.
    """
    weight, bias, floor = weight.detach(), bias.detach(), 0 if relu else -math.inf
    gain, shift = _rows(norm) if norm else (NOTHING, NOTHING)
    if vnni_lanes():
        from mt.kernels import products

        fixed = gain, shift, *products.pack_transposed(weight.numpy()), bias.numpy()[None], np.float32(floor)
        return lambda states, onto=NOTHING: products.linear(states, onto, *fixed)

    def in_floats(states: np.ndarray, onto: np.ndarray = NOTHING) -> np.ndarray:
        result = torch.addmm(bias, torch.from_numpy(layer_norm(states, gain, shift) if norm else states), weight.T)
        return np.add(onto, result.numpy(), out=onto) if len(onto) else (result.relu_() if relu else result).numpy()

    return in_floats


def _rows(module: nn.Module) -> list[np.ndarray]:
    return [weight.detach().numpy()[None] for weight in module.parameters()]


def _replace(part: Any) -> Any:
    match part:
        case nn.Parameter():
            return part.detach().numpy()
        case Residual():
            return _fused(part)
        case nn.Linear():
            return linear(part.weight, part.bias)
        case nn.LayerNorm():
            gain, shift = _rows(part)
            return lambda states: layer_norm(states, gain, shift)
        case Attention():
            return partial(_attention, attend(part.heads, part.head_width))
        case Dropout():
            return lambda states: states
        case Embed():
            return _embed
    return None


def _fused(residual: Residual) -> Any:
    """The sub-layer's first product does the normalising. Its last waits for the residual, and adds itself to that."""
    layer, norm = residual.layer, residual.norm if residual.pre_norm else None
    first, *_, last = (module for module in layer.modules() if isinstance(module, nn.Linear))
    activation = layer[1] if isinstance(layer, FeedForward) else None
    relu = isinstance(activation, nn.ReLU)
    begin, finish = linear(first.weight, first.bias, norm, relu), linear(last.weight, last.bias)
    parts: dict[Any, Callable] = {
        first: begin,
        last: lambda states: partial(finish, states),
        residual.dropout: lambda waiting, onto: waiting(onto),
        norm: lambda states: states,
    }
    if activation:
        activate = (lambda states: states) if relu else lambda states: activation(torch.from_numpy(states)).numpy()
        parts[layer] = lambda states: partial(finish, activate(begin(states)))
    return twin(residual, lambda part: None if part is residual else parts.get(part) or _replace(part))


def _attention(kernel: Any, queries: np.ndarray, keys_values: np.ndarray, layout: AttentionLayout) -> np.ndarray:
    return kernel(queries, keys_values, layout.starts, layout.keys, layout.counts, layout.causal, False)[0]


def _embed(table: np.ndarray, ids: np.ndarray, positions: np.ndarray) -> np.ndarray:
    encoding = positional_encoding(int(positions.max()).bit_length(), table.shape[1], torch.device("cpu"))
    return embed(table, ids, positions, encoding.numpy())
