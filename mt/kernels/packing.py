"""For the kernels, sentences lie back to back with a token to a row, so that no layer works on padding."""

from typing import Any, NamedTuple

import numpy as np


class AttentionLayout(NamedTuple):
    """It stands in for a mask. Queries come in groups, such as a sentence's, that look at the same keys."""

    starts: np.ndarray  # (groups + 1,): the first row of each group's queries, and the end of the last
    keys: np.ndarray  # (groups, most keys): the rows of each group's keys; past its count, any row
    counts: np.ndarray  # (groups,)
    causal: bool  # whether the nth query of a group sees only its first n keys


class Packed(NamedTuple):
    """It stands in for padded ids."""

    ids: np.ndarray  # (tokens,)
    positions: np.ndarray  # (tokens,)
    starts: np.ndarray  # (sentences + 1,)

    @classmethod
    def of(cls, padded: np.ndarray, lengths: np.ndarray) -> "Packed":
        sentences, positions = np.nonzero(np.arange(padded.shape[1]) < lengths[:, None])
        return cls(padded[sentences, positions], positions.copy(), np.concatenate([[0], lengths.cumsum()]))

    def seen_from(self, queries: "Packed", causal: bool = False) -> AttentionLayout:
        lengths = np.diff(self.starts)
        return AttentionLayout(queries.starts, self.starts[:-1, None] + np.arange(lengths.max()), lengths, causal)


def packed_forward(model: Any, source: Packed, target: Packed) -> Any:
    """As `Transformer.forward`, for a model with replaced modules. Returns (target tokens, width)."""
    memory = model.encode(source, source.seen_from(source))
    return model.decode(target, target.seen_from(target, causal=True), memory, source.seen_from(target))
