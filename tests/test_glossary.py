"""Glossaries: reading them, and finding their terms."""

from pathlib import Path

import pytest
from text_helpers import pretend

from mt import UserError
from mt.languages import Direction
from mt.text.glossary import parse_glossary, read_glossary


@pytest.mark.parametrize(
    ("direction", "glossary", "text", "expected"),
    [
        (
            "de-en",
            {"bank": "bench", "rote Bank": "seat"},
            "Die Bank, das Bankett, die rote Bank",
            "[Die bench, das Bankett, die seat]",
        ),
        (
            "en-de",
            {"Apple": "Apple", "apple": "Apfel"},
            "Apple sells no apple or APPLE",
            "[Apple sells no Apfel or Apfel]",
        ),
        ("en-de", {"IT": "EDV"}, "It is IT, is it?", "[It is EDV, is it?]"),
        ("de-en", {"Straße": "road"}, "STRASSE", "road"),
        ("de-en", {"straße": "road"}, "Straße strasse.txt {straße}", "road strasse.txt {straße}"),
        ("en-de", {".NET": "Dotnet"}, "We use .NET and ASP.NET here", "[We use Dotnet and ASP.NET here]"),
        ("en-de", {"C++": "Cpp", "Node.js": "Node"}, "We use C++ and Node.js here", "[We use Cpp and Node here]"),
        ("en-de", {"Yahoo! Mail": "Post"}, "We use Yahoo! Mail here", "[We use Post here]"),
        ("zh-en", {"十万个为什么": "Why"}, "我读十万个为什么", "[我读Why]"),
        (
            "en-de",
            {"Five Million Club": "Klub", "million": "Mille"},
            "The Five Million Club has 3 million",
            "[The Klub has 3 Millionen]",
        ),
        ("zh-en", {"Watch": "watch"}, "我的Apple Watch坏了", "[我的Apple watch坏了]"),
        ("zh-en", {"貓": "cat", "狗": "dog"}, "猫狗，狗！", "cat dog, dog!"),
        ("en-zh", {"cat": "猫", "dog": "狗"}, "cat dog", "猫狗"),
    ],
)
def test_terms_get_their_translations(direction, glossary, text, expected):
    assert pretend(direction, text, glossary=glossary)[0] == expected


def test_a_list_of_terms_is_no_glossary():
    with pytest.raises(UserError, match="no glossary"):
        pretend("de-en", "Bank", glossary=["Bank"])


def test_a_term_alone_needs_no_model():
    assert pretend("de-en", "Bank", glossary={"Bank": "bench"}) == ("bench", [])


@pytest.mark.parametrize("separator", ["=", " = ", " => ", "->", " → ", "＝", "\t", ",", "; ", "，", ": "])
def test_typed_lines(separator):
    assert parse_glossary(f"\n dog{separator}Wauwau\r\n\ncat{separator}Mieze") == {"dog": "Wauwau", "cat": "Mieze"}


def test_a_typed_term_may_hold_a_comma_and_a_line_needs_a_separator():
    assert parse_glossary("Acme, Inc. = Acme AG") == {"Acme, Inc.": "Acme AG"}
    with pytest.raises(UserError, match="Line 2"):
        parse_glossary("dog = Hund\ncat")


@pytest.mark.parametrize(
    ("name", "separator"), [("terms.csv", ","), ("terms.tsv", "\t"), ("terms.txt", " => "), ("terms.txt", "\t")]
)
def test_files(name, separator):
    terms = {"IT": "EDV", "Apple": "Apple", "apple": "Apfel", ".NET": ".NET"}
    Path(name).write_text("".join(separator.join(entry) + "\n" for entry in terms.items()), encoding="utf-8")
    assert read_glossary(name, Direction("en", "de")) == terms
