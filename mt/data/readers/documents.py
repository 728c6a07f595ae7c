"""Formats that a library parses: TMX, Parquet and Excel workbooks."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import chain, islice
from typing import Any
from xml.etree import ElementTree

from mt.data.readers.names import find_language
from mt.data.readers.reading import NumberedPairs, Reading
from mt.data.readers.records import record_pairs
from mt.data.readers.streams import Text
from mt.data.readers.tables import Rows, table_pairs
from mt.errors import UserError

WORKBOOK_TEXT_LIMIT = 200_000_000  # bytes: openpyxl streams a sheet, but holds its shared strings in memory
ROW_LIMIT = 200_000  # characters: cells share their strings, so a small file can spell a vast row
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_FORMATTING_CODES = {"bpt", "ept", "it", "ph", "ut"}  # these hold the original document's markup, not its words


def tmx_pairs(text: Text, reading: Reading) -> NumberedPairs:
    reading.unit = "unit"
    for number, unit in enumerate(_translation_units(text, reading), 1):
        variants = unit.findall("{*}tuv")
        codes = [variant.get(_LANGUAGE) or variant.get("lang", "") for variant in variants]
        source, target = (find_language(codes, language) for language in reading.direction)
        if source is None or target is None or source == target:
            reading.skip(number, f"has {', '.join(codes) or 'no text'}, but --direction is {reading.direction}")
        else:
            yield number, _words(variants[source].find("{*}seg")), _words(variants[target].find("{*}seg"))


def _translation_units(text: Text, reading: Reading) -> Iterator[ElementTree.Element]:
    body = ElementTree.Element("body")
    try:
        for event, element in ElementTree.iterparse(text.stream, ("start", "end")):
            if event == "start" and _tag(element) == "body":
                body = element
            elif event == "end" and _tag(element) == "tu":
                yield element
                body.clear()
    except ElementTree.ParseError as error:
        raise reading.error(f"is not valid XML ({error}): mend it or export it again.") from error


def _words(element: ElementTree.Element | None) -> str:
    if element is None or _tag(element) in _FORMATTING_CODES:
        return ""
    return (element.text or "") + "".join(_words(child) + (child.tail or "") for child in element)


def _tag(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def parquet_pairs(stream: io.BufferedReader, reading: Reading) -> NumberedPairs:
    from pyarrow import ArrowException, parquet

    reading.unit = "row"
    try:
        batches = parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False).iter_batches(4096)
        yield from record_pairs(enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1), reading)
    except (ArrowException, OSError) as error:
        raise reading.error("is a damaged Parquet file: download or export it again.") from error


def workbook_pairs(stream: io.BufferedReader, archive: zipfile.ZipFile, reading: Reading) -> NumberedPairs:
    from openpyxl import load_workbook

    reading.unit = "row"
    if any(item.file_size > WORKBOOK_TEXT_LIMIT for item in archive.infolist() if "sharedStrings" in item.filename):
        raise reading.error(f"holds over {WORKBOOK_TEXT_LIMIT // 10**6} MB of text: save it as CSV UTF-8.")
    try:
        with closing(load_workbook(stream, read_only=True, data_only=True)) as workbook:
            sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
            usable = [sheet for sheet in sheets if _has_pairs(sheet, reading)] or sheets[:1]
            if len(usable) > 1:
                titles = ", ".join(sheet.title for sheet in usable)
                raise reading.error(f"has pairs on several sheets ({titles}): save each as a file of its own.")
            yield from table_pairs(_sheet_rows(usable[0]), reading)
    except UserError:
        raise
    except (LookupError, SyntaxError, TypeError, ValueError) as error:  # openpyxl has no exception of its own for these
        raise reading.error("is a damaged workbook: open it in Excel and save it again.") from error


def _has_pairs(sheet: Any, reading: Reading) -> bool:
    with suppress(UserError):
        return any(islice(table_pairs(_sheet_rows(sheet), reading), 1))
    return False


def _sheet_rows(sheet: Any) -> Rows:
    sheet.reset_dimensions()  # some programs write wrong ones, which would cut rows off
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        if sum(len(value) for value in values if isinstance(value, str)) > ROW_LIMIT:
            raise UserError(f"Row {number} of sheet {sheet.title} has over {ROW_LIMIT:,} characters: shorten it.")
        yield number, [_cell_text(value) for value in values]


def _cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value.replace("_x000D_", "")  # Excel's spelling of a carriage return
    if isinstance(value, float):
        return f"{value:.15g}"  # Excel's own precision
    return "" if value is None else str(value).removesuffix(" 00:00:00")
