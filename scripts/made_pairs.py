"""Pairs that teach what the corpora lack: greetings, and copying names, numbers and the translator's stand-ins."""

import random
import re
from collections.abc import Callable
from pathlib import Path

from word_lists import Pair

from mt.data.readers import read_pairs
from mt.languages import Direction, is_unspaced
from mt.text.masking import STAND_INS

PHRASES = Path(__file__).with_name("phrases.tsv")
NAMES_FOR_A_PHRASE = 8
RENAMED = 6000
RENUMBERED = 3000
DECORATED = 1500
_TOM = re.compile(r"(?<![A-Za-z])Tom(?![a-z'])|汤姆")  # he is in a third of Tatoeba
_NAME = re.compile(r"(?<=[^.!?] |.[^ -~])[A-Z][A-Za-z]{2,11}(?![A-Za-z])")
_NUMBER = re.compile(r"(?<![\d.,:])[2-9]\d{0,2}(?![\d:]|[.,]\d|st|nd|rd|th|[万亿月点])")


class Maker:
    def __init__(self, direction: Direction, pairs: list[Pair]) -> None:
        self.direction, self.draw = direction, random.Random(0)
        self.pairs = [pair for pair in pairs if len(pair[1]) < 100]
        words = {word for _, english in pairs for word in english.split()}
        copied = {name for other, english in pairs for name in _NAME.findall(english) if name in _NAME.findall(other)}
        self.names = sorted(name for name in copied if name.lower() not in words)

    def _name(self) -> str:
        return self.draw.choice(self.names if self.draw.random() < 0.6 else STAND_INS["word"])

    def _sample(self, pairs: list[Pair], count: int) -> list[Pair]:
        return self.draw.sample(pairs, min(count, len(pairs)))

    def _renumbered(self, pair: Pair) -> Pair:
        numbers = {old: str(self.draw.randrange(2, 10 ** len(old))) for old in _NUMBER.findall(pair[1])}
        return _replaced(pair, _NUMBER, lambda match: numbers.get(match[0], match[0]))

    def phrases(self) -> list[Pair]:
        """With and without the last punctuation mark, and with several names."""
        made = []
        for other, english in read_pairs((PHRASES,), self.direction):
            endings = [(other, english), (other[:-1], english[:-1])]
            if english.endswith("!"):
                endings.append((other[:-1] + ("。" if is_unspaced(self.direction.source) else "."), english[:-1] + "."))
            for index in range(NAMES_FOR_A_PHRASE if "NAME" in english else len(endings)):
                made.append(_replaced(endings[index % len(endings)], "NAME", self._name()))
        return made

    def copies(self) -> list[Pair]:
        with_tom = [pair for pair in self.pairs if all(len(_TOM.findall(side)) == 1 for side in pair)]
        made = [_replaced(pair, _TOM, self._name()) for pair in self._sample(with_tom, RENAMED)]
        with_number = [pair for pair in self.pairs if _NUMBER.findall(pair[0])[:2] == _NUMBER.findall(pair[1]) != []]
        for pair in self._sample(with_number, RENUMBERED):
            made.append(self._renumbered(pair))
        for other, english in self._sample([pair for pair in self.pairs if pair[1][-1] in ".!?"], DECORATED):
            # As an emoji or a link stands: after the sentence, in place of its full stop, or before it.
            form, name = self.draw.choice(["{0} {2}", "{1} {2}", "{2} {0}"]), self.draw.choice(STAND_INS["word"])
            first, second = (form.format(side, side.rstrip(".。!！"), name) for side in (other, english))
            made.append((first, second))
        return made


def _replaced(pair: Pair, pattern: str | re.Pattern[str], replacement: str | Callable[[re.Match[str]], str]) -> Pair:
    return re.sub(pattern, replacement, pair[0]), re.sub(pattern, replacement, pair[1])
