"""Privacy losses, in nats, from an adversary's posterior on a sample of releases.

With the true posterior each converges to an exact measure. With any other, none is an upper bound, so a
small loss certifies nothing.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor


class Guesses(NamedTuple):
    """An adversary's view of a weighted sample. Leading axes are separate runs, with a loss each.

    `log_posterior` has shape (..., classes, draws), `labels` and `weight` have shape (..., draws), and
    `log_prior` has shape (classes, 1). The weights of a run add up to 1.
    """

    log_posterior: Tensor
    labels: Tensor
    weight: Tensor
    log_prior: Tensor

    def at_label(self, values: Tensor) -> Tensor:
        """Each draw's entry for its true class."""
        return values.expand_as(self.log_posterior).gather(-2, self.labels.unsqueeze(-2)).squeeze(-2)

    def mean(self, values: Tensor) -> Tensor:
        return (self.weight * values).sum(-1)

    def log_mean_exp(self, values: Tensor) -> Tensor:
        peak = values.detach().amax(-1)
        return peak + self.mean((values - peak[..., None]).exp()).log()


def sibson(guesses: Guesses, alpha: float) -> Tensor:
    """The empirical Sibson information (86), of any order in (0, ∞]. It never looks at the labels."""
    if alpha == 1:
        return mutual_information(guesses, alpha)
    ratio = guesses.log_posterior - guesses.log_prior
    if alpha == math.inf:
        return guesses.log_mean_exp(ratio.amax(-2))
    norm = (alpha * ratio + guesses.log_prior).logsumexp(-2) / alpha
    return guesses.log_mean_exp(norm) / (1 - 1 / alpha)


def mutual_information(guesses: Guesses, alpha: float = 1) -> Tensor:
    """Equation (90): the mean divergence of the posterior from the prior. It has no order."""
    return guesses.mean((guesses.log_posterior.exp() * (guesses.log_posterior - guesses.log_prior)).sum(-2))


def log_loss(guesses: Guesses, alpha: float = 1) -> Tensor:
    """GAP's game: H(C) less the adversary's cross-entropy, a lower bound on I(C; Z). It has no order."""
    return guesses.mean(guesses.at_label(guesses.log_posterior - guesses.log_prior))


def sibson_bound(guesses: Guesses, alpha: float) -> Tensor:
    """α/(α-1) · log E (r(C|Z)/P(C))^((α-1)/α), a lower bound on Sibson information for any rule r.

    Here r(c|z) ∝ P(c)·(posterior/prior)^α, which makes it tight at the true posterior. The order is finite;
    as it grows, the bound tends to maximal leakage.
    """
    return _holder_bound(guesses, guesses.log_prior, alpha)


def arimoto_bound(guesses: Guesses, alpha: float) -> Tensor:
    """The same bound for Arimoto information, with r ∝ posterior^α.

    As the order grows it tends to log(MAP accuracy / largest prior).
    """
    if alpha == 1:
        return log_loss(guesses)
    renyi_entropy = (alpha * guesses.log_prior).logsumexp((0, 1)) / (1 - alpha)
    return _holder_bound(guesses, torch.zeros_like(guesses.log_prior), alpha) + renyi_entropy


def _holder_bound(guesses: Guesses, reference: Tensor, alpha: float) -> Tensor:
    if alpha == 1:
        return log_loss(guesses)
    rule = (alpha * (guesses.log_posterior - reference) + reference).log_softmax(-2)
    power = 1 - 1 / alpha
    return guesses.log_mean_exp(power * guesses.at_label(rule - reference)) / power


Loss = Callable[[Guesses, float], Tensor]
BOUNDS: dict[str, Loss] = {"map": arimoto_bound, "maximal_leakage": sibson_bound}
ESTIMATES: dict[str, Loss] = {
    "sibson": sibson,
    "mutual_information": mutual_information,
    "log_loss": log_loss,
}
LOSSES = ("bound", *ESTIMATES)
