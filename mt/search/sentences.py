"""Beam search over any number of sentences, in batches of similar length."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from mt.data.batches import cut
from mt.devices import is_out_of_memory
from mt.model.folder import Model
from mt.model.transformer import Transformer
from mt.search.beam import Hypothesis, SearchSettings, beam_search

BATCH_TOKENS = {"cpu": 8192, "mps": 16384, "cuda": 16384}  # source tokens times the beam size


class Translation(NamedTuple):
    text: str
    score: float  # the mean log-probability of its tokens


def search_sentences(
    model: Model, direction: int, sentences: Sequence[str], settings: SearchSettings
) -> list[list[Translation]]:
    """Each sentence's best translations, best first. The sentences go to the model as they are."""
    transformer = model.transformer
    reader, writer = map(model.tokenizer.side, model.info.directions[direction])
    settings = replace(settings, blank_ids=writer.blank_ids)
    encoded = reader.encode(sentences)
    lengths = np.array([len(ids) for ids in encoded])
    order = lengths.argsort(kind="stable")
    results: list[list[Translation]] = [[] for _ in sentences]
    for run in cut(lengths[order], BATCH_TOKENS[transformer.device.type] // settings.beam_size):
        batch = [encoded[row] for row in order[run]]
        for row, found in zip(order[run], _search_batch(transformer, batch, direction, settings), strict=True):
            results[row] = [Translation(writer.decode(ids), score) for ids, score in found]
    return results


def _search_batch(
    transformer: Transformer, batch: list[list[int]], direction: int, settings: SearchSettings
) -> list[list[Hypothesis]]:
    """In halves, if the device has too little memory for the whole."""
    source = pad_sequence(list(map(torch.tensor, batch)), batch_first=True, padding_value=transformer.config.pad_id)
    try:
        return beam_search(transformer, source.to(transformer.device), direction, settings)
    except RuntimeError as error:
        if len(batch) == 1 or not is_out_of_memory(error):
            raise
    halves = batch[: len(batch) // 2], batch[len(batch) // 2 :]
    return [found for half in halves for found in _search_batch(transformer, half, direction, settings)]
