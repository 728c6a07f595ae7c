"""Translate plain text, one line out for each line in; or a document, whose structure is kept."""

import argparse
import io
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from mt.cli.arguments import MODEL_HELP, add_beam_size, add_device, add_direction, add_encoding
from mt.errors import UserError

if TYPE_CHECKING:
    from mt.text.glossary import Glossary
    from mt.translator import Translator

TEXTS_AT_ONCE = 2000  # enough to fill batches, and few enough to show progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_direction(parser)
    add = parser.add_argument
    add("--model", metavar="M", help=MODEL_HELP)
    add_beam_size(parser)
    add(
        "--input",
        type=Path,
        metavar="FILE",
        help="plain text, or .srt .vtt .md .html .docx .po .json .csv .xlsx (default: standard input, as UTF-8)",
    )
    add("--column", metavar="NAME", help="the name or number of a table's column, to translate into a new one")
    add("--output", type=Path, metavar="FILE", help="written as UTF-8 (default: standard output)")
    add("--glossary", type=Path, metavar="FILE", help="a table of terms and the translations that they must get")
    add("--exact", action="store_true", help="plain torch in float32, with no pruning: many times slower")
    add_encoding(parser)
    add_device(parser)


def run(options: argparse.Namespace) -> None:
    from mt.console import say
    from mt.documents import BINARY_EXTENSIONS, is_document
    from mt.files import check_output, replacing
    from mt.storage.lookup import default_model
    from mt.text.glossary import read_glossary

    if options.output:
        check_output(options.output, [options.input or "/dev/stdin", options.glossary])
    if options.column and not options.input:
        raise UserError("--column needs a table: name its file with --input.")
    document = options.input and is_document(options.input, options.column)
    if document and not options.output and options.input.suffix.lower() in BINARY_EXTENSIONS:
        raise UserError(f"The translation of {options.input.name} is no text to print: name a file with --output.")
    glossary = read_glossary(options.glossary, options.direction)

    from mt.translator import Translator  # only now, so that a mistake is reported without waiting for torch

    model = options.model or default_model(options.direction)
    translator = Translator.load(options.direction, model, options.device, options.exact)
    if options.output:
        check_output(options.output, [translator.folder or model])
    say(f"Model: {model}, on {translator.device}")
    with replacing(options.output) if options.output else nullcontext(sys.stdout.buffer) as file:
        write = _write_document if document else _write_lines
        write(options, translator, glossary, file)
        file.flush()


def _write_document(
    options: argparse.Namespace, translator: "Translator", glossary: "Glossary", file: BinaryIO
) -> None:
    from mt.console import progress_bar
    from mt.documents import write_translation

    def translate(texts: list[str]) -> list[str]:
        outputs = []
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            batch = texts[start : start + TEXTS_AT_ONCE]
            outputs += translator.translate(batch, options.beam_size, glossary)
            bar.update(len(batch))
        return outputs

    with progress_bar(unit=" texts", disable=file.isatty()) as bar:
        write_translation(options.input, file, translate, options.column, options.encoding, options.direction)


def _write_lines(options: argparse.Namespace, translator: "Translator", glossary: "Glossary", file: BinaryIO) -> None:
    from mt.console import progress_bar
    from mt.documents import lines_with_ends, translate_lines

    if options.input:
        source = lines_with_ends(options.input, options.encoding, options.direction)
    else:
        source = _typed(options.encoding)
    typing = not options.input and sys.stdin.isatty()
    stream = partial(translator.stream, beam_size=options.beam_size, glossary=glossary, eager=typing)
    watched = typing or file.isatty()
    for line in progress_bar(iterable=translate_lines(source, stream, options.input), unit=" lines", disable=watched):
        file.write(line.encode())
        if watched:
            file.flush()


def _typed(encoding: str | None) -> Iterator[str]:
    stream = io.TextIOWrapper(sys.stdin.buffer, encoding or "utf-8-sig", newline="\n")
    try:
        yield from iter(stream.readline, "")
    except UnicodeError:
        raise UserError(f"Standard input is not {encoding or 'UTF-8'}: name its encoding with --encoding.") from None
    finally:
        stream.detach()
