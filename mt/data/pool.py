"""Deciding which pairs train, which validate and test, and which are dropped.

The text waits in a temporary file. Memory holds only a few hashes for each pair, on which all the deciding is done.
"""

import tempfile
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import compress, islice
from pathlib import Path

import numpy as np

from mt.console import progress_bar
from mt.data.alignment import SERIOUS, find_slip
from mt.data.catalog import Corpus, Rows
from mt.data.cleaning import Cleaner
from mt.data.fingerprints import contains, distinct, fingerprint, fingerprints
from mt.data.forms import Repair
from mt.data.holdout import deciding_side, hold_out
from mt.data.normalise import tidy
from mt.data.readers import Part, ReadOptions
from mt.data.store import SourceReport
from mt.errors import UserError
from mt.languages import Direction

CHUNK = 10_000  # pairs
BROKEN_SHOWN = 20

Pair = tuple[str, str]


@dataclass
class Source:
    corpus: Corpus
    cleaner: Cleaner
    rows: slice = field(default_factory=lambda: slice(0))
    held_out: int = 0
    broken: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def skip(self, message: str) -> None:
        self.cleaner.dropped["broken"] += 1
        if len(self.broken) < BROKEN_SHOWN:
            self.broken.append(message)


@dataclass
class Pool:
    folder: Path | None  # for the temporary file
    direction: Direction
    options: ReadOptions
    clean: bool = True
    limit: int | None = None
    repairs: Mapping[Part, tuple[Repair, Repair]] = field(default_factory=dict)  # for the files that need them
    strict: bool = False  # whether a source that is largely misaligned is refused

    def __post_init__(self) -> None:
        self.trial_rows = max(1, self.limit // 3) if self.limit else None  # to validate on, and as many to test on
        self.text = tempfile.TemporaryFile(dir=self.folder)  # noqa: SIM115 (closed in __exit__)
        self.sources: list[Source] = []
        self.hashes = np.empty((0, 2), dtype=np.int64)  # the fingerprints of each pair's sentences
        self.kept = np.empty(0, dtype=bool)
        self.valid: list[Pair] = []
        self.test: list[Pair] = []

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *error: object) -> None:
        self.text.close()

    def fill(self, corpora: list[Corpus], judges: int, valid: list[Rows] | None, excluded: list[Rows]) -> None:
        """Read the corpora, of which the first `judges` give the validation and test sets, unless `valid` is given."""
        # The small files come first, so that a fault in one shows before minutes of work.
        self.valid = self._read(valid or [rows for corpus in corpora[:judges] for rows in corpus.valid])
        self.test = self._read([rows for corpus in corpora[:judges] for rows in corpus.test[:1]])
        never = self._read(excluded)
        if self.clean:
            never += self.valid + self._read([rows for corpus in corpora for rows in corpus.valid + corpus.test])

        self.read_training_data(corpora)
        held_valid, held_test = self.hold_out([] if valid else [one for one in corpora[:judges] if not one.valid])
        never += self.pairs(held_valid | held_test)
        judged = np.arange(len(self.kept)) < self.sources[judges - 1].rows.stop
        banned = [
            fingerprints((pair[side] for pair in never if pair[side].strip()), self.direction[side]) for side in (0, 1)
        ]
        overlaps = contains(distinct(np.concatenate(banned)), self.hashes)
        self.drop(overlaps[:, 0] | overlaps[:, 1], "overlapping validation or test data")
        self.require_training_pairs()

        chosen = self.valid if valid else self.valid + self.pairs(held_valid & judged)
        simplified = self.sources[0].cleaner.simplified
        self.valid = [simplified(tidy(source), tidy(target)) for source, target in chosen[: self.trial_rows]]
        self.test = (self.test + self.pairs(held_test & judged))[: self.trial_rows]
        if not self.valid:
            raise UserError("There are no pairs to validate on: give more data, or a validation set with --valid.")
        if self.limit:  # take from every source in turn
            turns = np.concatenate([self.kept[source.rows].cumsum() for source in self.sources])
            rows = np.flatnonzero(self.kept)
            self.kept[rows[turns[rows].argsort(kind="stable")[self.limit :]]] = False

    def _read(self, files: list[Rows]) -> list[Pair]:
        return list(self._stream(files))

    def _stream(self, files: list[Rows], on_broken: Callable[[str], None] | None = None) -> Iterator[Pair]:
        for rows in files:
            pairs = rows.read(self.direction, self.options, on_broken)
            if rows.part in self.repairs:
                repair_source, repair_target = self.repairs[rows.part]
                pairs = ((repair_source(source), repair_target(target)) for source, target in pairs)
            yield from pairs

    def read_training_data(self, corpora: list[Corpus]) -> None:
        hashes, exact = array("q"), array("q")
        enough = 3 * self.limit + 1000 if self.limit else None  # with room for what is dropped and held out
        for corpus in corpora:
            source = Source(corpus, Cleaner(self.direction, self.clean))
            first, lengths = len(exact), array("I")
            pairs = _measured(self._stream(corpus.train, source.skip), lengths)
            with progress_bar(iterable=pairs, desc=f"Reading {corpus.name}", unit=" pairs", unit_scale=True) as bar:
                for pair in islice(source.cleaner(bar), enough):
                    line = f"{pair[0]}\t{pair[1]}\n".encode()
                    self.text.write(line)
                    hashes.extend(map(fingerprint, pair))
                    exact.append(hash(line))
            source.rows = slice(first, len(exact))
            self.sources.append(source)
            if source.cleaner.dropped["swapped"] > len(exact) - first:
                raise UserError(f"Most of {corpus.name} has its languages swapped: check its header, or use --columns.")
            self._check_alignment(source, np.frombuffer(lengths, dtype=np.uintc).reshape(-1, 2))
        self.hashes = np.frombuffer(hashes, dtype=np.int64).reshape(-1, 2)
        self.kept = np.ones(len(exact), dtype=bool)
        if self.clean:
            repeated = np.ones_like(self.kept)
            repeated[np.unique(np.frombuffer(exact, dtype=np.int64), return_index=True)[1]] = False
            self.drop(repeated, "duplicate")

    def _check_alignment(self, source: Source, lengths: np.ndarray) -> None:
        if slip := find_slip(lengths):
            cause = f"The two sides of {source.corpus.name} are {slip.describe('pair', slip.first_row + 1)}"
            if self.strict and slip.rows >= SERIOUS * len(lengths):
                raise UserError(f"{cause}: look there for a line that is missing or added, or use --no-clean.")
            source.notes.append(f"{cause}.")

    def hold_out(self, needs_valid: list[Corpus]) -> tuple[np.ndarray, np.ndarray]:
        """Which rows validate and which test. They are no longer kept for training."""
        valid, test = np.zeros((2, len(self.kept)), dtype=bool)
        for source in self.sources:
            corpus, rows = source.corpus, source.rows
            if corpus.split_by_hash or corpus in needs_valid:
                low, high = hold_out(self.hashes[rows, deciding_side(self.direction)], self.trial_rows)
                valid[rows] = low  # even where an earlier source has the pair too
                if not corpus.test:
                    test[rows] = high
                source.held_out = int(((valid[rows] | test[rows]) & self.kept[rows]).sum())
        self.kept &= ~(valid | test)
        return valid, test

    def pairs(self, chosen: np.ndarray) -> list[Pair]:
        sentences = [sentence for _, chunk in self.chunks(chosen) for sentence in chunk]
        return list(dict.fromkeys(zip(sentences[::2], sentences[1::2], strict=True)))

    def chunks(self, chosen: np.ndarray) -> Iterator[tuple[np.ndarray, list[str]]]:
        """The chosen pairs, some at a time: their row numbers, and their sentences, source and target by turns."""
        self.text.seek(0)
        rows, lines = np.flatnonzero(chosen), compress(self.text, chosen.tobytes())
        for start in range(0, len(rows), CHUNK):
            text = b"".join(islice(lines, CHUNK)).decode()
            yield rows[start : start + CHUNK], text[:-1].replace("\t", "\n").split("\n")

    def drop(self, rows: np.ndarray, reason: str) -> None:
        for source in self.sources:
            source.cleaner.dropped[reason] += int((rows[source.rows] & self.kept[source.rows]).sum())
        self.kept &= ~rows

    def require_training_pairs(self) -> None:
        if not self.kept.any():
            report = " | ".join(str(report).partition("\n")[0] for report in self.reports())
            raise UserError(
                f"Nothing is left to train on ({report}): check the data and --direction, or use --no-clean."
            )

    def reports(self) -> list[SourceReport]:
        return [
            SourceReport(
                source.corpus.name,
                source.corpus.terms,
                int(self.kept[source.rows].sum()),
                source.held_out,
                source.cleaner.converted,
                dict((+source.cleaner.dropped).most_common()),
                source.broken,
                source.notes,
            )
            for source in self.sources
        ]


def held_out_test_set(corpus: Corpus, direction: Direction, options: ReadOptions) -> list[Pair]:
    """The pairs that training on this corpus holds out for testing."""
    with Pool(None, direction, options) as pool:
        pool.read_training_data([corpus])
        _, test = pool.hold_out([corpus])
        return pool.pairs(test)


def _measured(pairs: Iterable[Pair], lengths: array) -> Iterator[Pair]:
    for pair in pairs:
        lengths.append(len(pair[0]))
        lengths.append(len(pair[1]))
        yield pair
