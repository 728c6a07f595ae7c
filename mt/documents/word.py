"""Word documents: every paragraph of the body, tables, text boxes, headers, footers and notes."""

import re
from collections import Counter
from copy import deepcopy
from itertools import groupby
from pathlib import Path
from typing import BinaryIO, NamedTuple

from mt.documents.markup import Kind, Markup, Passage, Translate, joined
from mt.documents.office import KEEP_SPACES, Element, damaged, open_package, read_part, write_package
from mt.documents.passages import translate_passages

_TEXT_PART = re.compile(r"word/(document|header|footer|footnotes|endnotes)\d*\.xml")
_CONTAINERS = {"hyperlink", "ins", "moveTo", "smartTag", "sdt", "sdtContent", "customXml"}  # these hold runs
_PROPERTIES = {"pPr", "rPr", "sdtPr", "sdtEndPr", "smartTagPr", "customXmlPr"}
_DROPPED = {"proofErr", "lastRenderedPageBreak", "softHyphen"}  # these describe the old words
_PROOFING = {"lang", "noProof"}  # runs that differ only in these look the same
_KINDS = {"oMath": Kind.WORD, "fldSimple": Kind.WORD, "sym": Kind.WORD} | dict.fromkeys(
    ("br", "cr", "tab", "ptab", "fldChar", "instrText"), Kind.BREAK
)


class _Wrapper(NamedTuple):
    """What a piece of markup stands for."""

    element: Element | None  # a container, or something without text; None for text that only differs in its style
    run: Element | None  # a run in the style of its text, or the run that held it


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
    """A paragraph or a link. Its commonest style counts as plain text, and any other as markup."""
    pieces: list[tuple[Element | None, str | Markup]] = []  # each with its run, if it is text
    for child in _content(container):
        if _name(child) in _CONTAINERS:
            pieces.append((None, _read(child)))
        elif _name(child) != "r":
            pieces.append((None, Markup(_KINDS.get(_name(child), Kind.MARK), _Wrapper(child, None))))
        else:
            for item in _content(child):
                if _name(item) in ("t", "noBreakHyphen"):
                    pieces.append((child, item.text or "" if _name(item) == "t" else "-"))
                else:
                    pieces.append((None, Markup(_KINDS.get(_name(item), Kind.MARK), _Wrapper(item, child))))
    lengths: Counter[str | None] = Counter()
    for run, piece in pieces:
        if isinstance(piece, str):
            lengths[_style(run)] += len(piece)
    plain = "" if lengths[""] else max(lengths, key=lengths.__getitem__, default="")
    passage: Passage = []
    plain_run = None
    for style, group in groupby(pieces, lambda piece: _style(piece[0])):
        runs, content = zip(*group, strict=True)
        if style in (None, plain):
            passage += content
            plain_run = runs[0] if style == plain else plain_run
        else:
            passage.append(Markup(Kind.PAIR, _Wrapper(None, runs[0]), content=joined(content)))
    return Markup(Kind.PAIR, _Wrapper(container, plain_run), content=joined(passage))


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


def _fill(wrapper: _Wrapper, passage: Passage) -> Element:
    """Put the passage in place of a container's content."""
    container = wrapper.element
    for child in list(container):
        if _name(child) not in _PROPERTIES:
            container.remove(child)
    container.extend(_elements(passage, wrapper.run, container))
    return container


def _elements(passage: Passage, styled: Element | None, container: Element) -> list[Element]:
    elements = []
    for part in passage:
        if isinstance(part, str):
            text = container.makeelement(_tag("t", container), KEEP_SPACES)
            text.text = part
            elements.append(_run(text, styled, container))
        elif part.opening.element is None:
            elements += _elements(part.content, part.opening.run, container)
        elif part.kind is Kind.PAIR:
            elements.append(_fill(part.opening, part.content))
        elif part.opening.run is None:
            elements.append(part.opening.element)
        else:
            elements.append(_run(part.opening.element, part.opening.run, container))
    return elements


def _run(content: Element, styled: Element | None, container: Element) -> Element:
    run = container.makeelement(_tag("r", container))
    if styled is not None:
        run.extend(map(deepcopy, styled.iterfind("{*}rPr")))
    run.append(content)
    return run


def _tag(name: str, sibling: Element) -> str:
    """The name in the document's namespace, of which Word has two."""
    return sibling.tag.removesuffix(_name(sibling)) + name
