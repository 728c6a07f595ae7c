"""SubRip and WebVTT subtitles. Only the text of a cue changes, so its number, times and settings stay as they are."""

import html
import re
from collections.abc import Iterator
from functools import partial
from unicodedata import east_asian_width

from mt.documents.markup import Malformed, Passage, Translate, nest, source_of, tokenize
from mt.documents.passages import Segment, translate_segments
from mt.languages import HAN, KANA

LINE_WIDTH = 42  # the usual limit, with a Chinese character counted twice
_TIMES = r"[ \t]*\d+:\d[\d:.,]*[ \t]*-->.*\n"
_NEXT_CUE = rf"(?:[ \t]*\d+[ \t]*\n)?{_TIMES}"  # some files have no blank line before it
_CUE = re.compile(rf"^{_TIMES}(?:[ \t]+\n)?((?:(?!{_NEXT_CUE})[ \t]*\S.*\n?)+)", re.MULTILINE)
_STYLE = r"\{[^{}\n]*\}|<[^<>\n]*>"
_MARKUP = re.compile(  # a line that starts a new speaker or sentence is a break
    r"(?P<BREAK>(?:^|\n)(?=(?:<[^<>\n]*>)*[-–—♪]|<v[ .])(?:[-–—♪] *)?|(?<=[.!?。！？\])])\n)"
    r"|<(?P<opening>[A-Za-z]+)[^<>\n]*>|</(?P<closing>[A-Za-z]+)>|(?P<MARK>\{[^{}\n]*\}|<[\d:.]+>)"
)
_STYLE_GOES_ON = re.compile(r"(?<![.!?。！？])</([biu])>[ \t]*\n<\1>(?![-–—♪])")
_PLACE_TO_WRAP = re.compile(rf"{_STYLE}|(?P<gap> (?![-–—])|(?<=[{HAN}{KANA}，。！？、])(?=[{HAN}{KANA}]))")


def translate_subtitles(text: str, translate: Translate) -> str:
    is_webvtt = text.lstrip().startswith("WEBVTT")
    if text.strip() and not is_webvtt and not re.search(f"^{_TIMES}", text + "\n", re.MULTILINE):
        raise Malformed("has no line of times, such as 00:00:01,000 --> 00:00:02,000: check that it holds subtitles.")
    return translate_segments(text, _cues(text, is_webvtt), translate)


def _cues(text: str, is_webvtt: bool) -> Iterator[Segment]:
    write = partial(_write, is_webvtt=is_webvtt)
    for match in _CUE.finditer(text):
        cue = match[1].rstrip()
        tokens = tokenize(_STYLE_GOES_ON.sub("\n", cue), _MARKUP, html.unescape if is_webvtt else str)
        yield Segment(match.start(1), match.start(1) + len(cue), nest(tokens), write)


def _write(passage: Passage, is_webvtt: bool) -> str:
    cue = source_of(passage, lambda text: html.escape(text, quote=False) if is_webvtt else text.replace("-->", "→"))
    return cue if "\n" in cue or _width(cue) <= LINE_WIDTH else _in_two_lines(cue)


def _in_two_lines(cue: str) -> str:
    gaps = [match for match in _PLACE_TO_WRAP.finditer(cue) if match["gap"] is not None]
    if not gaps:
        return cue
    gap = min(gaps[:200], key=lambda gap: abs(_width(cue[: gap.start()]) - _width(cue[gap.end() :][:1000])))
    return f"{cue[: gap.start()]}\n{cue[gap.end() :]}"


def _width(line: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in re.sub(_STYLE, "", line))
