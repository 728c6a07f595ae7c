"""What ties a tab's Gradio components to each visitor's state of that tab."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from types import SimpleNamespace
from typing import Any

import gradio as gr

from mt.demo.state import Services, TabState
from mt.demo.visitors import Event, Visitors

# Events are plain requests, outside Gradio's queue, and page.js sends them one at a time. Gradio neither converts nor
# checks their values: it would raise an error for a menu's choice that has just gone, which the state deals with.
EVENT: dict[str, Any] = {
    "queue": False,
    "preprocess": False,
    "postprocess": False,
    "trigger_mode": "always_last",
    "show_progress": "hidden",
    "show_progress_on": [],
    "api_visibility": "private",
}


class Binding:
    def __init__(self, prefix: str, kind: type[TabState], services: Services, components: SimpleNamespace) -> None:
        """`components` has the names that the state's view uses. Each gets the HTML id `prefix-name`.

        The tab itself must have the id `prefix`.
        """
        self.prefix, self.components = prefix, vars(components)
        self.form_names = [field.name for field in fields(kind(services).form)]
        self.visitors = Visitors(lambda: kind(services))
        for name, component in self.components.items():
            component.elem_id = f"{prefix}-{name}"
        self.on([self.components[name].change for name in self.form_names])
        self.on([components.timer.tick])

    def on(self, triggers: Sequence[Any], action: Callable | None = None, argument: Any = None) -> None:
        """On these events call `action(state)`, or `action(state, value of the argument)`, and draw."""

        def handle(request: gr.Request, *values: Any) -> list[dict[str, Any]]:
            def act(state: TabState) -> None:
                if request.headers.get("x-tab", "") not in ("", self.prefix):
                    state.close()
                if action:
                    action(state, *values[len(form) :])

            form = dict(zip(self.form_names, values, strict=False))
            changes = self.visitors.get(request.session_hash).answer(Event.of(request.headers), form, act)
            return [gr.update(**changes.get(name, {})) for name in self.components]

        inputs = [self.components[name] for name in self.form_names]
        inputs += [argument] if argument else []
        gr.on(triggers, handle, inputs, list(self.components.values()), **EVENT)

    def leave(self, request: gr.Request) -> None:
        self.visitors.leave(request.session_hash)
