"""The pipeline that does nothing to the text, for scoring and studying the bare model."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from mt.errors import UserError
from mt.search.beam import SearchSettings
from mt.search.sentences import Translation
from mt.text.glossary import Glossary
from mt.text.guarded import Pass, Search
from mt.text.pipeline import Sentence

MAX_CHARACTERS = 5000  # in one text: attention takes time and memory by the square of its length
STREAM_TEXTS = 2000  # enough to sort into full batches of similar length


class RawPipeline:
    """Has the methods of `TextPipeline`. Each text is one input of the model, and a blank one is returned as it is."""

    def __init__(self, search: Search, exact: bool = False) -> None:
        self.search, self.exact = search, exact

    def translate(self, texts: list[str], settings: SearchSettings, glossary: Glossary = None) -> list[str]:
        found = self._search(texts, settings if self.exact else settings.pruned(), glossary)
        return [found[text][0].text if text in found else text for text in texts]

    def stream(
        self, texts: Iterable[str], settings: SearchSettings, glossary: Glossary = None, eager: bool = False
    ) -> Iterator[str]:
        texts = iter(texts)
        while batch := list(islice(texts, 1 if eager else STREAM_TEXTS)):
            yield from self.translate(batch, settings, glossary)

    def alternatives(self, text: str, settings: SearchSettings, glossary: Glossary = None) -> list[Sentence]:
        if not text.strip():
            return []
        best = self._search([text], settings if self.exact else settings.pruned(), glossary)[text][0]
        others = self._search([text], replace(settings, n_best=settings.beam_size), glossary)[text]
        translations = {best.text: best}
        for other in others:
            translations.setdefault(other.text, other)
        return [Sentence(text, list(translations.values())[: settings.beam_size], [Pass(_readable(text), best)])]

    def _search(self, texts: list[str], settings: SearchSettings, glossary: Glossary) -> dict[str, list[Translation]]:
        if glossary:
            raise UserError("The raw model takes no glossary: leave out one of the two.")
        if any(len(text) > MAX_CHARACTERS for text in texts):
            raise UserError(
                f"The raw model reads each text whole, and takes at most {MAX_CHARACTERS:,} characters: "
                "split the text into sentences, or do without raw."
            )
        texts = [text for text in dict.fromkeys(texts) if text.strip()]
        return dict(zip(texts, self.search([_readable(text) for text in texts], settings), strict=True))


def _readable(text: str) -> str:
    """Without lone surrogates, which no tokenizer takes."""
    return text.encode(errors="replace").decode()
