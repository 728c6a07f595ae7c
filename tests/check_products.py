"""The 8-bit products against numpy's, with no torch: for another instruction than the best here, or under an emulator.

PYTHONPATH=. qemu-aarch64 -cpu neoverse-n1 ARM_PYTHON tests/check_products.py
"""

import sys

import numpy as np

from mt.kernels.processor import dot_product_instruction
from mt.kernels.products import linear, pack_transposed
from mt.kernels.vectors import NOTHING


def check(ours, expected):
    assert np.linalg.norm(ours - expected) < 0.04 * np.linalg.norm(expected), (ours, expected)


random = np.random.default_rng(0)
for rows, depth, columns in [(9, 70, 83), (131, 256, 64)]:
    shapes = (rows, depth), (columns, depth), (1, columns), (rows, columns)
    states, weight, bias, gradient = (random.standard_normal(shape, np.float32) for shape in shapes)
    check(linear(states, NOTHING, NOTHING, NOTHING, *pack_transposed(weight), bias, -np.inf), states @ weight.T + bias)
    if "--forward" not in sys.argv:
        from mt.kernels.product_gradients import linear_backward, pack

        to_states, to_weight, to_bias = linear_backward(gradient, NOTHING, *pack(states), *pack(weight), 1)
        check(to_states, gradient @ weight)
        check(to_weight, gradient.T @ states)
        check(to_bias, gradient.sum(0))
print(dot_product_instruction(), "right")
