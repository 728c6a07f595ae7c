"""Models that run through transformers' `generate`: tiny random ones, with each family's real tokenizer class."""

import io
import json
import pickle
from pathlib import Path

import huggingface_hub
import pytest
import sentencepiece
import torch
import transformers
from helpers import toy_pairs

from mt import Translator, UserError
from mt.demo.model_registry import ModelRegistry
from mt.languages import Direction
from mt.storage.pretrained import read_languages

SOURCES = ["The red cat sees the old dog.", "The cow.", "The big bird wants the fish."]
LETTERS = sorted(set("".join(SOURCES) + "▁:translate English to German French") - {" "})
T5_TASKS = {"summarization": {}, "translation_en_to_de": {"prefix": "translate English to German: "}}


def unigram(special, more=()):
    return [(piece, -1.0) for piece in [*special, *LETTERS, *more]]


def m2m100_tokenizer(folder):
    model, texts = io.BytesIO(), [text for pair in toy_pairs("en-de", 50) for text in pair]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts), model_writer=model, vocab_size=40, hard_vocab_limit=False, minloglevel=2
    )
    (folder / "pieces.model").write_bytes(model.getvalue())
    pieces = ["<s>", "<pad>", "</s>", "<unk>", *LETTERS]
    (folder / "vocab.json").write_text(json.dumps({piece: index for index, piece in enumerate(pieces)}))
    return transformers.M2M100Tokenizer(str(folder / "vocab.json"), str(folder / "pieces.model"))


def save(family, folder=None, **options):
    """Returns the folder."""
    (folder := Path(folder or family)).mkdir()
    fairseq = ["<s>", "<pad>", "</s>", "<unk>"]
    if family in ("t5", "madlad"):
        tags = ["<2en>", "<2de>", "<2zh>", "<2zh_Hant>"] if family == "madlad" else []
        tokenizer = transformers.T5Tokenizer(vocab=unigram(["<pad>", "</s>", "<unk>"], tags), extra_ids=0)
        sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2, "decoder_start_token_id": 0}
        config = transformers.T5Config(vocab_size=len(tokenizer), tie_word_embeddings=False, **sizes, **options)
    else:
        tokenizer = {
            "m2m100": lambda: m2m100_tokenizer(folder),
            "nllb": lambda: transformers.NllbTokenizer({piece: n for n, piece in enumerate([*fairseq, *LETTERS])}),
            "mbart": lambda: transformers.MBartTokenizer(unigram(fairseq)),
            "mbart50": lambda: transformers.MBart50Tokenizer(unigram(fairseq)),
        }[family]()
        kind = transformers.MBartConfig if "mbart" in family else transformers.M2M100Config
        sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
        sizes = {f"{stack}_{name}": size for stack in ("encoder", "decoder") for name, size in sizes.items()}
        size = len(tokenizer) + len(getattr(tokenizer, "lang_token_to_id", ()))
        config = kind(vocab_size=size, d_model=16, init_std=0.5, decoder_start_token_id=2, **sizes, **options)
    tokenizer.save_pretrained(folder)
    transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    ("family", "direction", "read", "written"),
    [
        ("m2m100", "en-zh", ["__en__", "...", "</s>"], ["</s>", "__zh__"]),
        ("nllb", "de-zh", ["deu_Latn", "...", "</s>"], ["</s>", "zho_Hans"]),
        ("nllb", "ko-zh-Hant", ["kor_Hang", "...", "</s>"], ["</s>", "zho_Hant"]),
        ("nllb", "ar-ro", ["arb_Arab", "...", "</s>"], ["</s>", "ron_Latn"]),
        ("mbart50", "de-zh", ["de_DE", "...", "</s>"], ["</s>", "zh_CN"]),
        ("mbart", "en-ro", ["...", "</s>", "en_XX"], ["ro_RO"]),
        ("madlad", "en-zh-Hant", ["<2zh_Hant>", "...", "</s>"], ["<pad>"]),
    ],
)
def test_each_family_is_given_its_language_codes(monkeypatch, family, direction, read, written):
    translator = Translator.load(direction, save(family), raw=True)
    transformer, tokenizer, _ = translator.model
    calls, generate = [], transformer.generate

    def watched(ids, **options):
        calls.append((ids, generate(ids, **options)))
        return calls[-1][1]

    monkeypatch.setattr(transformer, "generate", watched)
    assert written[-1] not in translator.translate(["cat"], beam_size=2)[0][:12]
    source, output = (tokenizer.convert_ids_to_tokens(ids[0].tolist()) for ids in calls[0])
    assert "".join(source).replace("▁", "") == "".join(read).replace("...", "cat")
    assert output[: len(written)] == written
    explanation = translator.explain("cat", beam_size=1)
    assert "".join(explanation.source_pieces).endswith("cat") and explanation.decoder_labels[: len(written)] == written
    assert explanation.cross_attention.shape == (1, 2, len(explanation.output_labels), len(source))
    if family != "madlad":
        tokenizer.src_lang = next(token for token in read if "_" in token).strip("_")
        assert calls[0][0].tolist() == [tokenizer("cat").input_ids]


@pytest.mark.parametrize("beam_size", [1, 3])
def test_raw_gives_what_transformers_alone_does(beam_size):
    folder = save("t5", task_specific_params=T5_TASKS)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    inputs = tokenizer(["translate English to German: " + text for text in SOURCES], padding=True, return_tensors="pt")
    options = {"max_new_tokens": 3 * inputs.input_ids.size(1) + 10, "output_scores": True}
    theirs = model.generate(**inputs, num_beams=beam_size, return_dict_in_generate=True, **options)
    state = torch.get_rng_state()
    translator = Translator.load("en-de", folder, raw=True)
    assert torch.equal(state, torch.get_rng_state())
    outputs = translator.translate(SOURCES, beam_size)
    assert any(outputs) and outputs == tokenizer.batch_decode(theirs.sequences, skip_special_tokens=True)
    assert (translator.folder, translator.parameter_count) == (None, model.num_parameters())
    if beam_size > 1:
        score = translator.alternatives(SOURCES[0], beam_size)[0].translations[0].score
        assert score == pytest.approx(float(theirs.sequences_scores[0]), abs=1e-4)
        assert pickle.loads(pickle.dumps(translator)).translate(SOURCES[1:2]) == translator.translate(SOURCES[1:2])


def test_directions_that_a_model_lacks_and_other_kinds_of_model_are_refused(command):
    t5, nllb = save("t5", task_specific_params=T5_TASKS), save("nllb")
    assert read_languages(t5, "t5").directions() == [Direction("en", "de")]
    assert {Direction("zh", "en"), Direction("en", "ja")} < set(read_languages(nllb, "nllb").directions())
    transformers.BertConfig().save_pretrained("bert")
    transformers.T5Config().save_pretrained("no-tokenizer")
    for direction, model, message in [
        ("de-en", t5, "translates en-de, not de-en"),
        ("en-xx", nllb, "does not translate en-xx"),
        ("en-de", save("mbart50", "mbart-large-50-many-to-one-mmt"), "does not translate en-de"),
        ("en-de", save("t5", "summaries", task_specific_params={"summarization": {}}), "not for translation"),
        ("en-de", "bert", "not a text encoder-decoder"),
        ("en-de", "no-tokenizer", "it has no tokenizer"),
    ]:
        with pytest.raises(UserError, match=message):
            Translator.load(direction, model)
    export = ["export", "--direction", "en-de", "--model", t5, "--format", "ctranslate2", "--output", "out"]
    assert "can only translate and be scored" in command(*export, fails=True)
    (t5 / "model.safetensors").write_bytes(b"rubbish")
    with pytest.raises(UserError, match="not a whole transformers model"):
        Translator.load("en-de", t5)


def test_hub_name_fetches_weights_only_for_a_direction_that_the_model_has(monkeypatch, command):
    folder, fetched = save("t5", task_specific_params=T5_TASKS), []
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda _, file: folder / file)
    monkeypatch.setattr(
        huggingface_hub, "snapshot_download", lambda _, allow_patterns, **__: fetched.extend(allow_patterns) or folder
    )
    Path("in.txt").write_text("The cow.\n\n42\n")
    arguments = ["translate", "--model", "somebody/t5", "--input", "in.txt", "--beam-size", 1, "--direction"]
    assert "somebody/t5 translates en-de" in command(*arguments, "de-en", fails=True)
    assert "model*.safetensors" not in fetched
    command(*arguments, "en-de", "--output", "out.txt")
    assert Path("out.txt").read_text("utf-8").splitlines()[1:] == ["", "42"]
    assert "model*.safetensors" in fetched and "pytorch_model*.bin" not in fetched


@pytest.mark.parametrize("public", [False, True])
def test_the_page_offers_its_directions_from_one_copy_of_the_weights(public):
    registry = ModelRegistry([str(save("nllb"))], public, "cpu")
    french, german = (registry.api_default(Direction(language, "en")) for language in ("fr", "de"))
    assert french.name == german.name == "nllb"
    assert french.translator.model.transformer is german.translator.model.transformer
    assert french.translator.model.steering != german.translator.model.steering
