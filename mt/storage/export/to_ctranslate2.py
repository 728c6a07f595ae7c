"""A CTranslate2 model, with the same SentencePiece models and only the pieces that the direction writes."""

from pathlib import Path
from typing import Any

import torch

from mt.data.tokenizers.marian import END, MODELS, UNKNOWN, MarianTokenizer
from mt.errors import UserError
from mt.files import write_bytes
from mt.storage.export.to_transformers import BANNED, MAX_POSITIONS
from mt.storage.folder import Model

USAGE = """
import ctranslate2
import sentencepiece

source = sentencepiece.SentencePieceProcessor(f"{{folder}}/source.spm")
target = sentencepiece.SentencePieceProcessor(f"{{folder}}/target.spm")
translator = ctranslate2.Translator(str(folder))  # compute_type="int8" is faster
# Without the patience, its search stops sooner than transformer-mt's, and scores a little lower.
results = translator.translate_batch({pieces}, beam_size=4, patience=2)
outputs = [target.decode(result.hypotheses[0]).replace("▁", " ") for result in results]
"""


@torch.no_grad()
def write(model: Model, direction_index: int, folder: Path) -> str:
    """Returns Python that translates `sentences` with the `folder`."""
    try:
        from ctranslate2 import specs
    except ModuleNotFoundError:
        raise UserError("This format needs the ctranslate2 package: pip install ctranslate2") from None
    transformer, config, shape = model.transformer, model.info.config, model.info.config.architecture
    direction = model.info.directions[direction_index]
    source: Any = model.tokenizer.side(direction.source)
    target: Any = model.tokenizer.side(direction.target)
    activation = specs.Activation[shape.activation.replace("swish", "SWISH").upper()]
    layers = shape.encoder_layers, shape.decoder_layers
    spec = specs.TransformerSpec.from_config(layers, shape.heads, pre_norm=shape.norm == "pre", activation=activation)
    _set_stack(spec.encoder, transformer.encoder, transformer.encoder_norm)
    _set_stack(spec.decoder, transformer.decoder, transformer.decoder_norm)
    for stack in (spec.encoder, spec.decoder):  # it takes any table, so every kind of positions fits
        stack.position_encodings.encodings = transformer.embed.encoding(torch.arange(MAX_POSITIONS)).numpy()

    allowed, start = transformer.output_mask[direction_index], config.start_ids[direction_index]
    rows = sorted({*allowed.nonzero()[:, 0].tolist(), start, target.vocabulary.index(UNKNOWN)})
    tables = transformer.tables
    spec.encoder.embeddings[0].weight = tables[0][: len(source)].numpy()
    spec.decoder.embeddings.weight = tables[1][rows].numpy()
    spec.decoder.projection.weight = tables[2][rows].numpy()
    spec.decoder.projection.bias = transformer.output_bias.masked_fill(~allowed, BANNED)[rows].numpy()
    spec.register_source_vocabulary(source.vocabulary)
    spec.register_target_vocabulary([target.vocabulary[row] for row in rows])
    spec.config.decoder_start_token = spec.config.bos_token = target.vocabulary[start]
    spec.config.eos_token = END
    spec.config.unk_token = UNKNOWN
    spec.config.add_source_eos = True
    spec.validate()
    spec.optimize()
    spec.save(str(folder))
    for name, side in zip(MODELS, (source, target), strict=True):
        write_bytes(folder / name, side.serialised)
    prefix = model.tokenizer.source.prefix if isinstance(model.tokenizer, MarianTokenizer) else []
    pieces = "source.encode(sentences, out_type=str)"
    return USAGE.format(pieces=f"[{prefix} + row for row in {pieces}]" if prefix else pieces)


def _set_stack(spec: Any, layers: Any, final_norm: Any) -> None:
    """CTranslate2 fuses the same projections as we do, and lists them in the same order."""
    norms = [(spec.layer_norm, final_norm)] if isinstance(final_norm, torch.nn.LayerNorm) else []
    for theirs, ours in zip(spec.layer, layers, strict=True):
        parts = {"self_attention": "self_attention", "cross_attention": "attention", "feed_forward": "ffn"}
        for name, residual in ours.named_children():
            part = getattr(theirs, parts[name])
            norms.append((part.layer_norm, residual.norm))
            linears = [module for module in residual.modules() if isinstance(module, torch.nn.Linear)]
            slots = [part.linear_0, part.linear_1] if name == "feed_forward" else part.linear
            for slot, linear in zip(slots, linears, strict=True):
                slot.weight, slot.bias = linear.weight.numpy(), linear.bias.numpy()
    for slot, norm in norms:
        slot.gamma, slot.beta = norm.weight.numpy(), norm.bias.numpy()
