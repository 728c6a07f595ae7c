"""Text in, text out: the one door for the page, the commands and evaluation."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from numbers import Integral
from pathlib import Path
from typing import NamedTuple

from mt.devices import describe, pick_device
from mt.errors import UserError
from mt.languages import Direction, is_unspaced, script_of
from mt.limits import MAX_BEAM_SIZE
from mt.search.beam import SearchSettings
from mt.search.explain import Explanation, explain
from mt.search.sentences import SentenceSearch, Translation
from mt.storage.folder import Model, load_model
from mt.storage.lookup import find_model
from mt.text.glossary import Glossary, read_glossary
from mt.text.layout import find_code, rewrite
from mt.text.masking import Masked, attempts, between, set_apart
from mt.text.normalise import in_prose, ordinary, restore_case
from mt.text.numbers import Amounts
from mt.text.output import cut_loops, is_hollow, polish, repeats, tighten
from mt.text.quotes import CUSTOMARY, unwrap, with_marks, wrap
from mt.text.sentences import join_sentences, split_line
from mt.text.spans import Span, SpanFinder

STREAM_CHARACTERS = 300_000  # enough to sort into full batches of similar length
_LETTER = re.compile(r"[^\W\d_]")


class Sentence(NamedTuple):
    source: str  # in the ordinary form that the model was given
    translations: list[Translation]  # the chosen one first


class Translator:
    def __init__(self, model: Model, direction: Direction, exact: bool = False) -> None:
        self.model, self.direction, self.exact = model, direction, exact
        self._index = model.info.directions.index(direction)
        self._beam_search = SentenceSearch(model, self._index, exact)
        self._rarity = model.tokenizer.side(direction.source).rarity
        self._marks_read = model.info.marks.get(direction.source)
        self._marks_written = model.info.marks.get(direction.target) or CUSTOMARY.get(direction.target)
        self._amounts = Amounts(direction)
        self._letter = script_of(direction.source) or _LETTER

    @classmethod
    def load(
        cls, direction: str | Direction, model: str | Path | None = None, device: str | None = None, exact: bool = False
    ) -> "Translator":
        """Load a folder, a Marian model by its Hugging Face name, or by default the bundled model.

        If `exact`, it computes in float32 and prunes no hypothesis, which is many times slower.
        """
        direction = Direction.parse(str(direction))
        folder = find_model(model, direction)
        return cls(load_model(folder, pick_device(device)), direction, exact)

    @property
    def device(self) -> str:
        return describe(self.model.transformer.device)

    def translate(self, texts: Iterable[str], beam_size: int = 4, glossary: Glossary = None) -> list[str]:
        """One translation for each text, with its lines, blank lines and indentation."""
        if isinstance(texts, str):
            raise UserError("translate() takes a list of texts: write translate([text]).")
        texts = list(texts)
        lines = {line: self._split(line) for line in set(self._passages(texts))}
        found = self._search({sentence for line in lines.values() for sentence in line}, beam_size, glossary)

        def translated(line: str) -> str:
            outputs = [found[sentence][0].text for sentence in lines[line]]
            return line if outputs == lines[line] else join_sentences(outputs, self.direction.target)

        return [rewrite(text, self.direction, translated) for text in texts]

    def stream(
        self, texts: Iterable[str], beam_size: int = 4, glossary: Glossary = None, eager: bool = False
    ) -> Iterator[str]:
        """As `translate`, in constant memory. If `eager`, each text is translated before the next is read.

        Otherwise the texts are taken for the lines of one document, in that a fenced block of code may span them.
        """
        glossary, size = read_glossary(glossary, self.direction), 0
        waiting: list[tuple[str, bool]] = []

        def translated() -> Iterator[str]:
            outputs = iter(self.translate([text for text, is_code in waiting if not is_code], beam_size, glossary))
            return (text if is_code else next(outputs) for text, is_code in waiting)

        for text, is_code in ((text, False) for text in texts) if eager else find_code(texts):
            waiting.append((text, is_code))
            size += len(text) + 10
            if eager or size >= STREAM_CHARACTERS:
                yield from translated()
                waiting, size = [], 0
        yield from translated()

    def alternatives(self, text: str, beam_size: int = 4, glossary: Glossary = None) -> list[Sentence]:
        """Each sentence of the text, with up to `beam_size` different translations and their scores."""
        sentences = [sentence for line in self._passages([text]) for sentence in self._split(line)]
        chosen, others = (self._search(set(sentences), beam_size, glossary, wide) for wide in (False, True))
        results = []
        for text in sentences:
            best = chosen[text][0]
            rest = [other for other in others[text] if other.text != best.text]
            results.append(Sentence(text, [best, *rest][:beam_size]))
        return results

    def explain(self, sentence: Sentence) -> Explanation | None:
        """The model's confidence and attention for a sentence's chosen translation. None if nothing was translated."""
        source, output = sentence.source, sentence.translations[0].text
        if output == source or len(source + output) > 1500:
            return None
        return explain(self.model, self._index, with_marks(source, self._marks_read), output)

    def _passages(self, texts: list[str]) -> list[str]:
        found: list[str] = []

        def note(passage: str) -> str:
            found.append(passage)
            return ""

        for text in texts:
            rewrite(text, self.direction, note)
        return found

    def _ordinary(self, text: str) -> str:
        return ordinary(text.encode(errors="replace").decode(), self.direction.source, self.model.info.simplified)

    def _split(self, line: str) -> list[str]:
        return split_line(in_prose(self._ordinary(line), self._amounts.spelt_out), self.direction.source)

    def _search(
        self, sentences: set[str], beam_size: int, glossary: Glossary, wide: bool = False
    ) -> dict[str, list[Translation]]:
        """Unless `wide`, only each sentence's first translation is sure to be there."""
        if not (isinstance(beam_size, Integral) and 1 <= beam_size <= MAX_BEAM_SIZE):
            raise UserError(f"The beam size must be a whole number from 1 to {MAX_BEAM_SIZE}, not {beam_size!r}.")
        terms = {self._ordinary(term): fixed for term, fixed in read_glossary(glossary, self.direction).items()}
        finder = SpanFinder(self.direction, {term: fixed for term, fixed in terms.items() if term})
        parts = {sentence: unwrap(sentence, self.direction.target, self._marks_written) for sentence in sentences}
        spans = {inner: list(finder(inner)) for inner in sorted({inner for _, inner, _ in parts.values()})}
        settings = SearchSettings(int(beam_size), n_best=int(beam_size) if wide else 1)
        found = self._search_around(spans, settings if wide or self.exact else settings.pruned())
        return {
            sentence: [Translation(wrap(opening, text, closing), score) for text, score in found[inner]]
            for sentence, (opening, inner, closing) in parts.items()
        }

    def _search_around(self, spans: dict[str, list[Span]], settings: SearchSettings) -> dict[str, list[Translation]]:
        """Translate the sentences so that their spans come through: whole where an attempt works, else in parts."""
        found: dict[str, list[Translation]] = {}
        waiting: dict[str, Iterator[Masked]] = {
            text: attempts(text, spans[text]) for text in spans if self._has_words(*between(text, spans[text]))
        }
        if settings.n_best < settings.beam_size:  # where the best candidate is at fault, the whole beam is asked next
            firsts = {text: masked for text in waiting if (masked := next(waiting[text], None))}
            found, settings = self._attempt(firsts, settings), SearchSettings(settings.beam_size, settings.beam_size)
            waiting = {text: chain([firsts[text]], waiting[text]) for text in firsts if text not in found}
        while masks := {
            text: masked for text in waiting if text not in found and (masked := next(waiting[text], None))
        }:
            found |= self._attempt(masks, settings)
        rest = {text: between(text, spans[text]) for text in spans if text not in found}
        gaps = sorted({gap.strip() for text in rest if spans[text] for gap in rest[text] if self._has_words(gap)})
        parts = self._search_around({gap: [] for gap in gaps}, settings) if gaps else {}
        return found | {text: [self._assemble(text, spans[text], parts)] for text in rest}

    def _attempt(self, masks: dict[str, Masked], settings: SearchSettings) -> dict[str, list[Translation]]:
        inputs = [
            restore_case(masked.text, self.direction.source, self._rarity, masked.shown) for masked in masks.values()
        ]
        inputs = [with_marks(text, self._marks_read) for text in inputs]
        found, whole_beam = {}, settings.n_best == settings.beam_size
        for (text, masked), candidates in zip(masks.items(), self._beam_search(inputs, settings), strict=True):
            stammers = [repeats(candidate.text) and not repeats(masked.text) for candidate in candidates]
            if (whole_beam or not stammers[0]) and (usable := self._usable(masked, candidates, stammers)):
                found[text] = usable
        return found

    def _has_words(self, *texts: str) -> bool:
        return any(map(self._letter.search, texts))

    def _usable(self, masked: Masked, candidates: list[Translation], stammers: list[bool]) -> list[Translation]:
        """The different candidates that have every span. Those that stammer, where the source does not, come last."""
        usable: dict[str, Translation] = {}
        for stammer, (text, score) in sorted(zip(stammers, candidates, strict=True), key=lambda pair: pair[0]):
            text = with_marks(cut_loops(text) if stammer else text, self._marks_written)
            restored = masked.restore(polish(text, masked.text, self.direction.target))
            if restored and not is_hollow(restored, masked.source):
                restored = tighten(restored, masked.source) if masked.shown else restored
                usable.setdefault(restored, Translation(restored, score))
        return list(usable.values())

    def _assemble(self, sentence: str, spans: list[Span], parts: dict[str, list[Translation]]) -> Translation:
        """Put a sentence together from its spans and the translations of what lies between them."""
        gaps, target = between(sentence, spans), self.direction.target
        if not self._has_words(*gaps) and all(sentence[span.start : span.end] == span.output for span in spans):
            return Translation(sentence, 0.0)
        output, scores, space = "", [], "" if is_unspaced(target) else " "
        for gap, fixed in zip(gaps, [*(span.output for span in spans), ""], strict=True):
            if gap.strip() in parts:
                text, score = parts[gap.strip()][0]
                gap = space + (text.rstrip(".。") if fixed and gap.strip()[-1] not in ".。" else text) + space
                scores.append(score)
            elif not space:
                gap = polish(gap, "", target)
            elif gap.strip():
                gap = gap.replace(gap.strip(), polish(gap, "", target) + " " * (gap[-1] in "，、；：。！？"))
            output += gap + set_apart(output + gap, fixed, "")
        return Translation(tighten(" ".join(output.split()), sentence), sum(scores) / max(1, len(scores)))
