"""All that resuming needs, in one file, so that it is replaced all at once or not at all."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

import safetensors.torch
from torch import Tensor

from mt.errors import damaged
from mt.files import write_bytes

CHECKPOINT = "checkpoint.safetensors"


class Stretch(NamedTuple):
    """One or more steps in a row. The step, seconds and learning rate are those of the last."""

    step: int
    seconds: float
    learning_rate: float
    loss_sum: float
    tokens: int


@dataclass
class Position:
    """How far a run has come."""

    step: int = 0
    epoch: int = 0
    batch: int = 0  # within the epoch
    seconds: float = 0.0  # of training and validating
    overhead: float = 0.0  # the seconds before the first step
    validation_seconds: float = 0.0  # of the last validation
    loss_sum: float = 0.0  # since the last validation, as are the tokens
    tokens: int = 0
    next_validation: float = 0.0  # in progress, from 0 to 1
    best_step: int | None = None
    stale: int = 0  # validations since the loss or BLEU was last at its best
    extended_at: int = 0  # the step at which the run last got a higher limit
    history: list[dict[str, float]] = field(default_factory=list)  # a row for each validation
    stretches: list[Stretch] = field(default_factory=list)  # the rows of steps.csv
    stretch_length: int = 1  # in steps

    def __post_init__(self) -> None:
        self.stretches = [Stretch(*stretch) for stretch in self.stretches]  # JSON gives them back as lists


def save_checkpoint(folder: Path, position: Position, tensors: dict[str, Tensor]) -> None:
    write_bytes(folder / CHECKPOINT, safetensors.torch.save(tensors, {"position": json.dumps(asdict(position))}))


def load_checkpoint(folder: Path) -> tuple[Position, dict[str, Tensor]] | None:
    if not (folder / CHECKPOINT).exists():
        return None
    try:
        with safetensors.safe_open(folder / CHECKPOINT, "pt") as file:
            # Copies, since Windows cannot replace a file that is still mapped.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118 (not a dict)
            return Position(**json.loads(file.metadata()["position"])), tensors
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
        raise damaged(folder / CHECKPOINT) from error
