"""Each step of the certificate's proof in docs/transformer.md, by exact sums."""

import itertools

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from gaussleak.transformer.certificate import certify, upper_bound
from verification.claims import HOLDS, claim


def laws(classes, outputs, seed):
    return np.random.default_rng(seed).dirichlet(np.full(outputs, 0.4), classes)


def law_of_hits(recalls, people):
    """The law of the number of right guesses, with `people` in each class."""
    law = np.ones(1)
    for recall in recalls:
        law = np.convolve(law, binom.pmf(np.arange(people + 1), people, recall))
    return law


@claim("Best attacker", HOLDS, "enumeration", "TableMechanism")
@given(st.integers(2, 3), st.integers(1, 4), st.integers(0, 10**6))
def test_no_rule_beats_the_sum_of_maxima(classes, outputs, seed):
    """The best of all rules has a balanced accuracy of V = (1/G) Σ max Q_c(z)."""
    law = laws(classes, outputs, seed)
    rules = itertools.product(range(classes), repeat=outputs)
    assert max(law[rule, range(outputs)].sum() for rule in rules) == pytest.approx(law.max(axis=0).sum())


@claim("Binomial bound", HOLDS, "exact sums, mpmath", "TablePrivatizer")
@pytest.mark.parametrize(("classes", "people"), [(2, 1), (2, 3), (2, 40), (3, 12), (4, 2), (2, 400)])
def test_the_bound_covers_classes_with_unequal_recalls(classes, people):
    """With equally many people in each class, the Clopper-Pearson bound fails at most 5% of the time,
    whatever each class's recall is. At half its margin it fails more often."""
    trials = classes * people
    bounds = np.array([upper_bound(hits, trials) for hits in range(trials + 1)])
    halved = (bounds + np.arange(trials + 1) / trials) / 2
    grid = np.linspace(0, 1, {2: 41, 3: 13, 4: 9}[classes])
    # The chance of failing peaks just above each value that the bound can take.
    edges = [(min(1, bound + 1e-9),) * classes for bound in bounds]
    failures = np.array(
        [
            law_of_hits(recalls, people) @ (np.mean(recalls) > np.array([bounds, halved]).T)
            for recalls in [*itertools.combinations_with_replacement(grid, classes), *edges]
        ]
    )
    assert 0.0499 < failures[:, 0].max() <= 0.05 < failures[:, 1].max()
    hits = (trials - 2) // 2
    p = mpmath.mpf(upper_bound(hits, trials))
    tail = mpmath.fsum(mpmath.binomial(trials, k) * p**k * (1 - p) ** (trials - k) for k in range(hits + 1))
    assert float(tail) == pytest.approx(0.05)


@claim("Certificate of one mechanism", HOLDS, "enumeration", "TablePrivatizer")
@pytest.mark.parametrize("seed", range(4))
def test_the_certificate_covers_every_sample(seed):
    """Summed over every sample of held-out people, the certificate is below V at most 5% of the time."""
    people, law = 12, laws(2, 2, seed)
    labels, failing = np.repeat([0, 1], people), 0
    for ones in itertools.product(range(people + 1), repeat=2):
        cells = np.concatenate([np.arange(people) < count for count in ones]).astype(int)
        failing += np.prod(binom.pmf(ones, people, law[:, 1])) * (
            certify(cells, labels) < law.max(axis=0).mean()
        )
    assert failing <= 0.05


@claim("Tests in a fixed order", HOLDS, "simulation", "TablePrivatizer")
def test_stopping_at_the_first_failure_needs_no_union_bound():
    """Twenty candidates, each just over the limit, are wrongly passed 5% of the time if testing stops at the
    first failure, and over half of the time if any that passes may be taken."""
    trials, limit, runs = 400, 0.6, 20_000
    bounds = np.array([upper_bound(hits, trials) for hits in range(trials + 1)])
    passes = bounds[np.random.default_rng(0).binomial(trials, limit + 1e-6, (runs, 20))] <= limit
    assert np.logical_and.accumulate(passes, axis=1).any(axis=1).mean() < 0.05 + 4 * np.sqrt(0.05 / runs)
    assert passes.any(axis=1).mean() > 0.5


@claim("Demographic parity", HOLDS, "enumeration", "TableMechanism.certified_parity_gap")
@given(st.integers(2, 4), st.integers(1, 5), st.integers(0, 10**6))
def test_no_decision_has_a_wider_parity_gap(classes, outputs, seed):
    """No decision's rates in two classes differ by more than GV - 1, and with two classes one reaches it."""
    law = laws(classes, outputs, seed)
    widest = max(np.ptp(law @ decision) for decision in itertools.product((0, 1), repeat=outputs))
    bound = law.max(axis=0).sum() - 1
    assert widest <= bound + 1e-12
    assert classes > 2 or widest == pytest.approx(bound)
