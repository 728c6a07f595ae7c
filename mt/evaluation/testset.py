"""Test sets: finding one, and reading it without dropping a row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from mt.console import say
from mt.data.catalog import Rows, default_corpus, find_corpus
from mt.data.fingerprints import contains, fingerprints, load_seen
from mt.data.forms import is_lower_cased
from mt.data.pool import held_out_test_set
from mt.data.readers import Layout, ReadOptions, Record, aligned_length, read_records
from mt.data.readers.sides import Role, read_side
from mt.data.store import TEST
from mt.errors import UserError
from mt.evaluation.checks import Checks
from mt.languages import Direction


@dataclass
class TestSet:
    name: str
    direction: Direction
    sources: list[str]  # empty where only outputs and references were given
    references: list[list[str]]  # one list for each reference translation
    outputs: dict[str, list[str]] = field(default_factory=dict)  # of the systems that came in the same file
    row_numbers: Sequence[int] = ()  # where each row is in the user's file
    layout: Layout | None = None  # the columns or files that it was read from
    files: list[Path] = field(default_factory=list)  # which no result may be saved over
    lowercase: bool = False  # whether to score without regard to case, as lower-cased references need
    checks: Checks = field(default_factory=Checks)

    def __len__(self) -> int:
        return len(self.references[0])

    @classmethod
    def of_pairs(cls, name: str, direction: Direction, pairs: Sequence[tuple[str, str]]) -> "TestSet":
        return cls(name, direction, [source for source, _ in pairs], [[target for _, target in pairs]]).checked()

    @classmethod
    def of_records(cls, name: str, direction: Direction, records: Iterable[Record]) -> "TestSet":
        """From `read_records`, with any further references and systems' outputs."""
        return _gathered(name, direction, list(records)).checked()

    def checked(self) -> "TestSet":
        """Refuse what would give a wrong score, undo another toolkit's preparation, and take notes."""
        checks, (source_language, target_language) = self.checks, self.direction
        sources, references = f"sources in {self.name}", f"references in {self.name}"
        self.row_numbers = self.row_numbers or range(1, len(self) + 1)
        self._check_empty_rows()
        self.references = [checks.ordinary(references, texts, *self.direction.reverse) for texts in self.references]
        self.sources = checks.ordinary(sources, self.sources, source_language, target_language)
        for texts in self.references:
            checks.aligned(references, texts, self.sources or self.references[0], self.row_numbers)
        if is_lower_cased(self.sources):
            checks.note("The sources are lower-cased, which a model trained on ordinary text finds harder.")
        if all(map(is_lower_cased, self.references)):
            self.lowercase = checks.strict
            effect = "the scores ignore case" if self.lowercase else "every capital in an output counts as wrong"
            checks.note(f"The references are lower-cased, so {effect}.")
        self.outputs = {name: self._checked_outputs(name, texts) for name, texts in self.outputs.items()}
        return self

    def read_outputs(self, path: Path, encoding: str | None = None, name: str = "") -> dict[str, list[str]]:
        """The systems in an output file, by name: one, unless it is a table of several."""
        name = name or path.name
        columns = self.read_aligned(path, "output", encoding)
        if len(columns) == 1 and "" not in columns:
            self.checks.note(f"The outputs in {name} are its column {next(iter(columns))}.")
        names = [f"{name} ({column})" for column in columns] if len(columns) > 1 else [name]
        return {name: self._checked_outputs(name, texts) for name, texts in zip(names, columns.values(), strict=True)}

    def read_aligned(self, path: Path, role: Role, encoding: str | None) -> dict[str, list[str]]:
        """The columns of a file that must have a text for each row."""
        known = [self.references[0], self.sources] if self.sources else [self.references[0]]
        columns = read_side(path, role, self.direction, encoding, known)
        for texts in columns.values():
            aligned_length([(path.name, texts), (self.name, ["row"] * len(self))])
        return {column: texts[: len(self)] for column, texts in columns.items()}

    def references_by_row(self) -> list[list[str]]:
        """Where one of several references is missing, another stands in. An empty one would excuse a short output."""
        rows = zip(*self.references, strict=True)
        return [[text if text.strip() else next(filter(str.strip, row), text) for text in row] for row in rows]

    def seen_by(self, model_folder: Path) -> int | None:
        """In how many rows the model trained on the source or on a reference. None if its folder cannot say."""
        if (seen := load_seen(model_folder)) is None:
            return None
        found = contains(seen, fingerprints(self.sources, self.direction.source))
        for references in self.references:
            found |= contains(seen, fingerprints(references, self.direction.target))
        return int(found.sum())

    def _checked_outputs(self, name: str, texts: list[str]) -> list[str]:
        what = f"outputs in {name}"
        texts = self.checks.ordinary(what, texts, *self.direction.reverse)
        self.checks.aligned(what, texts, self.references[0], self.row_numbers)
        rows = zip(texts, self.references[0], strict=True)
        if empty := sum(not text.strip() and bool(reference.strip()) for text, reference in rows):
            self.checks.note(f"{empty:,} of the {what} are empty.")
        if is_lower_cased(texts) and not is_lower_cased(self.references[0]):
            self.checks.note(f"The {what} are lower-cased and the references are not, which lowers their scores.")
        return texts

    def _check_empty_rows(self) -> None:
        """A row that is blank on every side only separates documents. Without sources, any blank row may."""
        sides = {"references": [row[0] for row in self.references_by_row()]}
        if self.sources:
            sides["sources"] = self.sources
        is_used = [not self.sources or any(map(str.strip, row)) for row in zip(*sides.values(), strict=True)]
        for side, texts in sides.items():
            if not any(map(str.strip, texts)):
                raise UserError(f"{self.name} has no {side}: check the file and its columns.")
            rows = zip(self.row_numbers, texts, is_used, strict=True)
            empty_rows = [number for number, text, used in rows if used and not text.strip()]
            self.checks.few_empty(f"{side} in {self.name}", empty_rows, len(self))


def read_test_set(name: str, direction: Direction, options: ReadOptions) -> TestSet:
    """The test part of a `--data` value."""
    return _from_corpus(name, direction, options).checked()


def assemble_test_set(
    direction: Direction,
    options: ReadOptions,
    data: str | None,
    sources: Path | None,
    references: Sequence[Path],
    model_folders: Sequence[Path] = (),
    outputs: Sequence[Path] = (),
    clean: bool = True,
) -> TestSet:
    """The test set that a command's arguments mean. With none: a model's own, else the default corpus's."""
    if sources and (data or not references):
        raise UserError("--sources goes with --references, in place of --data.")
    checks = Checks(strict=clean, undo=clean)
    if references and not data:
        test = _from_sides(direction, options.encoding, sources, references[0], [*references[1:], *outputs])
        references = references[1:]
    elif not data and (own := next((folder / TEST for folder in model_folders if (folder / TEST).is_file()), None)):
        test = _from_corpus(str(own), direction, ReadOptions())
        test.name = f"{own.parent.name}/{TEST}"
        checks.undo = False  # it is in the form that the model was trained on
    else:
        test = _from_corpus(data or default_corpus(direction), direction, options)
    for path in references:
        columns = test.read_aligned(path, "reference", options.encoding)
        test.references += columns.values()
        layout = test.layout or Layout(test.name, (test.name,), has_columns=False)
        test.layout = replace(layout, references=layout.references + _labels(path, columns))
    test.checks = checks
    return test.checked()


def _from_corpus(name: str, direction: Direction, options: ReadOptions) -> TestSet:
    corpus = find_corpus(name, direction)
    if corpus.split_by_hash:
        pairs = held_out_test_set(corpus, direction, options)
        sources, references = [source for source, _ in pairs], [target for _, target in pairs]
        return TestSet(f"{corpus.name} (held out)", direction, sources, [references], files=_paths(corpus.train))
    files = corpus.train if corpus.undivided else corpus.test[:1]
    if not files:
        raise UserError(f"{name} has no test file: name the file to score on with --data.")
    if len(corpus.test) > 1:
        others = ", ".join(map(_file_name, corpus.test[1:]))
        say(f"{corpus.name} has several test sets. Using {_file_name(files[0])}; --data can also name {others}.")
    label = corpus.name if corpus.undivided else f"{corpus.name} ({_file_name(files[0])})"
    records = [
        record
        for rows in files
        for record in islice(read_records(rows.part, direction, options), rows.start, rows.stop)
    ]
    # A file with no split in its name may be an earlier result, which the next may replace.
    training = [path for path in _paths(corpus.train) if "train" in path.as_posix().lower()]
    return replace(_gathered(label, direction, records), files=_paths(files + corpus.valid + corpus.test) + training)


def _gathered(name: str, direction: Direction, records: list[Record]) -> TestSet:
    if not records:
        raise UserError(f"{name} has no rows to score on: check that it is the right file.")
    if len({(len(record.layout.references), record.layout.outputs) for record in records}) > 1:
        raise UserError(f"The files in {name} have different columns: score each by itself.")
    layout = records[0].layout
    sources, *columns = map(list, zip(*(record.texts for record in records), strict=True))
    references = columns[: len(layout.references)]
    outputs = dict(zip(layout.outputs, columns[len(layout.references) :], strict=True))
    numbers = [record.number for record in records]
    can_find_rows = numbers == sorted(set(numbers))  # not so in several files, or in JSON on a single line
    return TestSet(name, direction, sources, references, outputs, numbers if can_find_rows else (), layout)


def _from_sides(
    direction: Direction, encoding: str | None, sources: Path | None, reference: Path, others: Sequence[Path]
) -> TestSet:
    """The `others` are read for their length: they show which blank lines at the end are rows."""
    references = read_side(reference, "reference", direction, encoding)
    known = list(references.values())[:1]
    source_column = read_side(sources, "source", direction, encoding, known) if sources else {}
    source_texts = next(iter(source_column.values()), [])
    files = [(reference.name, known[0])]
    if sources:
        files.append((sources.name, source_texts))
        known.append(source_texts)
    for path in others:
        files += [(path.name, texts) for texts in read_side(path, "output", direction, encoding, known).values()]
    rows = aligned_length(files)
    source_label = _labels(sources, source_column)[0] if sources else ""
    layout = Layout(source_label, _labels(reference, references), has_columns=False)
    reference_texts = [texts[:rows] for texts in references.values()]
    return TestSet(reference.name, direction, source_texts[:rows], reference_texts, layout=layout)


def _labels(path: Path, columns: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"{path.name} ({column})" if column else path.name for column in columns)


def _paths(files: list[Rows]) -> list[Path]:
    return [path for rows in files for path in rows.part]


def _file_name(rows: Rows) -> str:
    """The file's name; for a pair of files, their stem."""
    return rows.part[0].name if len(rows.part) == 1 else Path(rows.part[0].name.removesuffix(".gz")).stem
