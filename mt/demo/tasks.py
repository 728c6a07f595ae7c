"""Short work, such as translating what is typed, done in the background while the page stays responsive."""

import threading
import time
import traceback
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from mt.demo import limits
from mt.errors import UserError

PATIENCE_SECONDS = 0.3  # how long one view waits for its results, before it is drawn without them
UNEXPECTED = "That failed unexpectedly; the server's console has the details."


class Workers:
    """A few threads for all visitors: each of Gradio's many would keep its own pool of freed memory."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._threads = ThreadPoolExecutor(count)
        self._places = threading.Semaphore(limits.QUEUE)

    def submit[T](self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        if not self._places.acquire(blocking=False):
            raise UserError("The server is busy: try again in a moment.")
        future = self._threads.submit(_reporting_faults, function, *arguments)
        future.add_done_callback(lambda _: self._places.release())
        return future


def _reporting_faults[T](function: Callable[..., T], *arguments: Any) -> T:
    try:
        return function(*arguments)
    except UserError:
        raise
    except Exception:
        traceback.print_exc()
        raise UserError(UNEXPECTED) from None


class Tasks:
    """The calls whose results one visitor's view needs. Use it as a context, around each drawing of the view.

    A result is looked up by its call, so one that belongs to an earlier request can never be shown. A call that the
    view no longer asks for is dropped.
    """

    def __init__(self, workers: Workers) -> None:
        self.workers = workers
        self.is_waiting = False
        self._calls: dict[Hashable, Future] = {}
        self._earlier: dict[Hashable, Future] = {}  # while a view is drawn, the calls of the one before

    def __enter__(self) -> None:
        self._earlier, self._calls = self._calls, {}
        self._deadline, self.is_waiting = time.monotonic() + PATIENCE_SECONDS, False

    def __exit__(self, *error: object) -> None:
        for future in self._earlier.values():
            future.cancel()
        self._earlier = {}

    def result[T](self, function: Callable[..., T], *arguments: Hashable) -> T | None:
        """What the call returns or raises, or None while it runs."""
        call = (function, arguments)
        if call not in self._calls:
            is_started = call in self._earlier
            self._calls[call] = self._earlier.pop(call) if is_started else self.workers.submit(function, *arguments)
        future = self._calls[call]
        if wait([future], max(0, self._deadline - time.monotonic())).done:
            return future.result()
        self.is_waiting = True
        return None
