"""Word lists as training pairs. They teach rare words, and that a word alone translates as a word alone."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

Pair = tuple[str, str]  # the other language, then English

LONGEST_HEADWORD, MOST_EXAMPLES = 5, 200
_ENTRY = re.compile(r"^\S+ (\S+) \[(.).*?\] /(.*)/$", re.MULTILINE)
_GLOSS = re.compile(r"[A-Za-z][A-Za-z'-]*(?: [A-Za-z'-]+){0,3}")
_NO_MEANING = re.compile(r"^surname |\b(?:sb|sth|etc|particle|classifier|variant|prefix|suffix|abbr|also)\b")
_DING_NOTE = re.compile(r"\{[^{}]*\}|\[[^][]*\]|\([^()]*\)|<[^<>]*>|\s/\S+/|\b(?:etw|jdn|jdm|jds|sth|sb)\./?")
_WORD = re.compile(r"[^\W\d_]+(?:['-][^\W\d_]+)*")
_DING_PHRASE = re.compile(f"{_WORD.pattern}(?: {_WORD.pattern}){{0,2}}")


class WordLists(NamedTuple):
    both_ways: list[Pair]  # a headword's best gloss, where no commoner headword has the same
    into_english: list[Pair]  # the other headwords
    from_english: list[Pair]  # the other glosses of one word, each with its commonest headword


def from_cedict(path: Path, pairs: list[Pair]) -> WordLists:
    """Each headword with the gloss that the pairs bear out best; or with its first, if they do not have it."""
    glosses: dict[str, list[str]] = defaultdict(list)
    for word, _, senses in sorted(_ENTRY.findall(path.read_text("utf-8")), key=lambda entry: entry[1].isupper()):
        for sense in re.split("[/;]", re.sub(r"\([^()]*\)", "", senses)):
            gloss = sense.partition(",")[0].strip().removeprefix("to ")
            if _GLOSS.fullmatch(gloss) and not _NO_MEANING.search(gloss):
                glosses[word].append(gloss)
    english = [set(_WORD.findall(sentence.lower())) for _, sentence in pairs]
    spread = Counter(word for words in english for word in words)
    rows: dict[str, list[int]] = defaultdict(list)
    for row, (chinese, _) in enumerate(pairs):
        parts = {chinese[start : start + n + 1] for start in range(len(chinese)) for n in range(LONGEST_HEADWORD)}
        for word in parts & glosses.keys():
            rows[word].append(row)

    def support(gloss: str, word: str) -> float:
        """How much likelier the gloss is beside the word than anywhere."""
        needed, examples = set(gloss.lower().split()), rows[word][:MOST_EXAMPLES]
        share = sum(needed <= english[row] for row in examples) / len(examples)
        return max(0.0, share - 3 * min(spread[part] for part in needed) / len(pairs))

    commonest: dict[str, str] = {}
    others = []
    chosen = {word: max(glosses[word], key=lambda gloss: support(gloss, word)) for word in sorted(rows)}
    # A single character is also counted inside longer words, and many occur nowhere else.
    uses = {word: len(rows[word]) * support(chosen[word], word) * min(2, len(word)) for word in chosen}
    for word in sorted((word for word in uses if uses[word] or len(word) > 1), key=lambda word: -uses[word]):
        if commonest.setdefault(chosen[word], word) != word:
            others.append((word, chosen[word]))
    others += [(word, senses[0]) for word, senses in glosses.items() if word not in rows and len(word) > 1]

    further: dict[str, str] = {}
    for word in sorted((word for word in uses if len(word) > 1), key=lambda word: (-uses[word], -len(rows[word]))):
        for gloss in glosses[word]:
            if gloss not in commonest and " " not in gloss:
                further.setdefault(gloss, word)
    return WordLists(_turned(commonest), others, _turned(further))


def from_ding(path: Path, pairs: list[Pair], texts: Iterable[str]) -> WordLists:
    """Each German or English word of the pairs and the other `texts`, with its best translation in Ding."""
    rows: tuple[dict[str, set[int]], ...] = defaultdict(set), defaultdict(set)
    for row, pair in enumerate(pairs):
        for side, sentence in zip(rows, pair, strict=True):
            for word in _WORD.findall(sentence.lower()):
                side[word].add(row)
    in_use = Counter(word for text in texts for word in _WORD.findall(text.lower()))
    in_use.update({word: len(found) for side in rows for word, found in side.items()})

    def merit(entry: tuple[Pair, int]) -> tuple[int, int, int]:
        """First how many pairs have both; then how early Ding lists them; then how common their rarest word is."""
        pair, place = entry
        words = [(side, word) for side in (0, 1) for word in pair[side].lower().split()]
        together = set.intersection(*sorted((rows[side].get(word, set()) for side, word in words), key=len))
        return len(together), -place, min(in_use[word] for _, word in words)

    best: tuple[dict[str, Pair], ...] = {}, {}
    entries = [entry for entry in _ding_entries(path) if any(in_use[phrase.lower()] for phrase in entry[0])]
    for pair, _ in sorted(entries, key=merit, reverse=True):
        for chosen, phrase in zip(best, pair, strict=True):
            if in_use[phrase.lower()]:
                chosen.setdefault(phrase, pair)
    into_english, from_english = (set(chosen.values()) for chosen in best)
    return WordLists(
        sorted(into_english & from_english), sorted(into_english - from_english), sorted(from_english - into_english)
    )


def _ding_entries(path: Path) -> Iterator[tuple[Pair, int]]:
    """Each pair of at most three words a side, and how many synonyms stand before it.

    A line is "Hund {m}; Köter {m} | Hunde {pl} :: dog; hound | dogs".
    """
    for line in path.read_text("utf-8").splitlines():
        german, _, english = _DING_NOTE.sub("", line).partition("::")
        for forms in zip(german.split("|"), english.split("|"), strict=False):
            synonyms = [enumerate(" ".join(phrase.split()) for phrase in form.split(";")) for form in forms]
            for (first_place, first), (second_place, second) in product(*synonyms):
                pair = first, second.removeprefix("to ")
                if all(_DING_PHRASE.fullmatch(phrase) for phrase in pair):
                    yield pair, first_place + second_place


def _turned(headwords: dict[str, str]) -> list[Pair]:
    return [(word, gloss) for gloss, word in headwords.items()]
