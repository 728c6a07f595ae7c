"""Label-smoothed cross-entropy with a consistency term. Its gradient is written directly, in few passes."""

import torch
from torch import Tensor


@torch.no_grad()
def loss_and_gradient(
    logits: Tensor, labels: Tensor, smoothing: float, consistency: float, scale: float | Tensor
) -> tuple[Tensor, Tensor]:
    """The summed plain cross-entropy, for reports; and `scale` times the gradient of the training loss.

    logits: (tokens, pieces); labels: (tokens,). With `consistency`, the second half is the first under other dropout,
    and each half also learns the other's prediction, with that weight (after R-Drop, Liang et al. 2021).
    """
    log_probabilities = logits.log_softmax(-1, dtype=torch.float32)
    loss = -log_probabilities.gather(1, labels[:, None]).sum()
    gradient = log_probabilities.exp_()
    if consistency:
        gradient = gradient.lerp(gradient.roll(len(labels) // 2, 0), -consistency)
    gradient.scatter_add_(1, labels[:, None], gradient.new_full((len(labels), 1), smoothing - 1))
    return loss, gradient.sub_(smoothing / logits.size(1)).mul_(scale).to(logits.dtype)
