"""What the page accepts. The server enforces all of it; the commands have no such limits."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any

from mt.errors import UserError

TEXT_CHARACTERS = 10_000  # in the source, reference and glossary boxes
BEAM_SIZE = 16
UPLOAD_BYTES = 10 * 2**20
UNPACKED_BYTES = 30 * 2**20
STORED_UPLOAD_BYTES = 500 * 2**20  # all visitors' together
UPLOAD_SECONDS = 30 * 60
REQUEST_BYTES = 2**20  # other than an upload
ROWS = 10_000  # in a test set, or a file to translate
FILE_CHARACTERS = 3_000_000  # in those rows
SYSTEMS = 6
QUEUE = 128  # translations that wait for their turn
JOBS = 2  # evaluations and file translations at one time
JOB_SECONDS = 15 * 60  # on a shared page
ABSENCE_SECONDS = 45  # after which the job of a visitor who has gone is cancelled
VISITORS = 1000  # whose state each tab keeps
HELD_CHARACTERS = 100_000_000  # in the results that each tab keeps for them


def check_text(what: str, text: object) -> str:
    if not isinstance(text, str | None):
        raise UserError(f"The {what} must be text.")
    if len(text or "") > TEXT_CHARACTERS:
        raise UserError(f"The {what} is longer than {TEXT_CHARACTERS:,} characters: shorten it, or send it as a file.")
    return (text or "").encode(errors="replace").decode()


def check_beam_size(size: object) -> int:
    if not isinstance(size, int | float) or size not in range(1, BEAM_SIZE + 1):
        raise UserError(f"The beam size must be a whole number from 1 to {BEAM_SIZE}.")
    return int(size)


def check_rows[T](name: str, rows: Iterable[T], length: Callable[[Any], int] = len) -> list[T]:
    """Read the rows, unless there are too many or they are too long."""
    kept, characters = [], 0
    for row in rows:
        kept.append(row)
        characters += length(row)
        if len(kept) > ROWS or characters > FILE_CHARACTERS:
            raise UserError(
                f"{name} has more than {ROWS:,} rows or {FILE_CHARACTERS:,} characters: "
                "use a part of it, or the command line."
            )
    return kept


def check_unpacked(path: Path, public: bool) -> None:
    """Refuse a file that is too big once unpacked, before any reader holds it."""
    try:
        with path.open("rb") as file:
            size = _unpacked_size(file.read(), public)
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError) as error:
        raise UserError(f"{path.name} is damaged or has a password: unpack it, or pack it again.") from error
    if size > UNPACKED_BYTES:
        raise UserError(f"{path.name} unpacks to more than {UNPACKED_BYTES // 2**20} MB: use a part of it.")


def _unpacked_size(content: bytes, public: bool, depth: int = 0) -> int:
    """The size with every archive unpacked, or any number past the limit."""
    if public and content.startswith(b"PAR1"):  # its dictionaries can stand for any amount of text
        raise UserError("A shared page takes no Parquet files: save the table as CSV.")
    members: Iterable[io.BufferedIOBase | IO[bytes]]
    if content.startswith(b"\x1f\x8b"):
        members = [gzip.GzipFile(fileobj=io.BytesIO(content))]
    elif content.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(io.BytesIO(content))
        members = map(archive.open, archive.infolist())
    else:
        return len(content)
    total = 0
    for member in members:
        inner = member.read(UNPACKED_BYTES + 1)
        if depth > 3 or total + len(inner) > UNPACKED_BYTES:
            return UNPACKED_BYTES + 1
        total += max(len(inner), _unpacked_size(inner, public, depth + 1))
    return total
