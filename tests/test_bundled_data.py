"""The recipes of the bundled models, and the pairs that scripts/ makes for them."""

import gzip
import re
import tomllib
from pathlib import Path

import packing
import pytest
import train_bundled
from bundled_sources import make_sources
from dated_pairs import dated
from helpers import toy_pairs, write_table
from made_pairs import Maker
from word_lists import from_cedict, from_ding

import mt
from mt import Translator
from mt.cli import _parser
from mt.data.fingerprints import contains, fingerprints, load_seen
from mt.languages import Direction
from mt.training.checkpoint import load_checkpoint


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


def test_ding_gives_each_word_in_use_its_best_translation():
    Path("ding").write_text(
        "# Version :: devel 2023-01-30\n"
        "Kater {m} [ugs.] :: hangover\n"
        "Katze {f}; Mieze {f} (Kindersprache) | Katzen {pl} :: feline [zool.]; cat | felines; cats\n"
        "etw. finden {vt} :: to find sth.\n"
        "Blaßstirnschwärzling {m} :: pale-fronted nigrita\n",
        encoding="utf-8",
    )
    lists = from_ding(Path("ding"), [("Die Katze schläft.", "The cat sleeps.")], ["Mieze finden", "find a hangover"])
    assert lists.both_ways == [("Katze", "cat"), ("finden", "find")]
    assert lists.into_english == [("Mieze", "feline")] and lists.from_english == [("Kater", "hangover")]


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


@pytest.mark.parametrize("path", sorted(train_bundled.RECIPES.glob("*.toml")), ids=lambda path: path.stem)
def test_recipe_has_terms_and_weights_for_every_stage(path):
    recipe = tomllib.loads(path.read_text("utf-8"))
    for stage in recipe["stages"]:
        assert _parser("train").parse_args(["--direction", path.stem, *stage["options"].split()]).max_minutes
    for source in recipe["sources"].values():
        assert source["terms"] and [len(both) for both in source["weights"]] == [2] * len(recipe["stages"])


def test_recipe_runs_from_corpora_to_a_packed_model():
    direction, corpora, work = Direction("de", "en"), Path("corpora"), Path("work")
    pairs = [*toy_pairs("de-en", 140), ("Ich kam gestern.", "I came yesterday."), ("Hallo Okafor!", "Hi Okafor!")]
    for index, name in enumerate(["valid.tsv", "test-tatoeba.tsv", "test-ntrex.tsv"]):
        write_table(corpora / "de-en" / name, "de-en", pairs[4 * index : 4 * index + 4])
    (corpora / "multi30k").mkdir()
    for side, language in enumerate(direction):
        (corpora / f"multi30k/test_2016_flickr.{language}").write_text(pairs[0][side] + "\n", encoding="utf-8")
    table = write_table(Path("all.tsv"), "de-en", pairs)
    (corpora / "de-en/train").mkdir()
    (corpora / "de-en/train/tatoeba.tsv.gz").write_bytes(gzip.compress(table.read_bytes()))
    recipe = {
        "good_for": "Toys.",
        "encoder": "",
        "last_stage_share": 0.5,
        "stages": [{"options": "--layers 1 1 --width 16 --max-steps 3"}, {"options": "--max-steps 2"}],
        "sources": {
            "tatoeba": {"weights": [[1, 1], [1, 1]], "terms": "Terms of tatoeba"},
            "ding": {"weights": [[0, 0], [2, 1]], "terms": "Terms of ding"},
        },
    }
    work.mkdir()
    Path("ding").write_text(
        "Katze {f} :: cat\nKuh {f} :: cow\nZiege {f} :: horse\nEnte {f} :: fish\n", encoding="utf-8"
    )
    make_sources(direction, corpora, work / "made", [], Path("ding"))
    stages = train_bundled.train(direction, recipe, corpora, work, [])
    assert train_bundled.train(direction, recipe, corpora, work, []) == stages
    assert len(Translator.load("de-en", stages[0]).model.info.data) == 1
    train_bundled.pack(direction, recipe, corpora, stages, Path("packed"))

    card = Path("packed/README.md").read_text("utf-8")
    assert "took 3 and 2 steps" in card and "| 2, reverse 1 | Terms of ding |" in card and card.count("| en-de |") == 3
    assert not contains(load_seen(Path("packed")), fingerprints([english for _, english in pairs[:12]], "en")).any()
    name = "encoder_norm.weight"  # not a matrix, so it is stored exactly
    first = Translator.load("de-en", stages[0]).model.transformer.get_parameter(name)
    last = load_checkpoint(stages[1])[1][f"model/{name}"]
    packed = Translator.load("de-en", "packed").model.transformer.get_parameter(name)
    assert (packed - (first + last) / 2).abs().max() < 0.01 * (first - last).abs().max()
    assert Translator.load("en-de", "packed").model.info.is_default


def test_only_usually_translated_words_are_forbidden_in_chinese():
    pairs = [(chinese + " sudo", english + " sudo") for chinese, english in toy_pairs("zh-en", 300)]
    pairs += [(f"猫看见了{number}只 dog。", f"The cat sees {number} of the dog.") for number in range(5)]
    options = {"width": 16, "layers": (1, 1), "max_steps": 1, "both_directions": True}
    base = mt.train("zh-en", data=write_table(Path("a.tsv"), "zh-en", pairs), **options)
    stage = mt.train("zh-en", init=base, data="a.tsv", max_steps=1, both_directions=True, max_forgetting=100)
    model = Translator.load("zh-en", stage).model
    words = [model.tokenizer.vocabulary.index(piece) for piece in ("▁dog", "▁sudo")]
    assert model.transformer.output_mask[:, words].all()
    packing.forbid_untranslated_words(model, stage)
    assert model.transformer.output_mask[:, words].tolist() == [[True, True], [False, True]]
