"""One update of the model, and the state that the next one depends on. On a GPU, it never waits for a result."""

import numpy as np
import torch
from torch import Tensor

from mt import devices
from mt.console import say
from mt.data.batches import Pairs, make_batch
from mt.errors import UserError
from mt.model.transformer import Transformer
from mt.training.distributed import ProcessGroup
from mt.training.optimisers import Optimiser
from mt.training.passes import KernelPasses, PlainPasses
from mt.training.recipe import Recipe
from mt.workers import worker_count

FEWEST_TOKENS_FOR_A_WORKER = 300
LOSS_SCALE, STEPS_TO_DOUBLE_IT = 2.0**14, 1000  # float16 would lose small gradients unless they were scaled up


class Learner:
    def __init__(self, transformer: Transformer, pairs: Pairs, recipe: Recipe, group: ProcessGroup) -> None:
        self.transformer, self.pairs, self.recipe, self.group = transformer, pairs, recipe, group
        self.weights, device = list(transformer.parameters()), group.device
        self.precision = devices.training_precision(device, recipe.precision)
        self.views = 2 if recipe.consistency else 1
        if device.type == "cpu" and self.precision in (torch.int8, torch.float32):
            workers = min(worker_count(device), -(-recipe.batch_tokens * self.views // FEWEST_TOKENS_FOR_A_WORKER))
            self.passes: PlainPasses = KernelPasses(transformer, recipe, self.precision, workers)
        else:
            self.passes = PlainPasses(transformer, recipe, self.precision)
        floats = devices.fastest_float(device) if self.precision == torch.int8 else self.precision
        self.optimiser = Optimiser(transformer, recipe, floats)
        self.loss_scale = torch.tensor(LOSS_SCALE if self.precision == torch.float16 else 1.0, device=device)
        self.part_tokens = devices.tokens_that_fit(transformer.config, device)  # the most in one pass

    def step(self, step: int, direction: int, rows: np.ndarray, learning_rate: float) -> tuple[Tensor, int]:
        """Learn from the group's batch. Returns its summed loss, or NaN if nothing was learnt; and its tokens."""
        tokens = int(self.pairs.lengths[rows, 1 - direction].sum())
        mine = rows[self.group.rank :: self.group.size]
        # Seeding each step anew makes the step number all the random state that a checkpoint needs.
        seed = int(np.random.SeedSequence([self.recipe.seed, step, self.group.rank]).generate_state(1)[0])
        # A member without a row must still take part, with no weight.
        scale = self.loss_scale * (bool(len(mine)) / tokens / self.views)
        loss = self._gradients(mine if len(mine) else rows[:1], direction, scale, seed) * (bool(len(mine)) / self.views)
        gradients = [weight.grad for weight in self.weights if weight.grad is not None]
        self.group.add_up([loss, *gradients])
        norm = torch.nn.utils.get_total_norm(gradients) / self.loss_scale
        skip = ~(loss + norm).isfinite()
        clipping = (norm / (self.recipe.clip_norm or np.inf)).clamp(min=1)
        if not (skip.is_mps and skip):  # Apple's fused AdamW may not heed it
            self.optimiser.step(learning_rate, self.loss_scale * clipping, skip)
        if self.precision == torch.float16:
            self.loss_scale *= torch.where(skip, 0.5, 2 ** (1 / STEPS_TO_DOUBLE_IT))
        return loss.masked_fill(skip, torch.nan), tokens

    def _gradients(self, rows: np.ndarray, direction: int, scale: Tensor, seed: int) -> Tensor:
        """Fill in the gradients for these rows, in smaller parts whenever the device runs out of memory."""
        lengths, workers = self.pairs.lengths[rows].max(1), self.passes.workers
        rows, tokens = rows[lengths.argsort(kind="stable")], int(lengths.sum()) * self.views
        while True:
            count = min(len(rows), workers * -(-tokens // (workers * self.part_tokens)))
            parts = (np.tile(rows[first::count], self.views) for first in range(count))
            batches = [make_batch(self.pairs, part, direction, self.transformer.config) for part in parts]
            try:
                return self.passes.run(batches, scale, seed)
            except RuntimeError as error:
                if not devices.is_out_of_memory(error):
                    raise
                if count == len(rows):
                    raise UserError("The GPU is out of memory: free some, or choose a smaller --size.") from error
            self.part_tokens = max(1, tokens // count // 2)
            say(f"Out of memory: the same batches now go through in parts of {self.part_tokens:,} tokens.")

    def _tensors(self) -> dict[str, Tensor]:
        model = {f"model/{name}": tensor for name, tensor in self.transformer.state_dict().items()}
        scaling = {"loss_scale": self.loss_scale} if self.precision == torch.float16 else {}
        return model | self.optimiser.state | scaling

    def state(self) -> dict[str, Tensor]:
        return {name: tensor.to("cpu", copy=True) for name, tensor in self._tensors().items()}

    def restore(self, state: dict[str, Tensor]) -> None:
        for name, tensor in self._tensors().items():
            tensor.copy_(state[name] if name.startswith("model/") else state.get(name, tensor))
