"""Messages and progress bars. Both go to stderr, which leaves stdout to results."""

import sys
from typing import Any

from tqdm import tqdm


def _in_notebook() -> bool:
    return "ipykernel" in sys.modules  # Jupyter, Colab, Kaggle and VS Code all run their cells in it


def say(message: str) -> None:
    if sys.stderr.isatty() or _in_notebook():
        tqdm.write(message, file=sys.stderr)  # above any bar
    else:
        print(message, file=sys.stderr)


class _LoggedBar(tqdm):
    """For a log file, where nothing can be redrawn: a whole line each time."""

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg != "":
            say(str(self))


def progress_bar(**options: Any) -> tqdm:
    if sys.stderr.isatty():
        return tqdm(leave=False, dynamic_ncols=True, **options)
    if _in_notebook():  # a cell redraws a line of text too, and so needs no widgets
        return tqdm(**{"leave": False, "ncols": 100, "mininterval": 0.5} | options)
    return _LoggedBar(**{"leave": False, "delay": 2, "mininterval": 10} | options)


class Steps:
    """A progress bar for work that reports what it is doing and how far it has come."""

    def __init__(self) -> None:
        self.bar = progress_bar(disable=True)

    def __enter__(self) -> "Steps":
        return self

    def __exit__(self, *error: object) -> None:
        self.bar.close()

    def __call__(self, what: str, done: int, total: int) -> None:
        if not done:
            self.bar.close()
            self.bar = progress_bar(desc=what, total=total)
        self.bar.update(done - self.bar.n)
