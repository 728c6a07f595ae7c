"""The token store: a prepared corpus on disk, which is all that training reads."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from mt.data.batches import Pairs
from mt.data.tokenizers import load_tokenizer
from mt.errors import UserError
from mt.files import write_bytes
from mt.languages import Direction

MANIFEST, TOKENS, LENGTHS = "store.json", "tokens.bin", "lengths.bin"
VALID, TEST = "valid.jsonl", "test.jsonl"
TOKEN_TYPE = np.dtype("<u2")
MAX_VOCAB_SIZE = 2**16


@dataclass
class SourceReport:
    """What became of one `--data` source."""

    name: str
    terms: str
    pairs: int  # kept for training
    held_out: int
    converted: int  # from traditional characters
    dropped: dict[str, int]  # by reason
    broken: list[str]  # the first broken records, with their lines
    notes: list[str] = field(default_factory=list)  # anything else that the user should know of its text

    def __str__(self) -> str:
        counts = [f"{self.pairs:,} pairs to train on"]
        if self.held_out:
            counts.append(f"{self.held_out:,} held out")
        if self.converted:
            counts.append(f"{self.converted:,} converted to simplified characters")
        if self.dropped:
            counts.append("dropped " + ", ".join(f"{count:,} {reason}" for reason, count in self.dropped.items()))
        skipped = [f"skipped {record}" for record in self.broken]
        return "\n  ".join([f"{self.name}: {'; '.join(counts)}", *self.notes, *skipped])


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
            self.key: str = manifest["key"]  # a hash of the data and the settings
            self.direction = Direction.parse(manifest["direction"])
            self.cleaned: bool = manifest["cleaned"]
            self.trial: bool = manifest["trial"]
            self.sources = [SourceReport(**source) for source in manifest["sources"]]
            self.pieces: list[list[int]] = manifest["pieces"]  # for each side, the ids that occur in it
            self.tokenizer = load_tokenizer(folder)
            self.tokens = np.memmap(folder / TOKENS, TOKEN_TYPE, mode="r").view(np.ndarray)
            self.lengths = np.fromfile(folder / LENGTHS, TOKEN_TYPE).reshape(-1, 2)
            self.valid = load_pairs(folder / VALID, self.direction)
            if self.lengths.sum() != len(self.tokens):
                raise ValueError("the lengths do not match the tokens")
        except UserError:
            raise
        except (FileNotFoundError, ValueError, KeyError, TypeError, RuntimeError) as error:
            raise UserError(f"The prepared data in {folder} is damaged: delete that folder, and run again.") from error

    @cached_property
    def pairs(self) -> Pairs:
        return Pairs.packed(self.tokens, self.lengths)


def save_pairs(path: Path, pairs: list[tuple[str, str]], direction: Direction) -> None:
    lines = (json.dumps(dict(zip(direction, pair, strict=True)), ensure_ascii=False) + "\n" for pair in pairs)
    write_bytes(path, "".join(lines).encode())


def load_pairs(path: Path, direction: Direction) -> list[tuple[str, str]]:
    """Read what `save_pairs` wrote, without the reader layer, whose libraries a bare GPU host lacks."""
    return [(row[direction.source], row[direction.target]) for row in map(json.loads, path.read_bytes().splitlines())]
