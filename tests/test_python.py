"""`Translator` as a library: its options, wrong arguments, other processes, and folders that do not fit together."""

import copy
import json
import pickle
import shutil
from functools import cache
from multiprocessing.reduction import ForkingPickler
from pathlib import Path

import pytest
import safetensors.torch
import torch
from helpers import posix_only, run

from mt import Translator, UserError
from mt.search.beam import SearchSettings
from mt.search.sentences import SentenceSearch
from mt.storage.folder import load_model, save_model
from mt.storage.info import BUNDLED

load = cache(Translator.load)
GERMAN = ["Der Hund schläft.", "Ich habe zwei Katzen."]


@pytest.fixture
def stored(tmp_path):
    """The bundled German model as training stores it."""
    (folder := tmp_path / "stored").mkdir()
    save_model(load_model(BUNDLED / "de-en", torch.device("cpu")), folder, quantised=True)
    return folder


def weights_without_fingerprints():
    """The bundled German weights as format version 1 stored them."""
    return safetensors.torch.save(safetensors.torch.load_file(BUNDLED / "de-en" / "model.safetensors"))


def test_raw_is_the_search_alone():
    texts = ["DER HUND SCHLÄFT. Es kostet 1.250,50 €.", "- https://example.org"]
    raw = load("de-en", raw=True)
    expected = [found[0].text for found in SentenceSearch(raw.model, 0)(texts, SearchSettings().pruned())]
    assert raw.translate([*texts, " "]) == list(raw.stream(iter([*texts, " "]))) == [*expected, " "]
    assert expected != load("de-en").translate(texts)
    (sentence,) = raw.alternatives(texts[0])
    assert sentence.source == texts[0] and sentence.translations[0].text == expected[0]
    with pytest.raises(UserError, match="no glossary"):
        raw.translate(texts, glossary={"Hund": "hound"})
    with pytest.raises(UserError, match="at most 5,000"):
        raw.translate(["Hund " * 2000])


def test_length_penalty_divides_the_log_probability():
    mean, total = (load("de-en", length_penalty=power).alternatives(GERMAN[0], 1)[0] for power in (1, 0))
    length = len(load("de-en").model.tokenizer.encode([mean.translations[0].text])[0])
    assert total.translations[0].score == pytest.approx(length * mean.translations[0].score, rel=1e-4)
    with pytest.raises(UserError, match="length penalty"):
        Translator(load("de-en").model, load("de-en").direction, length_penalty=float("nan"))


def test_folder_and_parameter_count():
    assert load("en-de").folder == BUNDLED / "de-en"
    stored = safetensors.torch.load_file(BUNDLED / "de-en" / "model.safetensors")
    weights = [tensor for name, tensor in stored.items() if not name.startswith("output_") and ".scale" not in name]
    assert load("en-de").parameter_count == sum(tensor.numel() for tensor in weights)


@pytest.mark.parametrize("texts", ["Hallo", b"Hallo", None, [None], ["Hallo", float("nan")], [["Hallo"]]])
def test_what_is_not_a_list_of_strings_is_refused(texts):
    for method in (load("de-en").translate, load("de-en").stream):
        with pytest.raises(UserError, match=r"list of texts|Only strings"):
            list(method(texts))


def test_pickle_keeps_the_options_and_the_weights_even_if_the_folder_changes(stored):
    translator = Translator.load("de-en", stored, raw=True, length_penalty=0.5)
    expected = translator.translate(GERMAN)
    assert len(ForkingPickler.dumps(translator)) < 2000
    same = copy.deepcopy(translator)
    shutil.rmtree(stored)
    for other in (same, pickle.loads(ForkingPickler.dumps(translator)), translator):
        assert (other.raw, other.length_penalty, other.translate(GERMAN)) == (True, 0.5, expected)


def test_pickle_keeps_weights_that_were_edited():
    translator = Translator.load("de-en")
    translator.model.transformer.decoder[0].cross_attention.layer.output.weight.data.zero_()
    other = pickle.loads(pickle.dumps(translator))
    assert not other.model.transformer.decoder[0].cross_attention.layer.output.weight.any()


@posix_only
def test_forked_workers_load_and_translate(tmp_path):
    (script := tmp_path / "pool.py").write_text(
        "import multiprocessing, torch, mt\n"
        "def work(texts): return mt.Translator.load('de-en').translate(texts)\n"
        "torch.set_num_threads(2)\n"
        f"translator, texts = mt.Translator.load('de-en'), {GERMAN}\n"
        "before = translator.translate(texts)\n"
        "with multiprocessing.get_context('fork').Pool(1) as pool:\n"
        "    found = [pool.apply_async(job, [texts]).get(100) for job in (work, translator.translate)]\n"
        "print(found == [before, before] and translator.translate(texts) == before, torch.get_num_threads())\n",
        encoding="utf-8",
    )
    assert run(script, cwd=tmp_path)[0].split() == ["True", "2"]


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.model"])
def test_a_file_from_another_model_is_refused(stored, name):
    (other := Path("other")).mkdir()
    model = load_model(stored, torch.device("cpu"))
    # As large as ours, so that only the fingerprints can tell.
    swapped = model.tokenizer.serialised.replace("▁Hund".encode(), "▁Hxnd".encode())
    save_model(model._replace(tokenizer=type(model.tokenizer)(swapped)), other, quantised=True)
    shutil.copyfile(other / name, stored / name)
    with pytest.raises(UserError, match=f"{name} is .* from another model"):
        Translator.load("de-en", stored)


def test_weights_for_other_directions_or_without_a_fingerprint_are_refused(stored):
    (other := Path("other")).mkdir()
    model = load_model(stored, torch.device("cpu"))
    model.info.directions.reverse()
    save_model(model, other, quantised=True)
    for weights in ((other / "model.safetensors").read_bytes(), weights_without_fingerprints()):
        (stored / "model.safetensors").write_bytes(weights)
        with pytest.raises(UserError, match="another model"):
            Translator.load("de-en", stored)


def test_newer_weights_of_the_same_run_and_folders_without_fingerprints_load(stored):
    config = json.loads((stored / "config.json").read_bytes())
    model = load_model(stored, torch.device("cpu"))
    model.transformer.output_bias += 1
    save_model(model, stored, quantised=True)
    (stored / "config.json").write_text(json.dumps(config))  # as a reader finds it between the two writes
    assert load_model(stored, torch.device("cpu")).transformer.output_bias[5] == 1
    del config["fingerprints"]
    (stored / "config.json").write_text(json.dumps(config))
    (stored / "model.safetensors").write_bytes(weights_without_fingerprints())
    assert Translator.load("de-en", stored).translate(GERMAN) == load("de-en").translate(GERMAN)
