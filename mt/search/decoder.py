"""The model as search uses it: one direction, and one token at a time."""

from typing import Protocol

import torch
from torch import Tensor

from mt.model.cache import KeyValueCache
from mt.model.transformer import Transformer, padding_mask


class Beams(Protocol):
    """What a step reads of the search's state."""

    tokens: Tensor
    parents: Tensor
    scores: Tensor


class Decoder:
    """It holds the output layer as it is now: after training has changed the weights, make another."""

    def __init__(self, transformer: Transformer, direction_index: int) -> None:
        self.transformer = transformer
        self.config = transformer.config
        self.start_id = transformer.config.start_ids[direction_index]
        self.pieces = transformer.pieces(direction_index)
        with torch.no_grad():
            self.output_layer = transformer.output_layer(self.pieces)

    def logits(self, source: Tensor, target: Tensor, lengths: Tensor) -> Tensor:
        """(tokens, pieces), for whole targets of these lengths: each sentence's tokens in turn, without padding."""
        is_real = torch.arange(target.size(1), device=target.device) < lengths[:, None]
        return self.output_layer(self.transformer(source, target)[is_real])

    def start(self, source: Tensor, beam_size: int) -> "Decoding":
        return Decoding(self, source, beam_size)


class Decoding:
    """A batch of sources that is being translated. Its tensors have a row for each hypothesis."""

    def __init__(self, decoder: Decoder, source: Tensor, beam_size: int) -> None:
        self.decoder = decoder
        source_mask = padding_mask(source, decoder.config.pad_id)
        self.memory = decoder.transformer.encode(source, source_mask).repeat_interleave(beam_size, dim=0)
        self.source_mask = source_mask.repeat_interleave(beam_size, dim=0)
        self.caches = [KeyValueCache() for _ in decoder.transformer.decoder]

    def step(self, beams: Beams, bans: Tensor, rules: Tensor, margin: float) -> tuple[Tensor, Tensor]:
        """The log-probabilities and ids of each hypothesis's likeliest next pieces, both (sentences, beam, choices).

        `bans[rules]` is added to the log-probabilities. Search has no use for a piece that is `margin` below the best.
        """
        sentences, beam_size, length = beams.tokens.shape
        parents = beams.parents.flatten()
        for cache in self.caches:
            cache.reorder(parents)
        self.source_mask = self.source_mask[parents]

        newest = beams.tokens[:, :, -1].reshape(-1, 1)
        sees_all = newest.new_ones(1, length, dtype=torch.bool)
        transformer = self.decoder.transformer
        states = transformer.decode(newest, sees_all, self.memory, self.source_mask, self.caches, length - 1)
        logits = self.decoder.output_layer(states).view(sentences, beam_size, -1)
        log_probabilities = logits.log_softmax(dim=-1) + bans[rules]
        values, columns = log_probabilities.topk(min(beam_size, logits.size(2)))
        return values, self.decoder.pieces[columns]
