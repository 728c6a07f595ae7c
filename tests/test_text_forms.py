"""The form in which a model is given a sentence, and the mending of what it writes."""

import pytest
from text_helpers import pretend


@pytest.mark.parametrize(
    ("direction", "text", "given"),
    [
        ("zh-en", "我們有３本書。", "我们有3本书。"),
        ("en-zh", "I don’t like “cheap”\u00a0coffee.", 'I don\'t like "cheap" coffee.'),
        ("de-en", "Er ist mu\u0308de.", "Er ist müde."),
        ("zh-en", "零下５．５度，「冷」", "-5.5度，“冷”"),
        ("de-en", "DIE STRASSE", "Die Straße"),
        ("en-de", "Please DO NOT OPEN the UN file", "Please do not open the UN file"),
        ("de-en", "WO IST DER HUND?", "Wo ist der Hund?"),
        ("de-en", "Ich moechte fuer zwei Naechte Feuer", "Ich möchte für zwei Nächte Feuer"),
        ("de-en", "Hallo Herr Mueller, siehe fuer.txt", "Hallo Herr Mueller, siehe fuer.txt"),
        ("de-en", "Am Suezkanal", "Am Suezkanal"),
        ("en-zh", "Tom &amp; Mary aren&#39;t at the caf&eacute;.", "Tom & Mary aren't at the café."),
        ("en-de", "The UN and the EU agree.", "The UN and the EU agree."),
    ],
)
def test_model_is_given_the_ordinary_form(direction, text, given):
    assert pretend(direction, text)[1][0] == given


@pytest.mark.parametrize("text", ['Er sagt: "Geht\'s?"', "Er sagt: »Geht’s?«", "Er sagt: “Geht’s?”"])
def test_quotes_take_the_shape_that_the_model_knows(text):
    assert pretend("de-en", text, marks={"de": "’„“"})[1] == ["Er sagt: „Geht’s?“"]


def test_escaped_html_stays_escaped():
    assert pretend("en-de", "Tom &amp; Mary say a &lt; b &amp;amp; c")[0] == "[Tom &amp; Mary say a &lt; b &amp;amp; c]"


def test_a_doubled_character_is_passed_over_unless_it_is_a_word():
    assert pretend("en-zh", "Black", lambda _: ["黑黑", "黑色"])[0] == "黑色"
    assert pretend("en-zh", "Black", lambda _: ["黑黑"])[0] == "黑"
    assert pretend("en-zh", "Thanks", lambda _: ["谢谢", "多谢"])[0] == "谢谢"


@pytest.mark.parametrize(("direction", "expected"), [("en-zh", "涨5%"), ("de-en", "涨5%"), ("en-de", "涨5 %")])
def test_only_german_has_a_space_before_the_percent_sign(direction, expected):
    assert pretend(direction, "plus 5%", lambda _: ["涨5 %"])[0] == expected


def test_german_gets_its_own_quotes():
    assert pretend("en-de", "Yes", lambda _: ['Ein "gutes" ("Wort"), "ja."'])[0] == "Ein „gutes“ („Wort“), „ja.“"
    assert pretend("en-de", "Yes", lambda _: ['Ein 27" Monitor'])[0] == 'Ein 27" Monitor'


def test_output_that_has_lost_its_words_is_passed_over():
    assert pretend("en-zh", "a", lambda _: ["。", "一个"])[0] == "一个"
    assert pretend("en-de", "A *big* dog", lambda _: ["Ein * * Hund", "Ein * großer * Hund"])[0] == "Ein *großer* Hund"
    assert pretend("en-de", "A <i>b</i>", lambda _: ["Ein <i></i>", "Ein <i>B</i>"])[0] == "Ein <i>B</i>"
    assert pretend("en-de", "A _big old_ dog", lambda text: [text.upper()])[0] == "A _BIG OLD_ DOG"
    assert pretend("en-de", "So a * b * c")[0] == "[So a * b * c]"


def test_loops_are_passed_over_or_cut_unless_the_source_has_them():
    assert pretend("en-zh", "always", lambda _: ["总是，总是。", "总是。"])[0] == "总是。"
    assert pretend("zh-en", "慢慢", lambda _: ["Very slow, slow, slow, slow."])[0] == "Very slow."
    assert pretend("de-en", "Nein, nein, nein!", lambda _: ["No, no, no!"])[0] == "No, no, no!"


def test_chinese_gets_its_own_punctuation():
    assert pretend("en-zh", "Yes", lambda _: ['是的, 我 同意 ; 他说"好"\ufffd?'])[0] == "是的，我，同意；他说“好”？"
    assert pretend("en-zh", 'A "cheap" one', lambda _: ['一个"便宜的'])[0] == "一个便宜的"


def test_a_sentence_keeps_its_capital():
    assert pretend("de-en", "Hoffnung hilft.", lambda _: ["hope helps."])[0] == "Hope helps."
    assert pretend("de-en", "Hoffnung", lambda _: ["hope"])[0] == "hope"
    assert pretend("de-en", "Nimm npm dafür.", lambda _: ["npm does it."])[0] == "npm does it."


def test_simplified_chinese_gets_its_own_quotes():
    assert pretend("en-zh", 'I like "cheap" tea.', lambda _: ["我喜欢「便宜」的茶。"])[0] == "我喜欢“便宜”的茶。"
