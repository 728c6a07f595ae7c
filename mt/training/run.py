"""A run's folder: claiming it for one process, and the record of what it was started with. Needs no torch."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, Literal, NamedTuple

from filelock import FileLock, Timeout

from mt.errors import UserError, damaged
from mt.files import remove_partial_files, write_json
from mt.languages import Direction
from mt.storage.info import FORMAT_VERSION, RUNS, ModelInfo, check_format

RECORD = "run.json"
METRICS = "metrics.csv"  # a row for each validation
STEPS = "steps.csv"  # the training loss and learning rate, much more often
LOCK = ".lock"
EXPECTED_END = ".expected-end"  # while a process trains, in seconds since 1970
LOCK_WAIT = 2  # seconds: `run_status` holds the lock for an instant, which must not turn a run away
DATA_NAMES = ("data", "valid", "exclude")  # these may change on resuming, as long as the content does not
LIMITS = ("epochs", "max_steps", "max_minutes")
FREE_ON_RESUME = (*LIMITS, "patience", "save_every", "validate_every", "precision", "exact")


@dataclass
class Run:
    folder: Path
    direction: Direction
    options: dict[str, Any]  # the settings that the user gave
    data_key: str | None = None  # from here on, known once the data is prepared
    recipe: dict[str, Any] = field(default_factory=dict)

    def save(self) -> None:
        record = asdict(self) | {"direction": str(self.direction)}
        del record["folder"]
        write_json(self.folder / RECORD, {"format_version": FORMAT_VERSION, **record})

    @classmethod
    def read(cls, folder: Path) -> "Run":
        try:
            record = json.loads((folder / RECORD).read_bytes())
            check_format(record.pop("format_version"), folder)
            return cls(folder, Direction.parse(record.pop("direction")), **record)
        except UserError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise damaged(folder / RECORD) from error

    def update(self, direction: Direction, options: dict[str, Any]) -> None:
        """Take the options given with --resume, unless they would make it another run."""
        if direction != self.direction:
            raise UserError(f"{self.folder} trains {self.direction}, not {direction}: resume with that direction.")
        for name, value in options.items():
            before = (self.options | self.recipe).get(name, value)
            if self.data_key and value != before and name not in DATA_NAMES + FREE_ON_RESUME:
                option = name.replace("_", "-")
                raise UserError(
                    f"{self.folder} began with {option} {before}, not {value}: keep it, or start a new run."
                )
        limits = {name: options[name] for name in LIMITS if name in options}
        if self.recipe and not limits.items() <= self.recipe.items():  # or a spent one would end the run at once
            self.recipe |= dict.fromkeys(LIMITS)
        self.options |= options
        if self.recipe:
            self.recipe |= {name: value for name, value in options.items() if name in FREE_ON_RESUME}


class RunStatus(NamedTuple):
    state: Literal["training", "stopped", "finished"]
    seconds_left: float | None = None  # only while training, and once the run has an estimate


def run_status(folder: Path) -> RunStatus:
    """Whether a process is training in this folder, and if not, whether the run came to its end."""
    if not _is_locked(folder):
        return RunStatus("finished" if finished_at(folder) else "stopped")
    try:
        return RunStatus("training", max(0.0, float((folder / EXPECTED_END).read_bytes()) - time.time()))
    except (OSError, ValueError):
        return RunStatus("training")


def _is_locked(folder: Path) -> bool:
    try:
        if (folder / LOCK).exists():
            with FileLock(folder / LOCK).acquire(timeout=0.05, poll_interval=0.01):  # another reader may be asking
                pass
    except Timeout:
        return True
    except OSError:  # a folder that this user can only read
        pass
    return False


def finished_at(folder: Path) -> str | None:
    with suppress(UserError):
        return ModelInfo.read(folder).finished
    return None


def note_seconds_left(folder: Path, seconds: float) -> None:
    write_json(folder / EXPECTED_END, time.time() + seconds)


@contextmanager
def claim(direction: Direction, options: dict[str, Any], output: Path | None, resume: bool) -> Iterator[Run]:
    """Start a run, or take up an old one, and keep every other process out of it."""
    options = json.loads(json.dumps(options))  # as the record will give them back
    folder = output or (_unfinished_folder(direction) if resume else _new_folder(direction))
    if resume and not (folder / RECORD).is_file():
        raise UserError(f"There is no run to resume in {folder}: check the path, or leave out --resume to start one.")
    if not resume:
        _require_empty(folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK).acquire(timeout=LOCK_WAIT)
    except Timeout:
        raise UserError(f"Another process is training in {folder}: stop it, or choose another --output.") from None
    run = None
    try:
        with lock:
            remove_partial_files(folder)
            (folder / EXPECTED_END).unlink(missing_ok=True)
            if resume:
                run = Run.read(folder)
                run.update(direction, options)
            else:
                _require_empty(folder)  # again, now that nobody else can be filling it
                run = Run(folder, direction, options)
                run.save()
            yield run
    except Exception:
        if run and not resume and not run.data_key:  # it never began, and must not stand in the way of the next try
            for name in (RECORD, LOCK):
                (folder / name).unlink(missing_ok=True)
            with suppress(OSError):
                folder.rmdir()
        raise


def _require_empty(folder: Path) -> None:
    if (folder / RECORD).exists():
        raise UserError(f"{folder} already holds a run: continue it with --resume, or choose another --output.")
    if folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise UserError(f"{folder} already exists and is not an empty folder: choose another --output.")


def _new_folder(direction: Direction) -> Path:
    RUNS.mkdir(exist_ok=True)
    for number in count(1):
        folder = RUNS / (f"{direction}-{number}" if number > 1 else str(direction))
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def _unfinished_folder(direction: Direction) -> Path:
    # Each start and each resume writes the record.
    for record in sorted(RUNS.glob(f"*/{RECORD}"), key=lambda path: -path.stat().st_mtime):
        with suppress(UserError):
            if not finished_at(record.parent) and Run.read(record.parent).direction == direction:
                return record.parent
    raise UserError(f"There is no unfinished {direction} run under {RUNS}: name its folder with --output.")
