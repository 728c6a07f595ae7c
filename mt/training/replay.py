"""Replay: while a model is fine-tuned, it also trains on what its base writes, and so forgets less.

The base's training data is not at hand, so the base makes some up. It translates a string of random words of the
target language into an ordinary source sentence, which is then paired with the base's translation of it.
"""

import re
from copy import deepcopy

import numpy as np
import torch

from mt.data.batches import Sentences
from mt.languages import LETTER, Direction, is_unspaced, script_of
from mt.search.beam import SearchSettings
from mt.search.sentences import SentenceSearch, Translation
from mt.storage.folder import Model
from mt.training.recipe import Recipe

FEWEST_WORDS, MOST_WORDS = 2, 7  # in a string
SHORTEST_WORD = 4  # letters, in a language with spaces
USUAL_TOKENS = 9  # in a made-up sentence
STEPS_IN_A_ROUND, USES = 100, 2  # each round has new sentences, and trains on each about so often
RANK_OFFSET = 50  # Zipf's law, flattened so that a string is not all "that" and "with"
_LOWER_CASE_WORD = re.compile(f"(?<![A-Za-z])[a-z]{{{SHORTEST_WORD},}}")


class Replay:
    """Made-up pairs for one direction. They follow from the seed and the step alone, so a resumed run gets the same."""

    def __init__(self, base: Model, direction: Direction, recipe: Recipe) -> None:
        index, reverse_index = (base.info.directions.index(way) for way in (direction, direction.reverse))
        self.forward = SentenceSearch(base, index, recipe.exact)
        self.backward = SentenceSearch(base, reverse_index, recipe.exact)
        self.seed, self.end_id = recipe.seed, base.tokenizer.end_id
        self.pairs_in_a_step = max(1, round(recipe.replay * recipe.batch_tokens / USUAL_TOKENS))
        self.space = "" if is_unspaced(direction.target) else " "
        self.words = _words(base, direction)
        self.round: int | None = None
        self.sources: Sentences = []
        self.targets: Sentences = []
        self.labels = np.empty(0, int)  # all of the round's targets, end to end

    def for_step(self, step: int) -> tuple[Sentences, Sentences]:
        """The sources and targets that this step adds to its batch."""
        if self.round != step // STEPS_IN_A_ROUND:
            self.round = step // STEPS_IN_A_ROUND
            random = np.random.default_rng([self.seed, self.round])
            self.sources, self.targets = self._make_up(self.pairs_in_a_step * STEPS_IN_A_ROUND // USES, random)
            self.labels = np.concatenate(self.targets)
        first = step * self.pairs_in_a_step
        rows = [row % len(self.sources) for row in range(first, first + self.pairs_in_a_step)]
        return [self.sources[row] for row in rows], [self.targets[row] for row in rows]

    def _make_up(self, count: int, random: np.random.Generator) -> tuple[Sentences, Sentences]:
        chances = 1 / (np.arange(len(self.words)) + RANK_OFFSET)
        draws = random.choice(len(self.words), (count, MOST_WORDS), p=chances / chances.sum())
        strings = []
        for draw in draws:
            words = [self.words[index] for index in draw[: random.integers(FEWEST_WORDS, MOST_WORDS + 1)]]
            text = self.space.join(words)
            last_mark = str(random.choice(list("...?" if self.space else "。。。？")))
            strings.append(text[0].upper() + text[1:] + last_mark)
        sentences = [translation.text for translation in _greedy(self.backward, strings)]
        pairs = list(zip(sentences, _greedy(self.forward, sentences), strict=True))
        pairs = [(source, target) for source, target in pairs if not _copies_a_word(source, target.text)] or pairs
        # The ids as they were written: the text might encode to pieces that this direction may not write.
        targets = [[*target.ids, self.end_id] for _, target in pairs]
        return self.forward.reader.encode([source for source, _ in pairs]), targets


def can_replay(base: Model, direction: Direction) -> bool:
    ways = (direction, direction.reverse)
    return all(way in base.info.directions for way in ways) and all(_words(base, way) for way in ways)


def replays_for(base: Model, directions: list[Direction], recipe: Recipe, device: torch.device) -> list[Replay]:
    if device.type == "cuda":  # or the GPU would spend most of its time waiting for the CPU's translations
        base = base._replace(transformer=deepcopy(base.transformer).to(device))
    return [Replay(base, direction, recipe) for direction in directions]


def _words(base: Model, direction: Direction) -> list[str]:
    """The pieces that look like words of the target language. A tokenizer lists the commonest first."""
    language, tokenizer = direction.target, base.tokenizer.side(direction.target)
    pieces = base.transformer.pieces(base.info.directions.index(direction)).tolist()
    if not is_unspaced(language):  # a short piece is more often a part of a word
        texts = tokenizer.vocabulary
        pieces = [piece for piece in pieces if texts[piece].startswith("▁") and len(texts[piece]) > SHORTEST_WORD]
    letter = script_of(language) or LETTER
    words = (tokenizer.decode([piece]) for piece in pieces)
    return [word for word in words if word.isalpha() and letter.match(word)]


def _copies_a_word(source: str, target: str) -> bool:
    """Leaving a word untranslated is a fault that technical text teaches all too well."""
    return bool(set(_LOWER_CASE_WORD.findall(source)) & set(_LOWER_CASE_WORD.findall(target)))


def _greedy(search: SentenceSearch, sentences: list[str]) -> list[Translation]:
    settings = SearchSettings(beam_size=1, length_ratio=2, length_margin=4)
    return [best for best, *_ in search(sentences, settings)]
