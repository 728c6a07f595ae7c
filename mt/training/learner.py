"""What surrounds the training step: its batch, its device and processes, and the state that a checkpoint holds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mt import devices
from mt.console import say
from mt.data.batches import NO_LABEL, Batch, Pairs, Sentences, make_batch, split_batch, with_usual_shape
from mt.data.noise import with_noise
from mt.data.tokenizers.base import Side
from mt.errors import UserError
from mt.model.transformer import Transformer
from mt.training import step as plain
from mt.training.distributed import ProcessGroup
from mt.training.optimisers import Optimiser
from mt.training.recipe import Recipe
from mt.training.replay import Replay
from mt.training.sampled_softmax import PieceSampler
from mt.workers import worker_count

FEWEST_TOKENS_FOR_A_WORKER = 300
LOSS_SCALE, STEPS_TO_DOUBLE_IT = 2.0**14, 1000  # float16 would lose small gradients unless they were scaled up


def training_precision(device: torch.device, name: str | None = None, exact: bool = False) -> torch.dtype:
    """The precision of the model's matrix products: the named one, or else the fastest."""
    if exact:
        return torch.float32
    if name not in (None, "int8"):
        return getattr(torch, str(name))
    if device.type == "cpu":
        from mt.kernels.processor import dot_product_instruction

        if dot_product_instruction():
            return torch.int8
    if name:
        raise UserError("Training in int8 needs a CPU with AVX2 or Arm's dot product: choose another --precision.")
    return devices.fastest_float(device)


class Learner:
    def __init__(
        self,
        transformer: Transformer,
        pairs: Pairs,
        recipe: Recipe,
        group: ProcessGroup,
        sides: Sequence[Side] = (),
        replays: Sequence[Replay] = (),
    ) -> None:
        """`sides` are the tokenizers of the pairs' two languages, which only `source_noise` needs."""
        self.transformer = transformer
        self.pairs = pairs
        self.recipe = recipe
        self.group = group
        self.sides = sides
        self.replays = replays
        self.device = group.device
        self.precision = training_precision(self.device, recipe.precision, recipe.exact)
        self.kernels = self._attach_kernels()
        if self.precision == torch.int8 and not (self.kernels and self.kernels.in_8_bits):
            self.precision = torch.float32
        self.optimiser = self._make_optimiser()
        self.loss_scale = torch.tensor(LOSS_SCALE if self.precision == torch.float16 else 1.0, device=self.device)
        self.part_tokens = devices.tokens_that_fit(transformer.config, self.device)  # the most in one pass
        self.pieces = [transformer.pieces(index).cpu().numpy() for index in range(len(transformer.output_mask))]
        self.samplers = [
            PieceSampler(pieces, pairs, 1 - index, recipe.output_samples) if recipe.output_samples else None
            for index, pieces in enumerate(self.pieces)
        ]

    def _attach_kernels(self) -> Any:
        recipe = self.recipe
        if recipe.exact or self.device.type != "cpu" or self.precision not in (torch.int8, torch.float32):
            return None
        from mt import kernels

        tokens = recipe.views * recipe.batch_tokens
        workers = min(worker_count(self.device), -(-tokens // FEWEST_TOKENS_FOR_A_WORKER))
        in_8_bits = self.precision == torch.int8
        return kernels.gradients_for(self.transformer, plain.backpropagate, recipe, in_8_bits, workers)

    def _make_optimiser(self) -> Optimiser:
        if self.precision != torch.int8:
            return Optimiser(self.transformer, self.recipe, self.precision)
        floats = devices.fastest_float(self.device)
        matmul = self.kernels.matmul if floats == torch.float32 else torch.matmul
        return Optimiser(self.transformer, self.recipe, floats, matmul)

    def step(self, step: int, direction_index: int, rows: np.ndarray, learning_rate: float) -> tuple[Tensor, int]:
        """Learn from the group's batch. Returns its summed loss, or NaN if nothing was learnt; and its tokens."""
        sources, targets = (self.pairs.sentences(rows, side) for side in (direction_index, 1 - direction_index))
        if self.replays:
            sources, targets = self._with_replay(sources, targets, step, direction_index)
        tokens = sum(map(len, targets))
        # Seeding each step anew makes the step number all the random state that a checkpoint needs.
        random = np.random.default_rng([self.recipe.seed, step, self.group.rank])
        own = slice(self.group.rank, None, self.group.size)

        def fill_gradients() -> Tensor:
            loss = torch.zeros((), device=self.device)
            if sources[own]:
                loss = self._backpropagate(
                    sources[own], targets[own], direction_index, self.loss_scale / tokens, random
                )
            weights = [weight for weight in self.transformer.parameters() if weight.requires_grad]
            for weight in weights:
                if weight.grad is None:  # this process had no row, or a changed model leaves the weight unused
                    weight.grad = torch.zeros_like(weight)
            self.group.add_up([loss, *(weight.grad for weight in weights if weight.grad is not None)])
            return loss

        loss = plain.training_step(
            self.transformer, self.optimiser, fill_gradients, learning_rate, self.recipe.clip_norm, self.loss_scale
        )
        if self.precision == torch.float16:
            self.loss_scale *= torch.where(loss.isnan(), 0.5, 2 ** (1 / STEPS_TO_DOUBLE_IT))
        return loss, tokens

    def _with_replay(
        self, sources: Sentences, targets: Sentences, step: int, direction_index: int
    ) -> tuple[Sentences, Sentences]:
        replay = self.replays[direction_index]
        replayed_sources, replayed_targets = replay.for_step(step)
        sources, targets = [*sources, *replayed_sources], [*targets, *replayed_targets]
        if sampler := self.samplers[direction_index]:
            sampler.expect(replay.labels, share=sum(map(len, replayed_targets)) / sum(map(len, targets)))
        return sources, targets

    def _backpropagate(
        self, sources: Sentences, targets: Sentences, direction_index: int, scale: Tensor, random: np.random.Generator
    ) -> Tensor:
        if self.recipe.source_noise:
            sources = with_noise(sources, self.sides[direction_index], self.recipe.source_noise, random)
        batch = make_batch(sources, targets, direction_index, self.transformer.config)

        pieces = self.pieces[direction_index]
        offsets = np.zeros(len(pieces), np.float32)
        if sampler := self.samplers[direction_index]:
            pieces, offsets = sampler(batch.labels[batch.labels != NO_LABEL].numpy(), random)
        softmax = self._to_device(torch.from_numpy(pieces)), self._to_device(torch.from_numpy(offsets))

        seed = int(random.integers(2**32))
        if self.kernels:
            return self.kernels.backpropagate(batch, *softmax, scale, seed)
        return self._in_parts(batch, softmax, scale, seed)

    def _in_parts(self, batch: Batch, softmax: tuple[Tensor, Tensor], scale: Tensor, seed: int) -> Tensor:
        """Parts of similar lengths, which get smaller whenever the device runs out of memory."""
        views = self.recipe.views
        while True:
            torch.manual_seed(seed)
            parts = split_batch(batch, self.transformer.config.pad_id, self.part_tokens // views)
            try:
                return torch.stack([self._one_part(part, softmax, scale) for part in parts]).sum()
            except RuntimeError as error:
                if not devices.is_out_of_memory(error):
                    raise
                if len(parts) == len(batch.source):
                    raise UserError("The GPU is out of memory: free some, or choose a smaller --size.") from error
            self.transformer.zero_grad()
            largest = max(max(part.source.numel(), part.labels.numel()) for part in parts)
            self.part_tokens = max(1, views * largest // 2)
            say(f"Out of memory: the same batches now go through in parts of {self.part_tokens:,} tokens.")

    def _one_part(self, part: Batch, softmax: tuple[Tensor, Tensor], scale: Tensor) -> Tensor:
        if self.device.type == "mps":
            part = with_usual_shape(part, self.transformer.config.pad_id)
        part = Batch(*map(self._to_device, part))
        return plain.backpropagate(self.transformer, self.recipe, part, *softmax, scale, self.precision)

    def _to_device(self, tensor: Tensor) -> Tensor:
        """From pinned memory, the copy does not wait for the GPU to finish its work."""
        if self.device.type == "cuda":
            return tensor.contiguous().pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)

    def _tensors(self) -> dict[str, Tensor]:
        model = {f"model/{name}": tensor for name, tensor in self.transformer.state_dict().items()}
        scaling = {"loss_scale": self.loss_scale} if self.precision == torch.float16 else {}
        return model | self.optimiser.state | scaling

    def state(self) -> dict[str, Tensor]:
        return {name: tensor.to("cpu", copy=True) for name, tensor in self._tensors().items()}

    def restore(self, state: dict[str, Tensor]) -> None:
        for name, tensor in self._tensors().items():
            tensor.copy_(state[name] if name.startswith("model/") else state.get(name, tensor))
