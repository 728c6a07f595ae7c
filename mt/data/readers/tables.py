"""Rows of cells, from TSV and CSV, and the pairs in any such rows."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from itertools import chain, islice

from mt.data.readers.columns import Columns, by_name, without_names
from mt.data.readers.reading import SAMPLE_ROWS, NumberedPairs, Reading
from mt.data.readers.streams import Text

Rows = Iterator[tuple[int, list[str]]]
TITLE_ROWS = 10  # how far down a header is looked for
CSV_RECORD_LINES = 100
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def table_pairs(rows: Rows, reading: Reading, delimited: bool = False) -> NumberedPairs:
    """In a delimited file, a row of the wrong width has lost or gained a separator. In a sheet it means nothing."""
    sample = list(islice((row for row in rows if "".join(row[1]).strip()), SAMPLE_ROWS))
    if not sample:
        return
    start, (source, target) = _layout([cells for _, cells in sample], reading)
    header = sample[start - 1][1] if start else None
    width = len(header) if header else Counter(len(cells) for _, cells in sample).most_common(1)[0][0]
    needed = max(source, target) + 1
    for number, cells in sample[: max(0, start - 1)]:
        if len(cells) >= needed and all(any(map(str.isalpha, cells[column])) for column in (source, target)):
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
            cells = cells + [""] * (needed - len(cells))
        if cells != header:  # files joined end to end repeat it
            yield number, cells[source], cells[target]


def _layout(rows: list[list[str]], reading: Reading) -> tuple[int, Columns]:
    """How many rows are title and header, and the columns."""
    for start, names in enumerate(rows[:TITLE_ROWS], 1):
        if columns := by_name(names, rows[start:] or rows, reading):
            return start, columns
    wide = [cells for cells in rows if sum(bool(cell.strip()) for cell in cells) > 1]
    if 2 * len(wide) < len(rows):
        names = [f"NAME.{language}" for language in reading.direction]
        raise reading.error(f"has one column: use a table with both languages, or two files {' and '.join(names)}.")
    return 0, without_names(wide, reading)


def delimited_rows(text: Text, reading: Reading) -> Rows:
    lines = [line for line in text.head.replace("\r", "").split("\n") if line.strip()]
    tabbed = sum("\t" in line for line in lines[:SAMPLE_ROWS])
    delimiter, width, count = max((_shape(lines[:SAMPLE_ROWS], mark) for mark in ";|,"), key=lambda shape: shape[2])
    return _tsv_rows(text, lines) if 2 * tabbed >= count else _csv_rows(text, delimiter, width, reading)


def _shape(lines: list[str], delimiter: str) -> tuple[str, int, int]:
    """The commonest width above one that the delimiter gives, and how many lines have it."""
    widths = Counter(_QUOTED.sub("", line).count(delimiter) + 1 for line in lines if delimiter in line)
    del widths[1]
    return delimiter, *(widths.most_common(1) or [(1, 0)])[0]


def _tsv_rows(text: Text, head: list[str]) -> Rows:
    """One row a line, always. Quotes are text, unless the sample shows that a spreadsheet or pandas added them."""
    quoted = [cell for line in head[:-1] or head for cell in line.split("\t") if '"' in cell]
    raw = not all(map(_QUOTED.fullmatch, quoted))
    # Without a doubled quote in it, "Hello." is taken as wrapped only if all cells are, or as Excel would wrap it.
    wrapped = bool(quoted) and (
        any('""' in cell for cell in quoted)
        or all(line.startswith('"') or line.endswith('"') for line in head[:-1] or head)
        or (text.stream.encoding != "utf-8-sig" and all("," in cell for cell in quoted))
    )
    for number, line in enumerate(text.stream, 1):
        cells = line.rstrip("\r\n").split("\t")
        if not raw and '"' in line:
            cells = [_unquote(cell) if wrapped or '""' in cell else cell for cell in cells]
        yield number, cells


def _unquote(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell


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
            yield number, cells
        number += used
        window.extend(islice(text.stream, used))


def _are_rows(lines: list[str], delimiter: str, width: int) -> bool:
    first, *rest = (line.count(delimiter) + 1 for line in lines if line.strip())
    return first >= width and all(count == width for count in rest)
