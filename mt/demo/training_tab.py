"""The Training tab: the state and the curves of each run. It only reads."""

import csv
import math
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

import numpy as np

from mt.demo import render
from mt.demo.plots import COLOURS, Line, line_plot
from mt.demo.state import Services, TabState, View
from mt.files import METRICS, RECORD, STEPS
from mt.storage.info import RUNS
from mt.training.run import run_status

PLOTS = {
    "valid_bleu": "Validation BLEU (greedy search)",
    "valid_loss": "Validation loss",
    "train_loss": "Training loss",
    "learning_rate": "Learning rate",
}
AXES = {"step": "Steps", "epoch": "Epochs", "minutes": "Minutes"}
RUNS_AT_FIRST = 5
LONGEST_LINE = 10_000  # characters; the csv module refuses very long cells

Row = dict[str, float]


@dataclass
class Form:
    runs: list[str] = field(default_factory=list)
    axis: str = "step"


class TrainingTab(TabState):
    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.form = Form()
        self._seen: set[str] = set()

    def folders(self) -> dict[str, Path]:
        """Each run's folder, the last to start first. A run is here before it has saved a model."""
        found = {offer.name: offer.folder for offers in self.registry.offers().values() for offer in offers}
        found = {folder.name: folder for folder in RUNS.glob("*")} | found
        started = {name: _started(folder) for name, folder in found.items()}
        return {name: found[name] for name in sorted(found, key=lambda name: -started[name]) if started[name]}

    def draw(self) -> View:
        folders = self.folders()
        if gone := self.gone("runs", self.form.runs, folders):
            self.notice = f"{' and '.join(gone)} can no longer be found."
        new = [name for name in folders if name not in self._seen][:RUNS_AT_FIRST]
        self._seen = set(folders)
        self.form.runs = [name for name in dict.fromkeys(self.form.runs + new) if name in folders]
        problems = "".join(render.note(problem, "hint") for problem in self.registry.problems())
        if not folders:
            curves = render.note("There is no run yet. Start one with: python train.py --direction de-en")
        else:
            curves = _curves({name: folders[name] for name in self.form.runs}, self.form.axis)
        return {"runs": {"choices": list(folders)}, "curves": {"value": problems + curves}}


def _started(folder: Path) -> float:
    """When the run was started or resumed, or 0 for a folder that holds none."""
    for name in (RECORD, METRICS):
        try:
            return (folder / name).stat().st_mtime
        except OSError:
            continue
    return 0


def _curves(folders: dict[str, Path], axis: str) -> str:
    axis = axis if axis in AXES else "step"
    legend, lines = [], {column: list[Line]() for column in PLOTS}
    for index, (name, folder) in enumerate(folders.items()):
        colour = COLOURS[index % len(COLOURS)]
        validations, unreadable = _read_table(folder / METRICS)
        steps, unreadable_steps = _read_table(folder / STEPS)
        _add_epochs(steps, validations)
        for column in PLOTS:
            points = _points(steps, axis, column) or _points(validations, axis, column)
            lines[column].append(Line(name, colour, points))
        facts = _facts(folder, validations, steps)
        for table, count in ((METRICS, unreadable), (STEPS, unreadable_steps)):
            if count:
                facts.append(f"{table} has rows without numbers ({count}), which are left out")
        swatch = f'<span class="swatch" style="background:{colour}"></span>'
        legend.append(f"<li>{swatch}<b>{escape(name)}</b>: {', '.join(facts)}</li>")
    plots = "".join(line_plot(title, AXES[axis], lines[column]) for column, title in PLOTS.items())
    return f'<ul class="legend">{"".join(legend)}</ul><div class="plots">{plots}</div>' if folders else ""


def _facts(folder: Path, validations: list[Row], steps: list[Row]) -> list[str]:
    state, seconds_left = run_status(folder)
    facts: list[str] = [state]
    if seconds_left is not None:
        hours, minutes = divmod(math.ceil(seconds_left / 60), 60)
        facts.append(f"about {hours} h {minutes} min left" if hours else f"about {max(minutes, 1)} min left")
    if rows := steps + validations:
        facts.append(f"step {max(row['step'] for row in rows):,.0f}")
    if scores := [bleu for _, bleu in _points(validations, "step", "valid_bleu")]:
        facts.append(f"best validation BLEU {max(scores):.1f}")
    return facts


def _read_table(path: Path) -> tuple[list[Row], int]:
    """The finite numbers of each row that has a step, and how many other rows there are that are not empty.

    The owner may have edited the file, or saved it from a spreadsheet that writes semicolons and decimal commas.
    """
    try:
        lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    except OSError:
        return [], 0
    table = [cells for line in lines if any(cells := _cells(line))]
    header = next((cells for cells in table if "step" in cells), [])
    rows = [_numbers(header, cells) for cells in table if cells != header]
    usable = [row for row in rows if "step" in row]
    return sorted(usable, key=lambda row: row["step"]), len(rows) - len(usable)


def _cells(line: str) -> list[str]:
    """Each line is read alone, so that a stray quote spoils no other."""
    separator = max(",\t", key=line.count) if line.count(";") < 3 else ";"
    cells = next(csv.reader([line[:LONGEST_LINE].lower()], delimiter=separator, skipinitialspace=True), [])
    if separator == ";":
        cells = [cell.replace(".", "").replace(",", ".") if "," in cell else cell for cell in cells]
    return [cell.strip() for cell in cells]


def _numbers(header: list[str], cells: list[str]) -> Row:
    row = {}
    for name, cell in zip(header, cells, strict=False):
        try:
            row[name] = float(cell)
        except ValueError:
            continue
    return {name: number for name, number in row.items() if math.isfinite(number)}


def _add_epochs(steps: list[Row], validations: list[Row]) -> None:
    """steps.csv has no epochs, so they are interpolated, up to the last validation."""
    known = [(0.0, 0.0), *_points(validations, "step", "epoch")]
    known_steps, known_epochs = zip(*known, strict=True)
    for row in steps:
        if row["step"] <= known_steps[-1]:
            row["epoch"] = float(np.interp(row["step"], known_steps, known_epochs))


def _points(rows: list[Row], x: str, y: str) -> list[tuple[float, float]]:
    return [(row[x], row[y]) for row in rows if x in row and y in row]
