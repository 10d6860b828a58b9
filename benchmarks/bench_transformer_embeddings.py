"""`TablePrivatizer` beside LEACE on sentence embeddings.

It needs sentence-transformers, and downloads a model.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.neural_network import MLPClassifier
from sklearn.utils.class_weight import compute_sample_weight

import gaussleak as gl
from benchmarks.timing import Reading

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TRAINING, TEST = 6000, 2000


def embedded(data: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Embeddings of a sentence about each of some people in Adult, whether each is male, and earns more."""
    from sentence_transformers import SentenceTransformer

    people = pd.read_csv(data / "adult.csv").sample(TRAINING + TEST, random_state=0)
    male = (people.sex == "Male").to_numpy()
    sentences = [
        f"{'He' if is_male else 'She'} is {row.age}, {row['marital-status']}, has {row.education} schooling "
        f"and works {row['hours-per-week']} hours in {row.occupation}.".replace("-", " ")
        for is_male, (_, row) in zip(male, people.iterrows(), strict=True)
    ]
    return SentenceTransformer(MODEL).encode(sentences), male, (people.income == ">50K").to_numpy()


def scores(z: np.ndarray, male: np.ndarray, income: np.ndarray) -> str:
    """Fresh models, trained on the training rows' outputs and scored on the others'."""
    # One scale for all columns: some are all but constant, and hold nothing but rounding error.
    z = z - z[:TRAINING].mean(axis=0)
    z = z / z[:TRAINING].std()
    train, test, found = slice(TRAINING), slice(TRAINING, None), []
    weights = compute_sample_weight("balanced", male[train])
    for attacker in (
        LogisticRegression(C=0.01, max_iter=500),
        MLPClassifier(128, early_stopping=True, random_state=0),
    ):
        # The rows are drawn again so that the classes weigh alike.
        rows = np.random.default_rng(0).choice(TRAINING, TRAINING, p=weights / weights.sum())
        found.append(balanced_accuracy_score(male[test], attacker.fit(z[rows], male[rows]).predict(z[test])))
    task = LogisticRegression(C=0.01, max_iter=500).fit(z[train], income[train])
    auc = roc_auc_score(income[test], task.decision_function(z[test]))
    return f"linear attacker {found[0]:.3f}, neural attacker {found[1]:.3f}, income AUC {auc:.3f}"


def compare(x: np.ndarray, male: np.ndarray, income: np.ndarray) -> Iterator[Reading]:
    import torch
    from concept_erasure import LeaceEraser

    yield Reading("Raw embeddings", scores(x, male, income))
    tensor = torch.from_numpy(x).double()
    eraser = LeaceEraser.fit(tensor[:TRAINING], torch.from_numpy(male[:TRAINING]).double())
    yield Reading("LEACE", scores(eraser(tensor).numpy(), male, income))
    # Different people often have the same sentence.
    privatizer = gl.TablePrivatizer(x.shape[1], max_balanced_accuracy=0.56, allow_copies=True, random_state=0)
    privatizer.fit(np.column_stack([x, male])[:TRAINING], income[:TRAINING])
    bound = privatizer.certified_balanced_accuracy_
    yield Reading(
        f"`TablePrivatizer`, certificate {bound:.3f}", scores(privatizer.transform(x), male, income)
    )


def run(data: Path | None) -> Iterator[Reading]:
    if data:
        yield from compare(*embedded(data))
