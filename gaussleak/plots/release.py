"""A table's privacy against its distortion, between an attack and a certificate."""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from gaussleak.inputs.arrays import Seed
from gaussleak.plots.figures import axes_or_new
from gaussleak.releasing import ReleaseResult, tradeoff

ATTACK_COLOUR, CERTIFICATE_COLOUR = "#0072B2", "#D55E00"


def release_tradeoff(
    table: pd.DataFrame,
    *,
    private: Hashable,
    budgets: ArrayLike | None = None,
    drop: Any = (),
    weights: Mapping[Any, float] | None = None,
    allow_copies: bool = False,
    mark: ReleaseResult | None = None,
    progress: bool = False,
    rng: Seed = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw trial releases over budgets: the certificate above, and the best attacker tried below.

    The best possible attacker lies between the two. The arguments are those of `gaussleak.release`; budgets
    that cannot be met are left out. `mark` adds a star for a release already made. For the figures alone,
    call `gaussleak.releasing.tradeoff`.
    """
    lines = tradeoff(
        table,
        private=private,
        budgets=budgets,
        drop=drop,
        weights=weights,
        allow_copies=allow_copies,
        progress=progress,
        rng=rng,
    )
    raw, trials = lines.iloc[0], lines.iloc[1:]
    ax = axes_or_new(ax)
    budget, bound, attack = trials.budget, trials.certified_balanced_accuracy, trials.balanced_accuracy
    ax.plot(
        budget,
        bound,
        "s-",
        color=CERTIFICATE_COLOUR,
        markersize=4,
        label="Certificate: no attacker does better",
    )
    ax.plot(
        budget,
        attack,
        "o-",
        color=ATTACK_COLOUR,
        markersize=4,
        label="Best attacker tried, with 95% interval",
    )
    ax.vlines(budget, trials.low, trials.high, color=ATTACK_COLOUR, linewidth=1)
    ax.fill_between(budget, attack, bound, color="0.92")
    ax.plot(
        0,
        raw.balanced_accuracy,
        "D",
        color=ATTACK_COLOUR,
        fillstyle="none",
        label="Attacker on the raw table",
    )
    ax.axhline(raw.chance_balanced_accuracy, color="0.4", linestyle=":", label="Chance")
    if mark:
        ax.plot(
            mark.distortion,
            mark.certified_balanced_accuracy,
            "k*",
            markersize=11,
            label="This release, at its distortion",
        )
    ax.set_xlabel("Distortion budget")
    ax.set_ylabel(f"Balanced accuracy of guessing {private}", parse_math=False, usetex=False)
    ax.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), fontsize="small")
    return ax
