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


def transport_floor(raw: pd.DataFrame, labels: np.ndarray, rounds: int = 12) -> float:
    """A lower bound on the distortion of any perfectly private release of two classes: p(1-p) W₂².

    Any potential on one class, with its c-transform on the other, bounds W₂² from below. Ascent only tightens
    that. Rare categories and gaps are left out of the cost, which can only lower it.
    """
    points, rng = coordinates(raw, raw, 0.002).to_numpy(np.float32), np.random.default_rng(0)
    small, large = sorted((points[labels == label] for label in np.unique(labels)), key=len)
    support, counts = np.unique(small, axis=0, return_counts=True)
    lengths, potential = np.square(support).sum(axis=1), np.zeros(len(support), np.float32)

    def excess(rows: np.ndarray) -> np.ndarray:
        return rows @ (-2 * support.T) + (lengths - potential)

    import ot  # a sample's exact potential, extended by its c-transform, is a close start

    size = min(4000, len(small))
    first, second = (side[rng.permutation(len(side))[:size]].astype(float) for side in (small, large))
    dual = ot.emd([], [], ot.dist(first, second), numItermax=10**7, log=True)[1]["v"]
    potential[:] = np.concatenate(
        [(ot.dist(part.astype(float), second) - dual).min(axis=1) for part in np.array_split(support, 16)]
    )
    blocks, best = np.array_split(large, 1 + len(large) // 1000), 0.0
    for step in np.geomspace(0.1, 0.005, rounds * 4):
        costs, chosen = zip(
            *(((e := excess(b)).min(axis=1) + np.square(b).sum(axis=1), e.argmin(axis=1)) for b in blocks),
            strict=True,
        )
        best = max(best, np.concatenate(costs).mean() + potential @ counts / len(small))
        demand = (
            np.bincount(np.concatenate(chosen), minlength=len(support)) / len(large) * len(small) / counts
        )
        potential += (step * (1 - demand).clip(-3, 1)).astype(np.float32)
    return float(best * len(small) * len(large) / len(points) ** 2 / raw.shape[1])


@dataclass(frozen=True)
class Quality:
    """The worst of each figure over the seeds, and the shortest time."""

    table: str
    figures: np.ndarray
    floor: float | None

    header = (
        "Table", "Certificate", "Distortion", "Floor", "Discriminator", "Distance", "Correlations",
        "Coefficients", "Matches", "Fresh rows", "Seconds",
    )  # fmt: skip

    def cells(self) -> tuple[str, ...]:
        worst = [f"{value:.3f}" for value in self.figures.max(axis=0)[:-1]]
        floor = "" if self.floor is None else f"{self.floor:.3f}"
        return self.table, *worst[:2], floor, *worst[2:], f"{self.figures[:, -1].min():.1f}"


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
