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
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from mt.demo import limits
from mt.errors import UserError


class Status(NamedTuple):
    what: str
    done: int = 0
    total: int = 1


@dataclass
class Jobs:
    public: bool

    def __post_init__(self) -> None:
        self._cancelled: dict[tuple[str | None, Callable], threading.Event] = {}  # of the running jobs
        self._lock = threading.Lock()

    def run(
        self, owner: str | None, work: Callable, uploads: dict[str, Sequence[str]], **arguments: Any
    ) -> Iterator[Any]:
        """Yield a `Status` now and then, and at last the result of `work(report, **uploads, **arguments)`."""
        with self._lock:
            if len(self._cancelled) >= limits.JOBS or (owner, work) in self._cancelled:
                raise UserError("The server is busy with other files and evaluations: try again in a moment.")
            cancelled = self._cancelled[owner, work] = threading.Event()
        try:
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                copies = {name: self._copy(files, Path(folder, name)) for name, files in uploads.items()}
                try:
                    yield from self._watch(work, copies | arguments, cancelled)
                except UserError as error:
                    message = str(error)
                    for name in uploads:
                        place = str(Path(folder, name))
                        message = message.replace(place + os.sep, "").replace(place, "The upload")
                    raise UserError(message) from None
        finally:
            del self._cancelled[owner, work]

    def cancel(self, owner: str | None, work: Callable | None = None) -> None:
        for (job_owner, job_work), cancelled in list(self._cancelled.items()):
            if job_owner == owner and work in (None, job_work):
                cancelled.set()

    def _copy(self, files: Sequence[str], folder: Path) -> list[Path]:
        """Put uploads side by side, as a pair of files must be."""
        folder.mkdir()
        if len({Path(file).name for file in files}) < len(files) or len(files) > limits.SYSTEMS:
            raise UserError(f"Upload at most {limits.SYSTEMS} files in a box, with different names.")
        for file in map(Path, files):
            if not file.is_file():
                raise UserError(f"{file.name} has expired: upload it again.")
            limits.check_unpacked(file, self.public)
        return [Path(shutil.copy(file, folder)) for file in files]

    def _watch(self, work: Callable, arguments: dict[str, Any], cancelled: threading.Event) -> Iterator[Any]:
        context = multiprocessing.get_context("spawn")
        receiver, sender = context.Pipe(duplex=False)
        process = context.Process(target=_serve, args=(sender, work, arguments), daemon=True)
        process.start()
        sender.close()
        started = time.monotonic()
        message: Any = Status("Starting")
        try:
            while isinstance(message, Status):
                yield message
                if cancelled.is_set():
                    message = Status("Cancelled.", total=0)
                    break
                if self.public and time.monotonic() - started > limits.JOB_SECONDS:
                    raise UserError(f"That took more than {limits.JOB_SECONDS // 60} minutes: try less text.")
                if receiver.poll(0.3):
                    message = receiver.recv()
        except EOFError:
            raise UserError("That failed unexpectedly; the server's console has the details.") from None
        finally:
            process.kill()
            process.join()
            receiver.close()
        if isinstance(message, UserError):
            raise message
        yield message


def _serve(sender: Connection, work: Callable, arguments: dict[str, Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to handle
    os.environ["OMP_NUM_THREADS"] = str(max(1, (os.cpu_count() or 1) // 2))  # the rest is for single sentences
    try:
        sender.send(work(lambda *status: sender.send(Status(*status)), **arguments))
    except UserError as error:
        sender.send(UserError(str(error)))
