"""Loss and BLEU on the validation set."""

from typing import NamedTuple

import numpy as np
import torch

from mt.data.batches import Pairs, group_by_length, make_batch
from mt.evaluation.scores import corpus_bleu
from mt.model.folder import Model
from mt.search.beam import SearchSettings
from mt.search.sentences import search_sentences

MAX_PAIRS = 4000  # more would slow training and hardly steady the scores
MAX_CHARACTERS = 2000  # in a sentence; the rest of a longer one is not read


class Scores(NamedTuple):
    loss: float  # cross-entropy for each token, without label smoothing
    bleu: dict[str, float]  # by direction, of greedy search from the source alone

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
        directions = self.model.info.directions
        self.model.transformer.eval()
        try:
            loss = sum(map(self._loss, range(len(directions)))) / len(directions)
            return Scores(loss, {str(direction): self._bleu(index) for index, direction in enumerate(directions)})
        finally:
            self.model.transformer.train()

    def _loss(self, direction: int) -> float:
        transformer = self.model.transformer
        output = transformer.output_layer(direction)
        total, tokens = 0.0, 0
        for rows in group_by_length(self.pairs, np.arange(len(self.pairs.lengths)), 2048):
            batch = make_batch(self.pairs, rows, direction, transformer.config, transformer.device)
            known = transformer.output_mask[direction, batch.labels]  # a piece that training never saw has no logit
            states = transformer(batch.source, batch.decoder_input).flatten(0, 1)[batch.positions[known]]
            labels = torch.searchsorted(output.ids, batch.labels[known])
            total += float(torch.nn.functional.cross_entropy(output.logits(states).float(), labels, reduction="sum"))
            tokens += len(labels)
        return total / tokens

    def _bleu(self, direction: int) -> float:
        found = search_sentences(self.model, direction, self.sides[direction], SearchSettings(beam_size=1))
        references = [[sentence] for sentence in self.sides[1 - direction]]
        return corpus_bleu([best.text for best, *_ in found], references, self.model.info.directions[direction].target)
