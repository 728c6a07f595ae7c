"""A folder that `AutoModelForSeq2SeqLM` and `AutoTokenizer` load: Pegasus if pre-norm, Marian if post-norm."""

from pathlib import Path
from typing import Any

from mt.data.tokenizers.base import END_ID, PAD_ID, UNKNOWN_ID
from mt.data.tokenizers.marian import MODELS, MarianTokenizer
from mt.data.tokenizers.subwords import Subwords
from mt.errors import UserError
from mt.files import write_bytes, write_json
from mt.model.transformer import Transformer
from mt.storage.folder import Model
from mt.storage.names import BIAS, TABLES, named_as_in_transformers

MAX_POSITIONS = 1024
BANNED = -1e4  # the bias of a piece that the direction never writes; float16 can hold it
USAGE = """
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(folder)
model = AutoModelForSeq2SeqLM.from_pretrained(folder)
inputs = tokenizer({texts}, return_tensors="pt", padding=True)
outputs = tokenizer.batch_decode(model.generate(**inputs), skip_special_tokens=True)
"""


def write(model: Model, direction_index: int, folder: Path) -> str:
    """Returns Python that translates `sentences` with the `folder`."""
    if (positions := model.info.config.architecture.positions) != "sinusoidal":
        raise UserError(
            f"transformers' Pegasus and Marian cannot hold --positions {positions}: export with --format ctranslate2."
        )
    source, target = model.info.directions[direction_index]
    theirs = as_transformers(model.transformer, direction_index)
    theirs.config.task_specific_params = {f"translation_{source}_to_{target}": {}}
    theirs.save_pretrained(folder)
    if isinstance(model.tokenizer, Subwords):
        as_fast_tokenizer(model.tokenizer).save_pretrained(folder)
        return USAGE.format(texts="sentences")
    assert isinstance(model.tokenizer, MarianTokenizer)
    _write_marian_tokenizer(model.tokenizer, model.info.directions[direction_index], folder)
    prefix = "".join(model.tokenizer.source.prefix)
    return USAGE.format(texts=f'["{prefix}" + sentence for sentence in sentences]' if prefix else "sentences")


def as_transformers(transformer: Transformer, direction_index: int) -> Any:
    import transformers

    ours, shape = transformer.config, transformer.config.architecture
    kind: Any = transformers.PegasusForConditionalGeneration if shape.norm == "pre" else transformers.MarianMTModel
    tokens = {"pad_token_id": ours.pad_id, "eos_token_id": ours.end_id, "forced_eos_token_id": ours.end_id}
    tokens["decoder_start_token_id"] = ours.start_ids[direction_index]
    config = kind.config_class(
        vocab_size=ours.vocab_size,
        d_model=shape.width,
        encoder_layers=shape.encoder_layers,
        decoder_layers=shape.decoder_layers,
        encoder_attention_heads=shape.heads,
        decoder_attention_heads=shape.heads,
        encoder_ffn_dim=shape.feed_forward,
        decoder_ffn_dim=shape.feed_forward,
        activation_function=shape.activation,
        scale_embedding=True,
        max_position_embeddings=MAX_POSITIONS,
        tie_word_embeddings=shape.tied_embeddings,
        share_encoder_decoder_embeddings=shape.tied_embeddings,
        **tokens,
    )
    theirs, weights = kind(config).eval(), named_as_in_transformers(transformer)
    weights[BIAS] = weights[BIAS].masked_fill(~transformer.output_mask[direction_index], BANNED)
    given = theirs.state_dict()
    own = {name: given[name] for name in given if "embed_positions" in name}
    theirs.load_state_dict(own | weights | {name: weights[TABLES[0]] for name in given if "shared" in name})
    theirs.generation_config = transformers.GenerationConfig(num_beams=4, max_length=256, min_new_tokens=1, **tokens)
    return theirs


def as_fast_tokenizer(tokenizer: Subwords) -> Any:
    """The same byte-pair encoding in the `tokenizers` library, which needs a list of merges."""
    import tokenizers
    import transformers
    from tokenizers import decoders, normalizers

    processor, pieces = tokenizer.processor, tokenizer.vocabulary
    special = [piece for index, piece in enumerate(pieces) if processor.is_control(index) or index == UNKNOWN_ID]
    learnt = [piece for index, piece in enumerate(pieces) if not (processor.is_byte(index) or piece in special)]
    known = set(learnt)  # SentencePiece lists them in the order that it merges them
    splits = ((piece[:at], piece[at:]) for piece in learnt for at in range(1, len(piece)))
    merges = [(left, right) for left, right in splits if left in known and right in known]
    ids = {piece: index for index, piece in enumerate(pieces)}
    fast = tokenizers.Tokenizer(tokenizers.models.BPE(ids, merges, unk_token=pieces[UNKNOWN_ID], byte_fallback=True))
    spaces = normalizers.Replace(tokenizers.Regex(r"\s+"), "▁")
    fast.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Strip(), spaces, normalizers.Prepend("▁")])
    fast.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )
    end = pieces[END_ID]
    fast.post_processor = tokenizers.processors.TemplateProcessing(f"$A {end}", special_tokens=[(end, END_ID)])
    fast.add_special_tokens(special)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=fast,
        pad_token=pieces[PAD_ID],
        eos_token=end,
        unk_token=pieces[UNKNOWN_ID],
        model_max_length=MAX_POSITIONS,
        model_input_names=["input_ids", "attention_mask"],
        split_special_tokens=True,
    )


def _write_marian_tokenizer(tokenizer: MarianTokenizer, languages: tuple[str, str], folder: Path) -> None:
    separate = tokenizer.source.vocabulary != tokenizer.target.vocabulary
    for name in MODELS:
        write_bytes(folder / name, tokenizer.files()[name])
    write_json(folder / "vocab.json", tokenizer.source.ids)
    if separate:
        write_json(folder / "target_vocab.json", tokenizer.target.ids)
    settings = {"tokenizer_class": "MarianTokenizer", "source_lang": languages[0], "target_lang": languages[1]}
    write_json(folder / "tokenizer_config.json", settings | {"separate_vocabs": separate})
