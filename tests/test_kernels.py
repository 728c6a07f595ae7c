"""Each kernel against the plain torch operation."""

import numpy as np
import pytest
import torch
from helpers import random_transformer, run
from torch.nn import functional

from mt.data.batches import make_batch, padded
from mt.kernels.attention import attend, attend_backward
from mt.kernels.gradients import drop, layer_norm_backward, logits_to_gradient
from mt.kernels.packing import Packed
from mt.kernels.processor import dot_product_instruction
from mt.kernels.rows import layer_norm, likeliest
from mt.kernels.search import KernelDecoder
from mt.kernels.training import KernelGradients
from mt.kernels.vectors import NOTHING
from mt.model.config import Architecture
from mt.model.layers import Attention
from mt.search.decoder import Decoder
from mt.training.recipe import Recipe
from mt.training.step import backpropagate, loss_of

needs_8_bits = pytest.mark.skipif(not dot_product_instruction(), reason="needs a processor with 8-bit products")
SOURCES, TARGETS = [[5, 6, 7, 8, 1], [9, 1], [3] * 20 + [1]], [[11, 12, 1], [14, 15, 16, 17, 1], [4, 1]]
SHAPES = [{}, {"norm": "post", "activation": "swish", "tied_embeddings": False, "positions": "learned"}]


def error(ours, expected):
    expected = expected.detach()
    return float((torch.as_tensor(ours) - expected).norm() / expected.norm())


def arrays(*tensors):
    return [np.atleast_2d(tensor.detach().numpy()) for tensor in tensors]


@pytest.mark.parametrize(("heads", "size"), [(2, 8), (8, 64), (3, 6)])
@pytest.mark.parametrize("causal", [False, True])
def test_attention_and_its_gradients(heads, size, causal):
    def packed(sentences):
        return Packed.of(padded(sentences, 0).numpy(), np.array([len(ids) for ids in sentences]))

    queries, keys = packed(TARGETS), packed(TARGETS if causal else SOURCES)
    groups, width = keys.seen_from(queries, causal), heads * size
    inputs = (
        torch.randn(len(queries.ids), width).requires_grad_(),
        torch.randn(len(keys.ids), 2 * width).requires_grad_(),
    )
    plain, expected, gradient = Attention(Architecture(width=width, heads=heads)), [], torch.randn_like(inputs[0])
    for own, seen in zip(
        inputs[0].split(np.diff(queries.starts).tolist()), inputs[1].split(groups.counts.tolist()), strict=True
    ):
        mask = torch.ones(len(own), len(seen), dtype=torch.bool)
        expected.append(plain(own[None], *seen[None].chunk(2, dim=2), mask.tril() if causal else mask)[0])
    expected = torch.cat(expected)
    mixed, weights = attend(heads, size)(*arrays(*inputs), *groups, True)
    assert error(mixed, expected) < 1e-5
    assert np.array_equal(mixed, attend(heads, size)(*arrays(*inputs), *groups, False)[0])
    ours = attend_backward(heads, size)(*arrays(gradient, *inputs), weights, *groups)
    assert max(map(error, ours, torch.autograd.grad(expected, inputs, gradient))) < 1e-5


@pytest.mark.parametrize("width", [6, 16, 70])
def test_layer_norm_and_its_gradients(width):
    states, gain, bias = (torch.randn(*shape, width).add_(3).requires_grad_() for shape in ((5,), (), ()))
    expected, gradient = functional.layer_norm(states, [width], gain, bias), torch.randn(5, width)
    assert error(layer_norm(*arrays(states, gain, bias)), expected) < 1e-5
    to_states, to_weights = layer_norm_backward(*arrays(gradient, states, gain))
    assert (
        max(map(error, (to_states, *to_weights), torch.autograd.grad(expected, (states, gain, bias), gradient))) < 1e-5
    )


@pytest.mark.parametrize("width", [5, 64, 1003])
@pytest.mark.parametrize("margin", [np.inf, 1.0])
def test_likeliest(width, margin):
    logits, rules = 4 * torch.randn(30, width), np.arange(30) % 3
    bans = np.where(np.random.default_rng(0).random((3, width)) < [[0], [0.5], [0.7]], -np.inf, 0).astype(np.float32)
    expected, places = (logits.log_softmax(-1) + torch.from_numpy(bans[rules])).topk(4)
    expected[expected < expected[:, :1] - margin] = -torch.inf
    beams = np.stack([rules, *np.zeros((3, 30), int)], axis=1)  # each row is first in its beam of 4
    values, ids = likeliest(logits.numpy(), np.arange(width) + 7, 4 * np.arange(30), bans, beams, margin)
    torch.testing.assert_close(torch.from_numpy(values[:, 0]), expected, atol=1e-4, rtol=0)
    assert np.array_equal(ids[values > -np.inf], places[expected.isfinite()] + 7)


@pytest.mark.parametrize("consistency", [0.0, 2.0])
def test_loss_and_gradient(consistency):
    logits, labels = (3 * torch.randn(10, 37)).requires_grad_(), torch.randint(37, (5,)).repeat(2)
    loss = functional.cross_entropy(logits, labels, reduction="sum", label_smoothing=0.1)
    loss += consistency * functional.cross_entropy(logits, logits.detach().roll(5, 0).softmax(-1), reduction="sum")
    expected = (
        functional.cross_entropy(logits.detach(), labels, reduction="sum"),
        torch.autograd.grad(loss / 4, logits)[0],
    )
    losses, cross_entropies = loss_of(logits, labels, 0.1, consistency)
    torch.testing.assert_close((cross_entropies.sum(), torch.autograd.grad(losses.sum() / 4, logits)[0]), expected)
    plain = logits_to_gradient(*arrays(logits), labels.numpy(), 0.1, consistency, 0.25)
    torch.testing.assert_close((torch.tensor(plain), logits.detach()), expected)


def test_dropout_keeps_the_mean_and_follows_its_seed():
    ones = np.ones((333, 1001), np.float32)
    dropped, other = drop(ones, NOTHING, 0.3, 1), drop(ones, NOTHING, 0.3, 1 + 2**44)
    assert (dropped == 0).mean() == pytest.approx(0.3, abs=0.005) and dropped.mean() == pytest.approx(1, abs=0.01)
    for first, second in ((dropped, other), (dropped[1:], dropped[:-1]), (dropped[:, 1:], dropped[:, :-1])):
        assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.03
    assert np.array_equal(drop(ones, ones, 0.3, 1), dropped + 1) and np.array_equal(drop(ones, NOTHING, 0, 1), ones)


@needs_8_bits
@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 1, 1), (7, 13, 9), (4, 256, 64), (131, 70, 203)])
@pytest.mark.parametrize("relu", [False, True])
def test_8_bit_linear_and_its_gradients(rows, depth, columns, relu):
    from mt.kernels.product_gradients import linear_backward, pack
    from mt.kernels.products import linear, pack_transposed

    inputs = [torch.rand(shape).sub_(0.4).requires_grad_() for shape in ((rows, depth), (columns, depth), (columns,))]
    (states, weight, bias), gradient = arrays(*inputs), torch.randn(rows, columns)
    fixed = NOTHING, NOTHING, NOTHING, *pack_transposed(weight), bias, 0 if relu else -np.inf
    result, expected = linear(states, *fixed), functional.linear(*inputs)
    expected = expected * torch.from_numpy(result > 0) if relu else expected
    torch.testing.assert_close(torch.from_numpy(result), expected.detach(), atol=0.11, rtol=0)
    assert np.array_equal(result[-1:], linear(states[-1:], *fixed))  # whatever else is in the batch
    theirs = torch.autograd.grad(expected, inputs, gradient)
    ours = linear_backward(*arrays(gradient), result if relu else NOTHING, *pack(states), *pack(weight), 1)
    assert all((torch.from_numpy(a) - b).norm() <= 0.04 * b.norm() for a, b in zip(ours, theirs, strict=True))


@needs_8_bits
def test_8_bits_lose_neither_small_gradients_nor_nans():
    from mt.kernels.product_gradients import linear_backward, pack
    from mt.kernels.products import linear, pack_transposed

    gradient, ones = np.full((2000, 2000), 0.002, np.float32), np.ones((2000, 16), np.float32)
    np.fill_diagonal(gradient, 1)
    for result in linear_backward(gradient, NOTHING, *pack(ones), *pack(ones), 1):
        assert result.mean() == pytest.approx(5, rel=0.03)  # 1, if they were rounded to the nearest
    states = np.array([[0, 0], [1, np.nan]], np.float32)
    result = linear(states, NOTHING, NOTHING, NOTHING, *pack_transposed(ones[:1, :2]), ones[:1, :1], 0)
    assert result[0, 0] == 1 and np.isnan(result[1, 0])


@needs_8_bits
@pytest.mark.parametrize("signs", [[1], [-1], [1, 1, -1, -1], [1, -1], [1, 1] + [0] * 30])
def test_8_bit_sums_do_not_overflow_at_the_extremes(signs):
    from mt.kernels.product_gradients import matmul

    left = np.resize(np.float32(signs), (3, 256)) * np.float32([[1], [-1], [0]]) + np.float32([[0], [0], [1]])
    right = np.stack([left[0], left[1], left[2]], axis=1)
    for factor in (right, np.asfortranarray(right)):
        np.testing.assert_allclose(matmul(left, factor), left @ right, rtol=0.04, atol=1e-3)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("in_8_bits", "tolerance"), [(False, 1e-5), pytest.param(True, 0.06, marks=needs_8_bits)])
def test_whole_model_and_its_gradients(shape, in_8_bits, tolerance):
    model = random_transformer(**shape)
    batch, plain = make_batch(SOURCES, TARGETS, 0, model.config), Decoder(model, 0)
    inputs = batch.source, batch.decoder_input, torch.tensor([len(ids) for ids in TARGETS])
    assert error(KernelDecoder(plain, in_8_bits).logits(*inputs), plain.logits(*inputs)) < tolerance

    def with_gradients(loss):
        return loss, torch.cat([weight.grad.flatten() for weight in model.parameters()])

    arguments, recipe = (batch, plain.pieces, torch.rand(len(plain.pieces)), 0.5), Recipe(consistency=1)
    expected = with_gradients(backpropagate(model, recipe, *arguments))
    ours = with_gradients(KernelGradients(model, recipe, in_8_bits, workers=2).backpropagate(*arguments, seed=0))
    assert max(map(error, ours, expected)) < 4 * tolerance


@pytest.mark.parametrize(("instruction", "flag"), [("avxvnni", "avx_vnni"), ("avx2", "avx2")])
def test_products_with_this_processors_lesser_instructions(tmp_path, instruction, flag):
    if instruction == dot_product_instruction() or not torch.cpu.get_capabilities().get(flag):
        pytest.skip(f"needs {instruction} and something better")
    laptop = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": f"+avx2,+fma,+{instruction}"}
    assert run("tests/check_products.py", "--forward", cwd=tmp_path, env=laptop)[0].split() == [instruction, "right"]
