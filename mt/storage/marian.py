"""Marian models, such as OPUS-MT's, read into our own Transformer and tokenizer."""

import json
import re
from pathlib import Path
from typing import Any

import torch

from mt.data.tokenizers.marian import MODELS, MarianTokenizer
from mt.errors import UserError
from mt.languages import LANGUAGES, Direction, known_code
from mt.model.config import Architecture, ModelConfig
from mt.model.layers import ACTIVATIONS
from mt.model.transformer import Transformer
from mt.storage.folder import Model
from mt.storage.info import ModelInfo
from mt.storage.names import TABLES, named_as_in_transformers
from mt.storage.pretrained import from_pretrained, reading

SCRIPT_TAGS = {"zh": "cmn_Hans", "zh-Hant": "cmn_Hant"}
NOTICE = "Derived from {name}, whose licence applies to these weights too: see its own model card."


def read_marian(folder: Path, name: str, direction: Direction | None) -> Model:
    with reading(name, "Marian"):
        direction = _direction(folder, name, direction)
        tokenizer, transformer = _tokenizer(folder, name, direction), _transformer(folder, name)
    if len(tokenizer) > transformer.config.vocab_size:
        raise UserError(f"{name} has more pieces in its vocabulary than in its weights: fetch or save it again.")
    transformer.output_mask[0, len(tokenizer.target) :] = False
    info = ModelInfo([direction], transformer.config, base=name, notice=NOTICE.format(name=name))
    return Model(info, transformer, tokenizer)


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _direction(folder: Path, name: str, wanted: Direction | None) -> Direction:
    """The model's own languages. For one of a group of languages, such as `ROMANCE`, we take the user's word."""
    settings = _json(folder / "tokenizer_config.json")
    from_name = re.search(r"opus-mt-(?:tc-[a-z]+-)?(\w+)-(\w+)$", name)
    source, target = from_name.groups() if from_name else ("", "")
    codes = [settings.get("source_lang") or source, settings.get("target_lang") or target]
    own = [_language(code) for code in codes]
    if not wanted and not all(own):
        raise UserError(
            f"{name} does not name its languages: set source_lang and target_lang in tokenizer_config.json."
        )
    if wanted and any(code and code != asked.partition("-")[0] for code, asked in zip(own, wanted, strict=True)):
        raise UserError(f"{name} translates {'-'.join(codes)}, not {wanted}: choose another direction or model.")
    return wanted or Direction(*own)


def _language(code: str) -> str:
    return known_code(code) or (code if len(code) == 2 else "")


def _tokenizer(folder: Path, name: str, direction: Direction) -> MarianTokenizer:
    separate = _json(folder / "tokenizer_config.json").get("separate_vocabs", False)
    files = ["vocab.json", "target_vocab.json"] if separate else ["vocab.json"]
    vocabularies = [_json(folder / file) for file in files]
    pieces = []
    for vocabulary in vocabularies:
        by_id = {index: piece for piece, index in vocabulary.items()}
        pieces.append([by_id.get(index, f"<unused{index}>") for index in range(max(by_id) + 1)])
    target = direction.target
    codes = (SCRIPT_TAGS.get(target), target, *(LANGUAGES[target].aliases if target in LANGUAGES else ()))
    prefix = [f">>{code}<<" for code in codes if f">>{code}<<" in vocabularies[0]][:1]
    if not prefix and any(re.fullmatch(r">>\w+<<", piece) for piece in pieces[0]):
        raise UserError(f"{name} has no >>{target}<< among the languages that it writes: choose another model.")
    return MarianTokenizer([(folder / file).read_bytes() for file in MODELS], direction, pieces, prefix)


@torch.no_grad()
def _transformer(folder: Path, name: str) -> Transformer:
    import transformers

    theirs = from_pretrained(transformers.MarianMTModel, folder)
    config, weights = theirs.config, theirs.state_dict()
    activation = config.activation_function.replace("silu", "swish")
    heads, feed_forward = config.encoder_attention_heads, config.encoder_ffn_dim
    is_symmetric = config.decoder_attention_heads == heads and config.decoder_ffn_dim == feed_forward
    if activation not in ACTIVATIONS or not is_symmetric:
        raise UserError(f"{name} has an unusual activation, or a decoder of other sizes than its encoder: use another.")
    if config.tie_word_embeddings:  # some checkpoints also hold an lm_head.weight, which is wrong
        if config.share_encoder_decoder_embeddings:
            weights |= dict.fromkeys(TABLES, weights["model.shared.weight"])
        else:
            weights[TABLES[2]] = weights[TABLES[1]]
    if not config.scale_embedding:  # ours always scales
        weights |= {table: weights[table] / config.d_model**0.5 for table in TABLES[:2]}
    tied = all(torch.equal(weights[table], weights[TABLES[0]]) for table in TABLES)
    layers = config.encoder_layers, config.decoder_layers
    shape = Architecture(
        *layers, config.d_model, heads, feed_forward, norm="post", activation=activation, tied_embeddings=tied
    )
    size, start = max(len(weights[table]) for table in TABLES), (config.decoder_start_token_id,)
    transformer = Transformer(ModelConfig(size, config.pad_token_id, config.eos_token_id, start, shape))
    for key, view in named_as_in_transformers(transformer).items():
        view[tuple(map(slice, weights[key].shape))] = weights[key]  # the smaller of two vocabularies fills only a part
    transformer.output_mask[0, config.pad_token_id] = False  # it starts the decoder, but is never an output
    return transformer.eval()
