"""Sentences lie back to back, a token to a row, so no layer works on padding. These say which row is whose."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    """From pinned memory, the copy does not wait for the GPU to finish its work."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


class AttentionLayout:
    """Which keys each query may look at. Queries come in groups, such as a sentence's, that share their keys."""

    def __init__(self, starts: np.ndarray, keys: np.ndarray, counts: np.ndarray, causal: bool = False) -> None:
        self.starts = starts  # (groups + 1,): the first row of each group's queries, and the end of the last
        self.keys = keys  # (groups, most keys): the rows of each group's keys; past its count, any row
        self.counts = counts  # (groups,)
        self.causal = causal  # whether the nth query of a group sees only its first n keys
        self._padded: list[Tensor] = []

    def padded(self, device: torch.device) -> list[Tensor]:
        """For kernels that need groups of one size: the rows of the queries, (groups, most queries), and of the keys;
        which of them see which; and where each real query is among the padded ones."""
        if not self._padded:
            sizes, columns = np.diff(self.starts), np.arange(self.keys.shape[1])
            places = np.arange(sizes.max())
            visible = columns < self.counts[:, None, None, None]
            if self.causal:
                visible = visible & (columns <= places[:, None])
            arrays = _rows(self.starts), self.keys, visible, np.flatnonzero(places < sizes[:, None])
            self._padded = [to_device(array, device) for array in arrays]
        return self._padded


class Tokens(NamedTuple):
    ids: np.ndarray  # (tokens,)
    lengths: np.ndarray  # (sentences,)

    @classmethod
    def of(cls, sentences: Sequence[Sequence[int]]) -> "Tokens":
        return cls(np.fromiter(chain.from_iterable(sentences), np.int64), np.fromiter(map(len, sentences), np.int64))

    @property
    def starts(self) -> np.ndarray:
        return np.concatenate([[0], self.lengths.cumsum()])

    @property
    def positions(self) -> np.ndarray:
        return np.arange(len(self.ids)) - self.starts[:-1].repeat(self.lengths)

    def seen_from(self, queries: "Tokens", causal: bool = False) -> AttentionLayout:
        return AttentionLayout(queries.starts, _rows(self.starts), self.lengths, causal)


def _rows(starts: np.ndarray) -> np.ndarray:
    """(groups, largest group): each group's rows, with its last repeated as padding."""
    return np.minimum(starts[:-1, None] + np.arange(np.diff(starts).max()), starts[1:, None] - 1)
