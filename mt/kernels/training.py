"""The model on the CPU's kernels, with gradients."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd import Function

from mt.kernels.attention import attend, attend_backward
from mt.kernels.gradients import drop, layer_norm_backward
from mt.kernels.rows import layer_norm
from mt.kernels.twin import twin
from mt.kernels.vectors import NOTHING
from mt.model.layers import Attention, Dropout, Embed, FeedForward
from mt.model.packing import AttentionLayout
from mt.model.transformer import Transformer


def _matrix(tensor: Tensor) -> np.ndarray:
    return np.atleast_2d(tensor.detach().contiguous().numpy())


class _Attend(Function):
    @staticmethod
    def forward(
        context: Any, shape: tuple[int, int], queries: Tensor, keys_values: Tensor, layout: AttentionLayout
    ) -> Tensor:
        inputs = queries.detach().numpy(), keys_values.detach().numpy()
        groups = layout.starts, layout.keys, layout.counts, layout.causal
        mixed, weights = attend(*shape)(*inputs, *groups, True)
        context.shape, context.arrays = shape, (*inputs, weights, *groups)
        return torch.from_numpy(mixed)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        results = attend_backward(*context.shape)(_matrix(gradients[0]), *vars(context).pop("arrays"))
        return None, *map(torch.from_numpy, results), None


class _LayerNorm(Function):
    @staticmethod
    def forward(context: Any, gain: Tensor, bias: Tensor, states: Tensor) -> Tensor:
        context.save_for_backward(states, gain)
        return torch.from_numpy(layer_norm(_matrix(states), _matrix(gain), _matrix(bias)))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        to_states, to_weights = layer_norm_backward(*map(_matrix, (*gradients, *context.saved_tensors)))
        return *map(torch.from_numpy, to_weights), torch.from_numpy(to_states)


class _Drop(Function):
    @staticmethod
    def forward(context: Any, states: Tensor, residual: Tensor | None, probability: float, seed: int) -> Tensor:
        context.draw = probability, seed
        return torch.from_numpy(
            drop(_matrix(states), NOTHING if residual is None else _matrix(residual), *context.draw)
        )

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        dropped = torch.from_numpy(drop(_matrix(gradients[0]), NOTHING, *context.draw))
        return dropped, gradients[0] if context.needs_input_grad[1] else None, None, None


class _Linear(Function):
    @staticmethod
    def forward(context: Any, states: Tensor, _: Tensor, bias: Tensor, packed: Any, relu: bool, seed: int) -> Tensor:
        from mt.kernels.product_gradients import pack
        from mt.kernels.products import linear

        result = linear(_matrix(states), NOTHING, NOTHING, NOTHING, *packed[0], _matrix(bias), 0 if relu else -np.inf)
        context.arguments = result if relu else NOTHING, *pack(_matrix(states)), *packed[1], seed
        return torch.from_numpy(result)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        from mt.kernels.product_gradients import linear_backward

        to_states, to_weight, to_bias = linear_backward(_matrix(gradients[0]), *vars(context).pop("arguments"))
        return *map(torch.from_numpy, (to_states, to_weight, to_bias[0])), None, None, None


def pack_weight(weight: Tensor) -> Any:
    """In 8 bits, for the forward and for the backward pass."""
    from mt.kernels.product_gradients import pack
    from mt.kernels.products import pack_transposed

    return pack_transposed(_matrix(weight)), pack(_matrix(weight))


class Replica:
    """One thread's view of the model: the same weights, with gradients and random numbers of its own."""

    def __init__(self, transformer: Transformer, packed: dict[Tensor, Any]) -> None:
        """`packed` must hold the current `pack_weight` of each linear layer's weight; or nothing, for float32."""
        self.packed = packed
        self.weights: dict[Tensor, Tensor] = {
            weight: weight.detach().requires_grad_() for weight in transformer.parameters()
        }
        self.seed = 0
        self.model = twin(transformer, self._replace)

    def take_gradient(self, weight: Tensor) -> Any:
        gradient, self.weights[weight].grad = self.weights[weight].grad, None
        return gradient

    def _next_seed(self) -> int:
        self.seed += 2**44  # clear of the rows and columns that the kernels add to it
        self.seed %= 2**62
        return self.seed

    def linear(self, weight: Tensor, bias: Tensor, states: Tensor, relu: bool = False, packed: Any = None) -> Tensor:
        if not self.packed:
            result = nn.functional.linear(states, weight, bias)
            return result.relu_() if relu else result
        return _Linear.apply(states, weight, bias, packed or pack_weight(weight), relu, self._next_seed())

    def _layer(self, layer: Any, states: Tensor, relu: bool = False) -> Tensor:
        weight, bias = self.weights[layer.weight], self.weights[layer.bias]
        return self.linear(weight, bias, states, relu, self.packed.get(layer.weight))

    def _drop(self, probability: float, states: Tensor, residual: Tensor | None = None) -> Tensor:
        return _Drop.apply(states, residual, probability, self._next_seed())

    def _replace(self, part: Any) -> Tensor | Callable | None:
        match part:
            case nn.Parameter():
                return self.weights[part]
            case nn.Linear():
                return partial(self._layer, part)
            case FeedForward() if isinstance(part[1], nn.ReLU):
                return lambda states: self._layer(part[2], self._layer(part[0], states, relu=True))
            case FeedForward():
                return lambda states: self._layer(part[2], part[1](self._layer(part[0], states)))
            case nn.LayerNorm():
                return partial(_LayerNorm.apply, self.weights[part.weight], self.weights[part.bias])
            case Attention():
                return partial(_Attend.apply, (part.heads, part.head_width))
            case Dropout():
                return partial(self._drop, part.p)
            case Embed():
                return part
        return None
