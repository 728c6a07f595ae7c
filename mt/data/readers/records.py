"""Records with keys, from JSON Lines and JSON arrays, and the pairs in any such records."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from operator import itemgetter
from typing import Any

from mt.data.readers.columns import by_name, take, without_names
from mt.data.readers.reading import SAMPLE_ROWS, NumberedTexts, Reading
from mt.data.readers.streams import SAMPLE_BYTES, Text
from mt.data.readers.tables import table_texts

Records = Iterator[tuple[int, Any]]
VALUE_LIMIT = 20_000_000  # characters in one JSON value: an array's item, or an object around the whole array

# Numbers keep their spelling, and NaN, which Python writes for a missing value, is one.
_decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False).raw_decode
_ARRAY = re.compile(r"\s*\[\s*(?=[{\[\]])")
_BETWEEN_VALUES = re.compile(r"[\s,\]]*")


def is_json(head: str) -> bool:
    """Subtitles begin with "[Music]" and templates with "{name}", so a bracket alone is not enough."""
    head = head.lstrip()
    array = re.match(r'(\[\s*)+(\{\s*"|"(?:[^"\t\\]|\\.)*+"\s*,|\]\s*$)', head)
    return bool(array or re.match(r'(.*\n){0,2}\{\s*"[^"\t]*"\s*:', head))  # the first lines may be broken


def json_records(text: Text, reading: Reading) -> Records:
    first, _, rest = text.head.strip().partition("\n")
    if _ARRAY.match(text.head) or not rest or first.rstrip().endswith(("{", "[", ",")):
        return _document(text, reading)
    return _json_lines(text, reading)


def _json_lines(text: Text, reading: Reading) -> Records:
    for number, line in enumerate(text.stream, 1):
        if line := line.strip(" \t\r\n\ufeff"):
            try:
                record, end = _decode(line)
            except (ValueError, RecursionError):
                end = 0
            if end == len(line):
                yield number, record
            else:
                reading.skip(number, "not valid JSON")


def _document(text: Text, reading: Reading) -> Records:
    """The items of an array, or objects that follow each other, decoded one by one from a moving buffer."""
    buffer = text.stream.read(SAMPLE_BYTES)
    array = _ARRAY.match(buffer)
    position = array.end() if array else 0
    closed = not array  # whether the file may end here
    line, counted = 1, 0  # the line at that position in the buffer
    while gap := _BETWEEN_VALUES.match(buffer, position):
        position = gap.end()
        closed = closed or "]" in gap[0]
        line += buffer.count("\n", counted, position)
        counted = position
        try:
            record, position = _decode(buffer, position)
        except (ValueError, RecursionError) as error:
            rest = buffer[position:]
            more = text.stream.read(max(SAMPLE_BYTES, len(rest))) if len(rest) < VALUE_LIMIT else ""
            if closed and not more and not rest:
                return
            if not more:
                line += buffer.count("\n", position, getattr(error, "pos", position))
                limit = f", or a value of over {VALUE_LIMIT:,} characters" if len(rest) >= VALUE_LIMIT else ""
                raise reading.error(f"line {line}: not valid JSON{limit}. Mend it, or use JSON Lines.") from None
            buffer = rest + more
            position = counted = 0
        else:
            yield from ((line, item) for item in ([record] if array else _unwrapped(record, reading)))


def _unwrapped(record: Any, reading: Reading) -> list[Any]:
    """The records in {"data": [...]}."""
    values = record.values() if isinstance(record, dict) else ()
    lists = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict | list)]
    if len(lists) > 1:
        raise reading.error("holds several lists of records: save each as a file of its own.")
    return lists[0] if lists else [record]


def record_texts(records: Records, reading: Reading) -> NumberedTexts:
    sample = list(islice(records, SAMPLE_ROWS))
    objects = [record for _, record in sample if isinstance(record, dict)]
    if 2 * len(objects) <= len(sample):
        return table_texts(_list_rows(chain(sample, records), reading), reading, delimited=True)
    nested = any(isinstance(record.get("translation"), dict) for record in objects)  # Hugging Face's layout
    if nested:
        objects = [record["translation"] for record in objects if isinstance(record.get("translation"), dict)]
    names = list(dict.fromkeys(chain.from_iterable(objects)))
    if reading.wanted == "cells":
        return chain([(0, names)], _keyed_texts(chain(sample, records), [], names, nested, reading))
    rows = [[_text(record.get(name)) or "" for name in names] for record in objects]
    columns = by_name(names, rows, reading) or without_names(rows, reading, names)
    keys = [names[column] for column in take(columns, names, reading)]
    return _keyed_texts(chain(sample, records), keys[:2], keys[2:], nested, reading)


def _keyed_texts(
    records: Records, needed: list[str], optional: list[str], nested: bool, reading: Reading
) -> NumberedTexts:
    """The values of the `needed` keys, which are the source's and the target's, and then of the `optional` ones."""
    pick: Callable[[Any], tuple[Any, ...]] = itemgetter(*needed) if needed else lambda _: ()
    named = " or ".join(f"'{key}'" for key in needed or optional)
    for number, record in records:
        try:
            fields = record["translation"] if nested else record
            texts = pick(fields)
            if optional:
                texts = (*texts, *(_text(fields.get(key)) or "" for key in optional))
        except (KeyError, TypeError, AttributeError):
            reading.skip(number, f"lacks {named}")
            continue
        if type(texts[0]) is not str or type(texts[-1]) is not str or optional:
            texts = tuple(map(_text, texts))
        if None in texts:
            reading.skip(number, f"{named} is not text")
        else:
            yield number, texts


def _list_rows(records: Records, reading: Reading) -> Iterator[tuple[int, list[str]]]:
    for number, record in records:
        cells = [_text(value) for value in record] if isinstance(record, list) else [None]
        if None in cells:
            reading.skip(number, "not a list of texts")
        else:
            yield number, [cell or "" for cell in cells]


def _text(value: Any) -> str | None:
    return "" if value is None else str(value) if type(value) in (str, int, float) else None
