"""What a run shows while it trains: its status, its log of steps, and its events for TensorBoard."""

import sys
import threading
import types
from pathlib import Path
from unittest.mock import MagicMock

import pandas as pd
import pytest
from filelock import FileLock
from helpers import toy_pairs, write_table

from mt.languages import Direction
from mt.training import records
from mt.training.checkpoint import Position, Stretch
from mt.training.learner import Learner
from mt.training.run import claim, run_status

RUN = Path("runs/de-en")
SMALL = ["--layers", 1, 1, "--width", 16, "--batch-tokens", 64]


def test_status_and_logs_follow_a_run_through_a_crash(command, monkeypatch):
    board, statuses, step = MagicMock(), [], Learner.step
    monkeypatch.setattr(records, "find_spec", lambda _: True)
    monkeypatch.setitem(sys.modules, "torch.utils.tensorboard", types.SimpleNamespace(SummaryWriter=board))

    def watched(self, number, *others):
        if number == 13 and not statuses:
            statuses.append(run_status(RUN))
            raise ZeroDivisionError
        return step(self, number, *others)

    monkeypatch.setattr(Learner, "step", watched)
    data = write_table(Path("pairs.tsv"), "de-en", toy_pairs("de-en", 40))
    train = ["train", "--direction", "de-en", "--data", data, *SMALL, "--max-steps", 20, "--save-every", 10]
    with pytest.raises(ZeroDivisionError):
        command(*train, "--warm-up", 0.25)
    assert statuses[0].state == "training" and statuses[0].seconds_left >= 0
    assert run_status(RUN) == ("stopped", None)
    board.reset_mock()
    command(*train, "--resume")
    assert run_status(RUN) == ("finished", None)

    steps = pd.read_csv(RUN / "steps.csv")
    assert list(steps) == ["step", "minutes", "train_loss", "learning_rate"]
    assert steps.step.tolist() == list(range(1, 21)) and steps.minutes.is_monotonic_increasing
    assert (steps.learning_rate[:5] / steps.learning_rate[0]).tolist() == pytest.approx([1, 3, 5, 7, 9])
    assert steps.train_loss.mean() == pytest.approx(pd.read_csv(RUN / "metrics.csv").train_loss[0], rel=0.02)
    sent = [call.args for call in board.return_value.add_scalar.call_args_list]
    assert [step for name, _, step in sent if name == "train_loss"] == list(range(11, 21))
    assert board.call_args.kwargs["purge_step"] == 11 and "valid_bleu" in [name for name, *_ in sent]


def test_asking_for_the_status_does_not_turn_a_run_away():
    RUN.mkdir(parents=True)
    reader = FileLock(RUN / ".lock", thread_local=False)
    reader.acquire()
    threading.Timer(0.1, reader.release).start()
    with claim(Direction("de", "en"), {}, RUN, resume=False):
        assert run_status(RUN) == ("training", None)


def test_log_of_steps_is_bounded_and_loses_no_step():
    position = Position()
    for step in range(1, 5004):
        records.log_step(position, Stretch(step, 60.0 * step, 0.1, 2.0 * step, 2))
    records.write_tables(Path(), position)
    table = pd.read_csv("steps.csv")
    assert table.step.tolist() == [*range(8, 5001, 8), 5003]
    assert table.train_loss.tolist() == [*(step - 3.5 for step in range(8, 5001, 8)), 5002]
