import json

import pytest
import safetensors.torch
import torch
from helpers import random_transformer

from mt import Translator, UserError, devices
from mt.model.config import SIZES, ModelConfig
from mt.model.export.to_transformers import as_transformers
from mt.model.folder import load_model, save_model
from mt.model.layers import Dropout, KeyValueCache
from mt.model.transformer import Transformer

SOURCE = torch.tensor([[5, 6, 7, 8, 1], [9, 4, 1, 0, 0]])
TARGET = torch.tensor([[2, 11, 12, 13], [2, 14, 15, 16]])
CPU = torch.device("cpu")
SHAPES = [{"norm": norm, "tied_embeddings": tied} for norm in ("pre", "post") for tied in (True, False)]


@pytest.mark.parametrize("shape", SHAPES)
def test_padding_changes_nothing(shape):
    model = random_transformer(**shape)
    torch.testing.assert_close(model(SOURCE, TARGET)[1], model(SOURCE[1:, :3], TARGET[1:])[0])


def test_decoder_cannot_see_ahead():
    model, changed = random_transformer(), TARGET.clone()
    changed[:, 2] = 3
    before, after = model(SOURCE, TARGET), model(SOURCE, changed)
    torch.testing.assert_close(before[:, :2], after[:, :2])
    assert not torch.allclose(before[:, 2:], after[:, 2:])


def test_source_is_not_causally_masked():
    model, changed = random_transformer(), SOURCE.clone()
    changed[0, 3] = 3
    first_keys = [model.encode(source).keys_values[0][0, 0, :, 0] for source in (SOURCE, changed)]
    assert not torch.allclose(*first_keys)
    assert not torch.allclose(model(SOURCE, TARGET)[0, 0], model(changed, TARGET)[0, 0])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("sizes", [[1, 1, 1, 1], [1, 2, 1]])
@torch.no_grad()
def test_cached_decoding_equals_uncached(shape, sizes):
    model = random_transformer(**shape)
    memory, caches = model.encode(SOURCE), [KeyValueCache(4) for _ in model.decoder]
    steps = [model.decode(part, memory, caches) for part in TARGET.split(sizes, dim=1)]
    torch.testing.assert_close(torch.cat(steps, dim=1), model(SOURCE, TARGET))


@pytest.mark.parametrize("shape", [*SHAPES, {"norm": "post", "activation": "swish"}, {"activation": "gelu"}])
@torch.no_grad()
def test_same_logits_as_marian_and_pegasus(shape):
    model = random_transformer(**shape)
    model.output_bias.normal_()
    theirs, output = as_transformers(model, 0), model.output_layer(0)
    assert theirs.config.model_type == ("marian" if shape.get("norm") == "post" else "pegasus")
    expected = theirs(input_ids=SOURCE, attention_mask=SOURCE != 0, decoder_input_ids=TARGET).logits
    torch.testing.assert_close(output.logits(model(SOURCE, TARGET)), expected[..., output.ids], atol=1e-4, rtol=0)
    assert expected[..., ~model.output_mask[0]].max() < -1000


@pytest.mark.parametrize(("size", "millions"), [("base", 63), ("big", 214)])
def test_the_papers_sizes(size, millions):
    with torch.device("meta"):
        model = Transformer(ModelConfig(37_000, 0, 1, (2,), SIZES[size]))
    assert round(sum(weight.numel() for weight in model.parameters()) / 1e6) == millions


def test_dropout_keeps_the_mean_and_rests_in_evaluation():
    torch.manual_seed(0)
    dropout, ones = Dropout(0.3), torch.ones(333, 1001)
    assert (dropout(ones) == 0).float().mean() == pytest.approx(0.3, abs=0.005)
    assert dropout(ones).mean() == pytest.approx(1, abs=0.005)
    assert torch.equal(dropout.eval()(ones), ones)


def test_quantised_folder_is_small_and_translates_alike(toy_run, tmp_path):
    save_model(load_model(toy_run, CPU), tmp_path, quantised=True)
    assert (tmp_path / "model.safetensors").stat().st_size < 0.3 * (toy_run / "model.safetensors").stat().st_size
    assert Translator.load("zh-en", tmp_path).translate(["红猫咬大狗。"]) == ["The red cat bites the big dog."]


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.model"])
@pytest.mark.parametrize("share", [None, 0, 0.5])
def test_damaged_folder_names_the_file(toy_run, name, share):
    content = (toy_run / name).read_bytes()
    (toy_run / name).unlink() if share is None else (toy_run / name).write_bytes(content[: int(share * len(content))])
    with pytest.raises(UserError, match=name):
        Translator.load("zh-en", toy_run)


def test_weights_that_are_not_finite_are_refused(toy_run):
    weights = safetensors.torch.load((toy_run / "model.safetensors").read_bytes())
    weights["embeddings.0"][3, 3] = torch.nan
    safetensors.torch.save_file(weights, toy_run / "model.safetensors")
    with pytest.raises(UserError, match="damaged"):
        Translator.load("zh-en", toy_run)


def test_impossible_shape_is_damage(toy_run):
    (toy_run / "config.json").write_text((toy_run / "config.json").read_text().replace('"heads": 4', '"heads": 3'))
    with pytest.raises(UserError, match="damaged"):
        Translator.load("zh-en", toy_run)


def test_newer_format_asks_for_an_upgrade(toy_run):
    config = json.loads((toy_run / "config.json").read_text())
    (toy_run / "config.json").write_text(json.dumps(config | {"format_version": 2, "model": "something new"}))
    with pytest.raises(UserError, match=r"format 2.*upgrade"):
        Translator.load("zh-en", toy_run)


@pytest.mark.parametrize(
    ("cuda", "mps", "expected"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_fastest_device_is_picked(monkeypatch, cuda, mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int(cuda))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert devices.pick_device().type == expected


def test_nvidia_card_with_a_cpu_build_gets_the_remedy(monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr(devices.shutil, "which", lambda _: "nvidia-smi")
    with pytest.raises(UserError, match=r"CPU build.*pip install.*download\.pytorch\.org"):
        devices.pick_device("cuda:7")


def test_the_gpu_branches_agree_with_the_cpu_ones(monkeypatch):
    model = random_transformer()
    expected = model(SOURCE, TARGET)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    torch.testing.assert_close(model(SOURCE, TARGET), expected)
