"""Shifts and Gaussian noise in many dimensions. The tests follow the proof in docs/mathematics.md.

The problem is to minimise d² = (Δ-β)ᵀ(Σ+Γ)⁻¹(Δ-β) subject to q‖β‖² + tr Γ ≤ D.
"""

import math

import cvxpy as cp
import numpy as np
import pytest
import sympy as sp
from scipy.special import ndtri
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import gaussleak as gl
from gaussleak import symbolic
from gaussleak.symbolic import D, proves
from verification import reference
from verification.claims import HOLDS, claim


def problem(dimensions, seed):
    """A gap between the means, and a covariance whose variances span two decades."""
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(dimensions, dimensions)))[0]
    return 3 * rng.normal(size=dimensions), axes * np.geomspace(0.05, 5, dimensions) @ axes.T


def separation(mechanism):
    """The released d, from the maximal leakage log 2Φ(d/2)."""
    return 2 * ndtri(math.exp(mechanism.maximal_leakage()) / 2)


@claim("Rank-one noise", HOLDS, "sympy, brute force", "optimal_multivariate")
def test_multivariate_best_noise_has_rank_one():
    """No noise of trace t does better than tI would, and t·vvᵀ/‖v‖² with v = (Σ+tI)⁻¹(Δ-β) does as well."""
    v, t = sp.Matrix(sp.symbols("v:3", real=True)), sp.Symbol("t", positive=True)
    # So Σ+Γ and Σ+tI both take v to Δ-β, and d² = vᵀ(Δ-β) for both.
    rank_one = t * v * v.T / v.dot(v)
    assert all(map(proves, rank_one * v, t * v))
    assert proves(rank_one.trace(), t)

    gap, cov = problem(4, 0)
    factors = np.random.default_rng(1).normal(size=(2000, 4, 2))
    noises = factors @ factors.mT / (factors**2).sum(axis=(1, 2), keepdims=True)
    assert (np.linalg.solve(cov + noises, gap) @ gap).min() > gap @ np.linalg.solve(cov + np.eye(4), gap)


@claim("Multivariate, closed form", HOLDS, "sympy, linear algebra", "optimal_multivariate")
def test_multivariate_closed_form_where_noise_is_used():
    """With v = (Σ+DI)⁻¹Δ and μ = 1/(q‖v‖²) < D, the optimum is β = μv and t = D - μ, and d² = Δᵀv - 1/q."""
    # In the eigenvectors of Σ, this point meets the KKT conditions of a convex problem.
    variances, v, shifts = (sp.symbols(f"{name}:2", positive=True) for name in ("s", "v", "b"))
    t, q = sp.symbols("t q", positive=True)
    gaps = [(variance + D) * x for variance, x in zip(variances, v, strict=True)]
    terms = [(gap - b) ** 2 / (s + t) for gap, b, s in zip(gaps, shifts, variances, strict=True)]
    multiplier = sum(x**2 for x in v)
    lagrangian = sum(terms) + multiplier * (q * sum(b**2 for b in shifts) + t - D)
    mu = 1 / (q * multiplier)
    optimum = {t: D - mu} | {b: mu * x for b, x in zip(shifts, v, strict=True)}
    assert all(sp.cancel(lagrangian.diff(x).subs(optimum)) == 0 for x in optimum)
    assert sp.cancel((q * sum(b**2 for b in shifts) + t).subs(optimum)) == D
    assert sp.cancel(sum(terms).subs(optimum) - np.dot(gaps, v) + 1 / q) == 0
    curvature = sp.hessian(terms[0], [shifts[0], t])
    assert curvature[0, 0].is_positive
    assert proves(curvature.det(), 0)

    gap, cov = problem(30, 0)
    direction = np.linalg.solve(cov + 5 * np.eye(30), gap)
    assert 1 / (0.21 * direction @ direction) < 5
    shipped = gl.optimal_multivariate(0.3, np.zeros(30), gap, cov, 5)
    assert separation(shipped) ** 2 == pytest.approx(gap @ direction - 1 / 0.21, rel=1e-9)


@claim("Multivariate, programme", HOLDS, "cvxpy", "optimal_multivariate")
@pytest.mark.parametrize(("dimensions", "prior", "share"), [(2, 0.5, 0.9), (5, 0.2, 0.3), (12, 0.7, 0.6)])
def test_multivariate_matches_the_semidefinite_programme(dimensions, prior, share):
    """It agrees with the semidefinite programme over β0, β1 and the whole of Γ."""
    gap, cov = problem(dimensions, dimensions)
    budget = share * prior * (1 - prior) * gap @ gap
    shift0, shift1 = cp.Variable(dimensions), cp.Variable(dimensions)
    noise = cp.Variable((dimensions, dimensions), PSD=True)
    spent = prior * cp.sum_squares(shift0) + (1 - prior) * cp.sum_squares(shift1) + cp.trace(noise)
    programme = cp.Problem(cp.Minimize(cp.matrix_frac(gap - shift0 - shift1, cov + noise)), [spent <= budget])
    least = programme.solve(cp.CLARABEL)

    shipped = gl.optimal_multivariate(prior, -gap / 2, gap / 2, cov, budget)
    assert separation(shipped) ** 2 == pytest.approx(least, rel=1e-4)
    assert shipped.distortion == pytest.approx(budget, rel=1e-9)


@claim(
    "Multivariate, simulation", HOLDS, "simulation", "optimal_multivariate", "MultivariateMechanism.privatize"
)
def test_multivariate_release_keeps_its_promise():
    """The release spends its budget, summed over the coordinates, and a linear attacker scores the stated
    accuracy on fresh points."""
    (gap, cov), rng = problem(5, 5), np.random.default_rng(0)
    budget = 0.3 * 0.16 * gap @ gap
    mechanism = gl.optimal_multivariate(0.2, np.zeros(5), gap, cov, budget)
    c = rng.choice(2, 100_000, p=[0.2, 0.8])
    x = rng.multivariate_normal(np.zeros(5), cov, len(c)) + np.outer(c, gap)
    released = mechanism.privatize(x, c, rng=1)
    assert reference.mean_is(((released - x) ** 2).sum(axis=1), budget)

    attacker = LinearDiscriminantAnalysis().fit(released[::2], c[::2])
    assert reference.mean_is(attacker.predict(released[1::2]) == c[1::2], mechanism.map_accuracy())


@claim("Multivariate, one dimension", HOLDS, "sympy, mpmath", "optimal_multivariate")
def test_multivariate_reduces_to_the_noisy_optimum():
    """In one dimension it is the noisy optimum, at every scale."""
    problems = reference.problems(40)
    released = symbolic.separation().subs(symbolic.optimal_noisy_affine())
    expected = reference.exact(symbolic.maximal_leakage().subs(symbolic.d, released), **problems)
    shipped = [
        gl.optimal_multivariate(prior, [mu0], [mu1], [[sigma**2]], budget).maximal_leakage()
        for prior, mu0, mu1, sigma, budget in zip(*reference.arguments(problems), strict=True)
    ]
    assert shipped == pytest.approx(expected, abs=1e-9)
