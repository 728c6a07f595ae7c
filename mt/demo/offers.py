"""One model as the page offers it: its name, its label, and the checks on its folder."""

import json
import shutil
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open

from mt.data.tokenizers import tokenizer_file
from mt.errors import damaged
from mt.languages import Direction
from mt.model.config import ModelConfig
from mt.storage.folder import WEIGHTS
from mt.storage.info import CONFIG, ModelInfo
from mt.storage.pretrained import read_languages
from mt.storage.probe import transformers_type
from mt.training.checkpoint import CHECKPOINT

_INFO_TYPES = TypeAdapter(ModelInfo)


class Offer(NamedTuple):
    name: str
    folder: Path
    info: ModelInfo

    def label(self, direction: Direction) -> str:
        notes = []
        if self.info.trial:
            notes.append("trial")
        if self.info.validation_bleu and not self.info.finished:
            notes.append("unfinished")
        if str(direction) in self.info.validation_bleu:
            notes.append(f"validation BLEU {self.info.validation_bleu[str(direction)]:.1f}")
        return f"{self.name} ({', '.join(notes)})" if notes else self.name


def checked_info(folder: Path) -> ModelInfo:
    """The folder's config, after the checks for damage that are quick. Loading the model makes the rest."""
    if transformers_type(folder):  # of such a model, the page needs only the directions
        return ModelInfo(read_languages(folder, str(folder)).directions(), ModelConfig(1, 0, 0, ()))
    info = ModelInfo.read(folder)
    try:
        _INFO_TYPES.validate_json(json.dumps(asdict(info)), strict=True)
    except ValueError as error:
        raise damaged(folder / CONFIG) from error
    if not tokenizer_file(folder).is_file():
        raise damaged(tokenizer_file(folder))
    try:
        with safe_open(folder / WEIGHTS, "numpy"):
            return info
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


def copy_model(folder: Path, destination: Path) -> Path:
    destination.mkdir()
    for path in folder.glob("[!.]*"):
        if path.is_file() and path.name != CHECKPOINT:
            shutil.copyfile(path, destination / path.name)
    return destination
