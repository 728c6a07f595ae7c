"""Which weights the page and the API serve, as runs come, change and go."""

import json
import shutil
from pathlib import Path

import pytest

from mt import Translator, UserError
from mt.demo.model_registry import ModelRegistry
from mt.demo.testsets import EXAMPLES, offered_test_sets
from mt.languages import Direction
from mt.storage.info import BUNDLED

ZH_EN = Direction("zh", "en")
SOURCE = "我姐姐咬大狗。"


def edit_config(folder, **fields):
    config = json.loads((folder / "config.json").read_bytes())
    (folder / "config.json").write_text(json.dumps(config | fields))


def names(registry):
    return [offer.name for offer in registry.offers()[ZH_EN]]


def test_public_registry_holds_the_defaults_of_its_start(toy_run):
    shutil.copytree(toy_run, "runs/zz-other")
    public, private = ModelRegistry([], True, None), ModelRegistry([], False, None)
    shutil.copytree(toy_run, "runs/a-later")
    private.rescan()
    assert list(public.labels(ZH_EN)) == ["zh-en"] and list(offered_test_sets(public, ZH_EN)) == [EXAMPLES]
    assert list(private.labels(ZH_EN)) == ["a-later", "zh-en", "zz-other", "bundled", "OPUS-MT"]
    for registry, name in ((public, str(toy_run)), (private, str(toy_run)), (public, "OPUS-MT")):
        with pytest.raises(UserError, match="not offered"):
            registry.translator(ZH_EN, name)


def test_other_weights_in_the_same_folder_reach_neither_visitors_nor_the_api(toy_run):
    announced = Translator.load(ZH_EN, toy_run).translate([SOURCE])
    public, private = ModelRegistry([str(toy_run)], True, None), ModelRegistry([], False, None)
    private.api_default(ZH_EN)
    shutil.rmtree(toy_run)
    shutil.copytree(BUNDLED / "zh-en", toy_run)
    private.rescan()
    assert private.translator(ZH_EN, "zh-en").translate([SOURCE]) != announced  # the owner's page follows the folder
    for translator in (
        public.translator(ZH_EN, "zh-en"),
        Translator.load(ZH_EN, public.model(ZH_EN, "zh-en")),  # as a file's or an evaluation's process loads it
        private.api_default(ZH_EN).translator,
    ):
        assert translator.translate([SOURCE]) == announced


def test_damaged_runs_are_named_and_left_out(toy_run, capsys):
    for name in ("a-cut", "b-no-tokenizer", "c-date", "d-bleu", "e-other-tokenizer"):
        shutil.copytree(toy_run, Path("runs", name))
    Path("runs/a-cut/model.safetensors").write_bytes((toy_run / "model.safetensors").read_bytes()[:-9])
    Path("runs/b-no-tokenizer/tokenizer.model").unlink()
    edit_config(Path("runs/c-date"), finished=5)
    edit_config(Path("runs/d-bleu"), validation_bleu={"zh-en": "high"})
    shutil.copy(BUNDLED / "zh-en" / "tokenizer.model", "runs/e-other-tokenizer")
    registry = ModelRegistry([], False, None)
    assert registry.api_default(ZH_EN).name == "zh-en" and names(registry) == ["zh-en", "bundled"]
    problems = registry.problems()
    assert capsys.readouterr().err.splitlines() == problems
    assert [problem[0] for problem in problems] == list("abcde") and "model.safetensors" in problems[0]
    public = ModelRegistry([], True, None)
    assert names(public) == ["zh-en"] and not public.problems()
    shutil.copy(toy_run / "model.safetensors", "runs/a-cut")
    registry.rescan()
    assert names(registry) == ["a-cut", "zh-en", "bundled"]


def test_a_named_run_is_relabelled_when_it_finishes(toy_run):
    folder = Path(shutil.move(toy_run, "elsewhere"))
    edit_config(folder, finished=None, validation_bleu={"zh-en": 0.0})
    registry = ModelRegistry(["elsewhere"], False, None)
    assert registry.labels(ZH_EN)["elsewhere"] == "elsewhere (unfinished, validation BLEU 0.0)"
    edit_config(folder, finished="2027-01-01T00:00:00", validation_bleu={"zh-en": 31.5})
    registry.rescan()
    assert registry.labels(ZH_EN)["elsewhere"] == "elsewhere (validation BLEU 31.5)"


def test_the_directions_of_one_model_share_its_weights(toy_run):
    registry = ModelRegistry([], False, None)
    there, back = (registry.translator(direction, "bundled") for direction in (ZH_EN, ZH_EN.reverse))
    assert there.model is back.model and back.folder == there.folder
    assert back.translate(["Good morning."]) == Translator.load("en-zh").translate(["Good morning."])
    with pytest.raises(UserError, match="do not translate en-zh"):
        registry.translator(ZH_EN, "zh-en").reversed()
