"""Measuring a finished model's decoder states, from which search makes its preview of the output layer."""

import numpy as np
import torch
from torch import Tensor

from mt.data.batches import NO_LABEL, Pairs, group_by_length, make_batch
from mt.model.transformer import Transformer
from mt.search.preview import Preview, moments_of
from mt.storage.folder import Model

FEWEST_PIECES = 8192  # a smaller output layer is little of a search's work
FEWEST_PAIRS, FEWEST_TOKENS, MOST_TOKENS = 10, 2000, 8000
CHECKED_SHARE, MOST_MISSED = 0.2, 0.005


@torch.no_grad()
def with_moments(model: Model, pairs: Pairs) -> Model:
    """With the moments of its states on these pairs, if in each direction they give a preview that misses little."""
    transformer, moments = model.transformer.eval(), []
    for index in range(len(model.info.directions)):
        pieces, lengths = transformer.pieces(index), pairs.lengths[:, 1 - index]
        rows = np.random.default_rng(0).permutation(len(lengths))
        rows = rows[lengths[rows].cumsum() <= MOST_TOKENS]
        if len(pieces) < FEWEST_PIECES or lengths[rows].sum() < FEWEST_TOKENS or len(rows) < FEWEST_PAIRS:
            return model
        checked, measured = np.split(rows, [1 + int(CHECKED_SHARE * len(rows))])
        moments.append(moments_of(_states(transformer, pairs, measured, index)))
        preview = Preview.of(transformer.output_layer(pieces), moments[-1])
        if preview.missed_share(_states(transformer, pairs, checked, index)) > MOST_MISSED:
            return model
    return model._replace(moments=torch.stack(moments))


def _states(transformer: Transformer, pairs: Pairs, rows: np.ndarray, direction_index: int) -> Tensor:
    """The decoder's states for the rows' targets: (tokens, width)."""
    states = []
    for group in group_by_length(pairs, rows, 512):
        sources, targets = (pairs.sentences(group, side) for side in (direction_index, 1 - direction_index))
        source, decoder_input, labels = make_batch(sources, targets, direction_index, transformer.config)
        states.append(transformer(source, decoder_input)[labels != NO_LABEL])
    return torch.cat(states)
