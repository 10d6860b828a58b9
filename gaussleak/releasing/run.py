"""Releasing a table, at one budget or target or over a range of budgets."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from tqdm import tqdm

from gaussleak.auditing import audit
from gaussleak.inputs import checks
from gaussleak.inputs.arrays import Seed
from gaussleak.releasing.mechanism import TableMechanism
from gaussleak.releasing.result import ReleaseResult, shuffled
from gaussleak.releasing.rows import Rows
from gaussleak.releasing.search import Choice, Search
from gaussleak.tables.encoding import key

CURVE_POINTS = 8


def release(
    table: pd.DataFrame,
    *,
    private: Hashable,
    budget: float | None = None,
    max_balanced_accuracy: float | None = None,
    drop: Any = (),
    weights: Mapping[Any, float] | None = None,
    allow_copies: bool = False,
    progress: bool = False,
    rng: Seed = None,
) -> ReleaseResult:
    """Rewrite a table so that its `private` column is hard to guess, and bound every attacker's success.

    Each row is replaced by one drawn from a codebook of valid rows that all classes share. The result's
    certificate is an upper bound, with 95% confidence, on the balanced accuracy of any guess of the label
    from one released row. It is an average over people and needs one row for each. It is not differential
    privacy, and does not cover the other columns, a join with other data, or a second release of the same
    people.

    Give exactly one of `budget` and `max_balanced_accuracy`. If it cannot be met, a ValueError says what can.
    Rows with no label are left out and counted. Identifiers and free text are refused until they are dropped.

    :param budget: the most distortion allowed in the released rows. That is the mean, over rows and columns,
        of (change / the column's standard deviation)² for a number, and of 1 for a changed category or a
        change between missing and present.
    :param max_balanced_accuracy: the highest certificate allowed. Chance is one over the number of classes.
    :param drop: a column, or several, to leave out.
    :param weights: factors on the distortion of columns, by name; the others have 1.
    :param allow_copies: whether rows that repeat far more often than chance explains are different people.
        If not, they are refused, since copies of a person make the certificate too low.
    :param progress: whether to show progress on a terminal.
    :param rng: a seed is for experiments. Whoever knows it can undo the shuffle.
    """
    if (budget is None) == (max_balanced_accuracy is None):
        raise ValueError("give exactly one of budget and max_balanced_accuracy")
    if budget is None:
        name = "max_balanced_accuracy"
        limit = checks.scalar(name, checks.probability(name, max_balanced_accuracy))
    else:
        limit = checks.scalar("budget", checks.nonnegative("budget", budget))
    generator, rows = checks.generator(rng), Rows.of(table, private, drop, weights, allow_copies)
    with _bar("Fitting", progress, unit=" channels") as bar:
        choice = Search(rows, budget is not None, generator, bar.update).choose(limit)
    return _draw(rows, choice, np.inf if budget is None else limit, progress, generator)


def tradeoff(
    table: pd.DataFrame,
    *,
    private: Hashable,
    budgets: ArrayLike | None = None,
    drop: Any = (),
    weights: Mapping[Any, float] | None = None,
    allow_copies: bool = False,
    progress: bool = False,
    rng: Seed = None,
) -> pd.DataFrame:
    """Trial releases at several budgets, with a line of figures for each.

    The columns are `budget`, `distortion`, `certified_balanced_accuracy`, and the best attacker's
    `balanced_accuracy` with its interval from `low` to `high`. The first line is the raw table, which has no
    certificate. The certificates hold all at once. Budgets that cannot be met are left out, and the default
    ones run from the least possible to where little more is hidden.
    """
    if budgets is not None:
        budgets = np.unique(checks.dimensions("budgets", checks.nonnegative("budgets", budgets), 1))
    generator, rows = checks.generator(rng), Rows.of(table, private, drop, weights, allow_copies)
    with _bar("Fitting", progress, unit=" channels") as bar:
        search = Search(rows, True, generator, bar.update)
        least, most = search.budget_range()
    wanted = least + (most - least) * np.linspace(0, 1, CURVE_POINTS) ** 2 if budgets is None else budgets
    if wanted.max() < least:
        search.choose(wanted.max())  # raises, with the least budget

    def attack(released: pd.DataFrame, labels: np.ndarray) -> dict[str, float]:
        report = audit(released, labels, columns=False, rng=generator)
        return {
            "balanced_accuracy": report.balanced_accuracy,
            "low": report.interval[0],
            "high": report.interval[1],
        }

    shared = {"chance_balanced_accuracy": 1 / len(rows.classes)}
    raw = {"budget": 0.0, "distortion": 0.0, "certified_balanced_accuracy": np.nan}
    lines = [raw | attack(rows.table, rows.labels) | shared]
    for budget in _bar("Releasing", progress, iterable=np.unique(wanted[wanted >= least])):
        result = _draw(rows, search.choose(budget), budget, False, generator)
        figures = {name: getattr(result, name) for name in ("distortion", "certified_balanced_accuracy")}
        labels = rows.labels[np.searchsorted(rows.positions, result.order)]
        lines.append({"budget": budget} | figures | attack(result.table, labels) | shared)
    return pd.DataFrame(lines)


def _draw(
    rows: Rows, choice: Choice, budget: float, progress: bool, rng: np.random.Generator
) -> ReleaseResult:
    lottery = choice.lottery
    # A draw over budget has a known small chance, which the certificate has paid for.
    while lottery.distortion(drawn := lottery.draw(rng)) > budget:
        pass
    mechanism = TableMechanism(
        private=key(rows.private),
        classes=tuple(map(key, rows.classes)),
        certified_balanced_accuracy=choice.bound,
        distortion=lottery.expected_distortion,
        schema=lottery.schema,
        channels=tuple(choice.channels),
        shares=lottery.shares,
        prior=np.bincount(rows.labels) / len(rows.labels),
        law=lottery.law(rows.labels),
    )
    return shuffled(mechanism, rows, lottery, drawn, choice.bound, progress, rng)


def _bar(title: str, progress: bool, **options: Any) -> tqdm:
    return tqdm(desc=title, leave=False, delay=1, disable=None if progress else True, **options)
