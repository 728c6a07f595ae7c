"""The stand-in for `mt.search.beam.advance`, whose forty small operations take as long as a small model's step."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from mt.kernels.vectors import kernel


def advance(state: Any, log_probabilities: Tensor, ids: Tensor, end_id: int, settings: Any) -> Tensor:
    arrays = _advance(
        log_probabilities=log_probabilities.numpy(),
        ids=ids.numpy(),
        old_tokens=state.tokens.numpy(),
        old_scores=state.scores.numpy(),
        limits=state.limits.numpy(),
        places=state.places.numpy(),
        best_finished=state.best_finished.numpy(),
        end_id=end_id,
        length_penalty=float(settings.length_penalty),
        margin=float(settings.margin),
        lookahead=float(settings.lookahead),
        drops_hopeless=settings.n_best == 1,
    )
    state.tokens, state.scores, state.parents, final_scores = map(torch.from_numpy, arrays)
    return final_scores


@kernel(
    "Tuple((i8[:, :, ::1], f4[:, ::1], i8[:, ::1], f4[:, ::1]))"
    "(f4[:, :, :], i8[:, :, :], i8[:, :, :], f4[:, :], i8[:, :], i8[:, :], f4[:, :], i8, f8, f8, f8, b1)"
)
def _advance(
    log_probabilities: np.ndarray,
    ids: np.ndarray,
    old_tokens: np.ndarray,
    old_scores: np.ndarray,
    limits: np.ndarray,
    places: np.ndarray,
    best_finished: np.ndarray,
    end_id: int,
    length_penalty: float,
    margin: float,
    lookahead: float,
    drops_hopeless: bool,
) -> tuple[np.ndarray, ...]:
    """The new tokens, scores and parents, and the final scores. `places` and `best_finished` change in place."""
    count, beam_size, length = old_tokens.shape
    tokens, parents = np.zeros((count, beam_size, length + 1), np.int64), np.empty((count, beam_size), np.int64)
    scores = np.full((count, beam_size), -np.inf, np.float32)
    final_scores = scores.copy()
    used = np.zeros((count, beam_size), np.int64)  # how many of a hypothesis's continuations, best first, are taken
    for beam in range(count):
        parents[beam], floor = beam * beam_size, -np.inf
        for rank in range(places[beam, 0]):
            parent, score = -1, floor
            for row in range(beam_size):
                if used[beam, row] < ids.shape[2]:
                    total = old_scores[beam, row] + log_probabilities[beam, row, used[beam, row]]
                    if total > score:
                        parent, score = row, total
            if parent < 0:
                break
            for position in range(length):
                tokens[beam, rank, position] = old_tokens[beam, parent, position]
            tokens[beam, rank, length] = ids[beam, parent, used[beam, parent]]
            parents[beam, rank] += parent
            used[beam, parent] += 1
            floor = max(floor, score - margin)
            if tokens[beam, rank, length] == end_id:
                final_scores[beam, rank] = score / length**length_penalty
                best_finished[beam, 0] = max(best_finished[beam, 0], final_scores[beam, rank])
                places[beam, 0] -= 1
            else:
                scores[beam, rank] = score
        longest = min(limits[beam, 0], length + lookahead)
        for rank in range(beam_size if drops_hopeless else 0):
            if scores[beam, rank] / longest**length_penalty <= best_finished[beam, 0]:
                scores[beam, rank] = -np.inf
    return tokens, scores, parents, final_scores
