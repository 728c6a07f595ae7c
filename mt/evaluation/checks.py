"""The checks on a test set's text, without which a score could be wrong in silence."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mt.data.alignment import SERIOUS, are_unrelated, find_slip
from mt.data.forms import find_repair
from mt.data.identify import MOSTLY, NOTABLE, other_language
from mt.data.readers import OptionError
from mt.errors import UserError
from mt.languages import mostly_written_in, name_of

MOST_EMPTY = 0.1  # the share of the references or sources that may be empty


@dataclass
class Checks:
    """In each check, `what` names the texts, as in "references in test.csv"."""

    strict: bool = True  # if not, a fault is only noted
    undo: bool = True  # whether tokenisation and the like are undone
    notes: list[str] = field(default_factory=list)  # what a reader of the scores must know

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def ordinary(self, what: str, texts: list[str], language: str, other_side: str) -> list[str]:
        """The texts as a person would write them, once they are known to be in the language."""
        repair = find_repair(texts, language)
        repaired = list(map(repair, texts))
        other, share = other_language(repaired, language)
        instead = f" but {name_of(other)}" if other and share >= MOSTLY else ""
        if instead or not mostly_written_in(repaired, language, rather_than=other_side):
            cause = f"The {what} are not {name_of(language)}{instead}"
            if self.strict:
                raise OptionError(cause, "direction", "check the file, its columns and --direction")
            self.note(f"{cause}.")
        elif other and share >= NOTABLE:
            self.note(f"About {share:.0%} of the {what} are {name_of(other)}, not {name_of(language)}.")
        for note in repair.notes(f"the {what}", self.undo):
            self.note(note)
        return repaired if self.undo else texts

    def few_empty(self, what: str, empty_rows: Sequence[int], count: int) -> None:
        if not empty_rows:
            return
        cause = f"Of the {count:,} {what}, {len(empty_rows):,} are empty (the first in row {empty_rows[0]:,})"
        if self.strict and len(empty_rows) > max(1, MOST_EMPTY * count):
            raise UserError(f"{cause}: fill in or remove those rows.")
        self.note(f"{cause}, which lowers the scores.")

    def aligned(self, what: str, texts: list[str], others: list[str], row_numbers: Sequence[int]) -> None:
        lengths = np.array([list(map(len, others)), list(map(len, texts))]).T
        if slip := find_slip(lengths):
            cause = f"The {what} are {slip.describe('row', row_numbers[slip.first_row])}"
            if self.strict and slip.rows >= SERIOUS * len(texts):
                raise UserError(f"{cause}: look there for a line that is missing or added.")
            self.note(f"{cause}.")
        elif are_unrelated(lengths):
            self.note(f"The lengths of the {what} do not follow the test set's: check the order of the rows.")
