"""Downloads that show progress, are verified, and leave a whole file or none."""

import hashlib
import http.client
import urllib.request
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from mt.console import progress_bar, say
from mt.errors import UserError
from mt.files import replacing

TIMEOUT = 30  # seconds without a byte


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fetch(url: str, path: Path, sha256: str | None = None, together_with: Sequence[str] = ()) -> Path:
    """Download `url` to `path` unless it is there. `together_with` names the other files that an offline user needs."""
    if path.exists():
        if sha256 and sha256_of(path) != sha256:
            say(f"Warning: {path} is not the published file, so scores on it compare with no others.")
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    others = f", and {', '.join(together_with)} from the same place beside it" if together_with else ""
    try:
        with replacing(path) as file:
            digest = _copy(url, file, path.name)
            if sha256 and digest != sha256:
                raise ValueError("its checksum is wrong")
            if path.suffix == ".zip" and not zipfile.is_zipfile(file.name):
                raise ValueError("it is not a whole zip file")
    except (OSError, http.client.HTTPException, ValueError) as error:
        cause = getattr(error, "reason", error)
        raise UserError(
            f"Could not download {url} ({cause}): try again, or put that file at {path}{others}."
        ) from error
    return path


def _copy(url: str, file: BinaryIO, name: str) -> str:
    digest = hashlib.sha256()
    with urllib.request.urlopen(url, timeout=TIMEOUT) as response:
        size = int(response.headers.get("Content-Length", 0))
        with progress_bar(desc=f"Downloading {name}", total=size, unit="B", unit_scale=True, delay=0) as bar:
            while chunk := response.read(2**16):
                digest.update(chunk)
                bar.update(file.write(chunk))
    file.flush()
    if file.tell() < size:
        raise ValueError("the connection closed early")
    return digest.hexdigest()
