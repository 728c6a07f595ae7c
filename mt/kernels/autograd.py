"""The kernels as operations that torch's autograd can differentiate."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import Function

from mt.kernels.attention import attend, attend_backward
from mt.kernels.gradients import drop, layer_norm_backward
from mt.kernels.packing import AttentionLayout
from mt.kernels.rows import layer_norm
from mt.kernels.vectors import NOTHING


def matrix(tensor: Tensor) -> np.ndarray:
    return np.atleast_2d(tensor.detach().contiguous().numpy())


class Attend(Function):
    @staticmethod
    def forward(context: Any, shape: tuple, queries: Tensor, keys_values: Tensor, layout: AttentionLayout) -> Tensor:
        inputs = queries.detach().numpy(), keys_values.detach().numpy()
        mixed, weights = attend(*shape)(*inputs, *layout, True)
        context.shape, context.arrays = shape, (*inputs, weights, *layout)
        return torch.from_numpy(mixed)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        results = attend_backward(*context.shape)(matrix(gradients[0]), *vars(context).pop("arrays"))
        return None, *map(torch.from_numpy, results), None


class LayerNorm(Function):
    @staticmethod
    def forward(context: Any, gain: Tensor, bias: Tensor, states: Tensor) -> Tensor:
        context.save_for_backward(states, gain)
        return torch.from_numpy(layer_norm(matrix(states), matrix(gain), matrix(bias)))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        to_states, to_weights = layer_norm_backward(*map(matrix, (*gradients, *context.saved_tensors)))
        return *map(torch.from_numpy, to_weights), torch.from_numpy(to_states)


class Drop(Function):
    @staticmethod
    def forward(context: Any, states: Tensor, residual: Tensor | None, probability: float, seed: int) -> Tensor:
        context.draw = probability, seed
        return torch.from_numpy(drop(matrix(states), NOTHING if residual is None else matrix(residual), *context.draw))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        dropped = torch.from_numpy(drop(matrix(gradients[0]), NOTHING, *context.draw))
        return dropped, gradients[0] if context.needs_input_grad[1] else None, None, None


class Linear(Function):
    """In 8 bits, from the `pack_weight` of its weight."""

    @staticmethod
    def forward(context: Any, states: Tensor, _: Tensor, bias: Tensor, packed: Any, relu: bool, seed: int) -> Tensor:
        from mt.kernels.product_gradients import pack
        from mt.kernels.products import linear

        result = linear(matrix(states), NOTHING, NOTHING, NOTHING, *packed[0], matrix(bias), 0 if relu else -np.inf)
        context.arguments = result if relu else NOTHING, *pack(matrix(states)), *packed[1], seed
        return torch.from_numpy(result)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        from mt.kernels.product_gradients import linear_backward

        to_states, to_weight, to_bias = linear_backward(matrix(gradients[0]), *vars(context).pop("arguments"))
        return *map(torch.from_numpy, (to_states, to_weight, to_bias[0])), None, None, None


def pack_weight(weight: Tensor) -> Any:
    """For the forward and for the backward pass."""
    from mt.kernels.product_gradients import pack
    from mt.kernels.products import pack_transposed

    return pack_transposed(matrix(weight)), pack(matrix(weight))
