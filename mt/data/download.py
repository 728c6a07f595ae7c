"""Downloads that show progress, are tried again, are verified, and leave a whole file or none."""

import hashlib
import ssl
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from mt.console import progress_bar, say
from mt.errors import UserError
from mt.files import replacing

TIMEOUT = 30  # seconds without a byte
RETRY_WAITS = (1, 3, 9)  # seconds
_BUSY = (408, 429, 500, 502, 503, 504)


class NotPublished(UserError):
    """The server has no such file."""


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fetch(url: str, path: Path, sha256: str | None = None, together_with: Sequence[str] = ()) -> Path:
    """Download `url` to `path` unless it is there. `together_with` names the other files that an offline user needs."""
    if path.exists():
        if sha256 and sha256_of(path) != sha256:
            say(f"Warning: {path} is not the published file, so scores on it compare with no others.")
        return path
    import httpx  # only now: a machine that has its data need not have it

    path.parent.mkdir(parents=True, exist_ok=True)
    waits = list(RETRY_WAITS)
    while True:
        try:
            with replacing(path) as file:
                digest = _copy(url, file, path.name)
                if sha256 and digest != sha256:
                    raise ValueError("its checksum is wrong")
                if path.suffix == ".zip" and not zipfile.is_zipfile(file.name):
                    raise ValueError("it is not a whole zip file")
            return path
        except (httpx.HTTPError, httpx.InvalidURL, ImportError, OSError, ValueError) as error:  # ImportError: SOCKS
            status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None
            cause = f"HTTP status {status}" if status else str(error) or type(error).__name__
            if not (waits and (status in _BUSY or isinstance(error, httpx.TransportError))):
                others = f", and {', '.join(together_with)} from the same place beside it" if together_with else ""
                kind = NotPublished if status == 404 else UserError
                raise kind(
                    f"Could not download {url} ({cause}): try again, or put that file at {path}{others}."
                ) from error
            say(f"Could not download {path.name} ({cause}). Trying again in {waits[0]} s.")
            time.sleep(waits.pop(0))


def _copy(url: str, file: BinaryIO, name: str) -> str:
    import certifi
    import httpx

    # The system's roots include a company's own. certifi's are for python.org's macOS Python, which finds none.
    roots = ssl.create_default_context()
    roots.load_verify_locations(certifi.where())
    digest = hashlib.sha256()
    as_published = {"Accept-Encoding": "identity"}
    with httpx.stream(
        "GET", url, headers=as_published, verify=roots, timeout=TIMEOUT, follow_redirects=True
    ) as response:
        response.raise_for_status()
        size = int(response.headers.get("Content-Length", 0))
        with progress_bar(desc=f"Downloading {name}", total=size, unit="B", unit_scale=True, delay=0) as bar:
            for chunk in response.iter_raw():
                digest.update(chunk)
                bar.update(file.write(chunk))
    file.flush()
    return digest.hexdigest()
