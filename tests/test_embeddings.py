"""`--embeddings` and `--transfer`, with a tiny encoder in which each toy word lies beside its translation."""

from pathlib import Path

import pytest
import torch
from helpers import WORDS, toy_pairs, write_table
from transformers import BertConfig, BertModel, BertTokenizer

import mt
from mt.data.fingerprints import contains, fingerprints, load_seen
from mt.storage.folder import load_model
from mt.training.checkpoint import load_checkpoint

ENGLISH, FRENCH = (" ".join(WORDS[language]).split() for language in ("en", "fr"))
OPTIONS = {"data": "pairs.tsv", "output": "run", "width": 16, "vocab_size": 500, "layers": (1, 1)}


@pytest.fixture
def encoder():
    write_table(Path("pairs.tsv"), "fr-en", toy_pairs("fr-en", 200))
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "##s", *ENGLISH, *FRENCH]
    model = BertModel(
        BertConfig(
            vocab_size=len(tokens), hidden_size=24, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8
        )
    )
    table = model.get_input_embeddings().weight.data
    table[-len(FRENCH) :] = table[7 : 7 + len(ENGLISH)] + 0.002 * torch.randn(len(FRENCH), 24)
    model.save_pretrained("encoder")
    BertTokenizer({token: index for index, token in enumerate(tokens)}, do_lower_case=False).save_pretrained("encoder")
    return Path("encoder")


def test_words_start_beside_their_translations_and_resuming_needs_no_encoder(encoder):
    run = mt.train("fr-en", embeddings=str(encoder), max_steps=2, **OPTIONS)
    model = load_model(run, torch.device("cpu"))
    english, french = (
        model.transformer.embeddings[0][[model.tokenizer.vocabulary.index(f"▁{word}") for word in words]]
        for words in (ENGLISH, FRENCH)
    )
    assert (english @ french.T).argmax(1).tolist() == list(range(len(ENGLISH)))
    assert "pretrained encoder `encoder`" in (run / "README.md").read_text("utf-8")

    start = load_checkpoint(run)[1]["pretrained/0"]
    encoder.rename("gone")
    mt.train("fr-en", output=run, resume=True, max_steps=4)
    position, tensors = load_checkpoint(run)
    assert position.step == 4 and torch.equal(tensors["pretrained/0"], start)


def test_missing_encoder_is_named_and_leaves_no_run(encoder):
    with pytest.raises(mt.UserError, match="nobody/nothing"):
        mt.train("fr-en", embeddings="nobody/nothing", max_steps=2, **OPTIONS)
    assert not Path("run").exists()


@pytest.mark.parametrize("has_encoder", [False, True])
def test_transfer_keeps_the_layers_and_gives_new_words_their_translations_places(encoder, has_encoder):
    chinese = write_table(Path("chinese.tsv"), "zh-en", toy_pairs("zh-en", 200))
    first = mt.train("zh-en", embeddings=encoder, max_steps=2, **OPTIONS | {"data": chinese, "output": "first"})
    options = {"transfer": first, "embeddings": encoder if has_encoder else None, "learning_rate": 1e-9}
    run = mt.train("fr-en", data="pairs.tsv", output="run", vocab_size=500, max_steps=1, **options)
    parent, child = (load_model(folder, torch.device("cpu")) for folder in (first, run))
    assert child.info.config.architecture == parent.info.config.architecture
    for name, weight in parent.transformer.decoder.state_dict().items():
        assert torch.allclose(child.transformer.decoder.state_dict()[name], weight, atol=1e-6)

    def rows(model, words):
        return model.transformer.embeddings[0][[model.tokenizer.vocabulary.index(f"▁{word}") for word in words]]

    assert torch.allclose(rows(child, ENGLISH), rows(parent, ENGLISH), atol=1e-6)
    nearest = torch.cdist(rows(child, FRENCH), rows(parent, ENGLISH)).argmin(1)
    assert (nearest.tolist() == list(range(len(ENGLISH)))) == has_encoder
    assert "layers started from the model `first`" in (run / "README.md").read_text("utf-8")
    assert contains(load_seen(run), fingerprints([text for text, _ in toy_pairs("zh-en", 200)], "zh")).sum() == 160
    first.rename("gone")
    mt.train("fr-en", output=run, resume=True, max_steps=2)
    assert "layers started from the model `first`" in (run / "README.md").read_text("utf-8")


def test_transfer_from_a_bundled_pair_keeps_its_notice(encoder):
    Path("zh-en").mkdir()  # a folder of the same name is not meant
    run = mt.train("fr-en", data="pairs.tsv", output="run", max_steps=1, transfer="zh-en")
    mt.train("fr-en", output=run, resume=True, max_steps=2)
    assert "non-commercial" in (run / "README.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transfer": "fr-en"}, "no folder fr-en: .* de-en"),
        ({"transfer": "zh-en", "width": 16}, "leave out --width"),
        ({"transfer": "zh-en", "init": "bundled"}, "leave out --transfer"),
        ({"transfer": "zh-en", "recipe": "annotated"}, "leave out --recipe or --transfer"),
    ],
)
def test_transfer_refuses_what_it_cannot_do(encoder, options, message):
    with pytest.raises(mt.UserError, match=message):
        mt.train("fr-en", data="pairs.tsv", output="run", max_steps=1, **options)
    assert not Path("run").exists()


def test_fine_tuning_decays_the_embeddings_towards_the_bases(encoder):
    base = mt.train("fr-en", max_steps=2, **OPTIONS)
    run = mt.train("fr-en", init=base, data="pairs.tsv", output="tuned", max_steps=2)
    table = load_model(base, torch.device("cpu")).transformer.embeddings[0]
    assert torch.equal(load_checkpoint(run)[1]["pretrained/0"], table)
