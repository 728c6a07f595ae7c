"""Everything between a user's text and a search: layout, sentences, protected spans and the checks on the output."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from mt.languages import Direction
from mt.search.beam import SearchSettings
from mt.search.sentences import Translation
from mt.text.glossary import Glossary, Terms, read_glossary
from mt.text.guarded import GuardedSearch, Pass, Result, Search
from mt.text.layout import Block, Layout
from mt.text.masking import Span
from mt.text.normalise import Rarity, escaped_like, ordinary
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
        rarity: Rarity,
        marks: Mapping[str, str],
        simplified: bool,
        exact: bool = False,
    ) -> None:
        self.direction, self.simplified = direction, simplified
        self._marks_written = marks.get(direction.target) or CUSTOMARY.get(direction.target)
        self._layout = Layout(direction, is_word=lambda word: rarity(word)[0] == 1)
        self._find_spans = SpanFinder(direction)
        self._guarded = GuardedSearch(
            direction, search, rarity, marks.get(direction.source), self._marks_written, exact
        )

    def translate(self, texts: Iterable[str], settings: SearchSettings, glossary: Glossary = None) -> list[str]:
        """One translation for each text, with its lines, blank lines and indentation."""
        return self._fill([self._layout.of_text(text) for text in texts], settings, self._terms(glossary))

    def stream(
        self, texts: Iterable[str], settings: SearchSettings, glossary: Glossary = None, eager: bool = False
    ) -> Iterator[str]:
        """As `translate`, in constant memory. If `eager`, each text is translated before the next is read.

        Otherwise the texts are the lines of one document: a wrapped paragraph or a fenced block of code may span them.
        """
        terms, size = self._terms(glossary), 0
        waiting: list[Block] = []
        for block in map(self._layout.of_text, texts) if eager else self._layout.of_lines(texts):
            waiting.append(block)
            size += sum(map(len, block.passages)) + 50
            if eager or size >= STREAM_CHARACTERS:
                yield from self._fill(waiting, settings, terms)
                waiting, size = [], 0
        yield from self._fill(waiting, settings, terms)

    def alternatives(self, text: str, settings: SearchSettings, glossary: Glossary = None) -> list[Sentence]:
        """Each sentence of the text, with as many different translations as the beam holds, and their scores."""
        terms, passages = self._terms(glossary), self._layout.of_text(text).passages
        sentences = [sentence for passage in passages for sentence in self._split(passage, terms)]
        chosen = self._search(set(sentences), settings, terms)
        others = self._search(set(sentences), replace(settings, n_best=settings.beam_size), terms)
        results = []
        for sentence in sentences:
            best = chosen[sentence].translations[0]
            rest = [other for other in others[sentence].translations if other.text != best.text]
            results.append(Sentence(sentence, [best, *rest][: settings.beam_size], chosen[sentence].passes))
        return results

    def _terms(self, glossary: Glossary) -> Terms | None:
        entries = read_glossary(glossary, self.direction).items()
        terms = {ordinary(term, self.direction.source, self.simplified): output for term, output in entries}
        terms.pop("", None)
        return Terms(terms) if terms else None

    def _fill(self, blocks: Sequence[Block], settings: SearchSettings, terms: Terms | None) -> list[str]:
        passages = {passage for block in blocks for passage in block.passages}
        split = {passage: self._split(passage, terms) for passage in passages}
        found = self._search({sentence for sentences in split.values() for sentence in sentences}, settings, terms)
        translations = {}
        for passage, sentences in split.items():
            outputs = [found[sentence].translations[0].text for sentence in sentences]
            if outputs == sentences:  # there was nothing to translate, so not even its form is changed
                translations[passage] = passage
            else:
                translations[passage] = escaped_like(join_sentences(outputs, self.direction.target), passage)
        return [line for block in blocks for line in block.fill(translations)]

    def _split(self, passage: str, terms: Terms | None) -> list[str]:
        line = ordinary(passage, self.direction.source, self.simplified)
        whole = [(start, end) for start, end, _ in terms.find(line)] if terms else []
        return split_line(line, self.direction.source, whole)

    def _search(self, sentences: set[str], settings: SearchSettings, terms: Terms | None) -> dict[str, Result]:
        parts = {sentence: unwrap(sentence, self.direction.target, self._marks_written) for sentence in sentences}
        spans = {inner: self._find_spans(inner, terms) for inner in sorted({inner for _, inner, _ in parts.values()})}
        label_passes = self._translate_labels(spans, settings, terms)
        found = self._guarded(spans, settings)
        for inner, passes in label_passes.items():
            found[inner] = Result(found[inner].translations, found[inner].passes + passes)
        results = {}
        for sentence, (opening, inner, closing) in parts.items():
            result = found[inner]
            if opening or closing:
                wrapped = [Translation(wrap(opening, text, closing), score) for text, score in result.translations]
                result = Result(wrapped, result.passes)
            results[sentence] = result
        return results

    def _translate_labels(
        self, spans: dict[str, list[Span]], settings: SearchSettings, terms: Terms | None
    ) -> dict[str, list[Pass]]:
        """Put the translation of each link's label into its span. Returns the passes that it took for each sentence."""
        labels = {span.label.strip() for found in spans.values() for span in found} - {""}
        results = self._search(labels, replace(settings, n_best=1), terms) if labels else {}
        passes: dict[str, list[Pass]] = defaultdict(list)
        for sentence, found in spans.items() if labels else ():
            for at, span in enumerate(found):
                if label := span.label.strip():
                    text = results[label].translations[0].text
                    text = text if label[-1] in ".。" else text.rstrip(".。")
                    found[at] = span._replace(output=span.output.replace(label, text, 1))
                    passes[sentence] += results[label].passes
        return passes
