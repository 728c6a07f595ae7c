"""One model as the page offers it: its name, its label, and the checks on its folder."""

import json
import shutil
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import constants
from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open

from mt.data.tokenizers import tokenizer_file
from mt.errors import damaged
from mt.languages import Direction
from mt.storage.folder import WEIGHTS
from mt.storage.info import CONFIG, ModelInfo
from mt.storage.pretrained import read_languages
from mt.storage.probe import transformers_type
from mt.training.checkpoint import CHECKPOINT

_INFO_TYPES = TypeAdapter(ModelInfo)


class Offer(NamedTuple):
    name: str
    folder: Path
    directions: list[Direction]
    info: ModelInfo | None = None  # None for a model in transformers' format

    @property
    def is_default(self) -> bool:
        return bool(self.info and self.info.is_default)

    @property
    def finished(self) -> str:
        """When its training ended, or "". Later times sort later."""
        return (self.info and self.info.finished) or ""

    def label(self, direction: Direction) -> str:
        if not self.info:
            return self.name
        notes = []
        if self.info.trial:
            notes.append("trial")
        if self.info.validation_bleu and not self.info.finished:
            notes.append("unfinished")
        if str(direction) in self.info.validation_bleu:
            notes.append(f"validation BLEU {self.info.validation_bleu[str(direction)]:.1f}")
        return f"{self.name} ({', '.join(notes)})" if notes else self.name


def read_offer(name: str, folder: Path) -> Offer:
    """Makes the checks for damage that are quick. Loading the model makes the rest."""
    if transformers_type(folder):
        return Offer(name, folder, read_languages(folder, str(folder)).directions())
    info = ModelInfo.read(folder)
    try:
        _INFO_TYPES.validate_json(json.dumps(asdict(info)), strict=True)
    except ValueError as error:
        raise damaged(folder / CONFIG) from error
    if not tokenizer_file(folder).is_file():
        raise damaged(tokenizer_file(folder))
    try:
        with safe_open(folder / WEIGHTS, "numpy"):
            return Offer(name, folder, info.directions, info)
    except (OSError, SafetensorError) as error:
        raise damaged(folder / WEIGHTS) from error


def stamp(folder: Path) -> tuple[tuple[int, int], ...]:
    """The sizes and times of the model's files, which change when a run saves or is trained again."""
    stamps = []
    for path in (folder / CONFIG, folder / WEIGHTS, tokenizer_file(folder)):
        with suppress(OSError):
            status = path.stat()
            stamps.append((status.st_size, status.st_mtime_ns))
    return tuple(stamps)


def copy_model(folder: Path, parent: Path) -> Path:
    """A folder that keeps these weights, whatever happens to the original."""
    if folder.is_relative_to(constants.HF_HUB_CACHE):  # it holds one revision for ever, and may be many gigabytes
        return folder
    destination = parent / folder.resolve().name  # the name of some models says which way they translate
    destination.mkdir(parents=True)
    for path in folder.glob("[!.]*"):
        if path.is_file() and path.name != CHECKPOINT:
            shutil.copyfile(path, destination / path.name)
    return destination
