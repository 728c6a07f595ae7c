"""Choosing a format by a file's extension, and reading and writing files of text."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice, tee
from pathlib import Path
from typing import BinaryIO, TextIO

from mt.data.readers.streams import decode, open_bytes
from mt.documents.delimited import translate_table
from mt.documents.html import declared, translate_html
from mt.documents.markup import Malformed, Translate
from mt.documents.messages import translate_json, translate_po
from mt.documents.subtitles import translate_subtitles
from mt.errors import UserError
from mt.files import replacing
from mt.languages import Direction

TEXT_BYTES = 20 * 10**6  # for a format that is held in memory whole


def _translate_markdown(text: str, translate: Translate) -> str:
    from mt.documents.markdown import translate_markdown

    return translate_markdown(text, translate)


_TEXT_FORMATS = {
    ".srt": translate_subtitles,
    ".vtt": translate_subtitles,
    ".md": _translate_markdown,
    ".markdown": _translate_markdown,
    ".html": translate_html,
    ".htm": translate_html,
    ".po": translate_po,
    ".pot": translate_po,
    ".json": translate_json,
}
BINARY_EXTENSIONS = (".docx", ".xlsx")
TABLE_EXTENSIONS = (".csv", ".tsv", ".xlsx")
EXTENSIONS = (*_TEXT_FORMATS, ".docx", *TABLE_EXTENSIONS)
_REFUSED = {  # each remedy, and the extensions that get it
    "save it as .docx": ".doc .docm .epub .odt .pages .pdf .rtf",
    "save it as .xlsx or .csv": ".numbers .ods .parquet .xls .xlsb .xlsm",
    "copy its text into a .docx or .txt file": ".key .odp .ppt .pptx",
    "save it as .srt or .vtt": ".ass .sbv .ssa .sub .ttml",
    "translate the .po file that it was made from": ".mo",
    "unpack it, and translate the files in it": ".7z .bz2 .rar .tar .tgz .xz .zip .zst",
    "give a file of text": ".bmp .exe .gif .jpeg .jpg .mkv .mov .mp3 .mp4 .png .tif .tiff .wav .webp",
    "its structure would be damaged (to translate it as plain lines, rename it to .txt)": (
        ".arb .css .ini .ipynb .js .json5 .jsonc .jsonl .ndjson .php .plist .properties .py .resx .strings .svg .tex "
        ".tmx .toml .xcstrings .xhtml .xlf .xliff .xml .yaml .yml"
    ),
}


def is_document(path: Path, column: str | None = None) -> bool:
    """True for a file that `translate_file` is for, and false for plain text. Any other format is refused."""
    extension = path.suffix.lower()
    if extension == ".gz" and is_document(path.with_suffix(""), column):  # only plain text is read while packed
        raise UserError(f"{path.name} is packed: unpack it, and translate {path.stem}.")
    for remedy, extensions in _REFUSED.items():
        if extension in extensions.split():
            raise UserError(f"{path.name} is a {extension} file, which cannot be translated: {remedy}.")
    if column and extension not in TABLE_EXTENSIONS:
        raise UserError(f"{path.name} has no columns: --column is for {', '.join(TABLE_EXTENSIONS)} files.")
    return bool(column) if extension == ".tsv" else extension in EXTENSIONS  # plain text keeps its tabs


def translate_file(
    path: str | Path,
    output: str | Path,
    translate: Translate,
    column: str | None = None,
    encoding: str | None = None,
    direction: Direction | None = None,
) -> None:
    """Translate a document's text and keep the rest. The output appears only once it is whole.

    `translate` takes a list of texts to a list of their translations, and may be called several times.
    `direction` helps to detect the encoding, names a table's new column, and becomes a web page's `lang`.
    """
    with replacing(Path(output)) as file:
        write_translation(Path(path), file, translate, column, encoding, direction)


def write_translation(
    path: Path,
    output: BinaryIO,
    translate: Translate,
    column: str | None = None,
    encoding: str | None = None,
    direction: Direction | None = None,
) -> None:
    """As `translate_file`, into an open file."""
    extension, language = path.suffix.lower(), direction.target if direction else None
    if not is_document(path, column) and extension != ".tsv":
        raise UserError(f"{path.name} is not a document: its name must end in one of {', '.join(EXTENSIONS)}.")
    if extension == ".docx":
        from mt.documents.word import translate_docx

        translate_docx(path, output, translate)
    elif extension == ".xlsx":
        from mt.documents.workbook import translate_xlsx

        translate_xlsx(path, output, translate, column, language)
    elif extension in TABLE_EXTENSIONS:
        rows = translate_table(path.name, lines_with_ends(path, encoding, direction), translate, column, language)
        output.write(next(rows).encode("utf-8-sig" if _has_mark(path) else "utf-8"))
        output.writelines(row.encode() for row in rows)
    else:
        output.write(_translate_text(path, translate, encoding, direction))


def _translate_text(path: Path, translate: Translate, encoding: str | None, direction: Direction | None) -> bytes:
    with _open_text(path, encoding, direction) as file:
        source = file.read(TEXT_BYTES + 1)
        if len(source.encode()) > TEXT_BYTES:  # undecodable bytes raise here, and `open_bytes` words the message
            raise UserError(f"{path.name} is larger than {TEXT_BYTES // 10**6} MB: split it into parts.")
    line_end = max("\r\n", "\n", "\r", key=lambda end: source.count(end) * len(end))
    source = source.replace("\r\n", "\n").replace("\r", "\n")
    translate_format = _TEXT_FORMATS[path.suffix.lower()]
    try:
        text = translate_format(source, translate)
    except Malformed as error:
        raise UserError(f"{path.name} {error}") from error
    if text == source:
        return path.read_bytes()
    if translate_format is translate_html:
        text = declared(text, direction.target if direction else None)
    return text.replace("\n", line_end).encode("utf-8-sig" if _has_mark(path) else "utf-8")


def translate_lines(
    lines: Iterable[str], stream: Callable[[Iterable[str]], Iterator[str]], path: Path | None
) -> Iterator[str]:
    """Plain text: each line's translation, with the end that the line had. `stream` is as `Translator.stream`."""
    sources, originals = tee(lines)
    texts = (line.rstrip("\r\n") for line in sources)
    if path and path.suffix.lower() == ".tsv":  # a blank line after each row keeps rows from being read as a paragraph
        outputs: Iterator[str] = islice(stream(text for row in texts for text in (row, "")), 0, None, 2)
    else:
        outputs = stream(texts)
    for output in outputs:
        line = next(originals)
        yield output + (line.removeprefix(line.rstrip("\r\n")) or "\n")


def lines_with_ends(path: Path, encoding: str | None, direction: Direction | None) -> Iterator[str]:
    with _open_text(path, encoding, direction) as file:
        for number, line in enumerate(file, 1):
            try:
                line.encode()
            except UnicodeEncodeError:
                raise UserError(f"{path.name} line {number} is not valid text: save the file as UTF-8.") from None
            yield line


@contextmanager
def _open_text(path: Path, encoding: str | None, direction: Direction | None) -> Iterator[TextIO]:
    with open_bytes(path) as stream:
        try:
            text = decode(stream, path.name, [direction.source] if direction else ["de", "zh"], encoding)
        except UserError as error:
            if encoding or path.suffix.lower() in ("", ".txt", *EXTENSIONS) or b"\0" not in stream.peek():
                raise
            problem = f"is a binary {path.suffix} file, which cannot be translated"
            raise UserError(f"{path.name} {problem}: save it as UTF-8 text or as .docx.") from error
        yield text.stream


def _has_mark(path: Path) -> bool:
    """Whether the file starts with a byte-order mark, which some Windows programs need to recognise UTF-8."""
    with path.open("rb") as file:
        return file.read(3).startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
