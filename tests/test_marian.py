"""Marian models in: by folder, and by name from a mock of the hub."""

import io
import json
import shutil
from pathlib import Path

import huggingface_hub
import pytest
import sentencepiece
import torch
from helpers import CORPORA, needs_corpora, toy_pairs, translate_as_the_card_says, write_table
from transformers import MarianConfig, MarianMTModel, MarianTokenizer

from mt import Translator, UserError
from mt.demo.model_registry import OPUS_NAME, ModelRegistry
from mt.evaluation.scores import corpus_bleu
from mt.languages import Direction
from mt.storage import lookup

pytestmark = pytest.mark.filterwarnings("ignore:Recommended. pip install sacremoses")
PAIRS = toy_pairs("en-zh", 700)
SOURCES, TARGETS = map(list, zip(*PAIRS[600:], strict=True))
PREFIX = ">>cmn_Hans<<"


def write_tokenizer(folder, separate):
    """As OPUS-MT's en-zh: ids in another order than SentencePiece's, and a prefix for each language that it writes."""
    vocabularies = []
    for name, texts in zip(("source.spm", "target.spm"), zip(*PAIRS, strict=True), strict=True):
        model = io.BytesIO()
        options = {"vocab_size": 60, "hard_vocab_limit": False, "max_sentencepiece_length": 6 if name[0] == "s" else 1}
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts), model_writer=model, minloglevel=2, **options
        )
        (folder / name).write_bytes(model.getvalue())
        processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
        vocabularies.append({processor.id_to_piece(n) for n in range(3, len(processor))})
    source, target = vocabularies
    files = {"vocab.json": [">>cmn_Hant<<", PREFIX, *sorted(source if separate else source | target)]}
    files |= {"target_vocab.json": sorted(target)} if separate else {}
    for name, pieces in files.items():
        ordered = ["</s>", "<unk>", "<pad>", *pieces] if separate else ["</s>", "<unk>", *pieces, "<pad>"]
        (folder / name).write_text(json.dumps({piece: n for n, piece in enumerate(ordered)}))
    settings = {"source_lang": "eng", "target_lang": "zho", "separate_vocabs": separate}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return MarianTokenizer.from_pretrained(folder)


def small_marian(tokenizer, **options):
    torch.manual_seed(0)
    sizes = {
        f"{stack}_{name}": n
        for stack in ("encoder", "decoder")
        for name, n in (("layers", 1), ("attention_heads", 4), ("ffn_dim", 128))
    }
    pad = tokenizer.pad_token_id
    usual = {"activation_function": "swish", "scale_embedding": True, "dropout": 0.0, "init_std": 0.1}
    ids = {"pad_token_id": pad, "decoder_start_token_id": pad, "eos_token_id": 0}
    return MarianMTModel(MarianConfig(vocab_size=tokenizer.vocab_size, d_model=64, **sizes, **ids, **usual | options))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Trained in transformers, and stopped while it still makes mistakes. Saved as only pytorch_model.bin."""
    folder = tmp_path_factory.mktemp("marian")
    tokenizer = write_tokenizer(folder, separate=False)
    model = small_marian(tokenizer)
    optimiser = torch.optim.Adam(model.parameters(), 2e-3)
    for step in range(90):
        sources, targets = zip(*PAIRS[step % 20 * 30 :][:30], strict=True)
        batch = tokenizer([PREFIX + text for text in sources], text_target=targets, padding=True, return_tensors="pt")
        batch["labels"][batch["labels"] == tokenizer.pad_token_id] = -100
        optimiser.zero_grad()
        model(**batch).loss.backward()
        optimiser.step()
    model.config.save_pretrained(folder)
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    return folder, tokenizer, model.eval()


def generate(tokenizer, model, beams):
    inputs = tokenizer([PREFIX + text for text in SOURCES], padding=True, return_tensors="pt")
    ids = model.generate(**inputs, num_beams=beams, max_length=30, bad_words_ids=[[tokenizer.pad_token_id]])
    return tokenizer.batch_decode(ids, skip_special_tokens=True)


def assert_same_ids_and_logits(folder, direction, tokenizer, model, source, target, prefix=""):
    ours = Translator.load(direction, folder, "cpu").model
    batch = tokenizer([prefix + source], text_target=[target], return_tensors="pt")
    reader, writer = map(ours.tokenizer.side, direction.split("-"))
    assert (reader.encode([source]), writer.encode([target])) == (batch.input_ids.tolist(), batch.labels.tolist())
    with torch.no_grad():
        decoder_input = torch.tensor([[ours.info.config.start_ids[0], *writer.encode([target])[0][:-1]]])
        pieces = ours.transformer.pieces(0)
        logits = ours.transformer.output_layer(pieces)(ours.transformer(batch.input_ids, decoder_input)[0])
        expected = model.eval()(**batch).logits
    assert tokenizer.pad_token_id not in pieces and len(pieces) == expected.size(2) - 1
    torch.testing.assert_close(logits, expected[0, :, pieces], atol=1e-4, rtol=0)


@needs_corpora
def test_real_opus_mt_configuration_and_tokenizer(tmp_path):
    folder = shutil.copytree(CORPORA / "opus-mt-zh-en", tmp_path / "opus", copy_function=shutil.copyfile)
    folder.chmod(0o700)
    torch.manual_seed(0)
    model = MarianMTModel(MarianConfig.from_pretrained(folder))
    model.final_logits_bias.normal_()
    model.save_pretrained(folder)
    pair = "我们明天去图书馆看书，好吗？🎉 iPhone 15", "Shall we read at the library tomorrow? It's 3.5 km away."
    assert_same_ids_and_logits(folder, "zh-en", MarianTokenizer.from_pretrained(folder), model, *pair)


def test_separate_vocabularies_and_unscaled_embeddings(tmp_path):
    (folder := tmp_path / "model").mkdir()
    tokenizer = write_tokenizer(folder, separate=True)
    options = {"share_encoder_decoder_embeddings": False, "decoder_vocab_size": len(tokenizer.target_encoder)}
    model = small_marian(tokenizer, scale_embedding=False, **options)
    model.save_pretrained(folder)
    assert_same_ids_and_logits(folder, "en-zh", tokenizer, model, *PAIRS[0], PREFIX)


def test_same_greedy_output_and_beam_score_as_transformers(trained):
    folder, tokenizer, model = trained
    ours, fast = (Translator.load("en-zh", folder, exact=exact) for exact in (True, False))
    assert ours.translate(SOURCES, beam_size=1) == generate(tokenizer, model, 1)
    assert sum(map(str.__eq__, fast.translate(SOURCES), ours.translate(SOURCES))) >= 0.93 * len(SOURCES)
    scores = [
        corpus_bleu(found, [[t] for t in TARGETS], "zh")
        for found in (ours.translate(SOURCES), generate(tokenizer, model, 4))
    ]
    assert scores[0] > 50 and scores[0] == pytest.approx(scores[1], abs=0.2)
    assert "".join(ours.explain(ours.alternatives(SOURCES[0])[0]).source_pieces) == SOURCES[0]
    with pytest.raises(UserError, match="translates eng-zho, not zh-en"):
        Translator.load("zh-en", folder)


def test_hub_name_downloads_once_and_offline_is_explained(trained, monkeypatch, command):
    name, direction = "Helsinki-NLP/opus-mt-en-zh", Direction("en", "zh")
    assert "Could not get Helsinki-NLP" in command("translate", "--direction", "en-zh", "--model", name, fails=True)

    def download(repository, file):
        if repository != name or not (trained[0] / file).exists():
            raise huggingface_hub.errors.EntryNotFoundError(file)
        return trained[0] / file

    with monkeypatch.context() as patch:
        patch.setattr(huggingface_hub, "hf_hub_download", download)
        assert ModelRegistry([], False, None).model(direction, OPUS_NAME) == name
        expected = ModelRegistry([], False, None).translator(direction, OPUS_NAME).translate(SOURCES)
    assert Translator.load("en-zh", name).translate(SOURCES) == expected
    with pytest.raises(UserError, match="not offered"):
        ModelRegistry([], True, None).translator(direction, OPUS_NAME)


def test_changed_folder_is_converted_again_and_damage_is_named(trained, tmp_path):
    folder = shutil.copytree(trained[0], tmp_path / "copy")
    assert ModelRegistry([str(folder)], True, None).labels(Direction("en", "zh")) == {"copy": "copy"}
    Translator.load("en-zh", folder)
    (folder / "pytorch_model.bin").write_bytes(b"rubbish")
    with pytest.raises(UserError, match="not a whole Marian model"):
        Translator.load("en-zh", folder)


def test_tied_checkpoint_with_a_wrong_output_layer_and_its_cached_copy(trained, tmp_path, monkeypatch):
    folder, tokenizer, model = shutil.copytree(trained[0], tmp_path / "tc-big"), *trained[1:]
    wrong = {"lm_head.weight": torch.randn_like(model.lm_head.weight)}
    torch.save(model.state_dict() | wrong, folder / "pytorch_model.bin")
    with monkeypatch.context() as patch:
        patch.setattr(lookup, "CONVERSION", 1)
        (lookup.find_model(folder, Direction("en", "zh")) / "model.safetensors").write_bytes(b"converted wrongly")
    state = torch.get_rng_state()
    assert_same_ids_and_logits(folder, "en-zh", tokenizer, model, *PAIRS[0], PREFIX)
    assert torch.equal(state, torch.get_rng_state())


def test_fine_tuned_marian_learns_and_exports(trained, command):
    data = write_table(Path("mine.tsv"), "en-zh", [(en, zh.replace("。", "咬。")) for en, zh in PAIRS[:600]])
    command(
        "train", "--direction", "en-zh", "--init", trained[0], "--data", data, "--learning-rate", 3e-3, "--epochs", 4
    )
    outputs = Translator.load("en-zh", "runs/en-zh").translate(SOURCES[:20])
    assert outputs == [target.replace("。", "咬。") for target in TARGETS[:20]]
    assert "licence applies" in Path("runs/en-zh/README.md").read_text("utf-8")
    assert "unknown" in command("evaluate", "--direction", "en-zh")[0]
    for kind in ("transformers", "ctranslate2"):
        command("export", "--direction", "en-zh", "--format", kind, "--output", kind)
        assert translate_as_the_card_says(Path(kind), SOURCES[:20]) == outputs
