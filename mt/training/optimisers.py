"""Muon for the layers' matrices and AdamW for the rest, or AdamW for everything, in jobs that the cores share."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from mt.model.transformer import Transformer
from mt.training.recipe import Recipe
from mt.workers import parallel_map

# Three odd quintics, each the closest to 1 on the range that the last leaves (after Amsel et al. 2025). They take
# singular values from 0.012 to 1 into 0.77 to 1.23, and train as well as the usual five steps.
NEWTON_SCHULZ = [(8.014, -23.307, 17.197), (3.484, -2.513, 0.482), (2.518, -1.802, 0.408)]
MOMENTUM = 0.9


def orthogonalise(matrices: Tensor, precision: torch.dtype) -> Tensor:
    """Bring the singular values of each (rows, columns) matrix in the stack close to 1."""
    tall = matrices.size(1) > matrices.size(2)
    x = matrices.div_(matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-20)).to(precision)
    for step, (a, b, c) in enumerate(NEWTON_SCHULZ):
        gram = x.mT @ x if tall else x @ x.mT
        if not step:  # a much tighter bound on the largest singular value, at hardly any cost
            bound = 1.02 * gram.float().norm(dim=(1, 2), keepdim=True).clamp(min=1e-4)
            gram.div_(bound)
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        polynomial.diagonal(dim1=1, dim2=2).add_(a)
        if not step:
            polynomial.mul_(bound.rsqrt())
        x = x @ polynomial if tall else polynomial @ x
    return x


class Optimiser:
    def __init__(self, model: Transformer, recipe: Recipe, precision: torch.dtype) -> None:
        """`precision` is that of Muon's products."""
        self.recipe, self.precision, self.device = recipe, precision, model.device
        width = model.config.architecture.width
        blocks = defaultdict(list)  # Muon takes a fused projection as a stack of square blocks
        for name, module in model.named_modules():
            if isinstance(module, nn.Linear):
                blocks[(width, width) if "attention" in name else tuple(module.weight.shape)].append(module.weight)
        vectors: list[Tensor] = [weight for weight in model.parameters() if weight.ndim == 1]
        self.state: dict[str, Tensor] = {}  # by its name in a checkpoint
        self.jobs: list[Callable] = []
        self.counts = [0, 0]  # of the weights that AdamW and Muon have
        for index, table in enumerate(model.embeddings):
            self._add_adamw([table], 0.0 if recipe.embeddings else recipe.weight_decay, recipe.embedding_pace)
            if recipe.embeddings:
                self.state[f"pretrained/{index}"] = start = table.detach().clone()
                self.jobs.append(partial(self._decay_towards, table, start))
        self._add_adamw(vectors, 0.0)
        for block, weights in blocks.items():
            # A GPU wants all matrices of one shape in one batched product; a core, one that fits its cache.
            for job in [[weight] for weight in weights] if self.device.type == "cpu" else [weights]:
                if recipe.optimiser == "muon":
                    self._add_muon(job, block)
                else:
                    self._add_adamw(job, recipe.weight_decay)

    def _keep(self, kind: int, **tensors: list[Tensor]) -> None:
        for values in zip(*tensors.values(), strict=True):
            self.state |= {f"optimiser{kind}/{self.counts[kind]}.{n}": v for n, v in zip(tensors, values, strict=True)}
            self.counts[kind] += 1

    def _add_adamw(self, weights: list[Tensor], decay: float, pace: float = 1) -> None:
        means, squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
        steps = [weight.new_zeros(()) for weight in weights]
        self._keep(0, exp_avg=means, exp_avg_sq=squares, step=steps)
        state: dict = {"exp_avgs": means, "exp_avg_sqs": squares, "max_exp_avg_sqs": [], "state_steps": steps}
        state |= {"amsgrad": False, "maximize": False}
        self.jobs.append(lambda rate, *rest: self._adamw(weights, state, decay / pace, rate * pace, *rest))

    def _add_muon(self, weights: list[Tensor], block: tuple[int, ...]) -> None:
        velocity = torch.zeros_like(torch.cat(weights))
        self._keep(1, velocity=list(velocity.split([len(weight) for weight in weights])))
        self.jobs.append(partial(self._muon, weights, velocity, block))

    def step(self, learning_rate: float, divisor: Tensor, skip: Tensor) -> None:
        """Follow the gradients over `divisor`. Where `skip` is true nothing changes, and the host need not know."""
        parallel_map(torch.no_grad()(lambda job: job(learning_rate, divisor, skip)), self.jobs, self.device)

    def _decay_towards(self, table: Tensor, start: Tensor, rate: float, divisor: Tensor, skip: Tensor) -> None:
        table.lerp_(start, rate * self.recipe.weight_decay)

    def _adamw(self, weights: list, state: dict, decay: float, rate: float, divisor: Tensor, skip: Tensor) -> None:
        gradients, (beta1, beta2) = [weight.grad for weight in weights], self.recipe.betas
        settings: dict = state | {
            "beta1": beta1,
            "beta2": beta2,
            "eps": self.recipe.epsilon,
            "lr": rate,
            "weight_decay": decay,
        }
        adamw(weights, gradients, fused=True, grad_scale=divisor, found_inf=skip.float(), **settings)

    def _muon(self, weights: list, velocity: Tensor, block: tuple, rate: float, divisor: Tensor, skip: Tensor) -> None:
        """Orthogonalised Nesterov momentum, scaled to AdamW's step size so that one learning rate serves both."""
        gradient = (torch.cat([weight.grad for weight in weights]) if weights[1:] else weights[0].grad).div_(divisor)
        if not skip.is_cpu or skip:
            gradient = torch.where(skip, velocity, gradient)
        velocity.lerp_(gradient, 1 - MOMENTUM)
        update = orthogonalise(gradient.lerp_(velocity, MOMENTUM).view(-1, *block), self.precision)
        step = rate * ~skip
        gradient.copy_(update.view_as(gradient)).mul_(step * (0.2 * max(block) ** 0.5))
        torch._foreach_mul_(weights, 1 - step * self.recipe.weight_decay)
        torch._foreach_sub_(weights, gradient.split([len(weight) for weight in weights]))
