"""Mechanisms to compare with, in squared error."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from datadriven.coordinates import PrincipalAxes
from datadriven.games import Rows
from datadriven.images.problem import MOST_COMPONENTS, CodeLaw, normal
from gaussleak.releasing.certificate import crosstab
from gaussleak.releasing.exchange import Allowance, exchange
from gaussleak.releasing.points import Points

ImageMap = Callable[[Tensor, Tensor], CodeLaw]
GROUP_ACCURACIES = (0.5, 0.3, 0.2)
EXCHANGES = 240


def noise(training: Tensor, budget: float) -> ImageMap:
    """Independent Gaussian noise on every pixel. With no budget, the raw images."""
    scale = (budget / training[0].numel()) ** 0.5
    return lambda x, c: CodeLaw(code=lambda rng: x + scale * normal(rng, *x.shape))


def replacement(training: Tensor, budget: float) -> ImageMap:
    """The mean image in place of a random share of the images."""
    mean, share = training.mean(0), budget / float(training.var(0).sum())
    return lambda x, c: CodeLaw(
        code=lambda rng: mean.where(torch.tensor(rng.random((len(x), 1, 1)) < share), x)
    )


BASELINES = {"noise": noise, "mean image": replacement, "raw": noise}


def balanced_groups(rows: Rows, seed: int) -> list[dict[str, float]]:
    """Release the means of groups that hold at most one image of each class, at several sizes of group.

    The best attacker is right once in each group, so the accuracy is exact. It holds for these rows alone.
    """
    c, rng, axes = rows.c.numpy(), np.random.default_rng(seed), PrincipalAxes.of(rows.x, most=MOST_COMPONENTS)
    points = Points.of((axes.inside(rows.x) * axes.variances.sqrt()).numpy())
    pixels, sizes, records = Points.of(rows.x.flatten(1).numpy()), np.bincount(c), []
    for count in sorted(
        {max(int(sizes.max()), int(accuracy * len(c))) for accuracy in (*GROUP_ACCURACIES, 0)}
    ):
        # Handing the images out in turn, class by class, puts no class twice in a group.
        turns = np.argsort(np.lexsort([rng.random(len(c)), c]))
        # Where groups are small, it pays to leave some of them to single images that are unlike any other.
        shared = max(sizes.max(), int(count * (1 - (count / len(c)) ** 2)))
        groups = np.where(turns < count, turns, (turns - count) % shared)
        once = Allowance(c, np.ones(len(sizes)), limit=count, price=1e12)
        groups = exchange(points, groups, np.zeros(count, int), EXCHANGES, rng, allowances=[once])
        accuracy = float(crosstab(groups, c, (count, len(sizes))).max(1).sum() / len(c))
        error = pixels.scatter(groups)
        records.append(
            dict.fromkeys(("accuracy", "low", "high"), accuracy)
            | dict.fromkeys(("budget", "distortion", "squared_error"), error)
        )
    return records
