"""Safe writing: never over an input, and leaving the old file or the new one, never half of either."""

import json
import os
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from mt.errors import UserError

RECORD = "run.json"
METRICS = "metrics.csv"  # a row for each validation
STEPS = "steps.csv"  # the training loss and learning rate, much more often
# What a model's or a run's folder is made of. Results may be saved beside these files, but not over them.
MODEL_SUFFIXES = {".bin", ".json", ".jsonl", ".model", ".safetensors", ".spm"}
MODEL_FILES = {METRICS, STEPS, "merges.txt", "vocab.txt"}


def check_output(path: Path, inputs: Iterable[str | Path | None]) -> None:
    """Refuse, before any work is done, a file that cannot be written or whose writing would destroy an input.

    An input is a file or a model's folder. Any other name, such as a model's on the hub, is passed over.
    """
    if path.is_dir() or not path.parent.is_dir():
        raise UserError(f"Cannot write {path}: name a file in a folder that exists.")
    if not path.is_file():
        return
    for name in filter(None, inputs):
        if any(file.exists() and path.samefile(file) for file in _files_of(Path(name).expanduser())):
            raise UserError(f"{path} is also an input: choose another name for the output.")


def _files_of(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [file for file in path.iterdir() if file.suffix in MODEL_SUFFIXES or file.name in MODEL_FILES]


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path`, and its permissions, when the block ends without an error."""
    if path.exists() and not path.is_file():  # such as /dev/null or a pipe, which must stay what it is
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve() if path.is_symlink() else path
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with _open_like(path, partial) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace(partial, path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, error.strerror, str(path)) from error  # name the file that the user knows
        raise
    finally:
        partial.unlink(missing_ok=True)


def _open_like(old: Path, new: Path) -> BinaryIO:
    """Create `new` so that nobody who may not read `old` can read it, even while it is being written."""
    if not old.exists() or os.name == "nt":
        return new.open("wb")
    before = old.stat()
    new.touch(mode=0o600)
    file = new.open("wb")
    with suppress(OSError):  # only root may give a file away
        os.chown(new, before.st_uid if os.geteuid() == 0 else -1, before.st_gid)
    with suppress(OSError):  # some file systems have no permissions
        new.chmod(stat.S_IMODE(before.st_mode))
    return file


def _replace(partial: Path, path: Path) -> None:
    """Windows refuses while a reader has the old file open, as the page or a virus scanner may for a moment."""
    for _ in range(20 if os.name == "nt" else 0):
        with suppress(PermissionError):
            partial.replace(path)
            return
        time.sleep(0.1)
    partial.replace(path)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, (json.dumps(content, ensure_ascii=False, indent=2) + "\n").encode())


def remove_partial_files(folder: Path) -> None:
    """Clear what a killed process left behind. Only the holder of the folder's lock may call this."""
    for path in folder.glob(".*.partial"):
        path.unlink()
