"""What is done to each row by itself: embedding, layer normalisation, and choosing the likeliest pieces."""

import numpy as np

from mt.kernels.vectors import LANES, aligned, exp, full, kernel, lanes_above, larger, largest, load, store, total

RANKINGS = "Tuple((f4[:, :, ::1], i8[:, :, ::1]))"  # log-probabilities and pieces, as a search step returns them


@kernel("f4[:, ::1](f4[:, ::1], i8[:], i8[::1], f4[:, ::1])")
def embed(table: np.ndarray, ids: np.ndarray, positions: np.ndarray, encoding: np.ndarray) -> np.ndarray:
    result, scale = aligned(len(ids), table.shape[1]), np.sqrt(table.shape[1])
    for row in range(len(ids)):
        if not 0 <= ids[row] < len(table):
            raise IndexError("a token's id is outside the vocabulary")
        for column in range(0, table.shape[1], LANES):
            vector = load(table, ids[row], column, 0) * scale
            store(result, row, column, vector + load(encoding, positions[row], column, 0))
    return result


@kernel("UniTuple(f4, 2)(f4[:, ::1], i8)")
def moments(states: np.ndarray, row: int) -> tuple[float, float]:
    """A row's mean, and the inverse of its deviation."""
    width = states.shape[1]
    added, squares = full(LANES, 0), full(LANES, 0)
    for column in range(0, width, LANES):
        added = added + load(states, row, column, 0)
    mean = total(added) / np.float32(width)
    for column in range(0, width, LANES):
        centred = load(states, row, column, mean) - mean
        squares = squares + centred * centred
    return mean, np.float32(1) / np.sqrt(total(squares) / np.float32(width) + np.float32(1e-5))


@kernel("f4[:, ::1](f4[:, ::1], f4[:, ::1], f4[:, ::1])")
def layer_norm(states: np.ndarray, gain: np.ndarray, bias: np.ndarray) -> np.ndarray:
    result = aligned(len(states), states.shape[1])
    for row in range(len(states)):
        mean, inverse = moments(states, row)
        for column in range(0, states.shape[1], LANES):
            normal = (load(states, row, column, 0) - mean) * inverse
            store(result, row, column, normal * load(gain, 0, column, 0) + load(bias, 0, column, 0))
    return result


@kernel("void(f4[::1], i8[::1], f4, i8)")
def insert(values: np.ndarray, ids: np.ndarray, value: float, piece: int) -> None:
    """Put a piece into a ranking, best first, in place of its last."""
    rank = len(values) - 1
    while rank and values[rank - 1] < value:
        values[rank], ids[rank] = values[rank - 1], ids[rank - 1]
        rank -= 1
    values[rank], ids[rank] = value, piece


@kernel(f"{RANKINGS}(f4[:, ::1], i8[::1], i8[::1], f4[:, ::1], i8[:, ::1], f4)")
def likeliest(
    logits: np.ndarray, pieces: np.ndarray, places: np.ndarray, bans: np.ndarray, rules: np.ndarray, margin: float
) -> tuple[np.ndarray, np.ndarray]:
    """The top values of log_softmax(logits) + bans[rules], and their pieces, at each row's place in the beams.

    Rule 0 must ban nothing. Any value that is `margin` below the top is given as -inf, as are those of an empty place.
    """
    width, (sentences, beam_size) = logits.shape[1], rules.shape
    count = min(beam_size, width)
    values = np.full((sentences * beam_size, count), -np.inf, np.float32)
    ids = np.full((sentences * beam_size, count), pieces[0])
    for row, place in enumerate(places):
        rule = rules[place // beam_size, place % beam_size]
        peaks, allowed, added = full(LANES, -np.inf), full(LANES, -np.inf), full(LANES, 0)
        for start in range(0, width, LANES):
            peaks = larger(peaks, load(logits, row, start, -np.inf))
        for start in range(0, width if rule else 0, LANES):
            allowed = larger(allowed, load(logits, row, start, -np.inf) + load(bans, rule, start, 0))
        peak, level = largest(peaks), largest(allowed if rule else peaks) - margin
        for start in range(0, width, LANES):
            added = added + exp(load(logits, row, start, -np.inf) - peak)
        for start in range(0, width, LANES):
            if not lanes_above(load(logits, row, start, -np.inf), level):
                continue
            for column in range(start, min(start + LANES, width)):
                value = logits[row, column] + bans[rule, column]
                if value > level:
                    insert(values[place], ids[place], value, pieces[column])
                    level = max(level, values[place, count - 1])
        for rank in range(count):
            values[place, rank] = values[place, rank] - peak - np.log(total(added))
    return values.reshape(sentences, beam_size, count), ids.reshape(sentences, beam_size, count)
