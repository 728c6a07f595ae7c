"""The one reader layer, for training, evaluation and uploads. docs/formats.md says what it accepts."""

from mt.data.readers.files import Part, find_parts
from mt.data.readers.pairs import aligned_length, read_pairs, read_records, sample_records
from mt.data.readers.previews import Preview, preview
from mt.data.readers.reading import Layout, OptionError, ReadOptions, Record
from mt.data.readers.streams import read_lines

__all__ = [
    "Layout",
    "OptionError",
    "Part",
    "Preview",
    "ReadOptions",
    "Record",
    "aligned_length",
    "find_parts",
    "preview",
    "read_lines",
    "read_pairs",
    "read_records",
    "sample_records",
]
