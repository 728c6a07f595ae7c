"""Pairs whose English is real and whose other side is a model's translation of it.

Into English they are back-translations (Sennrich et al. 2016). Out of English they distil the teacher (Kim and Rush
2016).
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from word_lists import Pair

from mt.console import progress_bar
from mt.data.batches import cut, padded
from mt.languages import Direction, name_of
from mt.search.beam import SearchSettings
from mt.search.sentences import SentenceSearch
from mt.storage.folder import load_model

BATCH_TOKENS = {"cpu": 4096, "cuda": 200_000}
STEPS_BETWEEN_LOOKS = 4  # at which outputs have ended
LENGTH_BAND = 1.45  # a translation this much longer or shorter than usual has a loop, or has lost a clause


def taught_pairs(english: list[str], language: str, teacher: str, device: torch.device) -> list[Pair]:
    """`teacher` is one of our model folders, or the name of a T5 model."""
    translate = by_our_model if Path(teacher, "tokenizer.model").exists() else by_t5
    return plausible(list(zip(translate(english, language, teacher, device), english, strict=True)))


def plausible(pairs: list[Pair]) -> list[Pair]:
    ratios = np.array([(len(other.encode()) + 10) / (len(english) + 10) for other, english in pairs])
    is_usual = np.abs(np.log(ratios / np.median(ratios))) < np.log(LENGTH_BAND)
    return [pair for pair, usual in zip(pairs, is_usual, strict=True) if usual and pair[0]]


def by_our_model(english: list[str], language: str, folder: str, device: torch.device) -> list[str]:
    model = load_model(Path(folder), device)
    search = SentenceSearch(model, model.info.directions.index(Direction("en", language)))
    settings = SearchSettings(beam_size=1, length_ratio=2, length_margin=5)
    return [best.text for best, *_ in search(english, settings)]


def by_t5(english: list[str], language: str, name: str, device: torch.device) -> list[str]:
    """A sentence that T5 cannot spell, or does not finish, gets an empty translation."""
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    precision = torch.bfloat16 if device.type == "cuda" else torch.float32
    model = AutoModelForSeq2SeqLM.from_pretrained(name, dtype=precision).to(device)
    tokenizer = AutoTokenizer.from_pretrained(name)
    encoded = tokenizer([f"translate English to {name_of(language)}: {text}" for text in english]).input_ids
    lengths = np.array([len(ids) for ids in encoded])
    order = lengths.argsort(kind="stable")
    outputs = [""] * len(english)
    for run in progress_bar(iterable=cut(lengths[order], BATCH_TOKENS[device.type]), desc=f"Translating with {name}"):
        source = padded([encoded[row] for row in order[run]], tokenizer.pad_token_id).to(device)
        written = greedy_search(model, source)
        for row, ids, text in zip(order[run], written, tokenizer.batch_decode(written), strict=True):
            if tokenizer.unk_token_id not in encoded[row] + ids:
                outputs[row] = text
    return outputs


@torch.inference_mode()
def greedy_search(model: Any, source: torch.Tensor) -> list[list[int]]:
    """Unlike `generate`, it drops the rows that have ended, which in a large batch is half of the work."""
    config = model.config
    mask = source != config.pad_token_id
    memory = model.get_encoder()(input_ids=source, attention_mask=mask).last_hidden_state
    rows = torch.arange(len(source), device=source.device)
    tokens = source.new_full((len(source), 1), config.decoder_start_token_id)
    outputs: list[list[int]] = [[] for _ in range(len(source))]
    cache: Any = None
    for _ in range(0, 3 * source.size(1) // 2 + STEPS_BETWEEN_LOOKS, STEPS_BETWEEN_LOOKS):
        for _ in range(STEPS_BETWEEN_LOOKS):
            step = model(encoder_outputs=(memory,), attention_mask=mask, decoder_input_ids=tokens[:, -1:], cache=cache)
            cache = step.cache
            tokens = torch.cat([tokens, step.logits.argmax(dim=-1)], dim=1)
        has_ended = (tokens == config.eos_token_id).any(dim=1)
        if not has_ended.any():
            continue
        for row, ids in zip(rows[has_ended].tolist(), tokens[has_ended].tolist(), strict=True):
            outputs[row] = ids[1 : ids.index(config.eos_token_id)]
        (going_on,) = (~has_ended).nonzero(as_tuple=True)
        if not len(going_on):
            break
        rows, tokens, memory, mask = rows[going_on], tokens[going_on], memory[going_on], mask[going_on]
        cache.batch_select_indices(going_on)
    return outputs
