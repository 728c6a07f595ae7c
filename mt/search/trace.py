"""One pass of a model over a source and its finished output, with every probability and attention weight kept."""

from collections.abc import Callable, Collection, Sequence
from copy import deepcopy
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mt.model.layers import Attention
from mt.storage.folder import Model


class Token(NamedTuple):
    text: str  # what it adds to the text: nothing for a special token, or for the first bytes of a character
    name: str  # in the vocabulary
    is_special: bool


class Trace(NamedTuple):
    source: list[Token]
    target: list[Token]  # from the start token to the end token: the decoder reads [:-1] and writes [1:]
    probabilities: list[float]  # of target[1:]
    encoder: np.ndarray  # (layers, heads, source, source)
    decoder: np.ndarray  # (layers, heads, target - 1, target - 1)
    cross: np.ndarray  # (layers, heads, target - 1, source)


def as_tokens(
    ids: Sequence[int], decode: Callable[[list[int]], str], name: Callable[[int], str], special: Collection[int]
) -> list[Token]:
    prefixes = ([index for index in ids[:count] if index not in special] for count in range(len(ids) + 1))
    written = [decode(prefix).rstrip("\ufffd") for prefix in prefixes]
    return [
        Token(after[len(before) :], name(index), index in special)
        for index, (before, after) in zip(ids, pairwise(written), strict=True)
    ]


def stacked(layers: Sequence[Tensor]) -> np.ndarray:
    """Each layer's (1, heads, queries, keys), as (layers, heads, queries, keys)."""
    return torch.cat(list(layers)).cpu().numpy()


@torch.inference_mode()
def trace(model: Model, direction_index: int, source: str, output_ids: Sequence[int]) -> Trace:
    """`output_ids` has no start or end token."""
    # The hooks go on a copy that shares the weights: other threads may be translating with the model.
    transformer = deepcopy(model.transformer, {id(weight): weight for weight in model.transformer.parameters()})
    weights: dict[torch.nn.Module, Tensor] = {}

    def keep(attention: Attention, inputs: tuple[Tensor, ...], _: Tensor) -> None:
        queries, keys, _values, mask = inputs
        weights[attention] = attention.weights(queries, keys, mask)

    def watch(layers: torch.nn.ModuleList, part: str) -> list[torch.nn.Module]:
        modules = [layer.get_submodule(f"{part}.layer.attention") for layer in layers]
        for module in modules:
            module.register_forward_hook(keep)
        return modules

    encoder = watch(transformer.encoder, "self_attention")
    decoder = watch(transformer.decoder, "self_attention")
    cross = watch(transformer.decoder, "cross_attention")

    reader, writer = map(model.tokenizer.side, model.info.directions[direction_index])
    start, end = transformer.config.start_ids[direction_index], transformer.config.end_id
    (source_ids,), target_ids = reader.encode([source]), [start, *output_ids, end]
    pieces = transformer.pieces(direction_index)
    states = transformer(pieces.new_tensor([source_ids]), pieces.new_tensor([target_ids[:-1]]))[0]
    chances = transformer.output_layer(pieces)(states).softmax(-1)  # (target - 1, pieces)
    is_written = pieces == pieces.new_tensor(target_ids[1:])[:, None]
    return Trace(
        as_tokens(source_ids, reader.decode, reader.vocabulary.__getitem__, {source_ids[-1]}),
        as_tokens(target_ids, writer.decode, writer.vocabulary.__getitem__, {start, end}),
        (chances * is_written).sum(1).tolist(),
        stacked([weights[module] for module in encoder]),
        stacked([weights[module] for module in decoder]),
        stacked([weights[module] for module in cross]),
    )
