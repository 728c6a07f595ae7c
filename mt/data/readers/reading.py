"""What every format shares while a file is read: the options, the result, and the rule for broken records."""

from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from mt.errors import UserError
from mt.languages import Direction

NumberedTexts = Iterator[tuple[int, Sequence[str]]]  # each record's number in its file, and its texts
SAMPLE_ROWS = 200  # columns are chosen once, from this many records
PATIENCE = 1000  # broken records after which a mostly broken file is refused without reading on
UNDECODABLE = "not valid text in the file's encoding"
ENCODING_REMEDY = "save the file as UTF-8, or name its encoding with --encoding"


class OptionError(UserError):
    """A mistake that an option mends. The page shows the `cause`, and points to its own control for the `option`."""

    def __init__(self, cause: str, option: str, remedy: str) -> None:
        super().__init__(cause, option, remedy)
        self.cause, self.option, self.remedy = cause, option, remedy

    def __str__(self) -> str:
        return f"{self.cause}: {self.remedy}."


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None
    # The order of the languages in a headerless file, or the source and target columns by name or 1-based number.
    columns: tuple[str, str] | None = None


@dataclass(frozen=True)
class Layout:
    """Which columns were read as what. A column goes by its header, or else by its number from 1."""

    source: str
    references: tuple[str, ...]  # the first is the target of training
    outputs: tuple[str, ...] = ()  # of systems to score
    unused: tuple[str, ...] = ()
    has_columns: bool = True  # if not, as in a pair of files or a TMX, there was nothing to choose

    def describe(self) -> str:
        roles = {
            "source": [self.source] if self.source else [],
            "reference" if len(self.references) == 1 else "references": self.references,
            "output" if len(self.outputs) == 1 else "outputs": self.outputs,
            "not used": self.unused,
        }
        parts = [f"{role} = {', '.join(names)}" for role, names in roles.items() if names]
        return f"{'Columns' if self.has_columns else 'Read'}: {'; '.join(parts)}"


class Record(NamedTuple):
    number: int  # its row in a sheet or a CSV file, else its line or unit
    texts: Sequence[str]  # the source, the references and the outputs
    layout: Layout


@dataclass
class Reading:
    name: str
    direction: Direction
    options: ReadOptions
    on_broken: Callable[[str], None] | None
    # What to take from each record: source and target; those with further references and outputs; or every cell.
    wanted: Literal["pairs", "records", "cells"] = "pairs"
    is_sample: bool = False  # only the first records are wanted, so nothing needs counting to the end
    layout: Layout | None = None  # set before the first record is given out
    unit: str = "line"  # what the format's record numbers count
    continuations: list[int] = field(default_factory=list)  # the lines of a CSV file that begin no row
    good: int = 0
    broken: int = 0
    first_problem: str = ""

    def error(self, message: str) -> UserError:
        return UserError(f"{self.name} {message}")

    def option_error(self, cause: str, option: str, remedy: str) -> OptionError:
        return OptionError(f"{self.name} {cause}", option, remedy)

    def skip(self, number: int, reason: str) -> None:
        problem = f"{self.unit} {number}: {reason}"
        if self.on_broken is None:
            if reason == UNDECODABLE:
                raise self.option_error(problem, "encoding", ENCODING_REMEDY)
            raise self.error(f"{problem}. Mend or remove that {self.unit}.")
        if reason == UNDECODABLE:
            problem += " (--encoding names another)"
        self.broken += 1
        self.first_problem = self.first_problem or problem
        self.on_broken(f"{self.name} {problem}")
        if self.broken >= PATIENCE:
            self._refuse_if_mostly_broken()

    def checked(self, records: Iterable[tuple[int, Sequence[str]]]) -> "Checked":
        for number, texts in records:
            try:  # Undecodable bytes and halves of JSON escapes are lone surrogates, which this finds fastest.
                for text in texts:
                    text.encode()
            except UnicodeEncodeError:
                self.skip(number, UNDECODABLE)
            else:
                self.good += 1
                yield number - bisect(self.continuations, number), texts, self.layout
        self._refuse_if_mostly_broken()
        if not self.good:
            raise self.error("holds no sentence pairs: check that it is the right file.")

    def _refuse_if_mostly_broken(self) -> None:
        if self.broken > self.good:
            counts = f"{self.broken:,} of {self.broken + self.good:,} records read"
            raise self.error(f"is mostly broken ({counts}), first at {self.first_problem}. Mend it or export it again.")


Checked = Iterator[tuple[int, Sequence[str], Layout | None]]  # a Record's fields, since plain tuples are quicker
