"""Documents in text formats, through stand-ins for a translator."""

import csv
import json
import re
from pathlib import Path

import lxml.html
import polib
import pysubs2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from mt import UserError
from mt.documents import files, translate_file, translate_html
from mt.languages import Direction

EN_DE = Direction("en", "de")

PAGE = """<!DOCTYPE html>
<html lang=en><head><meta charset='UTF-8'><title>a shop</title><style>p { color: red }</style>
<script>if (a<b) alert("hello");</script></head>
<body><!-- a note --><P CLASS=x>the <b>red car</b> &amp; the <a href="x?a=1&amp;b" title='old one'>blue
 bike</a>. run <code>make <i>it</i></code> now<br/>thanks&nbsp;{{ user.name }}
<p translate="no">not this <i translate="yes">but this</i><p>see <math><mi>x</mi></math> and <img src=a.png alt="a dog">
<ul><li class="notranslate">nor this<li><a href=/>home</a> | <a href=/b>about</a></ul><pre>kept</pre></body></html>
"""
MARKDOWN = """---
title: hello there
---
# a house {#top}

the **red car** and the [blue
bike](http://x.org/a_b "Title"), or ``a ` b``.\\
see [the manual], $x_i$ and <kbd>ctrl</kbd>: ![a dog](a.png)

> [!NOTE]
> one line\x20\x20
> and another.[^n]

- [ ] buy milk <!-- a note -->
  1. open <https://x.org>

| name | good \\| bad |
|---|---|
| dog | `code` |

```python
print("hello")
```

    indented code

<details><summary>more</summary>

[the manual]: http://x.org
[^n]: a note.
"""
SUBRIP = """7
00:00:01,000 --> 00:00:02,500 X1:10
{\\an8}<i>i do not think that he will</i>
<i>come to the party with us tonight.</i>

9
00:00:03,000 --> 00:00:04,000
- where are you
- i am <font color="red">at home</font>.
10
00:00:05,000 --> 00:00:06,000

"""
WEBVTT = """WEBVTT - a title

NOTE a comment

STYLE
::cue { color: red }

intro
00:01.000 --> 00:02.000 align:start
<v Tom>cats &amp; dogs are
friends.
"""
JSON = '{"hello": "hi {name}, %d new\\nthanks",\n\t"n": 1.50, "l": ["open \\"it\\"", null, {"a b" : "caf\\u00e9"}]}'
PO = """msgid ""
msgstr ""
"Content-Type: text/plain; charset=CHARSET\\n"
"Plural-Forms: nplurals=2; plural=n != 1;\\n"

#: a.py:1
#, python-format
msgctxt "menu"
msgid "cannot open %(name)s.\\n"
msgstr ""

msgid "done"
msgstr "Fertig"

msgid "one file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""

#~ msgid "old"
#~ msgstr ""
"""


def upper(texts):
    return [text.upper() for text in texts]


def looking_up(translations):
    return lambda texts: [translations[text] for text in texts]


def translated(name, text, translate=upper, saved_as="utf-8", **options):
    Path(name).write_bytes(text.encode(saved_as))
    translate_file(name, f"out-{name}", translate, **options)
    return Path(f"out-{name}").read_bytes().decode()


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.html", PAGE), ("a.MD", MARKDOWN), ("a.srt", SUBRIP), ("a.vtt", WEBVTT), ("a.json", JSON)],
    ids=lambda value: value[:6],
)
def test_file_is_the_same_however_it_was_saved_and_unchanged_with_nothing_to_translate(name, text):
    windows = "\ufeff" + text.replace("\n", "\r\n")
    assert translated(name, windows, list) == windows
    expected = "\ufeff" + translated(name, text).replace("\n", "\r\n")
    assert translated(name, windows) == translated(name, windows, saved_as="utf-16-le") == expected


def test_page():
    assert translated("a.html", PAGE, direction=EN_DE) == (
        """<!DOCTYPE html>
<html lang=de><head><meta charset='UTF-8'><title>A SHOP</title><style>p { color: red }</style>
<script>if (a<b) alert("hello");</script></head>
<body><!-- a note --><P CLASS=x>THE <b>RED CAR</b> &amp; THE <a href="x?a=1&amp;b" title="OLD ONE">BLUE BIKE</a>. \
RUN <code>make <i>it</i></code> NOW<br/>THANKS&nbsp;{{ user.name }}
<p translate="no">not this <i translate="yes">BUT THIS</i><p>SEE <math><mi>x</mi></math> AND <img src=a.png alt="A DOG">
<ul><li class="notranslate">nor this<li><a href=/>HOME</a> | <a href=/b>ABOUT</a></ul><pre>kept</pre></body></html>
"""
    )


@pytest.mark.parametrize("head", ["", '<meta http-equiv="Content-Type" content="text/html; charset=gb2312">'])
def test_page_says_that_it_is_now_utf_8(head):
    page = f"<html><head>{head}</head><body><p>我们明天早上\n在车站见面。</p></body></html>"
    translate = looking_up({"我们明天早上在车站见面。": "Grüße"})
    output = translated("a.html", page, translate, "gb18030", direction=Direction("zh", "de"))
    assert lxml.html.fromstring(output.encode()).text_content() == "Grüße"


def test_tags_follow_their_words_through_reordering_and_inflection():
    translate = looking_up(
        {
            "I bought a new house for <1/> yesterday.": "Gestern habe ich für <1/> ein neues Haus gekauft.",
            "a new house": "ein neues Haus",
            "new": "neu",
            "yesterday": "gestern",
            "Note: the dog saw the dog.": "注意：狗看见了狗。",
            "Note:": "注意：",
            "dog": "狗",
        }
    )
    source = "I bought <a>a <b>new</b> house</a> for <code>x</code> <i>yesterday</i>."
    expected = "<i>Gestern</i> habe ich für <code>x</code> <a>ein <b>neues</b> Haus</a> gekauft."
    assert translate_html(source, translate) == expected
    assert translate_html("<b>Note:</b> the dog saw the <i>dog</i>.", translate) == "<b>注意：</b>狗看见了<i>狗</i>。"


def test_sentence_that_is_all_in_tags_is_translated_whole_and_a_menu_is_not():
    translate = looking_up({"I eat.": "Ich esse.", "I": "ich", "eat.": "essen.", "eat": "essen"})
    assert translate_html("<u>I</u> <u>eat.</u>", translate) == "<u>Ich</u> <u>esse.</u>"
    assert translate_html("<a>I</a> <a>eat</a>", translate) == "<a>ich</a> <a>essen</a>"


def test_words_that_are_not_found_go_through_as_a_placeholder():
    translate = looking_up({"He gave up.": "Er hörte auf.", "gave": "schenkte", "He <1/> up.": "Er <1/> auf."})
    assert translate_html("He <b>gave</b> up.", translate) == "Er <b>schenkte</b> auf."


@pytest.mark.parametrize("output", ["lost", "<1/> <1/> <2/>", "<2/> <1/>", "<1/> <2/> <3/>"])
def test_placeholders_that_come_back_wrong_leave_the_pieces_translated(output):
    translate = looking_up({"move <1/> to <2/>": output, "move": "schiebe", "to": "nach"})
    assert json.loads(translated("a.json", '["move %s to %d"]', translate)) == ["schiebe %s nach %d"]


def test_named_placeholders_may_change_places():
    translate = looking_up({"move <1/> to <2/>": "nach <2/> mit <1/>"})
    assert translated("a.json", '"move {a} to %(b)s"', translate) == '"nach %(b)s mit {a}"'


def test_a_translation_is_text_and_never_markup():
    text = '1. <b x="1">&amp; *a* [b](c) | --> `d`'

    def translate(texts):
        return [text] * len(texts)

    page = lxml.html.fromstring(translate_html("<p title=a>a</p>", translate))
    assert page.text == page.get("title") == text
    rendered = MarkdownIt().enable("table").render(translated("a.md", "a\n\n| b |\n|---|\n", translate))
    assert [element.text for element in lxml.html.fromstring(rendered).iter("p", "th")] == [text, text]
    assert json.loads(translated("a.json", '"a"', translate)) == text
    assert translated("a.vtt", WEBVTT, translate).count("-->") == 1


FRAGMENTS = "word|two words|中文| |\n|\n\n|.|<b>|</b>|<i>|</i>|<code>|</code>|<br>|<!--c-->|<img>|<1/>|&lt;|<p>|<![x]>"


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(FRAGMENTS.split("|")), max_size=14), st.sampled_from([upper, "reverse", "drop"]))
def test_no_tag_or_word_is_lost_whatever_the_translator_does_with_placeholders(fragments, translate):
    if translate == "reverse":
        translate = lambda texts: [" ".join(text.upper().split()[::-1]) for text in texts]  # noqa: E731
    elif translate == "drop":
        translate = lambda texts: [re.sub(r"<\d+/>", "", text).upper() for text in texts]  # noqa: E731
    source = "".join(fragments)
    output = translate_html(source, translate)
    for pattern in ("</?[a-z!][^<>]*>", "[wds中文]"):
        assert sorted(re.findall(pattern, output.lower())) == sorted(re.findall(pattern, source))


def test_markdown():
    assert translated("a.md", MARKDOWN) == (
        """---
title: hello there
---
# A HOUSE {#top}

THE **RED CAR** AND THE [BLUE BIKE](http://x.org/a_b "Title"), OR ``a ` b``.\x20\x20
SEE [THE MANUAL][the manual], $x_i$ AND <kbd>ctrl</kbd>: ![A DOG](a.png)

> [!NOTE]
> ONE LINE\x20\x20
> AND ANOTHER.[^n]

- [ ] BUY MILK <!-- a note -->
  1. OPEN <https://x.org>

| NAME | GOOD \\| BAD |
|---|---|
| DOG | `code` |

```python
print("hello")
```

    indented code

<details><summary>MORE</summary>

[the manual]: http://x.org
[^n]: A NOTE.
"""
    )


@pytest.mark.parametrize("text", ["!!! note\n    WORD\n", "> WORD <!-- a\n>   b -->\n", "- WORD $$a\n    b$$\n"])
def test_markdown_keeps_the_indentation_of_what_it_copies(text):
    assert translated("a.md", text.replace("WORD", "word")) == text


def test_emphasis_works_without_spaces():
    words = {"a red car": "一辆红车", "red": "红", "Note: hot": "注意：很热", "Note:": "注意："}
    output = translated("a.md", "a _red_ car\n\n**Note:** hot", looking_up(words))
    assert output == "一辆*红*车\n\n<strong>注意：</strong>很热"


def test_subtitles_keep_numbers_times_and_styling_and_join_their_lines():
    asked = []
    output = translated("a.srt", SUBRIP, lambda texts: asked.extend(texts) or upper(texts))
    assert asked[:3] == [
        "i do not think that he will come to the party with us tonight.",
        "where are you",
        "i am at home.",
    ]
    spaced = output.replace("\n10\n", "\n\n10\n")  # pysubs2 needs the empty line that this file lacks
    assert [event.text for event in pysubs2.SSAFile.from_string(spaced, keep_html_tags=True)] == [
        r"{\an8}<i>I DO NOT THINK THAT HE WILL COME\NTO THE PARTY WITH US TONIGHT.</i>",
        r'- WHERE ARE YOU\N- I AM <font color="red">AT HOME</font>.',
        "",
    ]
    assert re.findall(r"^\d.*", output, re.M) == re.findall(r"^\d.*", SUBRIP, re.M)
    assert translated("a.vtt", WEBVTT) == WEBVTT.replace("cats &amp; dogs are\nfriends", "CATS &amp; DOGS ARE FRIENDS")


def subrip(*cues):
    return "".join(f"{n}\n00:00:0{n},000 --> 00:00:0{n},900\n{cue}\n\n" for n, cue in enumerate(cues, 1))


@pytest.mark.parametrize(
    ("cues", "translation", "expected"),
    [
        (
            ["Please do not sign", "the old contract."],
            "Bitte den Vertrag nicht signieren.",
            "Bitte den Vertrag|nicht signieren.",
        ),
        (["<i>Ich habe den</i>", "<i>Hund gesehen.</i>"], "I saw the dog.", "<i>I saw</i>|<i>the dog.</i>"),
        (["我不认为他今天晚上真的还会", "来参加我们的聚会。"], "He will not come.", "He will not|come."),
        (["It is a matter", "of course."], "Klar.", "Klar.|Klar."),
    ],
)
def test_a_sentence_over_several_cues_is_translated_whole(cues, translation, expected):
    asked = []
    output = translated("a.srt", subrip(*cues), lambda texts: asked.extend(texts) or [translation])
    assert output == subrip(*expected.split("|")) and len(asked) == 1
    assert translated("a.srt", subrip(*cues), list) == subrip(*cues)


@pytest.mark.parametrize(
    "cues",
    [
        ["Thank you very much", "See you tomorrow."],
        ["so this is the thing", "that we made", "and it works"],
        ["I was going to say", "- no, you were not."],
        ["<v Tom>I was going to say", "<v Ann>nothing at all."],
        ["我昨天在车站等了你很久很久", "你去哪里了？"],
    ],
)
def test_cues_are_not_joined_without_evidence(cues):
    asked = []
    translated("a.vtt", subrip(*cues), lambda texts: asked.extend(texts) or texts)
    assert len(asked) == len(cues)


def test_json_changes_only_its_string_values():
    expected = '{"hello": "HI {name}, %d NEW\\nTHANKS",\n\t"n": 1.50, "l": ["OPEN \\"IT\\"", null, {"a b" : "CAFÉ"}]}'
    assert translated("a.json", JSON) == expected
    choice = '"{n, plural, one {# file} other {# files of {name}}} left"'
    assert translated("a.json", choice) == '"{n, plural, one {# FILE} other {# FILES OF {name}}} LEFT"'


@pytest.mark.parametrize(
    "placeholder", ["%s", "%1$s", "%-5.2f", "%lld", "{}", "{0:>3}", "{{a}}", "${a}", "%{a}", "$t(a)"]
)
def test_placeholder_is_never_shown_to_the_translator(placeholder):
    translate = looking_up({"50% of <1/> done": "<1/> zu 50% fertig"})
    assert translated("a.json", f'"50% of {placeholder} done"', translate) == f'"{placeholder} zu 50% fertig"'


def test_values_that_only_a_program_reads_are_kept():
    values = json.dumps(["3f2b8c1e-9a4d-4e1b-8f00-abcdef123456", "saveButton", "en-US", "YYYY-MM-DD"])
    assert translated("a.json", values, looking_up({})) == values


def test_po_gets_its_empty_translations_filled_and_marked():
    output = translated("a.po", PO)
    opened, done, plural, old = catalog = polib.pofile(output)
    assert (opened.msgstr, opened.flags) == ("CANNOT OPEN %(name)s.\n", ["fuzzy", "python-format"])
    assert (opened.msgctxt, opened.occurrences) == ("menu", [("a.py", "1")])
    assert (done.msgstr, done.fuzzy, old.msgstr) == ("Fertig", False, "")
    assert plural.msgstr_plural == {0: "ONE FILE", 1: "%d FILES"} and plural.fuzzy
    assert catalog.metadata["Content-Type"].endswith("UTF-8")
    assert translated("b.po", output, looking_up({})) == output
    chinese = polib.pofile(translated("a.po", PO.replace("nplurals=2", "nplurals=1")))
    assert chinese[2].msgstr_plural == {0: "%d FILES"}


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("top", ["", "\ufeffMy table\r\n\r\n"])
def test_csv_gets_a_new_column_and_keeps_its_spelling(delimiter, top):
    rows = ["id¦ Text ¦n", '007¦"a, b;\r\n""c"""¦1.50', "", "2¦=sum(a)", "3¦-5¦¦"]
    added = ["id¦ Text ¦n¦Text_de", rows[1] + '¦"A, B;\r\n""C"""', "", "2¦=sum(a)¦¦'=SUM(A)", "3¦-5¦¦-5"]
    source, expected = (top + "\r\n".join(lines).replace("¦", delimiter) for lines in (rows, added))
    assert translated("a.csv", source, column="text", direction=EN_DE) == expected


def test_rows_and_the_lines_of_a_cell_are_never_run_together():
    translate = looking_up({"red shirt": "A", "machine washable": "B"})
    assert translated("a.csv", '"red shirt\r\nmachine washable"', translate, column="1").endswith(',"A\r\nB"')
    asked = []

    def stream(lines):
        asked.extend(lines)
        return iter(upper(asked))

    assert list(files.translate_lines(["a\r", "b"], stream, Path("a.tsv"))) == ["A\r", "B\n"]
    assert asked == ["a", "", "b", ""]


def test_column_by_number_needs_no_header():
    assert translated("a.tsv", '1\t"hi" there\n2\tdog\n', column="2") == (
        '1\t"hi" there\t"""HI"" THERE"\n2\tdog\tDOG\n'
    )


def test_csv_is_translated_in_batches():
    sizes = []
    table = "text\n" + "".join(f"row {number}\n" for number in range(4500))
    output = translated("a.csv", table, lambda texts: sizes.append(len(texts)) or upper(texts), column="text")
    assert max(sizes) <= 2000 and list(csv.reader(output.splitlines()))[-1] == ["row 4499", "ROW 4499"]


@pytest.mark.parametrize(
    ("name", "text", "column", "message"),
    [
        ("a.json", '{"a": }', None, "a.json is not valid JSON"),
        ("a.po", "hello\n", None, "a.po is not a valid PO file"),
        ("a.srt", "hello\n", None, "a.srt has no line of times"),
        ("a.md", "x" * 101, None, "a.md is larger than"),
        ("a.md", "a", "text", "--column is for"),
        ("a.csv", "id;text\n1;a\n", None, r"give --column .*\(id, text\)"),
        ("a.csv", "id,text\n1,a\n", "words", "no column 'words'"),
        ("a.csv", "id,text\n1,a, b\n", "text", "line 2 has 3 cells"),
        ("a.csv", 'id,text\n1,"a\n2,b\n', "text", "line 2 cannot be read"),
        ("a.csv", "text,text\n1,a\n", "text", "Several columns"),
        ("a.csv", "", "text", "has no rows"),
        ("a.docx", "hello", None, "a.docx is damaged"),
        ("a.xlsx", "hello", "text", "a.xlsx is damaged"),
        ("a.PDF", "%PDF-", None, r"is a \.pdf file.*\.docx"),
        ("a.json.gz", "", None, "unpack it, and translate a.json"),
        ("a.yaml", "a: b", None, r"is a \.yaml file"),
    ],
)
def test_refusal_names_the_cause_and_writes_nothing(monkeypatch, name, text, column, message):
    monkeypatch.setattr(files, "TEXT_BYTES", 100)
    with pytest.raises(UserError, match=message):
        translated(name, text, column=column)
    assert [path.name for path in Path().iterdir()] == [name]


def test_command_translates_a_document_with_a_real_model(command):
    Path("a.html").write_text("<!DOCTYPE html>\n<p>Der <b>Hund</b> schläft im Garten.</p>\n", encoding="utf-8")
    output, _ = command("translate", "--direction", "de-en", "--input", "a.html", "--exact")
    assert re.fullmatch(r"<!DOCTYPE html>\n<p>The <b>dog</b> .*garden\.</p>\n", output)
    assert "--output" in command("translate", "--direction", "de-en", "--input", "a.docx", fails=True)
    assert "--input" in command("translate", "--direction", "de-en", "--column", "a", fails=True)


def test_command_keeps_the_line_ends_of_plain_text_and_names_a_binary_file(command):
    Path("a.txt").write_bytes(b"1\r\n\r\n2\n3\r\n")
    command("translate", "--direction", "de-en", "--input", "a.txt", "--output", "b.txt", "--exact")
    assert Path("b.txt").read_bytes() == Path("a.txt").read_bytes()
    Path("a.db").write_bytes(b"SQLite format 3\0" + bytes(range(256)) + bytes(500))
    error = command("translate", "--direction", "de-en", "--input", "a.db", "--exact", fails=True)
    assert "a.db is a binary .db file" in error
