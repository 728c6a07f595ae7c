"""Sixty pairs of uneven length, with commas, quotes and apostrophes, for the tests of reading and scoring."""

import random
import re
from pathlib import Path

from helpers import toy_pairs


def _pairs(count):
    draw, sentences = random.Random(0), iter(toy_pairs("de-en", 6 * count))
    for row in range(count):
        parts = [next(sentences) for _ in range(draw.choice([1, 1, 2, 3, 6]))]
        german, english = (", ".join(part[side].rstrip(".") for part in parts) + "." for side in (0, 1))
        if row % 5 == 0:
            german, english = f'Er sagt: "Nein" und geht nicht. {german}', f'He says "no" and doesn\'t go. {english}'
        yield german, english


GERMAN, ENGLISH = map(list, zip(*_pairs(60), strict=True))


def moses(text):
    return " ".join(re.sub(r'([.,:"])', r" \1 ", text).replace('"', "&quot;").replace("'", " &apos;").split())


def write_lines(name, lines):
    Path(name).write_text("".join(line + "\n" for line in lines), encoding="utf-8")
    return name
