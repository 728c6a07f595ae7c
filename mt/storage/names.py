"""Our weights under the names that transformers' Marian and Pegasus share."""

from torch import Tensor

from mt.model.transformer import Transformer

TABLES = ("model.encoder.embed_tokens.weight", "model.decoder.embed_tokens.weight", "lm_head.weight")
BIAS = "final_logits_bias"
_IN_A_LAYER = {  # where we fuse projections, theirs are stacked in this order
    "self_attention.layer.query_key_value": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "self_attention.layer.output": ["self_attn.out_proj"],
    "self_attention.norm": ["self_attn_layer_norm"],
    "cross_attention.layer.query": ["encoder_attn.q_proj"],
    "cross_attention.layer.key_value": ["encoder_attn.k_proj", "encoder_attn.v_proj"],
    "cross_attention.layer.output": ["encoder_attn.out_proj"],
    "cross_attention.norm": ["encoder_attn_layer_norm"],
    "feed_forward.layer.0": ["fc1"],
    "feed_forward.layer.2": ["fc2"],
    "feed_forward.norm": ["final_layer_norm"],
}


def named_as_in_transformers(transformer: Transformer) -> dict[str, Tensor]:
    """Views of the weights: read them to export, or copy into them to import."""
    views = {name: table.detach() for name, table in zip(TABLES, transformer.tables, strict=True)}
    views[BIAS] = transformer.output_bias[None]
    for name, weight in transformer.named_parameters():
        stack, *middle, kind = name.split(".")
        if stack in ("encoder", "decoder"):
            parts = _IN_A_LAYER[".".join(middle[1:])]
            for part, rows in zip(parts, weight.detach().chunk(len(parts)), strict=True):
                views[f"model.{stack}.layers.{middle[0]}.{part}.{kind}"] = rows
        elif stack.endswith("_norm"):
            views[f"model.{stack.removesuffix('_norm')}.layer_norm.{kind}"] = weight.detach()
    return views
