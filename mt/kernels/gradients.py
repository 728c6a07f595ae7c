"""The kernels that only training needs, but for attention's and the 8-bit products'."""

import numpy as np

from mt.kernels.rows import moments
from mt.kernels.vectors import (
    LANES,
    aligned,
    exp,
    full,
    kernel,
    larger,
    largest,
    load,
    store,
    take,
    total,
    where_positive,
)

# Uniform in (-0.5, 0.5). A vector from a random place in it stands for sixteen draws, at the cost of one.
NOISE_PLACES = 4096
NOISE = (np.random.default_rng(0).permutation(NOISE_PLACES) + 0.5).astype(np.float32) / NOISE_PLACES - 0.5
NOISE = np.resize(NOISE, (1, NOISE_PLACES + LANES))


@kernel("i8(i8, i8, i8)")
def noise_place(seed: int, row: int, column: int) -> int:
    mixed = (seed + (row << 20) + column) * 0x2545F4914F6CDD1D
    return ((mixed ^ mixed >> 32) * 0x2545F4914F6CDD1D >> 40) & (NOISE_PLACES - 1)


@kernel("f4[:, ::1](f4[:, ::1], f4[:, ::1], f4, i8)")
def drop(states: np.ndarray, residual: np.ndarray, probability: float, seed: int) -> np.ndarray:
    """Dropout, plus the residual unless it is empty. The same seed drops the same places."""
    result, scale = aligned(len(states), states.shape[1]), 1 / (1 - probability)
    for row in range(len(states)):
        for column in range(0, states.shape[1], LANES):
            draws = take(NOISE, 0, noise_place(seed, row, column), LANES)
            kept = where_positive(draws + (0.5 - probability), load(states, row, column, 0) * scale)
            store(result, row, column, kept + load(residual, row, column, 0) if len(residual) else kept)
    return result


@kernel("UniTuple(f4[:, ::1], 2)(f4[:, ::1], f4[:, ::1], f4[:, ::1])")
def layer_norm_backward(gradient: np.ndarray, states: np.ndarray, gain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gradient of the states; and, as two rows, those of the gain and the bias."""
    count, width = states.shape
    to_states, to_weights = aligned(count, width), np.zeros((2, width), np.float32)
    for row in range(count):
        mean, inverse = moments(states, row)
        added, along = full(LANES, 0), full(LANES, 0)
        for column in range(0, width, LANES):
            incoming, normal = load(gradient, row, column, 0), (load(states, row, column, 0) - mean) * inverse
            store(to_weights, 0, column, load(to_weights, 0, column, 0) + incoming * normal)
            store(to_weights, 1, column, load(to_weights, 1, column, 0) + incoming)
            incoming = incoming * load(gain, 0, column, 0)
            added, along = added + incoming, along + incoming * normal
        shift, slope = total(added) / width, total(along) / width * inverse
        for column in range(0, width, LANES):
            incoming = load(gradient, row, column, 0) * load(gain, 0, column, 0)
            store(to_states, row, column, (incoming - shift - (load(states, row, column, 0) - mean) * slope) * inverse)
    return to_states, to_weights


@kernel("f8(f4[:, ::1], i8[::1], f4, f4, f4)")
def logits_to_gradient(
    logits: np.ndarray, labels: np.ndarray, smoothing: float, consistency: float, scale: float
) -> float:
    """The summed cross-entropy. `scale` times the gradient of `mt.training.step.loss_of` is written over the logits."""
    width, views, loss = logits.shape[1], 2 if consistency else 1, 0.0
    count, shares = len(logits) // views, np.empty(views, np.float32)
    for first in range(count):
        for view in range(views):
            row, peaks, added = first + view * count, full(LANES, -np.inf), full(LANES, 0)
            for column in range(0, width, LANES):
                peaks = larger(peaks, load(logits, row, column, -np.inf))
            peak = largest(peaks)
            loss += peak - logits[row, labels[row]]
            for column in range(0, width, LANES):
                powers = exp(load(logits, row, column, -np.inf) - peak)
                store(logits, row, column, powers)
                added = added + powers
            loss += np.log(total(added))
            shares[view] = scale / total(added)
        second, floor = first + (views - 1) * count, scale * smoothing / width
        for column in range(0, width, LANES):
            one, other = load(logits, first, column, 0) * shares[0], load(logits, second, column, 0) * shares[-1]
            store(logits, first, column, one + (one - other) * consistency - floor)
            if consistency:
                store(logits, second, column, other + (other - one) * consistency - floor)
        for row in range(first, len(logits), count):
            logits[row, labels[row]] -= scale * (1 - smoothing)
    return loss
