"""Each kernel against the plain torch operation."""

import numpy as np
import pytest
import torch
from helpers import needs_vnni, random_transformer, run
from torch.nn import functional

from mt.data.batches import Pairs, make_batch
from mt.kernels.attention import attend, attend_backward
from mt.kernels.gradients import drop, layer_norm_backward, logits_to_gradient
from mt.kernels.inference import on_kernels
from mt.kernels.rows import layer_norm, likeliest
from mt.kernels.vectors import NOTHING
from mt.model.config import Architecture
from mt.model.layers import Attention
from mt.model.packing import Tokens
from mt.training.loss import loss_and_gradient
from mt.training.passes import KernelPasses, PlainPasses
from mt.training.recipe import Recipe

SOURCES, TARGETS = [[5, 6, 7, 8, 1], [9, 1], [3] * 20 + [1]], [[11, 12, 1], [14, 15, 16, 17, 1], [4, 1]]
SHAPES = [{}, {"norm": "post", "activation": "swish", "tied_embeddings": False}]


def error(ours, expected):
    expected = expected.detach()
    return float((torch.as_tensor(ours) - expected).norm() / expected.norm())


def arrays(*tensors):
    return [np.atleast_2d(tensor.detach().numpy()) for tensor in tensors]


@pytest.mark.parametrize(("heads", "size"), [(2, 8), (8, 64), (3, 6)])
@pytest.mark.parametrize("causal", [False, True])
def test_attention_and_its_gradients(heads, size, causal):
    queries, keys = Tokens.of(TARGETS), Tokens.of(TARGETS if causal else SOURCES)
    layout, width = keys.seen_from(queries, causal), heads * size
    inputs = (
        torch.randn(len(queries.ids), width).requires_grad_(),
        torch.randn(len(keys.ids), 2 * width).requires_grad_(),
    )
    expected, gradient = Attention(Architecture(width=width, heads=heads))(*inputs, layout), torch.randn_like(inputs[0])
    groups = layout.starts, layout.keys, layout.counts, causal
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
    values, columns = likeliest(logits.numpy(), bans, rules, 4, margin)
    torch.testing.assert_close(torch.from_numpy(values), expected, atol=1e-4, rtol=0)
    assert np.array_equal(columns[values > -np.inf], places[expected.isfinite()])


@pytest.mark.parametrize("consistency", [0.0, 2.0])
def test_loss_and_gradient(consistency):
    logits, labels = (3 * torch.randn(10, 37)).requires_grad_(), torch.randint(37, (5,)).repeat(2)
    loss = functional.cross_entropy(logits, labels, reduction="sum", label_smoothing=0.1)
    loss += consistency * functional.cross_entropy(logits, logits.detach().roll(5, 0).softmax(-1), reduction="sum")
    expected = (
        functional.cross_entropy(logits.detach(), labels, reduction="sum"),
        torch.autograd.grad(loss / 4, logits)[0],
    )
    torch.testing.assert_close(loss_and_gradient(logits, labels, 0.1, consistency, 0.25), expected)
    plain = logits_to_gradient(*arrays(logits), labels.numpy(), 0.1, consistency, 0.25)
    torch.testing.assert_close((torch.tensor(plain), logits.detach()), expected)


def test_dropout_keeps_the_mean_and_follows_its_seed():
    ones = np.ones((333, 1001), np.float32)
    dropped, other = drop(ones, NOTHING, 0.3, 1), drop(ones, NOTHING, 0.3, 1 + 2**44)
    assert (dropped == 0).mean() == pytest.approx(0.3, abs=0.005) and dropped.mean() == pytest.approx(1, abs=0.01)
    for first, second in ((dropped, other), (dropped[1:], dropped[:-1]), (dropped[:, 1:], dropped[:, :-1])):
        assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.03
    assert np.array_equal(drop(ones, ones, 0.3, 1), dropped + 1) and np.array_equal(drop(ones, NOTHING, 0, 1), ones)


@needs_vnni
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
    torch.testing.assert_close(torch.from_numpy(result), expected.detach(), atol=0.04, rtol=0)
    assert np.array_equal(result[-1:], linear(states[-1:], *fixed))  # whatever else is in the batch
    theirs = torch.autograd.grad(expected, inputs, gradient)
    ours = linear_backward(*arrays(gradient), result if relu else NOTHING, *pack(states), *pack(weight), 1)
    assert all((torch.from_numpy(a) - b).norm() <= 0.03 * b.norm() for a, b in zip(ours, theirs, strict=True))


@needs_vnni
def test_8_bits_lose_neither_small_gradients_nor_nans():
    from mt.kernels.product_gradients import linear_backward, pack
    from mt.kernels.products import linear, pack_transposed

    gradient, ones = np.full((2000, 2000), 0.002, np.float32), np.ones((2000, 16), np.float32)
    np.fill_diagonal(gradient, 1)
    for result in linear_backward(gradient, NOTHING, *pack(ones), *pack(ones), 1):
        assert result.mean() == pytest.approx(5, rel=0.01)
    states = np.array([[0, 0], [1, np.nan]], np.float32)
    result = linear(states, NOTHING, NOTHING, NOTHING, *pack_transposed(ones[:1, :2]), ones[:1, :1], 0)
    assert result[0, 0] == 1 and np.isnan(result[1, 0])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("isa", "tolerance"), [("AVX2", 1e-5), pytest.param("ALL", 0.03, marks=needs_vnni)])
def test_whole_model_and_its_gradients(monkeypatch, shape, isa, tolerance):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", isa)
    model, pairs = random_transformer(**shape), Pairs.of(SOURCES, TARGETS)
    whole, *parts = (make_batch(pairs, np.array(rows), 0, model.config) for rows in ([0, 1, 2], [0], [1], [2]))
    assert (
        error(on_kernels(model)(whole.source, whole.decoder_input), model(whole.source, whole.decoder_input))
        < tolerance
    )

    def gradients(passes, batches):
        return passes.run(batches, 0.5, 0), torch.cat([weight.grad.flatten() for weight in model.parameters()])

    expected = gradients(PlainPasses(model, Recipe(), torch.float32), [whole])
    ours = gradients(KernelPasses(model, Recipe(), torch.float32 if isa == "AVX2" else torch.int8, workers=2), parts)
    assert max(map(error, ours, expected)) < 4 * tolerance


@pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx_vnni"), reason="needs AVX-VNNI")
def test_products_with_narrower_registers(tmp_path):
    (script := tmp_path / "narrow.py").write_text(
        "import numpy as np\n"
        "from mt.kernels import products as p, vectors as v\n"
        "x, w = (np.random.default_rng(0).standard_normal(shape, 'f4') for shape in ((9, 70), (83, 70)))\n"
        "y = p.linear(x, v.NOTHING, v.NOTHING, v.NOTHING, *p.pack_transposed(w), np.zeros((1, 83), 'f4'), -np.inf)\n"
        "print(p.COLUMNS, abs(y - x @ w.T).max() < 0.5)"
    )
    laptop = {"NUMBA_CPU_NAME": "alderlake", "NUMBA_CPU_FEATURES": "+avx2,+fma,+avxvnni"}
    assert run(script, cwd=tmp_path, env=laptop)[0].split() == ["16", "True"]
