"""The translate command: its time for one sentence, and its peak memory on long files.

python benchmarks/streaming.py [--lines 1 100000 1000000] [--new-every 1]      # Linux
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMAND = [sys.executable, "-m", "mt", "translate", "--direction", "de-en", "--input", "in", "--output", "out"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lines", type=int, nargs="+", default=[1, 100_000, 1_000_000])
    parser.add_argument("--new-every", type=int, default=1, help="lines for each distinct sentence, to save time")
    options = parser.parse_args()
    for lines in options.lines:
        with tempfile.TemporaryDirectory() as folder:
            with Path(folder, "in").open("w") as file:
                file.writelines(f"Ich habe {2 + line // options.new_every} Katzen.\n" for line in range(lines))
            started = time.perf_counter()
            _, status, usage = os.wait4(subprocess.Popen(COMMAND, cwd=folder, stderr=subprocess.DEVNULL).pid, 0)
            seconds = time.perf_counter() - started
            with Path(folder, "out").open() as file:
                assert status == 0 and sum(1 for _ in file) == lines
            print(f"{lines:>9,} lines: {seconds:6.1f} s, peak {usage.ru_maxrss / 1024:.0f} MB", flush=True)
