"""Glossaries: terms and the translations that they must get."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from mt.data.readers import ReadOptions, read_lines, read_pairs
from mt.errors import UserError
from mt.languages import HAN, KANA, Direction

Glossary = Mapping[str, str] | str | Path | None  # terms, or the path of a two-column file
# Between a typed term and its translation, in order of trust: a term may itself hold one of the later ones.
_SEPARATORS = [
    re.compile(pattern) for pattern in (r"\t+", r"[=＝]+[>＞]|-+>|[→⇒⟶]", "[=＝]+", "[;；]", "[,，]", ": |：")
]
_IN_WORD = f"[^\\W{HAN}{KANA}]"
_TERM_START = re.compile(rf"(?<!{_IN_WORD})\S|(?!{_IN_WORD}|\.)\S")
_INSIDE_WORD = re.compile(rf"(?<={_IN_WORD})(?:{_IN_WORD}|\.[a-z])")


def parse_glossary(text: str) -> dict[str, str]:
    """The glossary that a person has typed, with `term = translation` on each line. The text is never a path."""
    glossary = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line:
            continue
        separator = next((separator for separator in _SEPARATORS if separator.search(line)), None)
        if separator is None:
            raise UserError(f"Line {number} of the glossary has no '=': write term = translation.")
        term, translation = separator.split(line, maxsplit=1)
        glossary[term.strip()] = translation.strip()
    return glossary


def read_glossary(glossary: Glossary, direction: Direction) -> dict[str, str]:
    """The checked terms of a mapping, or of a file."""
    if isinstance(glossary, str | Path):
        entries = _read_file(Path(glossary), direction)
    else:
        try:
            entries = dict(glossary or {})
        except (TypeError, ValueError):
            raise UserError('This is no glossary: give a file, or a dictionary such as {"dog": "Hund"}.') from None
    terms = {}
    for term, translation in entries.items():
        if not (isinstance(term, str) and isinstance(translation, str)):
            entry = (term, translation)
            raise UserError(f"The glossary entry {entry} is not text: give a term and its translation as strings.")
        if not (term.strip() and translation.strip()):
            entry_text = (term + translation).strip()
            raise UserError(f"The glossary entry '{entry_text}' is half empty: give both a term and its translation.")
        terms[term.strip()] = " ".join(translation.split())
    return terms


def _read_file(path: Path, direction: Direction) -> dict[str, str]:
    """A table, or lines as they are typed. Unless a header or the scripts say otherwise, the terms come first."""
    if path.suffix.lower() in ("", ".txt"):
        lines = [line for line in read_lines(path, direction.source) if line.strip()]
        if lines and all(re.search("[=＝→⇒⟶]|->", line) for line in lines):
            return parse_glossary("\n".join(lines))
    try:
        return dict(read_pairs((path,), direction))
    except UserError:
        return dict(read_pairs((path,), direction, ReadOptions(columns=direction)))


class Terms:
    """Finds a glossary's terms as whole words, in time that does not grow with their number.

    A term with capitals matches as it is written, or in text that is all capitals. Any other matches in any case.
    """

    def __init__(self, glossary: Mapping[str, str]) -> None:
        self._as_written = dict(glossary)
        self._any_case = {term.casefold(): output for term, output in glossary.items() if term == term.lower()}
        self._shouted = {term.casefold(): output for term, output in glossary.items()}
        lengths: dict[str, set[int]] = defaultdict(set)
        for term in glossary:
            lengths[term.casefold()[0]] |= {len(term), len(term.casefold())}  # ß may be written as SS
        self._lengths = {first: sorted(found, reverse=True) for first, found in lengths.items()}

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The start, end and translation of each term. The earliest wins, and then the longest."""
        folded, done = self._shouted if text.isupper() else self._any_case, 0
        for match in _TERM_START.finditer(text):
            start = match.start()
            for length in self._lengths.get(match[0].casefold()[0], ()) if start >= done else ():
                term = text[start : start + length]
                output = self._as_written.get(term) or folded.get(term.casefold())
                if output and not _INSIDE_WORD.match(text, start + len(term)):
                    done = start + len(term)
                    yield start, done, output
                    break
