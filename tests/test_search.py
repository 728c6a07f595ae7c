from itertools import product

import pytest
import torch
from helpers import random_transformer

from mt import kernels
from mt.data.batches import padded
from mt.kernels.beam import advance
from mt.kernels.search import KernelDecoder
from mt.search import beam
from mt.search.beam import SearchSettings, beam_search
from mt.search.decoder import Decoder
from mt.search.rules import Rules

END, START = 1, 2
SENTENCES = [[3, 4, 5, 3, 4, 5, 1], [5, 1], [4, 4, 3, 1], [1]]


@pytest.fixture(params=["plain", "kernels"])
def search(request):
    """Search in float32, with torch's operations or with the kernels."""

    def call(model, sentences, settings):
        plain = Decoder(model, 0)
        if request.param == "plain":
            return beam_search(plain, padded(sentences, 0), settings)
        return beam_search(KernelDecoder(plain, in_8_bits=False), padded(sentences, 0), settings, advance)

    return call


@torch.no_grad()
def log_probabilities(model, source, ids):
    """Without any cache: (positions, vocabulary)."""
    pieces, table = model.pieces(0), torch.full((len(ids) + 1, model.config.vocab_size), -torch.inf)
    states = model(torch.tensor([source]), torch.tensor([[START, *ids]]))[0]
    table[:, pieces] = model.output_layer(pieces)(states).log_softmax(-1)
    return table


def score(model, source, ids, penalty=1.0):
    total = log_probabilities(model, source, ids).gather(1, torch.tensor([*ids, END])[:, None]).sum()
    return float(total) / (len(ids) + 1) ** penalty


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("penalty", "n_best"), [(0.0, 1), (1.0, 1), (0.6, 7), (1.0, 120)])
def test_wide_beam_equals_exhaustive_search(search, seed, penalty, n_best):
    model, source = random_transformer(vocab_size=6, seed=seed), SENTENCES[seed]
    everything = [list(ids) for length in range(1, 5) for ids in product([3, 4, 5], repeat=length)]
    expected = sorted(((score(model, source, ids, penalty), ids) for ids in everything), reverse=True)[:n_best]
    settings = SearchSettings(len(everything), n_best, penalty, length_ratio=0, length_margin=5)
    (found,) = search(model, [source], settings)
    found = found[:n_best]
    assert [hypothesis.ids for hypothesis in found] == [ids for _, ids in expected]
    assert [hypothesis.score for hypothesis in found] == pytest.approx([value for value, _ in expected], abs=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_beam_of_one_is_greedy(search, seed):
    model, source, ids = random_transformer(vocab_size=8, seed=seed), SENTENCES[2], []
    while len(ids) < 3 * len(source) + 9:
        choices = log_probabilities(model, source, ids)[-1]
        choices[END] -= 0 if ids else torch.inf
        if choices.argmax() == END:
            break
        ids.append(int(choices.argmax()))
    assert search(model, [source], SearchSettings(1))[0][0].ids == ids


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("beam_size", [1, 4])
def test_alone_equals_in_a_batch_and_cached_scores_equal_uncached(search, seed, beam_size):
    model, settings = random_transformer(vocab_size=8, seed=seed), SearchSettings(beam_size, beam_size)
    for source, together in zip(SENTENCES, search(model, SENTENCES, settings), strict=True):
        (alone,) = search(model, [source], settings)
        assert [ids for ids, _ in together] == [ids for ids, _ in alone]
        assert len({tuple(ids) for ids, _ in together}) == beam_size
        assert [value for _, value in together] == pytest.approx(
            [score(model, source, ids) for ids, _ in alone], abs=1e-4
        )


def test_length_limit_follows_each_source(search):
    model = random_transformer()
    model.output_bias[END] = -100
    found = search(model, SENTENCES, SearchSettings(3))
    assert [len(best.ids) + 1 for best, *_ in found] == [3 * len(source) + 10 for source in SENTENCES]


def test_never_empty_nor_only_spaces_nor_masked(search):
    model = random_transformer()
    model.output_bias[[END, 3, 4]] = torch.tensor([100.0, 50.0, 200.0])
    model.output_mask[0, 4] = False
    for found in search(model, SENTENCES, SearchSettings(4, 4, blank_ids=[3])):
        assert all(set(ids) - {3} and 4 not in ids for ids, _ in found)


@pytest.mark.parametrize("seed", range(3))
def test_pruned_search_in_8_bits_is_the_same_alone_and_in_a_batch(seed):
    decoder, settings = kernels.decoder_for(Decoder(random_transformer(seed=seed), 0)), SearchSettings().pruned()
    assert isinstance(decoder, KernelDecoder)
    together = [found[0].ids for found in beam_search(decoder, padded(SENTENCES, 0), settings)]
    assert together == [beam_search(decoder, torch.tensor([source]), settings)[0][0].ids for source in SENTENCES]


def test_looking_only_now_and_then_as_on_a_gpu_finds_the_same(monkeypatch):
    decoder, source = Decoder(random_transformer(vocab_size=8), 0), padded(SENTENCES, 0)
    for settings in (SearchSettings().pruned(), SearchSettings(3, 3)):
        expected = beam_search(decoder, source, settings)
        with monkeypatch.context() as patch:
            patch.setattr(torch.Tensor, "is_cpu", False)
            found = beam_search(decoder, source, settings)
        assert [[ids for ids, _ in one] for one in found] == [[ids for ids, _ in one] for one in expected]


def test_steps_between_looks_never_read_a_result():
    """The meta device has no values, so reading one, or a shape that depends on them, is an error."""
    model, settings = random_transformer(), SearchSettings().pruned()
    decoder = Decoder(model, 0)
    rules, source = Rules(decoder, [3]), padded(SENTENCES, 0).to("meta")
    model.to("meta")
    decoder.pieces, rules.bans, rules.after = (part.to("meta") for part in (decoder.pieces, rules.bans, rules.after))
    decoder.output_layer = model.output_layer(decoder.pieces)
    decoding, state = decoder.start(source, 4), beam.first_state(decoder, source, settings)
    for _ in range(3):
        likeliest = decoding.step(state, rules.bans, rules.for_next(state.tokens, state.limits), settings.margin)
        beam.advance(state, *likeliest, END, settings)
    assert state.tokens.is_meta and state.tokens.shape == (4, 4, 4)


def test_no_margin_leaves_only_the_greedy_path(search):
    model = random_transformer(vocab_size=8)
    narrow, greedy = (
        search(model, SENTENCES, settings) for settings in (SearchSettings(margin=1e-4), SearchSettings(1))
    )
    assert [[ids for ids, _ in found] for found in narrow] == [[ids for ids, _ in found] for found in greedy]


def test_a_model_that_can_only_write_blanks_still_answers(search):
    model = random_transformer(vocab_size=4)
    assert all(search(model, [[3, 1], [1]], SearchSettings(blank_ids=[3])))
    with pytest.raises(IndexError):
        search(model, [[4, 1]], SearchSettings())
