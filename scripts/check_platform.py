"""Say why the requirements cannot be installed here, before pip fails on them. This must run on any Python 3."""

import platform
import re
import sys
import sysconfig

OLDEST_PYTHON, NEWEST_PYTHON = (3, 12), (3, 14)
OLDEST_MACOS, OLDEST_GLIBC = (14, 0), (2, 28)


def _version(text: str) -> tuple:
    return tuple(int(number) for number in re.findall(r"\d+", text + ".0")[:2])


def problem() -> str:
    """What torch has no wheels for, with the remedy; or nothing."""
    system, machine = platform.system(), platform.machine().lower()
    elsewhere = "use another machine, or notebooks/train.ipynb on Colab or Kaggle."
    if system == "Darwin" and machine != "arm64":
        return "torch has no build for Intel Macs. On Apple silicon, use an arm64 Python; otherwise " + elsewhere
    if system == "Darwin" and _version(platform.mac_ver()[0]) < OLDEST_MACOS:
        return "torch needs macOS 14 or later: upgrade, or " + elsewhere
    if system == "Windows" and sysconfig.get_platform() != "win-amd64":
        return "On Windows, torch needs a 64-bit x86 Python: install that build."
    if system not in ("Darwin", "Windows"):
        library, version = platform.libc_ver()
        is_new_glibc = library == "glibc" and _version(version) >= OLDEST_GLIBC
        if system != "Linux" or machine not in ("x86_64", "aarch64") or not is_new_glibc:
            return "torch needs Linux on x86-64 or arm64, with glibc 2.28 or later: " + elsewhere
    if not OLDEST_PYTHON <= sys.version_info[:2] <= NEWEST_PYTHON:
        return (
            "Python 3.12 to 3.14 is needed, not "
            + platform.python_version()
            + ": delete any .venv, and name one, as in make PYTHON=python3.14."
        )
    return ""


if __name__ == "__main__" and problem():
    sys.exit("Error: " + problem())
