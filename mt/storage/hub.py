"""Downloads from the Hugging Face hub, into its own cache. Offline, what that cache holds is used."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tqdm import tqdm

from mt.errors import UserError
from mt.storage.info import CONFIG

SETTINGS = ["*.json", "*.model", "*.txt"]  # the configuration and the tokenizer, whatever the family calls its files
WEIGHTS = ["model*.safetensors", "pytorch_model*.bin"]  # the first of these that a repository has


class _NoBar(tqdm):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"disable": True})


@contextmanager
def _downloading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # besides its own, the hub's client passes on its HTTP library's errors
        raise UserError(
            f"Could not get {name} from huggingface.co ({type(error).__name__}): check the name and the connection, "
            "or download it elsewhere and give its folder."
        ) from error


def download_config(name: str) -> Path:
    """Each of these functions returns the folder that holds the model's files."""
    with _downloading(name):
        return _first_of(name, CONFIG)


def download_marian(name: str) -> Path:
    with _downloading(name):
        for file in ("vocab.json", "source.spm", "target.spm", "tokenizer_config.json"):
            folder = _first_of(name, file)
        if json.loads((folder / "tokenizer_config.json").read_bytes()).get("separate_vocabs"):
            _first_of(name, "target_vocab.json")
        return _first_of(name, "model.safetensors", "pytorch_model.bin")


def download_settings(name: str) -> Path:
    with _downloading(name):
        return _matching(name, SETTINGS, tqdm_class=_NoBar)


def download_weights(name: str) -> Path:
    with _downloading(name):
        for pattern in WEIGHTS:
            folder = _matching(name, [pattern])
            if any(folder.glob(pattern)):
                return folder
        raise FileNotFoundError(name)


def _first_of(name: str, *files: str) -> Path:
    from huggingface_hub import errors, hf_hub_download

    for file in files[:-1]:
        try:
            return Path(hf_hub_download(name, file)).parent
        except errors.EntryNotFoundError:
            continue
    return Path(hf_hub_download(name, files[-1])).parent


def _matching(name: str, patterns: list[str], **options: Any) -> Path:
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(name, allow_patterns=patterns, ignore_patterns=["*/*"], **options))
