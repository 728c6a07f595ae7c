"""How a run ends, how it goes on after that, and which model is then the default."""

import json
import re
import signal
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import torch
from helpers import toy_pairs, write_table

import mt
from mt.languages import Direction
from mt.model.layers import Attention
from mt.storage.info import ModelInfo
from mt.storage.lookup import default_model
from mt.training import Stopped, closing, loop
from mt.training.learner import Learner
from mt.training.run import run_status
from mt.training.validation import Scores, Validator

RUN, DE_EN = Path("runs/de-en"), Direction("de", "en")


@pytest.fixture
def train(monkeypatch):
    """Trains a minute model. Validations may be two steps apart, so that a short run has its twenty."""
    monkeypatch.setattr(loop, "MIN_STEPS_BETWEEN_VALIDATIONS", 2)
    monkeypatch.setattr(closing, "draw_curves", lambda *_: None)
    data = write_table(Path("pairs.tsv"), "de-en", toy_pairs("de-en", 50))
    return lambda **options: mt.train("de-en", data=data, layers=(1, 1), width=16, batch_tokens=64, **options)


def validate_as(monkeypatch, bleus):
    bleus = iter(bleus)
    monkeypatch.setattr(Validator, "__call__", lambda _: Scores(1.0, {"de-en": next(bleus)}))


def validated_steps():
    return pd.read_csv(RUN / "metrics.csv").step.tolist()


def test_extended_run_validates_again_and_is_unfinished_until_its_new_end(train, monkeypatch):
    # After the extension, scores stay below the earlier best, but they rise: that is no reason to stop early.
    validate_as(monkeypatch, [50, 60, *range(1, 19)])
    train(max_steps=4)
    before, step = ModelInfo.read(RUN), Learner.step

    def interrupted(self, number, *others):
        if number == 20:
            signal.raise_signal(signal.SIGINT)
        return step(self, number, *others)

    monkeypatch.setattr(Learner, "step", interrupted)
    with pytest.raises(Stopped, match="resume=True"):
        mt.train("de-en", resume=True, max_steps=40)
    assert run_status(RUN).state == "stopped" and validated_steps() == list(range(2, 21, 2))
    assert mt.train("de-en", resume=True) == RUN
    assert run_status(RUN).state == "finished" and validated_steps() == list(range(2, 41, 2))
    after = ModelInfo.read(RUN)
    assert (after.validation_bleu, after.fingerprints) == ({"de-en": 60}, before.fingerprints)


def test_run_that_stopped_early_goes_on_with_a_higher_limit(train, monkeypatch, capsys):
    validate_as(monkeypatch, [9] + [1] * 10)
    train(max_steps=20, patience=2)
    record = (RUN / "run.json").read_bytes()
    mt.train("de-en", resume=True, output=RUN)
    assert "give a higher --patience" in capsys.readouterr().err
    mt.train("de-en", resume=True, max_steps=3)
    assert "counts from the run's start" in capsys.readouterr().err and (RUN / "run.json").read_bytes() == record
    mt.train("de-en", resume=True, max_steps=40)
    assert validated_steps() == [2, 4, 6, 8, 10, 12]


def test_resuming_for_minutes_shows_progress_and_leaves_time_for_the_end(train, monkeypatch, capsys):
    """On this clock, a step takes a second and a validation two."""
    now, step, bleus = SimpleNamespace(seconds=0), Learner.step, count()

    def after(seconds, result):
        now.seconds += seconds
        return result

    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: now.seconds))
    monkeypatch.setattr(Learner, "step", lambda *arguments: after(1, step(*arguments)))
    monkeypatch.setattr(Validator, "__call__", lambda _: after(2, Scores(1.0, {"de-en": next(bleus)})))
    monkeypatch.setattr("mt.training.session.monotonic", lambda: 0)
    monkeypatch.setattr("mt.training.time", SimpleNamespace(monotonic=lambda: 0))
    train(max_steps=2)
    capsys.readouterr()
    mt.train("de-en", resume=True, max_minutes=1)
    assert re.search("This run will take about 4[0-9] s more", capsys.readouterr().err)
    assert validated_steps() == [2, 4, 46] and 48 <= now.seconds <= 54
    assert pd.read_csv(RUN / "metrics.csv").learning_rate.iloc[-1] == 0
    mt.train("de-en", resume=True, output=RUN)
    assert "already finished" in capsys.readouterr().err


def test_useless_run_is_not_the_default_until_it_has_learnt(train, monkeypatch, capsys):
    train(epochs=1)
    console = capsys.readouterr().err
    assert "less than half the bundled model's BLEU" in console and console.endswith("is the bundled one.\n")
    assert ModelInfo.read(RUN).finished and default_model(DE_EN) == "bundled"

    monkeypatch.setattr(closing.Sample, "bleu_of", lambda _, model: 40 if len(model.info.data) > 1 else 20)
    mt.train("de-en", resume=True, epochs=2)
    assert capsys.readouterr().err.endswith(f"is {RUN}.\n") and Path(default_model(DE_EN)) == RUN


def test_run_of_a_changed_transformer_finishes_without_the_bundled_model(train, monkeypatch, capsys):
    build = Attention.__init__

    def with_a_gate(self, *arguments, **options):
        build(self, *arguments, **options)
        self.register_buffer("gate", torch.ones(1))

    monkeypatch.setattr(Attention, "__init__", with_a_gate)
    assert run_status(train(epochs=1)).state == "finished"
    assert "not compared" in capsys.readouterr().err and default_model(DE_EN) == "bundled"
    monkeypatch.setattr(Attention, "__init__", build)
    with pytest.raises(mt.UserError, match=r"gate.*the code that trained it"):
        mt.Translator.load("de-en", RUN)


def test_default_model_is_the_newest_finished_run_that_is_no_trial(train, monkeypatch):
    monkeypatch.setattr(closing.Sample, "bleu_of", lambda *_: 30)
    validate_as(monkeypatch, count())
    for options in ({"epochs": 1}, {"epochs": 1}, {"max_steps": 1}, {"epochs": 1, "limit": 9}, {"epochs": 1}):
        train(**options)
    config = Path("runs/de-en-5/config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"finished": None}))
    assert Path(default_model(DE_EN)) == Path("runs/de-en-2") and default_model(DE_EN.reverse) == "bundled"
