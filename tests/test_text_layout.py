"""Sentences, lists, code blocks and hard-wrapped paragraphs."""

import gzip
import random
import textwrap

import pytest
from helpers import CORPORA, needs_corpora
from text_helpers import SETTINGS, pipeline, pretend

from mt.languages import Direction
from mt.text.layout import Layout, Paragraph
from mt.text.sentences import split_line

PROSE = {
    "en-de": "Our lawyer has read both versions again. Please do not sign the old contract before Dr. Weber has called "
    "you, since the new one is better for us. If anything is unclear, write to me and I will answer the same day.",
    "de-en": "Die Haltestelle an der alten Brücke ist seit dem letzten Sommer geschlossen, weil dort gebaut wird. "
    "Bitte nehmen Sie nicht den alten Weg durch den Park, sondern die neue Linie, die vor dem Rathaus hält.",
    "zh-en": "我们的律师又把合同看了遍。请不要在她给你打电话之前签署旧的合同，因为新的合同对我们更有利。"
    "如果有什么不清楚的地方，请给我写信，我会在当天回复你，并且把修改过的文件寄给你们公司。",
}


@pytest.mark.parametrize(
    ("direction", "text", "expected"),
    [
        ("de-en", "Hallo.\n\n  Danke. Bitte!\r\n", "[Hallo.]\n\n  [Danke.] [Bitte!]\r\n"),
        (
            "de-en",
            "Dr. Weber kommt am 3. Mai, z. B. so. Ich warte.",
            "[Dr. Weber kommt am 3. Mai, z. B. so.] [Ich warte.]",
        ),
        ("en-de", "We won 🎉 Dinner is on me.", "[We won] 🎉 [Dinner is on me.]"),
        ("en-de", "I ❤ you 🎉 :-)", "[I ❤ you] 🎉 :-)"),
        ("en-de", "## Plan\n- milk\tand eggs\n  12. Go", "## [Plan]\n- [milk]\t[and eggs]\n  12. [Go]"),
        ("zh-en", "1、开门\n（二）关窗\n三、四个", "1. [开门]\n(2) [关窗]\n[三, 四个]"),
        ("de-en", "3. Mai ist gut", "[3. Mai ist gut]"),
        (
            "de-en",
            "1. Öffnen\n- [ ] Gehen\n>> Ja\n| Name | 1,5 |",
            "1. [Öffnen]\n- [ ] [Gehen]\n>> [Ja]\n| [Name] | 1.5 |",
        ),
        ("en-de", "Run\n```sh\nsay it\n```\nor\n```\nnot", "[Run]\n```sh\nsay it\n```\n[or]\n```\n[not]"),
        ("en-de", 'So "I am tired. I go home", he said', "[So] „[I am tired.] [I go home]“, [he said]"),
        ("zh-en", "（我累了。我要回家了。）", "([我累了. ] [我要回家了. ])"),
        ("en-de", 'It is 27"', '[It is 27"]'),
        ("de-en", "12345  --- !!!", "12345  --- !!!"),
        ("de-en", "https://example.org/a", "https://example.org/a"),
        ("zh-en", " \n", " \n"),
        ("zh-en", "", ""),
        (
            "zh-en",
            "•苹果\n1、3个香蕉\n二、三个建议\n十二、走\n4.水\n5）茶",
            "•[苹果]\n1. [3个香蕉]\n2. [3个建议]\n12. [走]\n4. [水]\n5) [茶]",
        ),
        (
            "en-de",
            "a. Open it\nB. Shut it\niv. Sit\n(ii) Go\n① Run",
            "a. [Open it]\nB. [Shut it]\niv. [Sit]\n(ii) [Go]\n① [Run]",
        ),
        ("de-en", "1. einen Pass\n2. Junge Leute\nz. B. so", "1. [einen Pass]\n2. [Junge Leute]\n[z. B. so]"),
        ("en-de", "E. coli is here", "[E. coli is here]"),
    ],
)
def test_sentences_and_layout(direction, text, expected):
    assert pretend(direction, text)[0] == expected


@pytest.mark.parametrize("direction", PROSE)
def test_a_wrapped_paragraph_is_translated_as_the_whole_one_is(direction):
    whole, sentences = pretend(direction, PROSE[direction])
    for width in range(15, 45) if direction == "zh-en" else range(28, 100, 3):
        lines = textwrap.wrap(PROSE[direction], width)
        output, given = pretend(direction, "\r\n".join(lines) + "\r\n")
        assert given == sentences, width
        assert output.count("\r\n") == output.count("\n") == len(lines)
        assert "".join(output.split()) == "".join(whole.split())
        assert list(pipeline(direction).stream(lines, SETTINGS)) == output.splitlines()


@pytest.mark.parametrize(
    ("direction", "text", "joined"),
    [
        ("en-de", "Please do not sign the old\ncontract.", "Please do not sign the old contract."),
        (
            "en-de",
            "Do not sign the old\ncontract before she has called you",
            "Do not sign the old contract before she has called you",
        ),
        (
            "en-de",
            "Please do not sign the old con-\ntract of the firm that is well-\nknown.",
            "Please do not sign the old contract of the firm that is well-known.",
        ),
        ("de-en", "Unterschreiben Sie nicht den alten\nVertrag.", "Unterschreiben Sie nicht den alten Vertrag."),
        (
            "de-en",
            "Seit heute sind hier der Ein-\nund Ausgang für die Post ge-\nschlossen.",
            "Seit heute sind hier der Ein- und Ausgang für die Post geschlossen.",
        ),
        ("de-en", "Bitte schreiben Sie uns eine E-\nMail.", "Bitte schreiben Sie uns eine E-Mail."),
        ("zh-en", "请不要在她打电话之前签署旧的\n合同。", "请不要在她打电话之前签署旧的合同。"),
    ],
)
def test_lines_and_hyphenated_words_are_joined(direction, text, joined):
    output, given = pretend(direction, text)
    assert given == [joined] and output.count("\n") == text.count("\n")


def test_a_wrapped_item_or_quotation_keeps_its_marks():
    text = "- never sign the old contract at\n  home\n- Go\n\n> Please do not sign the old\n> contract today."
    expected = "- [never sign the old contract at\n  home]\n- [Go]\n\n> [Please do not sign the old\n> contract today.]"
    assert pretend("en-de", text)[0] == expected


@pytest.mark.parametrize("mark", ["#", "//"])
def test_a_wrapped_comment_is_joined(mark):
    output, given = pretend("en-de", f"{mark} Please do not sign the old\n{mark} contract today.")
    assert given == ["Please do not sign the old contract today."] and output.count(f"{mark} ") == 2


def test_a_short_translation_still_fills_every_line():
    assert pretend("en-de", "Please do not sign the old\ncontract.", lambda _: ["Nein."])[0] == "Nein.\n"


@pytest.mark.parametrize(
    ("direction", "text"),
    [
        ("en-de", "The shop is closed today.\nCome back on Monday.\nBring the receipt."),
        ("en-de", "The government resigns after the vote\nIt was no surprise."),
        ("en-de", "my laptop will not turn on\nhello how are you\nthe bill please"),
        ("en-de", "Six little things to annoy your colleagues with\nThe first is noise."),
        ("en-de", "Joy flows through me like a river clear,\nBringing bliss to my soul to hear."),
        ("en-de", "Things to do\nbuy some milk\ncall the bank\nwalk the dog"),
        ("en-de", "# What we did in the last year\n# Plans for the next one."),
        ("en-de", "Shopping list\nmilk\neggs"),
        ("en-de", "Name: Tom Weber of the old town\naddress: the old mill."),
        ("en-de", "# Why you should not sign the\ncontract is told below."),
        ("de-en", "Sehr geehrte Frau Weber,\nvielen Dank für Ihren langen Brief aus dem Urlaub."),
        ("zh-en", "会议通知\n明天的会议取消了。"),
    ],
)
def test_lines_that_stand_alone_are_not_joined(direction, text):
    assert pretend(direction, text)[0] == "\n".join(pretend(direction, line)[0] for line in text.splitlines())


def test_the_texts_of_a_list_are_never_joined():
    assert pipeline("en-de").translate(["Do not sign the old", "contract."], SETTINGS) == [
        "[Do not sign the old]",
        "[contract.]",
    ]


def test_a_long_stream_keeps_every_line_in_its_place(monkeypatch):
    monkeypatch.setattr("mt.text.pipeline.STREAM_CHARACTERS", 500)
    monkeypatch.setattr("mt.text.layout.LONGEST_RUN", 100)
    wrapped = textwrap.wrap(PROSE["en-de"], 50)
    others = [[""], ["Go home."], ["```python", "Go home.", "", "```"], ["Two.\nLines."]]
    blocks = [wrapped] * 50 + random.Random(0).choices([wrapped, *others], k=30)
    lines = [line for block in blocks for line in [*block, ""][: len(block) + (block != wrapped)]]
    outputs = list(pipeline("en-de").stream(lines, SETTINGS))
    assert len(outputs) == len(lines)
    assert "".join(outputs).count("[Please") == "".join(outputs).count("us.]") == blocks.count(wrapped)
    assert outputs.count("Go home.") == blocks.count(others[2])


@needs_corpora
@pytest.mark.parametrize("name", ["zh-en/train/ted", "zh-en/train/libreoffice", "de-en/train/wmt-chat"])
def test_no_line_of_a_corpus_is_joined(name):
    with gzip.open(CORPORA / f"{name}.tsv.gz", "rt", encoding="utf-8", newline="\n") as file:
        header, *rows = (line.rstrip("\n").split("\t") for line, _ in zip(file, range(2000), strict=False))
    for language, lines in zip(header, zip(*rows, strict=True), strict=True):
        blocks = Layout(Direction(language, "fr"), lambda _: True).of_lines(lines)
        assert not any(isinstance(block, Paragraph) for block in blocks)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("zh", "我们继续往前走，" * 200),
        ("zh", "走" * 3000),
        ("zh", "你" + "㊣" * 999),
        ("en", "aé" * 999),
        ("en", "we walk on and " * 400),
    ],
)
def test_long_text_is_cut_into_pieces_and_none_is_lost(language, text):
    pieces = split_line(text.strip(), language)
    assert "".join(pieces).replace(" ", "") == text.replace(" ", "") and max(len(p.encode()) for p in pieces) <= 400
