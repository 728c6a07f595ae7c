"""`--source-noise`: sources as people type them, so that a model does not depend on capitals and punctuation."""

import re
from collections.abc import Callable

import numpy as np

from mt.data.batches import Sentences
from mt.data.tokenizers.base import Side

LONGEST_LABEL = 4  # words; buttons and headings have capitals that say nothing about their meaning
_LAST_MARK = re.compile(r"(?<=\w)[.?!。？！]$")
_MARK = re.compile(r"(?<=\w)[,.?!;](?= |$)|[，。？！；]")


def as_typed(sentence: str, random: np.random.Generator) -> str:
    """The sentence in other letter case, with less punctuation, or both."""
    changes: list[Callable[[str], str]] = [_without_last_mark, _as_in_chat, _as_in_chat, str.lower]
    if sentence.count(" ") < LONGEST_LABEL and not _LAST_MARK.search(sentence):
        changes = [_as_label, _as_label, str.lower]
    return changes[random.integers(len(changes))](sentence) or sentence


def with_noise(sentences: Sentences, side: Side, share: float, random: np.random.Generator) -> Sentences:
    """The encoded sentences, with about this share of them `as_typed`."""
    chosen = np.flatnonzero(random.random(len(sentences)) < share).tolist()
    typed = side.encode([as_typed(side.decode(list(map(int, sentences[row][:-1]))), random) for row in chosen])
    replaced = dict(zip(chosen, typed, strict=True))
    return [replaced.get(row, sentence) for row, sentence in enumerate(sentences)]


def _without_last_mark(sentence: str) -> str:
    return _LAST_MARK.sub("", sentence)


def _as_in_chat(sentence: str) -> str:
    return " ".join(_MARK.sub(" ", sentence).lower().split())


def _as_label(sentence: str) -> str:
    return " ".join(word[:1].upper() + word[1:] for word in sentence.split())
