"""Length-sorted batches, in an order that follows from the seed and the epoch alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mt.model.config import ModelConfig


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

    def padded(self, rows: np.ndarray, side: int, pad_id: int) -> Tensor:
        """(rows, longest): these sentences, padded on the right."""
        lengths = self.lengths[rows, side, None]
        steps = np.arange(lengths.max())
        ids = self.tokens.take(self.starts[rows, side, None] + steps, mode="clip")
        return torch.from_numpy(np.where(steps < lengths, ids, pad_id).astype(np.int64))


class Batch(NamedTuple):
    direction: int  # 0 as the pairs are stored, 1 the other way round
    source: Tensor  # (sentences, source length)
    decoder_input: Tensor  # (sentences, target length): the start token, then the target without its last token
    positions: Tensor  # (tokens,): where the flattened target is not padding
    labels: Tensor  # (tokens,): the target at those positions


def make_batch(pairs: Pairs, rows: np.ndarray, direction: int, config: ModelConfig, device: torch.device) -> Batch:
    source = pairs.padded(rows, direction, config.pad_id)
    target = pairs.padded(rows, 1 - direction, config.pad_id)
    decoder_input = torch.nn.functional.pad(target[:, :-1], (1, 0), value=config.start_ids[direction])
    positions = (target.flatten() != config.pad_id).nonzero().squeeze(1)
    tensors = (source, decoder_input, positions, target.flatten()[positions])
    return Batch(direction, *(tensor.to(device) for tensor in tensors))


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


def plan_epoch(
    pairs: Pairs, sources: Sequence[tuple[int, float]], directions: int, budget: int, seed: Sequence[int]
) -> list[tuple[int, np.ndarray]]:
    """One epoch as (direction, rows) batches.

    `sources` gives each source's number of pairs and its weight: how often an epoch uses each of them.
    """
    random = np.random.default_rng(seed)
    batches = []
    for direction in range(directions):
        drawn, first = [], 0
        for count, weight in sources:
            drawn.append(first + np.resize(random.permutation(count).astype(np.int32), int(np.ceil(count * weight))))
            first += count
        rows = np.concatenate(drawn)
        random.shuffle(rows)
        batches += [(direction, group) for group in group_by_length(pairs, rows, budget)]
    return [batches[index] for index in random.permutation(len(batches))]
