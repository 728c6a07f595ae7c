"""The Translate tab, and the /translate API."""

import random
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, wraps
from pathlib import Path
from typing import Any

import gradio as gr

from mt.data.store import TEST
from mt.demo import limits, render, work
from mt.demo.common import INTERNAL, JOB, QUIET, beam_slider, direction_choices, direction_menu, guarded, model_choices
from mt.demo.hints import language_hint
from mt.demo.jobs import Jobs, Status
from mt.demo.model_registry import ModelRegistry
from mt.demo.testsets import examples, load_test_set, offered_test_sets
from mt.devices import pick_device
from mt.errors import UserError
from mt.evaluation.testset import TestSet
from mt.languages import Direction
from mt.text.glossary import read_glossary

EXAMPLES_SHOWN = 6
DETAILED_SENTENCES = 5


class TranslateTab:
    def __init__(self, registry: ModelRegistry, jobs: Jobs) -> None:
        self.registry, self.jobs = registry, jobs
        self.at_once = 1 if pick_device(registry.device).type == "mps" else 2  # MPS is not safe in two threads
        self._threads = ThreadPoolExecutor(self.at_once)

    def _translating(self, handler: Callable) -> Callable:
        """On the same few threads: each of Gradio's many would keep its own pool of freed memory."""
        return guarded(
            self.registry, wraps(handler)(lambda *arguments: self._threads.submit(handler, *arguments).result())
        )

    def build(self, page: gr.Blocks, timer: gr.Timer) -> None:
        registry, first = self.registry, self.registry.first_direction()
        with gr.Row(equal_height=True):
            direction = direction_menu(registry, scale=3, elem_id="direction")
            swap = gr.Button("⇄ Swap", scale=0, min_width=100)
            model = gr.Dropdown(
                model_choices(registry, first), label="Model", filterable=False, scale=4, min_width=280, elem_id="model"
            )
            beam = beam_slider(scale=3)
        with gr.Row():
            with gr.Column():
                source = gr.Textbox(label="Source", lines=4, autofocus=True, placeholder="Shift+Enter translates")
                reference = gr.Textbox(
                    label="Reference (optional)", lines=2, placeholder="A translation to score against"
                )
                with gr.Row():
                    go, draw = gr.Button("Translate", variant="primary"), gr.Button("Random test sentence")
            with gr.Column():
                output = gr.Textbox(label="Translation", lines=4, interactive=False, buttons=["copy"], elem_id="output")
                result = gr.HTML(elem_id="result")
        shown = gr.Dataset(components=[source], label="Examples", type="index", elem_id="examples", **_samples(first))
        with gr.Accordion("Alternatives, confidence and attention", open=False) as fold:
            details, unfolded = gr.HTML(elem_id="details"), gr.State(False)
        with gr.Accordion("Glossary", open=False):
            glossary = gr.Textbox(label="Terms", lines=3, placeholder="term = translation, one on each line")
        with gr.Accordion("Translate a text file", open=False):
            upload = gr.File(label=f"Up to {limits.ROWS:,} lines", height=120, elem_id="text-file")
            with gr.Row():
                start, cancel = gr.Button("Translate the file"), gr.Button("Cancel the file")
            translated = gr.HTML(elem_id="translated-file")

        translating: dict[str, Any] = {"concurrency_id": "translate", "concurrency_limit": self.at_once}
        settings = [direction, model, beam, glossary]
        translate: dict[str, Any] = (
            {
                "fn": self._translating(self.answer),
                "inputs": [*settings, source, reference, unfolded],
                "outputs": [output, result, details],
                "show_progress_on": output,
            }
            | INTERNAL
            | translating
        )
        gr.on([go.click, source.submit, reference.submit], **translate)
        shown.click(guarded(registry, self.example), [direction, shown], [source, reference], **QUIET).success(
            **translate
        )
        draw.click(guarded(registry, self.draw), [direction, model], [source, reference], **QUIET).success(**translate)
        fold.expand(lambda: True, None, unfolded, **QUIET).then(**translate)
        fold.collapse(lambda: False, None, unfolded, **QUIET)
        swap.click(
            guarded(registry, self.swap),
            [direction, source, output],
            [direction, source, reference, output, result],
            **QUIET,
        )
        start.click(guarded(registry, self.translate_file), [*settings, upload], translated, **JOB).failure(
            lambda: "", None, translated, **QUIET
        )
        cancel.click(self.cancel, **QUIET)

        listed = gr.State()  # the choices as this visitor last got them
        direction.change(guarded(registry, self.turn), direction, [model, shown], **QUIET)
        page.load(guarded(registry, self.turn), direction, [model, shown], **QUIET)
        gr.on(
            [page.load, timer.tick],
            guarded(registry, self.refresh),
            [direction, listed],
            [direction, model, listed],
            **QUIET,
        )
        gr.api(self._translating(self.api), api_name="translate", **translating)

    def api(self, text: str, direction: str, beam_size: int = 4) -> str:
        """Translate text with the direction's default model."""
        text, beam_size = limits.check_text("text", text), limits.check_beam_size(beam_size)
        return self.registry.api_default(self.registry.direction(direction)).translator.translate([text], beam_size)[0]

    def answer(
        self, direction_name: str, model: str, beam_size: int, terms: str, source: str, reference: str, unfolded: bool
    ) -> tuple[str, str, str]:
        source, reference = limits.check_text("source", source), limits.check_text("reference", reference)
        direction, beam_size = self.registry.direction(direction_name), limits.check_beam_size(beam_size)
        translator, glossary = self.registry.translator(direction, model), _parse_glossary(terms)
        if not source.strip():
            return "", render.note("Type some text, or choose an example."), ""
        started = time.perf_counter()
        (output,) = translator.translate([source], beam_size, glossary)
        milliseconds = 1000 * (time.perf_counter() - started)
        result = render.note(language_hint(source, direction), "hint")
        result += render.comparison(output, reference, direction.target) if reference.strip() else ""
        result += render.note(f"{model} on {translator.device}, beam {beam_size}, {milliseconds:,.0f} ms")
        sentences = translator.alternatives(source, beam_size, glossary) if unfolded else []
        details = [
            render.details(sentence, translator.explain(sentence)) for sentence in sentences[:DETAILED_SENTENCES]
        ]
        details += [render.note(f"These are the first {DETAILED_SENTENCES} sentences.")] * (
            len(sentences) > len(details)
        )
        return output, result, "".join(details)

    def example(self, direction: str, index: int) -> tuple[str, str]:
        return examples(self.registry.direction(direction))[index]

    def draw(self, direction_name: str, model: str) -> tuple[str, str]:
        """From the model's own test set, else a catalog corpus's, else the examples."""
        direction = self.registry.direction(direction_name)
        sets = offered_test_sets(self.registry, direction)
        usable = [data for label, data in sets.items() if label == f"{model}/{TEST}" or not label.endswith(TEST)]
        if not usable:
            raise UserError(f"There are no test sentences for {direction}: type one.")
        test = _remembered(usable[0], direction, Path(usable[0]).is_file() and Path(usable[0]).stat().st_mtime_ns)
        row = random.randrange(len(test))
        return test.sources[row], test.references[0][row]

    def swap(self, direction: str, source: str, output: str) -> tuple[str, str, str, str, str]:
        """Turn the direction round, ready to translate the translation back."""
        reverse = self.registry.direction(direction).reverse
        if reverse not in self.registry.offers():
            raise UserError(f"No model here translates {reverse}.")
        return str(reverse), output or source, source if output else "", "", ""

    def turn(self, direction_name: str) -> tuple[gr.Dropdown, gr.Dataset]:
        direction = self.registry.direction(direction_name)
        model = gr.Dropdown(model_choices(self.registry, direction), value=self.registry.offer(direction).name)
        return model, gr.Dataset(**_samples(direction))

    def refresh(self, direction: str, listed: object) -> Any:
        """List the runs that have appeared, and leave the visitor's choice as it is."""
        directions, models = now = (
            direction_choices(self.registry),
            model_choices(self.registry, self.registry.direction(direction)),
        )
        return gr.skip() if now == listed else (gr.update(choices=directions), gr.update(choices=models), now)

    def translate_file(
        self, direction_name: str, model: str, beam_size: int, terms: str, upload: str | None, request: gr.Request
    ) -> Iterator[str]:
        if not upload:
            raise UserError("Upload a text file first.")
        direction = self.registry.direction(direction_name)
        for message in self.jobs.run(
            request.session_hash,
            work.translate_file,
            {"files": [upload]},
            direction=direction,
            folder=self.registry.model(direction, model),
            beam_size=limits.check_beam_size(beam_size),
            glossary=read_glossary(_parse_glossary(terms), direction),
            device=self.registry.device,
        ):
            name = f"{Path(upload).stem}.{direction.target}.txt"
            yield render.status(message) if isinstance(message, Status) else render.downloads([(name, message)])

    def cancel(self, request: gr.Request) -> None:
        self.jobs.cancel(request.session_hash, work.translate_file)


@lru_cache(maxsize=4)
def _remembered(data: str, direction: Direction, modified: int) -> TestSet:
    return load_test_set(data, direction)


def _samples(direction: Direction) -> dict[str, Any]:
    sources = [source for source, _ in examples(direction)[:EXAMPLES_SHOWN]]
    return {"samples": [[source] for source in sources], "visible": bool(sources)}


def _parse_glossary(text: str) -> dict[str, str]:
    glossary = {}
    for number, line in enumerate(limits.check_text("glossary", text).splitlines(), 1):
        if line.strip():
            cells = re.split("[\t=＝→]" if re.search("[\t=＝→]", line) else "[,，;]", line.strip(), maxsplit=1)
            if len(cells) != 2:
                raise UserError(f"Line {number} of the glossary has no '=': write term = translation.")
            glossary[cells[0]] = cells[1]
    return glossary
