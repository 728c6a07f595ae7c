"""Muon for the layers' matrices and AdamW for the rest, or AdamW for everything."""

from collections import defaultdict

import torch
from torch import Tensor, nn

from mt.model.transformer import Transformer

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Jordan et al. 2024: the steepest rise for small singular values


def orthogonalise(matrices: Tensor, steps: int = 5) -> Tensor:
    """Bring every singular value of each (rows, columns) matrix in the stack close to 1."""
    a, b, c = NEWTON_SCHULZ
    tall = matrices.size(1) > matrices.size(2)
    x = matrices.mT.contiguous() if tall else matrices
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(steps):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        polynomial.diagonal(dim1=1, dim2=2).add_(a)
        x = polynomial @ x
    return x.mT if tall else x


class Muon(torch.optim.Optimizer):
    """Orthogonalised Nesterov momentum, scaled to AdamW's step size so that one learning rate serves both.

    Unlike `torch.optim.Muon`, it treats all matrices of one shape in one batched product. Each group names that
    shape as `block`; a fused projection is a stack of such blocks.
    """

    def __init__(self, groups: list[dict], weight_decay: float, precision: torch.dtype) -> None:
        super().__init__(groups, {"lr": 0.0, "weight_decay": weight_decay, "momentum": 0.95})
        self.precision = precision

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights, (rows, columns) = group["params"], group["block"]
            heights = [len(weight) for weight in weights]
            stack = weights[0].new_empty(sum(heights), columns, dtype=self.precision)
            for weight, update in zip(weights, stack.split(heights), strict=True):
                if not self.state[weight]:
                    self.state[weight]["velocity"] = torch.zeros_like(weight)
                velocity = self.state[weight]["velocity"].lerp_(weight.grad, 1 - group["momentum"])
                update.copy_(weight.grad.lerp_(velocity, group["momentum"]))
            stack = orthogonalise(stack.view(-1, rows, columns)).reshape(-1, columns)
            step_size = group["lr"] * 0.2 * max(rows, columns) ** 0.5
            for weight, update in zip(weights, stack.split(heights), strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update.float(), alpha=step_size)


def make_optimisers(
    model: Transformer, kind: str, weight_decay: float, precision: torch.dtype
) -> list[torch.optim.Optimizer]:
    width = model.config.architecture.width
    blocks = defaultdict(list)
    for name, module in model.named_modules():
        if isinstance(module, nn.Linear):
            blocks[(width, width) if "attention" in name else tuple(module.weight.shape)].append(module.weight)
    matrices = [{"params": weights, "block": block} for block, weights in blocks.items()]
    others: list[dict] = [
        {"params": list(model.embeddings)},
        {"params": [weight for weight in model.parameters() if weight.ndim == 1], "weight_decay": 0.0},
    ]
    groups = others if kind == "muon" else others + matrices
    adamw = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=weight_decay, fused=True)
    return [adamw, Muon(matrices, weight_decay, precision)] if kind == "muon" else [adamw]
