"""A linear layer's backward pass in 8 bits. Gradients are rounded at random, so that small ones still add up."""

import numpy as np

from mt.kernels.gradients import NOISE, noise_place
from mt.kernels.products import PANEL, ROWS, SMALLEST, Factor, multiply
from mt.kernels.vectors import (
    LANES,
    ROUNDER,
    aligned,
    full,
    interleave,
    kernel,
    larger_size,
    largest,
    load,
    put,
    store,
    take,
    where_positive,
)

LEVELS = np.float32(126.9)  # with the noise, still within a signed byte


@kernel("Tuple((i4[:, ::1], f4[:, ::1], f4[:, ::1]))(f4[:, ::1], f4[:, ::1], f4, i8)")
def _pack(matrix: np.ndarray, sizes: np.ndarray, offset: float, seed: int) -> Factor:
    """The matrix in panels, given its columns' largest sizes. With an `offset`, it is a gradient and a left factor."""
    count, width = matrix.shape
    packed = aligned(-(-width // PANEL), (count + -count % LANES) // 4 * PANEL).view(np.int32)
    scales, inverses, sums = sizes / LEVELS, LEVELS / sizes, np.zeros((1, width), np.float32)
    zeros = np.zeros((1, width), np.float32)
    for row in range(0, count + -count % LANES, 4):
        first, second = matrix[row:] if row < count else zeros, matrix[row + 1 :] if row + 1 < count else zeros
        third, fourth = matrix[row + 2 :] if row + 2 < count else zeros, matrix[row + 3 :] if row + 3 < count else zeros
        for column in range(0, width, LANES):
            inverse = load(inverses, 0, column, 0)
            a, b = load(first, 0, column, 0) * inverse, load(second, 0, column, 0) * inverse
            c, d = load(third, 0, column, 0) * inverse, load(fourth, 0, column, 0) * inverse
            added, rounder = a + b + c + d, ROUNDER + offset  # a gradient's sums are the bias's gradient
            if offset:
                noise = take(NOISE, 0, noise_place(seed, row, column), LANES)
                a, b, c, d = a + noise, b - noise, c + noise, d - noise
            a, b, c, d = a + rounder, b + rounder, c + rounder, d + rounder
            if not offset:
                added = (a - rounder) + (b - rounder) + (c - rounder) + (d - rounder)
            store(sums, 0, column, load(sums, 0, column, 0) + added)
            put(packed, column // PANEL, row // 4 * PANEL + column % PANEL, interleave(a, b, c, d))
    return packed, scales, sums


@kernel("Tuple((i4[:, ::1], f4[:, ::1], f4[:, ::1]))(f4[:, ::1])")
def pack(matrix: np.ndarray) -> Factor:
    """The matrix as a right factor."""
    sizes = np.full((1, matrix.shape[1]), SMALLEST)
    for row in range(len(matrix)):
        for column in range(0, matrix.shape[1], LANES):
            store(sizes, 0, column, larger_size(load(sizes, 0, column, 0), load(matrix, row, column, 0)))
    return _pack(matrix, sizes, 0, 0)


@kernel(
    "UniTuple(f4[:, ::1], 3)(f4[:, ::1], f4[:, ::1], i4[:, ::1], f4[:, ::1], f4[:, ::1], "
    "i4[:, ::1], f4[:, ::1], f4[:, ::1], i8)"
)
def linear_backward(
    gradient: np.ndarray,
    gate: np.ndarray,
    states: np.ndarray,
    state_scales: np.ndarray,
    state_sums: np.ndarray,
    weight: np.ndarray,
    weight_scales: np.ndarray,
    weight_sums: np.ndarray,
    seed: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The gradients of the states, the weight and the bias, from the first two as `pack` gives them.

    Unless it is empty, `gate` is the output of a ReLU after the layer, and `gradient` is then written over.
    """
    count, width = gradient.shape
    stored = np.empty((count + -count % ROWS, width + -width % LANES), np.uint8)
    row_scales, sizes = np.empty(count, np.float32), np.full((1, width), SMALLEST)
    for row in range(count):
        size = full(LANES, SMALLEST)
        for column in range(0, width, LANES):
            vector = load(gradient, row, column, 0)
            if len(gate):
                vector = where_positive(load(gate, row, column, 0), vector)
                store(gradient, row, column, vector)
            size = larger_size(size, vector)
            store(sizes, 0, column, larger_size(load(sizes, 0, column, 0), vector))
        row_scales[row] = scale = largest(size) / LEVELS
        for column in range(0, width, LANES):
            noise = take(NOISE, 0, noise_place(~seed, row, column), LANES)
            put(stored, row, column, load(gradient, row, column, 0) * (np.float32(1) / scale) + noise + (ROUNDER + 128))
    words, scales, sums = _pack(gradient, sizes, 128, seed)
    no_bias = np.zeros(state_scales.shape, np.float32)
    return (
        multiply(
            stored.view(np.int32), row_scales, weight, weight_scales, weight_sums, no_bias, -np.inf, gate[:0], False
        ),
        multiply(words, scales[0], states, state_scales, state_sums, no_bias, -np.inf, gate[:0], True),
        sums * scales,
    )
