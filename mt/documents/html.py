"""HTML pages and fragments. The parser only says where things are: whatever is not translated is copied."""

import html
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from itertools import accumulate, groupby
from typing import NamedTuple

from mt.documents.markup import Kind, Markup, Passage, Tag, Token, Translate, nest, source_of, tokenize
from mt.documents.passages import Segment, translate_segments


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_INLINE = _names(
    "a abbr acronym b bdi bdo big cite code data del dfn em font i img ins kbd mark math nobr q s samp small span "
    "strike strong sub sup svg time tt u var wbr"
)
_VOID = _names("area base br col embed hr img input link meta param source track wbr")
_UNTRANSLATED = _names("code kbd math pre samp script style svg textarea tt var")
_ENDED_BY = {  # elements whose end tag may be left out, and the start tags that then end them
    "p": _names(
        "address article aside blockquote div dl footer form h1 h2 h3 h4 h5 h6 hr li ol p pre section table ul"
    ),
    "li": _names("li"),
    "dt": _names("dd dt"),
    "dd": _names("dd dt"),
    "option": _names("optgroup option"),
    "td": _names("td th tr"),
    "th": _names("td th tr"),
    "tr": _names("tr"),
}
_TEXT_ATTRIBUTES = _names("alt aria-label placeholder title")
_ATTRIBUTE = re.compile(r"""(?<=\s)([^\s=]++)\s*=\s*("[^"]*"|'[^']*'|[^\s>]+)""")
TEMPLATE = re.compile(r"(?P<WORD>\{\{[^{}]*\}\})|(?P<BREAK>\{%[^{}]*%\})")  # Jinja, Liquid and their like
_CHARSET = re.compile(r"""(<meta\s[^<>]*?charset\s*=\s*["']?)[\w-]+""", re.IGNORECASE)
_HEAD = re.compile(r"<head(?:\s[^<>]*)?>", re.IGNORECASE)
_LANGUAGE = re.compile(r"""(<html\s(?:[^<>]*?\s)?lang\s*=\s*["']?)[\w-]+""", re.IGNORECASE)


class _Piece(NamedTuple):
    """A tag, a comment, a stretch of text, or all of an element that is to be left alone."""

    start: int
    end: int
    tag: str  # the element's name; "" for text, and "!" for a comment or a declaration
    opens: bool
    translated: bool


class _Scanner(HTMLParser):
    def __init__(self, source: str) -> None:
        super().__init__()
        self._line_starts = [0, *accumulate(len(line) + 1 for line in source.split("\n"))]
        self._open: list[tuple[str, bool]] = []  # each open element, and whether its text is translated
        self._found: list[_Piece] = []  # each ends where the next starts
        self.feed(source + " ")  # the space makes the parser give up the last text; a tag left unfinished is no text
        bounds = [*(piece.start for piece in self._found), min(self._position(), len(source))]
        self.pieces = [piece._replace(end=end) for piece, end in zip(self._found, bounds[1:], strict=True)]

    def _position(self) -> int:
        line, column = self.getpos()
        return self._line_starts[line - 1] + column

    def _note(self, tag: str, opens: bool = False) -> None:
        translated = not self._open or self._open[-1][1]
        if translated or not self._found or self._found[-1].translated:  # otherwise the piece before goes on
            self._found.append(_Piece(self._position(), 0, tag, opens, translated))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        while self._open and tag in _ENDED_BY.get(self._open[-1][0], ()):
            self._open.pop()
        attributes = {name: (value or "").lower() for name, value in attrs}
        translated = attributes.get("translate") == "yes" or not self._open or self._open[-1][1]
        if tag in _UNTRANSLATED or attributes.get("translate") == "no" or "notranslate" in attributes.get("class", ""):
            translated = False
        self._open.append((tag, translated))
        self._note(tag, opens=True)
        if tag in _VOID:
            self._open.pop()

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_starttag(tag, attrs)
        if tag not in _VOID:
            self._open.pop()

    def handle_endtag(self, tag: str) -> None:
        for depth, (name, _) in enumerate(reversed(self._open[-100:]), 1):
            if name == tag:
                del self._open[len(self._open) - depth + 1 :]
                self._note(tag)
                self._open.pop()
                return
        self._note(tag)

    def handle_data(self, data: str) -> None:
        self._note("")

    def handle_comment(self, data: str) -> None:
        self._note("!")

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]

    def parse_marked_section(self, i: int, report: int = 1) -> int:
        return self.parse_bogus_comment(i)  # as browsers read `<![...]>`; the inherited method raises on most


def translate_html(text: str, translate: Translate) -> str:
    """Translate a page or a fragment: its text, and attributes that people read, such as `alt`."""
    text = translate_segments(text, text_segments(text), translate)
    return translate_segments(text, _attribute_segments(text), translate)


def declared(page: str, language: str | None) -> str:
    """A translated page that says it is UTF-8, and that no longer claims its old language."""
    page, declarations = _CHARSET.subn(
        lambda match: match[0] if match[0].endswith("UTF-8") else match[1] + "utf-8", page
    )
    if not declarations and not page.isascii():
        page = _HEAD.sub(r'\g<0><meta charset="utf-8">', page, count=1)
    return _LANGUAGE.sub(rf"\g<1>{language}", page, count=1) if language else page


def text_segments(source: str) -> Iterator[Segment]:
    """Each stretch of text and inline elements."""
    for inline, group in groupby(_Scanner(source).pieces, lambda piece: piece.tag in _INLINE or piece.tag in ("", "!")):
        pieces = list(group)
        if inline:
            yield Segment(pieces[0].start, pieces[-1].end, nest(_tokens(source, pieces)), _write)


def _tokens(source: str, pieces: list[_Piece]) -> Iterator[Token]:
    for piece in pieces:
        text = source[piece.start : piece.end]
        if piece.tag in ("!", "img", "wbr") and piece.translated:
            yield Markup(Kind.MARK, text)
        elif not piece.translated:
            kind = Kind.MARK if piece.tag == "svg" else Kind.WORD
            is_whole = piece.opens and text.lower().endswith(f"</{piece.tag}>")  # or it must not move
            yield Markup(kind if is_whole else Kind.BREAK, text)
        elif piece.tag:
            yield Tag(piece.tag, text, piece.opens)
        else:
            yield from tokenize(text, TEMPLATE, html.unescape)


def _write(passage: Passage) -> str:
    return source_of(passage, lambda text: html.escape(text, quote=False).replace("\xa0", "&nbsp;"))


def _attribute_segments(source: str) -> Iterator[Segment]:
    def write(passage: Passage) -> str:
        return f'"{source_of(passage, html.escape)}"'

    for piece in _Scanner(source).pieces:
        if piece.opens and piece.translated:
            for match in _ATTRIBUTE.finditer(source, piece.start, piece.end):
                value = match[2][1:-1] if match[2][0] in "\"'" else match[2]
                if match[1].lower() in _TEXT_ATTRIBUTES and "<" not in value and "{" not in value:  # no template
                    yield Segment(*match.span(2), [html.unescape(value)], write)
