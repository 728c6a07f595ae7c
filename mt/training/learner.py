"""One update of the model, and the state that the next one depends on."""

from collections import defaultdict
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from mt.console import say
from mt.data.batches import Pairs, make_batch
from mt.devices import is_out_of_memory, training_precision
from mt.errors import UserError
from mt.model.transformer import Transformer
from mt.training.loss import Objective
from mt.training.optimisers import make_optimisers
from mt.training.recipe import Recipe
from mt.training.team import Team

MAX_GRADIENT_NORM = 1.0


class Learner:
    def __init__(self, transformer: Transformer, pairs: Pairs, recipe: Recipe, team: Team) -> None:
        self.transformer, self.pairs, self.recipe, self.team = transformer, pairs, recipe, team
        self.precision = training_precision(team.device)
        self.optimisers = make_optimisers(transformer, recipe.optimiser, recipe.weight_decay, self.precision)
        self.micro_batch_tokens = recipe.batch_tokens  # the most that go through the model at once
        self.objective: nn.Module = Objective(transformer, recipe.label_smoothing)
        if team.size > 1:
            # Running out of memory amid the team's exchange of gradients cannot be undone, so find the size first.
            longest = pairs.lengths.max(1)
            count = max(1, recipe.batch_tokens // int(longest.max()) // team.size)
            # This stands for the optimisers' state and the team's buffers, which do not exist yet.
            ballast = [weight.new_empty(4, *weight.shape) for weight in transformer.parameters()]
            self._gradients(np.argsort(longest)[-count:], 0, 1.0, seed=0)
            del ballast
            self.objective = DistributedDataParallel(self.objective, broadcast_buffers=False)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.team.device.type, torch.bfloat16, enabled=self.precision == torch.bfloat16)

    def step(self, step: int, direction: int, rows: np.ndarray, learning_rate: float) -> tuple[float, int] | None:
        """Learn from the team's batch. Returns its summed loss and its tokens; or None, unchanged, if not finite."""
        tokens = int(self.pairs.lengths[rows, 1 - direction].sum())
        mine = rows[self.team.rank :: self.team.size]
        # Seeding each step anew makes the step number all the random state that a checkpoint needs.
        seed = int(np.random.SeedSequence([self.recipe.seed, step, self.team.rank]).generate_state(1)[0])
        # The team's gradients are averaged. A member without a row must still take part, with no weight.
        scale = self.team.size / tokens if len(mine) else 0.0
        loss = self._gradients(mine if len(mine) else rows[:1], direction, scale, seed)
        (total,) = self.team.total(float(loss) if len(mine) else 0.0)
        norm = nn.utils.clip_grad_norm_(self.transformer.parameters(), MAX_GRADIENT_NORM)
        if not np.isfinite(total + float(norm)):
            return None
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = learning_rate
            optimiser.step()
        return total, tokens

    def _gradients(self, rows: np.ndarray, direction: int, scale: float, seed: int) -> Tensor:
        """Fill in the gradients for these rows, in smaller parts whenever the device runs out of memory."""
        longest = int(self.pairs.lengths[rows].max())
        while True:
            size = min(len(rows), max(1, self.micro_batch_tokens // longest))
            torch.manual_seed(seed)
            self.transformer.zero_grad()
            try:
                return self._accumulate(np.split(rows, range(size, len(rows), size)), direction, scale)
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if size == 1 or isinstance(self.objective, DistributedDataParallel):
                    raise UserError("The GPU is out of memory: free some, or choose a smaller --size.") from error
            self.micro_batch_tokens = size // 2 * longest
            say(f"Out of memory: the same batches now go through in parts of {self.micro_batch_tokens:,} tokens.")

    def _accumulate(self, parts: list[np.ndarray], direction: int, scale: float) -> Tensor:
        losses = []
        for index, part in enumerate(parts, 1):
            batch = make_batch(self.pairs, part, direction, self.transformer.config, self.team.device)
            with getattr(self.objective, "no_sync", nullcontext)() if index < len(parts) else nullcontext():
                with self.autocast():
                    smoothed, plain = self.objective(batch)
                (smoothed * scale).backward()
            losses.append(plain)
        return torch.stack(losses).sum()

    def state(self) -> dict[str, Tensor]:
        state = {f"model/{name}": tensor for name, tensor in self.transformer.state_dict().items()}
        for number, optimiser in enumerate(self.optimisers):
            for index, values in optimiser.state_dict()["state"].items():
                state |= {f"optimiser{number}/{index}.{name}": tensor for name, tensor in values.items()}
        return {name: tensor.cpu() for name, tensor in state.items()}

    def restore(self, state: dict[str, Tensor]) -> None:
        parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in state.items():
            owner, _, name = key.partition("/")
            parts[owner][name] = tensor
        self.transformer.load_state_dict(parts["model"])
        for number, optimiser in enumerate(self.optimisers):
            values: dict[int, dict[str, Tensor]] = defaultdict(dict)
            for key, tensor in parts[f"optimiser{number}"].items():
                index, _, name = key.partition(".")
                values[int(index)][name] = tensor.clone()
            optimiser.load_state_dict(optimiser.state_dict() | {"state": values})
