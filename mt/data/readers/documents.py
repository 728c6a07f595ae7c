"""Tables in binary formats: Parquet and Excel workbooks."""

import io
import re
import zipfile
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from mt.data.readers.reading import SAMPLE_ROWS, NumberedTexts, Reading
from mt.data.readers.records import record_texts
from mt.data.readers.tables import Rows, table_texts
from mt.errors import UserError
from mt.languages import LETTER

WORKBOOK_TEXT_LIMIT = 200_000_000  # bytes: openpyxl streams a sheet, but holds its shared strings in memory
ROW_LIMIT = 200_000  # characters: cells share their strings, so a small file can spell a vast row
COVER_ROWS = 10  # a sheet with fewer rows of two short texts is taken for a cover or notes
_SENTENCE = re.compile(r"\s\S+\s|[.!?。！？]$")


def parquet_texts(stream: io.BufferedReader, reading: Reading) -> NumberedTexts:
    from pyarrow import ArrowException, parquet

    reading.unit = "row"
    try:
        batches = parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False).iter_batches(4096)
        yield from record_texts(enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1), reading)
    except (ArrowException, OSError) as error:
        raise reading.error("is a damaged Parquet file: download or export it again.") from error


def workbook_texts(stream: io.BufferedReader, archive: zipfile.ZipFile, reading: Reading) -> NumberedTexts:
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
            records = table_texts(_sheet_rows(usable[0]), reading)
            first = list(islice(records, 1))  # this settles the layout
            if reading.layout:
                unread = [f"sheet {sheet.title}" for sheet in sheets if sheet is not usable[0] and _sample(sheet)]
                reading.layout = replace(reading.layout, unused=(*reading.layout.unused, *unread))
            yield from chain(first, records)
    except UserError:
        raise
    except (LookupError, SyntaxError, TypeError, ValueError) as error:  # openpyxl has no exception of its own for these
        raise reading.error("is a damaged workbook: open it in Excel and save it again.") from error


def _has_pairs(sheet: Any, reading: Reading) -> bool:
    """Whether its columns can be found, or it looks like pairs all the same, as a table that goes on does."""
    trial = replace(reading, on_broken=lambda _: None, wanted="pairs")
    try:
        return any(islice(table_texts(_sheet_rows(sheet), trial), 1))
    except UserError:
        rows = _sample(sheet)
    of_texts = [cells for cells in rows if sum(bool(LETTER.search(cell)) for cell in cells) >= 2]
    of_sentences = [cells for cells in of_texts if sum(bool(_SENTENCE.search(cell.strip())) for cell in cells) >= 2]
    return len(of_texts) >= COVER_ROWS or 2 * len(of_sentences) > len(rows)


def _sample(sheet: Any) -> list[list[str]]:
    return [cells for _, cells in islice(_sheet_rows(sheet), SAMPLE_ROWS) if any(cells)]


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
