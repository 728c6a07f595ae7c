"""Loss and BLEU on the validation set."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch

from mt.data.batches import NO_LABEL, Batch, Pairs, group_by_length, make_batch
from mt.evaluation.scores import corpus_bleu
from mt.languages import Direction
from mt.search.beam import SearchSettings
from mt.search.decoder import Decoder
from mt.search.sentences import SentenceSearch
from mt.storage.folder import Model, is_finite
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


class Sample(NamedTuple):
    """Some pairs, in one of the model's directions."""

    direction: Direction
    sources: list[str]
    references: list[str]
    exact: bool  # whether the run keeps to plain torch

    def translated_by(self, model: Model, beam_size: int) -> list[str]:
        search = SentenceSearch(model, model.info.directions.index(self.direction), self.exact)
        return [best.text for best, *_ in search(self.sources, SearchSettings(beam_size=beam_size))]

    def bleu_of(self, model: Model) -> float:
        references = [[reference] for reference in self.references]
        return corpus_bleu(self.translated_by(model, beam_size=1), references, self.direction.target)


class Validator:
    def __init__(self, model: Model, pairs: list[tuple[str, str]], exact: bool = False) -> None:
        self.model, self.exact = model, exact
        spread = np.linspace(0, len(pairs) - 1, min(len(pairs), MAX_PAIRS)).round().astype(int)
        self.sides = [[pairs[row][side][:MAX_CHARACTERS] for row in spread] for side in (0, 1)]
        sides = zip(model.info.directions[0], self.sides, strict=True)
        self.pairs = Pairs.of(*(model.tokenizer.side(language).encode(side) for language, side in sides))

    def __call__(self) -> Scores:
        model = self.model
        if model.transformer.device.type == "mps":  # which would keep a graph for every shape that search meets
            model = model._replace(transformer=deepcopy(model.transformer).cpu())
        model.transformer.eval()
        try:
            return self._scores(model)
        finally:
            model.transformer.train()

    def _scores(self, model: Model) -> Scores:
        losses, bleu = [], {}
        if not is_finite(model.transformer):
            return Scores(np.nan, {})
        for index, direction in enumerate(model.info.directions):
            search = SentenceSearch(model, index, self.exact)
            losses.append(self._loss(search.decoder, index))
            if not np.isfinite(losses[-1][0]):
                return Scores(np.nan, {})
            outputs = [best.text for best, *_ in search(self.sides[index], SearchSettings(beam_size=1))]
            references = [[text] for text in self.sides[1 - index]]
            bleu[str(direction)] = corpus_bleu(outputs, references, direction.target)
        loss, divergence = np.mean(losses, axis=0).tolist()
        return Scores(loss, bleu, divergence)

    def _loss(self, decoder: Decoder, direction_index: int) -> tuple[float, float]:
        """The cross-entropy for each token, and the divergence from smoothed labels."""
        pieces = decoder.pieces

        @torch.no_grad()
        def sums_over(rows: np.ndarray) -> tuple[float, float, int]:
            sources, targets = (self.pairs.sentences(rows, side) for side in (direction_index, 1 - direction_index))
            batch = make_batch(sources, targets, direction_index, decoder.config)
            source, decoder_input, labels = Batch(*(tensor.to(pieces.device) for tensor in batch))
            is_real = labels != NO_LABEL
            log_probabilities = decoder.logits(source, decoder_input, is_real.sum(dim=1)).log_softmax(dim=-1)
            labels = labels[is_real]
            known = torch.isin(labels, pieces)  # a piece that training never saw has no logit
            of_labels = log_probabilities[known.nonzero().flatten(), torch.searchsorted(pieces, labels[known])]
            return -float(of_labels.sum()), -float(log_probabilities.sum(dim=1)[known].sum()), len(of_labels)

        groups = group_by_length(self.pairs, np.arange(len(self.pairs.lengths)), 512)
        of_labels, of_all, tokens = np.sum(parallel_map(sums_over, groups, pieces.device), axis=0)
        loss, of_others = of_labels / tokens, (of_all - of_labels) / tokens
        spread = 0.1 / max(1, len(pieces) - 1)  # what smoothing gives to each other piece
        return loss, 0.9 * (loss + np.log(0.9)) + spread * of_others + 0.1 * np.log(spread)
