"""Arguments that several commands share, and the checks of their values."""

import argparse
import os
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from mt import checks
from mt.errors import UserError
from mt.languages import Direction
from mt.limits import MAX_BEAM_SIZE

MODEL_HELP = "a folder, bundled, or a Hugging Face name (default: the newest finished run, else bundled)"
SCRIPTS = {"demo": "app.py", "train": "train.py", "evaluate": "evaluate.py"}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"Error: {message.rstrip('.')}. See {self.prog} --help.\n")


def _argument_type(check: checks.Check) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            return check(text)
        except UserError as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    return parse


def number(kind: type, lowest: float, highest: float = checks.UNBOUNDED) -> Callable[[str], float]:
    """An argument type for an int or a float in this range."""
    return _argument_type(checks.number(kind, lowest, highest))


_direction = _argument_type(Direction.parse)
_encoding = _argument_type(checks.encoding)


def add_direction(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--direction", type=_direction, required=True, help="source and target language, such as zh-en")


def add_device(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--device", help="cpu, mps, cuda or cuda:N (default: the fastest there is)")


def add_beam_size(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--beam-size", type=number(int, 1, MAX_BEAM_SIZE), default=4, metavar="K", help="1 is greedy (default: 4)"
    )


def add_encoding(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--encoding", type=_encoding, help="the files' encoding (default: detected)")


def add_reading(parser: argparse._ActionsContainer) -> None:
    add_encoding(parser)
    parser.add_argument(
        "--columns",
        nargs=2,
        metavar=("A", "B"),
        help="the order of the languages in a file with no header (en de); or the source and target columns, "
        "by name or number",
    )


def command_line(command: str, *arguments: object) -> str:
    """A command for the user to paste, in the style that they started this one."""
    started = Path(sys.argv[0])
    if started.name in SCRIPTS.values():
        program = ["python", str(started.with_name(SCRIPTS[command]))]
    else:
        program = ["transformer-mt", command] if started.stem == "transformer-mt" else ["python", "-m", "mt", command]
    words = [*program, *map(str, arguments)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
