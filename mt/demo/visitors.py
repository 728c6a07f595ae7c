"""Each visitor's state of a tab, and keeping their browser in step with it."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from mt.demo import limits
from mt.demo.state import TabState, View


class Event(NamedTuple):
    """What page.js says about an event."""

    number: int
    drawn: int  # the last event whose answer was on the page when this one's form was read
    is_resent: bool  # then an answer to it may have been lost

    @classmethod
    def of(cls, headers: Mapping[str, str]) -> "Event":
        number, drawn = (headers.get(name, "") for name in ("x-event", "x-drawn"))
        is_numbered = number.isdecimal() and drawn.isdecimal()
        return cls(int(number) if is_numbered else 0, int(drawn) if is_numbered else 0, "x-resent" in headers)


class Visitor:
    def __init__(self, state: TabState) -> None:
        self.state = state
        self._drawn: View = {}  # what the browser has, or is about to get
        self._replaced: dict[str, list[tuple[int, Any]]] = {}  # values that an answer overwrote, and its number
        self._lock = threading.Lock()

    def answer(self, event: Event, form: dict[str, Any], action: Callable[[TabState], None]) -> View:
        """Read the form, act, and return only what the browser lacks, which leaves text that is being typed alone."""
        with self._lock:
            if event.is_resent:
                self._drawn = {}
            self._read(event, form)
            action(self.state)
            before, self._drawn = self._drawn, self.state.view()
            changes = {name: _differing(after, before.get(name, {})) for name, after in self._drawn.items()}
            for name in form:
                if "value" in changes[name] and "value" in before.get(name, {}):
                    self._replaced[name].append((event.number, before[name]["value"]))
            return changes

    def _read(self, event: Event, form: dict[str, Any]) -> None:
        """A form that was read before an answer was drawn still has the values that the answer replaces."""
        current = {}
        for name, value in form.items():
            replaced = self._replaced.get(name, [])
            self._replaced[name] = [(number, old) for number, old in replaced if event.drawn < number < event.number]
            if all(value != old for _, old in self._replaced[name]):
                current[name] = value
                self._drawn[name] = self._drawn.get(name, {}) | {"value": value}
        self.state.read(current)

    def size(self) -> int:
        values = [value for properties in self._drawn.values() for value in properties.values()]
        return sum(len(value) for value in values if isinstance(value, str))


def _differing(properties: dict[str, Any], old: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in properties.items() if key not in old or old[key] != value}


class Visitors:
    """Those who have been away longest are forgotten, when there are too many or their results are too large."""

    def __init__(self, new_state: Callable[[], TabState]) -> None:
        self._new_state = new_state
        self._by_session: OrderedDict[str | None, Visitor] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, session: str | None) -> Visitor:
        with self._lock:
            if session not in self._by_session:
                self._make_room()
                self._by_session[session] = Visitor(self._new_state())
            self._by_session.move_to_end(session)
            return self._by_session[session]

    def _make_room(self) -> None:
        held = sum(visitor.size() for visitor in self._by_session.values())
        while len(self._by_session) >= limits.VISITORS or held > limits.HELD_CHARACTERS:
            _, oldest = self._by_session.popitem(last=False)
            held -= oldest.size()

    def leave(self, session: str | None) -> None:
        visitor = self._by_session.get(session)
        if visitor and visitor.state.job:
            visitor.state.job.abandon()
