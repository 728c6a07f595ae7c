import shutil
from pathlib import Path

import pytest
import torch
from helpers import run, toy_pairs, write_translation2019zh
from huggingface_hub import constants

from mt.cli import main

torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """No test sees the checkout's `runs/` or `data/`, the user's cache, or the hub."""
    torch.manual_seed(0)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.delenv("MT_DATA_DIR", raising=False)


@pytest.fixture
def two_threads():
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """A folder in which `python train.py --direction zh-en` has learnt the toy language. Returns it and the console."""
    folder, pairs = tmp_path_factory.mktemp("project"), toy_pairs("zh-en", 1100)
    write_translation2019zh(folder / "data", pairs[:1000], pairs[1000:1050] * 64 + pairs[1050:])
    _, console = run("train.py", "--direction", "zh-en", "--epochs", 8, "--validate-every", 120, cwd=folder)
    return folder, console


@pytest.fixture
def toy_run(project):
    """A copy of that run, as `runs/zh-en` of the test's own folder."""
    return shutil.copytree(project[0] / "runs" / "zh-en", Path("runs", "zh-en"))


@pytest.fixture
def command(capsys):
    """Run a command in this process. Returns its stdout and stderr; or, if it `fails`, its one line of error."""

    def call(*arguments, fails=False):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
        output, errors = capsys.readouterr()
        assert bool(status) == fails, errors
        if not fails:
            return output, errors
        last = errors.strip().splitlines()[-1]
        assert last.startswith("Error: ") and "Traceback" not in errors
        return last

    return call
