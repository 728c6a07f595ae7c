"""Which pieces may not come next: no output is empty or only spaces, and each ends by its length limit."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from mt.search.decoder import Decoder

FREE, FIRST, AFTER_BLANK, AT_LIMIT = range(4)


class Rules:
    def __init__(self, decoder: Decoder, blank_ids: Sequence[int]) -> None:
        pieces = decoder.pieces
        blanks = pieces.new_tensor(blank_ids)
        is_end = pieces == decoder.config.end_id
        is_blank = torch.isin(pieces, blanks)
        banned = torch.stack([torch.zeros_like(is_end), is_end, is_end | is_blank, ~is_end])
        banned &= ~banned.all(dim=1, keepdim=True)  # no rule leaves a dead end
        self.bans = torch.where(banned, -math.inf, 0.0)  # (rules, pieces), to add to log-probabilities

        self.after = pieces.new_full((decoder.config.vocab_size,), FREE)  # the rule that follows each token
        self.after[blanks] = AFTER_BLANK

    def for_next(self, tokens: Tensor, limits: Tensor) -> Tensor:
        """(sentences, beam): the rule for each hypothesis's next token."""
        length = tokens.size(2)
        if length == 1:
            return torch.full_like(tokens[:, :, 0], FIRST)
        return self.after[tokens[:, :, -1]].masked_fill_(limits == length, AT_LIMIT)
