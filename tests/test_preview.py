"""The preview of the output layer: it finds what the full layer finds, and is used only with its own weights."""

import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from mt import Translator
from mt.data.batches import Pairs
from mt.kernels.processor import dot_product_instruction
from mt.model.transformer import OutputLayer
from mt.search.preview import Preview, moments_of
from mt.storage.folder import MOMENTS, load_model, save_model
from mt.storage.info import BUNDLED
from mt.training import moments
from mt.training.forgetting import EVERYDAY

CPU, WIDTH, PIECES = torch.device("cpu"), 64, 3001
needs_8_bits = pytest.mark.skipif(not dot_product_instruction(), reason="needs 8-bit products")
ENGLISH, CHINESE, _ = zip(*(line.split("\t") for line in EVERYDAY.read_text("utf-8").splitlines()[1:]), strict=True)


def layer_and_states(strong_directions):
    spread = torch.where(torch.arange(WIDTH) < strong_directions, 0.8, 0.03)
    rotation, _ = torch.linalg.qr(torch.randn(WIDTH, WIDTH))
    states = (torch.randn(1000, WIDTH) * spread) @ rotation + 0.2
    return OutputLayer(torch.randn(PIECES, WIDTH), torch.randn(PIECES)), states


def shortlisted(preview, states, bans, rules):
    from mt.kernels.shortlist import Shortlister

    places = np.arange(len(states))
    found = Shortlister(preview, np.arange(PIECES) + 5)(states.numpy(), places, bans.numpy(), rules.view(-1, 2).numpy())
    return torch.from_numpy(found[0]).flatten(0, 1), torch.from_numpy(found[1]).flatten(0, 1) - 5


@needs_8_bits
def test_shortlist_has_the_best_pieces_that_each_rule_allows():
    layer, states = layer_and_states(strong_directions=20)
    preview, states = Preview.of(layer, moments_of(states)), states[:150]
    bans, rules = torch.zeros(3, PIECES), torch.arange(150) % 3
    bans[1, ::2], bans[2, :-1] = -math.inf, -math.inf
    expected, pieces = (layer(states).log_softmax(dim=1) + bans[rules]).topk(2)
    values, found = shortlisted(preview, states, bans, rules)
    matters = expected > expected[:, :1] - 2.5
    assert torch.equal(found[matters], pieces[matters]) and (values[rules == 2, 1] == -math.inf).all()
    assert torch.allclose(values[matters & (rules == 0)[:, None]], expected[matters & (rules == 0)[:, None]], atol=0.03)
    assert torch.equal(shortlisted(preview, states[6:8], bans, rules[6:8])[0], values[6:8])  # whatever the batch


@needs_8_bits
def test_equal_logits_overflow_no_shortlist_and_leave_none_empty():
    layer = OutputLayer(torch.zeros(PIECES, WIDTH), torch.zeros(PIECES))
    states = torch.randn(100, WIDTH)
    rules = torch.zeros(100, dtype=torch.int64)
    values, _ = shortlisted(Preview.of(layer, moments_of(states)), states, torch.zeros(1, PIECES), rules)
    assert torch.allclose(values[:, 0], torch.tensor(-math.log(PIECES)), atol=0.05)


@pytest.mark.parametrize(("strong_directions", "is_good"), [(20, True), (WIDTH, False)])
def test_preview_knows_when_it_misses(strong_directions, is_good):
    layer, states = layer_and_states(strong_directions)
    assert (Preview.of(layer, moments_of(states)).missed_share(states) <= moments.MOST_MISSED) == is_good


def test_moments_are_kept_only_if_enough_sentences_show_that_they_work(monkeypatch):
    model = load_model(BUNDLED / "zh-en", CPU)._replace(moments=None)
    pairs = Pairs.of(model.tokenizer.encode(CHINESE), model.tokenizer.encode(ENGLISH))
    assert moments.with_moments(model, pairs).moments is None
    monkeypatch.setattr(moments, "FEWEST_TOKENS", 100)
    monkeypatch.setattr(moments, "MOST_TOKENS", 200)
    for missed, is_kept in ((0.001, True), (0.01, False)):
        monkeypatch.setattr(Preview, "missed_share", lambda *_, share=missed: share)
        assert (moments.with_moments(model, pairs).moments is not None) == is_kept


def test_moments_change_few_translations_and_belong_to_their_weights():
    folder = Path(shutil.copytree(BUNDLED / "zh-en", "model", ignore=shutil.ignore_patterns("seen.bin")))
    previewed, stored = Translator.load("en-zh", folder), (folder / MOMENTS).read_bytes()
    (folder / MOMENTS).write_bytes(stored[:99])
    full = Translator.load("en-zh", folder)
    assert previewed.model.moments is not None and full.model.moments is None
    assert sum(map(str.__eq__, previewed.translate(ENGLISH), full.translate(ENGLISH))) >= 0.85 * len(ENGLISH)

    (folder / MOMENTS).write_bytes(stored)
    previewed.model.transformer.output_bias[9] += 1
    save_model(previewed.model, folder, quantised=True)
    assert load_model(folder, CPU).moments is None
