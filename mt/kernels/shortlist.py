"""The likeliest next pieces by way of a `mt.search.preview.Preview`. The rough logits are never stored.

As they come out of the product, those near a row's best so far go on its shortlist, and the others only add to the
softmax's denominator. The shortlist is then scored in full.
"""

from typing import Any

import numpy as np

from mt.kernels.inference import linear
from mt.kernels.products import BLOCK, FACTOR, Factor, load_tile_row, pack_transposed, quantise_rows
from mt.kernels.rows import RANKINGS, insert
from mt.kernels.tiles import COLUMNS, LEFT_OFFSET, ROWS, tile
from mt.kernels.vectors import (
    LANES,
    aligned,
    full,
    kernel,
    lanes_above,
    largest,
    load,
    lowest_bit,
    put,
    rough_exp,
    take,
    total,
    where_positive,
)

LONGEST = 512  # a shortlist that would get longer is cut to those nearer the best
LEVEL_STEP = 0.25  # by which a row's level then rises, until its list has room
SHORTLISTS = "Tuple((i4[:, ::1], i8[::1], f4[::1]))"


class Shortlister:
    def __init__(self, preview: Any, pieces: np.ndarray) -> None:
        self.pieces, self.margin = pieces, preview.margin
        self.narrow = linear(True, preview.narrow)
        self.widen = pack_transposed(preview.widen.weight.numpy()), preview.widen.bias.numpy()[None]
        self.exact_layer = preview.full.weight.numpy(), preview.full.bias.numpy()

    def __call__(
        self, states: np.ndarray, places: np.ndarray, bans: np.ndarray, rules: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `mt.kernels.rows.likeliest`, from the states."""
        shortlists = shortlist(self.narrow(states), *self.widen, bans, rules.reshape(-1)[places], self.margin)
        return score_in_full(states, *self.exact_layer, shortlists, self.pieces, places, rules.shape)


@kernel("Tuple((i8, f4))(i4[::1], f4[::1], i8, f4)")
def _keep_above(columns: np.ndarray, logits: np.ndarray, length: int, level: float) -> tuple[int, np.float32]:
    """Shorten a list in place. Returns its new length, and the sum of exp(logit) over what it lost."""
    kept, lost = 0, np.float32(0)
    for index in range(length):
        is_kept = logits[index] > level or index == 0  # or a row of equal logits could lose them all
        lost += np.float32(0) if is_kept else largest(rough_exp(full(1, logits[index])))
        columns[kept], logits[kept] = columns[index], logits[index]
        kept += is_kept
    return kept, lost


@kernel(f"{SHORTLISTS}(f4[:, ::1], {FACTOR}, f4[:, ::1], f4[:, ::1], i8[::1], f4)")
def shortlist(
    components: np.ndarray, widen: Factor, bias: np.ndarray, bans: np.ndarray, rules: np.ndarray, margin: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row: the columns of its shortlist, how many they are, and the sum of exp(logit) over all others."""
    (left, left_scales), (right, scales, sums) = quantise_rows(components), widen
    count, width, depth = len(components), scales.shape[1], right.shape[1]
    columns, logits = np.empty((count, LONGEST), np.int32), np.empty((count, LONGEST), np.float32)
    lengths = np.zeros(count, np.int64)
    levels = np.full(count, -np.inf, np.float32)  # what a logit must exceed to go on its row's list
    masses = aligned(count, COLUMNS)  # the sums of exp(logit) over those that did not, lane by lane
    masses[:] = 0
    others = np.zeros(count, np.float32)  # the same over those that were later taken off the list
    tile_logits = aligned(1, COLUMNS)
    for block in range(0, count, BLOCK):
        for column in range(0, width, COLUMNS):
            panel = column // COLUMNS * depth
            scale, added = load_tile_row(scales, 0, column, 0), load_tile_row(bias, 0, column, -1e30)
            surplus = load_tile_row(sums, 0, column, 0) * LEFT_OFFSET
            for first in range(block, min(block + BLOCK, count), ROWS):
                ahead = panel + depth + (first // ROWS & 3) * (depth >> 2)
                products = tile(left, first * left.shape[1], left.shape[1], 1, right, panel, ahead)
                for inner in range(ROWS):
                    row = first + inner
                    if row >= count:
                        continue
                    rough = (products[inner] - surplus) * scale * left_scales[row] + added
                    allowed = rough + load_tile_row(bans, rules[row], column, -np.inf) if rules[row] else rough
                    mass = rough_exp(rough)
                    if lanes_above(allowed, levels[row]):
                        levels[row] = max(levels[row], largest(allowed) - margin)
                        while lengths[row] > LONGEST - COLUMNS:
                            lengths[row], lost = _keep_above(columns[row], logits[row], lengths[row], levels[row])
                            others[row] += lost
                            if lengths[row] > LONGEST * 3 // 4:
                                levels[row] += LEVEL_STEP
                        put(tile_logits, 0, 0, rough)
                        chosen = lanes_above(allowed, levels[row])
                        while chosen:
                            lane = lowest_bit(chosen)
                            columns[row, lengths[row]], logits[row, lengths[row]] = column + lane, tile_logits[0, lane]
                            lengths[row] += 1
                            chosen &= chosen - 1
                        mass = mass - where_positive(allowed - levels[row], mass)
                    put(masses, row, 0, take(masses, row, 0, COLUMNS) + mass)
    for row in range(count):
        lengths[row], lost = _keep_above(columns[row], logits[row], lengths[row], levels[row])
        others[row] += lost + total(take(masses, row, 0, COLUMNS))
    return columns, lengths, others


@kernel(f"{RANKINGS}(f4[:, ::1], f4[:, ::1], f4[::1], {SHORTLISTS}, i8[::1], i8[::1], UniTuple(i8, 2))")
def score_in_full(
    states: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    shortlists: tuple[np.ndarray, np.ndarray, np.ndarray],
    pieces: np.ndarray,
    places: np.ndarray,
    beams: tuple[int, int],
) -> tuple[np.ndarray, np.ndarray]:
    """The best log-probabilities on each row's shortlist, and their pieces, at the row's place in the beams."""
    (columns, lengths, others), (sentences, beam_size) = shortlists, beams
    values = np.full((sentences * beam_size, beam_size), -np.inf, np.float32)
    ids = np.full((sentences * beam_size, beam_size), pieces[0])
    for row, place in enumerate(places):
        denominator = np.float64(others[row])
        for column in columns[row, : lengths[row]]:
            products = full(LANES, 0)
            for start in range(0, states.shape[1], LANES):
                products = products + load(states, row, start, 0) * load(weight, column, start, 0)
            logit = total(products) + bias[column]
            denominator += np.exp(logit)
            if logit > values[place, -1]:
                insert(values[place], ids[place], logit, pieces[column])
        values[place] -= np.float32(np.log(denominator))
    return values.reshape(sentences, beam_size, beam_size), ids.reshape(sentences, beam_size, beam_size)
