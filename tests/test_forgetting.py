"""Fine-tuning keeps what the base knew, unless it is asked not to."""

import re
from pathlib import Path

import pytest
from helpers import toy_pairs, write_table

import mt
from mt.storage.info import ModelInfo
from mt.training import forgetting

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
    assert before - after > 50 if most else "keeps 60% of the change" in console or before - after <= 7
    assert ("--max-forgetting 100" in console) == (not most)
    validated = ModelInfo.read(run).validation_bleu["zh-en"]
    assert scores(console, "Validation BLEU before")[1] == pytest.approx(validated, abs=0.01)


def test_everyday_sentences_are_whole_in_three_languages():
    header, *rows = (line.split("\t") for line in forgetting.EVERYDAY.read_text("utf-8").splitlines())
    assert header == ["en", "zh", "de"] and len(rows) > 100 and all(len(row) == 3 and all(row) for row in rows)
