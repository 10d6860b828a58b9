"""What each limit costs a task, measured on people who are set aside."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.metrics import r2_score, roc_auc_score

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, rounded_up
from gaussleak.tables.seeding import keyed_generator
from gaussleak.transformer.encoder import canonical_points
from gaussleak.transformer.estimator import TablePrivatizer, as_table
from gaussleak.transformer.rows import task_series, task_targets

TEST_SHARE = 0.25
CURVE_POINTS = 7


def task_tradeoff(
    privatizer: TablePrivatizer, X: Any, y: Any, *, limits: ArrayLike | None = None
) -> pd.DataFrame:
    """The quality of the task at several limits, on a quarter of the people who take no part in the fit.

    The model that is scored predicts the mean of `y` over the other rows with the same output, as any
    flexible model would. Each certificate holds at 95% on its own, not all of them at once.

    Parameters
    ----------
    privatizer : TablePrivatizer
        It supplies the options, all but the limit, and is left as it is.
    X, y
        As for `TablePrivatizer.fit`.
    limits : array-like, optional
        By default they run from about the lowest that can be certified to where the task loses nothing.
        Those that cannot be certified are left out.

    Returns
    -------
    DataFrame
        A line for each `limit`, in order, with `certified_balanced_accuracy`, `chance_balanced_accuracy`, and
        `accuracy` and `auc` for classes or `r2` for numbers. The first line is the raw table, which has no
        limit. Where chance leaves a certificate below the one before, it is raised to that, and still holds.

    Examples
    --------
    >>> import numpy as np, pandas as pd, gaussleak as gl
    >>> rng = np.random.default_rng(0)
    >>> male = rng.random(2000) < 0.5
    >>> X = pd.DataFrame({"height": rng.normal(163 + 13 * male, 7), "male": male})
    >>> lines = task_tradeoff(gl.TablePrivatizer(private="male"), X, X.height > 170, limits=[0.65, 0.9])
    >>> bool(lines.auc[1] < lines.auc[0])
    True
    """
    if limits is not None:
        limits = np.unique(checks.dimensions("limits", checks.probability("limits", limits), 1))
    table = as_table(X, least_columns=2)
    rows, task = privatizer._rows(table), task_series(y, table)
    rng = keyed_generator(privatizer._seed(), pd.DataFrame(rows.labels))
    aside, known = (rng.random(rows.people.max() + 1) < TEST_SHARE)[rows.people], task.notna().to_numpy()
    rest = replace(
        rows, features=rows.features[~aside], labels=rows.labels[~aside], people=rows.people[~aside]
    )
    search = privatizer._search(rest, task[~aside])
    if search.task is None:
        raise ValueError("y must take at least two different values")
    scored = known & (rows.labels >= 0) if privatizer.sees_label else known
    if task.dtype == "category":
        scored = scored & task.isin(task[~aside].iloc[search.used[: search.held_out.start]]).to_numpy()
    values, labels, test = search.schema.values(rows.features[scored]), rows.labels[scored], aside[scored]
    targets = task_targets(task, np.flatnonzero(scored))
    assert targets is not None
    raw = search.task.predict(canonical_points(search.schema, values[test]))
    lines = [{"limit": np.nan, "certified_balanced_accuracy": np.nan} | _quality(targets[test], raw)]
    if limits is None:
        lowest, highest = search.reachable, search.for_limit(1.0).certified_balanced_accuracy
        steps = max(0, highest - lowest) * np.linspace(0, 1, CURVE_POINTS) ** 1.5
        limits = np.unique([float(rounded_up(lowest + step)) for step in steps])
    bound = 0.0
    for limit in np.asarray(limits):
        if (mechanism := search.for_limit(limit)).certified_balanced_accuracy <= limit:
            drawn = mechanism._encoder.draw(values, labels, None)
            means = pd.DataFrame(targets[~test]).groupby(drawn[~test]).mean()
            predicted = means.reindex(drawn[test]).fillna(means.mean()).to_numpy()
            bound = max(bound, mechanism.certified_balanced_accuracy)
            line = {"limit": limit, "certified_balanced_accuracy": bound}
            lines.append(line | _quality(targets[test], predicted))
    return pd.DataFrame(lines).assign(chance_balanced_accuracy=search.chance)


def _quality(targets: FloatArray, predicted: FloatArray) -> dict[str, float]:
    if targets.shape[1] == 1:
        return {"r2": r2_score(targets, predicted)}
    varied = np.ptp(targets, axis=0) > 0
    if not varied.any():
        raise ValueError("too few rows: those set aside all have one class of y")
    accuracy = np.mean(targets.argmax(axis=1) == predicted.argmax(axis=1))
    return {"accuracy": float(accuracy), "auc": roc_auc_score(targets[:, varied], predicted[:, varied])}
