"""Batches, in an order that follows from the seed and the epoch alone."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mt.model.config import ModelConfig

NO_LABEL = -1  # at the padding of a target
Sentences = Sequence[Sequence[int] | np.ndarray]  # the ids of each, with its end token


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

    def sentences(self, rows: np.ndarray, side: int) -> Sentences:
        places = zip(self.starts[rows, side].tolist(), self.lengths[rows, side].tolist(), strict=True)
        return [self.tokens[start : start + length] for start, length in places]


class Batch(NamedTuple):
    source: Tensor  # (batch, source length), padded
    decoder_input: Tensor  # (batch, target length): the start token, then the target without its last token
    labels: Tensor  # (batch, target length): the target, padded with NO_LABEL


def padded(sentences: Sentences, padding: int) -> Tensor:
    """(sentences, length of the longest)"""
    lengths = np.array([len(sentence) for sentence in sentences])
    ids = np.full((len(sentences), lengths.max()), padding, np.int64)
    ids[np.arange(lengths.max()) < lengths[:, None]] = np.concatenate(sentences)
    return torch.from_numpy(ids)


def make_batch(sources: Sentences, targets: Sentences, direction_index: int, config: ModelConfig) -> Batch:
    decoder_input = padded(targets, config.pad_id).roll(1, dims=1)
    decoder_input[:, 0] = config.start_ids[direction_index]
    return Batch(padded(sources, config.pad_id), decoder_input, padded(targets, NO_LABEL))


def split_batch(batch: Batch, pad_id: int, budget: int) -> list[Batch]:
    """Parts of similar lengths, each with at most `budget` tokens on its longer side once it is padded."""
    source_lengths, target_lengths = (batch.source != pad_id).sum(1), (batch.labels != NO_LABEL).sum(1)
    lengths, order = torch.maximum(source_lengths, target_lengths).sort(stable=True)
    parts = []
    for run in cut(lengths.numpy(), budget):
        rows = order[run]
        source, target = slice(int(source_lengths[rows].max())), slice(int(target_lengths[rows].max()))
        parts.append(Batch(batch.source[rows, source], batch.decoder_input[rows, target], batch.labels[rows, target]))
    return parts


def with_usual_shape(batch: Batch, pad_id: int) -> Batch:
    """The batch padded to one of a few shapes, for Apple's GPUs, which keep a graph and buffers for each one."""
    count = len(batch.source)
    length = _rounded_up(max(8, batch.source.size(1), batch.labels.size(1)))
    rows = torch.arange(_rounded_up(count)).clamp(max=count - 1)
    source, decoder_input, labels = (
        nn.functional.pad(tensor[rows], (0, length - tensor.size(1)), value=padding)
        for tensor, padding in zip(batch, (pad_id, pad_id, NO_LABEL), strict=True)
    )
    labels[count:] = NO_LABEL
    return Batch(source, decoder_input, labels)


def _rounded_up(size: int) -> int:
    """The next of 1, 2, 3, 4, 6, 8, 12, 16, 24 and so on."""
    step = 2 ** max(0, size.bit_length() - 2)
    return size + -size % step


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
