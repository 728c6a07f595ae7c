"""Score models or output files on a test set."""

import argparse
import json
from pathlib import Path
from typing import Any

from mt.cli.arguments import MODEL_HELP, add_beam_size, add_device, add_direction, add_reading, number
from mt.limits import MAX_BEAM_SIZE, SWEEP


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_direction(parser)
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add = parser.add_argument_group("systems: the first is the paired test's baseline").add_argument
    add("--model", dest="models", metavar="M", help=MODEL_HELP, **several)
    add("--hypotheses", type=Path, metavar="FILE", help="a system's output, one line for each sentence", **several)

    decoding = parser.add_argument_group("how the models translate")
    add = decoding.add_argument
    add_beam_size(decoding)
    penalty = "a hypothesis scores its log-probability over its length to this power (default: 1)"
    add("--length-penalty", type=number(float, 0, 5), default=1.0, metavar="A", help=penalty)
    add("--raw", action="store_true", help="the bare model: no sentence splitting, protected spans or typography")
    add("--exact", action="store_true", help="plain torch in float32, with no kernels and no pruning")
    add_device(decoding)

    data = parser.add_argument_group("test set (default: the model's own, else the default corpus's)")
    add = data.add_argument
    add("--data", metavar="D", help="a catalog name, a file, a folder, or the stem of two files")
    add("--references", type=Path, metavar="FILE", help="one file for each reference translation", **several)
    add("--sources", type=Path, metavar="FILE", help="the source sentences that go with --references")
    add_reading(data)
    add("--no-clean", dest="clean", action="store_false", help="score the text as it is, and only note its faults")

    add = parser.add_argument_group("results").add_argument
    add("--ter", action="store_true", help="also TER, which is slow")
    sizes = number(int, 1, MAX_BEAM_SIZE)
    add("--sweep", nargs="*", type=sizes, metavar="K", help="quality and speed at these beam sizes (default: 1 2 4 8)")
    add("--table", nargs="?", const="-", metavar="CSV", help="each sentence's scores, worst first: print, or save")
    add("--report", type=Path, metavar="HTML", help="save everything as one page")
    add(
        "--save",
        type=Path,
        metavar="FILE",
        help="the scores as .csv or .tex; their plot as .svg, .pdf or .png",
        **several,
    )
    add("--separate-seeds", dest="merge_seeds", action="store_false", help="a row for each run, whatever its seed")
    add("--json", action="store_true", help="print the unrounded scores as JSON, and nothing else")


def run(options: argparse.Namespace) -> None:
    from mt.console import say
    from mt.evaluation import report
    from mt.evaluation.scoring import Request, compare, save_results
    from mt.evaluation.tables import sentence_table

    given = dict(vars(options))
    del given["json"]
    given["sweep"] = SWEEP if options.sweep == [] else options.sweep
    given["table"] = None if options.table == "-" else options.table
    request = Request(**given)
    comparison = compare(request, _score_through_evaluate)

    show = say if options.json else print
    if options.table == "-":
        show(sentence_table(comparison).to_string(index=False) + "\n")
    print(json.dumps(report.as_json(comparison), indent=2) if options.json else report.as_text(comparison))
    if options.table:
        show("\n".join(report.sentence_means(comparison)))
    save_results(comparison, request)


def _score_through_evaluate(**arguments: Any) -> dict[str, Any]:
    from mt.evaluation.metric import TranslationScores  # slow, so only once the input has proved sound

    return TranslationScores().compute(**arguments)
