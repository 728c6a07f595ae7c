"""Translation memories and localisation files: TMX, XLIFF and gettext's .po."""

import re
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, ParseError, iterparse

from mt.data.readers.names import closeness, find_language
from mt.data.readers.reading import Layout, NumberedTexts, Reading
from mt.data.readers.streams import Text
from mt.languages import name_of

PO_LIMIT = 50_000_000  # characters: polib holds the whole file
_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_FORMATTING_CODES = {"bpt", "ept", "it", "ph", "ut"}  # these hold the original document's markup, not its words
_UNTRANSLATED = ("new", "needs-translation")  # states in which a target is only a copy or a draft


def xml_elements(text: Text, reading: Reading, *wanted: str) -> Iterator[tuple[Element, list[Element]]]:
    """Each wanted element once it is whole, with its ancestors. It is then discarded, to keep memory constant."""
    ancestors: list[Element] = []
    try:
        for event, element in iterparse(text.stream, ("start", "end")):
            if event == "start":
                ancestors.append(element)
                continue
            ancestors.pop()
            if ancestors and _tag(element) in wanted:
                yield element, ancestors
                del ancestors[-1][:]
    except (ParseError, UnicodeError) as error:
        raise reading.error(f"is not valid XML ({error}): mend it or export it again.") from error


def tmx_texts(text: Text, reading: Reading) -> NumberedTexts:
    reading.unit = "unit"
    reading.layout = Layout(reading.direction.source, (reading.direction.target,), has_columns=False)
    for number, (unit, _) in enumerate(xml_elements(text, reading, "tu"), 1):
        variants = unit.findall("{*}tuv")
        codes = [variant.get(_XML_LANG) or variant.get("lang", "") for variant in variants]
        source, target = (find_language(codes, language) for language in reading.direction)
        if source is None or target is None or source == target:
            reading.skip(number, f"has {', '.join(codes) or 'no text'}, but the direction is {reading.direction}")
        else:
            yield number, (_words(variants[source].find("{*}seg")), _words(variants[target].find("{*}seg")))


def xliff_texts(text: Text, reading: Reading) -> NumberedTexts:
    """XLIFF 1.2 has a source and a target in each <trans-unit>, and XLIFF 2 in each <segment> of a <unit>."""
    reading.unit = "unit"
    for number, (unit, ancestors) in enumerate(xml_elements(text, reading, "trans-unit", "unit"), 1):
        inherited = {name: value for element in [*ancestors, unit] for name, value in element.items()}
        if inherited.get("translate") == "no":
            continue
        source_code = inherited.get("source-language") or inherited.get("srcLang", "")
        target_code = inherited.get("target-language") or inherited.get("trgLang", "")
        backwards = is_backwards(source_code, target_code, ("source", "target"), reading)
        for segment in unit.findall("{*}segment") or [unit]:
            target = segment.find("{*}target")
            if target is not None and target.get("state") not in _UNTRANSLATED and _words(target).strip():
                pair = _words(segment.find("{*}source")), _words(target)
                yield number, pair[::-1] if backwards else pair


def is_po(head: str) -> bool:
    return bool(re.search(r'^msgid[ \t]+"', head, re.MULTILINE) and re.search("^msgstr", head, re.MULTILINE))


def po_texts(text: Text, reading: Reading) -> NumberedTexts:
    """The translated entries. Fuzzy ones are unchecked guesses, and are left out as gettext leaves them out."""
    import polib

    content = text.stream.read(PO_LIMIT + 1)
    if len(content) > PO_LIMIT:
        raise reading.error(f"has over {PO_LIMIT:,} characters: split it, or export it as TMX.")
    try:  # polib would end a line at any of these
        catalog = polib.pofile(re.sub("[\v\f\x1c-\x1e\x85\u2028\u2029]", " ", content), encoding="utf-8")
    except OSError as error:
        raise reading.error(f"is not a valid .po file ({error}): mend it or export it again.") from error
    codes = [catalog.metadata.get(key, "") for key in ("X-Source-Language", "Language")]
    if not any(codes) and "en" in reading.direction:
        codes[0] = "en"  # gettext's convention
    backwards = is_backwards(codes[0], codes[1], ("msgid", "msgstr"), reading)
    for entry in catalog.translated_entries():
        forms = [form for _, form in sorted(entry.msgstr_plural.items())] or [entry.msgstr]
        for pair in zip((entry.msgid, entry.msgid_plural), forms, strict=False):
            yield entry.linenum, pair[::-1] if backwards else pair


def is_backwards(source_code: str, target_code: str, names: Sequence[str], reading: Reading) -> bool:
    """Whether a file that declares these languages runs against the direction. Either code may be missing."""
    for languages, (source, target) in ((reading.direction, names), (reading.direction.reverse, names[::-1])):
        declared = zip((source_code, target_code), languages, strict=True)
        if all(not code or closeness(code, language) for code, language in declared):
            reading.layout = Layout(source, (target,), has_columns=False)
            return languages != reading.direction
    found = " and ".join(filter(None, (source_code, target_code)))
    wanted = " and ".join(map(name_of, reading.direction))
    raise reading.option_error(f"holds {found}, not {wanted}", "direction", "check --direction")


def _words(element: Element | None) -> str:
    if element is None or _tag(element) in _FORMATTING_CODES:
        return ""
    return (element.text or "") + "".join(_words(child) + (child.tail or "") for child in element)


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]
