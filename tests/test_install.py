"""The package as users get it, and the walk-through in its docs."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import check_platform
import pandas as pd
import pytest
from gradio_client import Client
from helpers import ROOT, TUNNEL_MOCKED, run, serving, toy_pairs

from mt.cli import _parser


def test_wheel_holds_the_models_and_runs_by_itself(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "mt", source / "mt", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True, capture_output=True
    )
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        files = {path.relative_to(source).as_posix() for path in (source / "mt").rglob("*") if path.is_file()}
        assert files <= set(wheel.namelist()) and "mt/py.typed" in files
        wheel.extractall("installed")
    code = "import mt; print(mt.__file__, mt.Translator.load('de-en').translate(['Ein Hund.']))"
    output = subprocess.check_output([sys.executable, "-c", code], cwd="installed", text=True)
    assert "installed" in output and "dog" in output


@pytest.mark.parametrize("command", ["demo", "train", "evaluate", "translate", "export"])
def test_help_imports_nothing_slow(tmp_path, command):
    output, imports = run("mt", command, "--help", cwd=tmp_path, python=["-X", "importtime"])
    assert "usage: transformer-mt" in output and not re.search(
        r"\| +(torch|numpy|gradio|pandas|evaluate)$", imports, re.M
    )


def test_console_that_cannot_show_the_text(tmp_path):
    Path("lines").write_text("Grüße 🎉 中文\n", encoding="utf-8")
    arguments = ["--direction", "en-de", "--hypotheses", "lines", "--references", "lines", "--table"]
    output, _ = run("evaluate.py", *arguments, cwd=tmp_path, env={"PYTHONIOENCODING": "gbk"}, encoding="gbk")
    assert "中文" in output and "\\U0001f389" in output


def test_gradios_variables_set_the_address(monkeypatch):
    monkeypatch.setenv("GRADIO_SERVER_NAME", "0.0.0.0")
    monkeypatch.setenv("GRADIO_SERVER_PORT", "7861")
    options = _parser("demo").parse_args([])
    assert (options.host, options.port) == ("0.0.0.0", 7861)


def test_every_command_in_the_docs_parses():
    commands = {"app.py": "demo", "train.py": "train", "evaluate.py": "evaluate", "-m": None}
    text = "\n".join(path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    lines = re.findall(r"^python (app\.py|train\.py|evaluate\.py|-m)(?: mt)?(?! [a-z]+test| pip| venv)(.*)", text, re.M)
    assert len(lines) > 20
    for script, arguments in lines:
        assert _parser(commands[script]).parse_args(shlex.split(arguments, comments=True)).run


@pytest.mark.parametrize(
    ("system", "machine", "release", "python", "problem"),
    [
        ("Linux", "x86_64", "2.28", (3, 12), ""),
        ("Linux", "aarch64", "2.36", (3, 14), ""),
        ("Linux", "x86_64", "2.17", (3, 12), "glibc 2.28"),
        ("Linux", "x86_64", "", (3, 12), "glibc 2.28"),
        ("Linux", "x86_64", "2.36", (3, 11), "3.12 to 3.14"),
        ("Darwin", "arm64", "14", (3, 13), ""),
        ("Darwin", "arm64", "26.1", (3, 15), "3.12 to 3.14"),
        ("Darwin", "arm64", "13.6.1", (3, 13), "macOS 14"),
        ("Darwin", "x86_64", "15.0", (3, 13), "Intel Macs"),
        ("Windows", "AMD64", "win-amd64", (3, 12), ""),
        ("Windows", "AMD64", "win32", (3, 12), "64-bit"),
    ],
)
def test_platform_without_wheels_is_named(monkeypatch, system, machine, release, python, problem):
    platform = SimpleNamespace(
        system=lambda: system,
        machine=lambda: machine,
        mac_ver=lambda: (release,),
        libc_ver=lambda: ("glibc", release),
        python_version=lambda: "",
    )
    monkeypatch.setattr(check_platform, "platform", platform)
    monkeypatch.setattr(check_platform, "sysconfig", SimpleNamespace(get_platform=lambda: release))
    monkeypatch.setattr(check_platform, "sys", SimpleNamespace(version_info=python))
    assert problem in check_platform.problem() and bool(check_platform.problem()) == bool(problem)


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_make_stops_before_pip_on_such_a_platform(tmp_path):
    for name in ("Makefile", ".python-version", "requirements.txt", "scripts/check_platform.py"):
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, name)
    Path("sitecustomize.py").write_text("import sys; sys.version_info = (3, 15, 0)")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    make = subprocess.run(["make", f"PYTHON={sys.executable}"], env=environment, capture_output=True, text=True)
    assert make.returncode and "Python 3.12 to 3.14 is needed" in make.stderr and not Path(".venv").exists()


def test_walk_through(command, tmp_path):
    pairs = [(en, zh.replace("猫", "喵星人")) for en, zh in toy_pairs("en-zh", 220)]
    pd.DataFrame(pairs, columns=["English", "Chinese"]).to_excel("my.xlsx", index=False)
    block = (ROOT / "docs" / "fine-tuning.md").read_text("utf-8").split("```")[1]
    train, evaluate, share = (shlex.split(line, comments=True)[2:] for line in block.strip().splitlines())

    _, console = command("train", *train)
    before, after = map(float, re.search(r"before fine-tuning (\S+), after (\S+)", console).groups())
    assert after > before + 15 and "non-commercial" in Path("runs/mine/README.md").read_text("utf-8")
    base, tuned = json.loads(command("evaluate", *evaluate, "--json")[0])["systems"]
    assert tuned["bleu"] > base["bleu"] + 15 and tuned["bleu_p_value"] < 0.05 and tuned["seen_in_training"] == 0
    assert Path("runs/mine/seen.bin").stat().st_size > (ROOT / "mt/bundled/zh-en/seen.bin").stat().st_size
    with serving(tmp_path, *share, script=TUNNEL_MOCKED) as (url, _):
        client = Client(url, auth=("me", "secret"), verbose=False, analytics_enabled=False)
        assert "喵星人" in client.predict("The big cat sees the old dog.", "en-zh", 4, api_name="/translate")
