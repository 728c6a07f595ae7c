"""All that resuming needs, in one file, so that it is replaced all at once or not at all."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import safetensors.torch
from torch import Tensor

from mt.errors import damaged
from mt.files import write_bytes

CHECKPOINT = "checkpoint.safetensors"


@dataclass
class Position:
    """How far a run has come."""

    step: int = 0
    epoch: int = 0
    batch: int = 0  # within the epoch
    seconds: float = 0.0  # of training and validating
    overhead: float = 0.0  # the seconds before the first step
    loss_sum: float = 0.0  # since the last validation, as are the tokens
    tokens: int = 0
    next_validation: float = 0.0  # in progress, from 0 to 1
    best_step: int | None = None
    stale: int = 0  # validations since the loss or BLEU was last at its best
    history: list[dict[str, float]] = field(default_factory=list)  # a row for each validation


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
