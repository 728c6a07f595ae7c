"""The Training tab: the curves of finished and running runs. It only reads."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr
import pandas as pd

from mt.demo.common import QUIET
from mt.demo.model_registry import ModelRegistry
from mt.storage.info import RUNS
from mt.training.run import METRICS

PLOTS = {
    "valid_bleu": "Validation BLEU (greedy)",
    "valid_loss": "Validation loss",
    "train_loss": "Training loss",
    "learning_rate": "Learning rate",
}
AXES = ["step", "epoch", "minutes"]
RUNS_AT_FIRST = 5


class TrainingTab:
    def __init__(self, registry: ModelRegistry) -> None:
        self.registry = registry

    def build(self, tab: gr.Tab, others: list[gr.Tab]) -> None:
        with gr.Row():
            runs = gr.Dropdown([], label="Runs", multiselect=True, scale=3, elem_id="runs")
            axis = gr.Radio(AXES, value=AXES[0], label="Against")
        empty = gr.Markdown("No run has validated yet. Start one with `python train.py --direction de-en`.")
        plots = []
        for row in (list(PLOTS)[:2], list(PLOTS)[2:]):
            with gr.Row():
                plots += [gr.LinePlot(x="step", y=name, min_width=320, elem_id=name, **_look(name)) for name in row]
        timer, drawn = gr.Timer(5, active=False), gr.State(({}, None))
        triggers = [tab.select, timer.tick, runs.input, axis.input]
        gr.on(triggers, self.draw, [runs, axis, drawn], [runs, empty, drawn, *plots], **QUIET)
        tab.select(lambda: gr.Timer(active=True), None, timer, **QUIET)
        gr.on([other.select for other in others], lambda: gr.Timer(active=False), None, timer, **QUIET)

    def logs(self) -> dict[str, Path]:
        """Each run's table of metrics, the most recently written first."""
        found = {offer.name: offer.folder / METRICS for offers in self.registry.offers().values() for offer in offers}
        found = {path.parent.name: path for path in RUNS.glob(f"*/{METRICS}")} | found
        return dict(
            sorted(((n, p) for n, p in found.items() if p.is_file()), key=lambda item: -item[1].stat().st_mtime)
        )

    def draw(self, chosen: list[str], axis: str, drawn: tuple[dict[str, float], object]) -> Any:
        logs = self.logs()
        written = {name: path.stat().st_mtime for name, path in logs.items()}
        new = [name for name in logs if name not in drawn[0]][:RUNS_AT_FIRST]
        chosen = [name for name in dict.fromkeys([*chosen, *new]) if name in logs]
        if drawn == (now := (written, (chosen, axis))):
            return gr.skip()
        frames = []
        for name in chosen:
            with suppress(OSError, ValueError):  # a table that its owner has edited must not hide the others
                frames.append(pd.read_csv(logs[name], usecols=[*AXES, *PLOTS]).assign(run=name))
        table = pd.concat(frames) if frames else None
        plots = [gr.LinePlot(table, x=axis, y=name, visible=bool(frames), **_look(name)) for name in PLOTS]
        return gr.update(choices=list(logs), value=chosen), gr.update(visible=not logs), now, *plots


def _look(name: str) -> dict[str, Any]:
    return {"color": "run", "title": PLOTS[name], "y_title": "", "height": 300}
