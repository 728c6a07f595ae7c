"""What the page's jobs do. This runs in the job's process, which imports no Gradio."""

import io
from collections.abc import Callable
from functools import partial
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from mt.data.catalog import find_corpus
from mt.data.readers import read_records
from mt.demo import limits, render
from mt.demo.previews import ColumnChoice, read_options
from mt.demo.testsets import load_test_set
from mt.documents import is_document, lines_with_ends, translate_lines, write_translation
from mt.documents.markup import Translate
from mt.errors import UserError
from mt.evaluation.comparison import Comparison, OnProgress
from mt.evaluation.testset import TestSet
from mt.languages import Direction

if TYPE_CHECKING:
    from mt.translator import Translator

TEXTS_AT_ONCE = 100  # between two reports of progress
COLUMN_WIDTHS = {"row": "80px", "BLEU": "90px", "chrF": "90px", "system": "120px"}
TEXT_WIDTH = "190px"  # so that the scores are in view beside three texts


class Evaluation(NamedTuple):
    summary: str  # HTML, with the downloads
    table: dict[str, Any]  # the properties of the table of sentences


def evaluate(
    report_progress: OnProgress,
    test_files: list[Path],
    output_files: list[Path],
    data: str,
    direction: Direction,
    columns: ColumnChoice,
    models: dict[str, Path | str],
    ter: bool,
    **model_options: Any,
) -> Evaluation:
    """Score on the `test_files` if there are any, and otherwise on `data`."""
    report_progress("Reading the test set", 0, 0)
    test = _uploaded_test_set(test_files, direction, columns) if test_files else load_test_set(data, direction)
    outputs = list(test.outputs.items())
    for path in output_files:
        for name, lines in test.read_outputs(path).items():
            outputs.append((name, limits.check_rows(name, lines)))
    if not 1 <= len(models) + len(outputs) <= limits.SYSTEMS:
        raise UserError(f"Choose from 1 to {limits.SYSTEMS} models and outputs to score.")
    comparison = Comparison(test, ter, on_progress=report_progress)
    for name, model in models.items():
        report_progress(f"Loading {name}", 0, 0)
        comparison.add_model(name, model, **model_options)
    for name, lines in outputs:
        comparison.add_outputs(name, lines)
    report_progress("Writing the report", 0, 0)
    return _evaluation(comparison)


def _uploaded_test_set(files: list[Path], direction: Direction, columns: ColumnChoice) -> TestSet:
    corpus = find_corpus(str(files[0]), direction)
    part = corpus.train[0].part
    if len(files) != len(part):
        pair = f"test.{direction.source} and test.{direction.target}"
        raise UserError(f"Upload one file with both languages, or two named like {pair}.")
    records = read_records(part, direction, read_options(files, direction, columns))
    checked = limits.check_rows(corpus.name, records, lambda record: sum(map(len, record.texts)))
    return TestSet.of_records(corpus.name, direction, checked)


def _evaluation(comparison: Comparison) -> Evaluation:
    from mt.evaluation import report, tables

    table = tables.sentence_table(comparison)
    links = render.downloads([("sentences.csv", report.as_csv(table)), ("report.html", report.as_html(comparison))])
    heading = "Sentences, worst first"
    if len(table) > limits.ROWS:
        heading = f"The worst {limits.ROWS:,} of {len(table):,} rows (the downloads have them all)"
    summary = (
        f'<div class="summary"><h2>{escape(report.title(comparison))}</h2>{report.summary_html(comparison)}'
        f"<p>{links}</p><h3>{heading}</h3></div>"
    )
    shown = table.head(limits.ROWS).to_dict("split")
    return Evaluation(
        summary,
        {
            "value": {"headers": shown["columns"], "data": shown["data"]},
            "column_widths": [COLUMN_WIDTHS.get(column, TEXT_WIDTH) for column in table.columns],
            "visible": True,
        },
    )


def translate_file(
    report_progress: OnProgress,
    files: list[Path],
    direction: Direction,
    name: str,
    model: Path | str,
    beam_size: int,
    glossary: dict[str, str],
    column: str | None,
    encoding: str | None,
    device: str | None,
) -> str:
    """The link to the translated file, as HTML."""
    (path,) = files

    def load() -> "Translator":
        report_progress(f"Loading {name}", 0, 0)
        from mt.translator import Translator

        return Translator.load(direction, model, device)

    if is_document(path, column):
        write = partial(write_translation, path, column=column, encoding=encoding, direction=direction)
        total = _count_texts(path.name, write)
        translate = partial(load().translate, beam_size=beam_size, glossary=glossary)
        output = io.BytesIO()
        write(output, _reporting(translate, total, report_progress))
        content, suffix = output.getvalue(), path.suffix
    else:
        lines = limits.check_rows(path.name, lines_with_ends(path, encoding, direction))
        stream = partial(load().stream, beam_size=beam_size, glossary=glossary)
        report_progress("Translating", 0, 0)
        translated: list[str] = []
        for line in translate_lines(lines, stream, path):
            translated.append(line)
            if len(translated) % TEXTS_AT_ONCE == 0:
                report_progress("Translating", len(translated), len(lines))
        content, suffix = "".join(translated).encode(), ".tsv" if path.suffix.lower() == ".tsv" else ".txt"
    link = render.downloads([(f"{path.stem}.{direction.target}{suffix}", content)])
    return link + render.note(f"{path.name}, {direction}, by {name}, beam {beam_size}")


def _count_texts(name: str, write: Callable[[BinaryIO, Translate], None]) -> int:
    """A pass that translates nothing, and so refuses a broken or long document before any model is loaded."""
    texts: list[str] = []

    def collect(batch: list[str]) -> list[str]:
        texts[:] = limits.check_rows(name, texts + batch)
        return batch

    write(io.BytesIO(), collect)
    return len(texts)


def _reporting(translate: Translate, total: int, report_progress: OnProgress) -> Translate:
    done = 0

    def in_parts(texts: list[str]) -> list[str]:
        nonlocal done
        outputs: list[str] = []
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            report_progress("Translating", min(done + start, total), total)
            outputs += translate(texts[start : start + TEXTS_AT_ONCE])
        done += len(texts)
        return outputs

    return in_parts
