"""The pairs that scripts/ makes for the bundled models."""

import re
from pathlib import Path

from dated_pairs import dated
from helpers import toy_pairs
from made_pairs import Maker
from word_lists import from_cedict, from_cooccurrence

from mt.languages import Direction


def test_dictionary_gives_the_gloss_that_the_corpus_bears_out():
    Path("cedict").write_text(
        "# A comment\n"
        "貓 猫 [mao1] /modem (slang)/cat/CL:隻|只[zhi1]/\n"
        "貓咪 猫咪 [mao1 mi1] /cat/\n"
        "看見 看见 [kan4 jian4] /to see; to catch sight of/to spot/\n"
        "見 见 [jian4] /surname Jian/to meet/\n"
        "飛機 飞机 [fei1 ji1] /airplane/\n",
        encoding="utf-8",
    )
    pairs = [("猫看见", "The cat can see")] * 3 + [("猫咪", "A kitty")] + [("别的", "Other things")] * 30
    lists = from_cedict(Path("cedict"), pairs)
    assert lists.both_ways == [("看见", "see"), ("猫", "cat")]
    assert lists.into_english == [("猫咪", "cat"), ("飞机", "airplane")]
    assert lists.from_english == [("看见", "spot")]


def test_companions_are_each_others_translations():
    found = dict(from_cooccurrence(toy_pairs("de-en", 300)))
    assert {"Katze": "cat", "rote": "red", "beißt": "bites", "Kuh": "cow"}.items() <= found.items()


def test_made_pairs_change_both_sides_alike():
    pairs = [
        ("汤姆有25本书。", "Tom has 25 books."),
        ("我见了Okafor。", "I met Okafor."),
        ("3月来。", "Come in March."),
    ]
    maker = Maker(Direction("zh", "en"), pairs)
    copies, phrases = maker.copies(), maker.phrases()
    assert maker.names == ["Okafor"] and len(copies) == 5 and not set(copies) & set(pairs)
    assert {("早上好", "Good morning"), ("早上好。", "Good morning.")} <= set(phrases)
    for chinese, english in copies + phrases:
        assert "NAME" not in english and all(part in english for part in re.findall(r"[A-Za-z]+|\d\d", chinese))


def test_a_date_or_time_stands_where_the_day_stood():
    pairs = [
        ("我昨天来了。", "I came yesterday."),
        ("等到明天。", "Wait until tomorrow."),
        ("今天是周一。", "Today is Monday."),
    ]
    made = dated(pairs, "zh")
    assert len(set(made)) > 1000
    for chinese, english in made:
        assert re.fullmatch("我[^天]+来了。", chinese) and re.fullmatch(r"I came (on|in|at) .*[^.]\.", english)
        assert set(re.findall(r"[\d:]+", english)) <= set(re.findall(r"[\d:]+", chinese))
