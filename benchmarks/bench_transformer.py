"""What a task keeps after `TablePrivatizer`, on held-out rows of real tables."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

import gaussleak as gl
from benchmarks.timing import Reading

SPLITS = 5


def trees(**options: Any) -> Pipeline:
    coded = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    columns = make_column_transformer(
        (coded, make_column_selector(dtype_exclude="number")), remainder="passthrough"
    )
    return make_pipeline(columns, HistGradientBoostingClassifier(random_state=0, **options))


def linear() -> Pipeline:
    coded = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (coded, make_column_selector(dtype_exclude="number")), remainder=StandardScaler()
    )
    return make_pipeline(columns, LogisticRegression(max_iter=500))


def measured(x: pd.DataFrame, y: pd.Series, private: list[str], limit: float | None, rows: int | None) -> str:
    """Means over stratified 80/20 splits. No limit means the raw rows, and `rows` cuts the training set."""
    lines = []
    for seed in range(SPLITS):
        train, test, y_train, y_test = train_test_split(x, y, test_size=0.2, stratify=y, random_state=seed)
        train, y_train, line = train[:rows], y_train[:rows], {}
        c_train, c_test = (part[private].astype(str).sum(axis=1) for part in (train, test))
        z_train, z_test = train.drop(columns=private), test.drop(columns=private)
        if limit:
            privatizer = gl.TablePrivatizer(private, max_balanced_accuracy=limit, random_state=seed)
            z_train, z_test = privatizer.fit_transform(train, y_train), privatizer.transform(z_test)
            line["certificate"] = privatizer.certified_balanced_accuracy_
        attacker = trees(class_weight="balanced", max_iter=40).fit(z_train, c_train)
        line["attacker"] = balanced_accuracy_score(c_test, attacker.predict(z_test))
        for name, model in (("", trees()), ("linear ", linear())):
            odds = model.fit(z_train, y_train).predict_proba(z_test)[:, 1]
            line |= {
                f"{name}accuracy": np.mean((odds > 0.5) == y_test),
                f"{name}AUC": roc_auc_score(y_test, odds),
            }
        lines.append(line)
    return ", ".join(f"{name} {value:.4f}" for name, value in pd.DataFrame(lines).mean().items())


def run(data: Path | None) -> Iterator[Reading]:
    if not data:
        return
    adult = pd.read_csv(data / "adult.csv").drop(columns=["fnlwgt", "education"])
    credit = pd.read_csv(data / "credit.csv.gz").drop(columns="ID")
    income, default = adult.pop("income") == ">50K", credit.pop("DEFAULT") == 1
    for title, x, y, private, limits, rows in (
        ("Adult", adult, income, ["sex"], (None, 0.53, 0.55, 0.6), None),
        ("Credit", credit, default, ["SEX"], (None, 0.55), None),
        ("1,000 rows of Adult", adult, income, ["sex"], (None, 0.65), 1000),
        ("Adult", adult, income, ["sex", "race"], (0.2,), None),
    ):
        for limit in limits:
            job = f"{title}, {' and '.join(private)}, {f'limit {limit}' if limit else 'raw'}"
            yield Reading(job, measured(x, y, private, limit, rows))
    for sees_label in False, True:
        privatizer = gl.TablePrivatizer(
            "sex", max_balanced_accuracy=0.55, sees_label=sees_label, random_state=0
        )
        result = privatizer.fit(adult[:39_000]).mechanism_.apply(adult[39_000:], rng=0)
        yield Reading(
            f"Adult, sex, limit 0.55, no task, {sees_label=}", f"distortion {result.distortion:.3f}"
        )
