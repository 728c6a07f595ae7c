"""Validation and test sets for a corpus that comes without them.

A pair goes by the fingerprint of one of its sentences, so that all translations of that sentence stay together, and
neither the order of the rows, the direction nor the seed changes the split. The lowest hashes validate, and the
highest test.
"""

import numpy as np

from mt.data.fingerprints import RANGE, distinct
from mt.languages import Direction

SHARE = 0.02  # of the range of hashes, at each end
FEWEST, MOST = 100, 2000  # sentences in each set; a small corpus gives a tenth of itself in place of the fewest


def deciding_side(direction: Direction) -> int:
    """Which sentence of a pair decides: the English one, else that of the language that sorts first."""
    return direction.index("en" if "en" in direction else min(direction))


def hold_out(hashes: np.ndarray, sentences: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Which rows validate and which test, from their deciding fingerprints. A trial says how many `sentences`."""
    ordered = distinct(hashes)
    if len(ordered) < 3:
        return np.zeros(len(hashes), dtype=bool), np.zeros(len(hashes), dtype=bool)
    if sentences:
        low = high = max(1, min(sentences, len(ordered) // 5))
    else:
        fewest = max(1, min(FEWEST, len(ordered) // 10))
        low, high = (min(max(int(end.sum()), fewest), MOST) for end in in_reserve(ordered))
    return hashes <= ordered[low - 1], hashes >= ordered[-high]


def in_reserve(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which hashes lie in the ends that a corpus of more than a few thousand sentences holds out from."""
    return hashes < SHARE * RANGE, hashes >= (1 - SHARE) * RANGE
