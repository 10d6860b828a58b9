"""The audit: its speed beside scikit-learn by hand, its scaling, and its statistical claims."""

import math
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import gaussleak as gl
from benchmarks.timing import Race, Reading, best_time, duration

GAUSSIAN_RUNS = 60
NULL_RUNS = 200


def by_hand(table: pd.DataFrame, c: np.ndarray) -> float:
    """The accuracy of the best of four stock classifiers, chosen and scored on separate rows."""
    encoder = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(sparse_output=False),
    )
    split = partial(train_test_split, random_state=0)
    x, x_test, c, c_test = split(encoder.fit_transform(table), c, test_size=0.5, stratify=c)
    x_fit, x_judge, c_fit, c_judge = split(x, c, test_size=min(len(c) // 3, 4000), stratify=c)
    models = [
        LogisticRegression(max_iter=500),
        QuadraticDiscriminantAnalysis(reg_param=0.01),
        KNeighborsClassifier(50),
        HistGradientBoostingClassifier(random_state=0),
    ]
    best = max(models, key=lambda model: model.fit(x_fit, c_fit).score(x_judge, c_judge))
    return best.fit(x, c).score(x_test, c_test)


def people(rows: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Four measurements, four counts and four categories that each depend a little on the label."""
    c = rng.integers(2, size=rows)
    jobs = pd.array([f"job {i}" for i in range(13)])
    columns = {f"size {i}": rng.normal(0.3 * c, 1 + 0.2 * c).round(4) for i in range(4)}
    columns |= {f"count {i}": rng.poisson(20 + c) for i in range(4)}
    columns |= {f"job {i}": jobs.take(rng.binomial(12, 0.5 + 0.03 * c)) for i in range(4)}
    return pd.DataFrame(columns), c


def race(job: str, table: pd.DataFrame, c: np.ndarray) -> Race:
    ours, theirs = partial(gl.audit, table, c, columns=False, rng=0), partial(by_hand, table, c)
    found, peer = ours().accuracy, theirs()
    assert found > peer - 0.01
    note = f"accuracy {found:.3f} against {peer:.3f}; the peer reads no exact values and gives no bounds"
    return Race(job, best_time(ours), "scikit-learn by hand", best_time(theirs), goal=2, note=note)


def sizes(rng: np.random.Generator) -> Iterator[Reading]:
    for rows in (10_000, 100_000, 1_000_000):
        table, c = people(rows, rng)
        audit = partial(gl.audit, table, c, rng=0)
        yield Reading(f"Audit {rows:,} rows of 12 columns", duration(best_time(audit)))
    tracemalloc.start()
    audit()
    yield Reading("Peak memory beyond that table's own", f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
    tracemalloc.stop()
    table, c = people(100_000, rng)
    ids = np.arange(len(c)) // 20 * 2 + c
    together = best_time(partial(gl.audit, table, c, person=ids, rng=0))
    yield Reading("Audit 100,000 rows of 10,000 people", duration(together))
    with tempfile.TemporaryDirectory() as folder:
        gl.write_table(table.assign(label=c).head(10_000), path := Path(folder, "table.csv"))
        command = [sys.executable, "-m", "gaussleak", "audit", str(path), "--private", "label"]
        whole = best_time(partial(subprocess.check_output, command), seconds=3)
        yield Reading("`gaussleak audit` on 10,000 rows, imports included", duration(whole))
    c = rng.integers(10, size=10_000)
    images = rng.normal(0, 0.1, (10, 28, 28))[c] + rng.normal(size=(len(c), 28, 28))
    yield Reading("Audit 10,000 images of 28 × 28", duration(best_time(partial(gl.audit, images, c, rng=0))))


def gaussian_error(p: float, d: float, rng: np.random.Generator) -> float:
    c = rng.random(20_000) > p
    threshold = d / 2 + math.log(p / (1 - p)) / d
    exact = p * norm.cdf(threshold) + (1 - p) * norm.sf(threshold - d)
    return gl.audit(rng.normal(d * c), c, columns=False, rng=rng).accuracy - exact


def false_alarm(rng: np.random.Generator) -> bool:
    rows = rng.choice([1000, 3000])
    priors = [[0.5, 0.5], [0.95, 0.05], [0.6, 0.39, 0.01]][rng.integers(3)]
    z = np.column_stack([rng.normal(size=rows), rng.integers(100, size=rows)])
    return gl.audit(z, rng.choice(len(priors), rows, p=priors), columns=False, rng=rng).leak_found


def claims(rng: np.random.Generator) -> Iterator[Reading]:
    draws = rng.uniform([0.2, 0.5], [0.8, 3], (GAUSSIAN_RUNS, 2))
    errors = np.abs([gaussian_error(p, d, rng) for p, d in draws])
    within = f"{np.sum(errors <= 0.01)} of {len(errors)}; mean {errors.mean():.4f}, worst {errors.max():.4f}"
    yield Reading("Gaussian models within 0.01 of the exact MAP accuracy, 20,000 rows", within, "within 0.01")
    alarms = sum(false_alarm(rng) for _ in range(NULL_RUNS))
    yield Reading("Leaks claimed on independent labels", f"{alarms} of {NULL_RUNS}", "at most 5%")


def run(data: Path | None) -> Iterator[Race | Reading]:
    rng = np.random.default_rng(0)
    yield race("Audit 100,000 rows of 12 columns", *people(100_000, rng))
    if data:
        adult = gl.read_table(data / "adult.csv").drop(columns=["fnlwgt", "education", "income"])
        sex = adult.pop("sex").to_numpy()
        yield race("Audit Adult for sex", adult, sex)
        yield Reading(
            "Audit Adult, with the ranking", duration(best_time(partial(gl.audit, adult, sex, rng=0)))
        )
    yield from sizes(rng)
    yield from claims(rng)
