"""Matrix products in 8 bits, on x86 processors with VNNI.

One instruction adds four products of an unsigned and a signed byte to each lane, so both factors hold four steps of the
inner dimension in each 32-bit word. The left factor is stored plus 128, which the right one's sums take out again.
Each row of the left and each column of the right has its own scale, so no row of a product depends on another.
"""

from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mt.kernels.processor import vnni_lanes
from mt.kernels.rows import layer_norm
from mt.kernels.vectors import (
    BYTE,
    FLOAT,
    INT,
    LANES,
    ROUNDER,
    Vector,
    aligned,
    call,
    full,
    kernel,
    larger,
    larger_size,
    largest,
    load,
    loader,
    put,
    repeat,
    store,
    total,
)

PANEL = 64  # a right factor is (panels, words of depth * PANEL): each panel of its columns, one word after another
ROWS, COLUMNS = 4, 64 if vnni_lanes() == 16 else 16  # the tile of a product whose sums stay in registers
BLOCK = 128  # rows of the left factor that stay in the cache while the right one goes by
SMALLEST = np.float32(1e-30)  # for the scale of a row of zeros

# A right factor: its words; and for each column its scale, and the sum of its bytes.
Factor = tuple[np.ndarray, np.ndarray, np.ndarray]


load_tile_row = loader(COLUMNS)


@intrinsic
def _tile(_: Any, left: Any, start: Any, row_step: Any, step: Any, right: Any, offset: Any, ahead: Any) -> Any:
    """A tile's sums, as a vector for each row. Starts and steps count words.

    Meanwhile a quarter of a panel, from `ahead` on, is fetched into the cache.
    """
    lanes = vnni_lanes()
    words, columns = ir.VectorType(INT, lanes), range(0, COLUMNS, lanes)

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        left, right = (context.make_array(signature.args[n])(context, builder, given[n]) for n in (0, 4))
        _, start, row_step, step, _, offset, ahead = given
        number = start.type

        def at(array: Any, first: Any, count: Any, size: Any) -> Any:
            return builder.gep(array.data, [builder.add(first, builder.mul(count, size))])

        totals = {place: cgutils.alloca_once_value(builder, words(None)) for place in product(range(ROWS), columns)}
        with cgutils.for_range(builder, builder.udiv(builder.extract_value(right.shape, 1), number(PANEL))) as loop:
            coming = builder.bitcast(at(right, ahead, loop.index, number(PANEL // 4)), BYTE.as_pointer())
            call(builder, "llvm.prefetch.p0", ir.VoidType(), coming, INT(0), INT(2), INT(1))
            for (row, column), running in totals.items():
                word = at(left, builder.add(start, builder.mul(row_step, number(row))), loop.index, step)
                signed = at(right, builder.add(offset, number(column)), loop.index, number(PANEL))
                factors = (
                    repeat(builder, builder.load(word), lanes),
                    builder.load(builder.bitcast(signed, words.as_pointer()), align=4),
                )
                name = f"llvm.x86.avx512.vpdpbusd.{32 * lanes}"
                builder.store(call(builder, name, words, builder.load(running), *factors), running)
        rows = []
        for row in range(ROWS):
            parts = [builder.load(totals[row, column]) for column in columns]
            while len(parts) > 1:
                both = ir.VectorType(INT, 2 * parts[0].type.count)(list(range(2 * parts[0].type.count)))
                parts = [builder.shuffle_vector(*pair, both) for pair in zip(parts[::2], parts[1::2], strict=True)]
            rows.append(builder.sitofp(parts[0], ir.VectorType(FLOAT, COLUMNS)))
        return context.make_tuple(builder, signature.return_type, rows)

    return types.UniTuple(Vector(COLUMNS), ROWS)(left, *[types.intp] * 3, right, types.intp, types.intp), generate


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
    """max(left @ right + bias, floor), added to `onto` in place unless that is empty.

    The left's words come row by row, or `in_panels` as a right factor's do.
    """
    count, width = len(left_scales), scales.shape[1]
    result = onto if len(onto) else aligned(count, width)
    row_step, step = (1, PANEL) if in_panels else (left.shape[1], 1)
    for block in range(0, count, BLOCK):
        for column in range(0, width, COLUMNS):
            panel = column // PANEL * right.shape[1]
            for row in range(block, min(block + BLOCK, count), ROWS):
                start = row // PANEL * left.shape[1] + row % PANEL if in_panels else row * row_step
                ahead = panel + right.shape[1] + row // ROWS % 4 * (right.shape[1] // 4)
                tile = _tile(left, start, row_step, step, right, panel + column % PANEL, ahead)
                scale, added = load_tile_row(scales, 0, column, 0), load_tile_row(bias, 0, column, 0)
                surplus = load_tile_row(sums, 0, column, 0) * 128
                for inner in range(ROWS):
                    if row + inner < count:
                        value = larger((tile[inner] - surplus) * scale * left_scales[row + inner] + added, floor)
                        if len(onto):
                            value = value + load_tile_row(result, row + inner, column, 0)
                        store(result, row + inner, column, value)
    return result


@kernel("Tuple((i4[:, ::1], f4[::1]))(f4[:, :])")
def quantise_rows(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A left factor: its words, and its rows' scales."""
    count, width = matrix.shape
    stored = np.empty((count + -count % ROWS, width + -width % LANES), np.uint8)
    scales = np.empty(count, np.float32)
    for row in range(count):
        size = full(LANES, SMALLEST)
        for column in range(0, width, LANES):
            size = larger_size(size, load(matrix, row, column, 0))
        scales[row] = scale = largest(size) / np.float32(127) + total(size * 0)  # the second keeps a NaN
        for column in range(0, width, LANES):
            put(stored, row, column, load(matrix, row, column, 0) * (np.float32(1) / scale) + (ROUNDER + 128))
    return stored.view(np.int32), scales


@kernel("Tuple((i4[:, ::1], f4[:, ::1], f4[:, ::1]))(f4[:, :])")
def pack_transposed(matrix: np.ndarray) -> Factor:
    """The matrix's transpose as a right factor."""
    words, scales = quantise_rows(matrix)
    count, depth, stored = len(matrix), words.shape[1], words.view(np.uint8)
    packed, sums = aligned(-(-count // PANEL), depth * PANEL).view(np.int32), np.empty((1, count), np.float32)
    for row in range(count):
        added = np.int32(0)
        for column in range(4 * depth):
            added += stored[row, column]
        sums[0, row] = added - 128 * 4 * depth
        for word in range(depth):
            packed[row // PANEL, word * PANEL + row % PANEL] = words[row, word] ^ 0x80808080
    return packed, scales.reshape(1, count), sums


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
