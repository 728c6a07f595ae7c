"""A linear layer's backward pass in 8 bits. Gradients are rounded at random, so that small ones still add up."""

import numpy as np

from mt.kernels.gradients import NOISE, noise_place
from mt.kernels.products import DEPTH, FACTOR, SMALLEST, Factor, linear, multiply, pack_transposed
from mt.kernels.tiles import COLUMNS, LARGEST_SUM, LEFT_LEVELS, LEFT_OFFSET, ROWS, STEPS
from mt.kernels.vectors import (
    LANES,
    NOTHING,
    ROUNDER,
    aligned,
    full,
    interleave,
    kernel,
    larger,
    larger_size,
    largest,
    load,
    put,
    store,
    take,
    where_positive,
)

LEVELS = np.float32(LEFT_LEVELS - 0.1)  # with the noise, a gradient still rounds to at most LEFT_LEVELS


@kernel(f"{FACTOR}(f4[:, ::1], f4[:, ::1], b1, i8)")
def in_panels(matrix: np.ndarray, scales: np.ndarray, is_gradient: bool, seed: int) -> Factor:
    """The matrix over its columns' scales. A gradient becomes a left factor, and is rounded at random."""
    count, width = matrix.shape
    padded, inverses = count + -count % DEPTH, np.float32(1) / scales
    packed = aligned(-(-width // COLUMNS), padded // 4 * COLUMNS).view(np.int32)
    sums, zeros = np.zeros((1, width), np.float32), np.zeros((1, width), np.float32)
    rounder = ROUNDER + LEFT_OFFSET if is_gradient else ROUNDER
    for row in range(0, padded, 4):
        first, second = matrix[row:] if row < count else zeros, matrix[row + 1 :] if row + 1 < count else zeros
        third, fourth = matrix[row + 2 :] if row + 2 < count else zeros, matrix[row + 3 :] if row + 3 < count else zeros
        for column in range(0, width, LANES):
            inverse = load(inverses, 0, column, 0)
            a, b = load(first, 0, column, 0) * inverse, load(second, 0, column, 0) * inverse
            c, d = load(third, 0, column, 0) * inverse, load(fourth, 0, column, 0) * inverse
            added = a + b + c + d  # a gradient's sums are the bias's gradient
            if is_gradient:
                noise = take(NOISE, 0, noise_place(seed, row, column), LANES)
                a, b, c, d = a + noise, b - noise, c + noise, d - noise
            a, b, c, d = a + rounder, b + rounder, c + rounder, d + rounder
            if not is_gradient:
                added = (a - rounder) + (b - rounder) + (c - rounder) + (d - rounder)
            store(sums, 0, column, load(sums, 0, column, 0) + added)
            put(packed, column // COLUMNS, row // 4 * COLUMNS + column % COLUMNS, interleave(a, b, c, d))
    return packed, scales, sums


@kernel(f"{FACTOR}(f4[:, ::1])")
def pack(matrix: np.ndarray) -> Factor:
    """The matrix as a right factor."""
    count, width = matrix.shape
    scales = np.full((1, width), SMALLEST)
    for start in range(0, count, DEPTH):
        for column in range(0, width, LANES):
            size, scale = full(LANES, 0), load(scales, 0, column, 0)
            for half in (0, 2):  # the first two rows of each four meet in one of AVX2's sums, and the others in another
                positive, both = full(LANES, 0), full(LANES, 0)
                for first in range(start + half, min(start + DEPTH, count), 4):
                    one = load(matrix, first, column, 0)
                    other = load(matrix, first + 1, column, 0) if first + 1 < count else full(LANES, 0)
                    size = larger_size(larger_size(size, one), other)
                    positive, both = positive + (larger(one, 0) + larger(other, 0)), both + (one + other)
                if STEPS > 1:
                    scale = larger(scale, larger(positive, positive - both) * (1 / LARGEST_SUM))
            store(scales, 0, column, larger_size(scale, size * (1 / 127)))
    return in_panels(matrix, scales, False, 0)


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
    stored = np.empty((count + -count % ROWS, width + -width % DEPTH), np.uint8)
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
            scaled = load(gradient, row, column, 0) * (np.float32(1) / scale)
            put(stored, row, column, scaled + noise + (ROUNDER + LEFT_OFFSET))
    words, scales, sums = in_panels(gradient, sizes / LEVELS, True, seed)
    no_bias = gate[:0, :0].copy()
    return (
        multiply(
            stored.view(np.int32), row_scales, weight, weight_scales, weight_sums, no_bias, -np.inf, gate[:0], False
        ),
        multiply(words, scales[0], states, state_scales, state_sums, no_bias, -np.inf, gate[:0], True),
        sums * scales,
    )


def matmul(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    factor = pack(right) if right.flags.c_contiguous else pack_transposed(np.ascontiguousarray(right.T))
    return linear(left, NOTHING, NOTHING, NOTHING, *factor, NOTHING, -np.inf)
