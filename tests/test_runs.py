"""Runs survive signals, kills, full disks and mistakes; and several processes train as one."""

import errno
import hashlib
import json
import os
import signal
import sys
from pathlib import Path

import pandas as pd
import pytest
import safetensors.torch
import torch
from filelock import FileLock
from helpers import ROOT, free_port, posix_only, run, start, toy_pairs, wait_for, write_table

from mt.training import loop
from mt.training.checkpoint import load_checkpoint
from mt.training.learner import Learner

RUN = Path("runs/de-en")
TRAIN = ["--direction", "de-en", "--data", "pairs.tsv", "--device", "cpu", "--dropout", 0.1]
TRAIN += ["--layers", 1, 1, "--width", 32, "--heads", 2]
RESUME = ["--direction", "de-en", "--resume", "--device", "cpu"]
LOOPBACK = {"linux": {"GLOO_SOCKET_IFNAME": "lo"}, "darwin": {"GLOO_SOCKET_IFNAME": "lo0"}}.get(sys.platform, {})


@pytest.fixture(autouse=True)
def data(own_folder):
    return write_table(Path("pairs.tsv"), "de-en", toy_pairs("de-en", 200))


def weights(folder):
    return (Path(folder) / "model.safetensors").read_bytes()


def saved_state():
    return (RUN / "checkpoint.safetensors").stat().st_mtime_ns if (RUN / "checkpoint.safetensors").exists() else None


@posix_only
def test_bit_identical_after_kills_and_signals(command, tmp_path):
    options = [*TRAIN, "--max-steps", 160, "--save-every", 7]
    command("train", *options, "--output", "straight")

    process = start("train.py", *options, cwd=tmp_path)
    wait_for((RUN / "run.json").exists)  # before the first step, and before torch is even imported
    process.kill()
    process.communicate()
    for number in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGTERM):
        before, process = saved_state(), start("train.py", *RESUME, cwd=tmp_path)
        wait_for(lambda before=before: saved_state() != before)
        if number == signal.SIGKILL:
            wait_for(lambda: any(RUN.glob(".*.partial")))  # in the middle of writing
        process.send_signal(number)
        _, console = process.communicate()
        if number != signal.SIGKILL:
            assert process.returncode == 128 + number and "--output runs/de-en --resume" in console
    command("train", *RESUME)

    assert weights(RUN) == weights("straight") and not list(RUN.glob(".*.partial"))
    torch.testing.assert_close(load_checkpoint(RUN)[1], load_checkpoint(Path("straight"))[1], rtol=0, atol=0)
    for name, steps in (("metrics.csv", [50, 100, 150, 160]), ("steps.csv", list(range(1, 161)))):
        resumed, straight = (
            pd.read_csv(Path(folder, name)).drop(columns=["minutes", "tokens_per_second"], errors="ignore")
            for folder in (RUN, "straight")
        )
        pd.testing.assert_frame_equal(resumed, straight)
        assert resumed.step.tolist() == steps


def test_full_disk_leaves_the_last_checkpoint_whole(command, monkeypatch):
    def full(_):
        if saved_state() and any(RUN.glob(".checkpoint.*.partial")):
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        error = command("train", *TRAIN, "--max-steps", 9, "--save-every", 3, fails=True)
    assert "checkpoint.safetensors: No space left" in error and "--resume" in error
    assert load_checkpoint(RUN)[0].step == 3 and not list(RUN.glob(".*.partial"))
    assert "Resuming from step 3" in command("train", *RESUME)[1]


def test_kill_between_checkpoint_and_best_weights_is_mended(command, monkeypatch):
    command("train", *TRAIN, "--max-steps", 4, "--output", "straight")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(loop, "save_model", lambda *_: 1 / 0)
        command("train", *TRAIN, "--max-steps", 4)
    command("train", *RESUME)
    assert weights(RUN) == weights("straight")


def test_a_run_is_never_overwritten_shared_or_changed(command, data, monkeypatch):
    monkeypatch.setattr("mt.training.run.LOCK_WAIT", 0)
    command("train", *TRAIN, "--max-steps", 2)
    before, resume = weights(RUN), ["train", *RESUME, "--output", RUN]
    assert "already holds a run" in command("train", *TRAIN, "--output", RUN, fails=True)
    with FileLock(RUN / ".lock"):
        assert "Another process" in command(*resume, fails=True)
    assert "began with size tiny" in command(*resume, "--size", "small", fails=True)
    assert "began without --both-directions" in command(*resume, "--both-directions", fails=True)
    assert "trains de-en" in command(*resume, "--direction", "en-de", fails=True)
    data.rename("moved.tsv")
    write_table(data, "de-en", toy_pairs("de-en", 201))
    assert "data is not what" in command(*resume, "--max-steps", 4, fails=True)
    assert weights(RUN) == before
    command(*resume, "--max-steps", 4, "--data", "moved.tsv")
    assert load_checkpoint(RUN)[0].step == 4
    config = (RUN / "config.json").read_bytes()
    assert "already finished" in command(*resume)[1] and (RUN / "config.json").read_bytes() == config
    command(*resume, "--epochs", 1)
    assert load_checkpoint(RUN)[0].epoch == 1
    (RUN / "checkpoint.safetensors").write_bytes(b"rubbish")
    assert "checkpoint.safetensors is missing, damaged" in command(*resume, fails=True)


@pytest.mark.parametrize("save_every", [1, 1000])
def test_divergence_never_reaches_saved_weights(command, monkeypatch, save_every):
    step = Learner.step
    monkeypatch.setattr(Learner, "step", lambda self, n, *rest: step(self, n, *rest[:2], rest[2] if n < 51 else 1e30))
    options = [*TRAIN, "--max-steps", 90, "--save-every", save_every]
    assert "diverged" in command("train", *options, fails=True)
    for name in ("model.safetensors", "checkpoint.safetensors"):
        assert all(tensor.isfinite().all() for tensor in safetensors.torch.load_file(RUN / name).values())


def torchrun(*arguments, cwd, wait=True):
    launcher = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        2,
        "--master-addr",
        "127.0.0.1",
        "--master-port",
        free_port(),
    ]
    return (run if wait else start)(ROOT / "train.py", *arguments, cwd=cwd, python=launcher, env=LOOPBACK)


@pytest.mark.parametrize("batch_tokens", [250, 16])  # at 16, a batch has a sentence for only one of the two
def test_two_processes_make_the_update_of_one(command, monkeypatch, batch_tokens):
    """`--processes` must do without a TCP store, whose server torch for Windows cannot start."""
    monkeypatch.setattr(sys.modules["torch.distributed.rendezvous"], "TCPStore", None)
    for name, value in (LOOPBACK | {"OMP_NUM_THREADS": "1"}).items():
        monkeypatch.setenv(name, value)
    options = ["train", *TRAIN, "--dropout", 0, "--max-steps", 3, "--batch-tokens", batch_tokens, "--exact"]
    command(*options, "--output", "one")
    assert "2 processes" in command(*options, "--output", "two", "--processes", 2)[1]
    (first, one), (second, two) = load_checkpoint(Path("one")), load_checkpoint(Path("two"))
    assert second.history[0]["train_loss"] == pytest.approx(first.history[0]["train_loss"], rel=1e-5)
    for name in one:
        # A key's bias has no true gradient, and Adam turns the rounding noise in its place into whole steps.
        if not name.endswith("key_value.bias"):
            torch.testing.assert_close(one[name], two[name], atol=2e-5, rtol=1e-3, msg=lambda text, n=name: n + text)


@posix_only
def test_two_processes_resume(tmp_path):
    """The time limit never binds, but it has the two processes time their steps and plan together."""
    options = [*TRAIN, "--max-steps", 120, "--save-every", 5]
    _, console = torchrun(*options, "--max-minutes", 10_000, "--output", "straight", cwd=tmp_path)
    assert console.count("Finished in") == 1 and "2 processes" in console
    process = torchrun(*options, cwd=tmp_path, wait=False)
    wait_for(saved_state)
    process.terminate()
    process.communicate()
    assert load_checkpoint(RUN)[0].step < 120
    torchrun(*RESUME, cwd=tmp_path)
    assert weights(RUN) == weights("straight")


def test_a_run_of_format_1_resumes(command):
    """The record, the data's key and the checkpoint's layout are those that release 0.1.0 wrote for this command."""
    command("train", "--direction", "de-en", "--data", "pairs.tsv", "--max-steps", 2)
    layout = sorted((name, tuple(tensor.shape)) for name, tensor in load_checkpoint(RUN)[1].items())
    assert hashlib.sha256(str(layout).encode()).hexdigest().startswith("ca547b4fafab4877")
    record = json.loads((RUN / "run.json").read_bytes())
    assert record["data_key"] == "4a7a6dae859c1cd62bb8d1a3acbdb7ec5f753667c2981447913396796ec3b591"
    fields = "size norm tied_embeddings both_directions weights dropout label_smoothing optimiser learning_rate "
    fields += "weight_decay warm_up batch_tokens seed epochs max_steps max_minutes validate_every patience save_every"
    record["recipe"] = {name: record["recipe"][name] for name in fields.split()}
    (RUN / "run.json").write_text(json.dumps(record))
    position, tensors = load_checkpoint(RUN)
    fields = "step epoch batch seconds overhead loss_sum tokens next_validation best_step stale history"
    position = json.dumps({name: getattr(position, name) for name in fields.split()})
    safetensors.torch.save_file(tensors, RUN / "checkpoint.safetensors", {"position": position})
    assert "began without --width" in command("train", *RESUME, "--output", RUN, "--width", 64, fails=True)
    assert "Resuming from step 2" in command("train", *RESUME, "--output", RUN, "--max-steps", 4)[1]
