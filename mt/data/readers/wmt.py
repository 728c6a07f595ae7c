"""WMT's test sets: until 2020 an SGML file for each language, and since then one XML file for all."""

import re
from collections.abc import Iterable
from xml.sax.saxutils import unescape

from mt.data.readers.memories import is_backwards, xml_elements
from mt.data.readers.reading import Layout, NumberedTexts, Reading
from mt.data.readers.streams import Text

_SGML = re.compile(r"\s*(<[?!][^>]*>\s*)*<(mteval|srcset|refset|tstset|doc|seg)\b", re.IGNORECASE)
_DOCUMENT_OR_SEGMENT = re.compile(r"<doc\b([^<>]*)>|<seg\b[^<>]*?(?:/>|>(.*?)(?:</seg>|(?=<seg\b)|\Z))", re.I | re.S)


def is_sgml(head: str) -> bool:
    return bool(_SGML.match(head))


def sgml_segments(lines: Iterable[str]) -> dict[str, list[str]]:
    """The segments, by translator if the file has several. It is no XML: a bare & or < in a sentence is common."""
    everything: list[str] = []
    by_system: dict[str, list[str]] = {}
    system = ""
    for match in _DOCUMENT_OR_SEGMENT.finditer("\n".join(lines)):
        if match[1] is not None:
            system = "".join(re.findall(r"""sysid=["']?([^"'\s]+)""", match[1], re.IGNORECASE))
        else:
            segment = unescape((match[2] or "").strip().replace("\n", " "), {"&quot;": '"', "&apos;": "'"})
            everything.append(segment)
            by_system.setdefault(system, []).append(segment)
    has_several = len(by_system) > 1 and len({len(segments) for segments in by_system.values()}) == 1
    return by_system if has_several else {"": everything}


def is_wmt_xml(head: str) -> bool:
    return "<dataset" in head and "<seg" in head


def wmt_texts(text: Text, reading: Reading) -> NumberedTexts:
    """As sacreBLEU does, this leaves out the test suites and any other segment that has no reference."""
    reading.unit = "segment"
    documents: list[dict[str, dict[str, str]]] = []  # each side's segments by their id
    codes = {"src": "", "ref": ""}
    for element, _ in xml_elements(text, reading, "doc"):
        if "testsuite" not in element.attrib:
            documents.append({})
            for side in element:
                codes[side.tag] = side.get("lang", "")
                name = f"{side.tag} {side.get('translator') or side.get('system') or ''}".strip()
                segments = {segment.get("id", ""): segment.text or "" for segment in side.iter("seg")}
                documents[-1]["src" if side.tag == "src" else name] = segments
    names = sorted({name for document in documents for name in document})
    references, outputs = ([name for name in names if name.startswith(tag)] for tag in ("ref", "hyp"))
    if not references:
        raise reading.error("has sources but no references: use the file that WMT published with them.")
    if is_backwards(codes["src"], codes["ref"], ("src", "ref"), reading):
        layout = Layout(references[0], ("src",), has_columns=False)
    elif reading.wanted == "pairs":
        layout = Layout("src", (references[0],), has_columns=False)
    else:
        layout = Layout("src", tuple(references), tuple(outputs), has_columns=False)
    reading.layout = layout
    columns = [layout.source, *layout.references, *layout.outputs]
    rows = [(document, key) for document in documents for key in document.get("src", {})]
    for number, (document, key) in enumerate(rows, 1):
        if any(document.get(name, {}).get(key) for name in references):
            yield number, tuple(document.get(name, {}).get(key, "") for name in columns)
