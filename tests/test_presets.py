"""The tutorials' recipes, at the tiny size."""

import json
from pathlib import Path

import pandas as pd
import pytest
import transformers
from helpers import toy_pairs, write_table

from mt import Translator
from mt.data.tokenizers import words
from mt.training.planning import fit_recipe
from mt.training.presets import with_recipe
from mt.training.recipe import Recipe, options_of

QUICK = ["--size", "tiny", "--data", "pairs.tsv"]


def recipe(name):
    return fit_recipe(options_of(Recipe, with_recipe({"recipe": name})), [400_000], "cpu")


@pytest.fixture
def bert(monkeypatch):
    """A tokenizer that is laid out as Chinese BERT's, in a folder."""
    text = " ".join(side for pair in toy_pairs("zh-en", 200) for side in pair).lower()
    pieces = [
        "[PAD]",
        "[unused1]",
        "[unused2]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *"'.,?i，",
        "##s",
        "don",
        "t",
        "see",
    ]
    pieces += sorted({word.rstrip(".") for word in text.split() if word.isascii()} - {"sees"})
    pieces += sorted({character for character in text if not character.isascii()})
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    transformers.BertTokenizer(vocabulary, do_lower_case=False).save_pretrained("bert")
    monkeypatch.setattr(words, "BERT", "bert")


def test_noam_schedule_counts_batches():
    annotated = recipe("annotated")
    for batches in (10, 3000, 7000):
        expected = 512**-0.5 * min(batches**-0.5, batches * 3000**-1.5)
        assert annotated.learning_rate_at(0.5, batches // 10) == pytest.approx(expected)
    assert (annotated.architecture.decoder_layers, annotated.epochs, annotated.max_minutes) == (6, 8, None)


def test_options_overrule_a_recipe():
    given = options_of(Recipe, with_recipe({"recipe": "bert-vocab", "batch_tokens": 500, "dropout": 0.3}))
    fitted = fit_recipe(given, [400_000], "cpu")
    assert (fitted.batch_tokens, fitted.batch_sentences, fitted.dropout, fitted.norm) == (500, None, 0.3, "post")


def test_rate_falls_tenfold_on_a_plateau():
    losses = [5, 4, 4, 4, 4, 4, 3, 3, 3, 3, 3]
    rates = [recipe("bert-vocab").learning_rate_at(0.5, 0, losses[:count]) for count in (0, 5, 6, 10, 11)]
    assert rates == pytest.approx([1e-4, 1e-4, 1e-5, 1e-5, 1e-6])


def test_annotated_has_word_vocabularies_and_keeps_each_epoch(command):
    pytest.importorskip("spacy")
    write_table(Path("pairs.tsv"), "de-en", [*toy_pairs("de-en", 700), ("Ein Zebra.", "A zebra.")])
    train = ["train", "--direction", "de-en", "--recipe", "annotated", *QUICK]
    command(*train, "--epochs", 2, "--validate-every", 3)
    assert "already finished" in command(*train[:5], "--resume", "--output", "runs/de-en")[1]
    assert "began with recipe" in command(
        *train[:3], "--recipe", "default", "--resume", "--output", "runs/de-en", fails=True
    )
    vocabularies = json.loads(Path("runs/de-en/words.json").read_bytes())
    assert {"Katze", "."} < set(vocabularies["de"]) and not {"cat", "Zebra"} & set(vocabularies["de"])
    metrics = pd.read_csv("runs/de-en/metrics.csv")
    assert metrics.step.tolist() == [2, 3, 4] and (metrics.valid_smoothed_kl < metrics.valid_loss).all()
    assert Translator.load("de-en", "runs/de-en/epoch-1").translate(["Die Katze"], beam_size=1)[0]
    assert "one way" in command(*train, "--both-directions", fails=True)
    assert "from scratch" in command(*train[:5], "--init", "bundled", fails=True)
    export = ["export", "--direction", "de-en", "--model", "runs/de-en", "--format", "transformers", "--output", "out"]
    assert "cannot be exported" in command(*export, fails=True)


def test_bert_vocab_learns_both_directions_and_restores_case_and_spacing(command, bert):
    pairs = toy_pairs("zh-en", 420)
    write_table(Path("pairs.tsv"), "zh-en", pairs[:400])
    command(
        "train",
        "--direction",
        "zh-en",
        "--recipe",
        "bert-vocab",
        *QUICK,
        "--both-directions",
        "--epochs",
        20,
        "--learning-rate",
        1e-3,
    )
    for direction, (sources, targets) in (
        ("zh-en", zip(*pairs[400:], strict=True)),
        ("en-zh", list(zip(*pairs[400:], strict=True))[::-1]),
    ):
        assert sum(map(str.__eq__, Translator.load(direction, "runs/zh-en").translate(sources), targets)) >= 15


@pytest.mark.parametrize("text", ["I don't see, the cat sees. The dog?", "红猫，大狗。"])
def test_word_pieces_give_back_ordinary_text(bert, text):
    side = words.WordPieces.fetch(["zh", "en"]).side("en")
    assert side.decode(side.encode([text])[0][:-1]) == text


def test_words_are_joined_as_people_write_them():
    spaced = """A man 's t - shirt ( red ) says " hi " , does n't it ?"""
    assert words.join_words(spaced.split()) == """A man's t-shirt (red) says "hi", doesn't it?"""


def test_unreachable_tokenizer_is_one_line(command):
    write_table(Path("pairs.tsv"), "zh-en", toy_pairs("zh-en", 30))
    assert "Cannot fetch" in command("train", "--direction", "zh-en", "--recipe", "bert-vocab", *QUICK, fails=True)
