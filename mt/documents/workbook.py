"""Excel workbooks. The new cells go straight into a sheet's XML, since saving with openpyxl would lose its charts."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from lxml import etree
from openpyxl import load_workbook
from openpyxl.utils import column_index_from_string, get_column_letter
from openpyxl.utils.escape import unescape

from mt.documents.columns import TITLE_ROWS, Column, find_column, new_name, no_such_column, translate_cells
from mt.documents.markup import Translate
from mt.documents.office import KEEP_SPACES, XML_BYTES, Element, damaged, open_package, read_part, write_package
from mt.errors import UserError

CELL_CHARACTERS = 32_767  # Excel's limit


class _Sheet(NamedTuple):
    part: str
    column: Column
    header: dict[int, str]  # by the number of its row, the new column's name, if it gets one
    cells: dict[int, str]  # the texts to translate, likewise


def translate_xlsx(
    path: Path, output: BinaryIO, translate: Translate, column: str | None, language: str | None
) -> None:
    """Add a column to each visible sheet that has the one asked for."""
    with open_package(path) as package:
        try:
            with path.open("rb") as file, closing(load_workbook(file, read_only=True, data_only=True)) as workbook:
                sheets = _read_sheets(path.name, workbook, column, language)
        except UserError:
            raise
        except (LookupError, OSError, SyntaxError, TypeError, ValueError) as error:  # openpyxl has none of its own
            raise damaged(path) from error
        changed = {}
        for sheet in sheets:
            translations = translate_cells(list(sheet.cells.values()), translate)
            texts = sheet.header | dict(zip(sheet.cells, translations, strict=True))
            changed[sheet.part] = read_part(package, sheet.part)
            _add_column(changed[sheet.part], texts, like=sheet.column.position + 1)
        write_package(package, changed, output)


def _read_sheets(name: str, workbook: Any, column: str | None, language: str | None) -> list[_Sheet]:
    sheets = []
    first_head: list[list[str]] = []
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # some programs write wrong ones, which would cut rows off
        visible = sheet.sheet_state == "visible"
        head = [list(map(_text, row)) for row in sheet.iter_rows(max_row=TITLE_ROWS, values_only=True) if visible]
        first_head = first_head or list(filter(any, head))
        if not (found := find_column(head, column)):
            continue
        header = (
            {}
            if found.header_row is None
            else {found.header_row + 1: new_name(head[found.header_row], found, language)}
        )
        first_row = max(header, default=0) + 1
        cells, characters = {}, 0
        rows = sheet.iter_rows(first_row, min_col=found.position + 1, max_col=found.position + 1, values_only=True)
        for number, (value,) in enumerate(rows, first_row):
            if text := _text(value):
                cells[number] = text
                characters += len(text)
            if characters > XML_BYTES:  # cells share their strings, so a small file can hold a vast column
                raise UserError(f"{name} has over {XML_BYTES:,} characters in that column: split it into parts.")
        sheets.append(_Sheet(sheet._worksheet_path, found, header, cells))
    if not sheets:
        raise no_such_column(name, first_head, column)
    return sheets


def _text(value: object) -> str:
    return "" if value is None else unescape(str(value)).removesuffix(" 00:00:00")  # a date is given with a time


def _add_column(sheet: Element, texts: dict[int, str], like: int) -> None:
    """Put texts, by row, after the last column in use, in the style of the column `like`."""
    rows = {number: (row, dict(_numbered(row, "c"))) for number, row in _numbered(sheet.find("{*}sheetData"), "row")}
    new = 1 + max((index for _, cells in rows.values() for index, cell in cells.items() if len(cell)), default=like)
    for number, text in texts.items():
        if len(text) > CELL_CHARACTERS:
            raise UserError(f"The translation of row {number} is too long for a cell of Excel's: split its text.")
        row, cells = rows[number]
        namespace = row.tag.removesuffix("row")
        cell = row.makeelement(namespace + "c", r=f"{get_column_letter(new)}{number}", t="inlineStr")  # never a formula
        if like in cells and cells[like].get("s"):
            cell.set("s", cells[like].get("s"))
        string = etree.SubElement(etree.SubElement(cell, namespace + "is"), namespace + "t", KEEP_SPACES)
        string.text = re.sub("[\0-\x08\x0b-\x1f\ud800-\udfff]", "", text)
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
