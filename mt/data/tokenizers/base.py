"""What every tokenizer offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

PAD_ID, UNKNOWN_ID, END_ID = 0, 1, 2


class Side(ABC):
    """Text in one language, to ids and back."""

    vocabulary: list[str]
    blank_ids: Sequence[int] = ()  # the pieces that write only a space, or nothing

    def __len__(self) -> int:
        return len(self.vocabulary)

    @abstractmethod
    def encode(self, sentences: Sequence[str]) -> list[list[int]]:
        """The ids of each sentence, with the end token. Text that spells a special token stays text."""

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> str: ...

    def rarity(self, word: str) -> tuple[int, int]:
        """Sorts common words first: they have fewer pieces, and pieces that come earlier."""
        (ids,) = self.encode([word])
        return len(ids) + ids.count(UNKNOWN_ID), sum(ids)


class Tokenizer(ABC):
    """A model's two sides."""

    end_id = END_ID
    sides: dict[str, Side]

    def __len__(self) -> int:
        return max(map(len, self.sides.values()))

    def side(self, language: str) -> Side:
        return self.sides[language]

    def start_id(self, language: str) -> int | None:
        """The token that tells the decoder to write this language. None if the model's config fixes it."""
        return None

    @abstractmethod
    def files(self) -> dict[str, bytes]: ...
