"""Addresses, codes, placeholders and links come through any model."""

import re

import pytest
from text_helpers import SETTINGS, pipeline, pretend

from mt.languages import Direction
from mt.text.dates import date_spans


@pytest.mark.parametrize(
    "model",
    [
        lambda sentence: [f"[{sentence}]"],
        lambda sentence: [re.sub("[A-Z]{2,}", "thing", sentence) + " so"],
        lambda sentence: [re.sub(r"\d", "0", sentence) + " so"],
        lambda _: ["Nothing of it."],
    ],
)
@pytest.mark.parametrize(
    ("direction", "text", "kept"),
    [
        (
            "en-zh",
            "Get 2.10.x from https://example.org/a_b?x=1 for $1,250.50.",
            "2.10.x https://example.org/a_b?x=1 1,250.50",
        ),
        ("zh-en", "请发邮件到 help@example.com，或者打 400-820-8820。", "help@example.com 400-820-8820"),
        ("zh-en", "我用PyTorch和iPhone 15，花了137元。", "PyTorch iPhone 15 137"),
        ("en-de", "Hello {name}, you have %d new <b>messages</b> 👍🏽.", "{name} %d <b> </b> 👍🏽"),
        ("en-de", "Call os.exit(1) or quit() on the book(s) (^_^)", "os.exit(1) quit() (^_^)"),
        ("en-de", r"Ask @ann about #Sale, C:\a\b or /etc/hosts.", r"@ann #Sale C:\a\b /etc/hosts"),
        ("en-de", "Use --verbose or -q for 5°C, § 12 and Acme® [here](a/b.c)", "--verbose -q 5°C § ® ](a/b.c)"),
        ("en-de", "Job 3f2b8c1e-9a4d-4c7b-8e21-0a1b2c3d4e5f failed.", "3f2b8c1e-9a4d-4c7b-8e21-0a1b2c3d4e5f"),
        ("en-zh", "From March 4, 2026 until 21st July 1998.", "2026年3月4日 1998年7月21日"),
        ("de-en", "An jörg@müller.de auf 10.0.0.100:80 um 7:05", "jörg@müller.de 10.0.0.100:80 7:05"),
        (
            "en-zh",
            "See https://a.org/A_(b) or a.org/c?d=5 and src/my_app.py",
            "https://a.org/A_(b) a.org/c?d=5 src/my_app.py",
        ),
        ("en-de", "Hi {{name}}, %@ has %ld of a1b2c3d: press Ctrl+C", "{{name}} %@ %ld a1b2c3d Ctrl+C"),
        ("en-de", "Add ¾ of CO₂, say Привет or 你好 ![it](a.svg)", "¾ CO₂ Привет 你好 ![ ](a.svg)"),
        ("en-zh", "You have %{count} of {total:,.2f} for {user name}.", "%{count} {total:,.2f} {user name}"),
        ("en-zh", r"Go.\nSee [[Page]], #123456 and C++ or C#\tnow", r"\n [[Page]] #123456 C++ C# \t"),
        ("en-de", "Set %PATH% to $(HOME), <%=x%> or %1 of %-5d in ASP.NET", "%PATH% $(HOME) <%=x%> %1 %-5d ASP.NET"),
        ("en-de", "Press <1>here</1> or <2/> for {0}", "<1> </1> <2/> {0}"),
        ("en-de", "Go to Https://example.com/Help or WWW.EXAMPLE.COM.", "Https://example.com/Help WWW.EXAMPLE.COM"),
        ("zh-en", "请看https://example.com/路径/文件.html。", "https://example.com/路径/文件.html"),
        ("de-en", "Ruf 089/123 456 oder (030) 12 34 56 an", "089/123 (030)"),
        ("en-de", "Hi @{user}, <<NAME>> or *|FNAME|* has 10k and 50p", "@{user} <<NAME>> *|FNAME|* 10k 50p"),
        ("en-de", r"So $x^2+y$ is \alpha in \ref{one}", r"$x^2+y$ \alpha \ref{one}"),
        ("zh-en", "太好看了(≧▽≦)", "(≧▽≦)"),
        ("zh-en", "請看 https://a.org/wiki/臺灣 和 `說(“３”)`", "https://a.org/wiki/臺灣 `說(“３”)`"),
        ("en-de", "Hi $USER, ring (555) 123-4567 for :count <0>cats</0>", "$USER (555) 123-4567 :count <0> </0>"),
    ],
)
def test_spans_come_through_any_model(model, direction, text, kept):
    output, _ = pretend(direction, text, model)
    assert [output.count(span) for span in kept.split()] == [1] * len(kept.split())
    assert not re.search("DNA|TED|47|83", output)


def test_spans_keep_their_spacing():
    assert (
        pretend("en-de", "A **big** <b>dog</b> ran", lambda text: [text.replace("<b>", "")])[0]
        == "A **big** <b>dog</b> ran"
    )
    assert pretend("de-en", "Es sind -5 und 6", lambda _: ["It's--5 and6"])[0] == "It's -5 and 6"


def test_a_repeated_number_or_a_stand_in_inside_a_word_is_passed_over():
    assert pretend("en-de", "Bake 20 to 25", lambda _: ["20-20-25", "20-25"])[0] == "20-25"
    assert pretend("en-de", "See ½", lambda _: ["EDDNA DNA", "Sieh DNA"])[0] == "Sieh ½"


def test_a_link_stays_whole_and_its_label_is_translated():
    text = 'See [the docs][1] and the [user guide](docs/a_(b).md "Guide"). [door closes]'
    assert pretend("en-de", text, lambda sentence: [sentence.upper()])[0] == (
        'SEE [THE DOCS][1] AND THE [USER GUIDE](docs/a_(b).md "Guide"). [DOOR CLOSES]'
    )


def test_a_sentence_is_not_cut_inside_code_but_at_a_written_line_break():
    assert pretend("en-de", "Type `Hi. Go` now.\\nThen go.")[0] == "[Type `Hi. Go` now.]\\n[Then go.]"


def test_passes_hold_what_the_model_read_and_wrote():
    whole, parts = pipeline("en-de", lambda text: ["Sieh DNA" if "See" in text else "so"]).alternatives(
        "See https://a.org/b\nGo to https://a.org/b now", SETTINGS
    )
    assert [(one.source, one.output.text) for one in whole.passes] == [("See DNA", "Sieh DNA")]
    assert [one.source for one in parts.passes] == ["Go to", "now"]


@pytest.mark.parametrize("part", ["`code` ", "\u0323\u0301", "[a](b) ", "9"])
def test_a_very_long_repetition_comes_through(part):
    assert pretend("en-de", "Go " + part * 3000, lambda text: [text + " so"])[0].count(part.strip()[-1]) >= 2999


@pytest.mark.parametrize(
    ("text", "dates"),
    [
        ("It runs from 3 to 5 May 2020.", ["2020年5月3日至5日"]),
        ("We are closed May 3-5, 2020 and on 12th–14th June 2027.", ["2020年5月3日至5日", "2027年6月12日至14日"]),
        ("It rained between 3 and 5 May 2020.", ["2020年5月3日和5日"]),
        ("From 3 until 5 May 2020, not 7-9 May 2020.", ["2020年5月3日至5日", "2020年5月7日至9日"]),
        ("Use Gate 3 until 5 May 2020.", ["2020年5月5日"]),
        ("It costs $10 until 15 May 2020.", ["2020年5月15日"]),
        ("It runs from April 3 to 5 May 2020.", []),
        ("Day 1 - 5 May 2020, at 10:15-20 May 2020", []),
        ("It runs from 30 to 2 May 2020.", []),
        ("He was 4 and 5 May 2020 was his birthday.", []),
    ],
)
def test_a_range_of_days_is_one_date(text, dates):
    assert [span.output for span in date_spans(text, Direction("en", "zh"))] == dates
