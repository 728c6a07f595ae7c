"""Which pieces a training step scores. With a large vocabulary, scoring them all is most of its work."""

import numpy as np

from mt.data.batches import Pairs

COUNTED_PAIRS = 200_000


class PieceSampler:
    """The batch's own labels and a random draw of other pieces (sampled softmax, Jean et al. 2015).

    A piece's logit is lowered by the logarithm of its chance to be among them. The model then learns the same
    distribution as from the whole softmax.
    """

    def __init__(self, pieces: np.ndarray, pairs: Pairs, side: int, samples: int) -> None:
        self.pieces = pieces
        rows = np.arange(0, len(pairs.lengths), 1 + len(pairs.lengths) // COUNTED_PAIRS)
        counts = 1 + self._counts(np.concatenate(pairs.sentences(rows, side)))
        self.frequencies = self.corpus_frequencies = counts / counts.sum()
        weights = np.sqrt(counts)
        self.chances = np.minimum(1, samples * weights / weights.sum())

    def _counts(self, labels: np.ndarray) -> np.ndarray:
        return np.bincount(labels, minlength=self.pieces[-1] + 1)[self.pieces]

    def expect(self, labels: np.ndarray, share: float) -> None:
        """Allow for this share of the labels being drawn from these, and not from the corpus.

        Otherwise their pieces would be scored more often than the logits allow for, and so be learnt as too rare.
        """
        counts = self._counts(labels)
        self.frequencies = (1 - share) * self.corpus_frequencies + share * counts / counts.sum()

    def __call__(self, labels: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The pieces, ascending, and what to add to their logits."""
        chosen = random.random(len(self.pieces)) < self.chances
        chosen[self.pieces.searchsorted(labels)] = True
        chance_of_absence = (1 - self.chances[chosen]) * np.exp(-len(labels) * self.frequencies[chosen])
        return self.pieces[chosen], -np.log1p(-chance_of_absence).astype(np.float32)
