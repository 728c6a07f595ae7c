"""What CSV files and workbooks share: finding the column to translate, and naming the new one."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mt.documents.markup import Translate, has_letters
from mt.errors import UserError

TITLE_ROWS = 20  # how far down the header is looked for
_LINE = re.compile(r"[^\r\n]+")


class Column(NamedTuple):
    position: int
    header_row: int | None  # None for a column that was given by number: then every row is translated


def find_column(rows: Sequence[Sequence[str]], column: str | None) -> Column | None:
    """The column with this name in the first rows, or else with this number."""
    wanted = (column or "").strip().casefold()
    for number, cells in enumerate(rows[:TITLE_ROWS]):
        names = [cell.strip().casefold() for cell in cells]
        if wanted and wanted in names and not (wanted.isdecimal() and number):
            if names.count(wanted) > 1:
                raise UserError(f"Several columns are called '{column}': give --column the number of one.")
            return Column(names.index(wanted), number)
    if wanted.isdecimal() and 1 <= int(wanted[:9]) <= max(map(len, rows), default=0):
        return Column(int(wanted) - 1, None)
    return None


def no_such_column(name: str, rows: Sequence[Sequence[str]], column: str | None) -> UserError:
    filled = [[" ".join(cell.split())[:40] for cell in cells if cell.strip()] for cells in rows[:TITLE_ROWS]]
    names = ", ".join(max(filled, key=len, default=[])[:30])
    if not names:
        return UserError(f"{name} has no rows: check that it is the right file.")
    problem = f"has no column '{column}'" if column else "is a table"
    return UserError(f"{name} {problem}: give --column the name or number of the column to translate ({names}).")


def new_name(header: Sequence[str], column: Column, language: str | None) -> str:
    name = f"{header[column.position].strip()}_{language or 'translated'}"
    while name in header:
        name += "_new"
    return name


def translate_cells(cells: Sequence[str], translate: Translate) -> list[str]:
    """Each line of a cell is translated by itself: spreadsheets wrap text on their own, so a break there is meant."""
    texts = list(dict.fromkeys(line for cell in cells for line in _LINE.findall(cell) if has_letters(line)))
    translations = dict(zip(texts, translate(texts) if texts else [], strict=True))
    return [_LINE.sub(lambda line: translations.get(line[0]) or line[0], cell) for cell in cells]
