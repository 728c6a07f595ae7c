"""A cheap preview of a large output layer, by which the fast kernels choose the few pieces to score in full.

The decoder's states vary far more in some directions than in others. Given their mean and covariance, a product of low
rank gives each logit roughly (after SVD-softmax, Shim et al. 2017). Plain torch does not use this.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from mt.model.transformer import OutputLayer

RANK_SHARE = 3 / 8  # of the width
MARGIN = 5.0  # a piece is scored in full if its preview is at most this far below the best one,
MOST_CHOSEN = 300  # and among about so many of the best
LEAST_VARIANCE = 0.02  # as a share of the mean, for the directions that the measured states happened not to take


class Preview(NamedTuple):
    narrow: OutputLayer  # from a state to its few components
    widen: OutputLayer  # from those to rough logits
    full: OutputLayer  # from a state to the true logits, less their mean, which a softmax ignores
    margin: float = MARGIN

    @classmethod
    def of(cls, layer: OutputLayer, moments: Tensor) -> "Preview":
        """`moments` are as `moments_of` gives them."""
        mean, covariance = moments[0], moments[1:]
        weight = layer.weight - layer.weight.mean(dim=0)
        variances, axes = torch.linalg.eigh(covariance)
        deviations = (variances + LEAST_VARIANCE * variances.mean()).sqrt()

        # With the states whitened, the weights' principal components are those that move the logits most.
        whitened = weight @ (axes * deviations)
        _, components = torch.linalg.eigh(whitened.T @ whitened)
        kept = components[:, -round(RANK_SHARE * len(mean)) :]
        narrow, widen = ((axes / deviations) @ kept).T.contiguous(), whitened @ kept

        # What is left out acts as noise, which raises a piece's expected probability by half its variance.
        left_out = whitened.square().sum(dim=1) - widen.square().sum(dim=1)
        return cls(
            narrow=OutputLayer(narrow, -narrow @ mean),
            widen=OutputLayer(widen, weight @ mean + layer.bias + left_out / 2),
            full=OutputLayer(weight, layer.bias),
        )

    def missed_share(self, states: Tensor) -> float:
        """For how many of these states the likeliest piece might not be scored in full."""
        rough = self.widen(self.narrow(states))
        of_likeliest = rough.gather(1, self.full(states).argmax(dim=1, keepdim=True))[:, 0]
        best = rough.topk(MOST_CHOSEN).values
        return float((of_likeliest < torch.maximum(best[:, 0] - self.margin, best[:, -1])).float().mean())


def moments_of(states: Tensor) -> Tensor:
    """(1 + width, width): the mean of (tokens, width), above their covariance."""
    return torch.cat([states.mean(dim=0, keepdim=True), states.T.cov()])
