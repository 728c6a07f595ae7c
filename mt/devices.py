"""Choosing a device and a precision, and describing them."""

import re
import shutil
import time
import warnings
from functools import cache

import torch
from torch.torch_version import TorchVersion

from mt.console import say
from mt.errors import UserError
from mt.model.config import ModelConfig

INDEX = "https://download.pytorch.org/whl"
OLDEST_TORCH_FOR_MPS = "2.13"  # earlier ones compute our attention wrongly, and may ignore the gradients' scale


def pick_device(name: str | None = None) -> torch.device:
    """The named device, or else an NVIDIA card that this torch can use, or else the CPU."""
    name = (name or "auto").lower()
    match = re.fullmatch(r"auto|(cuda|mps|cpu)(?::([0-9]+))?", name)
    if not match:
        raise UserError(f"'{name}' is not a device: choose auto, cpu, mps, cuda or cuda:N.")
    if name == "auto":
        problems = _problems("cuda")
        if "" in problems:
            first = problems.index("")
            return torch.device(f"cuda:{first}" if first else "cuda")
        if problems:
            say(f"Using the CPU. {problems[0]}")
        return torch.device("cpu")
    problems, index = _problems(match[1]), int(match[2] or 0)
    if index >= len(problems):
        remedy = _cpu_build_remedy() if match[1] == "cuda" else ""
        raise UserError(f"There is no {name} device here. {remedy or 'Leave out --device to use what there is.'}")
    if problems[index]:
        raise UserError(problems[index])
    return torch.device(name)


def training_devices(name: str | None = None) -> list[torch.device]:
    """One device; or on a Mac the CPU and the GPU, since only timing tells which trains faster."""
    device = pick_device(name)
    if device.type != "cpu" or (name or "auto").lower() != "auto":
        return [device]
    apple = _problems("mps")
    if apple == [""]:
        return [device, torch.device("mps")]
    if problem := apple[0] if apple else _cpu_build_remedy():
        say(f"Using the CPU. {problem}")
    return [device]


def _problems(kind: str) -> list[str]:
    """For each device of this kind: why it cannot be used and what to do, or "" if it can."""
    if kind == "cpu":
        return [""]
    if kind == "mps":
        if not torch.backends.mps.is_available():
            return []
        if TorchVersion(torch.__version__) < OLDEST_TORCH_FOR_MPS:
            return [
                f"torch {torch.__version__} computes wrong results on Apple's GPU. To use it: "
                f'pip install "torch>={OLDEST_TORCH_FOR_MPS}"'
            ]
        return [""]
    with warnings.catch_warnings(record=True) as caught:  # torch warns at length, and carries on
        warnings.simplefilter("always")
        if torch.cuda.is_available():
            return [_card_problem(index) for index in range(torch.cuda.device_count())]
    complaints = [str(warning.message) for warning in caught]
    if torch.version.cuda:
        try:
            torch.cuda.init()  # it warns only once in a process, but this fails each time
        except (RuntimeError, AssertionError) as error:
            complaints.append(str(error))
    return [_driver_problem(complaint) for complaint in complaints if "too old" in complaint][:1]


def _card_problem(index: int) -> str:
    """A binary (sm_86) runs on later cards of the same generation, and source (compute_86) on all later cards."""
    builds = re.findall(r"(sm|compute)_([0-9]+)([0-9])", " ".join(torch.cuda.get_arch_list()))
    if not (torch.version.cuda and builds):  # AMD's cards have other names
        return ""
    card = torch.cuda.get_device_capability(index)
    for kind, major, minor in builds:
        if (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0]):
            return ""
    problem = f"This torch has no kernels for the {torch.cuda.get_device_name(index)} (capability {card[0]}.{card[1]})"
    if card < (5, 0):
        return f"{problem}, and nor has any other current build."
    return f"{problem}. To use the card: {_reinstall(old=card < (7, 5))}"


def _driver_problem(complaint: str) -> str:
    problem = f"The NVIDIA driver is too old for this torch's CUDA {torch.version.cuda}. To use the card, update it"
    found = re.search(r"found version ([0-9]+)", complaint)  # 12040 for a driver of CUDA 12.4
    if found and int(found[1]) < 12000:
        return f"{problem} from nvidia.com/drivers."
    return f"{problem} from nvidia.com/drivers, or: {_reinstall(old=True)}"


def _cpu_build_remedy() -> str:
    if torch.version.cuda or not shutil.which("nvidia-smi"):
        return ""
    return (
        f"This machine has an NVIDIA card, but torch is a CPU build. To use the card: {_reinstall(old=False)} "
        f"(for a GTX 10xx or older: {_reinstall(old=True)})"
    )


def _reinstall(old: bool) -> str:
    """The command that installs a CUDA build. The `old` one is for cards before Turing, and drivers for CUDA 12."""
    release, build = ("2.14.1", "cu126") if old else ("2.16.0", "cu132")  # torch 2.15 dropped cu126
    return f"pip install --force-reinstall torch=={release} --index-url {INDEX}/{build}"


def is_out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)  # MPS has no class for it


def fastest_float(device: torch.device) -> torch.dtype:
    """16 bits where the hardware multiplies in them. Emulated, they are slower than float32."""
    if device.type == "cuda":
        generation, _ = torch.cuda.get_device_capability(device)
        if generation >= 8:
            return torch.bfloat16
        # Most cards of generation 7 have tensor cores, but a GTX 16xx has none, and nothing but its speed shows that.
        if generation == 7 and _product_seconds(device, torch.float16) < 0.75 * _product_seconds(device, torch.float32):
            return torch.float16
        return torch.float32
    native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    fast = device.type == "cpu" and native and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return torch.bfloat16 if fast else torch.float32


@cache
def _product_seconds(device: torch.device, precision: torch.dtype) -> float:
    """The best of a few timings of a matrix product like a feed-forward layer's."""
    states = torch.ones(8192, 512, device=device, dtype=precision)
    weight = torch.ones(2048, 512, device=device, dtype=precision)
    timings = []
    for _ in range(5):
        began = time.perf_counter()
        torch.nn.functional.linear(states, weight)
        torch.cuda.synchronize(device)
        timings.append(time.perf_counter() - began)
    return min(timings)


def tokens_that_fit(config: ModelConfig, device: torch.device) -> int:
    """How many tokens to take through training at once.

    Some drivers swap to the host's memory and crawl, in place of failing, so this does not wait to run out.
    """
    if device.type != "cuda":
        return 1024 if device.type == "cpu" else 8192
    free, _ = torch.cuda.mem_get_info(device)
    allowed = (
        torch.cuda.get_per_process_memory_fraction(device.index) * torch.cuda.get_device_properties(device).total_memory
    )
    return max(256, int(0.6 * min(free, allowed - torch.cuda.memory_reserved(device))) // bytes_for_a_token(config))


def bytes_for_a_token(config: ModelConfig) -> int:
    """What a pass in 16 bits keeps for a source and a target token together, with the loss's work on the logits."""
    shape = config.architecture
    layers = shape.encoder_layers * 48 + shape.decoder_layers * 80
    return (
        layers * shape.width
        + 4 * shape.feed_forward * (shape.encoder_layers + shape.decoder_layers)
        + 18 * config.vocab_size
    )


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        return f"{card.name} ({card.total_memory / 2**30:.1f} GiB)"
    if device.type == "mps":
        return f"Apple GPU ({torch.mps.recommended_max_memory() / 2**30:.1f} GiB)"
    threads = torch.get_num_threads()
    return f"CPU ({threads} threads)" if threads > 1 else "CPU (1 thread)"


def release_memory(device: torch.device) -> None:
    """Hand back what torch's pool holds unused, so that it counts as free."""
    if device.type == "cuda":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats(device)
    elif device.type == "mps":
        torch.mps.empty_cache()


def peak_memory(device: torch.device) -> float | None:
    """The most GPU memory used so far, in GiB. MPS keeps no peak, but its pool does not shrink."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 2**30
    return torch.mps.driver_allocated_memory() / 2**30 if device.type == "mps" else None
