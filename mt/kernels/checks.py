"""Whether the kernels compute what the plain code does, on one small batch and in float32."""

from collections.abc import Callable
from copy import deepcopy
from functools import cache
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules import module as torch_module

from mt.kernels.processor import dot_product_instruction
from mt.model import layers
from mt.model.transformer import OutputLayer, Transformer

OURS = (
    *(Transformer, layers.EncoderLayer, layers.DecoderLayer, layers.Residual, layers.Embed),
    *(layers.SelfAttention, layers.CrossAttention, layers.Attention, layers.FeedForward),
)
TORCHS = (nn.Linear, nn.LayerNorm, nn.Dropout, nn.Identity, nn.ModuleList, nn.ParameterList, nn.ReLU, nn.GELU, nn.SiLU)
HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
SOURCE_LENGTHS, TARGET_LENGTHS = (40, 3), (5, 40)  # with padding on both sides, and with distant positions
CHANGED = "the model's code has been changed, so the fast kernels would give other results"


class Difference(Exception):
    """Its message says why the kernels are not used."""


def require_standard_modules(transformer: Transformer) -> None:
    """A hook or a subclass may do what no result shows, such as keeping a record."""
    for module in transformer.modules():
        if type(module) not in (*OURS, *TORCHS):
            raise Difference(f"there is no fast kernel for {type(module).__name__}")
        if any(getattr(module, hooks) for hooks in HOOKS) or "forward" in vars(module):
            raise Difference(f"a {type(module).__name__} has a hook, which the fast kernels would skip")
        if isinstance(module, nn.LayerNorm) and module.eps != 1e-5:
            raise Difference(f"there is no fast kernel for a LayerNorm with eps={module.eps}")
    has_global_hook = any(getattr(torch_module, f"_global{hooks}") for hooks in HOOKS)
    if has_global_hook or any(weight._backward_hooks for weight in transformer.parameters()):
        raise Difference("there is a hook, which the fast kernels would skip")


@cache
def has_8_bit_products() -> bool:
    """Whether this processor has an instruction for them. Raises `Difference` if they come out wrong."""
    if not dot_product_instruction():
        return False
    from mt.kernels.inference import linear

    random = torch.Generator().manual_seed(0)
    states = torch.randn(7, 70, generator=random)
    layer = OutputLayer(torch.randn(83, 70, generator=random), torch.randn(83, generator=random))
    if not _error(torch.from_numpy(linear(True, layer)(states.numpy())), layer(states)) < 0.05:
        raise Difference("8-bit products come out wrong on this processor")
    return True


@torch.inference_mode()
def compare_decoders(plain: Any, fast: Any) -> None:
    source, target, _ = _small_batch(plain.transformer, plain.pieces)
    ours, expected = (_results(decoder, source, target) for decoder in (fast, plain))
    if not all(torch.allclose(one, other, rtol=0, atol=2e-3) for one, other in zip(ours, expected, strict=True)):
        raise Difference(CHANGED)


def _results(decoder: Any, source: Tensor, target: Tensor) -> list[Tensor]:
    """The logits of whole targets; then three steps of search, in which the two hypotheses keep changing places."""
    results = [decoder.logits(source, target, torch.tensor(TARGET_LENGTHS))]
    decoding = decoder.start(source, 2)
    tokens = torch.stack([target, target.roll(1, dims=1)], dim=1)
    no_bans, rules = torch.zeros(1, len(decoder.pieces)), torch.zeros(2, 2, dtype=torch.int64)
    parents = torch.tensor([[1, 0], [3, 2]])
    for length in (1, 2, 3):
        beams = SimpleNamespace(tokens=tokens[:, :, :length].clone(), parents=parents, scores=torch.zeros(2, 2))
        results.append(decoding.step(beams, no_bans, rules, torch.inf)[0])
    return results


def compare_searches(plain: Callable, fast: Callable, beam_search: Callable, trials: list[Any]) -> None:
    source = torch.ones(8, 8, dtype=torch.int64).tril()
    for settings in trials:
        results = (beam_search(_RandomDecoder(), source, settings, advance) for advance in (fast, plain))
        ours, expected = ([hypothesis for found in result for hypothesis in found] for result in results)
        if [ids for ids, _ in ours] != [ids for ids, _ in expected] or any(
            abs(one.score - other.score) > 1e-5 for one, other in zip(ours, expected, strict=True)
        ):
            raise Difference(CHANGED.replace("model's", "search's"))


class _RandomDecoder:
    """It has few pieces and random logits, so that its outputs have repeats, close rivals and every length."""

    config = SimpleNamespace(vocab_size=7, pad_id=0, end_id=1)
    start_id, pieces = 0, torch.arange(1, 7)

    def start(self, source: Tensor, beam_size: int) -> "_RandomDecoder":
        self.random = torch.Generator().manual_seed(0)
        return self

    def step(self, beams: Any, bans: Tensor, rules: Tensor, margin: float) -> tuple[Tensor, Tensor]:
        logits = 2 * torch.randn(*rules.shape, len(self.pieces), generator=self.random)
        logits[:, :, 0] -= 1  # the end token
        values, columns = (logits.log_softmax(dim=-1) + bans[rules]).topk(rules.size(1))
        return values, self.pieces[columns]


def compare_gradients(transformer: Transformer, plain: Callable[..., Tensor], settings: Any) -> None:
    """On a copy with noisy weights, since near their start most changes to the code change next to nothing."""
    from mt.kernels.training import KernelGradients

    random, model = torch.Generator().manual_seed(0), deepcopy(transformer).train()
    for weight in model.parameters():
        weight.data += torch.randn(weight.shape, generator=random) * (weight.size(-1) if weight.ndim else 1) ** -0.5
    pieces = model.pieces(0)[:500]
    arguments = (_small_batch(model, pieces), pieces, torch.rand(len(pieces), generator=random), 1.0)

    def loss_and_gradients(backpropagate: Callable[[], Tensor]) -> list[Tensor]:
        model.zero_grad()
        loss = backpropagate()
        return [loss, *(torch.zeros(()) if weight.grad is None else weight.grad for weight in model.parameters())]

    # The two draw different random numbers, so on both sides a fixed factor takes the place of each dropout.
    fast = KernelGradients(model, settings, in_8_bits=False, workers=1, factor_for_dropout=True)
    ours = loss_and_gradients(lambda: fast.backpropagate(*arguments, seed=0))
    for module in model.modules():
        if isinstance(module, nn.Dropout):
            module.eval().register_forward_hook(_as_factor)
    with torch.random.fork_rng(devices=[]):
        expected = loss_and_gradients(lambda: plain(model, settings, *arguments))
    loss_error, *errors = map(_error, ours, expected)
    # Rounding can tip one ReLU, which moves the gradients of the layers below it. A changed loss moves them all.
    if not (loss_error < 1e-5 and min(errors) < 2e-5 and all(error < 0.05 for error in errors)):
        raise Difference(CHANGED.replace("model's code", "model or the loss"))


def _as_factor(dropout: Any, inputs: Any, states: Tensor) -> Tensor:
    return states * (1 - dropout.p)


def _small_batch(transformer: Transformer, pieces: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Sources, decoder inputs and labels, padded as `mt.data.batches` pads them."""
    pad_id, random = transformer.config.pad_id, torch.Generator().manual_seed(0)
    ids = pieces[pieces != pad_id]

    def sentences(lengths: tuple[int, ...], padding: int) -> Tensor:
        rows = [ids[torch.randint(len(ids), (length,), generator=random)] for length in lengths]
        return nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=padding)

    return sentences(SOURCE_LENGTHS, pad_id), sentences(TARGET_LENGTHS, pad_id), sentences(TARGET_LENGTHS, -1)


def _error(ours: Tensor, expected: Tensor) -> float:
    return float((ours - expected).norm() / expected.norm().clamp(min=1e-20))
