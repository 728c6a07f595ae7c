"""Translate a file or standard input: one line out for each line in."""

import argparse
import io
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

from mt.cli.arguments import MODEL_HELP, add_beam_size, add_device, add_direction, add_encoding
from mt.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_direction(parser)
    add = parser.add_argument
    add("--model", metavar="M", help=MODEL_HELP)
    add_beam_size(parser)
    add("--input", type=Path, metavar="FILE", help="(default: standard input, as UTF-8)")
    add("--output", type=Path, metavar="FILE", help="written as UTF-8 (default: standard output)")
    add("--glossary", type=Path, metavar="FILE", help="a table of terms and the translations that they must get")
    add_encoding(parser)
    add_device(parser)


def run(options: argparse.Namespace) -> None:
    from mt.console import progress_bar, say
    from mt.data.readers import read_lines
    from mt.files import check_output, replacing
    from mt.storage.lookup import default_model
    from mt.text.glossary import read_glossary
    from mt.translator import Translator

    direction = options.direction
    if options.output:
        check_output(options.output, [options.input, options.glossary])
    glossary = read_glossary(options.glossary, direction)
    model = options.model or default_model(direction)
    translator = Translator.load(direction, model, options.device)
    say(f"Model: {model}, on {translator.device}")
    lines = read_lines(options.input, direction.source, options.encoding) if options.input else _typed(options.encoding)
    typing = not options.input and sys.stdin.isatty()
    outputs = translator.stream(lines, options.beam_size, glossary, eager=typing)
    with replacing(options.output) if options.output else nullcontext(sys.stdout.buffer) as file:
        hidden = typing or (not options.output and sys.stdout.isatty())
        for output in progress_bar(iterable=outputs, unit=" lines", disable=hidden):
            file.write(output.encode() + b"\n")
            if hidden:
                file.flush()
        file.flush()


def _typed(encoding: str | None) -> Iterator[str]:
    stream = io.TextIOWrapper(sys.stdin.buffer, encoding or "utf-8-sig", newline="\n")
    try:
        yield from (line.rstrip("\r\n") for line in stream)
    except UnicodeError:
        raise UserError(f"Standard input is not {encoding or 'UTF-8'}: name its encoding with --encoding.") from None
    finally:
        stream.detach()
