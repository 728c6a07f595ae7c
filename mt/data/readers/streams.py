"""Turn a file into bytes, and bytes into lines."""

import codecs
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from mt.data.readers.reading import ENCODING_REMEDY, UNDECODABLE, OptionError
from mt.errors import UserError

File = Path | zipfile.Path
SAMPLE_BYTES = 1 << 18
# What Windows calls "ANSI" where each language is spoken. The rest use Windows-1252.
_LEGACY_ENCODINGS = {
    "ar": "cp1256", "cs": "cp1250", "el": "cp1253", "he": "cp1255", "ja": "cp932", "ko": "cp949", "pl": "cp1250",
    "ru": "cp1251", "th": "cp874", "tr": "cp1254", "uk": "cp1251", "vi": "cp1258",
    "zh": "gb18030 cp950", "zh-Hant": "cp950 gb18030",
}  # fmt: skip
# UTF-8's accents and quotes, and GB18030's punctuation, as they look when misread as Windows-1252.
_MOJIBAKE = re.compile("Ã[\xa0-\xbfŸœ]|â€|¡[ª®¯°±\xad]|£¬")


class Text(NamedTuple):
    head: str  # the beginning, with "\n" for line ends, to tell the format by
    stream: io.TextIOWrapper  # the whole; undecodable bytes appear in it as lone surrogates


def read_lines(path: Path, language: str, encoding: str | None = None) -> Iterator[str]:
    """The lines of a plain or gzipped text file, without their ends."""
    for number, line in enumerate(unchecked_lines(path, [language], encoding), 1):
        try:
            line.encode()
        except UnicodeEncodeError:
            raise OptionError(f"{path.name} line {number}: {UNDECODABLE}", "encoding", ENCODING_REMEDY) from None
        yield line


def unchecked_lines(file: File, languages: Sequence[str], encoding: str | None) -> Iterator[str]:
    with open_bytes(file) as stream:
        for line in decode(stream, file.name, languages, encoding).stream:
            yield line.rstrip("\r\n")


@contextmanager
def open_bytes(file: File) -> Iterator[io.BufferedReader]:
    """The bytes, gunzipped, with a sample to peek at. Failures while they are read become messages here."""
    raw: Any
    try:
        with file.open("rb") as raw:
            stream = io.BufferedReader(raw, SAMPLE_BYTES)
            if stream.peek().startswith(b"\x1f\x8b"):
                stream = io.BufferedReader(gzip.GzipFile(fileobj=stream), SAMPLE_BYTES)
            yield stream
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, NotImplementedError) as error:
        raise UserError(f"{file.name} is damaged or cut short: download or copy it again.") from error
    except UnicodeError as error:
        raise OptionError(f"{file.name} is {UNDECODABLE}", "encoding", ENCODING_REMEDY) from error
    except OSError as error:
        raise UserError(f"Cannot read {file} ({error.strerror or error}): check the path and permissions.") from error


def decode(stream: io.BufferedReader, name: str, languages: Sequence[str], encoding: str | None) -> Text:
    sample = _whole_characters(stream.peek())
    encoding = encoding or _detect_encoding(sample, name, languages)
    try:
        encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        head = sample.decode(encoding, "replace")
        "".encode(encoding)  # decoding an empty sample checks nothing
    except LookupError:
        remedy = "give --encoding one such as utf-8 or gb18030"
        raise OptionError(f"'{encoding}' is not an encoding", "encoding", remedy) from None
    if 10 * head.count("\0") > len(head):
        remedy = "export it as UTF-8 text, or give --encoding (such as utf-16-le)"
        raise OptionError(f"{name} is not plain text", "encoding", remedy)
    # One kind of line end a file, so that a stray carriage return in a sentence splits nothing.
    newline = "\r" if head.count("\r") > 2 * head.count("\n") else "\n"
    text = io.TextIOWrapper(stream, encoding, "surrogateescape", newline)
    if head.startswith("\ufeff"):
        text.read(1)
    return Text(head.removeprefix("\ufeff").replace("\r\n", "\n").replace(newline, "\n"), text)


def _whole_characters(sample: bytes) -> bytes:
    """Cut at an even offset, before a byte that is inside a character in none of the encodings."""
    if len(sample) < SAMPLE_BYTES:
        return sample
    return sample[: next((end for end in range(SAMPLE_BYTES - 2, 0, -2) if sample[end] in b'\0\n\r "'), None)]


def _detect_encoding(sample: bytes, name: str, languages: Sequence[str]) -> str:
    from charset_normalizer import from_bytes

    choices = [_LEGACY_ENCODINGS.get(code, "cp1252").split() for code in languages]
    # The English file of a pair has a few quotes at most, which cannot tell one Chinese encoding from another.
    is_partner = "en" in languages and len(languages) > 1
    legacy = list(dict.fromkeys(name for names in choices for name in (names[:1] if is_partner else names)))
    # No threshold: corpora are messy, and text that decodes must not be ruled out for its looks.
    matches = from_bytes(sample, cp_isolation=["utf_8", "utf_16", *legacy], threshold=1e9, preemptive_behaviour=False)
    best = next((match for match in matches if "utf_8" in match.could_be_from_charset), matches.best())
    if best is None or (best.encoding == "cp1252" and _MOJIBAKE.search(str(best))):
        cause = f"{name} is not text in one of utf-8, utf-16, {', '.join(legacy)}"
        raise OptionError(cause, "encoding", f"{ENCODING_REMEDY} (utf-8, if only some lines are damaged)")
    return "utf-8" if "utf_8" in best.could_be_from_charset else best.encoding
