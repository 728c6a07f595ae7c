"""A model folder's config.json. Reading it needs no torch."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from mt.errors import UserError, damaged
from mt.files import write_json
from mt.languages import Direction
from mt.model.config import Architecture, ModelConfig

FORMAT_VERSION = 2  # it only adds fields, with defaults, so version 1 is read as it is
CONFIG = "config.json"
BUNDLED = Path(__file__).parents[1] / "bundled"
RUNS = Path("runs")


@dataclass
class ModelInfo:
    directions: list[Direction]
    config: ModelConfig
    simplified: bool = True  # whether `zh` text was converted to simplified characters for training
    marks: dict[str, str] = field(default_factory=dict)  # by language, the training text's usual apostrophe and quotes
    validation_bleu: dict[str, float] = field(default_factory=dict)  # by direction, with greedy search
    finished: str | None = None  # when the training run ended, in ISO 8601 and UTC
    trial: bool = False
    weak: bool = False  # whether it had under half the bundled model's BLEU on its validation set
    # For the card. A model that starts from this one inherits the data and the notice.
    base: str | None = None  # the model that it started from
    parent: str | None = None  # the model of another pair that its layers started from
    embeddings: str | None = None  # the pretrained encoder that its embeddings started from
    data: list[dict[str, Any]] = field(default_factory=list)  # each source's name, pairs, weights and terms
    notice: str = ""  # any limit on the use of the weights
    fingerprints: dict[str, str] = field(default_factory=dict)  # of the tokenizer and the weights: see `save_model`

    @property
    def is_default(self) -> bool:
        """Whether it may be used without being asked for."""
        return bool(self.finished) and not (self.trial or self.weak)

    def write(self, folder: Path) -> None:
        directions = [str(direction) for direction in self.directions]
        write_json(folder / CONFIG, {"format_version": FORMAT_VERSION, **asdict(self), "directions": directions})

    @classmethod
    def read(cls, folder: Path) -> "ModelInfo":
        if not (folder / CONFIG).is_file():
            raise UserError(f"{folder} has no {CONFIG}: name a folder that train.py has saved a model in.")
        try:
            fields = json.loads((folder / CONFIG).read_bytes())
            check_format(fields.pop("format_version"), folder)
            config = fields.pop("config")
            config |= {"architecture": Architecture(**config["architecture"]), "start_ids": tuple(config["start_ids"])}
            info = cls([Direction.parse(text) for text in fields.pop("directions")], ModelConfig(**config), **fields)
            if not isinstance(info.finished, str | None):  # every command sorts the runs by it
                raise TypeError("finished is not a date")
            return info
        except UserError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise damaged(folder / CONFIG) from error


def check_format(version: int, folder: Path) -> None:
    if version > FORMAT_VERSION:
        raise UserError(
            f"{folder} has format {version}, newer than this release's {FORMAT_VERSION}: upgrade transformer-mt."
        )


def models_in(parent: Path) -> dict[Path, ModelInfo]:
    """The readable model folders directly under `parent`, the last to finish first."""
    found = {}
    for config in sorted(parent.glob(f"*/{CONFIG}")):
        try:
            found[config.parent] = ModelInfo.read(config.parent)
        except (UserError, OSError):
            continue  # one bad folder must not hide the rest; naming it gives its error
    return dict(sorted(found.items(), key=lambda item: item[1].finished or "", reverse=True))
