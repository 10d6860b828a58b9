"""Learning a privatizer from rows and their labels."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from datadriven.fitter import Fitter
from datadriven.learned import Privatizer
from datadriven.options import FitOptions
from datadriven.samples import SplitData
from gaussleak.inputs import checks
from gaussleak.inputs.arrays import Seed

MOST_COLUMNS = 5000


def fit(
    x: ArrayLike,
    c: ArrayLike,
    *,
    budget: float | None = None,
    metric: str = "map",
    sees_label: bool = True,
    rng: Seed = None,
    **options: Any,
) -> Privatizer:
    """Learn to release rows like `x` so as to hide their labels `c`, within a mean distortion of `budget`.

    By default it estimates the optimal transport between the classes along one direction. Where an attack
    shows that one direction is not enough, it also trains a network against an adversary, and keeps the
    better. Nothing here bounds the leak from above: read `.audit`, which bounds it from below.

    Parameters
    ----------
    x : array, table or tensor
        A number, a vector or an image for each row, in any units.
    c : labels
        Two or more labels of any type, with at least 10 rows each.
    budget : float
        The most distortion, which by default is the squared error summed over a row. It must be given.
    metric : {"map", "maximal_leakage"}
        Whether to lower the best attacker's accuracy, or its balanced accuracy.
    sees_label : bool
        If False, `privatize` needs no labels. A module of your own is then given 0 for every label.
    rng : int or numpy.random.Generator, optional
        A seed, which repeats the fit.
    privatizer : {"transport", "residual", "affine", "noisy", "encoder"} or torch.nn.Module, optional
        The one form to learn. A module is as in `Game`; it is copied, and sees x in its own units.
    recipe : {"default", "paper"} or Recipe
        How to train a network. The paper's networks, or a loss other than "bound", rule out the transport.
    adversary : torch.nn.Module, optional
        A module from Z to logits, for the labels in sorted order.
    decoder : torch.nn.Module, optional
        A module that learns with the privatizer. Under the squared error its output is the release. Under a
        `distortion` of your own the release is Z, and the decoder only serves to score it.
    distortion : callable, optional
        A function of (the decoder's output or Z, x, y) with a cost for each row, such as `task_loss`.
    y : array, optional
        What the distortion needs for each row besides x, such as a public label coded from 0.
    held_out : float, default 0.25
        The share of each class that is kept from training, for the calibration and the audit.
    allow_discrete : bool, default False
        Accept whole numbers and repeated values, whose label a move exposes.
    device : str, default "cpu"
        Where networks train: "cpu" or a CUDA device.
    progress : bool, default True
        Whether to show a network's progress on a terminal.

    Returns
    -------
    Privatizer

    Raises
    ------
    RuntimeError
        If a network's training diverges, or ends over the budget by more than sampling error.

    Examples
    --------
    >>> import datadriven, gaussleak as gl
    >>> x, c = gl.BinaryGaussian(0.5, -3, 3, 1).sample(2000, rng=0)
    >>> learned = datadriven.fit(x, c, budget=2, rng=0)
    >>> learned.audit.accuracy < 0.87  # raw 0.999, and the best shift 0.944
    True
    """
    if budget is None or "D" in options:
        raise ValueError("fit needs budget=, the most distortion to allow, in place of the optimisers' D=")
    budget = checks.scalar("budget", checks.positive("budget", budget))
    (result,) = fit_budgets(x, c, budgets=[budget], metric=metric, sees_label=sees_label, rng=rng, **options)
    if result.distortion > budget + 3 * (result.distortion_error or 0):
        raise RuntimeError(
            f"training ended at a distortion of {result.distortion:.4g}, over the budget of {budget:.4g}. "
            "Raise the budget, or train for longer; fit_budgets returns such a privatizer as it is."
        )
    return result


def fit_budgets(
    x: ArrayLike, c: ArrayLike, *, budgets: Sequence[float] | None = None, rng: Seed = None, **options: Any
) -> list[Privatizer]:
    """`fit` for several budgets at once, which share the split and most of the work.

    Parameters
    ----------
    x, c, rng, **options
        As in `fit`. Modules of your own take one budget at a time.
    budgets : sequence of float
        The distortions allowed.

    Returns
    -------
    list of Privatizer
        One for each budget, even if it overspends.

    Examples
    --------
    >>> import datadriven, gaussleak as gl
    >>> x, c = gl.BinaryGaussian(0.5, -3, 3, 1).sample(2000, rng=0)
    >>> small, large = datadriven.fit_budgets(x, c, budgets=[1, 6], rng=0)
    >>> small.audit.accuracy > large.audit.accuracy
    True
    """
    if budgets is None or "D" in options:
        raise ValueError("fit_budgets needs budgets=, a list of distortions, in place of the optimisers' D=")
    chosen, source = FitOptions(**options), checks.generator(rng)
    amounts = checks.dimensions("budgets", checks.positive("budgets", budgets), 1)
    if chosen.own_modules and len(amounts) > 1:
        raise ValueError(f"modules of your own take one budget at a time, got {len(amounts)} budgets")
    sample = SplitData.of(x, c, chosen.y, chosen.held_out, source)
    if chosen.network != "own":
        checks.count("the number of columns of x", sample.x[0].size, most=MOST_COLUMNS)
    return Fitter(sample, chosen, source).fit(amounts)
