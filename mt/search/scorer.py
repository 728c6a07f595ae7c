"""What search asks of a model in one direction, and which kernels answer."""

from typing import Any

import numpy as np
import torch

from mt.kernels.inference import linear, on_kernels
from mt.kernels.processor import keep_freed_memory
from mt.kernels.rows import likeliest
from mt.model.packing import to_device
from mt.model.transformer import Transformer


class Scorer:
    """It holds the weights as they are now: after training changes them, make another."""

    def __init__(self, transformer: Transformer, direction: int, exact: bool = False) -> None:
        """If `exact`, and on a GPU, it is plain torch in float32."""
        self.device, self.config = transformer.device, transformer.config
        self.start_id, self.pieces = transformer.config.start_ids[direction], transformer.pieces(direction)
        self.plain = exact or self.device.type != "cpu"
        keep_freed_memory()
        with torch.no_grad():
            output = transformer.output_layer(self.pieces)
        self.model: Any = transformer if self.plain else on_kernels(transformer)
        self.logits: Any = output if self.plain else linear(*output)

    def likeliest(
        self, states: Any, bans: np.ndarray, rules: np.ndarray, count: int, margin: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's `count` best log-probabilities after `bans[rules]` is added, and their places in `pieces`.

        Those more than `margin` below a row's best may be given as -inf.
        """
        if not self.plain:
            return likeliest(self.logits(states), bans, rules, count, margin)
        banned = to_device(bans, self.device)[to_device(rules, self.device)]
        values, places = (self.logits(states).log_softmax(-1) + banned).topk(count)
        return values.cpu().numpy(), places.cpu().numpy()
