"""Section V: the empirical distortion, the estimators of information, and training, (69)-(95)."""

import math

import numpy as np
import pytest
import sympy as sp
from scipy.optimize import minimize_scalar
from scipy.special import softmax

import gaussleak as gl
from gaussleak import symbolic
from gaussleak.symbolic import alpha, beta0, beta1, p, proves
from verification import reference
from verification.claims import HOLDS, HOLDS_IF, MISPRINT, WRONG, claim
from verification.notation import PRINTED_COST, TRUE_COST

# Equal priors and d = 2, where Sibson information of order 20 is 0.5116 and mutual information 0.3368.
MODEL = gl.BinaryGaussian(0.5, 0.0, 2.0, 1.0)


def belief(z, sharpness=1.0):
    """An adversary for MODEL, whose logits are the true ones times `sharpness`."""
    return softmax(sharpness * reference.log_posterior(z, 0.5, 2), axis=0)


def sibson_score(beliefs):
    """The term that (84) averages, at order 20."""
    return (((beliefs / 0.5) ** 20 * 0.5).sum(axis=0)) ** (1 / 20)


def information_score(beliefs):
    """The term that (89)-(90) average."""
    return (beliefs * np.log(beliefs / 0.5)).sum(axis=0)


def population_mean(function):
    """The expectation of function(Z) under MODEL: what an average tends to with unlimited data."""
    return reference.integral(lambda z: np.exp(reference.log_densities(z, 2)).mean() * function(z), 2, 1)


@claim("V-A, order 20", HOLDS_IF, "mpmath, quadrature", "BinaryGaussian.sibson")
def test_order_20_is_close_to_maximal_leakage():
    """Where leakage is high. At p = ½, order 20 gives 98% of maximal leakage at d = 2, 87% at d = 0.5 and
    48% at d = 0.1."""
    separations = [2, 0.5, 0.1]
    leakage = reference.exact(symbolic.maximal_leakage(), d=separations)
    by_quadrature = [reference.sibson(0.5, separation, 20) for separation in separations]
    assert by_quadrature / leakage == pytest.approx([0.98, 0.87, 0.48], abs=5e-3)
    assert gl.BinaryGaussian(0.5, 0, separations, 1).sibson(20) == pytest.approx(by_quadrature, abs=1e-10)


@claim("V-A, no overflow", HOLDS_IF, "counterexample", "Channel.sibson")
def test_order_20_does_not_overflow():
    """With every prior at least 1/84, as in the paper's data. In single precision, the power in (84)
    overflows for a confident adversary and 85 equal classes."""
    with np.errstate(over="ignore"):
        powers = (1 / np.array([1 / 84, 1 / 85], dtype=np.float32)) ** 20
    assert np.isfinite(powers).tolist() == [True, False]
    assert gl.Channel(np.full(85, 1 / 85), np.eye(85)).sibson(1000) == pytest.approx(math.log(85))


@claim("V-A, averaged draws", HOLDS_IF, "simulation", "AffineMechanism.map_accuracy")
def test_adversary_may_see_the_mean_of_the_draws():
    """If the mean is what is released. (82) scores each of S draws, while V-A and VI-A average them first,
    which divides the noise variance by S. At D = 4 that raises accuracy from 0.81 to 0.90."""
    mechanism = gl.optimal_noisy_affine(*reference.TABLE_MODEL, 4)
    x, c = reference.draw(*reference.TABLE_MODEL, n=20_000)
    draws = np.array([mechanism.privatize(x, c, rng=seed) for seed in range(1, 13)])
    averaged = gl.AffineMechanism(
        mechanism.model, mechanism.beta0, mechanism.beta1, mechanism.gamma / 12**0.5
    )
    assert reference.mean_is((draws[0] > 0) == c, mechanism.map_accuracy())
    assert reference.mean_is((draws.mean(axis=0) > 0) == c, averaged.map_accuracy())
    assert (mechanism.map_accuracy(), averaged.map_accuracy()) == pytest.approx((0.81, 0.90), abs=5e-3)


@claim("(69)-(70), (73), (75)", HOLDS, "simulation", "AffineMechanism.distortion")
def test_eq69_eq70_empirical_distortion():
    """The sample mean estimates the distortion, with an error that shrinks as 1/√N."""
    mechanism = gl.AffineMechanism(gl.BinaryGaussian(0.2, -3, 3, 1), 0.5, 2.0, 1.0)
    x, c = reference.draw(*mechanism.model)
    squares = (mechanism.privatize(x, c, rng=1) - x) ** 2
    for size in (50, 500):
        estimates = squares.reshape(-1, size).mean(axis=1)
        assert reference.mean_is(estimates, mechanism.distortion)
        assert estimates.std() == pytest.approx(squares.std() / math.sqrt(size), rel=0.15)


@claim("(71)-(72), (74), (76), (94)-(95)", WRONG, "sympy", "AffineMechanism.distortion")
def test_eq71_eq74_no_scaling_factor_repairs_the_weights():
    """Unless p = ½, as in (15). No factor on D makes up for it: the ratio depends on β0/β1."""
    ratio = TRUE_COST / PRINTED_COST
    assert proves(ratio.subs(beta1, 0), p / (1 - p))
    assert proves(ratio.subs(beta0, 0), (1 - p) / p)
    assert proves(ratio.subs(p, sp.Rational(1, 2)), 1)


@claim("(77)-(79)", HOLDS, "sympy, quadrature", "BinaryGaussian.sibson")
def test_eq77_to_eq79_sibson_from_the_posterior():
    """By Bayes' rule, for positive priors."""
    prior, posterior, marginal, total = sp.symbols("prior posterior marginal total", positive=True)
    term77 = (posterior * marginal / prior) ** alpha * prior
    assert proves(term77, posterior**alpha * marginal**alpha * prior / prior**alpha)
    assert proves(term77, marginal**alpha * posterior**alpha * prior ** (1 - alpha))
    assert proves((marginal**alpha * total) ** (1 / alpha), total ** (1 / alpha) * marginal)
    eq79 = 20 / 19 * math.log(population_mean(lambda z: sibson_score(belief(z))))
    assert MODEL.sibson(20) == pytest.approx(eq79, abs=1e-10)


@claim("(80)", HOLDS, "enumeration", "Channel.sibson")
def test_eq80_average_over_the_data():
    """With P(z|x) averaged over the label, since the mechanism sees C."""
    rng = np.random.default_rng(0)
    prior, data = reference.random_channel(rng)
    joint = np.einsum("c,cx,cxz->cxz", prior, data, rng.dirichlet(np.ones(5), (3, 4)))
    p_cz, p_x = joint.sum(axis=1), joint.sum(axis=(0, 2))
    score = (prior ** (1 - 20) @ (p_cz / p_cz.sum(axis=0)) ** 20) ** (1 / 20)
    eq80 = 20 / 19 * math.log(p_x @ (joint.sum(axis=0) / p_x[:, None]) @ score)
    assert gl.Channel(prior, p_cz / prior[:, None]).sibson(20) == pytest.approx(eq80, rel=1e-12)


@claim("(81)-(82)", MISPRINT, "quadrature, simulation", "BinaryGaussian.sibson")
def test_eq81_eq82_index_of_the_inner_sum():
    """Inside the sum over c, here and through (93), the index is c and not c_n. Read literally, it tends
    to 0.4616 where the truth is 0.5116."""
    z, _ = reference.draw(*MODEL)
    assert reference.mean_is(sibson_score(belief(z)), math.exp(MODEL.sibson(20) * 19 / 20))

    # With c_n, both terms of the sum are that of the true label, which is c with probability P(c|z).
    literal = population_mean(lambda z: belief(z) @ (2 * belief(z) ** 20 * 0.5 ** (1 - 20)) ** (1 / 20))
    assert (20 / 19 * math.log(literal), MODEL.sibson(20)) == pytest.approx((0.4616, 0.5116), abs=1e-4)


@claim("(83)-(86), (93)", HOLDS_IF, "sympy, quadrature, simulation", "BinaryGaussian.sibson")
def test_eq83_to_eq86_estimator_needs_the_true_posterior():
    """With the true posterior. Otherwise it errs either way, however large the sample: halving the logits
    gives 0.37 and multiplying them by 5 gives 0.66, for a true 0.51. It never looks at the labels."""
    prior, guess = sp.symbols("prior guess", positive=True)
    assert proves(guess**alpha * prior ** (1 - alpha), (guess / prior) ** alpha * prior)

    def estimate(sharpness):
        return 20 / 19 * math.log(population_mean(lambda z: sibson_score(belief(z, sharpness))))

    assert [estimate(k) for k in (0, 0.5, 5)] == pytest.approx([0, 0.3702, 0.6573], abs=1e-4)
    # An adversary that is always wrong scores as well as the best one.
    assert [estimate(1), estimate(-1)] == pytest.approx([MODEL.sibson(20)] * 2, abs=1e-10)

    # The logarithm adds a downward bias of order 1/N, here -α/(α-1) times half the relative variance.
    scores = sibson_score(belief(reference.draw(*MODEL)[0]))
    bias = np.log(scores.reshape(-1, 10).mean(axis=1)).mean() - math.log(scores.mean())
    assert bias == pytest.approx(-scores.var() / scores.mean() ** 2 / (2 * 10), rel=0.1)


@claim("(87)", HOLDS, "sympy, quadrature", "BinaryGaussian.mutual_information", "symbolic.mutual_information")
def test_eq87_mutual_information():
    """The expected divergence of the posterior from the prior."""
    eq87 = population_mean(lambda z: information_score(belief(z)))
    assert MODEL.mutual_information() == pytest.approx(eq87, abs=1e-10)

    integrand = sp.lambdify([symbolic.z, p, symbolic.d], symbolic.mutual_information().function, "math")
    for prior, separation in [(0.5, 2), (0.3, 0.01), (1e-4, 1), (0.9, 8)]:
        expected = reference.integral(lambda z, at=(prior, separation): integrand(z, *at), separation)
        assert gl.BinaryGaussian(prior, 0, separation, 1).mutual_information() == pytest.approx(
            expected, abs=1e-11
        )


@claim("(88)-(90)", HOLDS_IF, "quadrature, simulation", "BinaryGaussian.mutual_information")
def test_eq88_to_eq90_estimator_needs_the_true_posterior():
    """With the true posterior, c for c_n, and ≈ for the = in (88). Halving the logits gives 0.16 and
    multiplying them by 5 gives 0.61, for a true 0.34."""
    z, _ = reference.draw(*MODEL)
    assert reference.mean_is(information_score(belief(z)), MODEL.mutual_information())
    estimates = [population_mean(lambda z, k=k: information_score(belief(z, k))) for k in (0.5, 1, 5)]
    assert estimates == pytest.approx([0.1610, 0.3368, 0.6136], abs=1e-4)


@claim("(91)", HOLDS, "sympy, simulation")
def test_eq91_cross_entropy_is_least_at_the_posterior():
    """So an adversary that reaches its optimum supplies the posterior that (83) needs."""
    guess = sp.Symbol("guess", positive=True)
    loss = -p * sp.log(guess) - (1 - p) * sp.log(1 - guess)
    assert proves(loss.diff(guess), (guess - p) / (guess * (1 - guess)))

    z, c = reference.draw(*MODEL, n=20_000)
    fitted = minimize_scalar(lambda k: -np.log(belief(z, k)[c, np.arange(len(c))]).mean(), bounds=(0, 5))
    assert fitted.x == pytest.approx(1, abs=0.06)  # four standard errors


@claim("(92)", HOLDS_IF, "brute force", "optimal_affine")
def test_eq92_penalty_keeps_the_budget():
    """If ρ exceeds the slope of leakage against distortion, which depends on the units. ρ = 11 is ample
    for Table I; with the same data divided by 100, the loss is least at 2.25 times the budget."""

    def overspend(unit):
        spent = unit**2 * np.linspace(0, 9, 361)
        leakage = gl.optimal_affine(0.5, -3 * unit, 3 * unit, unit, spent).sibson(20)
        return spent[np.argmin(leakage + 11 * np.maximum(0, spent - 4 * unit**2))] / (4 * unit**2)

    assert (overspend(1), overspend(0.01)) == pytest.approx((1, 2.25), abs=0.01)


@claim("Algorithm 1", MISPRINT, "counterexample")
def test_algorithm_1_drops_the_last_adversary_step():
    """It keeps the adversary's iterate k-1 of 0, ..., k. That wastes one step in 20; with k = 1 the
    adversary would never learn."""
    z, c = reference.draw(*MODEL, n=2000)

    def trained_sharpness(k, kept):
        sharpness = 0.0
        for _ in range(60):
            iterates = [sharpness]
            for _ in range(k):
                gradient = np.mean((belief(z, iterates[-1])[1] - c) * 2 * (z - 1))
                iterates.append(iterates[-1] - gradient)
            sharpness = iterates[kept]
        return sharpness

    assert trained_sharpness(k=1, kept=0) == 0
    assert trained_sharpness(k=1, kept=1) == pytest.approx(1, abs=0.2)
    assert trained_sharpness(k=2, kept=1) == trained_sharpness(k=1, kept=1)
