"""Which folder a model's name means. A Marian model is converted once, into a folder of ours in the user's cache."""

import hashlib
import json
import re
from pathlib import Path

from filelock import FileLock

from mt.console import say
from mt.errors import UserError
from mt.languages import Direction
from mt.storage import hub
from mt.storage.info import BUNDLED, RUNS, ModelInfo, models_in
from mt.storage.probe import file_stamps, transformers_type

OPUS_MT = {Direction.parse(pair): f"Helsinki-NLP/opus-mt-{pair}" for pair in ("zh-en", "en-zh", "de-en", "en-de")}
ORIGIN = "origin.json"  # what a conversion was made from, and by which version
CONVERSION = 2  # raise it when `read_marian` changes its result, so that cached copies are converted again


def default_model(direction: Direction) -> str:
    """What commands and the page use: the newest finished run that is no trial and not weak, else the bundled one."""
    usable = (folder for folder, info in models_in(RUNS).items() if direction in info.directions and info.is_default)
    return str(next(usable, "bundled"))


def find_model(model: str | Path | None, direction: Direction | None = None, ours: bool = False) -> Path:
    """The folder of `bundled`, a path or a Hugging Face name, once it is known to hold the direction.

    Unless `ours` forbids it, that may be a folder in transformers' format: see `transformers_type`.
    """
    if model is None or model == "bundled":
        for folder, info in models_in(BUNDLED).items():
            if direction in info.directions:
                return folder
        raise UserError(f"No model for {direction} is bundled: train one with train.py --direction {direction}.")
    name, folder = str(model), Path(model).expanduser()
    if _is_hub_name(model):
        if _is_converted(name, None, direction) or transformers_type(hub.download_config(name)) == "marian":
            return _converted(name, None, direction)
        _check_pretrained(hub.download_settings(name), name, direction, ours)
        return hub.download_weights(name)
    if not folder.is_dir():
        raise UserError(f"There is no model folder at {model}: name a run's folder, 'bundled' or a Hugging Face model.")
    if kind := transformers_type(folder):
        is_export = (folder / "tokenizer.json").exists() and not (folder / "source.spm").exists()
        if kind == "marian" and not is_export:  # our post-norm exports have Marian's layers, but not its tokenizer
            return _converted(folder.resolve().name, folder.resolve(), direction)
        _check_pretrained(folder, name, direction, ours)
        return folder
    directions = ModelInfo.read(folder).directions
    if direction and direction not in directions:
        held = " and ".join(map(str, directions))
        raise UserError(f"{model} translates {held}, not {direction}: choose another direction or model.")
    return folder


def _is_hub_name(model: str | Path) -> bool:
    """`owner/name`, unless it looks more like a mistyped path."""
    match = isinstance(model, str) and re.fullmatch(r"(\w[\w.-]*)/\w[\w.-]*", model, re.ASCII)
    return bool(match and match[1] != RUNS.name and not Path(match[1]).exists())


def _check_pretrained(folder: Path, name: str, direction: Direction | None, ours: bool) -> None:
    if ours:
        raise UserError(
            f"{name} is a {transformers_type(folder)} model, which can only translate and be scored here: "
            "name one of our runs, 'bundled' or a Marian model such as OPUS-MT's."
        )
    from mt.storage.pretrained import read_languages

    languages = read_languages(folder, name)
    if direction:
        languages.check(direction)


def _conversion(name: str, source: Path | None, direction: Direction | None) -> tuple[Path, str]:
    """The converted model's folder, and what its ORIGIN says when it is up to date."""
    from huggingface_hub import cached_assets_path

    key = hashlib.sha256(ascii((str(source or name), direction)).encode()).hexdigest()[:16]
    origin = json.dumps([CONVERSION, file_stamps(source) if source else name])
    return cached_assets_path("transformer-mt", "converted", key), origin


def _is_converted(name: str, source: Path | None, direction: Direction | None) -> bool:
    folder, origin = _conversion(name, source, direction)
    return (folder / ORIGIN).exists() and (folder / ORIGIN).read_text() == origin


def _converted(name: str, source: Path | None, direction: Direction | None) -> Path:
    folder, origin = _conversion(name, source, direction)
    with FileLock(folder / ".lock"):
        if not _is_converted(name, source, direction):
            from mt.storage.folder import save_model
            from mt.storage.marian import read_marian

            say(f"Converting {name}, once, into {folder}")
            (folder / ORIGIN).unlink(missing_ok=True)
            save_model(read_marian(source or hub.download_marian(name), name, direction), folder)
            (folder / ORIGIN).write_text(origin)
    return folder
