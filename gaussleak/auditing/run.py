"""The audit, from data to report."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from gaussleak.auditing import bounds
from gaussleak.auditing.attackers import attackers_for
from gaussleak.auditing.bounds import Score
from gaussleak.auditing.encoding import Matrix, fit_encoder
from gaussleak.auditing.features import WIDE
from gaussleak.auditing.people import score_people
from gaussleak.auditing.ranking import Ranking, rank_columns, small_classes
from gaussleak.auditing.report import AuditReport
from gaussleak.auditing.rows import Data, check_dataset
from gaussleak.auditing.selection import Selection, select
from gaussleak.auditing.splits import Sample, split
from gaussleak.inputs import checks
from gaussleak.inputs.arrays import Seed


def audit(
    z: Any,
    c: Any,
    *,
    person: Any = None,
    attackers: Any = None,
    test: Any = None,
    columns: Ranking = True,
    max_rows: int = 200_000,
    progress: bool = False,
    rng: Seed = None,
) -> AuditReport:
    """Measure how well fresh attackers read the label `c` from `z`.

    Half the people train the attackers and choose among them; the other half scores the one chosen. On small
    data the halves then swap, and the scores are averaged. The result bounds the leak from below: finding
    nothing proves nothing.

    Parameters
    ----------
    z : DataFrame, array or tensor
        One row, image or number for each label. Values may be missing.
    c : array-like
        Labels of any type. A pandas Series is matched to a pandas `z` by index, and refused if that is
        ambiguous; anything else goes by position. Rows with no label, or in a class of fewer than four
        people, are left out and counted.
    person : array-like, column name or False, optional
        Whose each row is. A named column is not shown to the attackers. By default, an identifier that
        repeats in `z` is taken for this; False takes each row for a person.
    attackers : classifier, list or dict, optional
        scikit-learn classifiers in place of the defaults. Copies of them get rows of `z` as a pandas
        DataFrame or a NumPy array (a vector as one column), and labels coded 0, 1, ... in sorted order. To
        add to the defaults, start from `default_attackers`.
    test : tuple or array-like, optional
        The rows to score on: a `(z_test, c_test)` pair, or a mask or positions of rows of `z`. With a pair,
        `person` covers the rows of `z` and then those of `z_test`.
    columns : bool or "alone"
        Whether to rank the columns by what they leak. "alone" ranks them by their own accuracy only, and so
        saves the time of shuffling each one.
    max_rows : int
        Larger data is sampled down to about this many rows, half to train and half to score.
    progress : bool
        Whether to show a progress bar on a terminal.
    rng : Generator or int, optional
        A seed, for a repeatable audit.

    Returns
    -------
    AuditReport
        The scores with their intervals, a lower bound on maximal leakage, and the columns that leak most.

    Examples
    --------
    Each of 400 people has 25 noisy rows, which say little one at a time and much together.

    >>> import numpy as np
    >>> import gaussleak as gl
    >>> who = np.repeat(np.arange(400), 25)
    >>> z = np.random.default_rng(0).normal(0.5 * (who % 2))
    >>> report = gl.audit(z, who % 2, person=who, rng=0)
    >>> round(report.balanced_accuracy, 1), round(report.person_balanced_accuracy, 1)
    (0.6, 0.9)
    """
    rng, most = checks.generator(rng), checks.count("max_rows", max_rows, least=100)
    dataset = check_dataset(z, c, test, person)
    names = _column_names(dataset.z)
    x = fit_encoder(dataset.z)(dataset.z)
    if attackers is None:
        candidates, splits = attackers_for(x), split(replace(dataset, z=x), most, rng)
    else:
        from gaussleak.auditing.estimators import as_attackers

        candidates, splits = as_attackers(attackers), split(dataset, most, rng)
    steps = len(candidates) * len(splits) + 1
    with (
        tqdm(total=steps, desc="Auditing", leave=False, delay=1, disable=None if progress else True) as bar,
        # Threads pay only in the matrix products of wide data. On a busy machine, the rest mostly wait.
        threadpool_limits(1 if attackers is None and len(names) <= WIDE else None),
    ):
        chosen = [select(candidates, train, rng, bar.update) for train, _ in splits]
        together = _person_fields(x, splits, chosen, rng)
        single = _row_fields([scored for _, scored in splits], chosen, claims=2 if together else 1)
        best = [selection.balanced for selection in chosen]
        ranking = rank_columns(x, names, splits, [] if columns == "alone" else best, rng) if columns else ()
    validated = np.mean([selection.scores for selection in chosen], axis=0)
    return AuditReport(
        **single,
        **together,
        attacker=" and ".join(dict.fromkeys(choice.attacker.name for choice in best)),
        attackers=dict(zip(candidates, validated.tolist(), strict=True)),
        columns=ranking,
        rows=len(dataset.c),
        used_rows=sum(map(len, splits[0])),
        unlabelled_rows=dataset.unlabelled_rows,
        rare_rows=dataset.rare_rows,
        small_classes=len(small_classes(splits)),
        unread_columns=tuple(names[i] for i in x.texts),
        person_column=dataset.person_column,
        possible_person_column=dataset.possible_person_column,
    )


def _column_names(z: Data) -> list[Hashable]:
    if isinstance(z, pd.DataFrame):
        return z.columns.tolist()
    return list(range(z.shape[1]) if len(z.shape) == 2 else np.ndindex(z.shape[1:]))


def _row_fields(tests: list[Sample], chosen: list[Selection], claims: int) -> dict[str, Any]:
    """The report's figures for single rows."""
    accuracies, scores, pairs = [], [], []
    for (plain, balanced, *_), test in zip(chosen, tests, strict=True):
        guesses = balanced.attacker.guesses(test.data)
        scores.append(Score.of(even := guesses[balanced.rule], test))
        if plain.attacker is not balanced.attacker:
            guesses = plain.attacker.guesses(test.data)
        accuracies.append(np.average(guesses[plain.rule] == test.c, weights=test.weights))
        pairs.append((even, guesses[plain.rule], test))
    accuracy, (rates, counts) = float(np.mean(accuracies)), Score.mean(scores)
    # Guesses of a rare class are wasted on the other classes, so their bound takes the likeliest class there.
    rare = np.unique(tests[0].c)[bounds.is_rare(counts)]
    common = Score.mean([Score.of(np.where(np.isin(a, rare), b, a), test) for a, b, test in pairs]).recalls
    sizes = np.bincount(np.hstack([test.c for test in tests]), np.hstack([test.weights for test in tests]))
    return {
        "accuracy": accuracy,
        "accuracy_interval": bounds.interval(accuracy, np.array([min(t.people.max() + 1 for t in tests)])),
        "chance_accuracy": float(sizes.max() / sizes.sum()),
        "balanced_accuracy": float(rates.mean()),
        "interval": bounds.interval(rates.mean(), counts),
        "chance_balanced_accuracy": 1 / len(counts),
        "maximal_leakage": bounds.leakage_bound(rates, counts, claims, common),
        "classes": len(counts),
        "test_rows": sum(map(len, tests)),
    }


def _person_fields(
    x: Matrix, splits: list[tuple[Sample, Sample]], chosen: list[Selection], rng: np.random.Generator
) -> dict[str, Any]:
    """The report's figures for all of a person's rows together, if anyone has several."""
    labels = [side.person_labels for side in splits[0]]
    people = sum(map(len, labels))
    if people == sum(map(len, splits[0])):
        return {}
    if len(np.intersect1d(labels[0], labels[1])) < 2:
        return {"people": people}
    turns = len(splits) if set(labels[0]) == set(labels[1]) else 1
    scores = [score_people(x, *splits[i], chosen[i].pooled, rng) for i in range(turns)]
    rates, counts = Score.mean(scores)
    return {
        "people": people,
        "person_balanced_accuracy": float(rates.mean()),
        "person_interval": bounds.interval(rates.mean(), counts),
        "person_chance_balanced_accuracy": 1 / len(counts),
        "person_maximal_leakage": bounds.leakage_bound(rates, counts, claims=2),
    }
