"""SubRip and WebVTT subtitles. Only the text of a cue changes, so its number, times and settings stay as they are."""

import html
import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from mt.documents.markup import Malformed, Passage, Translate, nest, source_of, tokenize
from mt.documents.passages import Segment, translate_segments
from mt.documents.units import one_line
from mt.languages import HAN, KANA
from mt.text.wrapping import Row, ends_sentence, find_paragraphs, width_of, wrap_lines

LINE_WIDTH = 42  # the usual limit, with a Chinese character counted twice
MOST_CUES = 6  # that are translated as one: over more, the words would drift too far from their times
_TIMES = r"[ \t]*\d+:\d[\d:.,]*[ \t]*-->.*\n"
_NEXT_CUE = rf"(?:[ \t]*\d+[ \t]*\n)?{_TIMES}"  # some files have no blank line before it
_CUE = re.compile(rf"^{_TIMES}(?:[ \t]+\n)?((?:(?!{_NEXT_CUE})[ \t]*\S.*\n?)+)", re.MULTILINE)
_STYLE = r"\{[^{}\n]*\}|<[^<>\n]*>"
_MARKUP = re.compile(  # a line that starts a new speaker or sentence is a break
    r"(?P<BREAK>(?:^|\n)(?=(?:<[^<>\n]*>)*[-–—♪]|<v[ .])(?:[-–—♪] *)?|(?<=[.!?。！？\])])\n)"
    r"|<(?P<opening>[A-Za-z]+)[^<>\n]*>|</(?P<closing>[A-Za-z]+)>|(?P<MARK>\{[^{}\n]*\}|<[\d:.]+>)"
)
_STYLE_GOES_ON = re.compile(r"(?<![.!?。！？])</([biu])>[ \t]*\n<\1>(?![-–—♪])")
_ONE_SPEAKER = re.compile(rf"((?:{_STYLE})*)((?![-–—])(?:(?!\n[-–—])[^<>{{}}\[\]♪])+)((?:</\w+>)*)")
_PLACE_TO_WRAP = re.compile(rf"{_STYLE}|(?P<gap> (?![-–—])|(?<=[{HAN}{KANA}，。！？、])(?=[{HAN}{KANA}]))")


class _Cue(NamedTuple):
    start: int
    end: int
    source: str
    opening: str = ""  # the tags before and after the words
    words: str = ""  # on one line. Empty for a cue with several speakers or styles, which is translated by itself
    closing: str = ""


def translate_subtitles(text: str, translate: Translate) -> str:
    is_webvtt = text.lstrip().startswith("WEBVTT")
    if text.strip() and not is_webvtt and not re.search(f"^{_TIMES}", text + "\n", re.MULTILINE):
        raise Malformed("has no line of times, such as 00:00:01,000 --> 00:00:02,000: check that it holds subtitles.")
    return translate_segments(text, _segments(text, is_webvtt), translate)


def _segments(text: str, is_webvtt: bool) -> Iterator[Segment]:
    """One for each cue, or for all the cues that a sentence runs over."""
    unescape = html.unescape if is_webvtt else str
    for run in _runs(_cues(text)):
        for cues in _sentences(run):
            if len(cues) == 1:
                passage = nest(tokenize(cues[0].source, _MARKUP, unescape))
                write = partial(_write, is_webvtt=is_webvtt)
            else:
                passage = [unescape("\n".join(cue.words for cue in cues))]
                between = [text[cue.end : following.start] for cue, following in pairwise(cues)]
                write = partial(_write_over, cues=cues, between=between, is_webvtt=is_webvtt)
            yield Segment(cues[0].start, cues[-1].end, passage, write)


def _cues(text: str) -> Iterator[_Cue]:
    for match in _CUE.finditer(text):
        source = match[1].rstrip()
        cue = _Cue(match.start(1), match.start(1) + len(source), _STYLE_GOES_ON.sub("\n", source))
        plain = _ONE_SPEAKER.fullmatch(cue.source)
        yield cue._replace(opening=plain[1], words=one_line(plain[2]), closing=plain[3]) if plain else cue


def _runs(cues: Iterator[_Cue]) -> Iterator[list[_Cue]]:
    """Cues in one style, each of which but the last ends inside a sentence."""
    run: list[_Cue] = []
    for cue in cues:
        if run and not (run[-1].words and cue.words and run[-1].opening == cue.opening):
            yield run
            run = []
        run.append(cue)
        if ends_sentence(cue.words):
            yield run
            run = []
    if run:
        yield run


def _sentences(run: list[_Cue]) -> Iterator[list[_Cue]]:
    """Many subtitles have no full stops, so cues are joined only on the evidence that joins a paragraph's lines."""
    rows = [Row(cue.words, width_of(cue.words), len(cue.words), follows=True, hangs=False) for cue in run]
    language = "zh" if run[-1].words.endswith("。") else "en"  # for Chinese, using full stops is the only evidence
    done = 0
    for found in find_paragraphs(rows, language):
        if len(found) <= MOST_CUES:
            yield from ([cue] for cue in run[done : found.start])
            yield run[found.start : found.stop]
            done = found.stop
    yield from ([cue] for cue in run[done:])


def _write_over(passage: Passage, cues: list[_Cue], between: list[str], is_webvtt: bool) -> str:
    """Share out a translation in the cues' proportions. If it runs out of words, the last ones stay on the screen."""
    parts = wrap_lines(source_of(passage), [width_of(cue.words) for cue in cues])
    written, shown = "", ""
    for cue, part, gap in zip(cues, parts, [*between, ""], strict=True):
        shown = part or shown
        written += cue.opening + _write([shown], is_webvtt) + cue.closing + gap
    return written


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
    return width_of(re.sub(_STYLE, "", line))
