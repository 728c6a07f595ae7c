"""Batched beam search (section 6.1 of the paper).

Each sentence has `beam_size` places, and an empty place has the score -inf. A hypothesis that ends takes its place
with it, so the beam narrows until nothing is left. A beam of 1 is then exactly greedy search; and without pruning,
a beam that holds every sequence is exactly exhaustive search.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from mt.search.decoder import Decoder
from mt.search.rules import Rules

GPU_STEPS_BETWEEN_LOOKS = 8  # to look at what has ended is to wait for the GPU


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


@dataclass
class BeamState:
    """The sentences that are still being searched."""

    sentences: Tensor  # (sentences,): their rows in the batch
    limits: Tensor  # (sentences, 1): the most tokens that an output may have
    places: Tensor  # (sentences, 1): how many places are left in the beam
    best_finished: Tensor  # (sentences, 1): the best score of a hypothesis that has ended
    tokens: Tensor  # (sentences, beam, length), from the start token on
    scores: Tensor  # (sentences, beam): the sum of each hypothesis's log-probabilities
    parents: Tensor  # (sentences, beam): the hypothesis that each grew from, counted through the whole last step


def advance(state: BeamState, log_probabilities: Tensor, ids: Tensor, end_id: int, settings: SearchSettings) -> Tensor:
    """One step of the search, given each hypothesis's likeliest next pieces. Returns what `finish` does."""
    extend(state, log_probabilities, ids, settings.margin)
    final_scores = finish(state, end_id, settings.length_penalty)
    if settings.n_best == 1:
        drop_hopeless(state, settings)
    return final_scores


@torch.inference_mode()
def beam_search(
    decoder: Decoder, source: Tensor, settings: SearchSettings, advance: Callable[..., Tensor] = advance
) -> list[list[Hypothesis]]:
    """For padded ids, (sentences, length): each sentence's hypotheses that ended, best first."""
    rules = Rules(decoder, settings.blank_ids)
    decoding = decoder.start(source, settings.beam_size)
    state = first_state(decoder, source, settings)
    results: list[list[Hypothesis]] = [[] for _ in source]
    while len(state.sentences):
        endings = []
        for _ in range(1 if source.is_cpu else GPU_STEPS_BETWEEN_LOOKS):
            next_rules = rules.for_next(state.tokens, state.limits)
            log_probabilities, ids = decoding.step(state, rules.bans, next_rules, settings.margin)
            final_scores = advance(state, log_probabilities, ids, decoder.config.end_id, settings)
            endings.append((state.tokens, final_scores))
        for tokens, final_scores in endings:
            collect(results, state.sentences, tokens, final_scores)
        state = without_done_sentences(state)
    return [sorted(found, key=lambda hypothesis: -hypothesis.score) for found in results]


def first_state(decoder: Decoder, source: Tensor, settings: SearchSettings) -> BeamState:
    """Each beam starts with one hypothesis: the start token."""
    count, beam_size, device = len(source), settings.beam_size, source.device
    lengths = (source != decoder.config.pad_id).sum(dim=1, keepdim=True)
    scores = torch.full((count, beam_size), -math.inf, device=device)
    scores[:, 0] = 0
    return BeamState(
        sentences=torch.arange(count, device=device),
        limits=torch.minimum(lengths * settings.length_ratio + settings.length_margin, lengths + settings.most_growth),
        places=source.new_full((count, 1), beam_size),
        best_finished=scores.new_full((count, 1), -math.inf),
        tokens=source.new_full((count, beam_size, 1), decoder.start_id),
        scores=scores,
        parents=torch.arange(count * beam_size, device=device).view(count, beam_size),
    )


def extend(state: BeamState, log_probabilities: Tensor, ids: Tensor, margin: float) -> None:
    """Fill each beam with the best of its hypotheses' continuations, which are (sentences, beam, choices)."""
    count, beam_size, choices = ids.shape
    totals = (state.scores[:, :, None] + log_probabilities).view(count, -1)
    scores, best = totals.topk(beam_size)  # both (sentences, beam), best first
    has_no_place = torch.arange(beam_size, device=ids.device) >= state.places
    is_far_behind = scores <= scores[:, :1] - margin
    state.scores = scores.masked_fill_(has_no_place | is_far_behind, -math.inf)

    first_rows = torch.arange(0, count * beam_size, beam_size, device=ids.device)
    state.parents = first_rows[:, None] + best // choices
    newest = ids.view(count, -1).gather(1, best)
    state.tokens = torch.cat([state.tokens.flatten(0, 1)[state.parents], newest[:, :, None]], dim=2)


def finish(state: BeamState, end_id: int, length_penalty: float) -> Tensor:
    """Take out the hypotheses that have just ended. Returns their final scores, (sentences, beam); -inf for others."""
    length = state.tokens.size(2) - 1
    has_ended = (state.tokens[:, :, -1] == end_id) & (state.scores > -math.inf)
    final_scores = torch.where(has_ended, state.scores / length**length_penalty, -math.inf)
    state.best_finished = torch.maximum(state.best_finished, final_scores.amax(dim=1, keepdim=True))
    state.places -= has_ended.sum(dim=1, keepdim=True)
    state.scores.masked_fill_(has_ended, -math.inf)
    return final_scores


def drop_hopeless(state: BeamState, settings: SearchSettings) -> None:
    """A log-probability only falls, so the best case is to lose no more and be divided by the greatest length."""
    longest = state.limits.clamp(max=state.tokens.size(2) - 1 + settings.lookahead)
    best_case = state.scores / longest**settings.length_penalty
    state.scores.masked_fill_(best_case <= state.best_finished, -math.inf)


def collect(results: list[list[Hypothesis]], sentences: Tensor, tokens: Tensor, final_scores: Tensor) -> None:
    rows, places = (final_scores > -math.inf).nonzero(as_tuple=True)
    if len(rows):
        ended = (sentences[rows].tolist(), tokens[rows, places].tolist(), final_scores[rows, places].tolist())
        for sentence, ids, score in zip(*ended, strict=True):
            results[sentence].append(Hypothesis(ids[1:-1], score))


def without_done_sentences(state: BeamState) -> BeamState:
    (going_on,) = (state.scores.amax(dim=1) > -math.inf).nonzero(as_tuple=True)
    if len(going_on) == len(state.sentences):
        return state
    return BeamState(**{name: tensor.index_select(0, going_on) for name, tensor in vars(state).items()})
