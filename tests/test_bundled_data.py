"""The recipes of the bundled models, and the pairs that scripts/ makes for them."""

import gzip
import re
import tomllib
from pathlib import Path

import pytest
import teachers
import torch
import train_bundled
from bundled_sources import make_sources
from dated_pairs import dated
from helpers import toy_pairs, write_table
from made_pairs import Maker
from transformers import T5Config, T5ForConditionalGeneration
from word_lists import from_cedict, from_ding

from mt import Translator
from mt.cli import _parser
from mt.data.fingerprints import contains, fingerprints, load_seen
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
        assert _parser("train").parse_args(["--direction", path.stem, *stage["options"].split()]).batch_tokens
    for source in recipe["sources"].values():
        assert source["terms"] and [len(both) for both in source["weights"]] == [2] * len(recipe["stages"])


def test_recipe_runs_from_corpora_to_a_packed_model(monkeypatch):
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
        "credits": "",
        "last_stage_share": 0.5,
        "stages": [
            {"options": "--layers 1 1 --width 16 --max-steps 3"},
            {"options": "--max-steps 2 --max-forgetting 100"},
            {"options": "--max-steps 1 --max-forgetting 100"},
        ],
        "sources": {
            "tatoeba": {"weights": [[1, 1], [1, 1], [1, 1]], "terms": "Terms of Tatoeba"},
            "ding": {"weights": [[1, 1], [2, 1], [1, 1]], "terms": "Terms of ding"},
            "taught": {"weights": [[0, 0], [3, 0], [1, 0]], "terms": "Taught", "teacher": "stage-1", "sentences": 2},
        },
    }
    english = ["Storms closed the harbour.", "Nobody expected the vote.", "Prices rose in spring."]
    (corpora / "monolingual").mkdir()
    text = "\n".join(["Too short.", pairs[20][1], english[0], english[0].upper(), *english[1:]])
    (corpora / "monolingual/news.en.gz").write_bytes(gzip.compress(text.encode()))

    def teacher(sentences, language, folder, device):
        assert Path(folder) == work / "stage-1" and len(by_our_model(sentences, language, folder, device)) == 2
        return ["Stürme schlossen den Hafen.", "Niemand erwartete die Wahl."]

    by_our_model = teachers.by_our_model
    monkeypatch.setattr(teachers, "by_our_model", teacher)
    work.mkdir()
    Path("ding").write_text(
        "Katze {f} :: cat\nKuh {f} :: cow\nZiege {f} :: horse\nEnte {f} :: fish\n", encoding="utf-8"
    )
    make_sources(direction, corpora, work / "made", [], Path("ding"))
    stages = train_bundled.train(direction, recipe, corpora, work, [])
    assert train_bundled.train(direction, recipe, corpora, work, []) == stages
    train_bundled.pack(direction, recipe, corpora, stages, Path("packed"))

    card = Path("packed/README.md").read_text("utf-8")
    assert "took 3, 2 and 1 steps" in card and "| taught | 2 | 3, reverse 0 |" in card
    assert "| 2, reverse 1 | Terms of ding |" in card and card.count("| en-de |") == 3
    assert not contains(load_seen(Path("packed")), fingerprints([english for _, english in pairs[:12]], "en")).any()
    assert contains(load_seen(Path("packed")), fingerprints(english, "en")).tolist() == [True, True, False]
    assert Translator.load("en-de", "packed").model.info.is_default


def test_teachers_loops_and_lost_clauses_are_left_out():
    good = [("Der Hund schläft im Garten.", "The dog sleeps in the garden.")] * 3
    bad = [("Ja, " * 20, "Yes, of course."), ("Er kam.", "He came, saw everything, and left again."), ("", "Oh")]
    assert teachers.plausible(good + bad) == good


def test_search_for_t5_writes_what_generate_does():
    config = T5Config(vocab_size=6, d_model=16, d_kv=4, d_ff=16, num_layers=1, num_heads=2, decoder_start_token_id=0)
    model = T5ForConditionalGeneration(config).eval()
    lengths = torch.randint(1, 8, (32, 1))
    source = torch.randint(2, 6, (32, 8)) * (torch.arange(8) < lengths) + (torch.arange(8) == lengths)
    optimiser = torch.optim.Adam(model.parameters(), 0.03)
    for _ in range(40):  # towards copying, so that outputs end at different steps
        optimiser.zero_grad()
        model(source, source != 0, labels=source.masked_fill(source == 0, -100)).loss.backward()
        optimiser.step()
    rows = model.generate(source, attention_mask=source != 0, max_new_tokens=16).tolist()
    expected = [row[1 : row.index(1)] if 1 in row else [] for row in rows]
    assert teachers.greedy_search(model, source) == expected and len(set(map(len, expected))) > 2
