"""Trial releases of one table, from the most private to the least."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gaussleak.auditing import AuditReport
from gaussleak.inputs import checks
from gaussleak.inputs.arrays import Seed
from gaussleak.releasing.run import release
from gaussleak.releasing.search import BudgetError

CURVE_POINTS = 6


def tradeoff(
    table: pd.DataFrame,
    *,
    private: Hashable,
    budgets: ArrayLike | None = None,
    rng: Seed = None,
    **options: Any,
) -> pd.DataFrame:
    """Trial releases of a table, with a line of figures for each.

    Parameters
    ----------
    table, private, rng, **options
        As in `release`.
    budgets : array, optional
        One trial for each budget that can be met. By default the trials run from the most private release to
        the one that distorts least, and `budget` repeats their distortion.

    Returns
    -------
    DataFrame
        With `budget`, `distortion`, `certified_balanced_accuracy`, `chance_balanced_accuracy`, and the best
        attacker's `balanced_accuracy` with its interval from `low` to `high`. The first line is the raw
        table, which has no certificate.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from gaussleak.releasing import tradeoff
    >>> table = pd.DataFrame({"height": np.linspace(150, 190, 200), "sex": ["f"] * 100 + ["m"] * 100})
    >>> tradeoff(table, private="sex", budgets=[2]).certified_balanced_accuracy.tolist()
    [nan, 0.5]
    """
    options |= {"private": private, "rng": checks.generator(rng)}
    trials = []
    if budgets is None:
        ends = [release(table, max_balanced_accuracy=limit, **options) for limit in (None, 1)]
        least, most = ({n: c.balanced_accuracy for n, c in end.certificates.items()} for end in ends)
        shares = np.linspace(0, 1, CURVE_POINTS)[1:-1] ** 2
        between = ({n: least[n] + share * max(0, most[n] - least[n]) for n in least} for share in shares)
        results = ends + [release(table, max_balanced_accuracy=limits, **options) for limits in between]
        trials = sorted(((result.distortion, result) for result in results), key=lambda trial: trial[0])
    else:
        for budget in np.unique(checks.dimensions("budgets", checks.nonnegative("budgets", budgets), 1))[
            ::-1
        ]:
            try:
                trials.insert(0, (budget, release(table, budget=budget, **options)))
            except BudgetError:
                if not trials:
                    raise
                break
    # Every line is about one column: the one with the highest certificate in the most private trial.
    name = trials[-1][1]._highest.name
    lines = [{"budget": 0.0, "distortion": 0.0, "certified_balanced_accuracy": np.nan}]
    lines[0] |= _attack(trials[0][1].raw_audits[name])
    for budget, result in trials:
        bound = result.certificates[name].balanced_accuracy
        figures = {"budget": budget, "distortion": result.distortion, "certified_balanced_accuracy": bound}
        lines.append(figures | _attack(result.audits[name]))
    curve = pd.DataFrame(lines).assign(
        chance_balanced_accuracy=result.certificates[name].chance_balanced_accuracy
    )
    curve.attrs["private"] = name
    return curve


def _attack(report: AuditReport | None) -> dict[str, float]:
    figures = (report.balanced_accuracy, *report.interval) if report else (np.nan,) * 3
    return dict(zip(("balanced_accuracy", "low", "high"), figures, strict=True))
