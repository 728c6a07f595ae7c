"""A program's messages, in gettext's PO files and in JSON. Their placeholders must survive, or the program fails."""

import json
import re
from collections.abc import Iterator

from mt.documents.markup import Malformed, Passage, Translate, nest, source_of, tokenize
from mt.documents.passages import Segment, translate_passages, translate_segments

_CONVERSION = r"[-+#0]*(?:\d+|\*)?(?:\.(?:\d+|\*))?(?:hh?|ll?|[jztL])?[a-zA-Z@]"  # the end of a printf placeholder
# A whole value that only a program reads: a camelCase name, a long id, a locale, or the format of a date.
_IDENTIFIER = (
    r"^(?:[a-z]+(?:[A-Z][a-z]+)+|(?=.*\d)[\w-]{16,}|[a-z]{2}[-_][A-Z]{2}"
    r"|[YMDHyhmds]{2,4}(?:[-/.:][YMDHyhmds]{2,4})+)$"
)
_PLACEHOLDERS = (
    rf"(?P<BREAK>{_IDENTIFIER}|[\r\n\t]+|<br ?/?>|\{{%[^{{}}]*%\}})",
    rf"(?P<ARGUMENT>%{_CONVERSION}|\{{(?:[:!][^{{}}]*)?\}})",
    rf"(?P<WORD>%(?:\(\w+\)|\d+\$){_CONVERSION}|%%|%\d+|\{{\{{[^{{}}]*\}}\}}+|[$%#]?\{{[^{{}}]*\}}|\$t\([^()]*\)"
    r"|\$[A-Za-z_]\w*\$?|&#?\w+;|@:[\w.]*\w|<[^<>]*/>|<code>[^<>]*</code>|(?::[\w:]{1,30}:)?``?[^`]+``?_{0,2})",
    r"<(?P<opening>\w+)[^<>]*>|</(?P<closing>\w+)>",
)
_MESSAGE = re.compile("|".join(_PLACEHOLDERS), re.ASCII)
# ICU's choices, as in {n, plural, one {# file} other {# files}}: each case is translated by itself.
_CHOICE = r"\{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,(?:\s*offset:\d+)?\s*=?\w+\s*\{"
_MESSAGE_WITH_CHOICES = re.compile(
    _MESSAGE.pattern.replace("<BREAK>", rf"<BREAK>{_CHOICE}|\}}\s*=?\w+\s*\{{|\}}\s*\}}|").replace(
        "<WORD>", "<WORD>#|"
    ),
    re.ASCII,
)
_JSON_STRING = re.compile(r'("(?:[^"\\]|\\.)*+")(?P<key>\s*:)?')


def translate_json(text: str, translate: Translate) -> str:
    """Translate the string values. Keys, numbers and white space stay as they are spelt."""
    try:
        json.loads(text, parse_int=str)
    except (ValueError, RecursionError) as error:
        raise Malformed(f"is not valid JSON ({error}): mend it and try again.") from error
    return translate_segments(text, _string_values(text), translate)


def _string_values(text: str) -> Iterator[Segment]:
    def write(passage: Passage) -> str:
        return json.dumps(source_of(passage), ensure_ascii=False).encode(errors="backslashreplace").decode()

    for match in _JSON_STRING.finditer(text):
        if not match["key"]:
            yield Segment(*match.span(), _message(json.loads(match[0])), write)


def translate_po(text: str, translate: Translate) -> str:
    """Fill each empty `msgstr`, and mark it fuzzy, which tells gettext that nobody has checked it."""
    import polib

    try:
        catalog = polib.pofile(text + "\n")  # polib would take a text without a line end for the name of a file
    except OSError as error:
        raise Malformed(f"is not a valid PO file ({error}): mend it and try again.") from error
    empty = [entry for entry in catalog if not (entry.obsolete or entry.msgstr or any(entry.msgstr_plural.values()))]
    if not empty:
        return text
    sources = [source for entry in empty for source in (entry.msgid, entry.msgid_plural)]
    passages = translate_passages([_message(source) for source in sources], translate)
    translations = dict(zip(sources, map(source_of, passages), strict=True))
    declared = re.search(r"nplurals\s*=\s*([1-9])\b", catalog.metadata.get("Plural-Forms", ""))
    for entry in empty:
        if entry.msgid_plural:
            forms = int(declared[1]) if declared else len(entry.msgstr_plural) or 2
            entry.msgstr_plural = dict.fromkeys(range(forms), translations[entry.msgid_plural])
            if forms > 1:  # a language with one form, such as Chinese, needs the one that shows the number
                entry.msgstr_plural[0] = translations[entry.msgid]
        else:
            entry.msgstr = translations[entry.msgid]
        entry.fuzzy = True
    catalog.metadata["Content-Type"] = "text/plain; charset=UTF-8"
    return str(catalog)


def _message(text: str) -> Passage:
    return nest(tokenize(text, _MESSAGE_WITH_CHOICES if re.search(_CHOICE, text) else _MESSAGE))
