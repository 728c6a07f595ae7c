"""The translate command: its time for one sentence, and its speed and peak memory on files of distinct lines.

python benchmarks/streaming.py [--lines 1 100000 1000000]      # Linux
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def write_lines(path: Path, count: int) -> None:
    """Short sentences, no two alike, of the commonest German nouns that the bundled model knows."""
    from mt import Translator

    model = Translator.load("en-de").model
    pieces = (model.tokenizer.side("de").vocabulary[index] for index in model.transformer.pieces(1))
    nouns = [piece[1:] for piece in pieces if piece[0] == "▁" and piece[1:].istitle() and len(piece) > 5][:1000]
    size = len(nouns)
    with path.open("w", encoding="utf-8") as file:
        for line in range(count):
            file.write(
                f"{nouns[line % size]} {['und', 'mit', 'oder'][line // size**2]} {nouns[line // size % size]}.\n"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lines", type=int, nargs="+", default=[1, 100_000, 1_000_000])
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write:  # in a process of its own, since a child's peak memory starts at its parent's
        sys.exit(write_lines(options.write, options.lines[0]))
    for lines in options.lines:
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([sys.executable, __file__, "--write", f"{folder}/in", "--lines", str(lines)], check=True)
            command = [
                sys.executable,
                "-m",
                "mt",
                "translate",
                "--direction",
                "de-en",
                "--input",
                "in",
                "--output",
                "out",
            ]
            started = time.perf_counter()
            _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL).pid, 0)
            seconds = time.perf_counter() - started
            assert status == 0 and Path(folder, "out").read_bytes().count(b"\n") == lines
            print(f"{lines:>9,} lines: {seconds:6.1f} s, peak {usage.ru_maxrss / 1024:.0f} MB", flush=True)
