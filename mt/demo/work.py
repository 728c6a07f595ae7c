"""What the page's jobs do. This runs in the job's process, which imports no Gradio."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mt.data.catalog import find_corpus
from mt.data.readers import ReadOptions, read_lines, read_records
from mt.demo import limits
from mt.errors import UserError
from mt.evaluation.comparison import Comparison, OnProgress
from mt.evaluation.testset import TestSet
from mt.languages import Direction

if TYPE_CHECKING:
    import pandas as pd


class Evaluation(NamedTuple):
    title: str
    summary: str  # HTML
    sentences: "pd.DataFrame"
    csv: bytes
    html: bytes


def evaluate(
    report_progress: OnProgress,
    test_files: list[Path],
    output_files: list[Path],
    test: TestSet | None,
    direction: Direction,
    options: ReadOptions,
    models: dict[str, Path],
    ter: bool,
    **model_options: object,
) -> Evaluation:
    from mt.evaluation import report

    test = test or _uploaded_test_set(test_files, direction, options)
    outputs = dict(test.outputs)
    for path in output_files:
        outputs |= test.read_outputs(path)
    comparison = Comparison(test, ter, on_progress=report_progress)
    for name, lines in outputs.items():
        limits.check_rows(name, lines)
    for name, folder in models.items():
        comparison.add_model(name, folder, **model_options)  # type: ignore[arg-type]
    for name, lines in outputs.items():
        comparison.add_outputs(name, lines)
    table = report.sentence_table(comparison)
    summary, page = report.summary_html(comparison), report.as_html(comparison)
    return Evaluation(report.title(comparison), summary, table, report.as_csv(table), page)


def _uploaded_test_set(files: list[Path], direction: Direction, options: ReadOptions) -> TestSet:
    corpus = find_corpus(str(files[0]), direction)
    if len(files) != len(corpus.train[0].part):
        pair = f"test.{direction.source} and test.{direction.target}"
        raise UserError(f"Upload one file with both languages, or two named like {pair}.")
    records = limits.check_rows(corpus.name, read_records(corpus.train[0].part, direction, options))
    return TestSet.of_records(corpus.name, direction, records)


def translate_file(
    report_progress: OnProgress,
    files: list[Path],
    direction: Direction,
    folder: Path,
    beam_size: int,
    glossary: dict[str, str],
    device: str | None,
) -> bytes:
    lines = limits.check_rows(files[0].name, read_lines(files[0], direction.source))
    from mt.translator import Translator

    outputs: list[str] = []
    for output in Translator.load(direction, folder, device).stream(lines, beam_size, glossary):
        if len(outputs) % 500 == 0:
            report_progress("Translating", len(outputs), len(lines))
        outputs.append(output + "\n")
    return "".join(outputs).encode()
