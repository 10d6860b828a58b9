"""The audit, from data to report."""

from typing import Any

import numpy as np
from tqdm.auto import tqdm

from gaussleak.auditing import bounds
from gaussleak.auditing.attackers import default_attackers
from gaussleak.auditing.contest import Outcome, contest, named
from gaussleak.auditing.ranking import rank_columns
from gaussleak.auditing.report import AuditReport
from gaussleak.auditing.rows import Deal, deal, take
from gaussleak.inputs import checks
from gaussleak.inputs.arrays import IntArray, Seed


def audit(
    z: Any,
    c: Any,
    *,
    attackers: Any = None,
    test: Any = None,
    columns: bool = True,
    max_rows: int = 200_000,
    progress: bool = False,
    rng: Seed = None,
) -> AuditReport:
    """Measure how well fresh attackers read the label `c` from `z`.

    Half the rows train the attackers and choose among them; the other half scores the one chosen. On small
    data the halves then swap, and the scores are averaged. The result bounds the leak from below: finding
    nothing proves nothing. The confidence statements assume independent rows, one for each person.

    :param z: a DataFrame, or an array with one row, image or number for each label. Values may be missing.
    :param c: labels of any type, matched to the rows by position. Rows with no label, or in a class of fewer
        than four rows, are left out and counted.
    :param attackers: scikit-learn classifiers in place of the defaults, by name or in a list. Copies of them
        get rows of `z` as it was passed (a vector as one column), and labels coded 0, 1, ... in sorted
        order. To add to the defaults, start from `gaussleak.auditing.default_attackers`.
    :param test: the rows to score on: a `(z_test, c_test)` pair, or a mask or positions of rows of `z`.
    :param columns: whether to rank the columns by what they leak.
    :param max_rows: larger data is sampled down to about this many rows, half to train and half to score.
    :param progress: whether to show a progress bar on a terminal.
    """
    rng = checks.generator(rng)
    dealt = deal(z, c, test, checks.count("max_rows", max_rows, least=100), rng)
    entrants = default_attackers(dealt.z) if attackers is None else named(attackers)
    steps = len(entrants) * len(dealt.splits) + 1
    with tqdm(total=steps, desc="Auditing", leave=False, delay=1, disable=None if progress else True) as bar:
        outcomes = [contest(entrants, dealt.z, dealt.c, train, rng, bar.update) for train, _ in dealt.splits]
        scored = [
            _score(outcome, dealt, rows) for outcome, (_, rows) in zip(outcomes, dealt.splits, strict=True)
        ]
        ranking = rank_columns(dealt, [outcome.balanced for outcome in outcomes], rng) if columns else ()

    accuracy, rates = (np.mean(values, axis=0) for values in zip(*scored, strict=True))
    sizes = np.array([np.unique(dealt.c[rows], return_counts=True)[1] for _, rows in dealt.splits])
    # The halves are not independent of each other, so the bounds count the rows of one.
    counts = sizes.min(axis=0)
    trial = np.mean([outcome.trial for outcome in outcomes], axis=0)
    return AuditReport(
        accuracy=float(accuracy),
        accuracy_interval=bounds.interval(accuracy, counts.sum(keepdims=True)),
        chance_accuracy=float(sizes.sum(axis=0).max() / sizes.sum()),
        balanced_accuracy=float(rates.mean()),
        interval=bounds.interval(rates.mean(), counts),
        chance_balanced_accuracy=1 / len(counts),
        maximal_leakage=bounds.leakage_bound(rates, counts),
        attacker=" and ".join(dict.fromkeys(outcome.balanced.attacker.name for outcome in outcomes)),
        attackers=dict(zip(entrants, trial.tolist(), strict=True)),
        columns=ranking,
        classes=len(counts),
        rows=len(dealt.c),
        used_rows=sum(map(len, dealt.splits[0])),
        test_rows=int(sizes.sum()),
        unlabelled_rows=dealt.unlabelled_rows,
        rare_rows=dealt.rare_rows,
    )


def _score(outcome: Outcome, dealt: Deal, rows: IntArray) -> tuple[float, np.ndarray]:
    """One winner's accuracy on the test rows, and the other's recall in each class."""
    z, labels = take(dealt.z, rows), dealt.c[rows]
    plain, balanced = outcome.plain, outcome.balanced
    guesses = balanced.attacker.guesses(z)
    rates = bounds.recalls(guesses[balanced.rule], labels)
    if plain.attacker is not balanced.attacker:
        guesses = plain.attacker.guesses(z)
    return float(np.mean(guesses[plain.rule] == labels)), rates
