"""Saving and loading a model folder's weights and tokenizer. Weights are stored apart from any device."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import safetensors.torch
import torch
from torch import Tensor

from mt.data.tokenizers import Tokenizer, load_tokenizer, save_tokenizer, tokenizer_file
from mt.errors import UserError, damaged
from mt.files import write_bytes
from mt.model.transformer import Transformer
from mt.storage.info import CONFIG, ModelInfo

WEIGHTS = "model.safetensors"
MOMENTS = "moments.safetensors"
FINGERPRINTS = "fingerprints"  # the key in the weights' metadata
SCALE = ".scale"  # a matrix stored as int8 has one scale for each row, under its name plus this


class Model(NamedTuple):
    info: ModelInfo
    transformer: Transformer
    tokenizer: Tokenizer
    moments: Tensor | None = None  # of the decoder's states in each direction, for mt/search/preview.py


def save_model(model: Model, folder: Path, quantised: bool = False) -> None:
    """Quantised, the weights take a quarter of the space.

    The weights and config.json both get fingerprints, by which a file from another model is refused. That of the
    weights covers what they were made for, not their values: a run replaces them while others read its folder.
    """
    weights = {name: tensor.cpu() for name, tensor in model.transformer.state_dict().items()}
    save_tokenizer(model.tokenizer, folder)
    info, tokenizer = model.info, _tokenizer_fingerprint(model.tokenizer, folder)
    made_for = f"{tokenizer} {info.directions} {info.config}"
    info.fingerprints = {"tokenizer": tokenizer, "weights": _fingerprint(made_for.encode())}
    content = safetensors.torch.save(
        _quantise(weights) if quantised else weights, metadata={FINGERPRINTS: json.dumps(info.fingerprints)}
    )
    write_bytes(folder / WEIGHTS, content)
    info.write(folder)  # last, since this is what makes the folder a model


def save_moments(model: Model, folder: Path) -> None:
    """They are stored under the hash of the folder's weights, and so are not loaded with any later ones."""
    if model.moments is not None:
        content = safetensors.torch.save({_fingerprint((folder / WEIGHTS).read_bytes()): model.moments})
        write_bytes(folder / MOMENTS, content)


def _load_moments(folder: Path, weights: bytes) -> Tensor | None:
    """Search only runs slower without them, so those that are missing, damaged or another model's are passed over."""
    with suppress(OSError, safetensors.SafetensorError):
        moments = safetensors.torch.load((folder / MOMENTS).read_bytes()).get(_fingerprint(weights))
        if moments is not None and moments.isfinite().all():
            return moments
    return None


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
        content = (folder / WEIGHTS).read_bytes()
        with torch.random.fork_rng(devices=[]):  # loading must not move the caller's random numbers
            transformer = Transformer(info.config)
        weights = _dequantise(safetensors.torch.load(content))
        if other_names := sorted(weights.keys() ^ transformer.state_dict().keys()):
            raise UserError(
                f"{folder / WEIGHTS} is from another model than mt/model now builds (only one has {other_names[0]}): "
                "use the code that trained it, or copy the folder again."
            )
        transformer.load_state_dict(weights)
    except (FileNotFoundError, safetensors.SafetensorError, RuntimeError, KeyError, TypeError) as error:
        raise damaged(folder / WEIGHTS) from error
    if not (is_finite(transformer) and transformer.output_mask[:, info.config.end_id].all()):
        raise damaged(folder / WEIGHTS)
    _check_fingerprints(folder, info.fingerprints, _tokenizer_fingerprint(tokenizer, folder), content)
    return Model(info, transformer.to(device).eval(), tokenizer, _load_moments(folder, content))


def _check_fingerprints(folder: Path, in_config: dict[str, str], tokenizer: str, weights: bytes) -> None:
    """Folders stored without fingerprints pass."""
    header_size = int.from_bytes(weights[:8], "little")  # safetensors gives the metadata of paths only
    metadata = json.loads(weights[8 : 8 + header_size]).get("__metadata__") or {}
    in_weights = json.loads(metadata.get(FINGERPRINTS, "{}"))
    if not in_config:
        if in_weights and in_weights["tokenizer"] != tokenizer:
            raise damaged(folder / WEIGHTS)
    elif in_config.get("tokenizer") != tokenizer:
        raise damaged(folder / CONFIG if in_weights.get("tokenizer") == tokenizer else tokenizer_file(folder))
    elif in_config.get("weights") != in_weights.get("weights"):
        raise damaged(folder / WEIGHTS)


def _tokenizer_fingerprint(tokenizer: Tokenizer, folder: Path) -> str:
    return _fingerprint(b"".join((folder / name).read_bytes() for name in sorted(tokenizer.files())))


def _fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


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
