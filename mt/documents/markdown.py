"""Markdown. markdown-it finds the prose, and each translation is written over its source."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import accumulate, product

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token as MarkdownToken
from markdown_it.utils import EnvType

from mt.documents.html import TEMPLATE, text_segments
from mt.documents.markup import Kind, Markup, Passage, Tag, Token, Translate, markup_in, nest, source_of, text_of
from mt.documents.passages import Segment, translate_segments

Rule = Callable[[StateInline, bool], bool]

_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(?=\S)(?:.*\n)*?(?:\1|\.\.\.)[ \t]*(?:\n|$)")
_EXTENSION = re.compile(  # common syntax that is not CommonMark's, and HTML elements whose content is left alone
    r"(?P<BREAK>^\[[ xX]\] |^\[![A-Za-z]+\]\n?|^(?:!!!|:::).*\n?|\n:::.*|(?:^|\n)\[\^[^\[\]]+\]: *"
    r"|\{#[\w-]+\}|<br ?/?>)"
    r"|(?P<MARK>\[\^[^\[\]]+\]|<img [^<>]*>)"
    r"|(?P<WORD>\$\$[^$]+\$\$|\$(?=\S)[^$\n]*[^$\s]\$(?!\d)|\[\[[^\[\]]+\]\]"
    r"|<(?P<code>code|kbd|samp|var|tt)\b[^<>]*>[^<]*</(?P=code)>"
    r"""|<(?P<name>\w+) [^<>]*translate=["']?no[^<>]*>.{0,2000}?</(?P=name)>)"""
)
_STARTS_BLOCK = re.compile(r"^(\d{1,9}(?=[.)](?: |$))|(?=[-+*](?: |$)|#{1,6}(?: |$)|>|[-=]{3}|~~~))", re.MULTILINE)
# Underscores do not work between letters, as in Chinese, nor asterisks between a letter and punctuation.
_ASTERISKS = {"_": ("*", "*"), "__": ("**", "**")}
_HTML_EMPHASIS = {
    marks: (f"<{tag}>", f"</{tag}>")
    for marks, tag in {"*": "em", "_": "em", "**": "strong", "__": "strong", "~~": "del"}.items()
}


def translate_markdown(text: str, translate: Translate) -> str:
    front_matter = match[0] if (match := _FRONT_MATTER.match(text)) else ""
    body = text.removeprefix(front_matter)
    return front_matter + translate_segments(body, _segments(body), translate)


def _segments(source: str) -> Iterator[Segment]:
    env: EnvType = {}  # the parser collects the definitions of links here
    line_starts = [0, *accumulate(len(line) + 1 for line in source.split("\n"))]
    position, in_table = 0, False
    for block in _parser().parse(source, env):
        if block.type in ("table_open", "table_close"):
            in_table = block.type == "table_open"
        if block.type not in ("inline", "html_block") or not block.map or not block.content.strip():
            continue
        start, end = max(position, line_starts[block.map[0]]), line_starts[block.map[1]] - 1
        content = block.content.replace("|", r"\|") if in_table else block.content
        if not (lines := _find_lines(content.strip(), source, start, end)):
            continue
        start, position = lines[0][0], lines[-1][1]
        # What stands before the second line, such as "> ", must stand before any later line.
        margin = source[line_starts[block.map[0] + 1] : lines[1][0]] if len(lines) > 1 else ""
        second_line = content.partition("\n")[2]
        margin = margin.removesuffix(second_line.removesuffix(second_line.lstrip()))  # the content has that part itself
        if block.type == "inline":
            write = partial(_write, env=env, margin=margin, in_table=in_table)
            yield Segment(start, position, nest(_tokens(block.children or [])), write)
        elif not margin.strip():  # a quotation's marks would be taken for part of the HTML
            for segment in text_segments(source[start:position]):
                yield segment._replace(start=start + segment.start, end=start + segment.end)


def _find_lines(content: str, source: str, start: int, end: int) -> list[tuple[int, int]]:
    """Where the lines of a block's content are in the source: the parser gives only their numbers."""
    spans = []
    for line in map(str.strip, content.split("\n")):
        start = source.find(line, start, end)
        if start < 0:
            return []
        spans.append((start, start + len(line)))
        start += len(line)
    return spans


def _tokens(children: Sequence[MarkdownToken]) -> Iterator[Token]:
    for child in children:
        source = child.meta.get("source", child.markup)
        if child.type in ("text", "text_special"):
            yield child.content
        elif child.type == "softbreak":
            yield "\n"
        elif child.type == "hardbreak":
            yield Markup(Kind.BREAK, "  \n")
        elif child.type == "image":
            yield Markup(Kind.BREAK, "![", source, nest(_tokens(child.children or [])))  # its description stands alone
        elif child.type == "html_inline" and (tag := re.match(r"<(/?)(\w+)", child.content)):
            yield Tag(tag[2].lower(), child.content, opens=not tag[1])
        elif child.type == "html_inline":
            yield Markup(Kind.MARK, child.content)
        elif child.nesting:
            yield Tag(child.tag, source or "[", opens=child.nesting > 0)
        else:
            yield Markup(child.meta.get("kind", Kind.WORD), source)


def _write(passage: Passage, env: EnvType, margin: str, in_table: bool) -> str:
    """The plainest spelling that reads back as the same passage."""
    for emphasis, escaped in product(({}, _ASTERISKS, _HTML_EMPHASIS), (False, True)):
        candidate = _with_emphasis(passage, emphasis)
        text = _STARTS_BLOCK.sub(r"\1\\", source_of(candidate, _escape if escaped else str))
        read_back = nest(_tokens(_parser().parseInline(text, env)[0].children or []))
        if _outline(read_back) == _outline(candidate):
            break
    return (text.replace("|", r"\|") if in_table else text).replace("\n", "\n" + margin)


def _outline(passage: Passage) -> tuple[list[str], list[str]]:
    return text_of(passage).split(), [markup.opening + markup.closing for markup in markup_in(passage)]


def _escape(text: str) -> str:
    return re.sub(r"[\\`*\[\]<~$]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|!$", r"\\\g<0>", text)


def _with_emphasis(passage: Passage, spellings: dict[str, tuple[str, str]]) -> Passage:
    result: Passage = []
    for part in passage:
        if isinstance(part, Markup):
            opening, closing = spellings.get(part.opening, (part.opening, part.closing))
            part = Markup(part.kind, opening, closing, _with_emphasis(part.content, spellings))
        result.append(part)
    return result


@cache
def _parser() -> MarkdownIt:
    """GitHub's Markdown, with inline tokens that remember their source."""
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    rules = parser.inline.ruler
    rules.before("text", "extension", _extension)
    rules.at("backticks", _as_one_word(rules_inline.backtick))
    rules.at("autolink", _as_one_word(rules_inline.autolink))
    rules.at("link", _with_target(rules_inline.link))
    rules.at("image", _with_target(rules_inline.image))
    return parser


def _extension(state: StateInline, silent: bool) -> bool:
    match = _EXTENSION.match(state.src, state.pos, state.posMax) or TEMPLATE.match(state.src, state.pos, state.posMax)
    if match:
        if not silent:
            state.push("verbatim", "", 0).meta = {"source": match[0], "kind": Kind[str(match.lastgroup)]}
        state.pos = match.end()
    return bool(match)


def _as_one_word(rule: Rule) -> Rule:
    def verbatim(state: StateInline, silent: bool) -> bool:
        start = state.pos
        if not rule(state, True):
            return False
        if not silent:
            state.push("verbatim", "", 0).meta = {"source": state.src[start : state.pos]}
        return True

    return verbatim


def _with_target(rule: Rule) -> Rule:
    """Make a link's or an image's last token remember the source after the text, such as `](page.html "Title")`."""

    def remembering(state: StateInline, silent: bool) -> bool:
        start = state.pos
        if not rule(state, silent):
            return False
        if not silent:
            bracket = state.src.index("[", start)
            text_end = state.md.helpers.parseLinkLabel(state, bracket)
            target = state.src[text_end : state.pos]
            if target in ("]", "][]"):  # the text names the definition, and its translation would not
                target = f"]{state.src[bracket:text_end]}]"
            state.tokens[-1].meta["source"] = target
        return True

    return remembering
