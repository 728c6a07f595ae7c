"""Batches, in an order that follows from the seed and the epoch alone."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mt.model.config import ModelConfig
from mt.model.packing import Tokens


class Pairs(NamedTuple):
    """Tokenised sentence pairs. Sentence `side` of pair `row` is `tokens[starts[row, side]:][:lengths[row, side]]`."""

    tokens: np.ndarray  # every sentence with its end token, back to back; may be memory-mapped
    lengths: np.ndarray  # (pairs, 2)
    starts: np.ndarray  # (pairs, 2)

    @classmethod
    def packed(cls, tokens: np.ndarray, lengths: np.ndarray) -> "Pairs":
        return cls(tokens, lengths, lengths.cumsum(dtype=np.int64).reshape(-1, 2) - lengths)

    @classmethod
    def of(cls, sources: Sequence[Sequence[int]], targets: Sequence[Sequence[int]]) -> "Pairs":
        sentences = [sentence for pair in zip(sources, targets, strict=True) for sentence in pair]
        return cls.packed(np.concatenate(sentences), np.array([len(s) for s in sentences]).reshape(-1, 2))

    def side(self, rows: np.ndarray, side: int) -> Tokens:
        lengths = self.lengths[rows, side].astype(np.int64)
        places = (self.starts[rows, side] - lengths.cumsum() + lengths).repeat(lengths) + np.arange(lengths.sum())
        return Tokens(self.tokens[places].astype(np.int64), lengths)


class Batch(NamedTuple):
    direction: int  # 0 as the pairs are stored, 1 the other way round
    source: Tokens
    decoder_input: Tokens  # of each sentence: the start token, then the target without its last token
    labels: np.ndarray  # the target's ids


def make_batch(pairs: Pairs, rows: np.ndarray, direction: int, config: ModelConfig) -> Batch:
    target = pairs.side(rows, 1 - direction)
    shifted = np.roll(target.ids, 1)
    shifted[target.starts[:-1]] = config.start_ids[direction]
    return Batch(direction, pairs.side(rows, direction), Tokens(shifted, target.lengths), target.ids)


def cut(lengths: np.ndarray, budget: int) -> list[slice]:
    """Cut ascending lengths into runs that each fill at most `budget` tokens once padded, or hold one sentence."""
    runs, start = [], 0
    while start < len(lengths):
        window = lengths[start : start + budget // max(1, int(lengths[start]))]
        size = max(1, int(np.count_nonzero(window * np.arange(1, len(window) + 1) <= budget)))
        runs.append(slice(start, start + size))
        start += size
    return runs


def group_by_length(pairs: Pairs, rows: np.ndarray, budget: int) -> list[np.ndarray]:
    """Group these rows so that both sides of each group need little padding. Ties keep the order given."""
    first, second = pairs.lengths[rows].astype(np.int16).T
    longest, gap = np.maximum(first, second), first - second
    order = np.lexsort((np.where(longest % 2, gap, -gap), longest))  # to and fro, so that neighbours stay alike
    rows = rows[order]
    return [rows[run] for run in cut(longest[order], budget)]


def in_order(pairs: Pairs, rows: np.ndarray, budget: int) -> list[np.ndarray]:
    """Group these rows as they come, with about `budget` tokens on the longer sides of each group."""
    filled = pairs.lengths[rows].max(1).cumsum(dtype=np.int64) // budget
    return np.split(rows, np.flatnonzero(np.diff(filled)) + 1)


def plan_epoch(
    counts: Sequence[int], weights: Sequence[Sequence[float]], group: Callable[[np.ndarray], list], seed: Sequence[int]
) -> list[tuple[int, np.ndarray]]:
    """One epoch as (direction, rows) batches, which `group` makes of the shuffled rows.

    Each source has `counts[source]` pairs, and an epoch uses each of them `weights[direction][source]` times.
    """
    random = np.random.default_rng(seed)
    batches = []
    for direction, uses in enumerate(weights):
        drawn, first = [], 0
        for count, weight in zip(counts, uses, strict=True):
            drawn.append(first + np.resize(random.permutation(count).astype(np.int32), int(np.ceil(count * weight))))
            first += count
        rows = np.concatenate(drawn)
        random.shuffle(rows)
        batches += [(direction, batch) for batch in group(rows)]
    return [batches[index] for index in random.permutation(len(batches))]
