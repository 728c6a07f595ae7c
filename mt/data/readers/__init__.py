"""The one reader layer, for training, evaluation and uploads. docs/formats.md says what it accepts."""

from mt.data.readers.files import Part, find_parts
from mt.data.readers.pairs import aligned_length, read_pairs
from mt.data.readers.reading import ReadOptions
from mt.data.readers.streams import read_lines

__all__ = ["Part", "ReadOptions", "aligned_length", "find_parts", "read_lines", "read_pairs"]
