"""Label-smoothed cross-entropy."""

from typing import Any

import torch
from torch import Tensor, nn

from mt.data.batches import Batch
from mt.model.transformer import Transformer


class SmoothedCrossEntropy(torch.autograd.Function):
    """The summed loss. Its gradient is written directly, which saves several passes over the logits."""

    @staticmethod
    def forward(context: Any, logits: Tensor, labels: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
        """logits: (tokens, pieces); labels: (tokens,). Returns the smoothed loss, and the plain one for reports."""
        with torch.autocast(logits.device.type, enabled=False):
            log_probabilities = logits.log_softmax(-1)
        plain = -log_probabilities.gather(1, labels[:, None]).float().sum()
        uniform = -log_probabilities.mean(-1).float().sum()
        context.save_for_backward(log_probabilities, labels)
        context.smoothing = smoothing
        context.mark_non_differentiable(plain)
        return plain.lerp(uniform, smoothing), plain

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        log_probabilities, labels = context.saved_tensors
        gradient = log_probabilities.exp().sub_(context.smoothing / log_probabilities.size(1))
        gradient[torch.arange(len(labels), device=labels.device), labels] -= 1 - context.smoothing
        return gradient.mul_(gradients[0]), None, None


class Objective(nn.Module):
    """The model with its loss, as one module for DistributedDataParallel to wrap."""

    def __init__(self, model: Transformer, smoothing: float) -> None:
        super().__init__()
        self.model = model
        self.smoothing = smoothing

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The smoothed and the plain loss, summed over the batch's real target tokens."""
        output = self.model.output_layer(batch.direction)
        states = self.model(batch.source, batch.decoder_input).flatten(0, 1).index_select(0, batch.positions)
        labels = torch.searchsorted(output.ids, batch.labels)
        return SmoothedCrossEntropy.apply(output.logits(states), labels, self.smoothing)
