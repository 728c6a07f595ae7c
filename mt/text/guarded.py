"""A search whose output must keep each sentence's spans. It tries again with more hidden, and at last in parts."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from mt.languages import Direction, is_unspaced, script_of
from mt.search.beam import SearchSettings
from mt.search.sentences import Translation
from mt.text.masking import Masked, attempts, between, set_apart
from mt.text.normalise import restore_case
from mt.text.output import cut_loops, is_hollow, polish, repeats, tighten
from mt.text.quotes import with_marks
from mt.text.spans import Span

Search = Callable[[Sequence[str], SearchSettings], list[list[Translation]]]  # each sentence's `n_best`, best first
_LETTER = re.compile(r"[^\W\d_]")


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
        rarity: Callable[[str], tuple[int, ...]],
        marks_read: str | None,
        marks_written: str | None,
        exact: bool,
    ) -> None:
        self.direction, self.search, self.rarity, self.exact = direction, search, rarity, exact
        self.marks_read, self.marks_written = marks_read, marks_written
        self._letter = script_of(direction.source) or _LETTER

    def __call__(self, spans: dict[str, list[Span]], settings: SearchSettings) -> dict[str, Result]:
        """Translate the sentences so that their spans come through: whole where an attempt works, else in parts."""
        found: dict[str, Result] = {}
        waiting: dict[str, Iterator[Masked]] = {
            text: attempts(text, spans[text]) for text in spans if self._has_words(*between(text, spans[text]))
        }
        whole_beam = replace(settings, n_best=settings.beam_size)
        if settings.n_best < settings.beam_size:  # where the best candidate is at fault, the whole beam is asked next
            firsts = {text: masked for text in waiting if (masked := next(waiting[text], None))}
            found = self._attempt(firsts, settings if self.exact else settings.pruned())
            waiting = {text: chain([firsts[text]], waiting[text]) for text in firsts if text not in found}
        while masks := {
            text: masked for text in waiting if text not in found and (masked := next(waiting[text], None))
        }:
            found |= self._attempt(masks, whole_beam)
        rest = {text: between(text, spans[text]) for text in spans if text not in found}
        gaps = sorted({gap.strip() for text in rest if spans[text] for gap in rest[text] if self._has_words(gap)})
        parts = self({gap: [] for gap in gaps}, whole_beam) if gaps else {}
        return found | {text: self._assemble(text, spans[text], parts) for text in rest}

    def _attempt(self, masks: dict[str, Masked], settings: SearchSettings) -> dict[str, Result]:
        inputs = [
            restore_case(masked.text, self.direction.source, self.rarity, masked.shown) for masked in masks.values()
        ]
        inputs = [with_marks(text, self.marks_read) for text in inputs]
        found, whole_beam = {}, settings.n_best == settings.beam_size
        for (text, masked), given, candidates in zip(masks.items(), inputs, self.search(inputs, settings), strict=True):
            stammers = [repeats(candidate.text) and not repeats(masked.text) for candidate in candidates]
            if (whole_beam or not stammers[0]) and (usable := self._usable(masked, candidates, stammers)):
                translations = [Translation(output, raw.score) for output, raw in usable.items()]
                found[text] = Result(translations, [Pass(given, next(iter(usable.values())))])
        return found

    def _has_words(self, *texts: str) -> bool:
        return any(map(self._letter.search, texts))

    def _usable(self, masked: Masked, candidates: list[Translation], stammers: list[bool]) -> dict[str, Translation]:
        """The candidates that have every span, by their finished text. Those that stammer come last."""
        usable: dict[str, Translation] = {}
        for stammer, candidate in sorted(zip(stammers, candidates, strict=True), key=lambda pair: pair[0]):
            text = with_marks(cut_loops(candidate.text) if stammer else candidate.text, self.marks_written)
            restored = masked.restore(polish(text, masked.text, self.direction.target))
            if restored and not is_hollow(restored, masked.source):
                usable.setdefault(tighten(restored, masked.source) if masked.shown else restored, candidate)
        return usable

    def _assemble(self, sentence: str, spans: list[Span], parts: dict[str, Result]) -> Result:
        """Put a sentence together from its spans and the translations of what lies between them."""
        gaps, target = between(sentence, spans), self.direction.target
        if not self._has_words(*gaps) and all(sentence[span.start : span.end] == span.output for span in spans):
            return Result([Translation(sentence, 0.0)], [])
        output, space = "", "" if is_unspaced(target) else " "
        passes: list[Pass] = []
        for gap, fixed in zip(gaps, [*(span.output for span in spans), ""], strict=True):
            if part := parts.get(gap.strip()):
                text = part.translations[0].text
                gap = space + (text.rstrip(".。") if fixed and gap.strip()[-1] not in ".。" else text) + space
                passes += part.passes
            elif not space:
                gap = polish(gap, "", target)
            elif gap.strip():
                gap = gap.replace(gap.strip(), polish(gap, "", target) + (" " if gap[-1] in "，、；：。！？" else ""))
            output += gap + set_apart(output + gap, fixed, "")
        score = sum(one.output.score for one in passes) / max(1, len(passes))
        return Result([Translation(tighten(" ".join(output.split()), sentence), score)], passes)
