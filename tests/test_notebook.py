"""The Colab and Kaggle notebook, on the CPU with a small corpus. pip is only asked, and the tunnel leads nowhere."""

import json
import re
import shlex
from importlib.metadata import version
from pathlib import Path

from helpers import ROOT, TUNNEL_MOCKED, serving, toy_pairs, wait_for, write_table


def run_all(shell, **settings):
    """Run the cells as IPython does, with other settings than the first cell's."""
    cells = json.loads((ROOT / "notebooks" / "train.ipynb").read_text("utf-8"))["cells"]
    first, *rest = ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    names = {"shell": lambda line: shell(shlex.split(line))}
    exec(first, names)
    assert settings.keys() <= names.keys()
    names |= settings
    for cell in rest:
        exec(re.sub(r"^!(.*)", lambda line: f"shell(f{line[1]!r})", cell, flags=re.MULTILINE), names)


def test_notebook_trains_resumes_scores_and_shares(tmp_path, command):
    printed = {}

    def shell(words):
        if "pip" in words:
            assert words[-1] == "transformer-mt.zip"
            printed["pip"] = Path(words[words.index("--constraint") + 1]).read_text("utf-8")
        elif words[1] == "train":
            printed["train"] = command(*words[1:])[1]
        elif "Resuming" not in printed["train"]:
            return  # the first session ends here
        elif words[1] == "evaluate":
            printed["evaluate"] = command(*words[1:])[0]
        else:
            with serving(tmp_path, *words[2:], script=TUNNEL_MOCKED) as (_, log):
                wait_for(lambda: "ublic link" in log.read_text("utf-8"))
                printed["demo"] = log.read_text("utf-8")

    write_table(Path("small.tsv"), "zh-en", toy_pairs("zh-en", 60))
    Path("tunnel-works").touch()
    for epochs in (1, 2):
        run_all(shell, DATA="small.tsv", LENGTH=f"--epochs {epochs} --width 32 --layers 1 1 --exact")
    assert f"torch=={version('torch')}" in printed["pip"].split()
    assert "Resuming from step" in printed["train"] and "BLEU" in printed["evaluate"]
    assert "https://shared.example" in printed["demo"] and str(Path("runs", "zh-en")) in printed["demo"]
