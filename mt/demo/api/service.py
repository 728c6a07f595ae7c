"""Answering a query: finding its language, choosing the models, and going through English where a pair has none."""

import asyncio
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

from mt.demo.api.batching import Batcher
from mt.demo.api.detection import UNKNOWN, Guess, detect
from mt.demo.api.parameters import Query, public_code
from mt.demo.model_registry import ModelRegistry, NamedTranslator
from mt.documents import translate_html
from mt.errors import UserError
from mt.languages import Direction
from mt.translator import Translator

PIVOT = "en"
THREADS = 4  # so that one long request, or one slow model, does not hold up the rest
OTHER_SCRIPT = {"zh": "zh-Hant", "zh-Hant": "zh"}  # a model for one of these stands in for the other
_MARKUP = re.compile(r"<(script|style)\b.*?(?:</\1>|$)|<[^<>]*>|&\w+;", re.IGNORECASE | re.DOTALL)


class Step(NamedTuple):
    """One model's part of a translation. Requests with equal steps share a batch."""

    direction: Direction
    model: str | None  # None for the default
    beam_size: int
    glossary: tuple[tuple[str, str], ...]


class Answer(NamedTuple):
    text: str
    alternatives: list[str]
    models: list[str]  # the name of each step's
    detected: Guess | None = None


class Service:
    def __init__(self, registry: ModelRegistry) -> None:
        self.registry = registry
        self._threads = ThreadPoolExecutor(THREADS, "api")
        self._batcher = Batcher(self._answers, self._threads)

    def targets(self) -> dict[str, list[str]]:
        """Each language, with those that it can be translated into. LibreTranslate counts the language itself."""
        offered = self.registry.offers()
        languages = sorted({language for direction in offered for language in direction})
        return {
            source: [target for target in languages if self._path(source, target) is not None] for source in languages
        }

    def detect(self, text: str, context: str | None = None) -> list[Guess]:
        return detect(text, {source for source, _ in self.registry.offers()}, context)

    async def translate(self, query: Query) -> list[Answer]:
        if query.source:
            return await self._from(query.source, query.texts, query)
        guesses = await self._in_thread(lambda: self._guesses(query))
        sources = [query.target if guess == UNKNOWN else guess.language for guess in guesses]
        answers = {}
        for source in dict.fromkeys(sources):
            texts = [text for text, language in zip(query.texts, sources, strict=True) if language == source]
            answers[source] = iter(await self._from(source, texts, query))
        return [next(answers[source])._replace(detected=guess) for source, guess in zip(sources, guesses, strict=True)]

    def _guesses(self, query: Query) -> list[Guess]:
        texts = [_MARKUP.sub(" ", text) for text in query.texts] if query.is_html else query.texts
        context = self.detect(" ".join(texts))[0].language if len(texts) > 1 else None
        return [self.detect(text, context)[0] for text in texts]

    async def _from(self, source: str, texts: list[str], query: Query) -> list[Answer]:
        steps = self._steps(source, query)
        written = steps[-1].direction.target if steps else source
        convert = str if written == query.target else _converter(query.target)
        if query.is_html:
            return await self._in_thread(lambda: [self._html(text, steps, convert) for text in texts])
        answers = [Answer(text, [], []) for text in texts]
        for step in steps:
            texts, before = [answer.text for answer in answers], answers
            answers = [
                answer._replace(models=earlier.models + answer.models)
                for earlier, answer in zip(before, await self._batcher(step, texts), strict=True)
            ]
        if query.alternatives and steps:
            answers = await self._in_thread(lambda: self._with_alternatives(texts, answers, steps[-1], query))
        return [
            Answer(convert(text), [convert(other) for other in others], models) for text, others, models, _ in answers
        ]

    def _path(self, source: str, target: str) -> list[Direction] | None:
        """The directions that lead from one language to the other. None if there is no way."""
        offered = self.registry.offers()
        if source == target or OTHER_SCRIPT.get(source) == target:
            languages = {language for direction in offered for language in direction}
            return [] if {target, OTHER_SCRIPT.get(target)} & languages else None

        def direct(source: str, target: str) -> Direction | None:
            ways = (source, target), (OTHER_SCRIPT.get(source), target), (source, OTHER_SCRIPT.get(target))
            return next((direction for way in ways for direction in offered if direction == way), None)

        if only := direct(source, target):
            return [only]
        first, second = direct(source, PIVOT), direct(PIVOT, target)
        return [first, second] if first and second else None

    def _steps(self, source: str, query: Query) -> list[Step]:
        path = self._path(source, query.target)
        if path is None:
            pair = f"{public_code(source)} to {public_code(query.target)}"
            detected = (
                "" if query.source or source == query.target else f" The text was detected as {public_code(source)}."
            )
            raise UserError(f"{pair} is not supported: GET /languages lists what is.{detected}")
        names = [[offer.name for offer in self.registry.offers().get(direction, [])] for direction in path]
        if query.model and path and not any(query.model in own for own in names):
            choices = ", ".join(dict.fromkeys(name for own in names for name in own))
            raise UserError(f"That model is not offered for these languages: choose one of {choices}.")
        steps, glossary = [], query.glossary
        for direction, own in zip(path, names, strict=True):
            model = query.model if query.model in own else None
            steps.append(Step(direction, model, query.beam_size, tuple(glossary.items())))
            glossary = {fixed: fixed for fixed in glossary.values()}  # the first step has put these into the English
        return steps

    async def _in_thread[T](self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    def _model(self, step: Step) -> NamedTranslator:
        if step.model is None:
            return self.registry.api_default(step.direction)
        return NamedTranslator(step.model, self.registry.translator(step.direction, step.model))

    def _answers(self, step: Step, texts: list[str]) -> list[Answer]:
        name, translator = self._model(step)
        return [Answer(text, [], [name]) for text in translator.translate(texts, step.beam_size, dict(step.glossary))]

    def _html(self, html: str, steps: list[Step], convert: Callable[[str], str]) -> Answer:
        def translate(texts: list[str]) -> list[str]:
            for step in steps:
                texts = [answer.text for answer in self._answers(step, texts)]
            return [convert(text) for text in texts]  # here, so that links and code keep their script

        return Answer(translate_html(html, translate), [], [self._model(step).name for step in steps])

    def _with_alternatives(self, texts: list[str], answers: list[Answer], step: Step, query: Query) -> list[Answer]:
        """`texts` are what the last step read."""
        translator, beam_size = self._model(step).translator, max(step.beam_size, query.alternatives + 1)
        results = []
        for text, answer in zip(texts, answers, strict=True):
            variants = _variants(translator, text, beam_size, dict(step.glossary))
            others = [variant for variant in dict.fromkeys(variants) if variant != answer.text]
            results.append(answer._replace(alternatives=others[: query.alternatives]))
        return results


def _variants(translator: Translator, text: str, beam_size: int, glossary: dict[str, str]) -> list[str]:
    """Translations of the whole text, with its layout. The nth has each sentence's nth translation, or its last."""
    (rest,) = translator.translate([text], beam_size, glossary)
    variants = [""] * beam_size
    for sentence in translator.alternatives(text, beam_size, glossary):
        choices = [translation.text for translation in sentence.translations]
        words = map(re.escape, choices[0].split())
        if found := re.search(r"\s+".join(words), rest):  # a wrapped sentence has line breaks for spaces
            for rank in range(beam_size):
                variants[rank] += rest[: found.start()] + (choices[min(rank, len(choices) - 1)] if rank else found[0])
            rest = rest[found.end() :]
    return [variant + rest for variant in variants]


@cache
def _converter(target: str) -> Callable[[str], str]:
    """From the other script of Chinese."""
    import opencc

    return opencc.OpenCC("s2tw" if target == "zh-Hant" else "t2s").convert
