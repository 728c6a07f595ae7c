"""Everything between a user's text and a search: layout, sentences, protected spans and the checks on the output."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from mt.errors import UserError
from mt.languages import Direction
from mt.search.beam import SearchSettings
from mt.search.sentences import Translation
from mt.text.glossary import Glossary, read_glossary
from mt.text.guarded import GuardedSearch, Pass, Result, Search
from mt.text.layout import find_code, rewrite
from mt.text.normalise import in_prose, ordinary
from mt.text.numbers import Amounts
from mt.text.quotes import CUSTOMARY, unwrap, wrap
from mt.text.sentences import join_sentences, split_line
from mt.text.spans import SpanFinder

STREAM_CHARACTERS = 300_000  # enough to sort into full batches of similar length


@dataclass(frozen=True)
class Sentence:
    source: str  # in its ordinary form
    translations: list[Translation]  # the chosen one first
    # What the model read and wrote for the chosen translation: one pass as a rule, several for a sentence that was
    # translated in parts, and none for one that needed no model.
    passes: list[Pass] = field(default_factory=list)


class TextPipeline:
    """Translates texts with any search.

    `rarity` ranks the spellings of a source word, the commonest lowest. `marks` has the apostrophe and quotes of each
    language's training text, and `simplified` says that its Chinese was simplified. `exact` turns pruning off.
    """

    def __init__(
        self,
        direction: Direction,
        search: Search,
        rarity: Callable[[str], tuple[int, ...]],
        marks: Mapping[str, str],
        simplified: bool,
        exact: bool = False,
    ) -> None:
        self.direction, self.simplified = direction, simplified
        self._marks_written = marks.get(direction.target) or CUSTOMARY.get(direction.target)
        self._guarded = GuardedSearch(
            direction, search, rarity, marks.get(direction.source), self._marks_written, exact
        )
        self._amounts = Amounts(direction)

    def translate(self, texts: Iterable[str], settings: SearchSettings, glossary: Glossary = None) -> list[str]:
        """One translation for each text, with its lines, blank lines and indentation."""
        if isinstance(texts, str):
            raise UserError("translate() takes a list of texts: write translate([text]).")
        texts = list(texts)
        lines = {line: self._split(line) for line in set(self._passages(texts))}
        found = self._search({sentence for line in lines.values() for sentence in line}, settings, glossary)

        def translated(line: str) -> str:
            outputs = [found[sentence].translations[0].text for sentence in lines[line]]
            return line if outputs == lines[line] else join_sentences(outputs, self.direction.target)

        return [rewrite(text, self.direction, translated) for text in texts]

    def stream(
        self, texts: Iterable[str], settings: SearchSettings, glossary: Glossary = None, eager: bool = False
    ) -> Iterator[str]:
        """As `translate`, in constant memory. If `eager`, each text is translated before the next is read.

        Otherwise the texts are taken for the lines of one document, in that a fenced block of code may span them.
        """
        glossary, size = read_glossary(glossary, self.direction), 0
        waiting: list[tuple[str, bool]] = []

        def translated() -> Iterator[str]:
            outputs = iter(self.translate([text for text, is_code in waiting if not is_code], settings, glossary))
            return (text if is_code else next(outputs) for text, is_code in waiting)

        for text, is_code in ((text, False) for text in texts) if eager else find_code(texts):
            waiting.append((text, is_code))
            size += len(text) + 10
            if eager or size >= STREAM_CHARACTERS:
                yield from translated()
                waiting, size = [], 0
        yield from translated()

    def alternatives(self, text: str, settings: SearchSettings, glossary: Glossary = None) -> list[Sentence]:
        """Each sentence of the text, with as many different translations as the beam holds, and their scores."""
        sentences = [sentence for line in self._passages([text]) for sentence in self._split(line)]
        chosen = self._search(set(sentences), settings, glossary)
        others = self._search(set(sentences), replace(settings, n_best=settings.beam_size), glossary)
        results = []
        for sentence in sentences:
            best = chosen[sentence].translations[0]
            rest = [other for other in others[sentence].translations if other.text != best.text]
            results.append(Sentence(sentence, [best, *rest][: settings.beam_size], chosen[sentence].passes))
        return results

    def _passages(self, texts: list[str]) -> list[str]:
        found: list[str] = []

        def note(passage: str) -> str:
            found.append(passage)
            return ""

        for text in texts:
            rewrite(text, self.direction, note)
        return found

    def _ordinary(self, text: str) -> str:
        return ordinary(text.encode(errors="replace").decode(), self.direction.source, self.simplified)

    def _split(self, line: str) -> list[str]:
        return split_line(in_prose(self._ordinary(line), self._amounts.spelt_out), self.direction.source)

    def _search(self, sentences: set[str], settings: SearchSettings, glossary: Glossary) -> dict[str, Result]:
        terms = {self._ordinary(term): fixed for term, fixed in read_glossary(glossary, self.direction).items()}
        finder = SpanFinder(self.direction, {term: fixed for term, fixed in terms.items() if term})
        parts = {sentence: unwrap(sentence, self.direction.target, self._marks_written) for sentence in sentences}
        spans = {inner: list(finder(inner)) for inner in sorted({inner for _, inner, _ in parts.values()})}
        found = self._guarded(spans, settings)
        results = {}
        for sentence, (opening, inner, closing) in parts.items():
            translations, passes = found[inner]
            wrapped = [Translation(wrap(opening, text, closing), score) for text, score in translations]
            results[sentence] = Result(wrapped, passes)
        return results
