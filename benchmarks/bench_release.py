"""`release` on real tables, beside linear erasure and plain noise under the same attackers."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import gaussleak as gl
from benchmarks.timing import Reading, duration

BUDGET = 0.17
NOT_RELEASED = ["fnlwgt", "education", "income"]
SEEDS = 20


def one_hot(table: pd.DataFrame, like: pd.DataFrame) -> np.ndarray:
    """Coordinates in which the mean squared distance between rows is the table distortion."""
    parts = []
    for name, column in like.items():
        if pd.api.types.is_numeric_dtype(column):
            parts.append((table[[name]].to_numpy(float) - column.mean()) / column.std(ddof=0))
        else:
            kinds = np.asarray(column.fillna("").unique(), dtype=object)
            parts.append((table[[name]].fillna("").to_numpy(object) == kinds) / np.sqrt(2))
    return np.hstack(parts) / np.sqrt(like.shape[1])


def trees(z: np.ndarray, labels: np.ndarray, train: int) -> float:
    """The balanced accuracy of boosted trees that learn on the first `train` rows and guess the rest."""
    model = HistGradientBoostingClassifier(class_weight="balanced", random_state=0).fit(
        z[:train], labels[:train]
    )
    return balanced_accuracy_score(labels[train:], model.predict(z[train:]))


def task_auc(z: np.ndarray, task: np.ndarray) -> float:
    half = len(z) // 2
    model = HistGradientBoostingClassifier(random_state=0).fit(z[:half], task[:half])
    return roc_auc_score(task[half:], model.predict_proba(z[half:])[:, 1])


def with_noise(x: np.ndarray, z: np.ndarray) -> np.ndarray:
    """`z` plus the Gaussian noise that uses up the budget."""
    left = max(0, BUDGET - np.square(z - x).sum(axis=1).mean())
    return z + np.random.default_rng(0).normal(0, np.sqrt(left / x.shape[1]), x.shape)


def peers(x: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    import torch
    from concept_erasure import LeaceEraser
    from fairlearn.preprocessing import CorrelationRemover

    dummies = np.eye(labels.max() + 1)[labels]
    erased = LeaceEraser.fit(torch.tensor(x), torch.tensor(dummies))(torch.tensor(x)).numpy()
    remover = CorrelationRemover(sensitive_feature_ids=list(range(labels.max())))
    removed = remover.fit_transform(np.hstack([dummies[:, 1:], x]))
    return {
        "LEACE": erased,
        "LEACE, then noise": with_noise(x, erased),
        "CorrelationRemover": removed,
        "CorrelationRemover, then noise": with_noise(x, removed),
        "noise": with_noise(x, x),
    }


def adult(table: pd.DataFrame, private: str) -> Iterator[Reading]:
    start = time.perf_counter()
    result = gl.release(table, private=private, budget=BUDGET, drop=NOT_RELEASED, rng=0)
    result.summary()
    seconds = time.perf_counter() - start
    job, goals = f"Adult, {private}", private == "sex"
    yield Reading(f"{job}: release and both audits", duration(seconds), "about 30 s" * goals)
    bound, chance = result.certified_balanced_accuracy, result.chance_balanced_accuracy
    yield Reading(f"{job}: certificate (chance {chance:.2f})", f"{bound:.3f}", "at most 0.60" * goals)

    rows = table.iloc[result.order]
    x, labels = one_hot(rows, rows[result.table.columns]), pd.factorize(rows[private])[0]
    ours = one_hot(result.table, rows[result.table.columns])
    assert np.isclose(np.square(ours - x).sum(axis=1).mean(), result.distortion)
    advantages = {}
    for name, z in {"raw": x, "gaussleak": ours, **peers(x, labels)}.items():
        distortion, boosted = np.square(z - x).sum(axis=1).mean(), trees(z, labels, len(z) // 2)
        audited = gl.audit(z, labels, columns=False, rng=0).balanced_accuracy
        auc = task_auc(z, rows.income.to_numpy())
        if distortion <= BUDGET * 1.01:
            advantages[name] = max(boosted, audited) - chance
        figures = (
            f"distortion {distortion:.3f}, boosted trees {boosted:.3f}, audit {audited:.3f}, AUC {auc:.3f}"
        )
        goal = "trees at most 0.55, AUC at least 0.83" * (goals and name == "gaussleak")
        yield Reading(f"{job}: {name}", figures, goal)
    mine = advantages.pop("gaussleak")
    best = min(advantages.values())
    share = f"{mine / best:.2f} by attack, {(bound - chance) / best:.2f} by certificate"
    yield Reading(
        f"{job}: advantage over chance, as a share of the best peer's", share, "at most 0.5 by attack"
    )


def new_people(table: pd.DataFrame) -> Iterator[Reading]:
    """The fitting rows are balanced by design, which flatters the mechanism, so attack new ones too."""
    table = table.drop(columns=NOT_RELEASED).sample(frac=1, random_state=0)
    old, new = table.iloc[:36_000], table.iloc[36_000:]
    mechanism = gl.release(old, private="sex", budget=BUDGET, rng=0).mechanism
    fresh = mechanism.apply(new, rng=0)
    z, labels = one_hot(fresh.table, old.drop(columns="sex")), new.sex.to_numpy()[fresh.order]
    bound = mechanism.certified_balanced_accuracy
    figures = f"distortion {fresh.distortion:.3f}, boosted trees {trees(z, labels, len(z) // 2):.3f}"
    yield Reading(f"Adult, sex: {len(new):,} new rows", f"{figures}, certificate {bound:.3f}")


def small(table: pd.DataFrame, name: str, private: str, budget: float) -> Reading:
    results = [gl.release(table, private=private, budget=budget, rng=seed) for seed in range(SEEDS)]
    assert all(result.distortion <= budget for result in results)
    figures = [(r.distortion, r.certified_balanced_accuracy, r.audit.balanced_accuracy) for r in results]
    value = "distortion {:.3f}, certificate {:.3f}, audit {:.3f}".format(*np.mean(figures, axis=0))
    raw = results[0].raw_audit.balanced_accuracy
    job = f"{name}, budget {budget}, mean of {SEEDS} seeds (raw audit {raw:.2f})"
    return Reading(job, value, "certificate at most 0.70, audit at most 0.55")


def run(data: Path | None) -> Iterator[Reading]:
    if data is None:
        return
    yield small(gl.read_table(data / "penguins.csv"), "Penguins, sex", "sex", 0.32)
    yield small(gl.read_table(data / "Howell1.csv"), "Howell1, male", "male", 0.14)
    table = gl.read_table(data / "adult.csv")
    yield from adult(table, "sex")
    yield from new_people(table)
    yield from adult(table, "race")
