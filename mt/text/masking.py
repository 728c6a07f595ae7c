"""Getting spans through a model that knows nothing of them.

A span goes in as it stands or as a stand-in that models tend to copy, and an output counts only if it has them all.
Each attempt hides more. If all fail, the translator cuts the sentence at the spans.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mt.languages import LATIN
from mt.text.spans import Span

STAND_INS: dict[str, tuple[str, ...]] = {
    "word": ("DNA", "TED", "CD", "GPS", "NBA", "BBC", "FBI", "USB"),
    "number": ("47", "83", "62", "39", "74", "58", "96", "27"),
}
_DOLLARS = r"(?: ?(?:\$|美元|美金|元|块钱?|(?:US-)?[Dd]ollars?))?"  # what a model makes of the stand-in for money


class Masked(NamedTuple):
    source: str
    text: str  # what the model is given
    shown: list[str]  # each span as it stands in that text
    outputs: list[str]  # and as it must come out
    attached: list[tuple[bool, bool]]  # whether its stand-in was given a space on the left and the right

    def restore(self, output: str) -> str | None:
        """The output with the spans put back, or None if it has lost one, or repeats a stand-in or a number."""
        if not self.shown:
            return output
        found: dict[int, tuple[int, str]] = {}
        rest, expected = output, list(zip(map(_pattern, self.shown), self.outputs, self.attached, strict=True))
        for pattern, replacement, (left, right) in sorted(expected, key=lambda item: -len(item[0])):
            if not (match := re.search(" ?" * left + pattern + " ?" * right, rest)):
                return None
            found[match.start()] = match.end(), replacement
            rest = rest[: match.start()] + "\0" * len(match[0]) + rest[match.end() :]
        if any(self._is_left_over(shown, text, rest) for shown, text in zip(self.shown, self.outputs, strict=True)):
            return None
        for start, (end, replacement) in sorted(found.items(), reverse=True):
            output = output[:start] + set_apart(output[:start], replacement, output[end:]) + output[end:]
        return output

    def _is_left_over(self, shown: str, output: str, rest: str) -> bool:
        if not re.fullmatch(_pattern(shown), output):
            return shown.lstrip("$") in rest
        is_only_number = len(shown) > 1 and shown[-1].isdigit() and self.text.count(shown) == self.shown.count(shown)
        return is_only_number and bool(re.search(_pattern(shown), rest))


def attempts(sentence: str, spans: Sequence[Span]) -> Iterator[Masked]:
    if not spans:
        yield Masked(sentence, sentence, [], [], [])
        return
    tried = set()
    for level in range(3):
        masked = _mask(sentence, spans, hide_all=level > 0, numbers_only=level > 1)
        if masked and masked.text not in tried:
            tried.add(masked.text)
            yield masked


def between(sentence: str, spans: Sequence[Span]) -> list[str]:
    """The text before, between and after the spans."""
    starts, ends = [0, *(span.end for span in spans)], [*(span.start for span in spans), len(sentence)]
    return [sentence[start:end] for start, end in zip(starts, ends, strict=True)]


def _mask(sentence: str, spans: Sequence[Span], hide_all: bool, numbers_only: bool) -> Masked | None:
    unused = {kind: (name for name in names if name not in sentence) for kind, names in STAND_INS.items()}
    text, *gaps = between(sentence, spans)
    all_shown, attached = [], []
    for span, gap in zip(spans, gaps, strict=True):
        if span.readable and not hide_all:
            shown = sentence[span.start : span.end]
        elif shown := next(unused["word" if span.kind == "word" and not numbers_only else "number"], ""):
            shown = "$" * (span.kind == "money" and not numbers_only) + shown
        else:
            return None
        spaced = shown if shown == sentence[span.start : span.end] else set_apart(text, shown, gap)
        text += spaced + gap
        all_shown.append(shown)
        attached.append((spaced[0] == " " and span.kind == "word", spaced[-1] == " " and span.kind == "word"))
    return Masked(sentence, text, all_shown, [span.output for span in spans], attached)


def set_apart(before: str, text: str, after: str) -> str:
    """The text, with a space on each side where it would run into a word. A unit may follow a number directly."""
    joins_left = re.fullmatch(f"[{LATIN}0-9]", before[-1:]) and re.match(f"[{LATIN}0-9$€£¥§]|[-−+][0-9]", text)
    joins_right = re.fullmatch(f"[{LATIN}][{LATIN}0-9]|[0-9]{{2}}", text[-1:] + after[:1])
    return " " * bool(joins_left) + text + " " * bool(joins_right)


def _pattern(shown: str) -> str:
    if shown[0] == "$" and shown[1:].isdigit():
        return rf"(?:\$ ?)?{_pattern(shown[1:])}{_DOLLARS}"
    if not re.fullmatch(r"[-−+]?[\d., ]+", shown):
        before, after = f"(?<![{LATIN}0-9])" * shown[0].isalnum(), f"(?![{LATIN}0-9])" * shown[-1].isalnum()
        return before + re.escape(shown) + after
    # The model may have changed the separators, rightly or wrongly; the span's own output replaces them.
    digits = "[., ]?".join(re.findall(r"\d", shown))
    return f"(?<![0-9])(?<![0-9][.,]){'[-−+]*' * (not shown[0].isdigit())}{digits}(?![.,]?[0-9])"
