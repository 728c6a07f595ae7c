"""What a model makes of a finished translation: how likely each piece was, and where it looked."""

from copy import deepcopy
from typing import NamedTuple

import torch

from mt.storage.folder import Model


class Explanation(NamedTuple):
    source_pieces: list[str]
    output_pieces: list[str]
    probabilities: list[float]  # of each output piece; 0 for one that the model cannot write
    attention: list[list[float]]  # (output pieces, source pieces): the last layer's, averaged over its heads


@torch.inference_mode()
def explain(model: Model, direction: int, source: str, output: str) -> Explanation:
    # The hook goes on a copy that shares the weights: other threads may be translating with the model.
    transformer = deepcopy(model.transformer, {id(weight): weight for weight in model.transformer.parameters()})
    reader, writer = map(model.tokenizer.side, model.info.directions[direction])
    watched = []
    transformer.decoder[-1].get_submodule("cross_attention.layer.attention").register_forward_hook(
        lambda attention, inputs, _: watched.append(attention.weights(inputs[0], inputs[1], inputs[3]))
    )
    labels, pieces = writer.encode([output])[0][:-1], transformer.pieces(direction)
    decoder_input = pieces.new_tensor([[transformer.config.start_ids[direction], *labels[:-1]]])
    states = transformer(pieces.new_tensor(reader.encode([source])), decoder_input)[0]
    chances = transformer.output_layer(pieces)(states).softmax(-1)
    probabilities = (chances * (pieces == pieces.new_tensor(labels)[:, None])).sum(1)
    weights = watched[0][0, :, :, :-1].mean(0)  # the end token soaks up attention that is needed nowhere
    attention = weights / weights.sum(1, keepdim=True).clamp(min=1e-9)
    return Explanation(reader.pieces(source), writer.pieces(output), probabilities.tolist(), attention.tolist())
