"""A file's structure: its texts go out to be translated, and their translations go back in. See docs/documents.md."""

from mt.documents.files import (
    BINARY_EXTENSIONS,
    TABLE_EXTENSIONS,
    is_document,
    lines_with_ends,
    translate_file,
    translate_lines,
    write_translation,
)
from mt.documents.html import translate_html

__all__ = [
    "BINARY_EXTENSIONS",
    "TABLE_EXTENSIONS",
    "is_document",
    "lines_with_ends",
    "translate_file",
    "translate_html",
    "translate_lines",
    "write_translation",
]
