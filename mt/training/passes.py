"""The forward and backward pass over a part of a batch: in plain torch, or on the CPU's kernels."""

from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor

from mt.data.batches import Batch
from mt.kernels.processor import keep_freed_memory
from mt.model.packing import to_device
from mt.model.transformer import Transformer
from mt.training.loss import loss_and_gradient
from mt.training.recipe import Recipe
from mt.workers import parallel_map


class PlainPasses:
    def __init__(self, transformer: Transformer, recipe: Recipe, precision: torch.dtype) -> None:
        self.transformer, self.precision = transformer, precision
        self.pieces = [transformer.pieces(direction) for direction in range(len(transformer.output_mask))]
        self.loss_settings = recipe.label_smoothing, recipe.consistency
        self.workers = 1
        torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for each shape, and nearly every batch has its own

    def run(self, parts: list[Batch], scale: float | Tensor, seed: int) -> Tensor:
        """Set each weight's gradient to `scale` times that of the parts' summed loss, and return the plain loss."""
        torch.manual_seed(seed)
        self.transformer.zero_grad()
        device, losses = self.transformer.device, []
        for batch in parts:
            pieces = self.pieces[batch.direction]
            with nullcontext() if self.precision == torch.float32 else torch.autocast(device.type, self.precision):
                logits = self.transformer.output_layer(pieces)(self.transformer(batch.source, batch.decoder_input))
            labels = to_device(pieces.searchsorted(batch.labels), device)
            loss, gradient = loss_and_gradient(logits, labels, *self.loss_settings, scale)
            logits.backward(gradient)
            losses.append(loss)
        return torch.stack(losses).sum()


class KernelPasses(PlainPasses):
    """Each worker takes its parts through a replica of the model, and then they add up the gradients together."""

    def __init__(self, transformer: Transformer, recipe: Recipe, precision: torch.dtype, workers: int) -> None:
        from mt.kernels.training import Replica  # numba compiles on import, which a GPU can do without

        super().__init__(transformer, recipe, precision)
        keep_freed_memory()
        self.workers = workers
        linear = (module.weight for module in transformer.modules() if isinstance(module, torch.nn.Linear))
        self.packed: dict[Tensor, object] = dict.fromkeys(linear if precision == torch.int8 else ())
        self.replicas = [Replica(transformer, self.packed) for _ in range(workers)]

    def run(self, parts: list[Batch], scale: float | Tensor, seed: int) -> Tensor:
        from mt.kernels.training import pack_weight

        device, busy = self.transformer.device, range(min(len(parts), self.workers))
        self.packed.update(zip(self.packed, parallel_map(pack_weight, list(self.packed), device), strict=True))
        seeds = np.random.SeedSequence(seed).generate_state(self.workers, np.uint64).tolist()
        losses = parallel_map(lambda n: self._work(n, parts[n :: self.workers], float(scale), seeds[n]), busy, device)

        def add_up(first: int) -> None:
            for weight in list(self.replicas[0].weights)[first :: self.workers]:
                weight.grad, *others = (self.replicas[n].take_gradient(weight) for n in busy)
                for gradient in others:
                    weight.grad += gradient

        parallel_map(add_up, range(self.workers), device)
        return torch.tensor(sum(losses))

    def _work(self, worker: int, parts: list[Batch], scale: float, seed: int) -> float:
        from mt.kernels.gradients import logits_to_gradient

        replica, loss = self.replicas[worker], 0.0
        replica.seed = seed
        for batch in parts:
            pieces = self.pieces[batch.direction]
            states, output = replica.model(batch.source, batch.decoder_input), replica.model.output_layer(pieces)
            logits = replica.linear(output.weight, output.bias, states)
            loss += logits_to_gradient(
                logits.detach().numpy(), pieces.searchsorted(batch.labels), *self.loss_settings, scale
            )
            logits.backward(logits.detach())
        return loss
