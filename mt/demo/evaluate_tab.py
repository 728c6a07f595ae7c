"""The Evaluate tab."""

from collections.abc import Iterator
from dataclasses import replace
from html import escape
from typing import Any

import gradio as gr

from mt.data.readers import ReadOptions
from mt.demo import limits, render, work
from mt.demo.common import JOB, QUIET, beam_slider, direction_choices, direction_menu, guarded, model_choices
from mt.demo.jobs import Jobs, Status
from mt.demo.model_registry import ModelRegistry
from mt.demo.testsets import load_test_set, offered_test_sets
from mt.errors import UserError
from mt.evaluation.testset import TestSet
from mt.languages import Direction
from mt.limits import SWEEP
from mt.storage.lookup import find_model

TER, SWEEP_CHOICE = "TER (slow)", f"Beam-size sweep ({', '.join(map(str, SWEEP))})"
ORDERS = ["Detect", "Source first", "Target first"]


class EvaluateTab:
    def __init__(self, registry: ModelRegistry, jobs: Jobs) -> None:
        self.registry, self.jobs = registry, jobs

    def build(self, tab: gr.Tab) -> None:
        registry = self.registry
        with gr.Row():
            direction = direction_menu(registry, min_width=220, elem_id="evaluate-direction")
            beam = beam_slider()
            extras = gr.CheckboxGroup([TER, SWEEP_CHOICE], label="Also")
        with gr.Row():
            with gr.Column():
                info = None if registry.public else "Or type a catalog name or a path"
                named = gr.Dropdown([], label="Test set", info=info, allow_custom_value=True, elem_id="test-set")
                label = f"Or upload one: a table, or a file for each language (up to {limits.ROWS:,} rows)"
                test_files = gr.File(label=label, file_count="multiple", height=140, elem_id="test-files")
                order = gr.Radio(ORDERS, value=ORDERS[0], label="Columns of an upload with no header")
            with gr.Column():
                info = "The first is the baseline of the paired test"
                models = gr.Dropdown([], label="Models", info=info, multiselect=True, elem_id="models")
                label = "Output files of other systems, one line for each sentence"
                output_files = gr.File(label=label, file_count="multiple", height=140, elem_id="output-files")
        with gr.Row():
            start, cancel = gr.Button("Evaluate", variant="primary", elem_id="evaluate"), gr.Button("Cancel")
        summary = gr.HTML(elem_id="summary")
        table = gr.Dataframe(
            label="Sentences, worst first", interactive=False, wrap=True, visible=False, elem_id="sentences"
        )

        tab.select(guarded(registry, self.refresh), [direction, named, models], [direction, named, models], **QUIET)
        direction.input(guarded(registry, self.turn), direction, [direction, named, models], **QUIET)
        inputs = [direction, named, test_files, order, models, output_files, beam, extras]
        start.click(guarded(registry, self.evaluate), inputs, [summary, table], **JOB).failure(
            lambda: "", None, summary, **QUIET
        )
        cancel.click(self.cancel, **QUIET)

    def turn(self, direction: str) -> tuple[Any, Any, Any]:
        return self.refresh(direction, None, None)

    def refresh(self, direction_name: str, named: str | None, models: list[str] | None) -> tuple[Any, Any, Any]:
        direction = self.registry.direction(direction_name)
        sets = list(offered_test_sets(self.registry, direction))
        return (
            gr.update(choices=direction_choices(self.registry)),
            gr.update(choices=sets, value=named or next(iter(sets), None)),
            gr.update(
                choices=model_choices(self.registry, direction),
                value=models if named else [self.registry.offer(direction).name],
            ),
        )

    def evaluate(
        self,
        direction_name: str,
        named: str | None,
        test_files: list[str] | None,
        order: str,
        models: list[str] | None,
        output_files: list[str] | None,
        beam_size: int,
        extras: list[str],
        request: gr.Request,
    ) -> Iterator[tuple[str, Any]]:
        direction, models, output_files = self.registry.direction(direction_name), models or [], output_files or []
        if not 1 <= len(models) + len(output_files) <= limits.SYSTEMS:
            raise UserError(f"Choose from 1 to {limits.SYSTEMS} models and output files to score.")
        for message in self.jobs.run(
            request.session_hash,
            work.evaluate,
            {"test_files": test_files or [], "output_files": output_files},
            test=None if test_files else self._named_test_set(named, direction),
            direction=direction,
            options=ReadOptions(columns={ORDERS[1]: direction, ORDERS[2]: direction.reverse}.get(order)),
            models={name: find_model(self.registry.model(direction, name), direction) for name in models},
            ter=TER in extras,
            beam_size=limits.check_beam_size(beam_size),
            sweep=SWEEP if SWEEP_CHOICE in extras else (),
            device=self.registry.device,
            count_seen=not self.registry.public,  # or a visitor could ask whether a sentence was in the owner's data
        ):
            if isinstance(message, Status):
                yield render.status(message), gr.update(visible=False)
            else:
                links = render.downloads([("sentences.csv", message.csv), ("report.html", message.html)])
                summary = f'<h2>{escape(message.title)}</h2><div class="wide">{message.summary}</div><p>{links}</p>'
                widths = [_width(column) for column in message.sentences.columns]
                yield summary, gr.update(value=message.sentences.head(limits.ROWS), column_widths=widths, visible=True)

    def _named_test_set(self, name: str | None, direction: Direction) -> TestSet:
        sets = offered_test_sets(self.registry, direction)
        if not name or (self.registry.public and name not in sets):
            raise UserError("Choose a test set from the list, or upload one.")
        test = load_test_set(sets.get(name, name), direction)
        return replace(test, name=name) if name in sets else test

    def cancel(self, request: gr.Request) -> None:
        self.jobs.cancel(request.session_hash, work.evaluate)


def _width(column: str) -> str:
    return {"row": "80px", "BLEU": "90px", "chrF": "90px", "system": "120px"}.get(column, "250px")
