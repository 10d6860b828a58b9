"""One bit, noise for each class, and noise without the label. The proofs are in docs/mathematics/noise.md."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
import sympy as sp
from scipy import optimize
from scipy.special import ndtr
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

import gaussleak as gl
from gaussleak.symbolic import D, Delta, Q, beta, counterexample, proves
from verification import reference
from verification.claims import HOLDS, claim
from verification.test_multivariate import problem


def least_bit_accuracy(joint, budget, sees_label):
    """By linear programming, over the chance to flip each (c, x) and each output's larger mass."""
    limits, bounds = [[*joint.ravel(), 0, 0]], [budget]
    for c, z in itertools.product(range(2), repeat=2):
        row = np.zeros(6)
        row[[2 * c + z, 2 * c + 1 - z, 4 + z]] = -joint[c, z], joint[c, 1 - z], -1
        limits.append(row)
        bounds.append(-joint[c, z])
    alike = {} if sees_label else {"A_eq": [[1, 0, -1, 0, 0, 0], [0, 1, 0, -1, 0, 0]], "b_eq": [0, 0]}
    return optimize.linprog([0, 0, 0, 0, 1, 1], limits, bounds, bounds=(0, 1), **alike).fun


@claim("One bit", HOLDS, "linear programme, simulation", "optimal_binary", "BinaryModel")
@pytest.mark.parametrize("sees_label", [True, False])
def test_one_bit_loses_accuracy_in_proportion_to_the_budget(sees_label):
    """With r = |1-2q|, the least accuracy is (1+r)/2 less D with the label, or less rD without it, until it
    has fallen by r·min(p, 1-p)."""
    rng = np.random.default_rng(0)
    for p, q, budget in [*rng.random((30, 3)) * [1, 1, 0.4], (0, 0.2, 0.1), (0.3, 0, 0.1), (0.3, 0.5, 0.1)]:
        r = abs(1 - 2 * q)
        formula = (1 + r) / 2 - min(budget * (1 if sees_label else r), r * min(p, 1 - p))
        joint = np.array([[(1 - p) * (1 - q), p * q], [(1 - p) * q, p * (1 - q)]])
        assert least_bit_accuracy(joint, budget, sees_label) == pytest.approx(formula, abs=1e-9)
        assert gl.optimal_binary(p, q, budget, sees_label=sees_label).map_accuracy() == pytest.approx(formula)

    x = (rng.random(100_000) < 0.4).astype(int)
    c = x ^ (rng.random(len(x)) < 0.2)
    z = gl.optimal_binary(0.4, 0.2, 0.1, sees_label=sees_label).privatize(x, c, rng=rng)
    assert reference.mean_is(z != x, 0.1)
    assert reference.mean_is(z == c, 0.7 if sees_label else 0.74)


@claim("Any two bits", HOLDS, "linear programme, search", "optimal_binary")
@pytest.mark.parametrize("sees_label", [True, False])
def test_the_same_flips_are_best_for_any_law_of_two_bits(sees_label):
    """Without the label, accuracy falls at the largest rate |P(C=1|x) - P(C=0|x)| of either symbol."""
    for joint in np.random.default_rng(1).dirichlet(np.ones(4), 20).reshape(-1, 2, 2):
        model = gl.Channel(joint.sum(axis=1), joint / joint.sum(axis=1, keepdims=True))
        accuracy = gl.optimal_binary(model, 0.05, sees_label=sees_label).map_accuracy()
        assert accuracy == pytest.approx(least_bit_accuracy(joint, 0.05, sees_label), abs=1e-9)
        searched = gl.optimal_channel(joint, 1 - np.eye(2), 0.05, sees_label=sees_label)
        assert accuracy == pytest.approx(searched.map_accuracy(), abs=1e-6)


def larger_mass(weights, gap, s0, s1):
    """∫ max(w0·N(0, s0²), w1·N(gap, s1²)), for arrays, from the roots of the log of their ratio."""
    a, b = 1 / s1**2 - 1 / s0**2 + 1e-13, -2 * gap / s1**2
    c = gap**2 / s1**2 + 2 * np.log(weights[0] * s1 / (weights[1] * s0))
    half = -(b - np.sqrt(np.maximum(b * b - 4 * a * c, 0))) / 2 + 1e-300
    low, high = np.sort([half / a, c / half], axis=0)
    real = b * b > 4 * a * c
    first = real * (ndtr(high / s0) - ndtr(low / s0))
    second = real * (ndtr((high - gap) / s1) - ndtr((low - gap) / s1))
    inside_is_first = weights[0] * first + weights[1] * (1 - second)
    return np.maximum(inside_is_first, sum(weights) - inside_is_first)


@claim("Nearer means leak less", HOLDS, "sympy, brute force", "GaussianMixture.map_accuracy")
def test_accuracy_rises_with_the_gap_whatever_the_variances():
    """At every prior, and so for every metric, a smaller gap between two Gaussians leaks no more."""
    # Class 0 is N(0, 1), and is guessed on an interval. Class 1 is wider, and has its mean at Δ.
    extra, centre, radius = sp.symbols("extra centre radius", positive=True)
    x = sp.Symbol("x", real=True)
    (middle,) = sp.solve((x**2 - (x - Delta) ** 2 / (1 + extra)).diff(x), x)
    assert proves(middle < 0)
    # So the interval lies `centre` below class 1's mean, and holds less of it as that mean moves up.
    held = Q(centre - radius) - Q(centre + radius)
    nearer = sp.exp(-((centre - radius) ** 2) / 2) / sp.sqrt(2 * sp.pi)
    assert proves(-held.diff(centre), nearer * (1 - sp.exp(-2 * centre * radius)))
    assert proves(1 - sp.exp(-2 * centre * radius) > 0)

    gaps = np.linspace(0, 8, 200)
    for prior, wide in itertools.product([0.1, 0.5, 0.8], [1.01, 2, 10]):
        masses = larger_mass([prior, 1 - prior], gaps, 1.0, wide)
        assert np.diff(masses).min() > -1e-12
        model = gl.GaussianMixture([prior, 1 - prior], [0, gaps[50]], [1, wide])
        assert model.map_accuracy() == pytest.approx(masses[50], abs=1e-9)


@claim("Fixed ratio of variances", HOLDS, "sympy, counterexample", "optimal_per_class")
def test_a_fixed_ratio_of_variances_has_a_closed_form():
    """With pooled variance V and budget D, the gap in pooled standard deviations is least at the shift
    (V+D)/(qΔ), if that is feasible."""
    pooled, q = sp.symbols("V q", positive=True)
    spread = sp.sqrt(pooled + D - q * beta**2)
    slope = ((Delta - beta) / spread).diff(beta)
    assert proves(slope * spread**3, q * Delta * beta - pooled - D)
    assert counterexample(slope < 0, given=(q * Delta * beta < pooled + D) & (q * beta**2 < D)) is None
    assert counterexample(slope < 0, given=q * beta**2 < D)


@claim("Noise for each class", HOLDS, "brute force, simulation", "optimal_per_class")
@pytest.mark.parametrize("metric", ["map", "maximal_leakage"])
def test_no_shifts_and_noise_beat_the_search_over_the_ratio(metric):
    """No point of a grid over both shifts and both noises does better. At p = ½, means ∓3 and D = 1, the
    accuracy is 0.9693 for standard deviations 1 and 1, and 0.9105 for 2 and 1."""
    rng = np.random.default_rng(0)
    split, first, second = np.meshgrid(*(np.linspace(0, np.pi / 2, n) for n in (15, 41, 41)))
    for _ in range(20):
        prior, gap, sigmas = rng.uniform(0.1, 0.9), 10 ** rng.uniform(-1, 1), 10 ** rng.uniform(-0.5, 0.5, 2)
        budget, roots = (1 + gap**2) * 10 ** rng.uniform(-2, -0.5), np.sqrt([prior, 1 - prior])
        moved, noise = np.sqrt(budget) * np.cos(first), np.sqrt(budget) * np.sin(first)
        left = np.maximum(gap - moved * (np.cos(split) / roots[0] + np.sin(split) / roots[1]), 0)
        s0 = np.hypot(sigmas[0], noise * np.cos(second) / roots[0])
        s1 = np.hypot(sigmas[1], noise * np.sin(second) / roots[1])
        least = larger_mass(roots**2 if metric == "map" else [1, 1], left, s0, s1).min()
        best = gl.optimal_per_class(roots**2, [0, gap], sigmas, budget, metric=metric)
        found = best.map_accuracy() if metric == "map" else np.exp(best.maximal_leakage())
        assert least - 0.02 < found < least + 1e-9
        assert best.distortion <= budget

    for sigmas, accuracy in [((1, 1), 0.9693), ((2, 1), 0.9105)]:
        best = gl.optimal_per_class([0.5, 0.5], [-3, 3], sigmas, 1, metric=metric)
        assert best.map_accuracy() == pytest.approx(accuracy, abs=5e-5)
        c = rng.integers(2, size=200_000)
        x = rng.normal(6 * c - 3, np.array(sigmas)[c])
        z = best.privatize(x, c, rng=rng)[:, None]
        assert reference.mean_is((z[:, 0] - x) ** 2, 1)
        attacker = QuadraticDiscriminantAnalysis().fit(z[::2], c[::2])
        assert reference.mean_is(attacker.predict(z[1::2]) == c[1::2], accuracy)


def least_separation(gap, cov, noise, budget):
    """The least squared separation over a cvxpy variable for the noise's covariance."""
    objective = cp.Minimize(cp.matrix_frac(gap, cov + noise))
    return cp.Problem(objective, [cp.trace(noise) <= budget]).solve(cp.CLARABEL)


@claim("Noise without the label", HOLDS, "cvxpy, simulation", "optimal_noise")
@pytest.mark.parametrize("columns", [2, 8])
def test_the_best_noise_without_the_label_has_rank_one(columns):
    """It lies along v = (Σ+DI)⁻¹Δ and leaves d² = Δᵀv, as if every direction had the whole budget."""
    (gap, cov), rng = problem(columns, columns), np.random.default_rng(0)
    best = gl.optimal_noise(0.3, 0 * gap, gap, cov, 9)
    least = least_separation(gap, cov, cp.Variable(cov.shape, PSD=True), 9)
    assert gap @ np.linalg.solve(cov + 9 * np.eye(columns), gap) == pytest.approx(least, rel=1e-4)
    assert best.released.separation**2 == pytest.approx(least, rel=1e-4)

    c = rng.choice(2, 100_000, p=[0.3, 0.7])
    x = rng.multivariate_normal(0 * gap, cov, len(c)) + np.outer(c, gap)
    z = best.privatize(x, rng=rng)
    assert reference.mean_is(((z - x) ** 2).sum(axis=1), 9)
    attacker = LinearDiscriminantAnalysis().fit(z[::2], c[::2])
    assert reference.mean_is(attacker.predict(z[1::2]) == c[1::2], best.map_accuracy())


@claim("Water-filling", HOLDS, "sympy, cvxpy", "optimal_noise")
def test_independent_noise_fills_to_a_level():
    """For a diagonal Σ, the best independent noise has the variances max(λ|Δᵢ| - σᵢ², 0)."""
    noise, variance, level = sp.symbols("noise variance level", positive=True)
    term = Delta**2 / (variance + noise)
    assert proves(term.diff(noise, 2) > 0)
    assert proves(term.diff(noise).subs(noise, level * Delta - variance), -1 / level**2)
    assert proves(term.diff(noise).subs(noise, 0) >= -1 / level**2, given=variance >= level * Delta)

    gap, cov = problem(8, 1)[0], np.diag(np.geomspace(0.1, 10, 8))
    variances = cp.Variable(8, nonneg=True)
    least_separation(gap, cov, cp.diag(variances), 4)
    best = gl.optimal_noise(0.5, 0 * gap, gap, cov, 4, independent=True)
    assert best.gamma**2 == pytest.approx(variances.value, abs=2e-3)
    assert 1 < np.count_nonzero(best.gamma) < 8


@claim("Independent noise, correlated data", HOLDS, "cvxpy, duality", "optimal_noise")
@pytest.mark.parametrize(("columns", "budget"), [(3, 0.1), (10, 5), (10, 500)])
def test_independent_noise_for_any_covariance(columns, budget):
    """For any Σ, it comes from non-negative least squares, and never does better than noise of rank one."""
    gap, cov = problem(columns, 2)
    best = gl.optimal_noise(0.5, 0 * gap, gap, cov, budget, independent=True)
    least = least_separation(gap, cov, cp.diag(cp.Variable(columns, nonneg=True)), budget)
    assert best.released.separation**2 == pytest.approx(least, rel=1e-4)
    # Any v bounds d² from below.
    v = np.linalg.solve(cov + np.diag(best.gamma**2), gap)
    assert 2 * gap @ v - v @ cov @ v - budget * max(v**2) == pytest.approx(gap @ v, rel=1e-9)
    assert gl.optimal_noise(0.5, 0 * gap, gap, cov, budget).map_accuracy() < best.map_accuracy()
