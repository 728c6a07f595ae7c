"""CSV and TSV files, in constant memory. Each row is copied as it is spelt, with one more cell at its end."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from mt.documents.columns import find_column, new_name, no_such_column, translate_cells
from mt.documents.markup import Translate
from mt.errors import UserError

SAMPLE_LINES = 200
BATCH_ROWS = 2000
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[-+]?[\d.,]+")


class _Row(NamedTuple):
    line: int
    source: str
    cells: list[str]


def translate_table(
    name: str, lines: Iterator[str], translate: Translate, column: str | None, language: str | None
) -> Iterator[str]:
    head = list(islice(lines, SAMPLE_LINES))
    delimiter = "\t" if name.lower().endswith(".tsv") else max(",;\t|", key=lambda mark: _fit(head, mark, column))
    rows = _rows(name, chain(head, lines), delimiter)
    first = list(islice(rows, SAMPLE_LINES))
    sample = [row.cells for row in first]
    found = find_column(sample, column)
    if not found:
        raise no_such_column(name, sample, column)
    width = max(map(len, sample))
    if found.header_row is not None:
        *titles, header = first[: found.header_row + 1]
        first, width = first[found.header_row + 1 :], len(header.cells)
        yield from (title.source for title in titles)
        yield _extended(header, new_name(header.cells, found, language), width, delimiter)
    rows = chain(first, rows)
    while batch := list(islice(rows, BATCH_ROWS)):
        for row in batch:
            if "".join(row.cells[width:]).strip():
                problem = f"has {len(row.cells)} cells, not {width}"
                raise UserError(f"{name} line {row.line} {problem}: put quotes around a cell with {delimiter!r} in it.")
        cells = [row.cells[found.position] if found.position < len(row.cells) else "" for row in batch]
        for row, translation in zip(batch, translate_cells(cells, translate), strict=True):
            yield _extended(row, translation, width, delimiter) if row.source.strip() else row.source


def _fit(head: list[str], delimiter: str, column: str | None) -> tuple[bool, int, bool]:
    """How well a delimiter suits the first lines: it shows the column, and gives many rows the same width."""
    rows: list[list[str]] = []
    with suppress(UserError):  # the lines may end inside a cell
        rows.extend(row.cells for row in _rows("", head, delimiter))
    found = find_column(rows, column)
    if found and found.header_row is not None:
        return True, len(rows[found.header_row]), True
    widths = [len(cells) for cells in rows if len(cells) > 1]
    if not widths:
        return False, 0, False
    return False, max(map(widths.count, widths)), delimiter != ","  # commas are common inside text


def _rows(name: str, lines: Iterable[str], delimiter: str) -> Iterator[_Row]:
    held: list[str] = []

    def holding() -> Iterator[str]:
        for line in lines:
            held.append(line)
            yield line

    quote = None if name.lower().endswith(".tsv") else '"'
    reader = csv.reader(holding(), delimiter=delimiter, quotechar=quote, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield _Row(reader.line_num - len(held) + 1, "".join(held), cells)
            held.clear()
    except csv.Error as error:
        line = reader.line_num - len(held) + 1
        raise UserError(f"{name} line {line} cannot be read ({error}): check its quotes.") from error


def _extended(row: _Row, cell: str, width: int, delimiter: str) -> str:
    if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        cell = "'" + cell  # or a spreadsheet would run it
    if re.search(r'^"|[\t\r\n]' if delimiter == "\t" else r'[",;|\t\r\n]', cell):
        cell = '"' + cell.replace('"', '""') + '"'
    source = row.source.rstrip("\r\n")
    ending = row.source.removeprefix(source)
    for _ in row.cells[width:]:  # empty cells beyond the header's
        source = source.rpartition(delimiter)[0]
    return source + delimiter * max(1, width - len(row.cells) + 1) + cell + ending
