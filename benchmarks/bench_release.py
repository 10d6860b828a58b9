"""`release` on real tables and a simulated survey, measured with other tools than its own."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp
from sklearn.ensemble import HistGradientBoostingClassifier

import gaussleak as gl

SEEDS = 3
# The file, its private column, and the columns left out.
TABLES = {
    "Adult, sex": ("adult.csv", "sex", ["fnlwgt", "education", "income"]),
    "Adult, race": ("adult.csv", "race", ["fnlwgt", "education", "income"]),
    "Credit, SEX": ("credit.csv.gz", "SEX", ["ID"]),
    "Penguins, sex": ("penguins.csv", "sex", []),
    "Howell1, male": ("Howell1.csv", "male", []),
}

# For comparison, the certificate, distortion and discriminator of the codebook release of version 0.1.0.
CODEBOOK = {
    "Adult, sex": "0.55, 0.211, 1.00",
    "Credit, SEX": "0.55, 0.288, 1.00",
    "Penguins, sex": "0.60, 0.535, not measured",
    "Howell1, male": "0.60, 0.472, 0.98",
}


def survey(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """A health survey with skip patterns: children are not asked about smoking, nor men about pregnancies."""
    male, age = rng.random(rows) < 0.49, rng.integers(2, 81, rows)
    adult, grown = age >= 18, np.minimum(age, 17) / 17
    height = (75 + grown * (87 + 13 * male) + rng.normal(0, 3 + 4 * grown)).round(1)
    weight = ((height / 100) ** 2 * (15 + 12 * grown**2) * rng.lognormal(0, 0.17, rows)).round(1)
    smokes = rng.random(rows) < 0.15 + 0.08 * male
    diastolic = rng.normal(62 + 0.2 * age, 10).round()
    examined = rng.random(rows) < 0.88
    hdl = (rng.lognormal(4.05 - 0.17 * male * adult, 0.24) - 0.1 * (weight - 70)).round()
    return pd.DataFrame(
        {
            "sex": np.where(male, "male", "female"),
            "race": rng.choice(["a", "b", "c", "d", "e"], rows, p=[0.4, 0.25, 0.2, 0.1, 0.05]),
            "age": age,
            "height": height,
            "weight": weight,
            "smoker": pd.Series(np.where(smokes, "yes", "no")).where(adult),
            "cigarettes": pd.Series(rng.choice([1, 2, 5, 10, 20, 40], rows)).where(adult & smokes),
            "pregnancies": pd.Series(rng.poisson(2, rows)).where(~male & (age >= 20)),
            "schooling": pd.Series(
                rng.choice([1, 2, 3, 4, 5, 9], rows, p=[0.1, 0.1, 0.25, 0.3, 0.24, 0.01])
            ).where(adult),
            "diastolic": pd.Series(diastolic).where(examined & (age >= 8)),
            "systolic": pd.Series(diastolic + rng.gamma(6, 6 + 0.05 * age).round() + 5).where(
                examined & (age >= 8)
            ),
            "hdl": pd.Series(hdl).where(rng.random(rows) < 0.85),
            "diabetes": rng.random(rows) < 0.002 * age * weight / 80,
            "income": rng.integers(1, 6, rows),
        }
    )


def coordinates(table: pd.DataFrame, like: pd.DataFrame, least_share: float = 0.0) -> pd.DataFrame:
    """Standardised numbers and indicators, whose squared distances are distortions summed over columns."""
    parts = {}
    for name, column in like.items():
        if column.dtype.kind in "iuf":
            parts[name, ""] = ((table[name] - column.mean()) / column.std(ddof=0)).fillna(0)
        else:
            shares = column.value_counts(normalize=True)
            parts |= {
                (name, str(k)): (table[name] == k) / np.sqrt(2) for k in shares.index[shares >= least_share]
            }
    return pd.DataFrame(parts).astype(float)


def largest_distance(raw: pd.DataFrame, released: pd.DataFrame) -> float:
    def distance(old: pd.Series, new: pd.Series) -> float:
        if old.dtype.kind in "iuf":
            return max(
                ks_2samp(old.dropna(), new.dropna(), method="asymp").statistic,
                abs(old.isna().mean() - new.isna().mean()),
            )
        before, after = (column.value_counts(normalize=True, dropna=False) for column in (old, new))
        return before.sub(after, fill_value=0).abs().sum() / 2

    return max(distance(raw[name], released[name]) for name in raw)


def correlation_change(raw: pd.DataFrame, released: pd.DataFrame) -> float:
    before, after = (np.corrcoef(coordinates(table, raw, 0.01).T) for table in (raw, released))
    return float(abs(before - after).max())


def coefficient_moves(raw: pd.DataFrame, released: pd.DataFrame) -> float:
    """The median move in standard errors, when each column in turn is regressed on the others.

    A column of categories is represented by its second commonest one as an outcome, and by all but its
    commonest as predictors.
    """
    before, after = (coordinates(table, raw, 0.01) for table in (raw, released))
    names = before.columns.get_level_values(0)
    used = names.duplicated() | ~names.duplicated(keep=False)
    moves = []
    for name in names[used].unique():
        fits = []
        for table in (before.to_numpy(), after.to_numpy()):
            x, y = (
                np.c_[table[:, used & (names != name)], np.ones(len(table))],
                table[:, used & (names == name)][:, 0],
            )
            inverse = np.linalg.pinv(x.T @ x)
            slopes = inverse @ (x.T @ y)
            fits.append((slopes, np.sqrt(inverse.diagonal() * np.var(y - x @ slopes))))
        moves += list(abs(fits[1][0] - fits[0][0])[:-1] / fits[0][1][:-1])
    return float(np.median(moves))


def discriminator(raw: pd.DataFrame, released: pd.DataFrame, groups: np.ndarray) -> float:
    """scikit-learn's boosted trees, with each group's raw and released rows on one side of the split."""
    both = pd.concat([raw, released])
    both = both.astype({name: "category" for name, column in both.items() if column.dtype.kind == "O"})
    fake, test = (
        np.repeat([0, 1], len(raw)),
        np.tile(np.random.default_rng(0).permutation(groups.max() + 1)[groups] % 2 == 0, 2),
    )
    return (
        HistGradientBoostingClassifier(random_state=0)
        .fit(both[~test], fake[~test])
        .score(both[test], fake[test])
    )


def transport_floor(raw: pd.DataFrame, labels: np.ndarray) -> float:
    """A lower bound on the distortion of any perfectly private release of two classes: p(1-p) W₂².

    Any potential on one class, with its c-transform on the other, bounds W₂² from below. Sinkhorn's iteration
    only finds a good one.
    """
    points = coordinates(raw, raw).to_numpy(np.float32)
    (x, a), (y, b) = (np.unique(points[labels == c], axis=0, return_counts=True) for c in (0, 1))
    a, b = (counts.astype(np.float32) / np.float32(counts.sum()) for counts in (a, b))
    potential, matrix = np.zeros(len(y), np.float32), np.empty((len(x), len(y)), np.float32)
    for temperature in (*np.geomspace(20, 0.02, 8, dtype=np.float32), None):
        np.matmul(x, -2 * y.T, out=matrix)
        matrix += np.square(y).sum(axis=1) - potential
        least = matrix.min(axis=1)
        if temperature is None:
            break
        np.subtract(least[:, None], matrix, out=matrix)
        matrix /= temperature
        np.exp(np.maximum(matrix, -30, out=matrix), out=matrix)
        scaling = np.ones_like(b)
        for _ in range(12):
            inflow = scaling * ((a / (matrix @ (b * scaling))) @ matrix)
            scaling = (scaling * inflow**-1.5).clip(1e-9, 1e9)
        potential += temperature * np.log(scaling)
    squared = a @ (least + np.square(x).sum(axis=1)) + b @ potential
    return float(squared * labels.mean() * (1 - labels.mean()) / raw.shape[1])


@dataclass(frozen=True)
class Quality:
    """The worst of each figure over the seeds, and the shortest time."""

    table: str
    figures: np.ndarray
    floor: float | None

    header = (
        "Table", "Certificate", "Distortion", "Floor", "Discriminator", "Distance", "Correlations",
        "Coefficients", "Matches", "Fresh rows", "Seconds", "Version 0.1.0",
    )  # fmt: skip

    def cells(self) -> tuple[str, ...]:
        worst = [f"{value:.3f}" for value in self.figures.max(axis=0)[:-1]]
        floor = "" if self.floor is None else f"{self.floor:.3f}"
        seconds = f"{self.figures[:, -1].min():.1f}"
        return self.table, *worst[:2], floor, *worst[2:], seconds, CODEBOOK.get(self.table, "")


def figures(table: pd.DataFrame, private: str, seed: int) -> list[float]:
    start = time.perf_counter()
    result = gl.release(table, private=private, rng=seed)
    result.summary()
    seconds = time.perf_counter() - start
    raw, released = table.iloc[result.order].drop(columns=private).reset_index(drop=True), result.table
    rows, drawn = (pd.util.hash_pandas_object(t, index=False) for t in (raw, released))
    return [
        result.certified_balanced_accuracy,
        result.distortion,
        discriminator(raw, released, result.groups),
        *(measure(raw, released) for measure in (largest_distance, correlation_change, coefficient_moves)),
        drawn.isin(rows).mean(),
        rows.duplicated(keep=False).mean(),
        seconds,
    ]


def run(data: Path | None) -> Iterator[Quality]:
    tables = {"Simulated survey, sex": (survey(8400, np.random.default_rng(0)), "sex")}
    for name, (file, private, dropped) in TABLES.items() if data else ():
        tables[name] = gl.read_table(data / file).drop(columns=dropped).dropna(subset=private), private
    for name, (table, private) in tables.items():
        raw, labels = table.drop(columns=private), pd.factorize(table[private])[0]
        comparable = labels.max() == 1 and raw.select_dtypes("number").notna().all(axis=None)
        measured = np.array([figures(table, private, seed) for seed in range(SEEDS)])
        yield Quality(name, measured, transport_floor(raw, labels) if comparable else None)
