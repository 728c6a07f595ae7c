"""What a model makes of a finished translation: how likely each piece was, and where it looked."""

import threading
from typing import NamedTuple

import torch
from torch import Tensor

from mt.model.folder import Model
from mt.model.layers import CrossAttention, attention_weights
from mt.model.transformer import Memory, Transformer


class Explanation(NamedTuple):
    source_pieces: list[str]
    output_pieces: list[str]
    probabilities: list[float]  # of each output piece; 0 for one that the model cannot write
    attention: list[list[float]]  # (output pieces, source pieces): the last layer's, averaged over its heads


@torch.inference_mode()
def explain(model: Model, direction: int, source: str, output: str) -> Explanation:
    transformer = model.transformer
    reader, writer = map(model.tokenizer.side, model.info.directions[direction])
    (source_ids,), (output_ids,) = reader.encode([source]), writer.encode([output])
    labels = torch.tensor(output_ids[:-1], device=transformer.device)
    memory = transformer.encode(labels.new_tensor([source_ids]))
    decoder_input = labels.new_tensor([[transformer.config.start_ids[direction], *output_ids[:-2]]])
    states, weights = _decode_and_watch(transformer, decoder_input, memory)
    weights = weights[:, :-1]
    layer = transformer.output_layer(direction)
    probabilities = (layer.logits(states).softmax(-1) * (layer.ids == labels[:, None])).sum(1)
    # The end token soaks up attention that is needed nowhere, so it is left out.
    attention = weights / weights.sum(1, keepdim=True).clamp(min=1e-9)
    return Explanation(reader.pieces(source), writer.pieces(output), probabilities.tolist(), attention.tolist())


def _decode_and_watch(transformer: Transformer, target: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
    """The decoder's states, (length, width), and its last layer's attention, (length, source length)."""
    last = [module for module in transformer.modules() if isinstance(module, CrossAttention)][-1]
    inputs: dict[int, Tensor] = {}  # by thread, since others may be translating with this model
    with last.register_forward_pre_hook(lambda _, arguments: inputs.update({threading.get_ident(): arguments[0]})):
        states = transformer.decode(target, memory)
    queries = last.queries(inputs[threading.get_ident()], sentences=1)
    return states[0], attention_weights(queries, memory.keys_values[-1][0], None)[0].mean(0)
