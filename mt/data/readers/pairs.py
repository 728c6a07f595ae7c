"""Tell a part's format by its content, and stream its pairs."""

import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from mt.data.readers.documents import parquet_pairs, tmx_pairs, workbook_pairs
from mt.data.readers.files import Part, sort_files
from mt.data.readers.reading import NumberedPairs, Reading, ReadOptions
from mt.data.readers.records import is_json, json_records, record_pairs
from mt.data.readers.streams import File, decode, open_bytes, unchecked_lines
from mt.data.readers.tables import delimited_rows, table_pairs
from mt.errors import UserError
from mt.languages import Direction

_UNSUPPORTED = (b"\xd0\xcf\x11\xe0", b"%PDF-", b"BZh91AY", b"\xfd7zXZ", b"7z\xbc\xaf", b"Rar!\x1a", b"\x28\xb5\x2f\xfd")


def read_pairs(
    part: Part,
    direction: Direction,
    options: ReadOptions = ReadOptions(),  # noqa: B008 (it is frozen)
    on_broken: Callable[[str], None] | None = None,
) -> Iterator[tuple[str, str]]:
    """Stream (source, target). A broken record is skipped and described to `on_broken`; without that, it is refused."""
    return _read(part, Reading("", direction, options, on_broken))


def _read(part: Sequence[File], settings: Reading) -> Iterator[tuple[str, str]]:
    reading = replace(settings, name=" + ".join(file.name for file in part))
    if len(part) == 2:
        yield from reading.checked(_aligned_lines(part[0], part[1], reading))
        return
    with open_bytes(part[0]) as stream:
        if stream.peek().startswith((b"PK\x03\x04", b"PK\x05\x06")):
            yield from _archive_pairs(stream, reading)
        else:
            yield from reading.checked(_file_pairs(stream, reading))


def _file_pairs(stream: io.BufferedReader, reading: Reading) -> NumberedPairs:
    start = stream.peek()
    if start.startswith(b"PAR1\x15"):
        return parquet_pairs(stream, reading)
    if start.startswith(_UNSUPPORTED) or start[257:263] in (b"ustar\0", b"ustar "):
        raise reading.error("is in a format that cannot be read: unpack it, or save it as xlsx, CSV or TSV.")
    languages = [code for code in reading.direction if code != "en"]  # every encoding holds English
    text = decode(stream, reading.name, languages, reading.options.encoding)
    if re.match(r"\s*<(\?xml|!--|!doctype|tmx|html)", text.head, re.IGNORECASE):
        if "<tmx" not in text.head:
            raise reading.error("is a web page or XML other than TMX: download the data itself, or export it as TMX.")
        return tmx_pairs(text, reading)
    if is_json(text.head):
        return record_pairs(json_records(text, reading), reading)
    return table_pairs(delimited_rows(text, reading), reading, delimited=True)


def _aligned_lines(source: File, target: File, reading: Reading) -> NumberedPairs:
    def lines(file: File, language: str) -> Iterator[str]:
        # A Chinese Windows saves the English file as GB18030 too.
        return unchecked_lines(file, reading.direction if language == "en" else [language], reading.options.encoding)

    sides = list(zip((source, target), reading.direction, strict=True))
    # Counted first, because a caller that takes only the first pairs would never learn that they are misaligned.
    rows = aligned_length([(file.name, lines(file, language)) for file, language in sides])
    return zip(range(1, rows + 1), lines(*sides[0]), lines(*sides[1]), strict=False)


def aligned_length(files: Sequence[tuple[str, Iterable[str]]]) -> int:
    """How many rows these named files have. They must agree, but for blank lines that an editor left at the end."""
    counts, filled = [0] * len(files), [0] * len(files)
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


def _archive_pairs(stream: io.BufferedReader, reading: Reading) -> Iterator[tuple[str, str]]:
    with zipfile.ZipFile(stream) as archive:
        members = {Path(item.filename): item for item in archive.infolist() if not item.filename.endswith("/")}
        if Path("xl/workbook.xml") in members:
            yield from reading.checked(workbook_pairs(stream, archive, reading))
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
