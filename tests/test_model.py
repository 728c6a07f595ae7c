import json

import pytest
import safetensors.torch
import torch
from helpers import random_transformer

from mt import Translator, UserError, devices
from mt.data.batches import padded
from mt.model.config import SIZES, ModelConfig
from mt.model.transformer import Transformer
from mt.storage.export.to_transformers import as_transformers
from mt.storage.folder import load_model, save_model

SOURCE, TARGET = [[5, 6, 7, 8, 1], [9, 4, 1]], [[2, 11, 12, 13], [2, 14, 15, 16]]
CPU = torch.device("cpu")
SHAPES = [{"norm": norm, "tied_embeddings": tied} for norm in ("pre", "post") for tied in (True, False)]


def states(model, source=SOURCE, target=TARGET):
    return model(padded(source, 0), padded(target, 0))


@pytest.mark.parametrize("shape", SHAPES)
def test_other_sentences_change_nothing(shape):
    model = random_transformer(**shape)
    torch.testing.assert_close(states(model)[1, :2], states(model, SOURCE[1:], [TARGET[1][:2]])[0])


def test_decoder_cannot_see_ahead():
    model = random_transformer()
    before, after = states(model, SOURCE[:1], TARGET[:1]), states(model, SOURCE[:1], [[2, 11, 3, 13]])
    torch.testing.assert_close(before[0, :2], after[0, :2])
    assert not torch.allclose(before[0, 2:], after[0, 2:])


def test_source_is_not_causally_masked():
    model, changed = random_transformer(), [[5, 6, 7, 3, 1], SOURCE[1]]
    memories = []
    model.encoder_norm.register_forward_hook(lambda _, __, memory: memories.append(memory[0, 0]))
    assert not torch.allclose(states(model)[0, 0], states(model, changed)[0, 0])
    assert not torch.allclose(*memories)


@pytest.mark.parametrize("positions", ["sinusoidal", "learned", "none"])
def test_word_order_matters_only_with_positions(positions):
    model = random_transformer(positions=positions)
    same = torch.allclose(states(model), states(model, [[8, 7, 6, 5, 1], SOURCE[1]]), atol=1e-4)
    assert same == (positions == "none")
    assert states(model, [[5] * 600], [[2]]).isfinite().all()


@pytest.mark.parametrize("shape", [*SHAPES, {"norm": "post", "activation": "swish"}, {"activation": "gelu"}])
@torch.no_grad()
def test_same_logits_as_marian_and_pegasus(shape):
    model, source = random_transformer(**shape), torch.tensor([SOURCE[0], [*SOURCE[1], 0, 0]])
    model.output_bias.normal_()
    theirs, pieces = as_transformers(model, 0), model.pieces(0)
    assert theirs.config.model_type == ("marian" if shape.get("norm") == "post" else "pegasus")
    expected = theirs(input_ids=source, attention_mask=source != 0, decoder_input_ids=torch.tensor(TARGET)).logits
    torch.testing.assert_close(model.output_layer(pieces)(states(model)), expected[..., pieces], atol=1e-4, rtol=0)
    assert expected[..., ~model.output_mask[0]].max() < -1000


@pytest.mark.parametrize(("size", "millions"), [("base", 63), ("big", 214)])
def test_the_papers_sizes(size, millions):
    with torch.device("meta"):
        model = Transformer(ModelConfig(37_000, 0, 1, (2,), SIZES[size]))
    assert round(sum(weight.numel() for weight in model.parameters()) / 1e6) == millions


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


@pytest.mark.parametrize("change", [('"heads": 4', '"heads": 3'), ('"start_ids": [', '"start_ids": [99999, ')])
def test_impossible_config_is_damage(toy_run, change):
    (toy_run / "config.json").write_text((toy_run / "config.json").read_text().replace(*change))
    with pytest.raises(UserError, match="damaged"):
        Translator.load("zh-en", toy_run)


def test_newer_format_asks_for_an_upgrade(toy_run):
    config = json.loads((toy_run / "config.json").read_text())
    (toy_run / "config.json").write_text(json.dumps(config | {"format_version": 3, "model": "something new"}))
    with pytest.raises(UserError, match=r"format 3.*upgrade"):
        Translator.load("zh-en", toy_run)


@pytest.mark.parametrize("size", ["small", "base"])
def test_memory_estimate_covers_what_a_pass_keeps(size):
    model, kept = Transformer(ModelConfig(300, 0, 1, (2,), SIZES[size]), 0.1), {}

    def note(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    totals = []
    for count in (1, 3):  # the difference leaves out the weights
        kept.clear()
        with (
            torch.autocast("cpu", torch.bfloat16),
            torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor),
        ):
            states(model, [[5] * 10] * count, [[5] * 10] * count)
        totals.append(sum(kept.values()))
    assert 0.5 < (totals[1] - totals[0]) / 20 / devices.bytes_for_a_token(model.config) < 1
