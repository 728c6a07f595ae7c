"""A run's folder: claiming it for one process, and the record of what it was started with. Needs no torch."""

import hashlib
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
from mt.files import RECORD, remove_partial_files, write_json
from mt.languages import Direction
from mt.storage.info import FORMAT_VERSION, RUNS, ModelInfo, check_format
from mt.training.options import check_together, flag
from mt.training.presets import with_recipe
from mt.training.recipe import Recipe

LOCK = ".lock"
EXPECTED_END = ".expected-end"  # while a process trains, in seconds since 1970
LOCK_WAIT = 2  # seconds: `run_status` holds the lock for an instant, which must not turn a run away
DATA_NAMES = ("data", "valid", "exclude")  # these may change on resuming, as long as the content does not
LIMITS = ("epochs", "max_steps", "max_minutes")
FREE_ON_RESUME = (*LIMITS, "patience", "save_every", "validate_every", "precision", "exact")


def code_hash() -> str:
    """Of the files that an experiment would edit, so that runs of different code are not taken for seeds of one."""
    package = Path(__file__).parents[1]
    files = [*sorted(package.glob("model/*.py")), package / "training/step.py", package / "training/optimisers.py"]
    return hashlib.sha256("".join(file.read_text("utf-8") for file in files).encode()).hexdigest()[:8]


@dataclass
class Run:
    folder: Path
    direction: Direction
    options: dict[str, Any]  # the settings that the user gave
    data_key: str | None = None  # from here on, known once the data is prepared
    recipe: dict[str, Any] = field(default_factory=dict)
    code: str | None = None  # the `code_hash` that it began with
    notice: str = ""  # the limit on use that it inherited, kept because resuming does not need the parent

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
        begun = {"recipe": "default"} | self.options
        if self.recipe:
            begun |= asdict(Recipe()) | self.recipe
        for name, value in options.items():
            is_fixed = name == "recipe" or (self.data_key and name not in DATA_NAMES + FREE_ON_RESUME)
            before = begun.get(name, value)
            if is_fixed and value != before:
                if before is None or isinstance(before, bool):
                    raise UserError(f"{self.folder} began without {flag(name)}: leave it out, or start a new run.")
                raise UserError(
                    f"{self.folder} began with {flag(name)[2:]} {before}, not {value}: keep it, or start a new run."
                )
        if any(name in options and options[name] != begun.get(name) for name in LIMITS):
            self._forget(LIMITS)  # or a spent one would end the run at once
        if "exact" in options or options.get("precision", "float32") != "float32":
            self._forget(("exact", "precision"))
        self.options |= options
        if self.recipe:
            self.recipe |= {name: value for name, value in options.items() if name in FREE_ON_RESUME}
        else:
            self.options = with_recipe(self.options)
        check_together(self.options)

    def _forget(self, names: tuple[str, ...]) -> None:
        for name in names:
            self.options.pop(name, None)
            self.recipe.pop(name, None)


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
    folder = output or (_folder_to_resume(direction, options) if resume else _new_folder(direction))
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
            (folder / EXPECTED_END).unlink(missing_ok=True)  # a killed process leaves its estimate behind
            if resume:
                run = Run.read(folder)
                run.update(direction, options)
            else:
                _require_empty(folder)  # again, now that nobody else can be filling it
                run = Run(folder, direction, options, code=code_hash())
                run.save()
            yield run
            (folder / EXPECTED_END).unlink(missing_ok=True)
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


def _folder_to_resume(direction: Direction, options: dict[str, Any]) -> Path:
    """The newest unfinished run. If there is none, a new limit is meant for the newest finished one."""
    folders = []
    for record in sorted(RUNS.glob(f"*/{RECORD}"), key=lambda path: -path.stat().st_mtime):  # each start writes it
        with suppress(UserError):
            if Run.read(record.parent).direction == direction:
                folders.append(record.parent)
    if unfinished := [folder for folder in folders if not finished_at(folder)]:
        return unfinished[0]
    if folders and options.keys() & {*LIMITS, "patience"}:
        return folders[0]
    raise UserError(f"There is no unfinished {direction} run under {RUNS}: name its folder with --output.")
