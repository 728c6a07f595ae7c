"""Glossaries: terms and the translations that they must get."""

import re
from collections.abc import Mapping
from pathlib import Path

from mt.data.readers import ReadOptions, read_pairs
from mt.errors import UserError
from mt.languages import Direction

Glossary = Mapping[str, str] | str | Path | None  # terms, or the path of a two-column file
# Between a typed term and its translation, in order of trust: a term may itself hold one of the later ones.
_SEPARATORS = [
    re.compile(pattern) for pattern in (r"\t+", r"[=＝]+[>＞]|-+>|[→⇒⟶]", "[=＝]+", "[;；]", "[,，]", ": |：")
]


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
    """Without a header or different scripts to tell them apart, the source language's terms are the first column."""
    if isinstance(glossary, str | Path):
        try:
            pairs = list(read_pairs((Path(glossary),), direction))
        except UserError:
            pairs = list(read_pairs((Path(glossary),), direction, ReadOptions(columns=direction)))
    else:
        pairs = list(dict(glossary or {}).items())
    if wrong := next((pair for pair in pairs if not all(isinstance(text, str) for text in pair)), None):
        raise UserError(f"The glossary entry {wrong} is not text: give a term and its translation as strings.")
    terms = {term.strip(): " ".join(translation.split()) for term, translation in pairs}
    if blank := next((f"'{term}{terms[term]}'" for term in terms if not (term and terms[term])), None):
        raise UserError(f"The glossary entry {blank} is half empty: give both a term and its translation.")
    return terms
