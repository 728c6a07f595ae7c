"""Text in, text out: the one door for the page, the commands and evaluation."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from mt.devices import describe, pick_device
from mt.errors import UserError
from mt.languages import Direction
from mt.limits import MAX_BEAM_SIZE
from mt.search.beam import SearchSettings
from mt.search.explain import Explanation, explain
from mt.search.generate import GenerateSearch
from mt.search.sentences import SentenceSearch
from mt.search.trace import Trace, trace
from mt.storage.folder import Model, load_model
from mt.storage.lookup import find_model
from mt.storage.pretrained import Pretrained, load_pretrained
from mt.storage.probe import Stamps, file_stamps, transformers_type
from mt.text.glossary import Glossary
from mt.text.pipeline import Sentence, TextPipeline
from mt.text.raw import RawPipeline

MAX_LENGTH_PENALTY = 5
EXPLAINED_CHARACTERS = 1500  # source and output together: the attention weights grow by the square


class Translator:
    def __init__(
        self,
        model: Model | Pretrained,
        direction: Direction,
        exact: bool = False,
        raw: bool = False,
        length_penalty: float = 1.0,
    ) -> None:
        if not (isinstance(length_penalty, float | Real) and 0 <= length_penalty <= MAX_LENGTH_PENALTY):
            raise UserError(
                f"The length penalty must be a number from 0 to {MAX_LENGTH_PENALTY}, not {length_penalty!r}."
            )
        self.model, self.direction = model, direction
        self.exact, self.raw, self.length_penalty = exact, raw, float(length_penalty)
        self.folder: Path | None = None  # where the model is stored, if that is in our own format
        self._origin: tuple[Path, Stamps] | None = None  # the folder that it was loaded from, as it was then
        self._as_loaded: list[object] = []
        search: GenerateSearch | SentenceSearch
        self._trace: Callable[[str, Sequence[int]], Trace]
        if isinstance(model, Pretrained):
            search = GenerateSearch(model)
            self._trace = search.trace
            rarity, marks, simplified = search.rarity, {}, True
        else:
            direction_index = model.info.directions.index(direction)
            search = SentenceSearch(model, direction_index, exact)
            self._trace = partial(trace, model, direction_index)
            rarity = model.tokenizer.side(direction.source).rarity
            marks, simplified = model.info.marks, model.info.simplified
        self._pipeline = (
            RawPipeline(search, exact) if raw else TextPipeline(direction, search, rarity, marks, simplified, exact)
        )

    @classmethod
    def load(
        cls,
        direction: str | Direction,
        model: str | Path | None = None,
        device: str | None = None,
        exact: bool = False,
        raw: bool = False,
        length_penalty: float = 1.0,
    ) -> "Translator":
        """Load a folder, a translation model by its Hugging Face name, or by default the bundled model.

        If `exact`, it computes in plain torch and float32, and prunes no hypothesis, which is many times slower.
        If `raw`, each text goes to the model as it is, and the output comes back as the model wrote it.
        A hypothesis scores its log-probability over its length to the power of `length_penalty`.
        """
        direction = Direction.parse(str(direction))
        folder = find_model(model, direction)
        origin = folder.resolve(), file_stamps(folder)
        if transformers_type(folder):
            loaded = load_pretrained(folder, str(model), direction, pick_device(device))
            translator = cls(loaded, direction, exact, raw, length_penalty)
        else:
            translator = cls(load_model(folder, pick_device(device)), direction, exact, raw, length_penalty)
            translator.folder = folder
        translator._origin, translator._as_loaded = origin, translator._model_state()
        return translator

    def reversed(self) -> "Translator":
        """The translator for the other direction of one of our models that holds both. The two share its weights."""
        if not (isinstance(self.model, Model) and self.direction.reverse in self.model.info.directions):
            raise UserError(f"This model's weights do not translate {self.direction.reverse}: load one that does.")
        other = Translator(self.model, self.direction.reverse, self.exact, self.raw, self.length_penalty)
        other.folder, other._origin, other._as_loaded = self.folder, self._origin, self._as_loaded
        return other

    @property
    def device(self) -> str:
        return describe(self.model.transformer.device)

    @property
    def parameter_count(self) -> int:
        return sum(weight.numel() for weight in self.model.transformer.parameters())

    def translate(self, texts: Iterable[str], beam_size: int = 4, glossary: Glossary = None) -> list[str]:
        """One translation for each text, with its lines, blank lines and indentation."""
        return self._pipeline.translate(list(_texts(texts, "translate")), self._settings(beam_size), glossary)

    def stream(
        self, texts: Iterable[str], beam_size: int = 4, glossary: Glossary = None, eager: bool = False
    ) -> Iterator[str]:
        """As `translate`, in constant memory. If `eager`, each text is translated before the next is read.

        Otherwise the texts are taken for the lines of one document, in that a fenced block of code may span them.
        """
        return self._pipeline.stream(_texts(texts, "stream"), self._settings(beam_size), glossary, eager)

    def alternatives(self, text: str, beam_size: int = 4, glossary: Glossary = None) -> list[Sentence]:
        """Each sentence of the text, with up to `beam_size` different translations and their scores."""
        return self._pipeline.alternatives(_text(text), self._settings(beam_size), glossary)

    def explain(self, text: str | Sentence, beam_size: int = 4, glossary: Glossary = None) -> Explanation | None:
        """The model's confidence and attention, for a text or for the chosen translation of one of `alternatives`.

        None if the model had nothing to translate, or if a sentence is too long. The options are for a text.
        """
        if isinstance(text, Sentence):
            sentences, translation = [text], text.translations[0].text
        else:
            (translation,) = self.translate([text], beam_size, glossary)
            if len(text + translation) > EXPLAINED_CHARACTERS:
                raise UserError(
                    f"The text and its translation have over {EXPLAINED_CHARACTERS:,} characters: "
                    "explain each sentence of alternatives(text) in turn."
                )
            sentences = self.alternatives(text, beam_size, glossary)
        passes = [one for sentence in sentences for one in sentence.passes]
        if not passes or sum(len(one.source + one.output.text) for one in passes) > EXPLAINED_CHARACTERS:
            return None
        return explain([self._trace(one.source, one.output.ids) for one in passes], translation)

    def _settings(self, beam_size: int) -> SearchSettings:
        if not (isinstance(beam_size, int | Integral) and 1 <= beam_size <= MAX_BEAM_SIZE):
            raise UserError(f"The beam size must be a whole number from 1 to {MAX_BEAM_SIZE}, not {beam_size!r}.")
        return SearchSettings(int(beam_size), length_penalty=self.length_penalty)

    def _model_state(self) -> list[object]:
        """Enough to notice that a weight was edited or a layer replaced or hooked, as in an ablation."""
        transformer = self.model.transformer
        state: list[object] = [float(weight.detach().sum()) for weight in transformer.parameters()]
        if isinstance(self.model, Model):  # transformers hooks its own models
            state += [(type(part), *part._forward_hooks, *part._forward_pre_hooks) for part in transformer.modules()]
        return state

    def __reduce__(self) -> tuple[Callable[..., "Translator"], tuple[Any, ...]]:
        """A pool pickles the translator for every task, so only its folder is sent, which a worker loads once.

        If the folder or the model has changed since, the model is sent. It goes as bytes, because multiprocessing
        would move its tensors to shared memory, from under the kernels that read them.
        """
        options = self.exact, self.raw, self.length_penalty
        if self._origin and file_stamps(self._origin[0]) == self._origin[1] and self._model_state() == self._as_loaded:
            return _from_folder, (self._origin, self.direction, str(self.model.transformer.device), *options)
        return _from_bytes, (pickle.dumps(self.model), self.direction, *options)


@lru_cache(maxsize=4)
def _from_folder(origin: tuple[Path, Stamps], direction: Direction, *options: Any) -> Translator:
    return Translator.load(direction, origin[0], *options)


def _from_bytes(model: bytes, *options: Any) -> Translator:
    return Translator(pickle.loads(model), *options)


def _text(text: object) -> str:
    if not isinstance(text, str):
        raise UserError(f'Only strings can be translated, not {text!r:.40}: write "" for a missing text.')
    return text


def _texts(texts: Iterable[str], method: str) -> Iterator[str]:
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        raise UserError(f"{method}() takes a list of texts: write {method}([text]).")
    return map(_text, texts)
