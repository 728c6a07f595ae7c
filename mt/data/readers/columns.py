"""Decide which columns hold the source and the target: by option, by name, by script, and never by guessing."""

import re
from collections.abc import Sequence

from mt.data.readers.names import find_language, language_of
from mt.data.readers.reading import Reading
from mt.languages import LANGUAGES, LATIN, Direction, name_of, script_of

Columns = tuple[int, int]  # source, target
Sample = Sequence[Sequence[str]]

# In order of trust: beside "input" and "output", a column called "source" says where the row came from.
_ROLES = (
    ("src", "tgt"), ("src", "trg"), ("source", "target"), ("input", "output"), ("original", "translation"),
    ("text", "translation"), ("source", "translation"), ("source", "reference"), ("原文", "译文"),
)  # fmt: skip
_ATTRIBUTION = re.compile("^CC-BY .*Attribution")  # manythings.org's third column; its files have English first
_LETTER = re.compile(r"[^\W\d_]")
_SENTENCE = re.compile(r"^(?!https?://|[\w:#/.-]*\d[\w:#/-]*$)", re.ASCII)  # not an address or an identifier


def by_name(names: Sequence[str], rows: Sample, reading: Reading) -> Columns | None:
    """The columns, if `names` is a header that says where they are."""
    if chosen := _chosen(reading):
        keys = [name.strip().lower() for name in names]
        if all(name in keys for name in chosen):
            return keys.index(chosen[0]), keys.index(chosen[1])
    found = _by_language(names, reading.direction) or _by_role(names, rows, reading)
    return without_names(rows, reading) if found and chosen else found


def without_names(rows: Sample, reading: Reading, names: Sequence[str] = ()) -> Columns:
    """The columns of rows whose header, if they have one, did not say where they are."""
    direction, width = reading.direction, max(map(len, rows))
    if chosen := _chosen(reading):
        if not all(name.isdecimal() and 1 <= int(name) <= width for name in chosen):
            raise reading.error(f"has no columns {' and '.join(chosen)}: give --columns two header names or numbers.")
        return int(chosen[0]) - 1, int(chosen[1]) - 1
    _refuse_other_languages(names or rows[0], reading)
    filled = [at for at in range(width) if 2 * sum(any(row[at : at + 1]) for row in rows) > len(rows)]
    texts = [column for column in filled if _mostly(_LETTER, rows, column) and _mostly(_SENTENCE, rows, column)]
    credits = [column for column in texts if _mostly(_ATTRIBUTION, rows, column)]
    texts = [column for column in texts if column not in credits]
    if found := (len(texts) == 2 and _in_given_order(texts, reading)) or _by_script(texts, rows, direction):
        return found
    source, target = direction
    if len(texts) == 2 and credits and "en" in direction:
        columns = (texts[0], texts[1]) if source == "en" else (texts[1], texts[0])
        if all(_mostly(script_of(code) or _LETTER, rows, at) for code, at in zip(direction, columns, strict=True)):
            return columns
    remedy = f"give their order, --columns {source} {target} or --columns {target} {source}"
    if names or len(texts) != 2:
        remedy = f"give --columns the source, then the target, from: {', '.join(names) or f'1 to {width}'}"
    raise reading.error(f"does not show which column is {name_of(source)} and which is {name_of(target)}: {remedy}.")


def _chosen(reading: Reading) -> list[str]:
    """The columns that --columns picks, unless it only gives the order of the languages."""
    names = [name.strip().lower() for name in reading.options.columns or ()]
    if len(set(names)) == 1:
        raise reading.error(f"cannot be read with --columns {names[0]} {names[1]}: name two different columns.")
    return [] if set(names) == {code.lower() for code in reading.direction} else names


def _by_language(names: Sequence[str], direction: Direction) -> Columns | None:
    source, target = (find_language(names, language) for language in direction)
    return None if source is None or target is None or source == target else (source, target)


def _by_role(names: Sequence[str], rows: Sample, reading: Reading) -> Columns | None:
    keys = [re.sub(r"[ _](text|sentence)$", "", name.strip().lower()) for name in names]
    for source, target in _ROLES:
        if source in keys and target in keys:
            columns = keys.index(source), keys.index(target)
            return _in_given_order(columns, reading) or _by_script(columns, rows, reading.direction) or columns
    return None


def _in_given_order(columns: Sequence[int], reading: Reading) -> Columns | None:
    order = None if _chosen(reading) else _by_language(reading.options.columns or (), reading.direction)
    return (columns[order[0]], columns[order[1]]) if order else None


def _by_script(columns: Sequence[int], rows: Sample, direction: Direction) -> Columns | None:
    # Chinese text often holds Latin letters, and Japanese Chinese ones, but seldom the other way round.
    letters = {code: LANGUAGES[code].letters if code in LANGUAGES else LATIN for code in direction}
    plain, marked = sorted(direction, key=lambda code: (letters[code] != LATIN, len(letters[code])))
    mark = re.compile(f"(?![{letters[plain]}])[{letters[marked]}]")
    with_mark = [column for column in columns if _mostly(mark, rows, column)]
    rest = [at for at in columns if at not in with_mark and _mostly(script_of(plain) or _LETTER, rows, at)]
    if len(with_mark) != 1 or len(rest) != 1:
        return None
    return (with_mark[0], rest[0]) if marked == direction.source else (rest[0], with_mark[0])


def _refuse_other_languages(names: Sequence[str], reading: Reading) -> None:
    named = {language: name.strip() for name in names if (language := language_of(name, reading.direction))}
    if len(named) >= 2:
        wanted = " and ".join(map(name_of, reading.direction))
        raise reading.error(f"has columns {', '.join(named.values())}, not {wanted}: check --direction.")


def _mostly(pattern: re.Pattern[str], rows: Sample, column: int) -> bool:
    cells = [row[column] for row in rows if column < len(row) and row[column].strip()]
    return 2 * sum(bool(pattern.search(cell)) for cell in cells) > len(cells)
