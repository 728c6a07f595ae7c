"""What a run leaves for people to read: its table of metrics, and its curves."""

import csv
import io
from contextlib import suppress
from pathlib import Path

from mt.files import replacing, write_bytes
from mt.training.run import METRICS

CURVES = "curves.png"


def write_metrics(folder: Path, history: list[dict[str, float]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, history[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: round(value, 7) for name, value in row.items()} for row in history)
    with suppress(PermissionError):  # Excel locks a file that it has open; the next write has every row again
        write_bytes(folder / METRICS, text.getvalue().encode())


def draw_curves(folder: Path, history: list[dict[str, float]]) -> None:
    from matplotlib.figure import Figure  # slow to import, and only needed at the end

    figure = Figure(figsize=(10, 4), layout="constrained")
    loss, bleu = figure.subplots(1, 2)
    directions = {name: name.removeprefix("valid_bleu_") for name in history[0] if name.startswith("valid_bleu_")}
    for axes, title, lines in (
        (loss, "Loss for each token", {"train_loss": "training, with dropout", "valid_loss": "validation"}),
        (bleu, "Validation BLEU, greedy search", directions),
    ):
        for column, label in lines.items():
            axes.plot([row["step"] for row in history], [row[column] for row in history], marker=".", label=label)
        axes.set(title=title, xlabel="step")
        axes.grid(alpha=0.3)
        axes.legend()
    with replacing(folder / CURVES) as file:
        figure.savefig(file, format="png", dpi=110)
