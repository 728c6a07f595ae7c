"""Train a translator."""

import argparse

from mt.checks import true_or_false
from mt.cli.arguments import add_device, add_direction, add_reading, command_line
from mt.console import say
from mt.training import Stopped, train
from mt.training.options import DATA, LENGTH, MODEL, RECIPE, RUN, Option, flag


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Defaults that are not stated follow from the corpus and the device, and are saved in run.json."
    add_direction(parser)
    _add(parser, RUN)
    add_device(parser)
    data = parser.add_argument_group("data")
    _add(data, DATA)
    add_reading(data)
    _add(parser.add_argument_group("length of the run: whichever limit comes first"), LENGTH)
    _add(parser.add_argument_group("model"), MODEL)
    _add(parser.add_argument_group("recipe"), RECIPE)


def _add(group: argparse._ActionsContainer, options: dict[str, Option]) -> None:
    """The values stay text here: `train` checks them."""
    for name, option in options.items():
        if option.check is true_or_false:
            group.add_argument(flag(name), action="store_true", help=option.help)
        else:
            action = "extend" if name in ("data", "exclude") else "store"
            count = None if option.count == 1 else option.count
            group.add_argument(flag(name), action=action, nargs=count, metavar=option.metavar, help=option.help)


def run(options: argparse.Namespace) -> int:
    direction = options.direction
    try:
        folder = train(**vars(options))
    except Stopped as stop:
        if stop.folder:
            processes = ["--processes", options.processes] if options.processes else []
            resume = command_line("train", "--direction", direction, "--output", stop.folder, "--resume", *processes)
            say(f"To continue: {resume}")
        return 128 + stop.signal
    if options.prepare_only:
        print(folder)
    elif folder:
        test = [] if (folder / "test.jsonl").exists() else ["--data", "YOUR_TEST_SET"]
        say(f"To score it: {command_line('evaluate', '--direction', direction, '--model', folder, *test)}")
        say(f"To try it:   {command_line('demo', '--model', folder)}")
    return 0
