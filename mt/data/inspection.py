"""A look at the first pairs of a training file, before minutes go into reading it all."""

from typing import NamedTuple

from mt.data.forms import SAMPLE_ROWS, Repair, find_repair, is_lower_cased
from mt.data.identify import MOSTLY, NOTABLE, other_language
from mt.data.readers import Part, ReadOptions, sample_records
from mt.languages import Direction, name_of


class Inspection(NamedTuple):
    repairs: tuple[Repair, Repair] | None  # of the source and the target, if either needs any
    notes: list[str]
    fault: str | None  # why it should not be trained on


def inspect(part: Part, direction: Direction, options: ReadOptions, clean: bool) -> Inspection:
    """Unless the data is to be cleaned, nothing is repaired or refused, and there are only notes."""
    records = sample_records(part, direction, options, SAMPLE_ROWS)
    layout, file = records[0].layout, " + ".join(path.name for path in part)
    names = [layout.source, layout.references[0]]
    notes = []
    if layout.has_columns:
        unused = f"; not used = {', '.join(layout.unused)}" if layout.unused else ""
        notes.append(f"Columns of {file}: source = {names[0]}; target = {names[1]}{unused}")
    if len(part) == 1:
        names = [f"column {name} of {file}" for name in names]
    # Untranslated pairs are dropped one by one, and say nothing of the rest.
    pairs = [texts for _, texts, _ in records if texts[0].casefold() != texts[1].casefold()]
    repairs, wrong = [], {}
    for side, (name, language) in enumerate(zip(names, direction, strict=True)):
        texts = [pair[side] for pair in pairs]
        repairs.append(find_repair(texts, language))
        if is_lower_cased(texts):
            notes.append(f"The text in {name} is lower-cased, so the model will learn no capitals from it.")
        other, share = other_language(list(map(repairs[-1], texts)), language)
        if other and share >= MOSTLY:
            wrong[f"the text in {name} is {name_of(other)}, not {name_of(language)}"] = other
        elif other and share >= NOTABLE:
            notes.append(f"About {share:.0%} of {name} is {name_of(other)}, not {name_of(language)}.")
        notes += repairs[-1].notes(name, clean)
    fault = next(iter(wrong), None)
    if len(wrong) == 2 and [code[:2] for code in wrong.values()] == [code[:2] for code in direction.reverse]:
        fault = f"the languages of {file} are swapped ({fault})"
    if not clean:
        return Inspection(None, [*notes, f"Note that {fault}."] if fault else notes, None)
    return Inspection((repairs[0], repairs[1]) if any(repair.undone for repair in repairs) else None, notes, fault)
