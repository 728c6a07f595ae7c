"""Fine-tuning keeps what the base knew, unless it is asked not to."""

import re
from pathlib import Path

import pytest
import torch
from helpers import toy_pairs, write_table

import mt
from mt.languages import Direction
from mt.storage.folder import load_model
from mt.storage.info import BUNDLED, ModelInfo
from mt.training import forgetting
from mt.training.learner import Learner
from mt.training.recipe import Recipe
from mt.training.replay import STEPS_IN_A_ROUND, Replay
from mt.training.run import Run

PAIRS = toy_pairs("zh-en", 1300)[1100:]


def scores(console, label):
    line = next(line for line in console.splitlines() if line.startswith(label))
    return [float(number) for number in re.findall(r"\d+\.\d\d", line)]


@pytest.mark.parametrize("most", [None, 100])
def test_loss_on_everyday_sentences_is_limited_by_default(toy_run, monkeypatch, capsys, most):
    monkeypatch.setattr(forgetting, "EVERYDAY", write_table(Path("everyday.tsv"), "zh-en", PAIRS[:40]))
    backwards = [(chinese, " ".join(english[:-1].split()[::-1]) + ".") for chinese, english in PAIRS[40:]]
    data = write_table(Path("backwards.tsv"), "zh-en", backwards)
    run = mt.train("zh-en", init=toy_run, data=data, epochs=6, learning_rate=3e-3, max_forgetting=most)

    console = capsys.readouterr().err
    before, after = scores(console, "BLEU on everyday sentences")
    stored = mt.score("zh-en", models=[run], data="everyday.tsv", beam_size=1, raw=True).attrs["systems"][0]["bleu"]
    assert before > 90 and stored == pytest.approx(after, abs=0.01)
    assert before - after > 50 if most else "keeps 60% of the change" in console or before - after <= 9
    assert ("--max-forgetting 100" in console) == (not most)
    validated = ModelInfo.read(run).validation_bleu["zh-en"]
    assert scores(console, "Validation BLEU before")[1] == pytest.approx(validated, abs=0.01)


def test_everyday_sentences_are_whole_in_three_languages():
    header, *rows = (line.split("\t") for line in forgetting.EVERYDAY.read_text("utf-8").splitlines())
    assert header == ["en", "zh", "de"] and len(rows) > 100 and all(len(row) == 3 and all(row) for row in rows)


@pytest.mark.parametrize("direction", [Direction("zh", "en"), Direction("en", "zh")], ids=str)
def test_replay_makes_up_pairs_that_follow_from_the_step_alone(direction):
    base = load_model(BUNDLED / "zh-en", torch.device("cpu"))
    replay = Replay(base, direction, Recipe(replay=0.25, batch_tokens=72))
    first, later, again = (replay.for_step(step) for step in (3, STEPS_IN_A_ROUND + 3, 3))
    assert first == again != later and len(first[0]) == len(first[1]) == 2
    may_write = base.transformer.output_mask[base.info.directions.index(direction)]
    assert all(may_write[ids].all() and ids[-1] == base.tokenizer.end_id for ids in replay.targets)
    for sentences, language in zip(first, direction, strict=True):
        assert all(bool(re.search("[一-鿿]", base.tokenizer.decode(ids))) == (language == "zh") for ids in sentences)


def test_replay_needs_a_base_that_translates_both_ways(toy_run):
    options = {"init": toy_run, "data": write_table(Path("toy.tsv"), "zh-en", PAIRS[:60]), "max_steps": 1}
    with pytest.raises(mt.UserError, match="leave out --replay"):
        mt.train("zh-en", replay=0.5, **options)
    assert Run.read(mt.train("zh-en", **options)).recipe["replay"] == 0


@pytest.mark.parametrize(("options", "added"), [({}, 3), ({"max_forgetting": 100}, 0), ({"replay": 0}, 0)])
def test_fine_tuning_replays_unless_told_not_to(monkeypatch, options, added):
    batches = []

    def stop(self, sources, targets, *_):
        batches.append([self.sides[1].decode(list(map(int, ids))) for ids in targets])
        raise InterruptedError

    monkeypatch.setattr(Learner, "_backpropagate", stop)
    data = write_table(Path("toy.tsv"), "zh-en", PAIRS[:60])
    with pytest.raises((InterruptedError, mt.UserError)):
        mt.train("zh-en", init="bundled", data=data, max_steps=1, batch_tokens=72, **options)
    assert len(set(batches[0]) - {english for _, english in PAIRS}) == added
