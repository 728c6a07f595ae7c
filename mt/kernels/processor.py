"""What this processor can do."""

import ctypes
import os
import platform
from functools import cache


@cache
def dot_product_instruction() -> str | None:
    """The best that it has for 8-bit products, by LLVM's name for the feature."""
    from numba.core.registry import cpu_target
    from numpy._core._multiarray_umath import __cpu_features__

    if __cpu_features__.get("ASIMDDP"):  # on Arm, LLVM does not list this among the processor's features
        return "dotprod"
    features = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
    choices = ["avx512vnni", "avxvnni", "avx2"]
    limit = os.getenv("ONEDNN_MAX_CPU_ISA", "").upper()  # torch heeds it too
    if limit in ("AVX2", "AVX512_CORE"):
        choices = ["avx2"]
    elif limit in ("SSE41", "AVX"):
        choices = []
    return next((name for name in choices if f"+{name}" in features), None)


@cache
def keep_freed_memory() -> None:
    """glibc hands large freed blocks back to the system, and the next training step then pays for every page again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, size in ((trim_threshold, 2**30), (top_pad, 2**26), (mmap_threshold, 2**25)):
            ctypes.CDLL(None).mallopt(option, size)
