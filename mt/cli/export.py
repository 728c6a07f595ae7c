"""Write one direction of a model for transformers or CTranslate2."""

import argparse
from pathlib import Path

from mt.cli.arguments import MODEL_HELP, add_direction


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_direction(parser)
    parser.add_argument("--model", metavar="M", help=MODEL_HELP)
    parser.add_argument("--format", choices=["transformers", "ctranslate2"], required=True)
    parser.add_argument("--output", type=Path, metavar="DIR", required=True, help="a new folder")


def run(options: argparse.Namespace) -> None:
    from mt.console import say
    from mt.storage.export import export
    from mt.storage.lookup import default_model, find_model

    model = options.model or default_model(options.direction)
    folder = find_model(model, options.direction, ours=True)
    say(f"Model: {model}")
    export(folder, options.direction, options.format, options.output)
    say(f"Wrote {options.output}. Its README.md shows how to use it.")
