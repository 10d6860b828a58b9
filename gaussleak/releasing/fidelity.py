"""What an analyst would find changed in a released table, and what it keeps of each person."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from gaussleak.auditing.boosting import boosted_trees
from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.releasing.audits import second_half
from gaussleak.releasing.columns import Columns
from gaussleak.releasing.marginals import kolmogorov_smirnov
from gaussleak.releasing.regression import covariance
from gaussleak.releasing.repair import Copies
from gaussleak.releasing.variables import Variables
from gaussleak.tables.encoding import MOST_LEVELS, Category

# Correlations are compared on this many coordinates of rows at most, and for categories with this share or
# more.
MOST_COORDINATES, LEAST_SHARE = 2**25, 0.01
# The discriminator's rows of each table and its columns, at most.
DISCRIMINATED_ROWS, DISCRIMINATED_COLUMNS = 40_000, 32


@dataclass(frozen=True)
class ColumnFidelity:
    """How one column changed.

    Attributes
    ----------
    categorical : bool
        Whether it holds categories, and not numbers or times.
    distance : float
        Between its raw and released distributions: total variation for categories, and Kolmogorov-Smirnov for
        numbers.
    missing_before, missing_after : float
        The share of rows with no value.
    lost_categories, lost_rows : int
        How many of its categories, or numeric codes, the release lacks, and how many rows had them.
    outliers : int
        How many of its numbers lay so far from the rest that the release has none like them.
    retained : float
        What is kept of each person: the share who keep their category, or the correlation between their raw
        and released numbers.
    distortion : float
        The column's distortion, without its weight.

    Examples
    --------
    >>> import pandas as pd, gaussleak as gl
    >>> table = pd.DataFrame({"job": ["pilot"] + ["nurse"] * 99, "sex": ["f", "m"] * 50})
    >>> gl.release(table, private="sex").fidelity.columns["job"].lost_categories
    1
    """

    categorical: bool
    distance: float
    missing_before: float
    missing_after: float
    lost_categories: int
    lost_rows: int
    outliers: int
    retained: float
    distortion: float


@dataclass(frozen=True)
class Fidelity:
    """What an analyst would find changed. It is for the owner of the table.

    Attributes
    ----------
    columns : dict
        A `ColumnFidelity` for each column that may change, by name.
    correlation_change : float
        The largest change in a correlation between two columns. A category counts as an indicator if 1% of
        the rows have it, and a missing number as the mean.
    correlation_columns : tuple
        Those two columns, or nothing if there is no pair.
    discriminator : float
        The accuracy of boosted trees that tell released rows from real ones, on groups that they have not
        seen. Chance is 0.5, and a better discriminator may exist.
    distinct_before, distinct_after : int
        The number of different rows.
    matching_share, fresh_matching_share : float
        The share of released rows that equal some real row, and an estimate of that share for new people.
    rule_breaking_rows : int
        How many released rows break a plain rule that every real row obeys. It is 0 unless the rule leaves no
        room for other values than people's own.

    Examples
    --------
    >>> import numpy as np, pandas as pd, gaussleak as gl
    >>> table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=1000), "sex": ["f", "m"] * 500})
    >>> fidelity = gl.release(table, private="sex").fidelity
    >>> fidelity.largest_distance < 0.02, fidelity.matching_share
    (True, 0.0)
    """

    columns: dict[Hashable, ColumnFidelity]
    correlation_change: float
    correlation_columns: tuple[Hashable, ...]
    discriminator: float
    distinct_before: int
    distinct_after: int
    matching_share: float
    fresh_matching_share: float
    rule_breaking_rows: int

    @property
    def largest_distance(self) -> float:
        """The largest `distance` of any column."""
        return max(column.distance for column in self.columns.values())

    def __repr__(self) -> str:
        names = "largest_distance", "correlation_change", "discriminator"
        return f"Fidelity({', '.join(f'{name}={getattr(self, name):.3f}' for name in names)})"


def measure(
    columns: Columns, copies: Copies, released: FloatArray, groups: IntArray, rng: np.random.Generator
) -> Fidelity:
    change, pair = _correlation_change(columns, released)
    return Fidelity(
        columns={columns.names[j]: _column(columns, released, j) for j in columns.changed},
        correlation_change=change,
        correlation_columns=tuple(columns.names[j] for j in pair),
        discriminator=_discriminator(columns, released, groups, rng),
        distinct_before=len(copies.rows),
        distinct_after=len(np.unique(copies.hashes(released))),
        matching_share=float(np.mean(copies.owners(released) > 0)),
        fresh_matching_share=copies.fresh_share,
        rule_breaking_rows=int(columns.rules.broken(released).sum()),
    )


def _column(columns: Columns, released: FloatArray, j: int) -> ColumnFidelity:
    column, old, new = columns.schema.columns[j], columns.exact[:, j], released[:, j]
    distortion = float(column.cost(old, new).mean())
    if isinstance(column, Category):
        before, after = (np.bincount(v.astype(np.intp), minlength=len(column.keys) + 1) for v in (old, new))
        gap = np.array([key is None for key in column.keys] + [False])
        lost = (before > 0) & (after == 0) & ~gap
        missing = float(before[gap].sum() / len(old)), float(after[gap].sum() / len(old))
        categories = int(lost[:-1].sum()) + columns.rare_categories(j)
        distance = float(abs(before - after).sum() / (2 * len(old)))
        return ColumnFidelity(
            True, distance, *missing, categories, int(before[lost].sum()), 0, 1 - distortion, distortion
        )
    gaps = np.isnan(old), np.isnan(new)
    distance = 0.0 if gaps[0].all() or gaps[1].all() else kolmogorov_smirnov(old[~gaps[0]], new[~gaps[1]])
    both = ~(gaps[0] | gaps[1])
    pair = [columns.variables.coordinate(j, values[both]) for values in (columns.real[:, j], new)]
    varies = both.any() and all(map(np.ptp, pair))
    retained = float(np.asarray(np.corrcoef(pair))[0, 1]) if varies else float(distortion == 0)
    missing = float(gaps[0].mean()), float(gaps[1].mean())
    levels, counts = np.unique(old[~gaps[0]], return_counts=True)
    lost = ~np.isin(levels, new) & (len(levels) <= min(MOST_LEVELS, len(old) / 10))
    outliers = int(np.count_nonzero((old != columns.real[:, j]) & ~gaps[0]))
    return ColumnFidelity(
        False, distance, *missing, int(lost.sum()), int(counts[lost].sum()), outliers, retained, distortion
    )


def _correlation_change(columns: Columns, released: FloatArray) -> tuple[float, list[int]]:
    """The outliers, which are reported apart, take no part."""
    variables, rows = columns.variables, slice(MOST_COORDINATES // columns.variables.width)
    owner, correlations = _owning_columns(variables), []
    for values in (columns.real[rows], released[rows]):
        matrix = covariance(variables.points(values).dense())
        correlations.append(matrix / np.outer(*[np.sqrt(matrix.diagonal()) + 1e-30] * 2))
    shares = (variables.points(columns.real[rows]).dense() != 0).mean(axis=0)
    compared = (np.minimum(shares, 1 - shares) >= LEAST_SHARE) | (
        np.arange(len(owner)) < len(variables.numbers)
    )
    compared &= np.min([matrix.diagonal() for matrix in correlations], axis=0) > 0.5
    changes = abs(np.subtract(*correlations)) * (np.outer(compared, compared) & (owner != owner[:, None]))
    pair = np.unravel_index(changes.argmax(), changes.shape)
    return float(changes.max()), sorted(owner[list(pair)].tolist()) if changes.any() else []


def _owning_columns(variables: Variables) -> IntArray:
    owner = np.empty(variables.width, dtype=np.intp)
    for j, span in zip([*range(variables.columns), *variables.gapped], variables.spans, strict=True):
        owner[span] = j
    return owner


def _discriminator(
    columns: Columns, released: FloatArray, groups: IntArray, rng: np.random.Generator
) -> float:
    """Whole groups are sampled, trained on and scored, since a group's rows resemble one another."""
    sampled = (rng.random(groups.max() + 1) * len(groups) < DISCRIMINATED_ROWS)[groups]
    rows = np.flatnonzero(sampled if len(np.unique(groups[sampled])) > 1 else groups >= 0)[
        : 2 * DISCRIMINATED_ROWS
    ]
    chosen = np.ix_(rows, rng.permutation(columns.variables.columns)[:DISCRIMINATED_COLUMNS])
    both, fake = np.r_[columns.exact[chosen], released[chosen]], np.repeat([0, 1], len(rows))
    test = np.tile(second_half(np.unique(groups[rows], return_inverse=True)[1], rng), 2)
    train = rng.permutation(np.flatnonzero(~test))
    predict = boosted_trees(both[train], fake[train], int(np.clip(len(train) // 200, 20, 100)), 5)
    return float(np.mean(predict(both[test]).argmax(axis=1) == fake[test]))
