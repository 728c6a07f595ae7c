"""Translating passages so that their markup comes through.

A passage is cut at its breaks into units. A unit goes to the translator with numbered placeholders for its markup, as
in `Press <1>Save</1> or <2/>`. If they do not all come back, properly nested, its pieces are translated one by one.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count, groupby
from typing import NamedTuple

from mt.documents.markup import Kind, Markup, Passage, Translate, joined, markup_in, nest, source_of, text_of, tokenize
from mt.languages import HAN, KANA

_LETTER = re.compile(r"[^\W\d_]")
_PLACEHOLDER = re.compile(r"<(?P<opening>\d+)>|</(?P<closing>\d+)>|(?P<WORD><\d+/>)")
_UNSPACED = f"[{HAN}{KANA}\u3000-\u303f\uff00-\uffef]"
_WRAP_IN_UNSPACED = re.compile(rf"(?<={_UNSPACED})[ \t]*[\r\n]\s*(?={_UNSPACED})")
_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")  # XML cannot hold these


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
    units: list[Passage] = []

    def note(unit: Passage) -> Passage:
        units.append(unit)
        return unit

    for passage in passages:
        _change_units(passage, note)
    translations = iter(_translate_units(units, translate))
    return [_change_units(passage, lambda _: next(translations)) for passage in passages]


def _change_units(passage: Passage, change: Callable[[Passage], Passage]) -> Passage:
    """Put `change(unit)` in place of each unit: words between breaks, without the spaces and marks around them."""
    result: Passage = []
    for breaks, group in groupby(passage, _breaks):
        parts = list(group)
        if breaks or not any(isinstance(part, str) and _LETTER.search(part) for part in parts):
            for part in parts:  # such as a row of links, or a paragraph that is all in bold
                is_text = isinstance(part, str)
                result.append(part if is_text else replace(part, content=_change_units(part.content, change)))
        else:
            before, unit, after = _trim(parts)
            result += [*before, *change(unit), *after]
    return joined(result)


def _breaks(part: str | Markup) -> bool:
    return any(markup.kind is Kind.BREAK for markup in markup_in([part]))


def _trim(parts: Passage) -> tuple[Passage, Passage, Passage]:
    """What stands before a unit, the unit, and what stands after it."""
    inside = [
        index
        for index, part in enumerate(parts)
        if text_of([part]).strip() or any(markup.kind in (Kind.WORD, Kind.ARGUMENT) for markup in markup_in([part]))
    ]
    before, unit, after = parts[: inside[0]], parts[inside[0] : inside[-1] + 1], parts[inside[-1] + 1 :]
    if isinstance(first := unit[0], str):
        unit[0] = first.lstrip()
        before.append(first.removesuffix(first.lstrip()))
    if isinstance(last := unit[-1], str):
        unit[-1] = last.rstrip()
        after.insert(0, last.removeprefix(last.rstrip()))
    return before, joined(unit), after


def _translate_units(units: list[Passage], translate: Translate) -> list[Passage]:
    sources = [_one_line(_with_placeholders(unit, count(1))) for unit in units]
    outputs = _translate_texts(sources, translate)
    found = [
        unit if outputs[source] == source else _from_placeholders(outputs[source], unit)
        for unit, source in zip(units, sources, strict=True)
    ]
    failed = [unit for unit, translation in zip(units, found, strict=True) if translation is None]
    pieces = _translate_texts((_one_line(text) for unit in failed for text in _strings(unit)), translate)
    return [translation or _in_pieces(unit, pieces) for unit, translation in zip(units, found, strict=True)]


def _translate_texts(texts: Iterable[str], translate: Translate) -> dict[str, str]:
    """Each different text's translation, on one line. A text that comes back empty is kept."""
    sources = [text for text in dict.fromkeys(texts) if _LETTER.search(text)]
    outputs = translate(sources) if sources else []
    return {source: _one_line(output) or source for source, output in zip(sources, outputs, strict=True)}


def _one_line(text: str) -> str:
    return re.sub(r"[ \t\r\n]+", " ", _WRAP_IN_UNSPACED.sub("", _CONTROL.sub(" ", text))).strip()


def _with_placeholders(unit: Passage, numbers: Iterator[int]) -> str:
    text = ""
    for part in unit:
        if isinstance(part, str):
            text += part
        elif part.kind is Kind.PAIR:
            number = next(numbers)
            text += f"<{number}>{_with_placeholders(part.content, numbers)}</{number}>"
        else:
            text += f"<{next(numbers)}/>"
    return text


def _from_placeholders(output: str, unit: Passage) -> Passage | None:
    """The output with the unit's markup put back, or None if any of it is lost, doubled or misplaced."""
    originals = list(markup_in(unit))
    if not originals:
        return [output]
    expected = _PLACEHOLDER.findall(_with_placeholders(unit, count(1)))
    if sorted(_PLACEHOLDER.findall(output)) != sorted(expected) or _PLACEHOLDER.search(text_of(unit)):
        return None
    found = nest(tokenize(output, _PLACEHOLDER))
    if any(markup.kind is Kind.BREAK for markup in markup_in(found)):  # tags that cross
        return None
    numbered = {markup.opening: int(markup.opening.strip("</>")) - 1 for markup in markup_in(found)}
    arguments = [index for index in numbered.values() if originals[index].kind is Kind.ARGUMENT]
    if arguments != sorted(arguments):
        return None
    for markup in markup_in(found):
        original = originals[numbered[markup.opening]]
        if len(list(markup_in(markup.content))) != len(list(markup_in(original.content))):
            return None
        if text_of(original.content).strip() and not text_of(markup.content).strip():
            return None
        markup.kind, markup.opening, markup.closing = original.kind, original.opening, original.closing
    return found


def _strings(passage: Passage) -> Iterator[str]:
    for part in passage:
        yield from [part] if isinstance(part, str) else _strings(part.content)


def _in_pieces(passage: Passage, translations: dict[str, str]) -> Passage:
    """The passage with each string translated by itself, and the markup where it was."""
    return [
        part.replace(part.strip(), translations.get(_one_line(part), part.strip()))
        if isinstance(part, str)
        else replace(part, content=_in_pieces(part.content, translations))
        for part in passage
    ]
