"""What the tabs share: the direction menu, and how a mistake reaches the visitor."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from html import escape
from typing import Any

import gradio as gr

from mt.demo import limits
from mt.demo.model_registry import ModelRegistry
from mt.errors import UserError
from mt.languages import Direction, name_of

INTERNAL: dict[str, Any] = {"api_visibility": "private"}  # /translate is the only API
QUIET: dict[str, Any] = INTERNAL | {"show_progress": "hidden", "concurrency_limit": 4}
JOB: dict[str, Any] = QUIET | {"concurrency_limit": None}  # `Jobs` refuses too many, so that none waits in the queue


def direction_choices(registry: ModelRegistry) -> list[tuple[str, str]]:
    return [(f"{name_of(source)} → {name_of(target)}", f"{source}-{target}") for source, target in registry.offers()]


def model_choices(registry: ModelRegistry, direction: Direction) -> list[tuple[str, str]]:
    return [(label, name) for name, label in registry.labels(direction).items()]


def direction_menu(registry: ModelRegistry, **options: Any) -> gr.Dropdown:
    return gr.Dropdown(
        direction_choices(registry),
        value=str(registry.first_direction()),
        label="Direction",
        filterable=False,
        **options,
    )


def beam_slider(**options: Any) -> gr.Slider:
    return gr.Slider(1, limits.BEAM_SIZE, 4, step=1, label="Beam size", **options)


def guarded(registry: ModelRegistry, handler: Callable) -> Callable:
    """The handler, with a user's mistake shown as its message. Gradio shows nothing of any other error."""

    @contextmanager
    def messages() -> Iterator[None]:
        try:
            yield
        except UserError as error:  # Gradio renders the message as HTML
            raise gr.Error(escape(registry.without_paths(str(error)), quote=False), print_exception=False) from None

    @wraps(handler)
    def generator(*arguments: Any) -> Iterator[Any]:
        with messages():
            yield from handler(*arguments)

    return generator if inspect.isgeneratorfunction(handler) else messages()(handler)
