"""The options of train.py and `mt.train`, each with its rule, and the rules for combining them. Needs no torch."""

import difflib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from mt.checks import Check, encoding, name_or_path, number, one_of, true_or_false
from mt.errors import UserError
from mt.model.config import SIZES
from mt.training.presets import RECIPES


@dataclass(frozen=True)
class Option:
    check: Check
    metavar: str | tuple[str, ...] | None = None
    help: str | None = None
    count: Literal[1, 2, "+"] = 1  # of its values


def _switch(help: str) -> Option:
    return Option(true_or_false, help=help)


def _choice(names: Iterable[str], help: str | None = None) -> Option:
    return Option(one_of(names), "{" + ",".join(names) + "}", help)


_COUNT = number(int, 1)
_WEIGHT = number(float, 0, 100)

# The other commands have these too, and describe them in the same words.
SHARED = {"device": Option(name_or_path), "encoding": Option(encoding), "columns": Option(str, count=2)}
RUN = {
    "output": Option(name_or_path, "DIR", "the run's folder (default: a new one under runs/)"),
    "resume": _switch("continue --output, or the newest unfinished run"),
    "processes": Option(number(int, 1, 64), "N", "train on N GPUs of this machine, without torchrun"),
}
DATA = {
    "data": Option(
        name_or_path,
        "D",
        "multi30k, tatoeba, translation2019zh, opus:NAME:VERSION, a file, a folder, or the stem of two files",
        count="+",
    ),
    "weights": Option(_WEIGHT, "W", "uses of each source in an epoch", count="+"),
    "reverse_weights": Option(_WEIGHT, "W", "the same for the second of --both-directions", count="+"),
    "valid": Option(name_or_path, "D", "validation data (default: the corpus's own, or held out)"),
    "exclude": Option(name_or_path, "D", "never train on a sentence of this data", count="+"),
    "limit": Option(_COUNT, "N", "a trial on N pairs, with N/3 each to validate and test"),
    "no_clean": _switch("keep duplicate and faulty pairs"),
    "vocab_size": Option(number(int, 270, 2**16), "N", "subword pieces for both languages"),
    "max_length": Option(number(int, 2, 1024), "N", "most tokens in a sentence (default: 256)"),
    "prepare_only": _switch("make the token store, print its folder, and stop"),
}
LENGTH = {
    "max_minutes": Option(number(float, 0.001), "N", "a time budget that the model and schedule are planned for"),
    "epochs": Option(_COUNT, "N"),
    "max_steps": Option(_COUNT, "N", "makes the run a trial, which is never the default model"),
    "patience": Option(_COUNT, "N", "stop after N validations without a gain (default: 6)"),
    "validate_every": Option(_COUNT, "STEPS", "(default: up to twenty times in the run)"),
    "save_every": Option(_COUNT, "STEPS", "(default: every two minutes, and at each validation)"),
}
SHAPE = {
    "size": _choice(SIZES),
    "layers": Option(number(int, 1, 64), ("ENCODER", "DECODER"), "(default: as --size has)", count=2),
    "width": Option(number(int, 2, 8192), "N", "of the embeddings and states (default: as --size has)"),
    "heads": Option(number(int, 1, 128), "N", "of attention (default: as --size has)"),
    "feed_forward": Option(number(int, 1, 32768), "N", "its inner width (default: 4 times --width)"),
}
MODEL = SHAPE | {
    "positions": _choice(["sinusoidal", "learned", "none"], "the positional encoding (default: sinusoidal)"),
    "embeddings": Option(name_or_path, "HF_NAME", "start the embeddings from this pretrained encoder, or its folder"),
    "norm": _choice(["pre", "post"], "where layer normalisation goes (default: pre)"),
    "separate_embeddings": _switch("(default: tied)"),
}
RECIPE = {
    "recipe": _choice(RECIPES, "a tutorial's settings, to compare with (default: default)"),
    "init": Option(name_or_path, "M", "fine-tune this model: a folder, bundled, or a Hugging Face name"),
    "transfer": Option(name_or_path, "M", "start from the layers of another pair's model: a folder, zh-en or de-en"),
    "max_forgetting": Option(number(float, 0, 100), "BLEU", "that --init may lose on everyday text (default: 9)"),
    "replay": Option(number(float, 0, 4), "SHARE", "of a batch that --init adds from the base's output; 0 is off"),
    "both_directions": _switch("one model for the direction and its reverse"),
    "dropout": Option(number(float, 0, 0.9), "P"),
    "label_smoothing": Option(number(float, 0, 0.9), "P", "(default: 0.1)"),
    "consistency": Option(number(float, 0, 100), "W", "weight of the loss between two dropouts; 0 is off"),
    "source_noise": Option(number(float, 0, 1), "P", "share of sources that lose case or punctuation"),
    "output_samples": Option(number(int, 0), "N", "sampled softmax over N more pieces; 0 is off"),
    "exact": _switch("plain torch in float32, with no kernels"),
    "precision": _choice(["int8", "bfloat16", "float16", "float32"], "(default: the device's fastest)"),
    "optimiser": _choice(["muon", "adamw"], "(default: muon)"),
    "learning_rate": Option(number(float, 1e-9), "RATE", "at its peak"),
    "warm_up": Option(number(float, 0, 0.99), "SHARE", "of the run, while the rate rises (default: 0.1)"),
    "batch_tokens": Option(number(int, 16, 10**7), "N", "in each update, over all devices"),
    "seed": Option(number(int, 0, 2**32 - 1), "N", "(default: 1)"),
}
OPTIONS = SHARED | RUN | DATA | LENGTH | MODEL | RECIPE
_TURNS_OFF = {"no_clean": "clean", "separate_embeddings": "tied_embeddings"}  # a switch, and its setting
_NOT_IN_A_STORE = {*RUN, *LENGTH, *MODEL, *RECIPE, "tied_embeddings", "weights", "reverse_weights"} - {"recipe", "init"}


def flag(name: str) -> str:
    """The option that gives this setting, as it is typed."""
    switches = {setting: switch for switch, setting in _TURNS_OFF.items()}
    return "--" + switches.get(name, name).replace("_", "-")


def settings_from(options: dict[str, Any]) -> dict[str, Any]:
    """Check each option by itself, and leave out those that are None or are switches set to False."""
    settings = {}
    for name, value in options.items():
        if name not in OPTIONS:
            guesses = difflib.get_close_matches(name, OPTIONS, n=1)
            remedy = f"did you mean {guesses[0]}?" if guesses else "see train.py --help."
            raise UserError(f"Training has no option {name}: {remedy}")
        if value is None:
            continue
        try:
            value = _checked(OPTIONS[name], value)
        except UserError as error:
            raise UserError(f"{flag(name)}: {error}") from None
        if value is False:
            continue
        if name in _TURNS_OFF:
            settings[_TURNS_OFF[name]] = False
        else:
            settings[name] = value
    if settings.get("prepare_only"):
        given = [name for name in settings if name in _NOT_IN_A_STORE]
        _refuse(given, "--prepare-only trains nothing, and a token store keeps no settings for training")
    return settings


def _checked(option: Option, value: Any) -> Any:
    if option.count == 1:
        return option.check(value)
    is_single = isinstance(value, str | bytes | os.PathLike) or not isinstance(value, Iterable)
    if not (is_single or isinstance(value, list | tuple | range) or getattr(value, "ndim", None) == 1):
        raise UserError(f"give a value or a list of values, not a {type(value).__name__}.")
    values = [value] if is_single else list(value)
    if not values or option.count not in ("+", len(values)):
        raise UserError(f"give {'one or more' if option.count == '+' else 'two'} values, not {len(values)}.")
    return [option.check(one) for one in values]


def check_together(settings: dict[str, Any]) -> None:
    """Refuse an option that the others would leave without effect. The settings include those of a `--recipe`."""
    recipe = settings.get("recipe", "default")
    for start in ("init", "transfer"):
        if start in settings and recipe != "default":
            raise UserError(f"A reference recipe trains from scratch: leave out --recipe or {flag(start)}.")
    if "transfer" in settings:
        fixed = [name for name in (*MODEL, "tied_embeddings") if name in settings and name != "embeddings"]
        _refuse(fixed, "The model that --transfer names has its own sizes")
    if "init" in settings:
        fixed = [name for name in (*MODEL, "tied_embeddings", "vocab_size", "transfer") if name in settings]
        _refuse(fixed, "The model that --init names has its own sizes and pieces")
    for name in ("max_forgetting", "replay"):
        if name in settings and "init" not in settings:
            raise UserError(f"{flag(name)} is for fine-tuning: add --init, or leave it out.")
    if "warm_up" in settings and "schedule" in settings:
        raise UserError(f"--recipe {recipe} has its own schedule: leave out --warm-up.")
    if "vocab_size" in settings and settings.get("tokenizer") == "bert":
        raise UserError(f"--recipe {recipe} has BERT's pieces: leave out --vocab-size.")
    if settings.get("exact") and settings.get("precision", "float32") != "float32":
        raise UserError(f"--exact trains in float32: leave out --exact or --precision {settings['precision']}.")
    if settings.get("consistency") and settings.get("dropout") == 0:
        raise UserError("--consistency compares two passes under dropout: give --dropout above 0, or leave it out.")
    if "reverse_weights" in settings and not settings.get("both_directions"):
        raise UserError("--reverse-weights are for a model of both directions: add --both-directions.")


def _refuse(names: list[str], reason: str) -> None:
    if names:
        raise UserError(f"{reason}: leave out {' and '.join(map(flag, names))}.")
