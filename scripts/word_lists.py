"""Word lists as training pairs. They teach rare words, and that a word alone translates as a word alone."""

import re
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path
from typing import NamedTuple

Pair = tuple[str, str]  # the other language, then English

LONGEST_HEADWORD, MOST_EXAMPLES = 5, 200
_ENTRY = re.compile(r"^\S+ (\S+) \[(.).*?\] /(.*)/$", re.MULTILINE)
_GLOSS = re.compile(r"[A-Za-z][A-Za-z'-]*(?: [A-Za-z'-]+){0,3}")
_NO_MEANING = re.compile(r"^surname |\b(?:sb|sth|etc|particle|classifier|variant|prefix|suffix|abbr|also)\b")
_WORD = re.compile(r"[^\W\d_]+(?:['-][^\W\d_]+)*")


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


def _turned(headwords: dict[str, str]) -> list[Pair]:
    return [(word, gloss) for gloss, word in headwords.items()]


def from_cooccurrence(pairs: list[Pair], longest: int = 16, least_dice: float = 0.35) -> list[Pair]:
    """The words that are each other's most faithful companions in short pairs. Both languages must have spaces."""
    counts: tuple[Counter[str], Counter[str]] = Counter(), Counter()
    together: Counter[Pair] = Counter()
    for pair in pairs:
        sides = [sorted(set(_WORD.findall(sentence)[1:])) for sentence in pair]  # a first word hides its own case
        if max(map(len, sides)) <= longest:
            together.update(product(*sides))
            for count, words in zip(counts, sides, strict=True):
                count.update(words)
    dice = {pair: 2 * n / (counts[0][pair[0]] + counts[1][pair[1]]) for pair, n in together.items() if n > 2}
    best: tuple[dict[str, list[Pair]], dict[str, list[Pair]]] = defaultdict(list), defaultdict(list)
    for pair in sorted(dice, key=lambda pair: -dice[pair]):
        for side, word in zip(best, pair, strict=True):
            if not side[word] or dice[pair] > 0.9 * dice[side[word][0]]:  # a close rival makes both doubtful
                side[word].append(pair)
    faithful = [pair for pair in dice if dice[pair] >= least_dice and best[0][pair[0]] == [pair] == best[1][pair[1]]]
    return [pair for pair in faithful if len(pair[0]) <= 1.5 * len(pair[1]) + 2]  # or it is a compound, half translated
