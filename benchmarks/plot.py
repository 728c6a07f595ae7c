"""Validation BLEU against minutes, for docs/speed.png: curves from run folders, and the ends of other runs.

python benchmarks/plot.py docs/speed.png de-en --run LABEL FOLDER ... --end LABEL MINUTES BLEU ...
"""

import argparse
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output")
    parser.add_argument("direction")
    parser.add_argument("--run", nargs=2, action="append", default=[])
    parser.add_argument("--end", nargs=3, action="append", default=[])
    options = parser.parse_args()
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for label, folder in options.run:
        metrics = pd.read_csv(Path(folder, "metrics.csv"))
        axes.plot(metrics.minutes, metrics[f"valid_bleu_{options.direction}"], marker=".", label=label)
    for (label, minutes, bleu), marker in zip(options.end, "osD^v<>", strict=False):
        axes.plot(float(minutes), float(bleu), marker, label=label)
    axes.set(xscale="log", xlabel="minutes", ylabel=f"{options.direction} validation BLEU, greedy", ylim=(20, None))
    axes.set_xticks(ticks := [0.5, 1, 2, 5, 10, 20, 60], map(str, ticks))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(options.output, dpi=100)
