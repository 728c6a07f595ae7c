"""Tell a part's format by its content, and stream what it holds."""

import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from mt.data.readers.documents import parquet_texts, workbook_texts
from mt.data.readers.files import Part, sort_files
from mt.data.readers.memories import is_po, po_texts, tmx_texts, xliff_texts
from mt.data.readers.reading import Checked, Layout, NumberedTexts, Reading, ReadOptions, Record
from mt.data.readers.records import is_json, json_records, record_texts
from mt.data.readers.streams import File, decode, open_bytes, unchecked_lines
from mt.data.readers.tables import delimited_texts
from mt.data.readers.wmt import is_sgml, is_wmt_xml, sgml_segments, wmt_texts
from mt.errors import UserError
from mt.languages import Direction

OnBroken = Callable[[str], None] | None
ZIP, PARQUET = (b"PK\x03\x04", b"PK\x05\x06"), b"PAR1\x15"
_UNSUPPORTED = (b"\xd0\xcf\x11\xe0", b"%PDF-", b"BZh91AY", b"\xfd7zXZ", b"7z\xbc\xaf", b"Rar!\x1a", b"\x28\xb5\x2f\xfd")
XML = re.compile(r"\s*<(\?xml|!--|!doctype|tmx|xliff|dataset|html)", re.IGNORECASE)


def read_pairs(
    part: Part,
    direction: Direction,
    options: ReadOptions = ReadOptions(),  # noqa: B008 (it is frozen)
    on_broken: OnBroken = None,
) -> Iterator[tuple[str, str]]:
    """Stream (source, target). A broken record is skipped and described to `on_broken`; without that, it is refused."""
    return ((texts[0], texts[1]) for _, texts, _ in _read(part, Reading("", direction, options, on_broken)))


def read_records(part: Part, direction: Direction, options: ReadOptions) -> Iterator[Record]:
    """Stream a test set: with each row's number, and with any further references and systems' outputs."""
    return _records(_read(part, Reading("", direction, options, None, "records")))


def sample_records(part: Part, direction: Direction, options: ReadOptions, count: int) -> list[Record]:
    """The first sound pairs, without reading on to check the rest."""
    reading = Reading("", direction, options, lambda _: None, is_sample=True)
    return list(islice(_records(_read(part, reading)), count))


def read_cells(
    path: Path, direction: Direction, options: ReadOptions, on_broken: OnBroken = None
) -> Iterator[list[str]]:
    """Every row as it is, blank ones and the header included. A format that names its fields gets a header of those."""
    has_header = False
    for _, cells, layout in _read((path,), Reading("", direction, options, on_broken, "cells")):
        if layout and not has_header:
            yield [layout.source, *layout.references, *layout.outputs]
        has_header = True
        yield list(cells)


def _records(checked: Checked) -> Iterator[Record]:
    for number, texts, layout in checked:
        assert layout
        yield Record(number, texts, layout)


def _read(part: Sequence[File], settings: Reading) -> Checked:
    reading = replace(settings, name=" + ".join(file.name for file in part), continuations=[])
    if len(part) == 2:
        yield from reading.checked(_aligned_lines(part[0], part[1], reading))
        return
    with open_bytes(part[0]) as stream:
        if stream.peek().startswith(ZIP):
            yield from _archive_texts(stream, reading)
        else:
            yield from reading.checked(_file_texts(stream, reading))


def _file_texts(stream: io.BufferedReader, reading: Reading) -> NumberedTexts:
    start = stream.peek()
    if start.startswith(PARQUET):
        return parquet_texts(stream, reading)
    if start.startswith(_UNSUPPORTED) or start[257:263] in (b"ustar\0", b"ustar "):
        raise reading.error("is in a format that cannot be read: unpack it, or save it as xlsx, CSV or TSV.")
    languages = [code for code in reading.direction if code != "en"]  # every encoding holds English
    text = decode(stream, reading.name, languages, reading.options.encoding)
    if is_sgml(text.head):
        source, target = reading.direction
        raise reading.error(f"holds one language: it needs a partner, as in NAME.{source}.sgm and NAME.{target}.sgm.")
    if XML.match(text.head):
        if "<tmx" in text.head:
            return tmx_texts(text, reading)
        if "<xliff" in text.head:
            return xliff_texts(text, reading)
        if is_wmt_xml(text.head):
            return wmt_texts(text, reading)
        raise reading.error("is a web page, or XML other than TMX, XLIFF or WMT's: get the data in one of those.")
    if is_po(text.head):
        return po_texts(text, reading)
    if is_json(text.head):
        return record_texts(json_records(text, reading), reading)
    return delimited_texts(text, reading)


def _aligned_lines(source: File, target: File, reading: Reading) -> NumberedTexts:
    def lines(file: File, language: str) -> Iterator[str]:
        # A Chinese Windows saves the English file as GB18030 too.
        found = unchecked_lines(file, reading.direction if language == "en" else [language], reading.options.encoding)
        head = list(islice(found, 10))
        found = chain(head, found)
        return iter(next(iter(sgml_segments(found).values()))) if is_sgml("\n".join(head)) else found

    reading.layout = Layout(source.name, (target.name,), has_columns=False)
    sides = list(zip((source, target), reading.direction, strict=True))
    # Counted first, because a caller that takes only the first pairs would never learn that they are misaligned.
    count = None if reading.is_sample else aligned_length([(file.name, lines(file, code)) for file, code in sides])
    return enumerate(islice(zip(lines(*sides[0]), lines(*sides[1]), strict=False), count), 1)


def aligned_length(files: Sequence[tuple[str, Iterable[str]]]) -> int:
    """How many rows these named files have. They must agree, but for blank lines that an editor left at the end."""
    counts = [0] * len(files)
    filled = [0] * len(files)  # the number of each file's last line that is not blank
    for index, (_, lines) in enumerate(files):
        for line in lines:
            counts[index] += 1
            filled[index] = counts[index] if line.strip() else filled[index]
    if min(counts) < max(filled):
        first, second = sorted((counts.index(min(counts)), filled.index(max(filled))))
        raise UserError(
            f"{files[first][0]} has {counts[first]:,} lines but {files[second][0]} has {counts[second]:,}: "
            "each line must go with the same line of the other."
        )
    return min(counts)


def _archive_texts(stream: io.BufferedReader, reading: Reading) -> Checked:
    with zipfile.ZipFile(stream) as archive:
        members = {Path(item.filename): item for item in archive.infolist() if not item.filename.endswith("/")}
        if Path("xl/workbook.xml") in members:
            yield from reading.checked(workbook_texts(stream, archive, reading))
            return
        if Path("mimetype") in members or Path("[Content_Types].xml") in members:
            raise reading.error("is an office document that cannot be read: save it as xlsx, CSV or TSV.")
        if any(item.flag_bits & 1 or item.compress_type not in (0, 8) for item in members.values()):
            raise reading.error("has a password or an unusual compression: unpack it and give the folder.")
        splits = sort_files(members, reading.direction, reading.name)
        if len(splits) > 1:
            raise reading.error(f"holds {' and '.join(splits)} files: unpack it and give the folder.")
        for part in splits.popitem()[1]:
            yield from _read([zipfile.Path(archive, members[file].filename) for file in part], reading)
