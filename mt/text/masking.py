"""Getting spans through a model that knows nothing of them.

A span goes in as it stands, in a plainer form, or as a stand-in that models tend to copy, and an output counts only if
it has them all. Each attempt hides more. If all fail, the sentence is cut at the spans.
"""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Literal, NamedTuple

from mt.languages import LATIN, LETTER, is_unspaced
from mt.text.notation import with_ordinal_endings
from mt.text.times import Time
from mt.text.values import ValueCheck

STAND_INS: dict[str, tuple[str, ...]] = {
    "word": ("DNA", "TED", "CD", "GPS", "NBA", "BBC", "FBI", "USB"),
    "number": ("47", "83", "62", "39", "74", "58", "96", "27"),
}
MOST_SPANS = 40  # no model keeps more, so such a sentence is cut at once

# A stand-in looks like its span, so that the model chooses the right words around it. Beside each form is the pattern
# of what a model makes of it.
_FORMS = {
    "money": ("${}", r"(?:(?:US)?\$ ?)?{}(?: ?(?:\$|美元|美金|元|块钱?|(?:US-)?[Dd]ollars?))?"),
    "ordinal": ("{}", r"{}(?:st|nd|rd|th|\.(?= \w)|,(?= [a-z]))?"),  # "3. Kind" may come out as "3, child"
    "percent": ("{}%", r"(?:百分之)?{}(?: ?(?:%|per ?cent|Prozent)(?: off)?)?"),
    "time": ("9:{}", r"(?:[上下]午|[早晚]上)?0?9[:.：点时] ?{}分?(?: ?(?:Uhr|o'clock|[ap]\.?m\b(?:\.(?!$))?))?"),
}
_IN_WORD = "[A-Za-z0-9À-ÖØ-öø-ÿ]"  # a pattern is compiled for each span, and a short class compiles faster
_NUMERIC = re.compile(r"[-−+]?[0-9][0-9., ]*(?<=[0-9])")
_LATIN_OR_DIGIT = re.compile(f"[{LATIN}0-9]")
_JOINS_LEFT = re.compile(f"[{LATIN}0-9$€£¥§]|[-−+][0-9]")
_JOINS_RIGHT = re.compile(f"[{LATIN}][{LATIN}0-9]|[0-9]{{2}}")


class Span(NamedTuple):
    start: int
    end: int
    output: str  # what takes its place in the translation
    kind: Literal["word", "name", "number", "ordinal", "money", "percent", "time"]  # a name is in another script
    forms: tuple[str, ...] = ()  # in which a model may be trusted to try it: as written, and perhaps in plain digits
    value: Decimal | Time | None = None  # if it has one, the model may write that in its own way
    firm: bool = True  # if not, it is given up where no form works, instead of being hidden
    label: str = ""  # a part of the output that is still to be translated


class Slot(NamedTuple):
    """A span as the model sees it."""

    shown: str
    output: str
    pattern: str | None  # finds it in the model's output, if it can be found by its spelling
    value: Decimal | Time | None = None
    stand_in: str = ""


class Masked(NamedTuple):
    source: str
    text: str  # what the model is given
    slots: Sequence[Slot] = ()

    @property
    def verbatim(self) -> list[str]:
        """What must reach the model in exactly this spelling."""
        return [slot.shown for slot in self.slots if slot.value is None]

    def restore(self, output: str, values: ValueCheck) -> str | None:
        """The output with the spans put back, or None if it has lost one, or repeats a stand-in or a number."""
        found: dict[int, tuple[int, str]] = {}
        rest, reworded = output, []
        for slot in sorted(self.slots, key=lambda slot: -len(slot.shown)):
            if match := _find(slot, rest, values):
                found[match.start()] = match.end(), slot.output
                rest = rest[: match.start()] + "\0" * len(match[0]) + rest[match.end() :]
            elif slot.value is None:
                return None
            else:
                reworded.append(slot.value)
        if reworded and not values.are_in(reworded, rest):
            return None
        if any(self._is_left_over(slot, rest, values.target) for slot in self.slots):
            return None
        for start, (end, replacement) in sorted(found.items(), reverse=True):
            if output[end:] == "." and replacement[-2:-1].isdigit():  # a German ordinal's point also ends the sentence
                replacement = replacement.removesuffix(".")
            output = output[:start] + set_apart(output[:start], replacement, output[end:]) + output[end:]
        if sum(isinstance(slot.value, Time) for slot in self.slots) > 1 and values.has_broken_range(output):
            return None
        return with_ordinal_endings(output) if found and values.target == "en" else output

    def _is_left_over(self, slot: Slot, rest: str, language: str) -> bool:
        if slot.stand_in:
            return slot.stand_in in rest or (slot.shown.startswith("$") and "$" in rest)
        # A small number may rightly come again, for a word: "a" as 1, or in Chinese "March" as 3月.
        is_small = slot.shown == "1" or (is_unspaced(language) and len(slot.shown) == 1)
        if is_small or not (slot.pattern and slot.shown[-1].isdigit()):
            return False
        times_shown = sum(other.shown == slot.shown for other in self.slots)
        return self.text.count(slot.shown) == times_shown and bool(_compiled(slot.pattern).search(rest))


def attempts(sentence: str, spans: Sequence[Span]) -> Iterator[Masked]:
    if not spans:
        yield Masked(sentence, sentence)
        return
    firm = [span for span in spans if span.firm]
    levels = [(spans, "written"), (spans, "plain"), (firm, "written"), (firm, "plain")]
    tried = set()
    for chosen, level in [*levels, (firm, "hidden"), (firm, "numbers")] if len(spans) <= MOST_SPANS else []:
        masked = _mask(sentence, chosen, level)
        if masked and (masked.text, len(chosen)) not in tried:
            tried.add((masked.text, len(chosen)))
            yield masked


def between(sentence: str, spans: Sequence[Span]) -> list[str]:
    """The text before, between and after the spans."""
    starts = [0, *(span.end for span in spans)]
    ends = [*(span.start for span in spans), len(sentence)]
    return [sentence[start:end] for start, end in zip(starts, ends, strict=True)]


def set_apart(before: str, text: str, after: str) -> str:
    """The text, with a space on each side where it would run into a word. A unit may follow a number directly."""
    left = " " if _LATIN_OR_DIGIT.match(before[-1:]) and _JOINS_LEFT.match(text) else ""
    right = " " if _JOINS_RIGHT.match(text[-1:] + after[:1]) else ""
    return left + text + right


def _mask(sentence: str, spans: Sequence[Span], level: str) -> Masked | None:
    """None if there are too few stand-ins. At the level "numbers", every span gets a bare number."""
    text, *gaps = between(sentence, spans)
    slots: list[Slot] = []
    for span, gap in zip(spans, gaps, strict=True):
        if span.forms and level in ("written", "plain"):
            slot = _show(span, span.forms[0 if level == "written" else -1])
        elif hidden := _hide(
            span, "number" if level == "numbers" and span.kind != "ordinal" else span.kind, sentence + text
        ):
            slot = hidden
        else:
            return None
        spaced = slot.shown if slot.shown == sentence[span.start : span.end] else set_apart(text, slot.shown, gap)
        if span.kind in ("word", "name") and spaced != slot.shown:  # the spaces that a stand-in needed go when it goes
            left, right = (" ?" if end == " " else "" for end in (spaced[0], spaced[-1]))
            slot = slot._replace(pattern=f"{left}{slot.pattern}{right}")
        text += spaced + gap
        slots.append(slot)
    return Masked(sentence, text, slots)


def _show(span: Span, shown: str) -> Slot:
    pattern: str | None = _pattern(shown)  # this also finds a number word that the model has copied untranslated
    if span.kind == "ordinal" and shown[0].isdigit():
        pattern = _FORMS["ordinal"][1].format(_pattern(shown.rstrip(".stndrh")))
    elif span.kind in ("time", "percent") and not LETTER.search(shown):  # 7:30 and 30% are right as they are
        pattern = None
    return Slot(shown, span.output, pattern, span.value)


def _hide(span: Span, kind: str, taken: str) -> Slot | None:
    names = STAND_INS["word" if kind in ("word", "name") else "number"]
    name = next((name for name in names if name not in taken and (kind != "time" or name < "60")), None)
    if name is None:
        return None
    form, pattern = _FORMS.get(kind, ("{}", "{}"))
    found_by = name if kind == "time" else _pattern(name)
    ending = span.forms[-1].lstrip("0123456789") if kind == "ordinal" else ""
    return Slot(with_ordinal_endings(form.format(name) + ending), span.output, pattern.format(found_by), stand_in=name)


def _find(slot: Slot, output: str, values: ValueCheck) -> re.Match[str] | None:
    if not slot.pattern:
        return None
    is_number = slot.shown.rstrip("%")[-1:].isdigit() and slot.shown[0] in "$-−+0123456789"
    for match in _compiled(slot.pattern).finditer(output):
        if not (is_number and values.is_scaled(output, match.end())):
            return match
    return None


_compiled = lru_cache(maxsize=4096)(re.compile)


@lru_cache(maxsize=4096)
def _pattern(shown: str) -> str:
    if not _NUMERIC.fullmatch(shown):
        before = f"(?<!{_IN_WORD})" if _LATIN_OR_DIGIT.match(shown[0]) else ""
        after = f"(?!{_IN_WORD})" if _LATIN_OR_DIGIT.match(shown[-1]) else ""
        return before + re.escape(shown) + after
    # The model may have changed the separators, rightly or wrongly; the span's own output replaces them.
    sign = "" if shown[0].isdigit() else "[-−+]*"
    digits = "[., ]?".join(re.findall("[0-9]", shown))
    return f"(?<![0-9])(?<![0-9][.,]){sign}{digits}(?![.,]?[0-9])"
