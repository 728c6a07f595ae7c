"""What a model makes of a finished translation: how likely each piece was, and where it looked."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mt.kernels.twin import twin
from mt.model.layers import FeedForward
from mt.model.packing import AttentionLayout, Tokens
from mt.storage.folder import Model


class Explanation(NamedTuple):
    source_pieces: list[str]
    output_pieces: list[str]
    probabilities: list[float]  # of each output piece; 0 for one that the model cannot write
    attention: list[list[float]]  # (output pieces, source pieces): the last layer's, averaged over its heads


@torch.inference_mode()
def explain(model: Model, direction: int, source: str, output: str) -> Explanation:
    transformer = model.transformer
    reader, writer = map(model.tokenizer.side, model.info.directions[direction])
    last, watched = transformer.decoder[-1].cross_attention.layer.attention, []

    def watch(queries: Tensor, keys_values: Tensor, layout: AttentionLayout) -> Tensor:
        query_rows, key_rows, *_ = layout.padded(queries.device)
        keys = last.split_heads(keys_values, key_rows)[:, : last.heads]
        watched.append((last.split_heads(queries, query_rows) @ keys.mT / last.head_width**0.5).softmax(-1))
        return last(queries, keys_values, layout)

    def replace(part: object) -> object:
        if part is last:
            return watch
        return part if isinstance(part, nn.Linear | nn.LayerNorm | nn.Dropout | FeedForward) else None

    labels, pieces = writer.encode([output])[0][:-1], transformer.pieces(direction)
    decoder_input = Tokens.of([[transformer.config.start_ids[direction], *labels[:-1]]])
    states = twin(transformer, replace)(Tokens.of(reader.encode([source])), decoder_input)
    chances = transformer.output_layer(pieces)(states).softmax(-1).cpu().numpy()
    probabilities = (chances * (pieces == np.array(labels)[:, None])).sum(1)
    weights = watched[0][0, :, :, :-1].mean(0)  # the end token soaks up attention that is needed nowhere
    attention = weights / weights.sum(1, keepdim=True).clamp(min=1e-9)
    return Explanation(reader.pieces(source), writer.pieces(output), probabilities.tolist(), attention.tolist())
