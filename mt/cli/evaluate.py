"""Score models or output files on a test set."""

import argparse
import json
from pathlib import Path
from typing import Any

from mt.cli.arguments import MODEL_HELP, add_beam_size, add_device, add_direction, add_reading, number
from mt.errors import UserError
from mt.limits import MAX_BEAM_SIZE, SWEEP


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_direction(parser)
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add = parser.add_argument_group("systems: the first is the paired test's baseline").add_argument
    add("--model", metavar="M", help=MODEL_HELP, **several)
    add("--hypotheses", type=Path, metavar="FILE", help="a system's output, one line for each sentence", **several)
    add_beam_size(parser)
    add_device(parser)

    data = parser.add_argument_group("test set (default: the model's own, else the default corpus's)")
    add = data.add_argument
    add("--data", metavar="D", help="a catalog name, a file, a folder, or the stem of two files")
    add("--references", type=Path, metavar="FILE", help="one file for each reference translation", **several)
    add("--sources", type=Path, metavar="FILE", help="the source sentences that go with --references")
    add_reading(data)

    add = parser.add_argument_group("results").add_argument
    add("--ter", action="store_true", help="also TER, which is slow")
    sizes = number(int, 1, MAX_BEAM_SIZE)
    add("--sweep", nargs="*", type=sizes, metavar="K", help="quality and speed at these beam sizes (default: 1 2 4 8)")
    add("--table", nargs="?", const="-", metavar="CSV", help="each sentence's scores, worst first: print, or save")
    add("--report", type=Path, metavar="HTML", help="save everything as one page")
    add("--json", action="store_true", help="print the unrounded scores as JSON, and nothing else")


def run(options: argparse.Namespace) -> None:
    from mt.console import Steps, say
    from mt.data.readers import ReadOptions
    from mt.evaluation import report
    from mt.evaluation.comparison import Comparison
    from mt.evaluation.testset import assemble_test_set
    from mt.files import check_output, write_bytes
    from mt.storage.lookup import default_model, find_model

    direction, table_file = options.direction, Path(options.table) if options.table not in (None, "-") else None
    inputs = [*options.hypotheses, *options.references, options.sources, options.data]
    for path in filter(None, (table_file, options.report)):
        check_output(path, inputs)
    if table_file and options.report and table_file.resolve() == options.report.resolve():
        raise UserError("--table and --report name the same file: give each its own.")
    models = options.model or ([] if options.hypotheses else [default_model(direction)])
    folders = [find_model(model, direction) for model in models]
    reading = ReadOptions(options.encoding, options.columns and tuple(options.columns))
    test = assemble_test_set(
        direction, reading, options.data, options.sources, options.references, folders, options.hypotheses
    )
    outputs = [test.read_aligned(path, options.encoding) for path in options.hypotheses]

    from mt.evaluation.metric import TranslationScores  # slow, so only once the input has proved sound

    with Steps() as steps:
        comparison = Comparison(test, options.ter, TranslationScores().compute, steps)
        for model, folder in zip(models, folders, strict=True):
            say(f"Model: {model}")
            sweep = SWEEP if options.sweep == [] else options.sweep or ()
            comparison.add_model(model, folder, options.beam_size, sweep, options.device)
        for path, lines in zip(options.hypotheses, outputs, strict=True):
            comparison.add_outputs(str(path), lines)

    show = say if options.json else print
    if options.table == "-":
        show(report.sentence_table(comparison).to_string(index=False) + "\n")
    print(json.dumps(comparison.as_json(), indent=2) if options.json else report.as_text(comparison))
    if options.table:
        show("\n".join(report.sentence_means(comparison)))
    if table_file:
        write_bytes(table_file, report.as_csv(report.sentence_table(comparison)))
    if options.report:
        write_bytes(options.report, report.as_html(comparison))
