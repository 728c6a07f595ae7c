"""Sequence-to-sequence models that stay in transformers' own classes: T5, M2M100, NLLB, mBART, MADLAD and others."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import torch

from mt.errors import UserError
from mt.languages import Direction
from mt.storage.probe import Stamps, file_stamps
from mt.storage.steering import Languages, Steering


class Pretrained(NamedTuple):
    transformer: Any
    tokenizer: Any
    steering: Steering


# A model with many languages is large, so the translators of all its directions share one copy.
_loaded: WeakValueDictionary[tuple[Path, Stamps, torch.device], Any] = WeakValueDictionary()


def read_languages(folder: Path, name: str) -> Languages:
    """Reads no weights. Here and below, transformers runs no code from the folder."""
    return _read_languages(folder.resolve(), name, file_stamps(folder))


@lru_cache(maxsize=2)
def _read_languages(folder: Path, name: str, _: Stamps) -> Languages:
    import transformers

    with reading(name, "transformers"):
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        if type(config) not in transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING or not config.is_encoder_decoder:
            raise UserError(f"{name} is a {config.model_type} model, not a text encoder-decoder: choose another.")
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        files = ["tokenizer.json", *tokenizer.vocab_files_names.values()]
        if not any((folder / file).exists() for file in files if file != "tokenizer_config.json"):
            raise ValueError("it has no tokenizer")  # transformers would make an empty one
        return Languages(name, config, tokenizer)


def load_pretrained(folder: Path, name: str, direction: Direction, device: torch.device) -> Pretrained:
    import transformers

    languages = read_languages(folder, name)
    steering, key = languages.steering(direction), (folder.resolve(), file_stamps(folder), device)
    if (transformer := _loaded.get(key)) is None:
        with reading(name, "transformers"):
            # Only the eager attention gives its weights, which `explain` needs.
            transformer = from_pretrained(transformers.AutoModelForSeq2SeqLM, folder, attn_implementation="eager")
        _loaded[key] = transformer.to(device).eval()
    return Pretrained(transformer, languages.tokenizer, steering)


def from_pretrained(kind: Any, folder: Path, **options: Any) -> Any:
    """transformers opens a .bin file as weights only. It would fill a missing weight with random numbers."""
    options |= {"dtype": torch.float32, "trust_remote_code": False, "output_loading_info": True}
    model, report = kind.from_pretrained(folder, **options)
    if missing := [key for key in report["missing_keys"] if "embed_positions" not in key]:
        raise ValueError(f"it lacks {missing[0]}")
    return model


@contextmanager
def reading(name: str, kind: str) -> Iterator[None]:
    try:
        with torch.random.fork_rng(devices=[]):  # loading must not move the caller's random numbers
            yield
    except UserError:
        raise
    except Exception as error:  # transformers passes on whatever its loaders of each format raise
        cause = str(error).strip().partition("\n")[0]
        raise UserError(f"{name} is not a whole {kind} model ({cause}): fetch or save it again.") from error
