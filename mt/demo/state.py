"""One visitor's state of one tab. Everything that the tab shows is derived from it, by `view`.

An event reads the form into the state, runs an action on the state, and draws the view. None of this needs Gradio.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from typing import Any, NamedTuple

from mt.demo import render
from mt.demo.jobs import Job, Jobs, Status
from mt.demo.messages import in_page_terms
from mt.demo.model_registry import ModelRegistry
from mt.demo.tasks import Tasks, Workers
from mt.errors import UserError
from mt.languages import Direction, name_of

View = dict[str, dict[str, Any]]  # the properties of each component, by the component's name

BUSY_POLL_SECONDS = 0.3
IDLE_POLL_SECONDS = 3  # for the owner's page, which follows the runs on disk


class Services(NamedTuple):
    """What all visitors share."""

    registry: ModelRegistry
    workers: Workers
    jobs: Jobs


class TabState:
    form: Any  # a dataclass, with a field for each component that the visitor fills in

    def __init__(self, services: Services) -> None:
        self.services, self.registry = services, services.registry
        self.is_open = False
        self.tasks = Tasks(services.workers)
        self.job: Job | None = None
        self.job_settings: object = None
        self.errors: dict[str, str] = {}  # why the last action was refused, by the place on the page that says so
        self.notice = ""  # what the page has changed by itself, and why
        self._offered: dict[str, Collection[str]] = {}  # each menu's choices, as last drawn

    def read(self, values: Mapping[str, object]) -> None:
        """Take the form as the browser has it. A value of the wrong type, such as an unfilled menu's, is ignored."""
        types = {field.name: field.type for field in fields(self.form)}
        accepted = {name: _encodable(value) for name, value in values.items() if _is_a(value, types[name])}
        self.form = replace(self.form, **accepted)

    def open(self) -> None:
        self.is_open = True

    def close(self) -> None:
        if self.is_open:
            self.notice = ""  # it has been seen
        self.is_open = False

    def start_job(self, settings: object, start: Callable[[], Job]) -> None:
        """Replace the job, unless it is running with these very settings, as after a double click."""
        if self.job and self.job.is_running() and settings == self.job_settings:
            return
        self.drop_job()
        with self.errors_in("job"):
            self.job, self.job_settings = start(), settings

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()

    def drop_job(self) -> None:
        self.cancel()
        self.job = None

    def job_report(self) -> tuple[str, Any]:
        """The job's progress or its error, as HTML; and its result, once there is one."""
        errors, latest = self.errors.get("job", ""), self.job.report() if self.job else None
        if isinstance(latest, Status):
            return errors + render.status(*latest), None
        if isinstance(latest, UserError):
            return errors + self.message(latest), None
        return errors, latest

    def view(self) -> View:
        with self.tasks:
            view = self.draw()
        for name, value in asdict(self.form).items():
            view[name] = view.get(name, {}) | {"value": value}
        view["notice"] = {"value": render.note(self.notice, "hint")}
        follows_runs = self.is_open and not self.registry.public
        seconds = BUSY_POLL_SECONDS if self.is_busy() else IDLE_POLL_SECONDS
        view["timer"] = {"value": seconds, "active": self.is_busy() or follows_runs}
        return view

    def draw(self) -> View:
        """The view, apart from the form's values."""
        raise NotImplementedError

    def is_busy(self) -> bool:
        """Whether what was just drawn is waiting for a result."""
        return self.tasks.is_waiting or bool(self.job and not self.job.end_reported)

    @contextmanager
    def errors_in(self, place: str) -> Iterator[None]:
        """Keep a mistake on the page until the next action in the same place."""
        self.errors.pop(place, None)
        try:
            yield
        except UserError as error:
            self.errors[place] = self.message(error)

    def message(self, error: UserError) -> str:
        return render.error(self.registry.without_paths(in_page_terms(error)))

    def gone(self, menu: str, chosen: Collection[str], offered: Collection[str]) -> list[str]:
        """The choices that this menu offered when it was last drawn, and no longer does."""
        before, self._offered[menu] = self._offered.get(menu, ()), offered
        return [name for name in chosen if name in before and name not in offered]


class DirectionTab(TabState):
    """A tab whose form has a direction."""

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.direction = self.registry.first_direction()
        self._drawn_direction: Direction | None = None

    def read(self, values: Mapping[str, object]) -> None:
        super().read(values)
        offered = {str(direction): direction for direction in self.registry.offers()}
        self.direction = offered.get(self.form.direction, self.direction)

    def settle_direction(self) -> bool:
        """Leave a direction whose last model has gone. Returns whether the direction is new since the last view."""
        if self.direction not in self.registry.offers():
            gone, self.direction = self.direction, self.registry.first_direction()
            self.notice = f"No model translates {label(gone)} any more, so the direction is {label(self.direction)}."
        self.form.direction = str(self.direction)
        is_new, self._drawn_direction = self.direction != self._drawn_direction, self.direction
        return is_new

    def direction_menu(self) -> dict[str, Any]:
        return {"choices": [(label(direction), str(direction)) for direction in self.registry.offers()]}


def label(direction: Direction) -> str:
    return f"{name_of(direction.source)} → {name_of(direction.target)}"


def menu(labels: Mapping[Any, str]) -> dict[str, Any]:
    """A menu's properties, from the label of each value."""
    return {"choices": [(text, value) for value, text in labels.items()]}


def _is_a(value: object, kind: Any) -> bool:
    if kind == list[str]:
        return isinstance(value, list) and all(isinstance(item, str) for item in value)
    return isinstance(value, kind)


def _encodable(value: object) -> object:
    """Half of an emoji can be pasted into a box, but not sent back to it."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
