"""Which folder a model's name means. A Marian model is converted once, into a folder of ours in the user's cache."""

import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from mt.console import say
from mt.errors import UserError
from mt.languages import Direction
from mt.storage.info import BUNDLED, CONFIG, RUNS, ModelInfo, models_in

OPUS_MT = {Direction.parse(pair): f"Helsinki-NLP/opus-mt-{pair}" for pair in ("zh-en", "en-zh", "de-en", "en-de")}
ORIGIN = "origin.json"  # what a conversion was made from, and by which version
CONVERSION = 2  # raise it when `read_marian` changes its result, so that cached copies are converted again


def default_model(direction: Direction) -> str:
    """What commands and the page use: the newest finished run that is not a trial, else the bundled model."""
    usable = (folder for folder, info in models_in(RUNS).items() if direction in info.directions and info.is_default)
    return str(next(usable, "bundled"))


def find_model(model: str | Path | None, direction: Direction | None = None) -> Path:
    """The folder of `bundled`, a path or a Hugging Face name, once it is known to hold the direction."""
    if model is None or model == "bundled":
        for folder, info in models_in(BUNDLED).items():
            if direction in info.directions:
                return folder
        raise UserError(f"No model for {direction} is bundled: train one with train.py --direction {direction}.")
    folder = Path(model).expanduser()
    if _is_hub_name(model):
        return _converted(str(model), None, direction)
    if not folder.is_dir():
        raise UserError(f"There is no model folder at {model}: name a run's folder, 'bundled' or a Hugging Face model.")
    if kind := _transformers_type(folder):
        _require_marian(kind, str(model))
        return _converted(folder.resolve().name, folder.resolve(), direction)
    directions = ModelInfo.read(folder).directions
    if direction and direction not in directions:
        held = " and ".join(map(str, directions))
        raise UserError(f"{model} translates {held}, not {direction}: choose another direction or model.")
    return folder


def file_stamps(folder: Path) -> tuple[tuple[str, int, int], ...]:
    """The name, size and time of each file, which show whether the folder has changed."""
    stamps = []
    for path in sorted(folder.glob("[!.]*")):
        with suppress(FileNotFoundError):  # a run may remove a file meanwhile
            stamps.append((path.name, path.stat().st_size, path.stat().st_mtime_ns))
    return tuple(stamps)


def _is_hub_name(model: str | Path) -> bool:
    """`owner/name`, unless it looks more like a mistyped path."""
    match = isinstance(model, str) and re.fullmatch(r"(\w[\w.-]*)/\w[\w.-]*", model, re.ASCII)
    return bool(match and match[1] != RUNS.name and not Path(match[1]).exists())


def _transformers_type(folder: Path) -> str | None:
    with suppress(OSError, ValueError, AttributeError):  # reading it as ours then names the fault
        return json.loads((folder / CONFIG).read_bytes()).get("model_type")
    return None


def _require_marian(kind: str | None, name: str) -> None:
    if kind != "marian":
        raise UserError(
            f"{name} is a {kind or 'different'} model: of transformers' models, only Marian ones load here."
        )


def _converted(name: str, source: Path | None, direction: Direction | None) -> Path:
    from huggingface_hub import cached_assets_path

    key = hashlib.sha256(ascii((str(source or name), direction)).encode()).hexdigest()[:16]
    folder = cached_assets_path("transformer-mt", "converted", key)
    origin = json.dumps([CONVERSION, file_stamps(source) if source else name])
    with FileLock(folder / ".lock"):
        if not (folder / ORIGIN).exists() or (folder / ORIGIN).read_text() != origin:
            from mt.storage.folder import save_model
            from mt.storage.marian import read_marian

            say(f"Converting {name}, once, into {folder}")
            (folder / ORIGIN).unlink(missing_ok=True)
            save_model(read_marian(source or _download(name), name, direction), folder)
            (folder / ORIGIN).write_text(origin)
    return folder


def _download(name: str) -> Path:
    from huggingface_hub import errors, hf_hub_download

    def fetch(*choices: str) -> Path:
        """The first of these files that the repository has. Offline, the first that the cache has."""
        failure: Exception | None = None
        for file in choices:
            try:
                return Path(hf_hub_download(name, file)).parent
            except errors.EntryNotFoundError as error:
                failure = error
        raise failure or FileNotFoundError

    try:
        folder = fetch(CONFIG)
        _require_marian(_transformers_type(folder), name)
        for file in ("tokenizer_config.json", "vocab.json", "source.spm", "target.spm"):
            fetch(file)
        if json.loads((folder / "tokenizer_config.json").read_bytes()).get("separate_vocabs"):
            fetch("target_vocab.json")
        return fetch("model.safetensors", "pytorch_model.bin")
    except UserError:
        raise
    except Exception as error:  # besides its own, the hub's client passes on its HTTP library's errors
        raise UserError(
            f"Could not get {name} from huggingface.co ({type(error).__name__}): check the name and the connection, "
            "or download it elsewhere and give its folder."
        ) from error
