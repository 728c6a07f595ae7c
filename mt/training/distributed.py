"""The processes that train one model together: one, or as many as torchrun started."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from mt.devices import pick_device
from mt.errors import UserError

T = TypeVar("T")


class ProcessGroup:
    def __init__(self, device: torch.device) -> None:
        self.rank, self.size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
        self.leads = self.rank == 0  # only the leader validates, reports and writes the run
        self.device = device
        if self.size > 1:
            if device.type == "mps":
                raise UserError("torchrun cannot share an Apple GPU: run train.py by itself, or add --device cpu.")
            if device.type == "cuda":
                if device.index is not None:
                    raise UserError(
                        "Each process takes its own GPU: choose them with CUDA_VISIBLE_DEVICES, not --device."
                    )
                self.device = pick_device(f"cuda:{os.environ['LOCAL_RANK']}")
                torch.cuda.set_device(self.device)
            nccl = device.type == "cuda" and distributed.is_nccl_available()
            distributed.init_process_group("cpu:gloo,cuda:nccl" if nccl else "gloo")

    def __enter__(self) -> "ProcessGroup":
        return self

    def __exit__(self, *error: object) -> None:
        if self.size > 1:
            distributed.destroy_process_group()

    def from_leader(self, work: Callable[[], T]) -> T:
        """Let the leader do the work, and give everyone its result. If it fails, the others leave it to say why."""
        if self.size == 1:
            return work()
        outcome: list[Any] = [False, None]
        try:
            if self.leads:
                outcome = [True, work()]
        finally:
            distributed.broadcast_object_list(outcome, device=torch.device("cpu"))
        if not outcome[0]:
            raise SystemExit(1)
        return outcome[1]

    def add_up(self, tensors: list[Tensor]) -> None:
        """Replace each tensor by its sum over the group."""
        if self.size > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            distributed.all_reduce(flat)
            sums = flat.split([tensor.numel() for tensor in tensors])
            torch._foreach_copy_(tensors, [part.view_as(tensor) for part, tensor in zip(sums, tensors, strict=True)])

    def total(self, *values: float) -> list[float]:
        """Each value, summed over the group."""
        if self.size == 1:
            return list(values)
        tensor = torch.tensor(values, dtype=torch.float64)
        distributed.all_reduce(tensor)
        return tensor.tolist()
