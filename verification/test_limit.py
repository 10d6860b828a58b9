"""The least leakage of any mechanism. The tests follow the proof in docs/mathematics/limit.md.

The overlap of a release is m = ∫ min(w0·g0, w1·g1) for its class laws g. With weights (p, 1-p) the MAP
accuracy is 1 - m, and with (1, 1) the maximal leakage is log(2 - m).
"""

import math

import numpy as np
import pytest
import sympy as sp

import gaussleak as gl
from gaussleak import symbolic
from gaussleak.symbolic import Delta, Q, d, m, p, proves, sigma, z
from verification import reference
from verification.claims import HOLDS, claim
from verification.notation import HALF, q

both_metrics = pytest.mark.parametrize("metric", ["map", "maximal_leakage"])
x0, x1, s, t = sp.symbols("x0 x1 s t", real=True)


def weights(metric, prior):
    return (prior, 1 - prior) if metric == "map" else (1, 1)


def overlap(metric, mechanism):
    return 1 - mechanism.map_accuracy() if metric == "map" else 2 - np.exp(mechanism.maximal_leakage())


@claim("Limit, lower bound", HOLDS, "sympy, brute force", "symbolic.limit_distortion")
def test_limit_lower_bound_holds_for_every_mechanism():
    """An overlap m pairs mass m of one class with mass m of the other. A pair costs at least k(x1-x0)², and
    a union bound says how much of that mass must span each interval."""
    for metric, k, meeting in [("map", HALF, (x0 + x1) / 2), ("maximal_leakage", q, p * x0 + (1 - p) * x1)]:
        w0, w1 = weights(metric, p)
        a, b = p / w0, (1 - p) / w1
        assert proves(
            a * (z - x0) ** 2 + b * (z - x1) ** 2, k * (x1 - x0) ** 2 + (a + b) * (z - meeting) ** 2
        )
        assert proves(symbolic.limit_distortion(metric).replace(sp.Integral, lambda *_: sp.S.One), k)
    assert proves(2 * sp.integrate(1, (t, s, x1), (s, x0, x1)), (x1 - x0) ** 2)

    # The same bound for finite laws, against random mechanisms that see the label.
    rng, x, tightest = np.random.default_rng(0), np.arange(4.0), 0
    for _ in range(300):
        prior, laws = rng.dirichlet([2, 2]), rng.dirichlet(np.full(4, 0.2), 2)
        joint = (prior[:, None] * laws)[..., None] * rng.dirichlet(np.full(7, 0.2), (2, 4))
        outputs = x @ joint.sum(axis=0) / joint.sum(axis=(0, 1))  # the cheapest place for each output
        mass = joint.sum(axis=1).min(axis=0).sum()
        # Entry (i, j) is the integrand for s in (i, i+1) and t in (j, j+1). Half a diagonal cell has s < t.
        below = laws.cumsum(axis=1)[:, :-1]
        spanning = np.maximum(0, mass - np.add.outer(prior[0] * (1 - below[0]), prior[1] * below[1]))
        bound = np.triu(spanning).sum() - np.trace(spanning) / 2
        tightest = max(tightest, bound / np.sum(joint * np.subtract.outer(x, outputs) ** 2))
    assert 0.5 < tightest <= 1


@claim("Limit, attained", HOLDS, "sympy, quadrature", "optimal_mechanism", "symbolic.limit_distortion")
@both_metrics
def test_limit_quantile_pairing_meets_the_bound(metric):
    """Pairing the classes quantile by quantile, inside one interval, costs exactly the lower bound."""
    # The weighted error of a threshold falls and then rises, so it is below m on one interval.
    w0, w1 = weights(metric, p)
    error = w0 * Q(z) + w1 * Q(d - z)
    assert proves(error.diff(z), w0 * symbolic.density(0) * (w1 / w0 * sp.exp(d * z - d**2 / 2) - 1))

    pairing = sp.lambdify([p, Delta, sigma, m], symbolic.limit_distortion(metric), "scipy")
    for prior, gap, mass in [(0.5, 6, 0.15), (0.3, 2, 0.25), (0.8, 1, 0.195)]:
        mass /= 1 if metric == "map" else min(prior, 1 - prior)
        bound = reference.least_distortion(prior, gap, weights(metric, prior), mass)
        assert pairing(prior, 2 * gap, 2, mass) == pytest.approx(4 * bound, rel=1e-5)

    rng = np.random.default_rng(0)
    for _ in range(25):
        prior, gap, scale = rng.uniform(0.1, 0.9), 10 ** rng.uniform(0, 1.2), 10 ** rng.uniform(-6, 6)
        mass_weights = weights(metric, prior)
        raw = sum(mass_weights) - reference.larger_mass(*mass_weights, gap)
        mass = raw + (min(mass_weights) - raw) * 10 ** rng.uniform(-3, -0.01)
        budget = scale**2 * reference.least_distortion(prior, gap, mass_weights, mass)
        shipped = gl.optimal_mechanism(prior, 0, gap * scale, scale, budget, metric=metric)
        assert overlap(metric, shipped) == pytest.approx(mass, abs=1e-8)


@claim("Limit, programme", HOLDS, "linear programme", "optimal_mechanism")
@pytest.mark.parametrize(
    ("metric", "prior", "gap", "budget"),
    [("map", 0.5, 6, 1), ("map", 0.3, 3, 0.5), ("maximal_leakage", 0.3, 3, 0.5)],
)
def test_limit_matches_the_linear_programme(metric, prior, gap, budget):
    """The best of all mechanisms on a grid of step σ/4 agrees to 0.002, which is the grid's error."""
    shipped = gl.optimal_mechanism(prior, 0, gap, 1, budget, metric=metric)
    on_grid = reference.largest_overlap(prior, gap, weights(metric, prior), budget)
    assert overlap(metric, shipped) == pytest.approx(on_grid, abs=2e-3)


@claim("Limit, simulation", HOLDS, "simulation", "optimal_mechanism", "LimitMechanism.privatize")
@both_metrics
def test_limit_is_reached_by_privatize(metric):
    """The release spends its budget, and a histogram attacker scores the limit on fresh points."""
    model = (0.3, -3.0, 3.0, 1.0)
    mechanism = gl.optimal_mechanism(*model, 2, metric=metric)
    x, c = reference.draw(*model, n=400_000)
    released = mechanism.privatize(x, c, rng=1)
    assert reference.mean_is((released - x) ** 2, 2)

    # Each point counts w_c/P(c), so the mean count of the attacker's errors estimates the overlap.
    counts = (np.array(weights(metric, 0.3)) / [0.3, 0.7])[c]
    cells = np.digitize(released, np.quantile(released, np.linspace(0, 1, 300)))
    votes = np.bincount(cells[::2], (counts * (2 * c - 1))[::2], minlength=301)
    errors = (counts * ((votes > 0)[cells] != c))[1::2]
    assert reference.mean_is(errors, overlap(metric, mechanism))


@claim("Limit, against shifts", HOLDS, "closed form", "optimal_mechanism")
@both_metrics
def test_limit_lies_below_the_affine_family(metric):
    """No shift or noise beats it. For Table I at D = 1, accuracy is 0.852 against the shifts' 0.977."""
    arguments = reference.arguments(reference.problems(60))
    limit, noisy = gl.optimal_mechanism(*arguments, metric=metric), gl.optimal_noisy_affine(*arguments)
    assert np.all(overlap(metric, limit) >= overlap(metric, noisy) - 1e-9)
    at_one = (
        gl.optimal_mechanism(*reference.TABLE_MODEL, 1, metric=metric),
        gl.optimal_affine(*reference.TABLE_MODEL, 1),
    )
    assert [mechanism.map_accuracy() for mechanism in at_one] == pytest.approx([0.852, 0.977], abs=5e-4)


@claim("Limit, two metrics", HOLDS, "closed form", "optimal_mechanism")
def test_limit_has_a_different_optimum_for_each_metric():
    """With unequal priors, the best mechanism for accuracy is not the best for maximal leakage."""
    for_map, for_leakage = (
        gl.optimal_mechanism(0.3, -3, 3, 1, 3, metric=x) for x in ("map", "maximal_leakage")
    )
    assert for_leakage.map_accuracy() - for_map.map_accuracy() == pytest.approx(0.07, abs=0.01)
    assert for_map.maximal_leakage() - for_leakage.maximal_leakage() > math.log(1.05)
