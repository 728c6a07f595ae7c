"""Attention straight from the rows that an `AttentionLayout` names: nothing is padded, gathered or transposed.

The kernels are compiled for a model's shape. They hold a span of several heads in registers, so that one vector has
a score for each of those heads.
"""

from functools import cache
from typing import Any

import numpy as np

from mt.kernels.processor import dot_product_instruction
from mt.kernels.vectors import LANES, aligned, exp, fold, full, kernel, larger, put, repeated, spread, take


def _heads_in_a_span(heads: int, size: int) -> int:
    floats = 256 if dot_product_instruction() == "avx512vnni" else 128  # what was quickest
    return max(count for count in (1, 2, 4, 8, 16) if count == 1 or (heads % count == 0 and count * size <= floats))


@cache
def attend(heads: int, size: int) -> Any:
    """The forward kernel for so many heads of this width."""
    lanes, scale = _heads_in_a_span(heads, size), size**-0.5
    span, copies = lanes * size, LANES // lanes

    @kernel("UniTuple(f4[:, ::1], 2)(f4[:, :], f4[:, :], i8[::1], i8[:, :], i8[::1], b1, b1)", f"{lanes}x{size}")
    def forward(
        queries: np.ndarray,
        keys_values: np.ndarray,
        starts: np.ndarray,
        keys: np.ndarray,
        counts: np.ndarray,
        causal: bool,
        keep: bool,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mixed values; and, if told to `keep` them, the weights: (queries * spans, most keys * lanes)."""
        count, width = queries.shape
        mixed = aligned(count, width)
        weights = aligned(count * width // span if keep else 1, keys.shape[1] * lanes)
        powers = aligned(1, keys.shape[1] * lanes + LANES)
        powers[:] = 0  # whatever lies past the keys goes through exp too, and must not be slow to compute with
        for group in range(len(counts)):
            for column in range(0, width, span):
                for row in range(starts[group], starts[group + 1]):
                    seen = row - starts[group] + 1 if causal else counts[group]
                    query, peak = take(queries, row, column, span) * scale, full(lanes, -np.inf)
                    for key in range(seen):
                        scores = fold(query * take(keys_values, keys[group, key], column, span), size)
                        put(powers, 0, key * lanes, scores)
                        peak = larger(peak, scores)
                    peaks = repeated(peak, copies)
                    for start in range(0, seen * lanes, LANES):
                        put(powers, 0, start, exp(take(powers, 0, start, LANES) - peaks))
                    added, values = full(lanes, 0), full(span, 0)
                    for key in range(seen):
                        power = take(powers, 0, key * lanes, lanes)
                        value = take(keys_values, keys[group, key], width + column, span)
                        added, values = added + power, values + spread(power, size) * value
                    inverse = full(lanes, 1) / added
                    put(mixed, row, column, values * spread(inverse, size))
                    for start in range(0, seen * lanes if keep else 0, lanes):
                        put(weights, (row * width + column) // span, start, take(powers, 0, start, lanes) * inverse)
        return mixed, weights

    return forward


@cache
def attend_backward(heads: int, size: int) -> Any:
    lanes, scale = _heads_in_a_span(heads, size), size**-0.5
    span = lanes * size
    signature = "UniTuple(f4[:, ::1], 2)(f4[:, ::1], f4[:, :], f4[:, :], f4[:, ::1], i8[::1], i8[:, :], i8[::1], b1)"

    @kernel(signature, f"{lanes}x{size}")
    def backward(
        gradient: np.ndarray,
        queries: np.ndarray,
        keys_values: np.ndarray,
        weights: np.ndarray,
        starts: np.ndarray,
        keys: np.ndarray,
        counts: np.ndarray,
        causal: bool,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The gradients of the queries, and of the keys and values. Each key must be in exactly one group."""
        count, width = queries.shape
        to_queries, to_keys_values = aligned(count, width), aligned(len(keys_values), 2 * width)
        to_scores = aligned(count, weights.shape[1])  # of the group at hand
        for group in range(len(counts)):
            start, end = starts[group], starts[group + 1]
            for column in range(0, width, span):
                for row in range(start, end):
                    seen, line = row - start + 1 if causal else counts[group], (row * width + column) // span
                    incoming, mean, to_query = take(gradient, row, column, span), full(lanes, 0), full(span, 0)
                    for key in range(seen):
                        to_shares = fold(incoming * take(keys_values, keys[group, key], width + column, span), size)
                        put(to_scores, row - start, key * lanes, to_shares)
                        mean = mean + to_shares * take(weights, line, key * lanes, lanes)
                    for key in range(seen):
                        shares = take(weights, line, key * lanes, lanes)
                        change = (take(to_scores, row - start, key * lanes, lanes) - mean) * shares * scale
                        put(to_scores, row - start, key * lanes, change)
                        to_query = to_query + spread(change, size) * take(keys_values, keys[group, key], column, span)
                    put(to_queries, row, column, to_query)
                for key in range(counts[group]):
                    to_key, to_value = full(span, 0), full(span, 0)
                    for row in range(start + key * causal, end):
                        change = take(to_scores, row - start, key * lanes, lanes)
                        to_key = to_key + spread(change, size) * take(queries, row, column, span)
                    put(to_keys_values, keys[group, key], column, to_key)
                    for row in range(start + key * causal, end):
                        shares = take(weights, (row * width + column) // span, key * lanes, lanes)
                        to_value = to_value + spread(shares, size) * take(gradient, row, column, span)
                    put(to_keys_values, keys[group, key], width + column, to_value)
        return to_queries, to_keys_values

    return backward
