"""Loss and BLEU on the validation set."""

from typing import NamedTuple

import numpy as np
import torch

from mt.data.batches import Pairs, group_by_length, make_batch
from mt.evaluation.scores import corpus_bleu
from mt.model.packing import to_device
from mt.search.beam import SearchSettings
from mt.search.scorer import Scorer
from mt.search.sentences import SentenceSearch
from mt.storage.folder import Model
from mt.workers import parallel_map

MAX_PAIRS = 4000  # more would slow training and hardly steady the scores
MAX_CHARACTERS = 2000  # in a sentence; the rest of a longer one is not read


class Scores(NamedTuple):
    loss: float  # cross-entropy for each token, without label smoothing
    bleu: dict[str, float]  # by direction, of greedy search from the source alone
    smoothed_kl: float = np.nan  # the Annotated Transformer's loss: the divergence from labels smoothed by 0.1

    @property
    def mean_bleu(self) -> float:
        return sum(self.bleu.values()) / len(self.bleu)


class Validator:
    def __init__(self, model: Model, pairs: list[tuple[str, str]]) -> None:
        self.model = model
        spread = np.linspace(0, len(pairs) - 1, min(len(pairs), MAX_PAIRS)).round().astype(int)
        self.sides = [[pairs[row][side][:MAX_CHARACTERS] for row in spread] for side in (0, 1)]
        sides = zip(model.info.directions[0], self.sides, strict=True)
        self.pairs = Pairs.of(*(model.tokenizer.side(language).encode(side) for language, side in sides))

    @torch.no_grad()
    def __call__(self) -> Scores:
        losses, bleu = [], {}
        self.model.transformer.eval()
        try:
            for index, direction in enumerate(self.model.info.directions):
                search = SentenceSearch(self.model, index)
                losses.append(self._loss(search.scorer, index))
                if not np.isfinite(losses[-1][0]):
                    return Scores(np.nan, {})
                outputs = [best.text for best, *_ in search(self.sides[index], SearchSettings(beam_size=1))]
                bleu[str(direction)] = corpus_bleu(
                    outputs, [[text] for text in self.sides[1 - index]], direction.target
                )
        finally:
            self.model.transformer.train()
        loss, divergence = np.mean(losses, axis=0).tolist()
        return Scores(loss, bleu, divergence)

    def _loss(self, scorer: Scorer, direction: int) -> tuple[float, float]:
        @torch.no_grad()
        def measure(rows: np.ndarray) -> tuple[float, float, int]:
            batch = make_batch(self.pairs, rows, direction, scorer.config)
            known = np.flatnonzero(np.isin(batch.labels, scorer.pieces))  # a piece that training never saw has no logit
            logits = scorer.logits(scorer.model(batch.source, batch.decoder_input)[known])
            surprise, labels = -torch.as_tensor(logits).log_softmax(-1), scorer.pieces.searchsorted(batch.labels[known])
            return (
                float(surprise.gather(1, to_device(labels[:, None], scorer.device)).sum()),
                float(surprise.sum()),
                len(known),
            )

        groups = group_by_length(self.pairs, np.arange(len(self.pairs.lengths)), 1024)
        sums = np.sum(parallel_map(measure, groups, scorer.device), axis=0)
        (loss, everything), other = sums[:2] / sums[2], 0.1 / max(1, len(scorer.pieces) - 1)
        return loss, 0.9 * (loss + np.log(0.9)) + other * (everything - loss) + 0.1 * np.log(other)
