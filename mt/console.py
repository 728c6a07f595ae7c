"""Messages and progress bars. Both go to stderr, which leaves stdout to results."""

import sys
from typing import Any

from tqdm import tqdm


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def progress_bar(**options: Any) -> tqdm:
    """A bar that appears only once the work has taken a moment, and redraws seldom when it goes to a log file."""
    defaults = {"delay": 1, "leave": False, "dynamic_ncols": True, "mininterval": 0.2 if sys.stderr.isatty() else 10}
    return tqdm(**(defaults | options))
