"""The defaults follow from the corpus and from measured speed."""

import json
from pathlib import Path

import pytest
import torch
from helpers import toy_pairs, write_table

import mt
from mt.model.config import SIZES
from mt.training import closing
from mt.training.planning import fit_recipe
from mt.training.timing import Stopwatch

MULTI30K, TRANSLATION2019ZH = [450_000], [130_000_000]  # target tokens


def at_speeds(**speeds):
    """A device that trains each size at so many tokens a second. Timing a size that is not named is a fault."""
    return lambda recipe: speeds[recipe.size] * 60 * recipe.max_minutes


@pytest.mark.parametrize(
    ("corpus", "device", "speeds", "expected"),
    [
        (MULTI30K, "cpu", {"small": 16_000}, ("small", 2400, 0.25, 1.5, 1)),  # 38 epochs
        (MULTI30K, "cpu", {"small": 2_000}, ("small", 2400, 0.1, 0, 1)),  # 5 epochs
        (MULTI30K, "cpu", {"small": 300, "tiny": 800}, ("tiny", 2400, 0, 0, 3)),
        (TRANSLATION2019ZH, "cpu", {"small": 4_000}, ("small", 2400, 0, 0, 3)),
        (TRANSLATION2019ZH, "cuda", {"small": 30_000, "medium": 15_000}, ("small", 2400, 0, 0, 3)),
        (TRANSLATION2019ZH, "cuda", {"small": 60_000, "medium": 55_000, "base": 25_000}, ("medium", 8192, 0, 0, 3)),
        (TRANSLATION2019ZH, "cuda", {"small": 1e5, "medium": 3e5, "base": 4e5}, ("base", 25_000, 0.2, 0, 1)),
    ],
)
def test_default_run_is_planned_from_speed(corpus, device, speeds, expected):
    recipe = fit_recipe({}, corpus, device, timing=at_speeds(**speeds))
    assert (recipe.size, recipe.batch_tokens, recipe.dropout, recipe.consistency, recipe.embedding_pace) == expected
    assert recipe.sorted_batches == (device == "cuda") and recipe.max_minutes == (18 if corpus is MULTI30K else 60)


def test_rate_and_dropout_follow_the_time_limit():
    hasty, short, long = (
        fit_recipe({"max_minutes": minutes}, MULTI30K, "cpu", timing=at_speeds(small=16_000)) for minutes in (1, 5, 60)
    )
    assert [(one.dropout, one.consistency) for one in (hasty, short, long)] == [(0, 0), (0.15, 0), (0.3, 1.5)]
    assert [one.weight_decay for one in (hasty, short, long)] == pytest.approx([0.1, 0.9, 0.1])
    assert [hasty.learning_rate, short.learning_rate] == pytest.approx([5e-3, 3e-3])
    assert [short.learning_rate_at(at) for at in (0, 0.1, 0.55, 1)] == pytest.approx([0, 3e-3, 1.5e-3, 0])


@pytest.mark.parametrize(
    ("given", "corpus", "device", "expected"),
    [
        ({"epochs": 1, "consistency": 1}, MULTI30K, "cpu", ("small", 2400, 0.1)),
        ({"epochs": 40, "consistency": 0}, MULTI30K, "cpu", ("small", 2400, 0.3)),
        ({"max_steps": 100}, TRANSLATION2019ZH, "cpu", ("small", 2400, 0)),
        ({"epochs": 4}, TRANSLATION2019ZH, "cuda", ("base", 25_000, 0.1)),
        ({"epochs": 4}, [20_000], "cuda", ("tiny", 500, 0.1)),
    ],
)
def test_run_bounded_in_steps_or_epochs_is_not_timed(given, corpus, device, expected):
    recipe = fit_recipe(given, corpus, device, timing=at_speeds())
    assert (recipe.size, recipe.batch_tokens, recipe.dropout, recipe.max_minutes) == (*expected, None)


def test_speed_never_changes_the_shape_of_an_experiment():
    recipe = fit_recipe({"heads": 8}, MULTI30K, "cpu", timing=at_speeds(small=10))
    assert (recipe.architecture.width, recipe.architecture.heads) == (256, 8)


def test_output_layer_is_sampled_only_for_a_large_vocabulary_on_a_cpu():
    def samples(device="cpu", base=None, vocab_size=16_000, **given):
        return fit_recipe({"epochs": 1} | given, MULTI30K, device, base, vocab_size).output_samples

    assert (samples(), samples(output_samples=0), samples(exact=True, output_samples=9)) == (2048, 0, 9)
    assert samples(base=SIZES["small"]) == 2048
    assert samples("cuda") == samples(vocab_size=15_999) == samples(exact=True) == 0


@pytest.fixture
def train(monkeypatch):
    monkeypatch.setattr(closing, "draw_curves", lambda *_: None)
    data = write_table(Path("pairs.tsv"), "de-en", toy_pairs("de-en", 50))
    return lambda **options: mt.train("de-en", data=data, layers=(1, 1), width=16, max_steps=3, **options)


def test_timing_changes_neither_the_weights_nor_the_callers_random_numbers(train, monkeypatch):
    speeds, measure, state = [], Stopwatch._measure, torch.get_rng_state()
    monkeypatch.setattr(Stopwatch, "_measure", lambda *given: speeds.append(measure(*given)) or speeds[-1])
    untimed, timed = train(dropout=0.2), train(dropout=0.2, max_minutes=1e9)
    assert len(speeds) == 1 and speeds[0] > 0 and torch.equal(torch.get_rng_state(), state)
    assert (timed / "model.safetensors").read_bytes() == (untimed / "model.safetensors").read_bytes()


@pytest.mark.parametrize(("speed", "dropout"), [(1, 0), (1e6, 0.3)])
def test_a_run_takes_its_plan_from_the_stopwatch(train, monkeypatch, speed, dropout):
    monkeypatch.setattr(Stopwatch, "_measure", lambda *_: speed)
    run = train(max_minutes=1, batch_tokens=10_000)
    assert json.loads((run / "run.json").read_bytes())["recipe"]["dropout"] == dropout


@pytest.mark.parametrize("faster", ["cpu", "mps"])
def test_a_mac_trains_on_whichever_device_times_faster(train, monkeypatch, faster):
    def chosen(store, recipe, base, device, resuming):
        raise SystemExit(f"{device}, sorted: {recipe.sorted_batches}")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch, "__version__", "2.13.0")
    monkeypatch.setattr(torch.mps, "empty_cache", lambda: None)
    monkeypatch.setattr(Stopwatch, "_measure", lambda _, recipe, group: 2 if group.device.type == faster else 1)
    monkeypatch.setattr("mt.training.session.starting_model", chosen)
    with pytest.raises(SystemExit, match=f"{faster}, sorted: {faster == 'mps'}"):
        train()
