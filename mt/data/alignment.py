"""Finding a stretch in which one side has slipped by a few rows, as it does after a lost or an added line.

A long sentence has a long translation (Gale and Church 1993). Where the sides have slipped, a sentence's length fits
that of a neighbour's translation better than that of its own.
"""

from typing import NamedTuple

import numpy as np

OFFSETS = (1, -1, 2, -2, 3, -3)
BLOCK = 100_000  # rows that are searched at a time, to keep memory small
SMOOTHING = 10  # added to each length, since short sentences differ more
WORST_MISFIT = 0.5  # in the logarithm of the ratio of lengths, so that one bad row weighs little
MARGIN = 0.04  # by which a neighbour must fit better, so that chance adds up to nothing
EVIDENCE = 3.5  # the summed gain in fit that counts as proof: about 25 rows of news
SIGMAS = 5  # by which the shifted lengths' correlation must exceed zero, or unrelated texts could pass for shifted
UNRELATED, FEWEST_ROWS = 0.3, 30  # a correlation that translations are far above, and the rows that it needs
LEAST_SPREAD = 0.15  # in the logarithms of the lengths: sentences of nearly one length show nothing
NOTABLE, SERIOUS = 0.01, 0.1  # the shares of misaligned rows from which we say so, and from which data is refused


class Slip(NamedTuple):
    first_row: int  # about; counted from 0
    rows: int  # how many are affected
    offset: int  # by how many rows the second side is late

    def describe(self, unit: str, number: int) -> str:
        lines = "one line" if abs(self.offset) == 1 else f"{abs(self.offset)} lines"
        return f"shifted by {lines} from about {unit} {number:,}, so that about {self.rows:,} are misaligned"


def find_slip(lengths: np.ndarray) -> Slip | None:
    """`lengths` is (rows, 2), in characters. Of several slips, the first is given, with the rows of all."""
    slips = [
        slip._replace(first_row=start + slip.first_row)
        for start in range(0, len(lengths), BLOCK)
        for slip in _slips(np.log(lengths[start : start + BLOCK].astype(np.float32) + SMOOTHING))
    ]
    rows = min(len(lengths), sum(slip.rows for slip in slips))
    return min(slips)._replace(rows=rows) if slips and rows >= NOTABLE * len(lengths) else None


def are_unrelated(lengths: np.ndarray) -> bool:
    """Whether the lengths of one side say nothing about the other's, as when its rows were sorted or shuffled."""
    log_lengths = np.log(lengths.T + SMOOTHING)
    if len(lengths) < FEWEST_ROWS or log_lengths.std(axis=1).min() < LEAST_SPREAD:
        return False
    return bool(np.corrcoef(log_lengths)[0, 1] < UNRELATED)


def _slips(log_lengths: np.ndarray) -> list[Slip]:
    first, second = (log_lengths - log_lengths.mean(axis=0)).T

    def misfit(offset: int) -> np.ndarray:
        return np.minimum(np.abs(first - np.roll(second, -offset)), WORST_MISFIT)

    own, found = misfit(0), []
    for offset in OFFSETS:
        gain = np.concatenate([[0], np.cumsum(own - misfit(offset) - MARGIN, dtype=np.float64)])
        rise = gain - np.minimum.accumulate(gain)  # the gain of the best stretch that ends at each row
        stop = int(rise.argmax())
        start = int(gain[: stop + 1].argmin())
        if rise[stop] >= EVIDENCE and _correlate(first[start:stop], np.roll(second, -offset)[start:stop]):
            found.append((rise[stop], Slip(start, stop - start, offset)))
    slips: list[Slip] = []
    for _, slip in sorted(found, reverse=True):  # where own rows fit very badly, several offsets beat them
        if not any(_overlap(slip, better) for better in slips):
            slips.append(slip)
    return slips


def _correlate(first: np.ndarray, second: np.ndarray) -> bool:
    """By Fisher's z-test."""
    if first.std() * second.std() == 0:
        return False
    correlation = min(np.corrcoef(first, second)[0, 1], 0.99)
    return bool(correlation > 0 and np.arctanh(correlation) * np.sqrt(len(first) - 3) >= SIGMAS)


def _overlap(one: Slip, other: Slip) -> bool:
    shared = min(one.first_row + one.rows, other.first_row + other.rows) - max(one.first_row, other.first_row)
    return 2 * shared > min(one.rows, other.rows)
