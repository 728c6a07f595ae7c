"""The peers' environment: benchmarks/.peers, or the folder that MT_PEERS names."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent


@cache
def python() -> Path:
    folder = Path(os.getenv("MT_PEERS", HERE / ".peers")).resolve()
    program, stamp, wanted = folder / "bin" / "python", folder / "peers.txt", (HERE / "peers.txt").read_text()
    if not stamp.exists() or stamp.read_text() != wanted:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([program, "-m", "pip", "install", "--quiet", "-r", HERE / "peers.txt"], check=True)
        stamp.write_text(wanted)
    return program


def run(script: str, folder: Path, **settings: Any) -> Any:
    """Run a script of this folder there. It takes its settings, and gives its result, as JSON."""
    done = subprocess.run(
        [python(), HERE.resolve() / script], input=json.dumps(settings), cwd=folder, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stdout[-2000:] + done.stderr[-4000:])
    return json.loads(done.stdout.splitlines()[-1])
