"""Excel workbooks. The new cells go straight into a sheet's XML, since saving with openpyxl would lose its charts."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from lxml import etree
from openpyxl import load_workbook
from openpyxl.utils import column_index_from_string, get_column_letter
from openpyxl.utils.escape import unescape

from mt.documents.columns import TITLE_ROWS, find_column, new_name, no_such_column, translate_cells
from mt.documents.markup import Translate
from mt.documents.office import KEEP_SPACES, Element, damaged, open_package, read_part, write_package

CELL_CHARACTERS = 32_767  # Excel's limit


def translate_xlsx(
    path: Path, output: BinaryIO, translate: Translate, column: str | None, language: str | None
) -> None:
    """Add a column to each visible sheet that has the one asked for."""
    with open_package(path) as package:
        sheets, changed = _read_sheets(path), {}
        for part, rows in sheets.items():
            head = list(rows.values())[:TITLE_ROWS]
            if found := find_column(head, column):
                numbers = list(rows)[0 if found.header_row is None else found.header_row + 1 :]
                cells = ["".join(rows[number][found.position : found.position + 1]) for number in numbers]
                texts = dict(zip(numbers, translate_cells(cells, translate), strict=True))
                if found.header_row is not None:
                    texts[list(rows)[found.header_row]] = new_name(head[found.header_row], found, language)
                changed[part] = read_part(package, part)
                _add_column(changed[part], texts, like=found.position + 1)
        if not changed:
            raise no_such_column(path.name, next((list(rows.values()) for rows in sheets.values() if rows), []), column)
        write_package(package, changed, output)


def _read_sheets(path: Path) -> dict[str, dict[int, list[str]]]:
    """For each visible sheet, by the name of its part, the rows that hold anything, by their numbers."""
    sheets = {}
    try:
        with path.open("rb") as file, closing(load_workbook(file, read_only=True, data_only=True)) as workbook:
            for sheet in workbook.worksheets:
                if sheet.sheet_state == "visible":
                    sheet.reset_dimensions()  # some programs write wrong ones, which would cut rows off
                    sheets[sheet._worksheet_path] = {
                        number: ["" if value is None else unescape(str(value)) for value in values]
                        for number, values in enumerate(sheet.iter_rows(values_only=True), 1)
                        if any(value is not None for value in values)
                    }
    except (LookupError, OSError, TypeError, ValueError) as error:  # openpyxl has no exception of its own for these
        raise damaged(path) from error
    return sheets


def _add_column(sheet: Element, texts: dict[int, str], like: int) -> None:
    """Put texts, by row, after the last column in use, in the style of the column `like`."""
    rows = {number: (row, dict(_numbered(row, "c"))) for number, row in _numbered(sheet.find("{*}sheetData"), "row")}
    new = 1 + max(index for _, cells in rows.values() for index, cell in cells.items() if len(cell))
    for number, text in texts.items():
        if not text:
            continue
        row, cells = rows[number]
        namespace = row.tag.removesuffix("row")
        cell = row.makeelement(namespace + "c", r=f"{get_column_letter(new)}{number}", t="inlineStr")  # never a formula
        if like in cells and cells[like].get("s"):
            cell.set("s", cells[like].get("s"))
        string = etree.SubElement(etree.SubElement(cell, namespace + "is"), namespace + "t", KEEP_SPACES)
        string.text = re.sub("[\0-\x08\x0b-\x1f\ud800-\udfff]", "", text)[:CELL_CHARACTERS]
        if new in cells:  # empty, but with a style
            row.remove(cells[new])
        row.insert(sum(index < new for index in cells), cell)
        row.attrib.pop("spans", None)
    for dimension in sheet.iterfind("{*}dimension"):
        last = max(new, *(index for _, cells in rows.values() for index in cells))
        dimension.set("ref", f"A1:{get_column_letter(last)}{max(rows)}")


def _numbered(parent: Element, tag: str) -> Iterator[tuple[int, Element]]:
    """Rows by their numbers, or cells by those of their columns. One that states none follows the one before."""
    number = 0
    for element in parent.iterfind("{*}" + tag):
        if not (reference := element.get("r")):
            number += 1
        else:
            number = int(reference) if tag == "row" else column_index_from_string(reference.rstrip("0123456789"))
        yield number, element
