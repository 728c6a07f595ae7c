"""The first rows of an uploaded test set, and which of its columns will be read."""

from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from mt.data.readers import Preview, ReadOptions, preview, read_lines
from mt.demo import render
from mt.errors import UserError
from mt.languages import Direction

ROWS_SHOWN = 5
COLUMNS_SHOWN = 50


class ColumnChoice(NamedTuple):
    """The visitor's choices. A column goes by its number from 1, and "" leaves it to be detected."""

    source: str
    reference: str
    has_header: bool  # for a first row that was not recognised as one
    encoding: str | None


class UploadPreview(NamedTuple):
    html: str
    column_labels: dict[str, str]  # by the column's number; empty if there is nothing to choose
    may_have_header: bool


def read_options(files: list[Path], direction: Direction, choice: ColumnChoice) -> ReadOptions:
    options = ReadOptions(choice.encoding)
    if len(files) > 1 or not (choice.source or choice.reference or choice.has_header):
        return options
    detected = preview(files[0], direction, options)
    source, reference = _chosen_columns(detected, choice)
    if source is None or reference is None:
        raise UserError(f"Choose both the source column and the reference column of {files[0].name}.")
    if source == reference:
        raise UserError("The source and the reference must be in different columns: choose another.")
    if choice.has_header and not detected.has_header:
        return replace(options, columns=(detected.rows[0][source], detected.rows[0][reference]))
    return replace(options, columns=(str(source + 1), str(reference + 1)))


def _chosen_columns(detected: Preview, choice: ColumnChoice) -> tuple[int | None, int | None]:
    """Counted from 0. Of two columns, choosing one settles the other."""
    numbers = {str(column + 1): column for column in range(len(detected.names))}
    source, reference = numbers.get(choice.source), numbers.get(choice.reference)
    if len(numbers) == 2 and source is not None and reference is None:
        return source, 1 - source
    if len(numbers) == 2 and reference is not None and source is None:
        return 1 - reference, reference
    if layout := detected.layout:
        columns = {name: column for column, name in enumerate(detected.names)}
        source = columns.get(layout.source) if source is None else source
        reference = columns.get(layout.references[0]) if reference is None else reference
    return source, reference


def preview_upload(files: tuple[Path, ...], direction: Direction, choice: ColumnChoice) -> UploadPreview:
    if len(files) > 1:
        language = direction.source if direction.target == "en" else direction.target  # every encoding holds English
        columns = [list(islice(read_lines(file, language, choice.encoding), ROWS_SHOWN)) for file in files]
        rows = [list(row) for row in zip_longest(*columns, fillvalue="")]
        return UploadPreview(render.first_rows([file.name for file in files], rows, []), {}, False)
    detected = preview(files[0], direction, ReadOptions(choice.encoding), ROWS_SHOWN)
    if len(detected.names) < 2:
        raise UserError(f"{files[0].name} has one column: upload a table with both languages, or a file for each.")
    names, rows = detected.names[:COLUMNS_SHOWN], [row[:COLUMNS_SHOWN] for row in detected.rows]
    if choice.has_header and not detected.has_header:
        names, rows = rows[0], rows[1:]
    has_names = detected.has_header or choice.has_header
    labels = {str(number): name if has_names else f"Column {number}" for number, name in enumerate(names, 1)}
    headings, used = list(labels.values()), []
    for role, column in zip(("source", "reference"), _chosen_columns(detected, choice), strict=True):
        if column is not None and column < len(headings):
            headings[column] += f" ({role})"
            used.append(column)
    has_columns = not detected.layout or detected.layout.has_columns
    is_settled = len(set(used)) == 2 or not has_columns
    hint = "" if is_settled else render.note("Choose the source column and the reference column.", "hint")
    html = hint + render.first_rows(headings, rows, used)
    return UploadPreview(html, labels if has_columns else {}, has_columns and not detected.has_header)
