"""Beam search over any number of sentences, in batches of similar length that the cores share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mt.data.batches import cut, padded
from mt.devices import is_out_of_memory
from mt.search import beam
from mt.search.beam import Hypothesis, SearchSettings, beam_search
from mt.search.decoder import Decoder
from mt.search.preview import Preview
from mt.storage.folder import Model
from mt.workers import parallel_map, worker_count

BATCH_TOKENS = {"cpu": 4096, "mps": 16384, "cuda": 32768}  # source tokens times the beam size
FEWEST_TOKENS = 1024  # in a smaller batch, the workers would mostly wait for Python


class _Scored(NamedTuple):
    text: str
    score: float  # the mean log-probability of its tokens


class Translation(_Scored):
    """Unpacks as (text, score). One from a search also has the ids that were written: the text may encode otherwise."""

    ids: Sequence[int] = ()

    @classmethod
    def written(cls, text: str, score: float, ids: Sequence[int]) -> "Translation":
        translation = cls(text, score)
        translation.ids = ids
        return translation


class SentenceSearch:
    def __init__(self, model: Model, direction_index: int, exact: bool = False) -> None:
        self.transformer, self.direction_index = model.transformer, direction_index
        self.moments = None if model.moments is None else model.moments[direction_index]
        self.is_plain = exact or model.transformer.device.type != "cpu"
        self.reader, self.writer = map(model.tokenizer.side, model.info.directions[direction_index])

    @cached_property
    def decoder(self) -> Decoder:
        """Made at the first search, so that a hook or change made after loading is noticed."""
        plain = Decoder(self.transformer, self.direction_index)
        if self.is_plain:
            return plain
        from mt import kernels

        preview = None if self.moments is None else Preview.of(plain.output_layer, self.moments)
        return kernels.decoder_for(plain, preview)

    @cached_property
    def advance(self) -> Callable:
        if self.is_plain:
            return beam.advance
        from mt import kernels

        trials = [SearchSettings().pruned(), SearchSettings(3, n_best=3, length_penalty=0.6)]
        return kernels.advance_for(beam.advance, beam.beam_search, trials)

    def __call__(self, sentences: Sequence[str], settings: SearchSettings) -> list[list[Translation]]:
        """Each sentence's best translations, best first. The sentences go to the model as they are."""
        settings, device = replace(settings, blank_ids=self.writer.blank_ids), self.decoder.pieces.device
        encoded = self.reader.encode(sentences)
        lengths = np.array([len(ids) for ids in encoded], int)
        order = lengths.argsort(kind="stable")
        fair_share = max(FEWEST_TOKENS, 2 * settings.beam_size * lengths.sum() // (worker_count(device) + 1))
        budget = min(BATCH_TOKENS[device.type], fair_share) // settings.beam_size
        runs = cut(lengths[order], budget)
        if len(runs) > 2:  # the last to start are small, so that the workers end together
            runs[:1] = cut(lengths[order[runs[0]]], budget // 3)
        batches = [order[run].tolist() for run in reversed(runs)]
        found = parallel_map(lambda rows: self._search([encoded[row] for row in rows], settings), batches, device)
        results: list[list[Translation]] = [[] for _ in sentences]
        for rows, batch in zip(batches, found, strict=True):
            for row, hypotheses in zip(rows, batch, strict=True):
                results[row] = [
                    Translation.written(self.writer.decode(ids), score, ids)
                    for ids, score in hypotheses[: settings.n_best]
                ]
        return results

    def _search(self, batch: list[list[int]], settings: SearchSettings) -> list[list[Hypothesis]]:
        """In halves, if the device has too little memory for the whole."""
        source = padded(batch, self.decoder.config.pad_id)
        try:
            return beam_search(self.decoder, source.to(self.transformer.device), settings, self.advance)
        except RuntimeError as error:
            if len(batch) == 1 or not is_out_of_memory(error):
                raise
        halves = batch[: len(batch) // 2], batch[len(batch) // 2 :]
        return [found for half in halves for found in self._search(half, settings)]
