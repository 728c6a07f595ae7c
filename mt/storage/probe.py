"""What can be told of a model's folder without loading it."""

import json
from contextlib import suppress
from pathlib import Path

from mt.storage.info import CONFIG

Stamps = tuple[tuple[str, int, int], ...]


def transformers_type(folder: Path) -> str | None:
    """Such as `t5`, for a folder in transformers' format. None for one in ours."""
    with suppress(OSError, ValueError, AttributeError):  # reading it as ours then names the fault
        return json.loads((folder / CONFIG).read_bytes()).get("model_type")
    return None


def file_stamps(folder: Path) -> Stamps:
    """The name, size and time of each file, which show whether the folder has changed."""
    stamps = []
    for path in sorted(folder.glob("[!.]*")):
        with suppress(FileNotFoundError):  # a run may remove a file meanwhile
            stamps.append((path.name, path.stat().st_size, path.stat().st_mtime_ns))
    return tuple(stamps)
