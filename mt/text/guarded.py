"""A search whose output must keep each sentence's spans. It tries again with more hidden, and at last in parts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from mt.languages import LETTER, Direction, is_unspaced, script_of
from mt.search.beam import SearchSettings
from mt.search.sentences import Translation
from mt.text.masking import Masked, Span, attempts, between, set_apart
from mt.text.normalise import Rarity, restore_case, restore_umlauts
from mt.text.output import cut_loops, is_hollow, polish, repeats, tighten
from mt.text.quotes import with_marks
from mt.text.values import ValueCheck

Search = Callable[[Sequence[str], SearchSettings], list[list[Translation]]]  # each sentence's `n_best`, best first


class Pass(NamedTuple):
    source: str  # what the model read, stand-ins included
    output: Translation  # what the search returned for it, before anything was put back or mended


class Result(NamedTuple):
    translations: list[Translation]  # the chosen one first
    passes: list[Pass]  # behind the chosen one


class GuardedSearch:
    def __init__(
        self,
        direction: Direction,
        search: Search,
        rarity: Rarity,
        marks_read: str | None,
        marks_written: str | None,
        exact: bool,
    ) -> None:
        self.direction = direction
        self.search = search
        self.rarity = rarity
        self.exact = exact
        self.marks_read, self.marks_written = marks_read, marks_written
        self._letter = script_of(direction.source) or LETTER
        self._values = ValueCheck(direction)

    def __call__(self, spans: Mapping[str, Sequence[Span]], settings: SearchSettings) -> dict[str, Result]:
        """Translate the sentences so that their spans come through: whole where an attempt works, else in parts."""
        whole_beam = replace(settings, n_best=settings.beam_size)
        waiting = {text: attempts(text, spans[text]) for text in spans if self._needs_model(text, spans[text])}
        masks = {text: masked for text in waiting if (masked := next(waiting[text], None))}
        found: dict[str, Result] = {}
        if settings.n_best < settings.beam_size:  # where the best candidate is at fault, the whole beam is asked next
            found = self._attempt(masks, settings if self.exact else settings.pruned(), {})
            masks = {text: masked for text, masked in masks.items() if text not in found}
        searched: dict[str, list[Translation]] = {}
        while masks:
            found |= self._attempt(masks, whole_beam, searched)
            masks = {text: masked for text in masks if text not in found and (masked := next(waiting[text], None))}
        rest = {text: [span for span in spans[text] if span.firm] for text in spans if text not in found}
        gaps = {gap.strip() for text, firm in rest.items() if firm for gap in between(text, firm)}
        with_words: dict[str, Sequence[Span]] = {gap: () for gap in sorted(gaps) if self._letter.search(gap)}
        parts = self(with_words, settings) if with_words else {}
        return found | {text: self._assemble(text, firm, parts) for text, firm in rest.items()}

    def _needs_model(self, sentence: str, spans: Sequence[Span]) -> bool:
        """A number in words is left to the model even if it is all that there is: it may be a title, or a count."""
        fixed = [span for span in spans if span.value is None or not span.forms]
        return any(map(self._letter.search, between(sentence, fixed) if fixed else [sentence]))

    def _attempt(
        self, masks: dict[str, Masked], settings: SearchSettings, searched: dict[str, list[Translation]]
    ) -> dict[str, Result]:
        """The sentences for which this attempt works. No input is searched that is already in `searched`."""
        inputs = {text: self._model_input(masked) for text, masked in masks.items()}
        if new := [given for given in dict.fromkeys(inputs.values()) if given not in searched]:
            searched.update(zip(new, self.search(new, settings), strict=True))
        found, is_last_chance = {}, settings.n_best == settings.beam_size
        for text, given in inputs.items():
            if usable := self._usable(masks[text], searched[given], is_last_chance):
                translations = [Translation(output, raw.score) for output, raw in usable.items()]
                found[text] = Result(translations, [Pass(given, next(iter(usable.values())))])
        return found

    def _model_input(self, masked: Masked) -> str:
        text = restore_case(masked.text, self.direction.source, self.rarity, masked.verbatim)
        if self.direction.source == "de":
            text = restore_umlauts(text, self.rarity)
        return with_marks(text, self.marks_read)

    def _usable(self, masked: Masked, candidates: list[Translation], is_last_chance: bool) -> dict[str, Translation]:
        """The candidates that have every span, by their finished text. Those that stammer come last, if at all."""
        fluent, stammering = [], []
        for candidate in candidates:
            if not repeats(candidate.text) or repeats(masked.text):
                fluent.append((candidate.text, candidate))
            elif is_last_chance:
                stammering.append((cut_loops(candidate.text), candidate))
        usable: dict[str, Translation] = {}
        for text, candidate in fluent + stammering:
            output: str | None = polish(with_marks(text, self.marks_written), masked.text, self.direction.target)
            if output and masked.slots and (output := masked.restore(output, self._values)):
                output = tighten(output, masked.source)
            if output and not is_hollow(output, masked.source):
                usable.setdefault(output, candidate)
        return usable

    def _assemble(self, sentence: str, spans: Sequence[Span], parts: dict[str, Result]) -> Result:
        """Put a sentence together from its spans and the translations of what lies between them."""
        gaps, target = between(sentence, spans), self.direction.target
        is_copied = all(sentence[span.start : span.end] == span.output for span in spans)
        if is_copied and not any(map(self._letter.search, gaps)):
            return Result([Translation(sentence, 0.0)], [])
        space = "" if is_unspaced(target) else " "
        pieces = [""]
        passes: list[Pass] = []
        for gap, fixed in zip(gaps, [*(span.output for span in spans), ""], strict=True):
            if part := parts.get(gap.strip()):
                text = part.translations[0].text
                goes_on = fixed and gap.strip()[-1] not in ".。"
                gap = space + (text.rstrip(".。") if goes_on else text) + space
                passes += part.passes
            elif not space:
                gap = polish(gap, "", target)
            elif gap.strip():
                gap = gap.replace(gap.strip(), polish(gap, "", target) + (" " if gap[-1] in "，、；：。！？" else ""))
            pieces.append(gap + set_apart(gap or pieces[-1], fixed, ""))
        output = tighten(" ".join("".join(pieces).split()), sentence)
        score = sum(one.output.score for one in passes) / max(1, len(passes))
        return Result([Translation(output, score)], passes)
