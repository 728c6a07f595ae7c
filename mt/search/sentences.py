"""Beam search over any number of sentences, in batches of similar length."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from mt.data.batches import cut
from mt.model.folder import Model
from mt.search.beam import SearchSettings, beam_search

BATCH_TOKENS = {"cpu": 8192, "mps": 16384, "cuda": 32768}  # source tokens times the beam size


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
        rows = [torch.tensor(encoded[row]) for row in order[run]]
        source = pad_sequence(rows, batch_first=True, padding_value=transformer.config.pad_id).to(transformer.device)
        for row, found in zip(order[run], beam_search(transformer, source, direction, settings), strict=True):
            results[row] = [Translation(writer.decode(ids), score) for ids, score in found]
    return results
