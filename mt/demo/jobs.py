"""Long work, each in a process of its own.

In a thread, scoring would hold Python's lock and stall every translation; and a thread cannot be cancelled.
"""

import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from mt.demo import limits
from mt.demo.messages import in_page_terms
from mt.demo.tasks import UNEXPECTED
from mt.demo.uploads import expired
from mt.errors import UserError

Uploads = Mapping[str, Sequence[Path]]  # by the name of the argument that they become


class Status(NamedTuple):
    what: str
    done: int = 0
    total: int = 0  # 0 where it is not known


class Job:
    """Runs `work(report_progress, **uploads, **arguments)`, with its own copies of the uploads."""

    def __init__(self, work: Callable, uploads: Uploads, arguments: dict[str, Any], public: bool) -> None:
        self.end_reported = False
        self._latest: Any = Status("Starting")
        self._time_limit = limits.JOB_SECONDS if public else float("inf")
        self._cancelled = threading.Event()
        self._give_up_at = float("inf")
        self._thread = threading.Thread(target=self._run, args=(work, uploads, arguments), daemon=True)
        self._thread.start()

    def is_running(self) -> bool:
        return self._thread.is_alive()

    def report(self) -> Any:
        """A `Status` while it runs, and then its result or a `UserError`."""
        self._give_up_at = float("inf")
        latest = self._latest
        self.end_reported = not isinstance(latest, Status)
        return latest

    def cancel(self) -> None:
        self._cancelled.set()
        self._thread.join()

    def abandon(self) -> None:
        """The visitor has left, or lost the connection. Unless a report is asked for soon, the job is cancelled."""
        self._give_up_at = time.monotonic() + limits.ABSENCE_SECONDS

    def _run(self, work: Callable, uploads: Uploads, arguments: dict[str, Any]) -> None:
        outcome: Any = UserError(UNEXPECTED)
        try:
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                try:
                    copies = {name: _side_by_side(files, Path(folder, name)) for name, files in uploads.items()}
                    outcome = self._watch(work, copies | arguments)
                except UserError as error:
                    outcome = _without_folders(error, [Path(folder, name) for name in uploads])
        finally:
            self._latest = outcome

    def _watch(self, work: Callable, arguments: dict[str, Any]) -> Any:
        context = multiprocessing.get_context("spawn")
        receiver, sender = context.Pipe(duplex=False)
        process = context.Process(target=_serve, args=(sender, work, arguments), daemon=True)
        process.start()
        sender.close()
        started = time.monotonic()
        try:
            while not self._cancelled.is_set() and time.monotonic() < self._give_up_at:
                if time.monotonic() - started > self._time_limit:
                    raise UserError(f"That took more than {self._time_limit / 60:g} minutes: try less text.")
                if receiver.poll(0.1):
                    message = receiver.recv()
                    if isinstance(message, UserError):
                        raise message
                    if not isinstance(message, Status):
                        return message
                    self._latest = message
            raise UserError("Cancelled." if self._cancelled.is_set() else "Cancelled, because the page was away.")
        except EOFError:
            raise UserError(UNEXPECTED) from None
        finally:
            process.kill()
            process.join()
            receiver.close()


class Jobs:
    """Starts jobs, unless too many are running."""

    def __init__(self, public: bool) -> None:
        self.public = public
        self._running: list[Job] = []
        self._lock = threading.Lock()

    def start(self, work: Callable, uploads: Uploads, **arguments: Any) -> Job:
        with self._lock:
            self._running = [job for job in self._running if job.is_running()]
            if len(self._running) >= limits.JOBS:
                raise UserError("The server is busy with other files and evaluations: try again in a moment.")
            self._running.append(Job(work, uploads, arguments, self.public))
            return self._running[-1]


def _side_by_side(files: Sequence[Path], folder: Path) -> list[Path]:
    """Copy uploads into one folder, where a pair of files must be."""
    folder.mkdir()
    try:
        return [Path(shutil.copy(file, folder)) for file in files]
    except FileNotFoundError as error:
        raise UserError(expired(Path(error.filename))) from None


def _without_folders(error: UserError, folders: Sequence[Path]) -> UserError:
    message = in_page_terms(error)
    for folder in folders:
        message = message.replace(f"{folder}{os.sep}", "").replace(str(folder), "The upload")
    return UserError(message)


def _serve(sender: Connection, work: Callable, arguments: dict[str, Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to handle
    os.environ["OMP_NUM_THREADS"] = str(max(1, (os.cpu_count() or 1) // 2))  # the rest is for single sentences
    try:
        sender.send(work(lambda *status: sender.send(Status(*status)), **arguments))
    except UserError as error:
        sender.send(error)
