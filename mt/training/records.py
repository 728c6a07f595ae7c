"""What a run leaves for people to read: its tables, its curves, and its events for TensorBoard."""

import csv
import io
import math
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mt.console import say
from mt.files import METRICS, STEPS, replacing, write_bytes
from mt.training.checkpoint import Position, Stretch

CURVES = "curves.png"
MOST_STRETCHES = 1000  # rows in steps.csv


def log_step(position: Position, step: Stretch) -> None:
    """Add a step to the position's log. When the log is full, its stretches double in length."""
    _join(position.stretches, step, position.stretch_length)
    if len(position.stretches) > MOST_STRETCHES:
        position.stretch_length *= 2
        shorter, position.stretches = position.stretches, []
        for stretch in shorter:
            _join(position.stretches, stretch, position.stretch_length)


def _join(stretches: list[Stretch], new: Stretch, length: int) -> None:
    """A stretch ends at a multiple of `length` steps. Until then, it takes in what follows."""
    if stretches and stretches[-1].step % length:
        last = stretches.pop()
        new = new._replace(loss_sum=last.loss_sum + new.loss_sum, tokens=last.tokens + new.tokens)
    stretches.append(new)


def _step_row(stretch: Stretch) -> dict[str, float]:
    return {
        "step": stretch.step,
        "minutes": stretch.seconds / 60,
        "train_loss": stretch.loss_sum / stretch.tokens if stretch.tokens else math.nan,
        "learning_rate": stretch.learning_rate,
    }


def write_tables(folder: Path, position: Position) -> None:
    _write_table(folder / METRICS, position.history)
    _write_table(folder / STEPS, [_step_row(stretch) for stretch in position.stretches])


def _write_table(path: Path, rows: list[dict[str, float]]) -> None:
    if not rows:
        return
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: f"{value:.9g}" for name, value in row.items()} for row in rows)
    with suppress(PermissionError):  # Excel locks a file that it has open; the next write has every row again
        write_bytes(path, text.getvalue().encode())


def draw_curves(folder: Path, position: Position) -> None:
    from matplotlib.figure import Figure  # slow to import, and only needed at the end

    def plot(axes: Any, rows: list[dict[str, float]], column: str, **style: Any) -> None:
        axes.plot([row["step"] for row in rows], [row[column] for row in rows], **style)

    history, steps = position.history, [_step_row(stretch) for stretch in position.stretches]
    figure = Figure(figsize=(14, 4), layout="constrained")
    loss, bleu, rate = figure.subplots(1, 3)
    plot(loss, steps, "train_loss", color="C0", alpha=0.3, linewidth=1)
    plot(loss, history, "train_loss", color="C0", marker=".", label="training, with dropout")
    plot(loss, history, "valid_loss", color="C1", marker=".", label="validation")
    for column in history[0]:
        if column.startswith("valid_bleu_"):
            plot(bleu, history, column, marker=".", label=column.removeprefix("valid_bleu_"))
    plot(rate, steps, "learning_rate")
    for axes, title in ((loss, "Loss per token"), (bleu, "Validation BLEU, greedy search"), (rate, "Learning rate")):
        axes.set(title=title, xlabel="step")
        axes.grid(alpha=0.3)
    loss.legend()
    bleu.legend()
    with replacing(folder / CURVES) as file:
        figure.savefig(file, format="png", dpi=110)


class TensorBoard:
    """Sends the rows of both tables to TensorBoard, if it is installed."""

    def __init__(self, folder: Path, position: Position) -> None:
        self.folder, self.position = folder, position
        self.writer: Any = None

    def __enter__(self) -> None:
        if not find_spec("tensorboard"):
            return
        try:
            from torch.utils.tensorboard import SummaryWriter
        except Exception as error:  # as when it does not suit the installed protobuf
            say(f"TensorBoard is installed but does not load ({type(error).__name__}), so it gets no events.")
            return
        # Purging hides the steps that a killed run logged after its last checkpoint.
        self.writer = SummaryWriter(str(self.folder), purge_step=self.position.step + 1, flush_secs=10)

    def __exit__(self, *error: object) -> None:
        if self.writer:
            self.writer.close()

    def stepped(self) -> None:
        last = self.position.stretches[-1]
        if last.step % self.position.stretch_length == 0:
            self._send(_step_row(last), ("train_loss", "learning_rate"))

    def validated(self) -> None:
        self._send(self.position.history[-1], ("valid_", "tokens_per_second"))

    def _send(self, row: dict[str, float], prefixes: tuple[str, ...]) -> None:
        for name, value in row.items():
            if self.writer and name.startswith(prefixes):
                self.writer.add_scalar(name, value, row["step"])
