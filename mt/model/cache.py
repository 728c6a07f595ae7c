"""What a decoder layer keeps between the steps of a search, so that each step computes only the newest token."""

from collections.abc import Callable

import torch
from torch import Tensor


class KeyValueCache:
    """Each tensor has a row for each hypothesis."""

    def __init__(self) -> None:
        self.keys: Tensor | None = None  # (rows, tokens so far, width), of self-attention
        self.values: Tensor | None = None
        self.projected_memory: Tensor | None = None  # (rows, source length, 2 * width), of cross-attention

    def extend(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """The earlier tokens' keys and values, followed by these."""
        self.keys = keys if self.keys is None else torch.cat([self.keys, keys], dim=1)
        self.values = values if self.values is None else torch.cat([self.values, values], dim=1)
        return self.keys, self.values

    def project_once(self, projection: Callable[[Tensor], Tensor], memory: Tensor) -> Tensor:
        if self.projected_memory is None:
            self.projected_memory = projection(memory)
        return self.projected_memory

    def reorder(self, parents: Tensor) -> None:
        """Let row n go on from row `parents[n]`, which belongs to the same sentence."""
        if self.keys is None or self.values is None or self.projected_memory is None:
            return
        self.keys = self.keys[parents]
        self.values = self.values[parents]
        if len(parents) != len(self.projected_memory):  # otherwise no row has changed its sentence
            self.projected_memory = self.projected_memory[parents]
