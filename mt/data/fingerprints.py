"""Hashes that recognise a sentence whatever its case, spacing, punctuation or Chinese script variant."""

import re
from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path

import numpy as np

from mt.data.normalise import simplify, tidy
from mt.errors import damaged
from mt.files import write_bytes

SEEN = "seen.bin"
BYTES = 6  # against five million pairs, one unseen sentence in thirty million is taken for a seen one
RANGE = 256**BYTES

_NOT_LETTERS = re.compile(r"\W+")


def fingerprint(sentence: str) -> int:
    """The hash of a tidied, simplified sentence. Stored models and held-out sets depend on it never changing."""
    letters = _NOT_LETTERS.sub("", sentence.replace(" ", "")).casefold() or sentence
    return int.from_bytes(blake2b(letters.encode(), digest_size=BYTES).digest(), "little")


def fingerprints(sentences: Iterable[str], language: str) -> np.ndarray:
    """The hashes of sentences as a file holds them."""
    return np.array([fingerprint(simplify(tidy(sentence), language)) for sentence in sentences], dtype=np.int64)


def distinct(hashes: np.ndarray) -> np.ndarray:
    """Sorted and without repeats. `np.unique` does the same through a hash table several times the size."""
    ordered = np.sort(hashes, axis=None)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def contains(ordered: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Which of `hashes` are among the sorted ones."""
    if not len(ordered):
        return np.zeros(hashes.shape, dtype=bool)
    return ordered.take(np.searchsorted(ordered, hashes), mode="clip") == hashes


def save_seen(hashes: np.ndarray, folder: Path) -> None:
    write_bytes(folder / SEEN, distinct(hashes).astype("<i8").view(np.uint8).reshape(-1, 8)[:, :BYTES].tobytes())


def load_seen(folder: Path) -> np.ndarray | None:
    """The sorted hashes of the sentences that the folder's model trained on, if it keeps them."""
    if not (folder / SEEN).is_file():
        return None
    packed = np.fromfile(folder / SEEN, dtype=np.uint8)
    if not len(packed) or len(packed) % BYTES:
        raise damaged(folder / SEEN)
    return np.pad(packed.reshape(-1, BYTES), ((0, 0), (0, 8 - BYTES))).view("<i8").ravel()
