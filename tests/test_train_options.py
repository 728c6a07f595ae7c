"""`mt.train` and train.py have the same options under the same rules."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import toy_pairs, write_table

import mt
from mt.console import progress_bar, say
from mt.languages import Direction
from mt.storage.info import ModelInfo
from mt.training.options import OPTIONS, flag
from mt.training.run import Run


def test_function_trains_what_the_command_does(command):
    data = write_table(Path("my.tsv"), "de-en", toy_pairs("de-en", 30))
    shape = {"layers": (2, 1), "heads": np.int64(8), "width": 16, "separate_embeddings": True}
    run = mt.train("de-en", data=data, output="runs/a", max_steps=1, no_clean=False, seed=None, **shape)
    typed = "--data my.tsv --layers 2 1 --heads 8 --width 16 --separate-embeddings --max-steps 1 --output runs/b"
    command("train", "--direction", "de-en", *typed.split())
    found = ModelInfo.read(run).config.architecture
    assert run == Path("runs/a") and (found.encoder_layers, found.heads, found.tied_embeddings) == (2, 8, False)
    assert json.loads((run / "run.json").read_bytes()) == json.loads(Path("runs/b/run.json").read_bytes())
    assert (mt.train("de-en", data=[data], prepare_only=True) / "store.json").is_file()


def test_command_has_no_option_that_the_function_lacks(command):
    listed = set(re.findall(r"^  (--[a-z-]+)", command("train", "--help")[0], re.MULTILINE))
    assert listed == {"--direction", *map(flag, OPTIONS)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epoch": 1}, "no option epoch: did you mean epochs"),
        ({"weight_decay": 0}, "no option weight_decay"),
        ({"epochs": True}, "--epochs: 'True' is not a whole number"),
        ({"epochs": False}, "not a whole number"),
        ({"layers": 2}, "--layers: give two values, not 1"),
        ({"layers": (1, 2, 3)}, "two values, not 3"),
        ({"data": []}, "one or more"),
        ({"data": [("Hund", "dog")]}, "a name or a path"),
        ({"data": {"de": ["Hund"], "en": ["dog"]}}, "not a dict"),
        ({"resume": "no"}, "True or False"),
        ({"device": 0}, "a name or a path"),
        ({"encoding": "klingon"}, "not an encoding"),
    ],
)
def test_values_that_only_python_can_give_are_checked(options, message):
    with pytest.raises(mt.UserError, match=message):
        mt.train("de-en", **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epochs": 1.5}, "not a whole number of at least 1"),
        ({"dropout": float("nan")}, "not a number from 0 to 0.9"),
        ({"size": "huge"}, "choose from tiny, small"),
        ({"output": ""}, "not an empty text"),
        ({"recipe": "annotated", "warm_up": 0.2}, "own schedule: leave out --warm-up"),
        ({"recipe": "bert-vocab", "warm_up": 0}, "own schedule"),
        ({"recipe": "bert-vocab", "vocab_size": 300}, "leave out --vocab-size"),
        ({"exact": True, "precision": "int8"}, "leave out --exact or --precision int8"),
        ({"init": "bundled", "heads": 2, "separate_embeddings": True}, "leave out --heads and --separate-embeddings"),
        ({"prepare_only": True, "output": "a", "epochs": 1}, "leave out --output and --epochs"),
    ],
)
def test_function_and_command_refuse_alike_before_any_work(command, options, message):
    typed = []
    for name, value in options.items():
        typed += [flag(name)] if value is True else [flag(name), value]
    with pytest.raises(mt.UserError, match=message) as raised:
        mt.train("de-en", **options)
    assert command("train", "--direction", "de-en", *typed, fails=True) == f"Error: {raised.value}"
    assert not list(Path().iterdir())


def test_on_resuming_exact_and_a_precision_replace_each_other():
    run = Run(Path(), Direction("de", "en"), {"precision": "int8"}, "key", {"precision": "int8", "epochs": 1})
    run.update(run.direction, {"exact": True})
    assert run.recipe == {"exact": True, "epochs": 1}
    run.update(run.direction, {"precision": "bfloat16"})
    assert run.recipe == {"precision": "bfloat16", "epochs": 1}


def test_in_a_notebook_a_bar_is_redrawn_in_its_line(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    with progress_bar(total=2, mininterval=0, miniters=1) as bar:
        bar.update()
        say("a message")
        bar.update()
    shown = capsys.readouterr().err
    assert shown.count("\n") == 1 and "\ra message\n" in shown and "\r 50%" in shown and "\r100%" in shown
