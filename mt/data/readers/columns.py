"""Decide which columns hold the source and the target: by option, by name, by script, and never by guessing."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from mt.data.identify import wrong_language
from mt.data.readers import roles
from mt.data.readers.names import find_language, language_of
from mt.data.readers.reading import Layout, Reading
from mt.languages import LETTER, Direction, mostly_written_in, name_of

Pair = tuple[int, int]  # the source's column and the target's
Sample = Sequence[Sequence[str]]

_ATTRIBUTION = re.compile("^CC-BY .*Attribution")  # manythings.org's third column; its files have English first
_SENTENCE = re.compile(r"^(?!https?://|[\w:#/.-]*\d[\w:#/-]*$)", re.ASCII)  # not an address or an identifier
_DIGIT = re.compile(r"\d")


class Columns(NamedTuple):
    source: int
    references: Sequence[int]
    outputs: Sequence[int] = ()


def take(columns: Columns, names: Sequence[str], reading: Reading) -> list[int]:
    """Note the layout in `reading`, and return the columns that it wants, in the order of a record's texts."""
    if reading.wanted == "pairs":
        columns = Columns(columns.source, columns.references[:1])
    taken = [columns.source, *columns.references, *columns.outputs]

    def named(chosen: Sequence[int]) -> tuple[str, ...]:
        return tuple("".join(names[column : column + 1]).strip() or str(column + 1) for column in chosen)

    unused = [column for column, name in enumerate(names) if name.strip() and column not in taken]
    reading.layout = Layout(named(taken)[0], named(columns.references), named(columns.outputs), named(unused))
    return taken


def by_name(names: Sequence[str], rows: Sample, reading: Reading) -> Columns | None:
    """The columns, if `names` is a header that says where they are."""
    direction = reading.direction
    pair = _by_language(names, direction) or _by_role(names, rows, direction)
    if not (chosen := _chosen(reading)):
        return _with_other_translations(pair, names, rows, direction) if pair else None
    keys = [name.strip().lower() for name in names]
    if all(name in keys for name in chosen):
        source, target = keys.index(chosen[0]), keys.index(chosen[1])
    elif pair:
        source, target = _by_number(chosen, rows, reading)
    else:
        return None
    return Columns(source, [target], _outputs(names, rows, direction, but=[source, target]))


def without_names(rows: Sample, reading: Reading, names: Sequence[str] = ()) -> Columns:
    """The columns of rows whose header, if they have one, did not say where they are."""
    chosen = _chosen(reading)
    source, target = _by_number(chosen, rows, reading) if chosen else _by_content(rows, reading, names)
    return Columns(source, [target])


def text_columns(rows: Sample) -> list[int]:
    """The columns that are mostly filled with sentences, and not with numbers, addresses or identifiers."""
    width = max(map(len, rows), default=0)
    filled = [column for column in range(width) if 2 * len(_cells(rows, column)) > len(rows)]
    return [column for column in filled if _is_text(rows, column)]


def _chosen(reading: Reading) -> list[str]:
    """The columns that --columns picks, unless it only gives the order of the languages."""
    names = [name.strip().lower() for name in reading.options.columns or ()]
    if len(set(names)) == 1:
        cause = f"cannot have its source and its target in one column ({names[0]})"
        raise reading.option_error(cause, "columns", "give --columns two different ones")
    return [] if set(names) == {code.lower() for code in reading.direction} else names


def _by_number(chosen: list[str], rows: Sample, reading: Reading) -> Pair:
    if not all(name.isdecimal() and 1 <= int(name) <= max(map(len, rows)) for name in chosen):
        remedy = "give --columns two header names or numbers"
        raise reading.option_error(f"has no columns {' and '.join(chosen)}", "columns", remedy)
    return int(chosen[0]) - 1, int(chosen[1]) - 1


def _by_language(names: Sequence[str], direction: Direction) -> Pair | None:
    source, target = (find_language(names, language) for language in direction)
    return None if source is None or target is None or source == target else (source, target)


def _by_role(names: Sequence[str], rows: Sample, direction: Direction) -> Pair | None:
    keys = [roles.unlabelled(name) for name in names]
    pairs = [(keys.index(source), keys.index(target)) for source, target in roles.PAIRS if {source, target} <= {*keys}]
    if (source := roles.source_column(names, direction)) is not None:
        for is_wanted in (roles.is_target, roles.is_reference):
            targets = [at for at, name in enumerate(names) if at != source and is_wanted(name, direction)]
            pairs += [(source, at) for at in targets if _is_translation(rows, source, at)]
    if not pairs:
        return None
    first, second = pairs[0]  # a file that was made for the other direction has them the other way round
    is_reversed = wrong_language(_cells(rows, first), direction.source) == direction.target
    is_reversed &= wrong_language(_cells(rows, second), direction.target) == direction.source
    return _by_script(pairs[0], rows, direction) or ((second, first) if is_reversed else (first, second))


def _with_other_translations(pair: Pair, names: Sequence[str], rows: Sample, direction: Direction) -> Columns:
    """Beside a column that is named as the reference, one named "translation" or "target" is a system's output."""
    source, target = pair
    if roles.is_output(names[source], direction) or roles.is_reference(names[source], direction):
        return Columns(source, [target])  # read backwards, so any other translations are in the source language
    others = [at for at in range(len(names)) if at not in pair and _is_translation(rows, at, source)]
    twins = [at for at in others if roles.unlabelled(names[at]) == roles.unlabelled(names[target])]
    named = [at for at in sorted([target, *others]) if roles.is_reference(names[at], direction)]
    named.sort(key=lambda at: roles.is_further(names[at]))
    # "reference 2" without a "reference" adds to the target. It does not take its place.
    is_first_named = bool(named) and not roles.is_further(names[named[0]])
    references = named if is_first_named else list(dict.fromkeys([target, *twins, *named]))
    demoted = [at for at in [target, *twins] if at not in references]
    return Columns(source, references, sorted({*demoted, *_outputs(names, rows, direction, [source, *references])}))


def _outputs(names: Sequence[str], rows: Sample, direction: Direction, but: Sequence[int]) -> list[int]:
    named = [at for at, name in enumerate(names) if at not in but and roles.is_output(name, direction)]
    return [column for column in named if _is_text(rows, column)]


def _is_translation(rows: Sample, column: int, source: int) -> bool:
    """A column called "reference" or "source" may also cite where a row came from, which is short or has numbers."""
    if not _is_text(rows, column) or (_mostly(_DIGIT, rows, column) and not _mostly(_DIGIT, rows, source)):
        return False
    return 3 * _mean_bytes(_cells(rows, column)) > _mean_bytes(_cells(rows, source))


def _by_content(rows: Sample, reading: Reading, names: Sequence[str]) -> Pair:
    direction = reading.direction
    _refuse_other_languages(names or rows[0], reading)
    credits = [column for column in text_columns(rows) if _mostly(_ATTRIBUTION, rows, column)]
    texts = [column for column in text_columns(rows) if column not in credits]
    if len(texts) == 2 and (order := _by_language(reading.options.columns or (), direction)):
        return texts[order[0]], texts[order[1]]
    if pair := _by_script(texts, rows, direction):
        return pair
    source, target = direction
    if len(texts) == 2 and credits and "en" in direction:
        pair = (texts[0], texts[1]) if source == "en" else (texts[1], texts[0])
        if pair in _fitting_pairs(texts, rows, direction):
            return pair
    remedy = f"give their order, --columns {source} {target} or --columns {target} {source}"
    if names or len(texts) != 2:
        choices = ", ".join(names) or f"1 to {max(map(len, rows))}"
        remedy = f"give --columns the source, then the target, from: {choices}"
    cause = f"does not show which column is {name_of(source)} and which is {name_of(target)}"
    raise reading.option_error(cause, "columns", remedy)


def _by_script(columns: Sequence[int], rows: Sample, direction: Direction) -> Pair | None:
    fitting = list(islice(_fitting_pairs(columns, rows, direction), 2))
    return fitting[0] if len(fitting) == 1 else None


def _fitting_pairs(columns: Sequence[int], rows: Sample, direction: Direction) -> Iterator[Pair]:
    """Each choice of a source and a target that the columns' scripts allow."""
    sources = [column for column in columns if mostly_written_in(_cells(rows, column), *direction)]
    targets = [column for column in columns if mostly_written_in(_cells(rows, column), *direction.reverse)]
    return ((source, target) for source in sources for target in targets if source != target)


def _refuse_other_languages(names: Sequence[str], reading: Reading) -> None:
    named = {language: name.strip() for name in names if (language := language_of(name, reading.direction))}
    if len(named) >= 2:
        wanted = " and ".join(map(name_of, reading.direction))
        raise reading.option_error(
            f"has columns {', '.join(named.values())}, not {wanted}", "direction", "check --direction"
        )


def _cells(rows: Sample, column: int) -> list[str]:
    return [row[column] for row in rows if column < len(row) and row[column].strip()]


def _mean_bytes(cells: list[str]) -> float:
    return len("".join(cells).encode(errors="ignore")) / max(1, len(cells))


def _is_text(rows: Sample, column: int) -> bool:
    return _mostly(LETTER, rows, column) and _mostly(_SENTENCE, rows, column)


def _mostly(pattern: re.Pattern[str], rows: Sample, column: int) -> bool:
    cells = _cells(rows, column)
    return 2 * sum(bool(pattern.search(cell)) for cell in cells) > len(cells)
