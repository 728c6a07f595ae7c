"""Batched beam search.

A hypothesis that ends gives up its place, so a sentence's beam narrows until nothing is left. A beam of 1 is then
exactly greedy search, and a beam that holds every sequence is exactly exhaustive search.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from mt.model.layers import KeyValueCache
from mt.model.transformer import Transformer


@dataclass(frozen=True)
class SearchSettings:
    beam_size: int = 4
    n_best: int = 1
    length_penalty: float = 1.0  # a score is the log-probability over length ** length_penalty
    length_ratio: int = 3  # an output has at most length_ratio * source tokens + length_margin tokens
    length_margin: int = 10
    most_growth: int = 200  # and at most this many more than its source, which bounds the time that a loop can take
    blank_ids: Sequence[int] = ()  # pieces that write only a space


class Hypothesis(NamedTuple):
    ids: list[int]  # without the start and end tokens
    score: float


@torch.inference_mode()
def beam_search(model: Transformer, source: Tensor, direction: int, settings: SearchSettings) -> list[list[Hypothesis]]:
    """The `n_best` hypotheses, best first, for each row of `source`: (sentences, length), padded on the right."""
    beams = Beams(model, source, direction, settings)
    while len(beams.sentences):
        beams.advance()
    return [found[: settings.n_best] for found in beams.finished]


class Beams:
    """The unfinished sentences' hypotheses. Row `s * beam_size + b` is place b of sentence s; -inf marks it empty."""

    def __init__(self, model: Transformer, source: Tensor, direction: int, settings: SearchSettings) -> None:
        self.model, self.settings = model, settings
        count, size, device = len(source), settings.beam_size, source.device
        self.output = model.output_layer(direction)
        self.is_end = self.output.ids == model.config.end_id
        self.blank_ids = source.new_tensor(settings.blank_ids)
        self.writes_nothing = self.is_end | torch.isin(self.output.ids, self.blank_ids)
        self.finished: list[list[Hypothesis]] = [[] for _ in range(count)]

        self.sentences = torch.arange(count, device=device)
        lengths = (source != model.config.pad_id).sum(1)
        self.limits = (lengths * settings.length_ratio + settings.length_margin).minimum(lengths + settings.most_growth)
        self.places = source.new_full((count,), size)
        self.to_beat = torch.full((count,), -math.inf, device=device)  # the score of the last of the n best
        self.scores = torch.full((count, size), -math.inf, device=device)
        self.scores[:, 0] = 0
        self.tokens = source.new_full((count * size, 1), model.config.start_ids[direction])
        self.memory = model.encode(source)
        self.caches = [KeyValueCache(int(self.limits.max())) for _ in model.decoder]

    def advance(self) -> None:
        """Extend every hypothesis by one token, and keep each sentence's best."""
        count, size = self.scores.shape
        log_probabilities = self._next_log_probabilities()
        best, columns = log_probabilities.topk(min(size, log_probabilities.size(1)))
        self.scores, chosen = (self.scores.view(-1, 1) + best).view(count, -1).topk(size)
        self.scores.masked_fill_(torch.arange(size, device=chosen.device) >= self.places[:, None], -math.inf)
        parents = chosen // best.size(1) + size * torch.arange(count, device=chosen.device)[:, None]
        tokens = self.output.ids[columns.view(count, -1).gather(1, chosen)]
        self._finish((tokens == self.model.config.end_id) & self.scores.isfinite(), parents)
        self._continue(parents, tokens)

    def _next_log_probabilities(self) -> Tensor:
        """(rows, pieces), with -inf for what may not come next."""
        states = self.model.decode(self.tokens[:, -1:], self.memory, self.caches)[:, 0]
        log_probabilities = self.output.logits(states).float().log_softmax(-1)
        length = self.tokens.size(1)
        if length == 1:
            return log_probabilities.masked_fill_(self.is_end, -math.inf)
        at_limit = (self.limits == length).repeat_interleave(self.settings.beam_size)
        after_blank = torch.isin(self.tokens[:, -1], self.blank_ids) & ~at_limit
        for rows, banned in ((after_blank, self.writes_nothing), (at_limit, ~self.is_end)):
            if rows.any():
                log_probabilities[rows] = log_probabilities[rows].masked_fill(banned, -math.inf)
        return log_probabilities

    def _finish(self, ended: Tensor, parents: Tensor) -> None:
        """Move the hypotheses that have just ended out of the beams. ended, parents: (sentences, beam size)."""
        if not ended.any():
            return
        scores = self.scores[ended] / self.tokens.size(1) ** self.settings.length_penalty
        sentences, outputs = self.sentences.tolist(), self.tokens[parents[ended], 1:].tolist()
        for index, ids, score in zip(ended.nonzero()[:, 0].tolist(), outputs, scores.tolist(), strict=True):
            found = self.finished[sentences[index]]
            found.append(Hypothesis(ids, score))
            found.sort(key=lambda hypothesis: -hypothesis.score)
            if len(found) >= self.settings.n_best:
                self.to_beat[index] = found[self.settings.n_best - 1].score
        self.places -= ended.sum(1)
        self.scores.masked_fill_(ended, -math.inf)

    def _continue(self, parents: Tensor, tokens: Tensor) -> None:
        """Append the tokens, and drop the sentences where no hypothesis can still reach the n best."""
        # A log-probability only falls, so the best case is to lose no more and be divided by the greatest length.
        hopeful = self.scores.amax(1) / self.limits**self.settings.length_penalty > self.to_beat
        if not hopeful.all():
            parents, tokens, self.scores = parents[hopeful], tokens[hopeful], self.scores[hopeful]
            self.sentences, self.limits = self.sentences[hopeful], self.limits[hopeful]
            self.places, self.to_beat = self.places[hopeful], self.to_beat[hopeful]
            self.memory = self.memory.select(hopeful)
        rows = parents.flatten()
        if self.settings.beam_size > 1 or len(rows) < len(self.tokens):
            for cache in self.caches:
                cache.select(rows)
        self.tokens = torch.cat([self.tokens[rows], tokens.view(-1, 1)], dim=1)
