"""Rows of cells, from TSV and CSV, and the texts in any such rows."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from itertools import chain, islice
from operator import itemgetter

from mt.data.readers.columns import Columns, by_name, take, without_names
from mt.data.readers.reading import SAMPLE_ROWS, NumberedTexts, Reading
from mt.data.readers.streams import Text
from mt.errors import UserError
from mt.languages import LETTER

Rows = Iterator[tuple[int, list[str]]]
TITLE_ROWS = 10  # how far down a header is looked for
CSV_RECORD_LINES = 100
QUOTED = re.compile(r'"((?:[^"]|"")*)"')
# What Excel, in English and German, LibreOffice and Google Sheets leave where a formula failed.
SPREADSHEET_ERRORS = frozenset([
    "#N/A", "#VALUE!", "#REF!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#BUSY!", "#CONNECT!",
    "#BLOCKED!", "#ERROR!", "#NV", "#WERT!", "#BEZUG!", "#ZAHL!",
])  # fmt: skip


def table_texts(rows: Rows, reading: Reading, delimited: bool = False) -> NumberedTexts:
    """In a delimited file, a row of the wrong width has lost or gained a separator. In a sheet it means nothing."""
    if reading.wanted == "cells":
        yield from rows
        return
    sample = list(islice((row for row in rows if "".join(row[1]).strip()), SAMPLE_ROWS))
    if not sample:
        return
    start, columns = _layout([cells for _, cells in sample], reading)
    header = sample[start - 1][1] if start else None
    taken = take(columns, header or [], reading)
    pick, source = itemgetter(*taken), taken[0]
    width = len(header) if header else Counter(len(cells) for _, cells in sample).most_common(1)[0][0]
    needed = max(taken[:2]) + 1
    for number, cells in sample[: max(0, start - 1)]:
        if len(cells) >= needed and all(LETTER.search(cells[column]) for column in taken[:2]):
            reading.skip(
                number, f"looks like a pair, but stands above the header in {reading.unit} {sample[start - 1][0]}"
            )
    for number, cells in chain(sample[start:], rows):
        if len(cells) != width or width < needed or not cells[source].strip():
            if not "".join(cells).strip():
                continue
            if delimited and (len(cells) < needed or "".join(cells[width:]).strip()):
                reading.skip(number, f"expected {max(width, needed)} columns, found {len(cells)}")
                continue
            cells = cells + [""] * (max(taken) + 1 - len(cells))
        texts = pick(cells)
        if not SPREADSHEET_ERRORS.isdisjoint(texts):
            reading.skip(number, f"{min(SPREADSHEET_ERRORS.intersection(texts))} is a spreadsheet's error, not text")
        elif cells != header:  # files joined end to end repeat it
            yield number, texts


def _layout(rows: list[list[str]], reading: Reading) -> tuple[int, Columns]:
    """How many rows are title and header, and the columns."""
    for start, names in enumerate(rows[:TITLE_ROWS], 1):
        if columns := by_name(names, rows[start:] or rows, reading):
            return start, columns
    wide = [cells for cells in rows if sum(bool(cell.strip()) for cell in cells) > 1]
    if 2 * len(wide) < len(rows):
        raise _one_column(reading)
    return 0, without_names(wide, reading)


def _one_column(reading: Reading) -> UserError:
    """For one file of a pair, the message names the other."""
    stem, _, suffix = reading.name.removesuffix(".gz").rpartition(".")
    names = " and ".join(f"{stem if suffix in reading.direction else 'NAME'}.{code}" for code in reading.direction)
    return reading.error(f"has one column: use a table with both languages, or the two files {names} side by side.")


def delimited_texts(text: Text, reading: Reading) -> NumberedTexts:
    lines = [line for line in text.head.replace("\r", "").split("\n") if line.strip()]
    delimiter, width = find_delimiter(lines[:SAMPLE_ROWS])
    rows = _tsv_rows(text, lines) if delimiter == "\t" else _csv_rows(text, delimiter, width, reading)
    try:
        yield from table_texts(rows, reading, delimited=True)
    except UserError:
        if not reading.good and is_prose(lines[:SAMPLE_ROWS]):  # then its quotes and commas are not the fault
            raise _one_column(reading) from None
        raise


def find_delimiter(lines: list[str]) -> tuple[str, int]:
    """The separator that gives most lines the same width, and that width."""
    delimiter, width, count = max((_shape(lines, mark) for mark in ";|,"), key=lambda shape: shape[2])
    return ("\t", 0) if 2 * sum("\t" in line for line in lines) >= count else (delimiter, width)


def is_prose(lines: list[str]) -> bool:
    """Whether these are plain sentences, whose commas come in any number or have a space after them."""

    def share(pattern: str) -> float:
        return sum(bool(re.search(pattern, line.strip())) for line in lines) / len(lines)

    if not lines or share("\t") >= 0.5 or share(r'[,;|]"\w') > 0.2:  # tabs, or cells in quotes
        return False
    of_one_width = max(_shape(lines, mark)[2] for mark in ";|,") / len(lines)
    has_bare_separators = share(r"""[,;|](?![\s"'”’]|\d{3}\b)""") >= 0.5
    return of_one_width < (0.5 if has_bare_separators else 1)


def _shape(lines: list[str], delimiter: str) -> tuple[str, int, int]:
    """The commonest width above one that the delimiter gives, and how many lines have it."""
    widths = Counter(QUOTED.sub("", line).count(delimiter) + 1 for line in lines if delimiter in line)
    del widths[1]
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    return delimiter, width, count


def _tsv_rows(text: Text, head: list[str]) -> Rows:
    """One row a line, always. Quotes are text, unless the sample shows that a spreadsheet or pandas added them."""
    quoted = [cell for line in head[:-1] or head for cell in line.split("\t") if '"' in cell]
    raw = not all(map(QUOTED.fullmatch, quoted))
    # Without a doubled quote in it, "Hello." is taken as wrapped only if all cells are, or as Excel would wrap it.
    wrapped = bool(quoted) and (
        any('""' in cell for cell in quoted)
        or all(line.startswith('"') or line.endswith('"') for line in head[:-1] or head)
        or (text.stream.encoding != "utf-8-sig" and all("," in cell for cell in quoted))
    )
    for number, line in enumerate(text.stream, 1):
        cells = line.rstrip("\r\n").split("\t")
        if not raw and '"' in line:
            cells = [unquote(cell) if wrapped or '""' in cell else cell for cell in cells]
        yield number, cells


def unquote(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if QUOTED.fullmatch(cell) else cell


def _csv_rows(text: Text, delimiter: str, width: int, reading: Reading) -> Rows:
    """Parse one record at a time from a window of lines, so that an unclosed quote costs only its own line."""
    window = deque(islice(text.stream, CSV_RECORD_LINES))
    number = 1
    while window:
        reader = csv.reader(window, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells, used = next(reader), reader.line_num
        except csv.Error:
            cells, used = None, 1
        lines = [window.popleft() for _ in range(used)]
        if cells is None:
            reading.skip(number, "a quote is unclosed or misplaced")
        elif used > 1 and _are_rows(lines, delimiter, width):
            reading.skip(number, f"a quote joins {used} lines that each look like a row")
        else:
            if used > 1 and reading.wanted == "records":
                reading.continuations += range(number + 1, number + used)
            yield number, cells
        number += used
        window.extend(islice(text.stream, used))


def _are_rows(lines: list[str], delimiter: str, width: int) -> bool:
    first, *rest = (line.count(delimiter) + 1 for line in lines if line.strip())
    return first >= width and all(count == width for count in rest)
