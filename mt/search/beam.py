"""Batched beam search.

A hypothesis that ends gives up its place, so a sentence's beam narrows until nothing is left. A beam of 1 is then
exactly greedy search; and without pruning, a beam that holds every sequence is exactly exhaustive search.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch

from mt.kernels.vectors import kernel
from mt.model.layers import KeyValueCache
from mt.model.packing import AttentionLayout, Tokens
from mt.search.scorer import Scorer

FREE, FIRST, AFTER_BLANK, AT_LIMIT = range(4)  # the rules for what may come next


@dataclass(frozen=True)
class SearchSettings:
    beam_size: int = 4
    n_best: int = 1
    length_penalty: float = 1.0  # a score is the log-probability over length ** length_penalty
    length_ratio: int = 3  # an output has at most length_ratio * source tokens + length_margin tokens
    length_margin: int = 10
    most_growth: int = 200  # and at most this many more than its source, which bounds the time that a loop can take
    blank_ids: Sequence[int] = ()  # pieces that write only a space
    margin: float = math.inf  # a hypothesis this far behind its sentence's best, in nats, is dropped
    lookahead: float = math.inf  # so is one that this many more tokens, at no cost, would not make a winner

    def pruned(self) -> "SearchSettings":
        """For the best translation alone. A wider beam asks for a wider search, so it gets a wider margin."""
        return replace(self, n_best=1, margin=0.8 + math.log(self.beam_size), lookahead=max(2, self.beam_size / 2))


class Hypothesis(NamedTuple):
    ids: list[int]  # without the start and end tokens
    score: float


@torch.inference_mode()
def beam_search(scorer: Scorer, source: Tokens, settings: SearchSettings) -> list[list[Hypothesis]]:
    """Each sentence's hypotheses, best first: the `n_best`, and any others that ended on the way."""
    count, lengths = len(source.lengths), source.lengths
    limits = np.minimum(lengths * settings.length_ratio + settings.length_margin, lengths + settings.most_growth)
    found = np.empty((count, settings.beam_size, limits.max()), np.int64)  # each output's length, then its ids
    found_scores = np.full((count, settings.beam_size), -np.inf, np.float32)
    is_end, is_blank = scorer.pieces == scorer.config.end_id, np.isin(scorer.pieces, settings.blank_ids)
    banned = np.array([np.zeros_like(is_end), is_end, is_end | is_blank, ~is_end])
    bans = np.where(banned & ~banned.all(1, keepdims=True), np.float32(-np.inf), np.float32(0))  # never a dead end
    fixed = scorer.pieces, is_end, is_blank, limits, found, found_scores, settings.n_best
    width, knobs = min(settings.beam_size, len(is_end)), (settings.length_penalty, settings.margin, settings.lookahead)

    memory, source_rows = scorer.model.encode(source), source.seen_from(source).keys
    caches = [KeyValueCache() for _ in memory]
    # A row is a hypothesis. Those of sentences[n] are rows starts[n] to starts[n + 1].
    sentences, starts, counting = np.arange(count), np.arange(count + 1), np.arange(count * settings.beam_size + 1)
    scores, rules = np.zeros(count, np.float32), np.full(count, FIRST)
    tokens = np.full((count, 1), scorer.start_id)
    ancestry = np.arange(count)[:, None]  # where each token's keys lie in the caches, which so are never reordered
    while len(sentences):
        seen = np.full(len(tokens), tokens.shape[1])
        own = AttentionLayout(counting[: len(tokens) + 1], ancestry, seen)
        sources = AttentionLayout(starts, source_rows.take(sentences, 0), lengths[sentences])
        states = scorer.model.decode(tokens[:, -1], seen - 1, own, memory, sources, caches)
        best = scorer.likeliest(states, bans, rules, width, settings.margin)
        sentences, starts, scores, rules, tokens, ancestry = _advance(
            *best, sentences, starts, scores, tokens, ancestry, caches[0].length, *fixed, *knobs
        )
    return [
        [
            Hypothesis(ids[1 : ids[0]].tolist(), score)
            for ids, score in zip(outputs, values, strict=True)
            if score > -math.inf
        ]
        for outputs, values in zip(found, found_scores.tolist(), strict=True)
    ]


@kernel(
    "Tuple((i8[::1], i8[::1], f4[::1], i8[::1], i8[:, ::1], i8[:, ::1]))"
    "(f4[:, ::1], i8[:, ::1], i8[::1], i8[::1], f4[::1], i8[:, ::1], i8[:, ::1], i8, "
    "i8[::1], b1[::1], b1[::1], i8[::1], i8[:, :, ::1], f4[:, ::1], i8, f8, f8, f8)"
)
def _advance(
    values: np.ndarray,
    columns: np.ndarray,
    sentences: np.ndarray,
    starts: np.ndarray,
    scores: np.ndarray,
    tokens: np.ndarray,
    ancestry: np.ndarray,
    cached: int,
    pieces: np.ndarray,
    is_end: np.ndarray,
    is_blank: np.ndarray,
    limits: np.ndarray,
    found: np.ndarray,
    found_scores: np.ndarray,
    n_best: int,
    penalty: float,
    margin: float,
    lookahead: float,
) -> tuple[np.ndarray, ...]:
    """Extend each sentence's best hypotheses by a token, and put those that end into `found`, in order."""
    size, length = found.shape[1], tokens.shape[1]
    most, rows, live = len(sentences) * size, 0, 0
    new_sentences, new_starts = np.empty(len(sentences), np.int64), np.zeros(len(sentences) + 1, np.int64)
    new_scores, rules = np.empty(most, np.float32), np.empty(most, np.int64)
    new_tokens, new_ancestry = np.empty((most, length + 1), np.int64), np.empty((most, length + 1), np.int64)
    used = np.zeros(len(scores), np.int64)  # how many of each row's continuations, which come best first, are taken
    for group in range(len(sentences)):
        sentence, ended, floor = sentences[group], 0, -np.inf
        while ended < size and found_scores[sentence, ended] > -np.inf:
            ended += 1
        for _ in range(size - ended):
            parent, score = -1, floor
            for row in range(starts[group], starts[group + 1]):
                if used[row] < values.shape[1] and scores[row] + values[row, used[row]] > score:
                    parent, score = row, scores[row] + values[row, used[row]]
            if parent < 0:
                break
            column, floor = columns[parent, used[parent]], max(floor, score - margin)
            used[parent] += 1
            if is_end[column]:
                place, ended, score = ended, ended + 1, score / length**penalty
                while place and found_scores[sentence, place - 1] < score:
                    found_scores[sentence, place] = found_scores[sentence, place - 1]
                    for step in range(length):
                        found[sentence, place, step] = found[sentence, place - 1, step]
                    place -= 1
                found_scores[sentence, place] = score
                for step in range(length):
                    found[sentence, place, step] = tokens[parent, step] if step else length
                continue
            for step in range(length):
                new_tokens[rows, step], new_ancestry[rows, step] = tokens[parent, step], ancestry[parent, step]
            new_tokens[rows, length], new_ancestry[rows, length], new_scores[rows] = (
                pieces[column],
                cached + rows,
                score,
            )
            rules[rows] = AT_LIMIT if limits[sentence] == length + 1 else AFTER_BLANK if is_blank[column] else FREE
            rows += 1
        # A log-probability only falls, so the best case is to lose no more and be divided by the greatest length.
        first, longest = new_starts[live], min(limits[sentence], length + lookahead)
        hopeless = found_scores[sentence, n_best - 1] * longest**penalty
        while rows > first and new_scores[rows - 1 if lookahead < np.inf else first] <= hopeless:
            rows -= 1
        if rows > first:
            new_sentences[live], new_starts[live + 1] = sentence, rows
            live += 1
    kept = new_scores[:rows], rules[:rows], new_tokens[:rows], new_ancestry[:rows]
    return (new_sentences[:live], new_starts[: live + 1]) + kept  # noqa: RUF005 (numba cannot unpack here)
