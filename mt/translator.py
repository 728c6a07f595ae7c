"""Text in, text out: the one door for the page, the commands and evaluation."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from pathlib import Path

from mt.devices import describe, pick_device
from mt.errors import UserError
from mt.languages import Direction
from mt.limits import MAX_BEAM_SIZE
from mt.search.beam import SearchSettings
from mt.search.explain import Explanation, explain
from mt.search.sentences import SentenceSearch
from mt.storage.folder import Model, load_model
from mt.storage.lookup import find_model
from mt.text.glossary import Glossary
from mt.text.pipeline import Sentence, TextPipeline
from mt.text.quotes import with_marks


class Translator:
    def __init__(self, model: Model, direction: Direction, exact: bool = False) -> None:
        self.model, self.direction, self.exact = model, direction, exact
        self._index = model.info.directions.index(direction)
        search = SentenceSearch(model, self._index, exact)
        rarity = model.tokenizer.side(direction.source).rarity
        self._pipeline = TextPipeline(direction, search, rarity, model.info.marks, model.info.simplified, exact)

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
        return self._pipeline.translate(texts, _settings(beam_size), glossary)

    def stream(
        self, texts: Iterable[str], beam_size: int = 4, glossary: Glossary = None, eager: bool = False
    ) -> Iterator[str]:
        """As `translate`, in constant memory. If `eager`, each text is translated before the next is read.

        Otherwise the texts are taken for the lines of one document, in that a fenced block of code may span them.
        """
        return self._pipeline.stream(texts, _settings(beam_size), glossary, eager)

    def alternatives(self, text: str, beam_size: int = 4, glossary: Glossary = None) -> list[Sentence]:
        """Each sentence of the text, with up to `beam_size` different translations and their scores."""
        return self._pipeline.alternatives(text, _settings(beam_size), glossary)

    def explain(self, sentence: Sentence) -> Explanation | None:
        """The model's confidence and attention for a sentence's chosen translation. None if nothing was translated."""
        source, output = sentence.source, sentence.translations[0].text
        if output == source or len(source + output) > 1500:
            return None
        marks = self.model.info.marks.get(self.direction.source)
        return explain(self.model, self._index, with_marks(source, marks), output)


def _settings(beam_size: int) -> SearchSettings:
    if not (isinstance(beam_size, Integral) and 1 <= beam_size <= MAX_BEAM_SIZE):
        raise UserError(f"The beam size must be a whole number from 1 to {MAX_BEAM_SIZE}, not {beam_size!r}.")
    return SearchSettings(int(beam_size))
