"""The update: Muon for the layers' matrices and AdamW for the rest, or AdamW for everything.

Each takes a `divisor` for the gradients, and a flag to `skip` the update. Both are tensors, so a GPU is not waited for.
"""

from collections import defaultdict
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from mt.model.transformer import Transformer
from mt.training.recipe import Recipe
from mt.workers import parallel_map

Matmul = Callable[[Tensor, Tensor], Tensor]

# Three odd quintics, each the closest to 1 on the range that the last leaves (after Amsel et al. 2025). They take
# singular values from 0.012 to 1 into 0.77 to 1.23, and train as well as the usual five steps.
NEWTON_SCHULZ = [(8.014, -23.307, 17.197), (3.484, -2.513, 0.482), (2.518, -1.802, 0.408)]
MOMENTUM = 0.9


class AdamW:
    """Adam (section 5.3) with decoupled weight decay. With an `anchor`, the one weight decays towards it, not to 0."""

    def __init__(
        self, weights: list[Tensor], recipe: Recipe, decay: float, pace: float = 1.0, anchor: Tensor | None = None
    ) -> None:
        self.weights = weights
        self.recipe = recipe
        self.decay = decay
        self.pace = pace
        self.anchor = anchor
        self.state = {
            "exp_avg": [torch.zeros_like(weight) for weight in weights],
            "exp_avg_sq": [torch.zeros_like(weight) for weight in weights],
            "step": [weight.new_zeros(()) for weight in weights],
        }

    def update(self, learning_rate: float, divisor: Tensor, skip: Tensor) -> None:
        if self.anchor is not None:
            self.weights[0].lerp_(self.anchor, learning_rate * self.decay)
        adamw(
            self.weights,
            [weight.grad for weight in self.weights if weight.grad is not None],
            exp_avgs=self.state["exp_avg"],
            exp_avg_sqs=self.state["exp_avg_sq"],
            max_exp_avg_sqs=[],
            state_steps=self.state["step"],
            lr=learning_rate * self.pace,
            beta1=self.recipe.betas[0],
            beta2=self.recipe.betas[1],
            eps=self.recipe.epsilon,
            weight_decay=self.decay / self.pace if self.anchor is None else 0.0,
            grad_scale=divisor,
            found_inf=skip.float(),
            amsgrad=False,
            maximize=False,
            fused=True,
        )


class Muon:
    """Orthogonalised Nesterov momentum (Jordan et al. 2024), scaled so that AdamW's learning rate suits it too."""

    def __init__(
        self, weights: list[Tensor], block: tuple[int, ...], decay: float, precision: torch.dtype, matmul: Matmul
    ) -> None:
        """The weights are taken as one stack of matrices with the shape `block`."""
        self.weights = weights
        self.block = block
        self.decay = decay
        self.precision = precision
        self.matmul = matmul
        self.rows = [len(weight) for weight in weights]
        self.velocity = torch.zeros_like(torch.cat(weights))
        self.state = {"velocity": list(self.velocity.split(self.rows))}

    def update(self, learning_rate: float, divisor: Tensor, skip: Tensor) -> None:
        gradient = torch.cat([weight.grad for weight in self.weights if weight.grad is not None]).div_(divisor)
        if not skip.is_cpu:
            gradient = torch.where(skip, self.velocity, gradient)
        self.velocity.lerp_(gradient, 1 - MOMENTUM)
        look_ahead = gradient.lerp_(self.velocity, MOMENTUM).view(-1, *self.block)
        direction = orthogonalise(look_ahead, self.precision, self.matmul).reshape(gradient.shape).float()
        rate = learning_rate * ~skip
        steps = direction.mul_(rate * 0.2 * max(self.block) ** 0.5).split(self.rows)
        torch._foreach_mul_(self.weights, 1 - rate * self.decay)
        torch._foreach_sub_(self.weights, steps)


def orthogonalise(matrices: Tensor, precision: torch.dtype, matmul: Matmul = torch.matmul) -> Tensor:
    """Bring the singular values of each (rows, columns) matrix in the stack close to 1: X ← aX + (bG + cG²)X."""
    is_tall = matrices.size(1) > matrices.size(2)
    x = matrices.div_(matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-20)).to(precision)
    x = x.mT.contiguous() if is_tall else x
    for step, (a, b, c) in enumerate(NEWTON_SCHULZ):
        gram = matmul(x, x.mT)
        if step == 0:  # a much tighter bound on the largest singular value than the norm of X
            bound = 1.02 * gram.float().norm(dim=(1, 2), keepdim=True).clamp(min=1e-4)
            gram.div_(bound)
            x.mul_(bound.rsqrt())
        polynomial = matmul(gram, gram).mul_(c).add_(gram, alpha=b)
        x = matmul(polynomial, x).add_(x, alpha=a)
    return x.mT if is_tall else x


class Optimiser:
    """It gives each weight to an `AdamW` or a `Muon`."""

    def __init__(
        self, model: Transformer, recipe: Recipe, precision: torch.dtype, matmul: Matmul = torch.matmul
    ) -> None:
        """`precision` and `matmul` are for Muon's products."""
        self.device = model.device
        tables = [table for table in model.embeddings if table.requires_grad]
        anchors = [table.detach().clone() if recipe.has_pretrained_embeddings else None for table in tables]
        matrices = _matrices_by_block(model)
        taken = {*tables, *(weight for weights in matrices.values() for weight in weights)}
        others: list[Tensor] = [weight for weight in model.parameters() if weight.requires_grad and weight not in taken]

        self.parts: list[AdamW | Muon] = [
            AdamW([table], recipe, recipe.weight_decay, recipe.embedding_pace, anchor)
            for table, anchor in zip(tables, anchors, strict=True)
        ]
        self.parts.append(AdamW(others, recipe, decay=0.0))
        for block, weights in matrices.items():
            # A GPU wants all matrices of one shape in one batched product; a core, one that fits its cache.
            for group in [[weight] for weight in weights] if self.device.type == "cpu" else [weights]:
                if recipe.optimiser == "muon":
                    self.parts.append(Muon(group, block, recipe.weight_decay, precision, matmul))
                else:
                    self.parts.append(AdamW(group, recipe, recipe.weight_decay))

        self.state = {f"pretrained/{index}": anchor for index, anchor in enumerate(anchors) if anchor is not None}
        for prefix, kind in (("optimiser0", AdamW), ("optimiser1", Muon)):  # their names in a checkpoint
            tensors: dict[str, list[Tensor]] = defaultdict(list)
            for part in self.parts:
                for name, values in part.state.items() if isinstance(part, kind) else ():
                    tensors[name] += values
            for name, values in tensors.items():
                self.state |= {f"{prefix}/{index}.{name}": value for index, value in enumerate(values)}

    def update(self, learning_rate: float, divisor: Tensor, skip: Tensor) -> None:
        if self.device.type in ("cpu", "mps") and skip:  # Apple's fused AdamW may not heed the flag
            return

        @torch.no_grad()
        def update_part(part: AdamW | Muon) -> None:
            part.update(learning_rate, divisor, skip)

        parallel_map(update_part, self.parts, self.device)


def _matrices_by_block(model: Transformer) -> dict[tuple[int, ...], list[Tensor]]:
    """The linear layers' weights. Attention's projections that share a layer count as separate square blocks."""
    width = model.config.architecture.width
    matrices: dict[tuple[int, ...], list[Tensor]] = defaultdict(list)
    for name, module in model.named_modules():
        if isinstance(module, nn.Linear) and module.weight.requires_grad:
            is_stack = "attention" in name and module.in_features == width and module.out_features % width == 0
            matrices[(width, width) if is_stack else tuple(module.weight.shape)].append(module.weight)
    return matrices
