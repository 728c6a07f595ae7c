"""Taking the markup out of a sentence or a paragraph, and putting it back into the translation.

Small models translate worse when they are shown tags, and put them around the wrong words. So the model reads plain
text, in which only code and variables have placeholders, such as <1/>. The words inside each pair of tags are also
translated by themselves, and the tags go around the words of the whole translation that are most like those.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from mt.documents.alignment import TAKEN, find_phrase, nearest_gap, with_punctuation
from mt.documents.markup import Kind, Markup, Passage, has_letters, joined, markup_in, text_of
from mt.languages import HAN, KANA

MOST_MARKUP = 99  # the translator protects placeholders of up to two digits
_PLACEHOLDER = re.compile(r"<\d+/>")
_UNSPACED = f"[{HAN}{KANA}\u3000-\u303f\uff00-\uffef]"
_WRAP_IN_UNSPACED = re.compile(rf"(?<={_UNSPACED}) ?\n ?(?={_UNSPACED})")
_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")  # XML cannot hold these


def one_line(text: str) -> str:
    text = re.sub(r"[ \t\r]+", " ", _CONTROL.sub(" ", text))
    return re.sub(r"[ \n]+", " ", _WRAP_IN_UNSPACED.sub("", text)).strip()


class Unit:
    """A passage without breaks, on its way through the translator."""

    def __init__(self, passage: Passage) -> None:
        self.passage = passage
        self.translation: Passage | None = None
        self.lost: list[Markup] = []  # the pairs whose words the last attempt did not find
        self._sealed: dict[int, Markup] = {}  # by the id of a pair: the pair with its content translated
        self._placeholders: dict[int, str] = {}  # by the id of their markup

    def seal(self, pair: Markup, content: Passage) -> None:
        """From now on, the pair goes through the translator as one word, and comes out with this content."""
        self._sealed[id(pair)] = replace(pair, content=content)

    def texts(self) -> list[str]:
        """What an attempt needs translated: the whole, and the content of each pair."""
        shown = list(self._shown(self.passage))
        if len(shown) > MOST_MARKUP:
            return []
        words = [markup for markup in shown if self._is_word(markup)]
        self._placeholders = {id(word): f"<{number}/>" for number, word in enumerate(words, 1)}
        passages = [self.passage, *(markup.content for markup in shown if self._is_phrase(markup))]
        return [one_line(self._plain(passage)) for passage in passages]

    def attempt(self, translations: Mapping[str, str]) -> None:
        """Set `translation` if all markup can be put back. Otherwise `lost` has any pairs that are to blame."""
        self.lost = []
        if not (texts := self.texts()):
            return
        source, output = texts[0], translations[texts[0]]
        if output == source and not self._sealed:
            self.translation = self.passage
        elif self._keeps_placeholders(source, output):
            self.translation = self._restore(output, self.passage, translations, self.lost)

    def open_pairs(self) -> list[Markup]:
        return [part for part in self.passage if isinstance(part, Markup) and self._is_phrase(part)]

    def pieces(self) -> list[str]:
        return [one_line(part) for part in self.passage if isinstance(part, str)]

    def from_pieces(self, translations: Mapping[str, str]) -> Passage:
        """The last resort: each string translated by itself, and the markup, all sealed, where it was."""
        result: Passage = []
        for index, part in enumerate(self.passage):
            if isinstance(part, Markup):
                result.append(self._sealed.get(id(part), part))
                continue
            text = translations[one_line(part)]
            if re.search(_UNSPACED, part) and not re.search(_UNSPACED, text):  # spaces where Chinese needed none
                text = f" {text}" if index and text[:1].isalnum() else text
                text = f"{text} " if index < len(self.passage) - 1 else text
            result.append(part.replace(part.strip(), text))
        return result

    def _is_phrase(self, markup: Markup) -> bool:
        return markup.kind is Kind.PAIR and id(markup) not in self._sealed and has_letters(text_of(markup.content))

    def _is_word(self, markup: Markup) -> bool:
        return not (self._is_phrase(markup) or is_silent(markup))

    def _shown(self, passage: Passage) -> Iterator[Markup]:
        for part in passage:
            if isinstance(part, Markup):
                yield part
                yield from self._shown(part.content) if self._is_phrase(part) else ()

    def _plain(self, passage: Passage) -> str:
        return "".join(
            part if isinstance(part, str) else self._placeholders.get(id(part)) or self._plain(part.content)
            for part in passage
        )

    def _keeps_placeholders(self, source: str, output: str) -> bool:
        found = _PLACEHOLDER.findall(output)
        arguments = [
            self._placeholders[id(markup)]
            for markup in self._shown(self.passage)
            if self._is_word(markup) and any(inner.kind is Kind.ARGUMENT for inner in markup_in([markup]))
        ]
        in_order = [placeholder for placeholder in found if placeholder in arguments] == arguments
        return in_order and sorted(found) == sorted(_PLACEHOLDER.findall(source))

    def _restore(
        self, text: str, passage: Passage, translations: Mapping[str, str], lost: list[Markup]
    ) -> Passage | None:
        """The text, which translates the passage, with the passage's markup."""
        places, offset = [], 0
        length = len(self._plain(passage))
        for part in passage:
            if isinstance(part, Markup):
                places.append((part, len(text) * offset // length))
            offset += len(self._plain([part]))
        free, placed = text, []
        # Placeholders first, so that no pair takes one that is not its own; and silent marks in what is left.
        for markup, expected in sorted(places, key=lambda place: (is_silent(place[0]), self._is_phrase(place[0]))):
            if is_silent(markup):
                start = end = nearest_gap(free, expected)
                if text_of([markup]) and free.startswith(" ", start):  # it brings a space of its own
                    end += 1
            elif self._is_word(markup):
                placeholder = self._placeholders[id(markup)]
                if free.count(placeholder) != 1:
                    return None
                start = free.index(placeholder)
                end, markup = start + len(placeholder), self._sealed.get(id(markup), markup)
            else:
                phrase = one_line(self._plain(markup.content))
                span = find_phrase(translations[phrase], free, expected)
                start, end = with_punctuation(span, free, phrase) if span else (0, 0)
                content = self._restore(text[start:end], markup.content, translations, []) if span else None
                if content is None:
                    lost.append(markup)
                    continue
                markup = replace(markup, content=content)
            placed.append((start, end, markup))
            free = free[:start] + TAKEN * (end - start) + free[end:]
        return None if lost else _spliced(text, placed)


def is_silent(markup: Markup) -> bool:
    """Whether the markup is no part of its sentence: a mark, or a pair with only marks and spaces in it."""
    kinds = {inner.kind for inner in markup_in([markup])}
    return kinds <= {Kind.MARK, Kind.PAIR} and not text_of([markup]).strip()


def _spliced(text: str, placed: list[tuple[int, int, Markup]]) -> Passage:
    parts: Passage = []
    position = 0
    for start, end, markup in sorted(placed, key=lambda place: place[:2]):
        parts += [text[position:start], markup]
        position = end
    return joined([*parts, text[position:]])
