"""Test sets: finding one, and reading it without dropping a row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from mt.console import say
from mt.data.catalog import Corpus, Rows, default_corpus, find_corpus
from mt.data.cleaning import Cleaner
from mt.data.fingerprints import contains, fingerprints, load_seen
from mt.data.holdout import deciding_side, hold_out
from mt.data.readers import ReadOptions, aligned_length, read_lines
from mt.data.store import TEST
from mt.errors import UserError
from mt.languages import Direction, name_of, script_of


@dataclass
class TestSet:
    name: str
    direction: Direction
    sources: list[str]  # empty where only outputs and references were given
    references: list[list[str]]  # one list for each reference translation

    def __len__(self) -> int:
        return len(self.references[0])

    @classmethod
    def of_pairs(cls, name: str, direction: Direction, pairs: Sequence[tuple[str, str]]) -> "TestSet":
        return cls(name, direction, [source for source, _ in pairs], [[target for _, target in pairs]])

    def __post_init__(self) -> None:
        for side, rows in [("references", self.references[0]), *[("sources", self.sources)] * bool(self.sources)]:
            if not any(map(str.strip, rows)):
                raise UserError(f"{self.name} has no {side}: check the file and its columns.")
        script, texts = (
            script_of(self.direction.target),
            [row for row in self.references[0] if re.search(r"[^\W\d]", row)],
        )
        if script and 2 * sum(bool(script.search(row)) for row in texts) < len(texts):  # it decides BLEU's tokenizer
            raise UserError(
                f"The references in {self.name} are not {name_of(self.direction.target)}: check --direction."
            )

    def read_aligned(self, path: Path, encoding: str | None) -> list[str]:
        """The lines of a file in the target language, which must have one for each row."""
        lines = list(read_lines(path, self.direction.target, encoding))
        aligned_length([(path.name, lines), (self.name, ["row"] * len(self))])
        return lines[: len(self)]

    def seen_by(self, model_folder: Path) -> int | None:
        """In how many rows the model trained on the source or on a reference. None if its folder cannot say."""
        if (seen := load_seen(model_folder)) is None:
            return None
        found = contains(seen, fingerprints(self.sources, self.direction.source))
        for references in self.references:
            found |= contains(seen, fingerprints(references, self.direction.target))
        return int(found.sum())


def read_test_set(name: str, direction: Direction, options: ReadOptions) -> TestSet:
    """The test part of a `--data` value."""
    corpus = find_corpus(name, direction)
    if corpus.split_by_hash:
        return TestSet.of_pairs(f"{corpus.name} (held out)", direction, _held_out(corpus, direction, options))
    files = corpus.train if corpus.undivided else corpus.test[:1]
    if not files:
        raise UserError(f"{name} has no test file: name the file to score on with --data.")
    if len(corpus.test) > 1:
        others = ", ".join(map(_file_name, corpus.test[1:]))
        say(f"{corpus.name} has several test sets. Using {_file_name(files[0])}; --data can also name {others}.")
    label = corpus.name if corpus.undivided else f"{corpus.name} ({_file_name(files[0])})"
    return TestSet.of_pairs(label, direction, [pair for rows in files for pair in rows.read(direction, options)])


def assemble_test_set(
    direction: Direction,
    options: ReadOptions,
    data: str | None,
    sources: Path | None,
    references: Sequence[Path],
    model_folders: Sequence[Path] = (),
    outputs: Sequence[Path] = (),
) -> TestSet:
    """The test set that a command's arguments mean. With none: a model's own, else the default corpus's."""
    if sources and (data or not references):
        raise UserError("--sources goes with --references, in place of --data.")
    if references and not data:
        test = _from_plain_files(direction, options.encoding, sources, references[0], [*references[1:], *outputs])
        references = references[1:]
    elif not data and (own := next((folder / TEST for folder in model_folders if (folder / TEST).is_file()), None)):
        test = read_test_set(str(own), direction, ReadOptions())
        test.name = f"{own.parent.name}/{TEST}"
    else:
        test = read_test_set(data or default_corpus(direction), direction, options)
    test.references += [test.read_aligned(path, options.encoding) for path in references]
    return test


def _from_plain_files(
    direction: Direction, encoding: str | None, sources: Path | None, reference: Path, others: Sequence[Path]
) -> TestSet:
    files = [(path.name, list(read_lines(path, direction.target, encoding))) for path in (reference, *others)]
    files += [(sources.name, list(read_lines(sources, direction.source, encoding)))] if sources else []
    rows = aligned_length(files)
    return TestSet(reference.name, direction, files[-1][1][:rows] if sources else [], [files[0][1][:rows]])


def _file_name(rows: Rows) -> str:
    """The file's name; for a pair of files, their stem."""
    return rows.part[0].name if len(rows.part) == 1 else Path(rows.part[0].name.removesuffix(".gz")).stem


def _held_out(corpus: Corpus, direction: Direction, options: ReadOptions) -> list[tuple[str, str]]:
    """The pairs that training holds out for testing: cleaned in the same way, and chosen by the same rule."""
    pairs = (pair for rows in corpus.train for pair in rows.read(direction, options, on_broken=say))
    cleaned, side = list(dict.fromkeys(Cleaner(direction)(pairs))), deciding_side(direction)
    _, test = hold_out(fingerprints((pair[side] for pair in cleaned), direction[side]))
    return list(compress(cleaned, test))
