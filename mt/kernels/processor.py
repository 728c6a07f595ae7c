"""What this processor can do."""

import ctypes
import os
import platform
from functools import cache


def vnni_lanes() -> int:
    """How many 32-bit lanes its instruction for 8-bit products has; 0 if there is none."""
    if os.getenv("ONEDNN_MAX_CPU_ISA", "").upper() in ("SSE41", "AVX", "AVX2", "AVX512_CORE"):  # torch heeds it too
        return 0
    from numba.core.registry import cpu_target

    features = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
    return 16 if "+avx512vnni" in features else 8 if "+avxvnni" in features else 0


@cache
def keep_freed_memory() -> None:
    """glibc hands large freed blocks back to the system, and the next step then pays for every page again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, size in ((trim_threshold, 2**30), (top_pad, 2**26), (mmap_threshold, 2**25)):
            ctypes.CDLL(None).mallopt(option, size)
