"""A change to the plain code takes effect: the kernels notice it, and stand aside."""

import math

import numpy as np
import pytest
import torch
from helpers import random_transformer, run
from torch import nn

from mt import Translator, kernels
from mt.data.batches import Pairs
from mt.model import layers, transformer
from mt.model.config import Architecture, ModelConfig
from mt.search import beam
from mt.search.decoder import Decoder
from mt.search.sentences import SentenceSearch
from mt.storage.folder import load_model
from mt.training import step
from mt.training.distributed import ProcessGroup
from mt.training.learner import Learner
from mt.training.recipe import Recipe

PAIRS = Pairs.of([[5, 6, 7, 1], [8, 1]], [[9, 1], [10, 11, 1]])
ATTENTION_WEIGHTS, LOSS_OF = layers.Attention.weights, step.loss_of


def within_a_window(self, queries, keys, mask):
    distances = (torch.arange(queries.size(1))[:, None] - torch.arange(keys.size(1))).abs()
    return ATTENTION_WEIGHTS(self, queries, keys, mask & ((distances < 32) | (torch.arange(keys.size(1)) == 0)))


def with_z_loss(logits, *others):
    loss, cross_entropy = LOSS_OF(logits, *others)
    return loss + 1e-4 * logits.logsumexp(-1) ** 2, cross_entropy


MODEL_CHANGES = {
    "no attention": (layers.Attention, "forward", lambda self, queries, *_: torch.zeros_like(queries)),
    "no scaling": (
        layers.Attention,
        "weights",
        lambda self, queries, *rest: ATTENTION_WEIGHTS(self, queries * math.sqrt(8), *rest),
    ),
    "local attention": (layers.Attention, "weights", within_a_window),
    "no residual": (layers.Residual, "forward", lambda self, states, *rest: self.layer(self.norm(states), *rest)),
    "no padding mask": (transformer, "padding_mask", lambda source, _: (source >= 0)[:, None, None, :]),
    "no causal mask": (transformer, "causal_mask", lambda length, _: torch.ones(length, length, dtype=torch.bool)),
    "torch in a layer": (
        layers.EncoderLayer,
        "forward",
        lambda self, states, mask: self.feed_forward(states).cumsum(1),
    ),
}
TRAINING_CHANGES = {
    "no smoothing": (step, "loss_of", lambda logits, columns, _, weight: LOSS_OF(logits, columns, 0.0, weight)),
    "z-loss": (step, "loss_of", with_z_loss),
    "no dropout": (
        layers.Residual,
        "forward",
        lambda self, states, *rest: states + self.layer(self.norm(states), *rest),
    ),
    "attention dropout": (
        layers.Attention,
        "weights",
        lambda self, *rest: nn.functional.dropout(ATTENTION_WEIGHTS(self, *rest), 0.1, self.training),
    ),
}


@pytest.fixture(autouse=True)
def says_it_again():
    kernels._say_once.cache_clear()


def new_model(**shape):
    torch.manual_seed(0)
    return transformer.Transformer(ModelConfig(20, 0, 1, (2,), Architecture(2, 2, 16, 2, 32, **shape)), dropout=0.1)


def after_a_step(model, **settings):
    learner = Learner(model, PAIRS, Recipe(**settings), ProcessGroup(torch.device("cpu")))
    learner.step(0, 0, np.arange(2), 0.01)
    return learner


@pytest.mark.parametrize(
    "shape", [{}, {"norm": "post", "positions": "learned"}, {"tied_embeddings": False, "positions": "none"}]
)
def test_unchanged_code_runs_on_the_kernels_without_a_word(capsys, shape):
    model = new_model(**shape)
    before = {name: weight.clone() for name, weight in model.named_parameters()}
    assert after_a_step(model, consistency=1).kernels
    assert not any(torch.equal(weight, before[name]) for name, weight in model.named_parameters())
    assert not isinstance(kernels.decoder_for(Decoder(model.eval(), 0)), Decoder)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("name", [*MODEL_CHANGES, *TRAINING_CHANGES])
def test_training_follows_changed_code(monkeypatch, capsys, name):
    monkeypatch.setattr(*(MODEL_CHANGES | TRAINING_CHANGES)[name])
    ours, expected = after_a_step(new_model()), after_a_step(new_model(), exact=True)
    torch.testing.assert_close(ours.state(), expected.state(), atol=0, rtol=0)
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("Using plain torch")


@pytest.mark.parametrize("name", MODEL_CHANGES)
def test_search_follows_changed_code(monkeypatch, capsys, name):
    monkeypatch.setattr(*MODEL_CHANGES[name])
    plain = Decoder(random_transformer(), 0)
    assert kernels.decoder_for(plain) is plain and "Using plain torch" in capsys.readouterr().err


EXTEND, FINISH = beam.extend, beam.finish


def without_repeated_trigrams(state, log_probabilities, ids, margin):
    for row, place, choice in np.ndindex(*ids.shape):
        tokens = [*state.tokens[row, place].tolist(), int(ids[row, place, choice])]
        if any(tokens[start : start + 3] == tokens[-3:] for start in range(len(tokens) - 3)):
            log_probabilities[row, place, choice] -= 100
    EXTEND(state, log_probabilities, ids, margin)


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        ("extend", EXTEND),
        ("extend", without_repeated_trigrams),
        ("finish", lambda state, end_id, penalty: FINISH(state, end_id, 1.01 * penalty)),
        ("drop_hopeless", lambda *_: None),
    ],
)
def test_search_follows_changed_beam_search(toy_run, monkeypatch, capsys, name, changed):
    monkeypatch.setattr(beam, name, changed)
    search = SentenceSearch(load_model(toy_run, torch.device("cpu")), 0)
    is_changed = changed is not EXTEND
    assert (search.advance is beam.advance) == is_changed == ("search's code" in capsys.readouterr().err)


def test_subclass_with_weights_of_its_own_learns_them(monkeypatch, capsys):
    class Gated(layers.Attention):
        def __init__(self, shape):
            super().__init__(shape)
            self.gate = nn.Linear(shape.width, 1)
            self.temperature = nn.Parameter(torch.ones(1, 1, shape.width))

        def forward(self, queries, *others):
            return super().forward(queries * self.temperature, *others) * self.gate(queries).sigmoid()

    monkeypatch.setattr(layers, "Attention", Gated)
    model = new_model()
    before = {name: weight.clone() for name, weight in model.named_parameters()}
    after_a_step(model)
    assert not any(torch.equal(weight, before[name]) for name, weight in model.named_parameters())
    assert "no fast kernel for Gated" in capsys.readouterr().err


def test_frozen_weights_stay_as_they_are():
    model = new_model()
    frozen = [model.embeddings[0], *model.encoder.parameters()]
    before = [weight.requires_grad_(False).clone() for weight in frozen]
    after_a_step(model)
    assert all(map(torch.equal, frozen, before))


def test_hook_added_after_loading_is_called(toy_run, capsys):
    translator, calls = Translator.load("zh-en", toy_run), []
    translator.model.transformer.encoder[0].register_forward_hook(lambda *_: calls.append(1))
    assert translator.translate(["红猫咬大狗。"]) == ["The red cat bites the big dog."]
    assert calls and "has a hook" in capsys.readouterr().err


def test_wrong_products_are_noticed(monkeypatch, capsys):
    from mt.kernels import checks

    if not checks.has_8_bit_products():
        pytest.skip("needs a processor with 8-bit products")
    checks.has_8_bit_products.cache_clear()
    monkeypatch.setattr("mt.kernels.products.linear", lambda states, *_: np.zeros((len(states), 83), np.float32))
    plain = Decoder(random_transformer(), 0)
    assert kernels.decoder_for(plain) is plain and "wrong on this processor" in capsys.readouterr().err


def test_translating_leaves_the_process_as_it_was(toy_run, monkeypatch):
    monkeypatch.setattr("ctypes.CDLL", None)  # which is how malloc would be set
    before = torch.get_rng_state(), torch.backends.cuda.cudnn_sdp_enabled()
    Translator.load("zh-en", toy_run).translate(["红猫咬大狗。"])
    assert torch.equal(torch.get_rng_state(), before[0]) and torch.backends.cuda.cudnn_sdp_enabled() == before[1]


def test_exact_imports_no_kernel(toy_run, tmp_path):
    (script := tmp_path / "exact.py").write_text(
        "import sys, mt\n"
        f"mt.train('zh-en', data={str(toy_run / 'valid.jsonl')!r}, output='a', max_steps=2, exact=True)\n"
        "mt.Translator.load('zh-en', 'a', exact=True).translate(['红猫咬大狗。'])\n"
        "print([name for name in sys.modules if name.startswith(('numba', 'mt.kernels'))])",
        encoding="utf-8",
    )
    assert run(script, cwd=tmp_path)[0].strip() == "[]"
