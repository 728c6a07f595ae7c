"""A file that is given as one side of a test set: its sources, its references, or a system's outputs.

Usually that is one sentence a line. But people also give WMT's files and tables, whose markup must not be scored.
"""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from mt.data.identify import wrong_language
from mt.data.readers import roles
from mt.data.readers.columns import text_columns
from mt.data.readers.pairs import PARQUET, XML, ZIP, read_cells
from mt.data.readers.reading import SAMPLE_ROWS, ReadOptions
from mt.data.readers.records import is_json
from mt.data.readers.streams import open_bytes, read_lines
from mt.data.readers.tables import QUOTED, SPREADSHEET_ERRORS, TITLE_ROWS, find_delimiter, is_prose, unquote
from mt.data.readers.wmt import is_sgml, sgml_segments
from mt.errors import UserError
from mt.languages import Direction, mostly_written_in

Role = Literal["source", "reference", "output"]
_JSON_TEXT = re.compile(r'"(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+"')
_ONE_CELL = re.compile(r'("(?:[^"]|"")*+"|[^"\n]*)\n')


def read_side(
    path: Path, role: Role, direction: Direction, encoding: str | None, known: Sequence[Sequence[str]] = ()
) -> dict[str, list[str]]:
    """The file's columns that have this role, by name. The only column of a plain file is named "".

    `known` are the test set's other sides, as far as they are read. A table often repeats them.
    """
    with open_bytes(path) as stream:
        is_binary = stream.peek().startswith((*ZIP, PARQUET))
    language = direction.source if role == "source" else direction.target
    lines = [] if is_binary else list(read_lines(path, language, encoding))
    head = "\n".join(lines[:SAMPLE_ROWS])
    is_sheet = bool({".csv", ".tsv"} & {suffix.lower() for suffix in path.suffixes})
    if is_sgml(head):
        return sgml_segments(lines)
    if lines and path.suffix.lower() == ".jsonl" and all(_JSON_TEXT.fullmatch(line) for line in lines):
        return {"": [json.loads(line, strict=False) for line in lines]}
    if is_binary or XML.match(head) or is_json(head) or _has_columns(lines, is_sheet, direction, known):
        rows = list(read_cells(path, direction, ReadOptions(encoding)))
    elif (cells := _unquoted(lines, is_sheet)) is not None:
        rows = [[cell] for cell in cells]
    else:
        return {"": lines}
    if len(rows) == 1 and head.lstrip().startswith("["):  # a JSON list of texts
        rows = [[cell] for cell in rows[0]]
    columns = _pick(rows, path.name, role, direction, known)
    if error := next((cell for texts in columns.values() for cell in texts if cell in SPREADSHEET_ERRORS), None):
        raise UserError(f"{path.name} has {error}, a spreadsheet's error, in place of a text: mend that cell.")
    return columns


def _has_columns(lines: list[str], is_sheet: bool, direction: Direction, known: Sequence[Sequence[str]]) -> bool:
    sample = [line.strip() for line in lines[:SAMPLE_ROWS] if line.strip()]
    if not sample:
        return False
    delimiter, _ = find_delimiter(sample)
    split = [line for line in sample if delimiter in QUOTED.sub("", line)]
    if 2 * len(split) <= len(sample):  # but cells of several lines leave few lines with a separator
        return is_sheet and delimiter in sample[0] and _is_header(sample[0].split(delimiter), direction)
    names = split[0].split(delimiter)
    if delimiter == "\t" or sum(_is_header([name], direction) for name in names) >= 2:
        return True
    repeats = {text.strip() for texts in known for text in texts[:SAMPLE_ROWS]} - {""}
    if 2 * sum(_first_cell(line, delimiter) in repeats for line in split) > len(sample):
        return True
    return is_sheet and (not is_prose(sample) or _is_header(names, direction))


def _first_cell(line: str, delimiter: str) -> str:
    quoted = QUOTED.match(line)
    return unquote(quoted[0]) if quoted else line.partition(delimiter)[0]


def _unquoted(lines: list[str], is_sheet: bool) -> list[str] | None:
    """The cells, if the lines are one column as a spreadsheet or pandas writes it: whole cells in quotes, or none."""
    text = "".join(line + "\n" for line in lines)
    cells, position = [], 0
    while match := _ONE_CELL.match(text, position):
        cells.append(match[1])
        position = match.end()
    if position < len(text):
        return None
    quoted = [cell for cell in cells if cell.startswith('"')]
    # Under any other name, the quotes must be too regular for speech: doubled inside, or around just the commas.
    around_commas = len(quoted) >= 3 and all(("," in cell) == cell.startswith('"') for cell in cells)
    is_regular = around_commas or any('""' in cell[1:-1] for cell in quoted)
    return [unquote(cell) for cell in cells] if is_sheet or is_regular else None


def _is_header(cells: Sequence[str], direction: Direction) -> bool:
    return any(
        roles.source_column([name], direction) is not None
        or any(has_role(name, direction) for has_role in (roles.is_target, roles.is_reference, roles.is_output))
        for name in cells
    )


def _pick(
    rows: list[list[str]], name: str, role: Role, direction: Direction, known: Sequence[Sequence[str]]
) -> dict[str, list[str]]:
    width = max(map(len, rows), default=0)
    if width > 1:  # as in a test set, an empty row is no sentence. In a single column it is an empty one
        rows = [row for row in rows if "".join(row).strip()]
    rows = [row + [""] * (max(1, width) - len(row)) for row in rows]
    header_rows = _header_rows(rows, direction, len(known[0]) if known else None)
    names = [cell.strip() for cell in rows[header_rows - 1]] if header_rows else []
    rows = rows[header_rows:]
    if width <= 1:
        return {"".join(names): [row[0] for row in rows]}
    rows, repeated = _in_known_order(rows, known)
    named = _by_name(names, role, direction)
    if role == "output" and len(repeated) < len(text_columns(rows)):  # the test set itself, with a column added
        named = [column for column in named if column not in repeated]
    unnamed = [column for column in _by_language(rows, role, direction) if column not in repeated]
    columns = named or (unnamed if len(unnamed) == 1 else [])
    if not columns:
        raise UserError(
            f"{name} has {width} columns, and does not show which holds the {role}s: "
            f"give that column the header '{role}', or save it alone."
        )
    labels = ["".join(names[column : column + 1]) or str(column + 1) for column in columns]
    if len(set(labels)) < len(labels):
        labels = [str(column + 1) for column in columns]
    return {label: [row[column] for row in rows] for label, column in zip(labels, columns, strict=True)}


def _header_rows(rows: list[list[str]], direction: Direction, expected: int | None) -> int:
    """How many rows are title and header. One in unknown words, such as pandas' 0, shows by being a row too many."""
    if len(rows) == expected:
        return 0
    is_table = bool(rows) and len(rows[0]) > 1  # in a single column, a title cannot be told from a sentence
    for count, row in enumerate(rows[: TITLE_ROWS if is_table else 1], 1):
        if _is_header([cell for cell in row if not cell.endswith(".")], direction):
            return count
    is_label = bool(rows) and all(re.fullmatch(r"[\w .:-]{0,30}(?<![.])", cell) for cell in rows[0])
    return int(is_label and len(rows) - 1 == expected)


def _by_name(names: list[str], role: Role, direction: Direction) -> list[int]:
    if role == "source":
        source = roles.source_column(names, direction)
        return [] if source is None else [source]
    for has_role in (roles.is_output if role == "output" else roles.is_reference, roles.is_target):
        if columns := [column for column, name in enumerate(names) if has_role(name, direction)]:
            return columns
    return []


def _by_language(rows: list[list[str]], role: Role, direction: Direction) -> list[int]:
    language, other = direction if role == "source" else direction.reverse
    columns = {column: [row[column] for row in rows] for column in text_columns(rows)}
    return [
        column
        for column, texts in columns.items()
        if mostly_written_in(texts, language, other) and not wrong_language(texts, language)
    ]


def _in_known_order(rows: list[list[str]], known: Sequence[Sequence[str]]) -> tuple[list[list[str]], set[int]]:
    """The rows in the test set's order, since the table may have been sorted; and the columns that repeat a side."""
    repeated = set()
    for side in known:
        wanted = [text.strip() for text in side]
        for column in range(len(rows[0]) if rows else 0):
            texts = [row[column].strip() for row in rows]
            if sorted(texts) == sorted(wanted):
                repeated.add(column)
                places = sorted(range(len(wanted)), key=wanted.__getitem__)
                origins = sorted(range(len(texts)), key=texts.__getitem__)
                rows = [rows[origin] for _, origin in sorted(zip(places, origins, strict=True))]
    return rows, repeated
