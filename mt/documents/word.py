"""Word documents: every paragraph of the body, tables, text boxes, headers, footers and notes."""

import re
from collections import Counter, deque
from collections.abc import Iterator
from copy import deepcopy
from itertools import groupby, islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from mt.documents.markup import Kind, Markup, Passage, Translate, joined
from mt.documents.office import KEEP_SPACES, Element, damaged, open_package, read_part, write_package
from mt.documents.passages import translate_passages

FIELD_RUNS = 100  # a longer field is translated in pieces
_TEXT_PART = re.compile(r"word/(document|header|footer|footnotes|endnotes)\d*\.xml")
_CONTAINERS = {"hyperlink", "ins", "moveTo", "smartTag", "sdt", "sdtContent", "customXml"}  # these hold runs
_PROPERTIES = {"pPr", "rPr", "sdtPr", "sdtEndPr", "smartTagPr", "customXmlPr"}
_DROPPED = {"proofErr", "lastRenderedPageBreak", "softHyphen"}  # these describe the old words
_PROOFING = {"lang", "noProof"}  # runs that differ only in these look the same
_KINDS = {"oMath": Kind.WORD, "fldSimple": Kind.WORD, "sym": Kind.WORD} | dict.fromkeys(
    ("br", "cr", "tab", "ptab", "fldChar", "instrText"), Kind.BREAK
)


class _Container(NamedTuple):
    """A paragraph, or something in one that holds runs, such as a link."""

    element: Element
    plain_run: Element | None  # a run in the style of its unmarked text


class _Styled(NamedTuple):
    """Text in another style than the rest of its container."""

    run: Element


class _Kept(NamedTuple):
    """Something without text to translate."""

    elements: list[Element]
    run: Element | None = None  # the run that held it, where it cannot stand without one


def translate_docx(path: Path, output: BinaryIO, translate: Translate) -> None:
    with open_package(path) as package:
        parts = {name: read_part(package, name) for name in package.namelist() if _TEXT_PART.fullmatch(name)}
        if not parts:
            raise damaged(path)
        paragraphs = [
            (name, _read(element))
            for name, part in parts.items()
            for element in part.iter("{*}p")
            if _holds_runs(element)
        ]
        translations = translate_passages([paragraph.content for _, paragraph in paragraphs], translate)
        changed = {}
        for (name, paragraph), translation in zip(paragraphs, translations, strict=True):
            if translation != paragraph.content:
                _fill(paragraph.opening, translation)
                changed[name] = parts[name]
        write_package(package, changed, output)


def _holds_runs(paragraph: Element) -> bool:
    return "wordprocessingml" in paragraph.tag  # a drawing has paragraphs of another kind


def _name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _read(container: Element) -> Markup:
    """A container as a pair. Text without a style, or else in its commonest one, is unmarked."""
    pieces = list(_pieces(container))
    lengths: Counter[str | None] = Counter()
    for run, piece in pieces:
        if isinstance(piece, str):
            lengths[_style(run)] += sum(map(str.isalpha, piece))
    plain = "" if lengths[""] else max(lengths, key=lengths.__getitem__, default="")
    passage: Passage = []
    plain_run = None
    for style, group in groupby(pieces, lambda piece: _style(piece[0])):
        runs, content = zip(*group, strict=True)
        if style is None:
            passage += content
        elif style == plain:
            passage += content
            plain_run = runs[0]
        else:
            passage.append(Markup(Kind.PAIR, _Styled(runs[0]), content=joined(content)))
    return Markup(Kind.PAIR, _Container(container, plain_run), content=joined(passage))


def _pieces(container: Element) -> Iterator[tuple[Element | None, str | Markup]]:
    """Each text with its run, and all else with None."""
    children = deque(_content(container))
    while children:
        if field := _field(children):
            yield None, Markup(Kind.WORD, _Kept([children.popleft() for _ in field]))
            continue
        child = children.popleft()
        if _name(child) in _CONTAINERS:
            yield None, _read(child)
        elif _name(child) != "r":
            yield None, Markup(_KINDS.get(_name(child), Kind.MARK), _Kept([child]))
        else:
            for item in _content(child):
                if _name(item) == "t":
                    yield child, item.text or ""
                elif _name(item) == "noBreakHyphen":
                    yield child, "-"
                else:
                    yield None, Markup(_KINDS.get(_name(item), Kind.MARK), _Kept([item], child))


def _field(children: deque[Element]) -> list[Element]:
    """The first runs, if they are a whole field whose text Word computes: a page number, a reference, a citation."""
    runs: list[Element] = []
    depth = 0
    for run in islice(children, FIELD_RUNS):
        marks = [mark.get(_tag("fldCharType", mark)) for mark in run.iterfind("{*}fldChar")]
        depth += marks.count("begin") - marks.count("end")
        if not runs and (depth < 1 or run.find("{*}t") is not None):
            break
        runs.append(run)
        if depth == 0:
            code = "".join(text.text or "" for run in runs for text in run.iterfind("{*}instrText"))
            return [] if "HYPERLINK" in code else runs
    return []


def _content(element: Element) -> list[Element]:
    return [child for child in element if _name(child) not in _PROPERTIES | _DROPPED]


def _style(run: Element | None) -> str | None:
    """Equal for runs that look the same. Word splits a sentence into many such, for reasons of its own."""
    if run is None:
        return None
    settings = [
        (_name(setting), sorted(item for item in setting.attrib.items() if not item[0].endswith("}hint")))
        for setting in run.iterfind("{*}rPr/*")
        if _name(setting) not in _PROOFING
    ]
    return "".join(f"{name}{values}" for name, values in settings if values or name != "rFonts")


def _fill(container: _Container, passage: Passage) -> Element:
    """Put the passage in place of the container's content."""
    element = container.element
    for child in list(element):
        if _name(child) not in _PROPERTIES:
            element.remove(child)
    element.extend(list(_elements(passage, container.plain_run, element)))
    return element


def _elements(passage: Passage, styled: Element | None, container: Element) -> Iterator[Element]:
    for part in passage:
        if isinstance(part, str):
            text = container.makeelement(_tag("t", container), KEEP_SPACES)
            text.text = part
            yield _run(text, styled, container)
            continue
        match part.opening:
            case _Container():
                yield _fill(part.opening, part.content)
            case _Styled(run):
                yield from _elements(part.content, run, container)
            case _Kept(elements, None):
                yield from elements
            case _Kept([element], run):
                yield _run(element, run, container)


def _run(content: Element, styled: Element | None, container: Element) -> Element:
    run = container.makeelement(_tag("r", container))
    if styled is not None:
        run.extend(map(deepcopy, styled.iterfind("{*}rPr")))
    run.append(content)
    return run


def _tag(name: str, sibling: Element) -> str:
    """The name in the document's namespace, of which Word has two."""
    return sibling.tag.removesuffix(_name(sibling)) + name
