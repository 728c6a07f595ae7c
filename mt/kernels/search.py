"""The stand-in for `mt.search.decoder`. Only the places of a beam that hold a hypothesis go through the model."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mt.kernels.inference import PackedCache, for_inference, linear
from mt.kernels.packing import AttentionLayout, Packed, packed_forward
from mt.kernels.rows import likeliest
from mt.kernels.vectors import kernel

WIDEST_MARGIN = 2.5  # a search that wants pieces further below the best cannot rely on a shortlist


class KernelDecoder:
    def __init__(self, plain: Any, in_8_bits: bool, preview: Any = None) -> None:
        self.config, self.start_id, self.pieces = plain.config, plain.start_id, plain.pieces
        self.model = for_inference(plain.transformer, in_8_bits)
        self.output_layer = linear(in_8_bits, plain.output_layer)
        self.shortlister: Callable | None = None
        if preview and in_8_bits:
            from mt.kernels.shortlist import Shortlister

            self.shortlister = Shortlister(preview, self.pieces.numpy())

    def packed(self, source: Tensor) -> Packed:
        ids = source.numpy()
        return Packed.of(ids, (ids != self.config.pad_id).sum(1))

    def logits(self, source: Tensor, target: Tensor, lengths: Tensor) -> Tensor:
        states = packed_forward(self.model, self.packed(source), Packed.of(target.numpy(), lengths.numpy()))
        return torch.from_numpy(self.output_layer(states))

    def start(self, source: Tensor, beam_size: int) -> "KernelDecoding":
        return KernelDecoding(self, self.packed(source), beam_size)


class KernelDecoding:
    def __init__(self, decoder: KernelDecoder, source: Packed, beam_size: int) -> None:
        self.decoder, self.pieces = decoder, decoder.pieces.numpy()
        self.source = source.seen_from(source)
        self.memory = decoder.model.encode(source, self.source)
        self.caches = [PackedCache() for _ in decoder.model.decoder]
        # For each place of the last step: its sentence, and where its tokens' keys lie in the caches.
        self.sentences = np.arange(len(self.source.counts)).repeat(beam_size)
        self.ancestry = np.empty((len(self.sentences), 0), np.int64)
        self.counting = np.arange(len(self.sentences) + 1)
        self.zeros = np.zeros(len(self.sentences), np.int64)

    def step(self, beams: Any, bans: Tensor, rules: Tensor, margin: float) -> tuple[Tensor, Tensor]:
        tokens, scores = beams.tokens.numpy(), beams.scores.numpy()
        self.sentences, self.ancestry, places, ids, starts, own_keys, own_counts = _follow(
            tokens, beams.parents.numpy(), scores, self.sentences, self.ancestry, self.caches[0].length
        )
        _, beam_size, length = tokens.shape
        sentences, own_starts = self.sentences[::beam_size], self.counting[: len(ids) + 1]
        states = self.decoder.model.decode(
            Packed(ids, self.zeros[: len(ids)], own_starts),
            AttentionLayout(own_starts, own_keys, own_counts, False),
            self.memory,
            AttentionLayout(starts, self.source.keys.take(sentences, 0), self.source.counts.take(sentences), False),
            self.caches,
            length - 1,
        )
        if self.decoder.shortlister and (beam_size == 1 or margin <= WIDEST_MARGIN):
            values, best = self.decoder.shortlister(states, places, bans.numpy(), rules.numpy())
        else:
            logits = self.decoder.output_layer(states)
            values, best = likeliest(logits, self.pieces, places, bans.numpy(), rules.numpy(), margin)
        return torch.from_numpy(values), torch.from_numpy(best)


@kernel(
    "Tuple((i8[::1], i8[:, ::1], i8[::1], i8[::1], i8[::1], i8[:, ::1], i8[::1]))"
    "(i8[:, :, :], i8[:, :], f4[:, :], i8[::1], i8[:, ::1], i8)"
)
def _follow(
    tokens: np.ndarray,
    parents: np.ndarray,
    scores: np.ndarray,
    old_sentences: np.ndarray,
    old_ancestry: np.ndarray,
    cached: int,
) -> tuple[np.ndarray, ...]:
    """Give each hypothesis a row. Returns each place's sentence and ancestry; and then each row's place and newest id,
    the first row of each beam, and each row's keys and their count."""
    count, beam_size, length = tokens.shape
    most = count * beam_size
    sentences, ancestry = np.empty(most, np.int64), np.empty((most, length), np.int64)
    places, ids, keys = np.empty(most, np.int64), np.empty(most, np.int64), np.empty((most, length), np.int64)
    starts, rows = np.zeros(count + 1, np.int64), 0
    for beam in range(count):
        for rank in range(beam_size):
            place, parent = beam * beam_size + rank, parents[beam, rank]
            sentences[place] = old_sentences[parent]
            if scores[beam, rank] > -np.inf:
                for position in range(length - 1):
                    keys[rows, position] = ancestry[place, position] = old_ancestry[parent, position]
                keys[rows, length - 1] = ancestry[place, length - 1] = cached + rows
                places[rows], ids[rows] = place, tokens[beam, rank, length - 1]
                rows += 1
        starts[beam + 1] = rows
    return sentences, ancestry, places[:rows], ids[:rows], starts, keys[:rows], np.full(rows, length)
