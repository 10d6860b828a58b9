"""Section IV-G: shifts with noise, Theorem IV.4 and the Hessian, (50)-(68)."""

import math

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy import stats

import gaussleak as gl
from gaussleak import symbolic
from gaussleak.symbolic import Delta, alpha, beta, beta0, beta1, gamma, p, proves, sigma, z
from verification import reference
from verification.claims import HOLDS, HOLDS_IF, WRONG, claim
from verification.notation import PRINTED_COST, L, mean0, mean1

MECHANISM = gl.AffineMechanism(gl.BinaryGaussian(0.2, -3.0, 3.0, 2.0), 0.5, 2.0, 1.5)
SPREAD = sp.sqrt(sigma**2 + gamma**2)
OBJECTIVE = (Delta - beta) / SPREAD  # (64)


@claim("(50)-(51)", HOLDS, "simulation", "AffineMechanism.released", "AffineMechanism.privatize")
def test_eq50_eq51_noisy_classes():
    """With N independent of X and C, each class stays Gaussian, with variance σ² + γ²."""
    x, c = reference.draw(*MECHANISM.model, n=20_000)
    released = MECHANISM.privatize(x, c, rng=1)
    assert tuple(MECHANISM.released) == pytest.approx((0.2, -2.5, 1.0, 2.5))
    for label, mean in enumerate([-2.5, 1.0]):
        assert stats.kstest(released[c == label], stats.norm(mean, 2.5).cdf).pvalue > 1e-4


@claim("(52), (55), (58)", WRONG, "sympy, simulation", "AffineMechanism.distortion", "symbolic.distortion")
def test_eq52_weights_are_swapped():
    """Unless p = ½, as in (15). The distortion is pβ0² + (1-p)β1² + γ²."""
    assert proves(symbolic.distortion(), p * beta0**2 + (1 - p) * beta1**2 + gamma**2)
    assert (PRINTED_COST + gamma**2).subs({p: 0.2, beta0: 0.5, beta1: 2, gamma: 1.5}) == pytest.approx(3.25)
    x, c = reference.draw(*MECHANISM.model)
    assert MECHANISM.distortion == pytest.approx(5.5)
    assert reference.mean_is((MECHANISM.privatize(x, c, rng=1) - x) ** 2, 5.5)


@claim("(53)-(54), (56), (59)", HOLDS, "brute force, quadrature", "optimal_noisy_affine")
@pytest.mark.parametrize("order", [2, 20])
def test_eq53_eq54_least_sibson_information(order):
    """Nothing is lost by keeping the shifts at 0 or above."""
    directions = np.random.default_rng(0).normal(size=(3, 20_000))
    first, second, noise = (
        directions / np.linalg.norm(directions, axis=0) * np.sqrt([[1 / 0.3], [1 / 0.7], [1]])
    )
    anywhere = gl.AffineMechanism(gl.BinaryGaussian(0.3, -3, 3, 1), first, second, abs(noise)).sibson(order)
    best = anywhere.argmin()
    separation = (6 - first[best] - second[best]) / math.hypot(1, noise[best])
    assert anywhere[best] == pytest.approx(reference.sibson(0.3, separation, order), abs=1e-10)
    assert min(first[best], second[best]) > 0
    assert 0 <= anywhere[best] - gl.optimal_noisy_affine(0.3, -3, 3, 1, 1).sibson(order) < 1e-4


@claim("Theorem IV.4, (57)", HOLDS_IF, "sympy, quadrature", "optimal_noisy_affine", "symbolic.separation")
def test_theorem_iv_4_least_separation():
    """With the weights swapped, and with β0 + β1 ≤ Δ added. Without that, the objective can go below 0,
    where the release leaks again."""
    assert proves(symbolic.separation(), (Delta - beta0 - beta1) / SPREAD)
    assert MECHANISM.sibson(20) == pytest.approx(reference.sibson(0.2, 3.5 / 2.5, 20), abs=1e-10)

    crossed = gl.AffineMechanism(gl.BinaryGaussian(*reference.TABLE_MODEL), math.sqrt(10), math.sqrt(10))
    assert symbolic.separation().subs({Delta: 6, sigma: 1, gamma: 0, beta0: 10**0.5, beta1: 10**0.5}) < 0
    assert crossed.distortion == pytest.approx(10)
    assert crossed.sibson(20) == pytest.approx(0.096, abs=1e-3)
    assert gl.optimal_noisy_affine(*reference.TABLE_MODEL, 10).sibson(20) == 0


@claim("(60)-(61)", HOLDS, "sympy", "symbolic.crossing")
def test_eq60_eq61_crossing_with_noise():
    """The crossing (39), with σ² + γ² for σ²."""
    eq61 = SPREAD**2 / alpha * sp.log(p / (1 - p)) / (mean1 - mean0) + (mean1 + mean0) / 2
    ratio = sp.powsimp(symbolic.density(mean1, SPREAD) / symbolic.density(mean0, SPREAD))
    assert proves(sp.exp(sp.cancel(sp.expand(ratio.exp).subs(z, eq61))), (p / (1 - p)) ** (1 / alpha))
    assert proves(eq61, symbolic.crossing(L / alpha, mean0, mean1, SPREAD))


@claim("(62)-(64)", HOLDS, "sympy, mpmath", "symbolic.separation", "symbolic.cheapest_split")
def test_eq62_to_eq64_only_the_total_shift_matters():
    """The constraint, which the paper does not restate, becomes qβ² + γ² ≤ D."""
    assert proves(symbolic.separation().subs(beta1, beta - beta0), OBJECTIVE)
    assert proves(symbolic.distortion().subs(symbolic.cheapest_split()), p * (1 - p) * beta**2 + gamma**2)

    problem, rng = reference.problems(), np.random.default_rng(1)
    moves = {name: problem["Delta"] * rng.uniform(0, 0.45, 200) for name in ("beta0", "beta1", "gamma")}
    shipped = gl.AffineMechanism(gl.BinaryGaussian(*reference.arguments(problem)[:4]), **moves)
    assert_allclose(
        shipped.released.separation, reference.exact(symbolic.separation(), **problem, **moves), 1e-13
    )
    assert_allclose(shipped.distortion, reference.exact(symbolic.distortion(), **problem, **moves), 1e-13)


@claim("(65)-(68)", HOLDS, "sympy")
def test_eq65_to_eq68_hessian():
    """All four entries are right."""
    variance = sigma**2 + gamma**2
    power = variance ** sp.Rational(-3, 2)
    eq68 = (Delta - beta) * -power / 2 * (-sp.Rational(3, 2) * 4 * gamma**2 / variance + 2)
    printed = sp.Matrix([[0, gamma * power], [gamma * power, eq68]])
    assert all(map(proves, sp.hessian(OBJECTIVE, [beta, gamma]), printed))


@claim("IV-G, not convex", HOLDS, "sympy")
def test_hessian_shows_the_objective_is_not_convex():
    """The determinant is -γ²/(σ² + γ²)³. The global optimum, which the paper leaves open, has a closed
    form all the same: see "Noisy optimum"."""
    determinant = sp.hessian(OBJECTIVE, [beta, gamma]).det()
    assert proves(determinant, -(gamma**2) / (sigma**2 + gamma**2) ** 3)
    assert determinant.subs(gamma, sp.Symbol("noise", positive=True)).is_negative
