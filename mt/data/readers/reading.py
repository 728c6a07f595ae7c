"""What every format shares while a file is read: the options, and the rule for broken records."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from mt.errors import UserError
from mt.languages import Direction

NumberedPairs = Iterator[tuple[int, str, str]]
SAMPLE_ROWS = 200  # columns are chosen once, from this many records
PATIENCE = 1000  # broken records after which a mostly broken file is refused without reading on
UNDECODABLE = "not valid text in the file's encoding (--encoding names another)"


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None
    # The order of the languages in a headerless file, or the source and target columns by name or 1-based number.
    columns: tuple[str, str] | None = None


@dataclass
class Reading:
    name: str
    direction: Direction
    options: ReadOptions
    on_broken: Callable[[str], None] | None
    unit: str = "line"  # what the format's record numbers count
    good: int = 0
    broken: int = 0
    first_problem: str = ""

    def error(self, message: str) -> UserError:
        return UserError(f"{self.name} {message}")

    def skip(self, number: int, reason: str) -> None:
        problem = f"{self.unit} {number}: {reason}"
        if self.on_broken is None:
            raise self.error(f"{problem}. Mend or remove that {self.unit}.")
        self.broken += 1
        self.first_problem = self.first_problem or problem
        self.on_broken(f"{self.name} {problem}")
        if self.broken >= PATIENCE:
            self._refuse_if_mostly_broken()

    def checked(self, pairs: Iterable[tuple[int, str, str]]) -> Iterator[tuple[str, str]]:
        for number, source, target in pairs:
            try:  # Undecodable bytes and halves of JSON escapes are lone surrogates, which this finds fastest.
                source.encode(), target.encode()
            except UnicodeEncodeError:
                self.skip(number, UNDECODABLE)
            else:
                self.good += 1
                yield source, target
        self._refuse_if_mostly_broken()
        if not self.good:
            raise self.error("holds no sentence pairs: check that it is the right file.")

    def _refuse_if_mostly_broken(self) -> None:
        if self.broken > self.good:
            counts = f"{self.broken:,} of {self.broken + self.good:,} records read"
            raise self.error(f"is mostly broken ({counts}), first at {self.first_problem}. Mend it or export it again.")
