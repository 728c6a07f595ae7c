"""Choosing a device and a precision, and describing them."""

import re
import shutil

import torch

from mt.errors import UserError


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


def training_precision(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies in it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        fast = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
        fast = device.type == "cpu" and native and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return torch.bfloat16 if fast else torch.float32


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
