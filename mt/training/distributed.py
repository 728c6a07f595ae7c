"""The processes that train one model together: one, or as many as torchrun or `--processes` started."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, distributed

from mt.devices import fastest_float, pick_device
from mt.errors import UserError
from mt.languages import Direction
from mt.training.recipe import Recipe

MEETING_FILE = "MT_MEETING_FILE"  # the variable that names the file in which the processes of `--processes` meet


class ProcessGroup:
    def __init__(self, device: torch.device, environment: dict[str, str] | None = None) -> None:
        """The environment, by default the process's, says which of how many processes this is."""
        variables = environment or os.environ
        self.rank, self.size = int(variables.get("RANK", 0)), int(variables.get("WORLD_SIZE", 1))
        self.leads = self.rank == 0  # only the leader validates, reports and writes the run
        self.device = device
        if self.size > 1:
            self.device = _own_device(device, int(variables.get("LOCAL_RANK", 0)))
            if device.type == "cuda":
                torch.cuda.set_device(self.device)
            nccl = device.type == "cuda" and distributed.is_nccl_available()
            store = distributed.FileStore(variables[MEETING_FILE], self.size) if MEETING_FILE in variables else None
            backend = "cpu:gloo,cuda:nccl" if nccl else "gloo"
            distributed.init_process_group(backend, store=store, rank=self.rank, world_size=self.size)

    def __enter__(self) -> "ProcessGroup":
        return self

    def __exit__(self, *error: object) -> None:
        if self.size > 1:
            distributed.destroy_process_group()

    def from_leader[T](self, work: Callable[[], T]) -> T:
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

    def leaders_value[T](self, value: T) -> T:
        return self.from_leader(lambda: value)

    def with_one_precision(self, recipe: Recipe) -> Recipe:
        """Cards that each chose for themselves could disagree on scaling the loss, and so add up unlike gradients."""
        if self.size == 1 or self.device.type != "cuda" or recipe.precision or recipe.exact:
            return recipe
        return replace(recipe, precision=self.from_leader(lambda: str(fastest_float(self.device)).split(".")[1]))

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


def _own_device(device: torch.device, local_rank: int) -> torch.device:
    if device.type == "mps":
        raise UserError("Processes cannot share an Apple GPU: train in one process, or add --device cpu.")
    if device.type == "cpu":
        return device
    if device.index is not None:
        raise UserError("Each process takes its own GPU: choose them with CUDA_VISIBLE_DEVICES, not --device.")
    return pick_device(f"cuda:{local_rank}")


@contextmanager
def process_group(device: torch.device, processes: int, direction: Direction) -> Iterator[ProcessGroup]:
    """Join torchrun's group, if any; or start the other `processes` and lead them.

    They meet in a file. torchrun's server needs libuv, which torch for Windows lacks.
    """
    if processes == 1:
        with ProcessGroup(device) as group:
            yield group
        return
    if device.type == "cuda" and processes > torch.cuda.device_count():
        raise UserError(f"Each process takes its own GPU: give --processes {torch.cuda.device_count()} or fewer.")
    _own_device(device, processes - 1)  # refuse before any process is started
    # The leader sends them the run, with its settings.
    command = [sys.executable, "-m", "mt", "train", "--direction", str(direction), "--device", device.type]
    search_path = os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), os.getenv("PYTHONPATH")]))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        shared = {"WORLD_SIZE": str(processes), MEETING_FILE: str(Path(folder, "meeting")), "PYTHONPATH": search_path}
        others = [
            subprocess.Popen(command, env=os.environ | shared | {"RANK": str(rank), "LOCAL_RANK": str(rank)})
            for rank in range(1, processes)
        ]
        try:
            with ProcessGroup(device, shared) as group:
                yield group
        finally:
            for process in others:  # they write nothing, and their work is over
                process.kill()
                process.wait()
