"""Cutting passages into the units that are translated whole, and writing translations over their source."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from mt.documents.markup import Kind, Markup, Passage, Translate, has_letters, joined, markup_in, source_of, text_of
from mt.documents.units import Unit, is_silent, one_line

ATTEMPTS = 3
_SENTENCE_END = re.compile(r"[.!?。！？][\"”’)]? ?$")


class Segment(NamedTuple):
    """A passage of a text format: where it stands in the source, and how to write its translation there."""

    start: int
    end: int
    passage: Passage
    write: Callable[[Passage], str] = source_of


def translate_segments(source: str, segments: Iterable[Segment], translate: Translate) -> str:
    """The source with its segments translated, and every other character as it was."""
    segments = list(segments)
    translations = translate_passages([segment.passage for segment in segments], translate)
    pieces, position = [], 0
    for segment, translation in zip(segments, translations, strict=True):
        if translation != segment.passage:
            pieces += [source[position : segment.start], segment.write(translation)]
            position = segment.end
    return "".join(pieces) + source[position:]


def translate_passages(passages: Sequence[Passage], translate: Translate) -> list[Passage]:
    """Each passage's translation, with all of its markup."""
    units: list[Unit] = []

    def note(passage: Passage) -> Passage:
        units.append(Unit(passage))
        return passage

    for passage in passages:
        _change_units(passage, note)
    if units:
        _translate_units(units, translate)
    translations = (unit.translation or unit.passage for unit in units)
    return [_change_units(passage, lambda _: next(translations)) for passage in passages]


def _translate_units(units: list[Unit], translate: Translate) -> None:
    known: dict[str, str] = {}

    def learn(texts: Iterable[str]) -> None:
        new = [text for text in dict.fromkeys(texts) if text not in known]
        sources = list(filter(has_letters, new))
        known.update(zip(new, new, strict=True))  # a text without letters, or whose translation is empty, is kept
        for source, output in zip(sources, translate(sources) if sources else [], strict=True):
            known[source] = one_line(output) or source

    def seal(pairs: list[tuple[Unit, Markup]]) -> None:
        contents = translate_passages([pair.content for _, pair in pairs], translate)
        for (unit, pair), content in zip(pairs, contents, strict=True):
            unit.seal(pair, content)

    waiting = units
    for _ in range(ATTEMPTS):
        learn(text for unit in waiting for text in unit.texts())
        for unit in waiting:
            unit.attempt(known)
        waiting = [unit for unit in waiting if unit.lost]
        seal([(unit, pair) for unit in waiting for pair in unit.lost])
    failed = [unit for unit in units if unit.translation is None]
    seal([(unit, pair) for unit in failed for pair in unit.open_pairs()])
    learn(text for unit in failed for text in unit.pieces())
    for unit in failed:
        unit.translation = unit.from_pieces(known)


def _change_units(passage: Passage, change: Callable[[Passage], Passage]) -> Passage:
    """Put `change(unit)` in place of each unit: words between breaks, without the spaces and marks around them."""
    result: Passage = []
    for parts in _between_breaks(passage):
        if _is_unit(parts):
            before, unit, after = _trim(parts)
            result += [*before, *change(unit), *after]
            continue
        for part in parts:  # such as a row of links, or a paragraph that is all in bold
            result.append(part if isinstance(part, str) else replace(part, content=_change_units(part.content, change)))
    return joined(result)


def _between_breaks(passage: Passage) -> Iterator[Passage]:
    """The passage in stretches, of which each break is one. A mark after a full stop is a break too."""
    parts: Passage = []
    for part in passage:
        after_sentence = parts and isinstance(parts[-1], str) and _SENTENCE_END.search(parts[-1][-3:])
        breaks = any(markup.kind is Kind.BREAK for markup in markup_in([part]))
        if breaks or (after_sentence and isinstance(part, Markup) and is_silent(part)):
            yield from (parts, [part])
            parts = []
        else:
            parts.append(part)
    yield parts


def _is_unit(parts: Passage) -> bool:
    """Whether there are words outside the tags, or several pairs that together make a sentence."""
    worded = [part for part in parts if has_letters(text_of([part]))]
    is_sentence = len(worded) > 1 and bool(_SENTENCE_END.search(text_of(parts).rstrip()))
    return is_sentence or any(isinstance(part, str) for part in worded)


def _trim(parts: Passage) -> tuple[Passage, Passage, Passage]:
    """What stands before a unit, the unit, and what stands after it."""
    inside = [
        index for index, part in enumerate(parts) if (part.strip() if isinstance(part, str) else not is_silent(part))
    ]
    before, unit, after = parts[: inside[0]], parts[inside[0] : inside[-1] + 1], parts[inside[-1] + 1 :]
    if isinstance(first := unit[0], str):
        unit[0] = first.lstrip()
        before.append(first.removesuffix(first.lstrip()))
    if isinstance(last := unit[-1], str):
        unit[-1] = last.rstrip()
        after.insert(0, last.removeprefix(last.rstrip()))
    return before, joined(unit), after
