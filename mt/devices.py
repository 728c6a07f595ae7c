"""Choosing a device and a precision, and describing them."""

import re
import shutil

import torch

from mt.errors import UserError
from mt.kernels.processor import vnni_lanes
from mt.model.config import ModelConfig


def pick_device(name: str | None = None) -> torch.device:
    """The named device, or else the first there is of CUDA, Apple's MPS and the CPU."""
    counts = {"cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0}
    counts |= {"mps": int(torch.backends.mps.is_available()), "cpu": 1}
    name = (name or "auto").lower()
    if name == "auto":
        return torch.device(next(kind for kind, count in counts.items() if count))
    match = re.fullmatch(r"(cuda|mps|cpu)(?::([0-9]+))?", name)
    if not match:
        raise UserError(f"'{name}' is not a device: choose auto, cpu, mps, cuda or cuda:N.")
    if int(match[2] or 0) >= counts[match[1]]:
        raise UserError(
            f"There is no {name} device here. {cuda_remedy() or 'Leave out --device to use what there is.'}"
        )
    return torch.device(name)


def is_out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)  # MPS has no class for it


def cuda_remedy() -> str:
    """What to do when the machine has an NVIDIA card that this torch cannot use; otherwise nothing."""
    if torch.version.cuda or not shutil.which("nvidia-smi"):
        return ""
    release = torch.__version__.partition("+")[0]
    return (
        "This machine has an NVIDIA card, but torch is a CPU build. To use the card: "
        f"pip install --force-reinstall torch=={release} --index-url https://download.pytorch.org/whl/cu130"
    )


def fastest_float(device: torch.device) -> torch.dtype:
    """16 bits where the hardware multiplies in them. Emulated, they are slower than float32."""
    if device.type == "cuda":
        generation, _ = torch.cuda.get_device_capability(device)
        return torch.bfloat16 if generation >= 8 else torch.float16 if generation == 7 else torch.float32
    native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    fast = device.type == "cpu" and native and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return torch.bfloat16 if fast else torch.float32


def training_precision(device: torch.device, name: str | None = None) -> torch.dtype:
    """The precision of the model's matrix products: the named one, or else the fastest."""
    has_int8 = device.type == "cpu" and vnni_lanes() > 0
    if name == "int8" and not has_int8:
        raise UserError("Training in int8 needs an x86 CPU with VNNI: choose another --precision.")
    return getattr(torch, name) if name else torch.int8 if has_int8 else fastest_float(device)


def tokens_that_fit(config: ModelConfig, device: torch.device) -> int:
    """How many tokens to take through training at once.

    Some drivers swap to the host's memory and crawl, in place of failing, so this does not wait to run out.
    """
    if device.type != "cuda":
        return 2048 if device.type == "cpu" else 8192
    free, _ = torch.cuda.mem_get_info(device)
    allowed = (
        torch.cuda.get_per_process_memory_fraction(device.index) * torch.cuda.get_device_properties(device).total_memory
    )
    return max(256, int(0.6 * min(free, allowed - torch.cuda.memory_reserved(device))) // bytes_for_a_token(config))


def bytes_for_a_token(config: ModelConfig) -> int:
    """What a pass in 16 bits keeps for a source and a target token together, with the loss's work on the logits."""
    shape = config.architecture
    layers = shape.encoder_layers * 36 + shape.decoder_layers * 60
    return (
        layers * shape.width
        + 4 * shape.feed_forward * (shape.encoder_layers + shape.decoder_layers)
        + 12 * config.vocab_size
    )


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        return f"{card.name} ({card.total_memory / 2**30:.1f} GiB)"
    if device.type == "mps":
        return f"Apple GPU ({torch.mps.recommended_max_memory() / 2**30:.1f} GiB)"
    threads = torch.get_num_threads()
    return f"CPU ({threads} thread{'s' * (threads > 1)})"


def peak_memory(device: torch.device) -> float | None:
    """The most GPU memory used so far, in GiB. MPS keeps no peak, but its pool does not shrink."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 2**30
    return torch.mps.driver_allocated_memory() / 2**30 if device.type == "mps" else None
