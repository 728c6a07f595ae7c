"""A file's first rows, for a person to pick the columns from."""

from itertools import islice
from pathlib import Path
from typing import NamedTuple

from mt.data.readers.pairs import read_cells, sample_records
from mt.data.readers.reading import Layout, OptionError, ReadOptions
from mt.data.readers.tables import TITLE_ROWS
from mt.languages import Direction


class Preview(NamedTuple):
    names: list[str]  # what `ReadOptions.columns` takes: the header's names, or else the columns' numbers from 1
    rows: list[list[str]]  # those below the header, each as wide as `names`
    # If False, the first row may still be a header in words that we do not know. Its cells then serve as names too.
    has_header: bool
    layout: Layout | None  # how the file is read with these options. None if its columns must be chosen


def preview(path: Path, direction: Direction, options: ReadOptions | None = None, count: int = 5) -> Preview:
    """The first `count` rows of a file that holds both languages, even one whose columns cannot be told apart."""
    options = options or ReadOptions()
    cells = read_cells(path, direction, options, on_broken=lambda _: None)
    rows = list(islice((row for row in cells if "".join(row).strip()), TITLE_ROWS + count))
    try:
        layout = sample_records((path,), direction, options, 1)[0].layout
    except OptionError:
        layout = None
    width = max(map(len, rows), default=0)
    rows = [row + [""] * (width - len(row)) for row in rows]
    numbers = [str(number) for number in range(1, width + 1)]
    used = {layout.source, *layout.references} if layout else set()
    for position, row in enumerate(rows[:TITLE_ROWS]):
        names = [name.strip() or number for name, number in zip(row, numbers, strict=True)]
        if used - set(numbers) and used <= set(names):
            return Preview(names, rows[position + 1 :][:count], True, layout)
    return Preview(numbers, rows[:count], False, layout)
