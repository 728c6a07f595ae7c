"""Saving and loading a model folder's weights and tokenizer. Weights are stored apart from any device."""

from pathlib import Path
from typing import NamedTuple

import safetensors.torch
import torch
from torch import Tensor

from mt.data.tokenizers import Tokenizer, load_tokenizer, save_tokenizer, tokenizer_file
from mt.errors import UserError, damaged
from mt.files import write_bytes
from mt.model.transformer import Transformer
from mt.storage.info import ModelInfo

WEIGHTS = "model.safetensors"
SCALE = ".scale"  # a matrix stored as int8 has one scale for each row, under its name plus this


class Model(NamedTuple):
    info: ModelInfo
    transformer: Transformer
    tokenizer: Tokenizer


def save_model(model: Model, folder: Path, quantised: bool = False) -> None:
    """Quantised, the weights take a quarter of the space."""
    weights = {name: tensor.cpu() for name, tensor in model.transformer.state_dict().items()}
    save_tokenizer(model.tokenizer, folder)
    write_bytes(folder / WEIGHTS, safetensors.torch.save(_quantise(weights) if quantised else weights))
    model.info.write(folder)  # last, since this is what makes the folder a model


def load_model(folder: Path, device: torch.device) -> Model:
    info = ModelInfo.read(folder)
    try:
        tokenizer = load_tokenizer(folder)
        # An imported model may have rows to spare, but then its mask keeps them out of every output.
        if len(tokenizer) > info.config.vocab_size or (len(tokenizer) < info.config.vocab_size and not info.base):
            raise ValueError("the tokenizer is not the model's")
    except UserError:
        raise
    except (FileNotFoundError, RuntimeError, ValueError, TypeError) as error:
        raise damaged(tokenizer_file(folder)) from error
    try:
        with torch.random.fork_rng(devices=[]):  # loading must not move the caller's random numbers
            transformer = Transformer(info.config)
        transformer.load_state_dict(_dequantise(safetensors.torch.load((folder / WEIGHTS).read_bytes())))
    except (FileNotFoundError, safetensors.SafetensorError, RuntimeError, KeyError, TypeError) as error:
        raise damaged(folder / WEIGHTS) from error
    if not (is_finite(transformer) and transformer.output_mask[:, info.config.end_id].all()):
        raise damaged(folder / WEIGHTS)
    return Model(info, transformer.to(device).eval(), tokenizer)


def is_finite(transformer: Transformer) -> bool:
    return bool(torch.stack([weight.detach().sum() for weight in transformer.parameters()]).isfinite().all())


def _quantise(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    stored = dict(weights)
    for name, weight in weights.items():
        if weight.ndim == 2 and weight.is_floating_point():
            stored[name + SCALE] = scale = weight.abs().amax(1, keepdim=True).clamp(min=1e-12) / 127
            stored[name] = (weight / scale).round().to(torch.int8)
    return stored


def _dequantise(stored: dict[str, Tensor]) -> dict[str, Tensor]:
    return {
        name: tensor * stored[name + SCALE] if tensor.dtype == torch.int8 else tensor
        for name, tensor in stored.items()
        if not name.endswith(SCALE)
    }
