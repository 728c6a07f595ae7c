"""One training step, in plain torch: forward, loss, backward, clip, update (section 5 of the paper)."""

from collections.abc import Callable
from contextlib import nullcontext

import torch
from torch import Tensor

from mt.data.batches import NO_LABEL, Batch
from mt.model.transformer import Transformer
from mt.training.optimisers import Optimiser
from mt.training.recipe import Recipe


def training_step(
    transformer: Transformer,
    optimiser: Optimiser,
    fill_gradients: Callable[[], Tensor],
    learning_rate: float,
    clip_norm: float | None,
    loss_scale: Tensor,
) -> Tensor:
    """Returns the batch's summed cross-entropy; or NaN, if something was not finite and nothing was learnt.

    `fill_gradients` calls `backpropagate` on the batch, in as many parts as memory needs. `loss_scale` is 1 except in
    float16. No result is read here, because to read one is to wait for the GPU.
    """
    transformer.zero_grad()
    cross_entropy = fill_gradients()

    gradients = [weight.grad for weight in transformer.parameters() if weight.grad is not None]
    norm = torch.nn.utils.get_total_norm(gradients) / loss_scale
    clipping = (norm / clip_norm).clamp(min=1) if clip_norm else 1.0
    is_broken = ~(cross_entropy + norm).isfinite()

    optimiser.update(learning_rate, divisor=loss_scale * clipping, skip=is_broken)
    return cross_entropy.masked_fill(is_broken, torch.nan)


def backpropagate(
    transformer: Transformer,
    recipe: Recipe,
    batch: Batch,
    pieces: Tensor,
    offsets: Tensor,
    scale: float | Tensor,
    precision: torch.dtype = torch.float32,
) -> Tensor:
    """Add the gradient of `scale` times the batch's loss to the weights' gradients, and return the cross-entropy.

    The softmax runs over `pieces`, which are ascending ids, with `offsets` added to their logits.
    """
    source, decoder_input, labels = (tensor.repeat(recipe.views, 1) for tensor in batch)

    with nullcontext() if precision == torch.float32 else torch.autocast(source.device.type, precision):
        states = transformer(source, decoder_input)  # (batch, target length, width)
        logits = transformer.output_layer(pieces, offsets)(states)  # (batch, target length, pieces)

    columns = torch.searchsorted(pieces, labels)  # where each label is among the pieces
    losses, cross_entropies = loss_of(logits, columns, recipe.label_smoothing, recipe.consistency)
    is_real = labels != NO_LABEL
    loss = (losses * is_real).sum() / recipe.views
    (loss * scale).backward()
    return (cross_entropies.detach() * is_real).sum() / recipe.views


def loss_of(logits: Tensor, columns: Tensor, smoothing: float, consistency: float) -> tuple[Tensor, Tensor]:
    """Each token's training loss, and its plain cross-entropy for reports: both (batch, target length)."""
    log_probabilities = logits.log_softmax(dim=-1, dtype=torch.float32)
    cross_entropy = -log_probabilities.gather(-1, columns[..., None]).squeeze(-1)

    # Section 5.4, label smoothing: a share of the label's probability is spread evenly over all pieces.
    loss = (1 - smoothing) * cross_entropy - smoothing * log_probabilities.mean(dim=-1)

    # After R-Drop (Liang et al. 2021): each of the two views also learns the other's prediction.
    if consistency:
        other_view = log_probabilities.detach().exp().roll(len(logits) // 2, dims=0)
        loss = loss - consistency * (other_view * log_probabilities).sum(dim=-1)
    return loss, cross_entropy
