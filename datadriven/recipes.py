"""The settings of the training loop: the paper's Algorithm 1, and the tuned default."""

import math
from dataclasses import dataclass

from datadriven.losses import LOSSES
from gaussleak.inputs import checks


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How to train a network. Start from `DEFAULT` or `PAPER`, and vary it with `dataclasses.replace`.

    Parameters
    ----------
    loss : str
        One of "bound" (uses the labels), "sibson" (86), "mutual_information" (90) and "log_loss" (GAP).
    alpha : float
        The order of the loss at the end.
    first_alpha : float or None
        The order at the start, from which it grows geometrically; None keeps it at `alpha`.
    rounds : int
        Steps of the privatizer, one batch each.
    epochs : int or None
        Passes over the data; if given, it takes the place of `rounds`.
    batch : int
        The rows in a round.
    adversary_steps : int
        The paper's k: steps of the adversary in each round, on fresh noise for the round's batch.
    samples : int
        The paper's S: draws of each row's release in the privatizer's loss.
    rate : float
        The privatizer's learning rate.
    adversary_rate : float
        The adversary's learning rate.
    betas : tuple
        Adam's two decay rates.
    weight_decay : float
        AdamW's decay of the privatizer's weights.
    decay : bool
        Whether the privatizer's rate warms up and then falls to 0, while the adversary's falls to a fifth.
    averaged : float
        The last share of the rounds, over which the privatizer's weights are averaged.
    constraint : str
        "lagrangian" learns the price of distortion/budget; "penalty" is the rising hinge of (92).
    multiplier : float
        The first price, in nats for the whole budget.
    multiplier_rate : float
        The change of the price's logarithm in a round, for each unit of distortion/budget - 1.
    networks : str
        The built-in networks that `fit` uses: "tuned", or the "paper"'s (4, 2) ReLU nets.

    Examples
    --------
    >>> import dataclasses, datadriven
    >>> dataclasses.replace(datadriven.PAPER, epochs=10).length(10_000)
    200
    """

    loss: str = "bound"
    alpha: float = 20.0
    first_alpha: float | None = 2.0
    rounds: int = 1500
    epochs: int | None = None
    batch: int = 500
    adversary_steps: int = 2
    samples: int = 1
    rate: float = 0.01
    adversary_rate: float = 0.01
    betas: tuple[float, float] = (0.5, 0.99)
    weight_decay: float = 0.0
    decay: bool = True
    averaged: float = 0.2
    constraint: str = "lagrangian"
    multiplier: float = 0.2
    multiplier_rate: float = 0.05
    networks: str = "tuned"

    def __post_init__(self) -> None:
        checks.choice("loss", self.loss, LOSSES)
        checks.choice("constraint", self.constraint, ("lagrangian", "penalty"))
        checks.choice("networks", self.networks, ("tuned", "paper"))
        checks.probability("averaged", self.averaged)
        checks.nonnegative("weight_decay", self.weight_decay)
        for name in (
            "rounds",
            "batch",
            "adversary_steps",
            "samples",
            *(["epochs"] * (self.epochs is not None)),
        ):
            object.__setattr__(self, name, checks.count(name, getattr(self, name), 1))
        for name in ("rate", "adversary_rate", "multiplier", "multiplier_rate"):
            checks.positive(name, getattr(self, name))
        if self.first_alpha is not None:
            checks.positive("first_alpha", self.first_alpha)
        if checks.order(self.alpha) == math.inf and (self.loss == "bound" or self.first_alpha is not None):
            raise ValueError("alpha=inf needs loss='sibson' and first_alpha=None")

    def length(self, rows: int) -> int:
        """The number of rounds on this many rows.

        Parameters
        ----------
        rows : int
            The number of training rows.

        Returns
        -------
        int

        Examples
        --------
        >>> import datadriven
        >>> datadriven.PAPER.length(10_000)
        20000
        """
        return self.rounds if self.epochs is None else self.epochs * max(1, rows // self.batch)

    def order(self, done: float) -> float:
        """α once the share `done` of the rounds has passed.

        Parameters
        ----------
        done : float
            From 0 to 1.

        Returns
        -------
        float

        Examples
        --------
        >>> import datadriven
        >>> datadriven.Recipe(first_alpha=2, alpha=8).order(0.5)
        4.0
        """
        if self.first_alpha is None:
            return self.alpha
        return self.first_alpha * (self.alpha / self.first_alpha) ** done


DEFAULT = Recipe(
    first_alpha=3, alpha=40, rate=0.005, adversary_rate=0.003, weight_decay=0.03, multiplier=0.02
)
"""The tuned recipe: 1,500 rounds of 500 rows, with a loss whose order grows from 3 to 40.

Its networks have two SiLU layers of 64 units. For one column they have 32, and the adversary is piecewise
linear. They train on smoothed copies of the whitened rows, so that they cannot learn those by heart.

Examples
--------
>>> import dataclasses, datadriven
>>> quick = dataclasses.replace(datadriven.DEFAULT, rounds=300)
"""
PAPER = Recipe(
    loss="sibson",
    first_alpha=None,
    epochs=1000,
    adversary_steps=20,
    samples=12,
    rate=1e-3,
    adversary_rate=1e-3,
    betas=(0.9, 0.999),
    decay=False,
    averaged=0,
    constraint="penalty",
    networks="paper",
)
"""Algorithm 1 of Xiao & Khisti, with its (4, 2) ReLU networks on the data as given.

Where the papers leave a choice open, this recipe makes it as follows.

- It runs for 1,000 epochs, as in section VI-A; section V-C has 2,000.
- The adversary keeps all k of its steps, which share the round's batch and take fresh noise.
- The S draws are averaged after the adversary, as in (93), so that it attacks a single release.
- The release is the decoder's reconstruction, and the loss (92) trains the decoder.
- The encoder takes the label one-hot, and keeps its scale positive by softplus.
- Every weight, bias, shift and noise scale starts from N(0, 1).
- The distortion is the measured squared error, since (94) swaps the classes' weights.
- The priors come from the training rows, the order is 20, and the unit is the nat.

Examples
--------
>>> import datadriven
>>> datadriven.PAPER.adversary_steps
20
"""
RECIPES = {"default": DEFAULT, "paper": PAPER}
