"""Matrix products in 8 bits.

Each row of the left factor and each column of the right has its own scale, so no row of a product depends on another.
The left one is stored plus an offset, which the right one's sums take out again.
"""

import numpy as np

from mt.kernels.rows import layer_norm
from mt.kernels.tiles import COLUMNS, LARGEST_SUM, LEFT_LEVELS, LEFT_OFFSET, ROWS, STEPS, tile
from mt.kernels.vectors import (
    LANES,
    ROUNDER,
    aligned,
    fold,
    full,
    kernel,
    larger,
    larger_size,
    largest,
    load,
    loader,
    put,
    store,
    total,
)

DEPTH = 32  # the inner dimension is padded to a multiple of this
BLOCK = 128  # rows of the left factor that stay in the cache while the right one goes by
SMALLEST = np.float32(1e-30)  # for the scale of a row of zeros

# A right factor: its words; and for each column its scale, and the sum of its bytes. The words are in panels as wide as
# a tile, (panels, words of depth * COLUMNS).
Factor = tuple[np.ndarray, np.ndarray, np.ndarray]
FACTOR = "Tuple((i4[:, ::1], f4[:, ::1], f4[:, ::1]))"

load_tile_row, load_word = loader(COLUMNS), loader(4)


@kernel("f4[:, ::1](i4[:, ::1], f4[::1], i4[:, ::1], f4[:, ::1], f4[:, ::1], f4[:, ::1], f4, f4[:, ::1], b1)")
def multiply(
    left: np.ndarray,
    left_scales: np.ndarray,
    right: np.ndarray,
    scales: np.ndarray,
    sums: np.ndarray,
    bias: np.ndarray,
    floor: float,
    onto: np.ndarray,
    in_panels: bool,
) -> np.ndarray:
    """max(left @ right + bias, floor), added to `onto` in place unless that is empty. So may the bias be.

    The left's words come row by row, or `in_panels` as a right factor's do.
    """
    count, width, depth = len(left_scales), scales.shape[1], right.shape[1]
    result = onto if len(onto) else aligned(count, width)
    for block in range(0, count, BLOCK):
        for column in range(0, width, COLUMNS):
            panel = column // COLUMNS * depth
            scale, added = load_tile_row(scales, 0, column, 0), load_tile_row(bias, 0, column, 0)
            surplus = load_tile_row(sums, 0, column, 0) * LEFT_OFFSET
            for row in range(block, min(block + BLOCK, count), ROWS):
                ahead = panel + depth + (row // ROWS & 3) * (depth >> 2)
                if in_panels:  # two calls, so that each is compiled for its own steps
                    start = row // COLUMNS * left.shape[1] + row % COLUMNS
                    products = tile(left, start, 1, COLUMNS, right, panel, ahead)
                else:
                    products = tile(left, row * left.shape[1], left.shape[1], 1, right, panel, ahead)
                for inner in range(ROWS):
                    if row + inner < count:
                        value = larger((products[inner] - surplus) * scale * left_scales[row + inner] + added, floor)
                        if len(onto):
                            value = value + load_tile_row(result, row + inner, column, 0)
                        store(result, row + inner, column, value)
    return result


@kernel("Tuple((i4[:, ::1], f4[::1]))(f4[:, ::1])")
def quantise_rows(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A left factor: its words, and its rows' scales."""
    count, width = matrix.shape
    stored = np.empty((count + -count % ROWS, width + -width % DEPTH), np.uint8)
    scales = np.empty(count, np.float32)
    for row in range(count):
        size = full(LANES, SMALLEST)
        for column in range(0, width, LANES):
            size = larger_size(size, load(matrix, row, column, 0))
        scales[row] = scale = largest(size) / np.float32(LEFT_LEVELS) + total(size * 0)  # the second keeps a NaN
        for column in range(0, width, LANES):
            put(stored, row, column, load(matrix, row, column, 0) * (np.float32(1) / scale) + (ROUNDER + LEFT_OFFSET))
    return stored.view(np.int32), scales


@kernel(f"{FACTOR}(f4[:, ::1])")
def pack_transposed(matrix: np.ndarray) -> Factor:
    """The matrix's transpose as a right factor."""
    count, width = matrix.shape
    padded = width + -width % DEPTH
    packed = aligned(-(-count // COLUMNS), padded // 4 * COLUMNS).view(np.int32)
    scales, sums = np.empty((1, count), np.float32), np.empty((1, count), np.float32)
    stored = np.empty((1, padded), np.uint8)
    words = stored.view(np.int32)
    for row in range(count):
        size, largest_sum = full(LANES, SMALLEST), full(2, 0)
        for column in range(0, width, LANES):
            size = larger_size(size, load(matrix, row, column, 0))
        for start in range(0, width if STEPS > 1 else 0, DEPTH):
            positive, both = full(4, 0), full(4, 0)
            for column in range(start, start + DEPTH, 4):
                word = load_word(matrix, row, column, 0)
                positive, both = positive + larger(word, 0), both + word
            largest_sum = larger(largest_sum, larger(fold(positive, 2), fold(positive - both, 2)))
        scale = max(largest(size) / np.float32(127), largest(largest_sum) / np.float32(LARGEST_SUM)) + total(size * 0)
        added = full(LANES, 0)
        for column in range(0, padded, LANES):
            rounded = load(matrix, row, column, 0) * (np.float32(1) / scale) + ROUNDER
            put(stored, 0, column, rounded)
            added = added + (rounded - ROUNDER)
        scales[0, row], sums[0, row] = scale, total(added)
        for index in range(padded // 4):
            packed[row // COLUMNS, index * COLUMNS + row % COLUMNS] = words[0, index]
    return packed, scales, sums


@kernel(
    "f4[:, ::1](f4[:, ::1], f4[:, ::1], f4[:, ::1], f4[:, ::1], i4[:, ::1], f4[:, ::1], f4[:, ::1], f4[:, ::1], f4)"
)
def linear(
    states: np.ndarray,
    onto: np.ndarray,
    gain: np.ndarray,
    shift: np.ndarray,
    right: np.ndarray,
    scales: np.ndarray,
    sums: np.ndarray,
    bias: np.ndarray,
    floor: float,
) -> np.ndarray:
    """`multiply` for states in floats, which first go through layer normalisation unless its `gain` is empty."""
    words, row_scales = quantise_rows(layer_norm(states, gain, shift) if len(gain) else states)
    return multiply(words, row_scales, right, scales, sums, bias, floor, onto, False)
