"""The checks that one pair can fail by itself. Duplicates and overlaps are found later, from hashes."""

from collections import Counter
from collections.abc import Iterable, Iterator

from mt.data.normalise import simplify, tidy
from mt.languages import Direction, is_dense, is_written_in

MAX_CHARACTERS = 5000  # far past any limit in tokens; it spares the tokenizer a whole document on one line
MAX_LENGTH_RATIO = 3.0
LENGTH_SLACK = 10  # added to both lengths, since short sentences differ more


class Cleaner:
    """Tidies pairs and leaves out the faulty ones, counting both. Disabled, it only tidies."""

    def __init__(self, direction: Direction, enabled: bool = True) -> None:
        self.direction, self.enabled = direction, enabled
        self.dense = [is_dense(language) for language in direction]
        self.dropped: Counter[str] = Counter()
        self.converted = 0

    def __call__(self, pairs: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
        for source, target in pairs:
            pair = tidy(source), tidy(target)
            if fault := self.fault(*pair):
                self.dropped[fault] += 1
                continue
            simplified = self.simplified(*pair)
            self.converted += simplified != pair
            yield simplified

    def simplified(self, source: str, target: str) -> tuple[str, str]:
        if not self.enabled:
            return source, target
        return simplify(source, self.direction.source), simplify(target, self.direction.target)

    def fault(self, source: str, target: str) -> str | None:
        if len(source) > MAX_CHARACTERS or len(target) > MAX_CHARACTERS:
            return "too long"
        if not self.enabled:
            return None
        if not source or not target:
            return "empty"
        if source.casefold() == target.casefold():
            return "untranslated"
        if not (self._is_written_in(source, 0) and self._is_written_in(target, 1)):
            return "swapped" if self._is_written_in(target, 0) and self._is_written_in(source, 1) else "wrong script"
        first, second = self._length(source, 0), self._length(target, 1)
        return "length mismatch" if max(first / second, second / first) > MAX_LENGTH_RATIO else None

    def _is_written_in(self, text: str, side: int) -> bool:
        return is_written_in(text, self.direction[side], rather_than=self.direction[1 - side])

    def _length(self, text: str, side: int) -> int:
        """A Chinese, Japanese or Korean character says about as much as three letters, and takes three bytes."""
        return LENGTH_SLACK + (len(text.encode()) if self.dense[side] else len(text))
