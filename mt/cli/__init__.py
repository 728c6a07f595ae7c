"""The command line. Each command's module imports what is slow only once its arguments are read."""

import argparse
import io
import sys
from collections.abc import Sequence

from mt.cli import demo, evaluate, export, train, translate
from mt.cli.arguments import Parser
from mt.errors import UserError

COMMANDS = {"demo": demo, "train": train, "evaluate": evaluate, "translate": translate, "export": export}


def main(arguments: Sequence[str] | None = None, command: str | None = None) -> int:
    """Run `transformer-mt COMMAND ...`, or the one `command` that a top-level script stands for."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a GBK or Western console cannot show every character
            stream.reconfigure(errors="backslashreplace")
    options = _parser(command).parse_args(arguments)
    try:
        return vars(options).pop("run")(options) or 0
    except BrokenPipeError:  # as after `| head`: nobody is left to tell
        sys.stdout = None
        return 1
    except (UserError, OSError) as error:
        cause = f"{error.filename}: {error.strerror}." if isinstance(error, OSError) and error.filename else error
        print("Error:", cause, *getattr(error, "__notes__", []), file=sys.stderr)
        return 1
    except RuntimeError as error:
        from mt.devices import is_out_of_memory

        if not is_out_of_memory(error):
            raise
        print("Error: The GPU is out of memory: free some, or use a smaller model or --device cpu.", file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        print("Interrupted.", *getattr(interrupt, "__notes__", []), file=sys.stderr)
        return 130


def _parser(command: str | None) -> argparse.ArgumentParser:
    if command:
        parser = Parser(description=COMMANDS[command].__doc__)
        parsers = {command: parser}
    else:
        parser = Parser(prog="transformer-mt", description="Train, score and show a Transformer translator.")
        add = parser.add_subparsers(required=True, metavar="COMMAND").add_parser
        parsers = {
            name: add(name, help=module.__doc__, description=module.__doc__) for name, module in COMMANDS.items()
        }
    for name, command_parser in parsers.items():
        COMMANDS[name].add_arguments(command_parser)
        command_parser.set_defaults(run=COMMANDS[name].run)
    return parser
