"""The certificate of a release. The tests follow the proof in docs/guarantees.md."""

import itertools
from collections import Counter, defaultdict
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chisquare

import gaussleak as gl
from gaussleak.releasing import run
from gaussleak.releasing.certificate import balanced_accuracy, shuffled_within
from verification.claims import HOLDS, claim


def best_attacker(labels, groups, dealings):
    """By enumeration, the expected balanced accuracy of the Bayes attacker on a whole release.

    Record k has `labels[k]` and `groups[k]`, and every decoded row can be told from every other. The attacker
    knows all of that, but not which id has which record. A dealing gives each record a decoded row.
    """
    count, sizes = len(labels), Counter(labels)
    evidence = defaultdict(Counter)
    worlds = list(itertools.product(itertools.permutations(range(count)), dealings))
    for records, rows in worlds:
        release = tuple(rows[record] for record in records)
        for person, record in enumerate(records):
            evidence[release, person][labels[record]] += Fraction(1, sizes[labels[record]])
    return sum(max(weights.values()) for weights in evidence.values()) / (len(worlds) * len(sizes))


@claim("Balanced groups", HOLDS, "enumeration", "release")
@pytest.mark.parametrize(
    ("labels", "groups"),
    [((0, 1, 0, 1), (0, 0, 1, 1)), ((0, 0, 1, 0, 1), (0, 0, 0, 1, 1)), ((0, 1, 2, 2, 1), (0, 0, 1, 1, 1))],
)
def test_the_certificate_is_the_best_attackers_score(labels, groups):
    """An attacker who sees every released row and id scores (1/G) Σ_g max_c n_gc / n_c, and no more."""
    orders = itertools.permutations(range(len(labels)))
    dealings = [rows for rows in orders if all(groups[row] == groups[k] for k, row in enumerate(rows))]
    certificate = balanced_accuracy(np.array(groups), np.array(labels))
    assert float(best_attacker(labels, groups, dealings)) == pytest.approx(certificate)
    # The control: without the shuffle within groups, the same attacker reads every label.
    assert best_attacker(labels, groups, dealings[:1]) == 1 > certificate


@claim("The shuffle", HOLDS, "simulation", "release")
def test_the_shuffle_is_uniform_within_each_group():
    """Every permutation that keeps the groups is drawn, and equally often."""
    groups, rng = np.array([1, 0, 1, 0, 1]), np.random.default_rng(0)
    drawn = Counter(tuple(shuffled_within(groups, rng)) for _ in range(2400))
    assert all((groups[list(places)] == groups).all() for places in drawn)
    assert len(drawn) == 12
    assert chisquare(list(drawn.values())).pvalue > 1e-6


def attacked(runs):
    """The mean certificate, and the mean score of an attacker who knows the population and every group.

    The attacker ranks each group's released rows by their likeness to class 1, and guesses that class for as
    many as the group has of it.
    """
    rng, figures = np.random.default_rng(0), []
    for seed in range(runs):
        label = rng.permutation(np.arange(400) < 170).astype(int)
        table = pd.DataFrame({"id": rng.permutation(400), "x": rng.normal(2 * label), "label": label})
        result = gl.release(table, private="label", id="id", rng=seed)
        truth = table.set_index("id").label[result.table.id].to_numpy()
        ranks = result.table.x.groupby(result.groups).rank(method="first", ascending=False)
        guess = ranks <= np.bincount(result.groups, truth)[result.groups]
        score = (guess[truth == 1].mean() + 1 - guess[truth == 0].mean()) / 2
        figures.append((result.certified_balanced_accuracy, score))
    return np.mean(figures, axis=0)


@claim("A whole table with its ids", HOLDS, "simulation", "release")
def test_an_attack_within_groups_fails_unless_rows_keep_a_trace_of_their_owners(monkeypatch):
    """Comparing the rows of a group gains nothing, whatever the decoder saw, because of the shuffle."""
    monkeypatch.setattr("gaussleak.releasing.decoder.neighbours", lambda _, rows, *others: rows)
    certificate, score = attacked(8)
    assert score < certificate + 0.04  # over four standard errors of 3,200 guesses
    monkeypatch.setattr(run, "shuffled_within", lambda groups, _: np.arange(len(groups)))
    certificate, score = attacked(2)
    assert score > certificate + 0.2
