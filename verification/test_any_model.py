"""The limit for any laws on the line and for correlated Gaussians, as in docs/mathematics/limit.md."""

import numpy as np
import ot
import pytest
import sympy as sp
from scipy import sparse, stats
from scipy.integrate import quad
from scipy.optimize import linprog, minimize_scalar
from scipy.special import ndtri

import gaussleak as gl
from gaussleak.mechanisms.evaluate.attacker import Scorecard
from gaussleak.mechanisms.limit.line.converse import Dual
from gaussleak.mechanisms.limit.line.problem import LineProblem
from verification import reference
from verification.claims import HOLDS, claim

both_metrics = pytest.mark.parametrize("metric", ["map", "maximal_leakage"])
TWO_MODES = stats.rv_histogram(([3, 1, 0, 0, 4, 2], np.arange(-3.0, 4)))
PLANE = gl.MultivariateGaussian(0.5, [0, 0], [2, 0], [[1, 0.9], [0.9, 1]])


def measure(law, metric):
    return law.map_accuracy() if metric == "map" else law.maximal_leakage()


def least_accuracy_on_points(x, joint, budget, sees_label, power=2):
    """The least MAP accuracy among all channels from the points x to themselves, by one dense programme."""
    (classes, n), cost = joint.shape, abs(x[:, None] - x) ** power
    sources = sparse.block_diag(list(joint[:, None])) if sees_label else sparse.csr_array(joint)
    rows = sources.shape[1]
    spent = (np.ravel(sources.sum(axis=0))[:, None] * np.tile(cost, (rows // n, 1))).reshape(1, -1)
    largest = -sparse.vstack([sparse.eye(n)] * classes)
    return linprog(
        np.append(np.zeros(rows * n), np.ones(n)),
        sparse.bmat([[sparse.kron(sources, sparse.eye(n)), largest], [spent, None]]),
        np.append(np.zeros(classes * n), budget),
        sparse.hstack([sparse.kron(sparse.eye(rows), np.ones((1, n))), sparse.csr_array((rows, n))]),
        np.ones(rows),
    ).fun


@claim("Converse by duality", HOLDS, "brute force, closed form", "optimal_mechanism")
def test_any_attacker_and_price_bound_every_mechanism():
    """Any attacker and any price for distortion give a lower bound on the leakage of every mechanism."""
    rng, x = np.random.default_rng(0), np.arange(5.0)
    for _ in range(200):
        joint, guesses = rng.dirichlet(np.ones(15)).reshape(3, 5), rng.dirichlet(np.ones(3), 5).T
        price, cost = rng.exponential(0.2), (x[:, None] - x) ** 2
        flows = joint[..., None] * rng.dirichlet(np.full(5, 0.1), (3, 5))
        bound = np.sum(joint * (guesses[:, None] + price * cost).min(axis=2)) - price * np.sum(flows * cost)
        assert bound <= flows.sum(axis=1).max(axis=0).sum()

    # The shipped bound is the integral of the cheapest payment, here found by trying 4,001 releases.
    x, z = np.linspace(-7, 9, 801), np.linspace(-7, 9, 4001)
    joint = np.array([0.3 * stats.norm.pdf(x), 0.7 * stats.norm.pdf(x, 2)]) * (x[1] - x[0])
    dual = Dual(np.array([-1, 0.2, 0.5, 3]), np.array([[1, 0.5, 0.6, 0], [0, 0.5, 0.4, 1]]), 0.3)
    guesses = np.array([np.interp(z, dual.knots, row) for row in dual.guesses])
    for cost, power in (("squared", 2), ("absolute", 1)):
        priced = dual.price * abs(x[:, None] - z) ** power
        seeing = sum(joint[c] @ (guesses[c] + priced).min(axis=1) for c in (0, 1))
        blind = (joint.T @ guesses + joint.sum(axis=0)[:, None] * priced).min(axis=1).sum()
        for sees_label, expected in ((True, seeing), (False, blind)):
            problem = LineProblem(gl.BinaryGaussian(0.3, 0, 2, 1), "map", cost, sees_label)
            shipped = dual.bound(problem, problem.cells.cut(x[::5]), 0.1)
            assert shipped == pytest.approx(expected - 0.1 * dual.price, abs=2e-5)


@claim("Two laws, transport", HOLDS, "POT, converse", "optimal_mechanism", "Mixture")
@pytest.mark.parametrize(
    ("p", "laws", "power"),
    [
        (0.5, [stats.t(3, -1), stats.t(3, 1)], 2),
        (0.4, [stats.cauchy(-1), stats.cauchy(1, 2)], 2),
        (0.6, [stats.gamma(2), stats.lognorm(1)], 1),
        (0.4, [stats.norm(0, 1.5), TWO_MODES], 2),
    ],
)
def test_two_laws_match_partial_transport_on_a_fine_grid(p, laws, power):
    """For any two laws the limit is a partial optimal transport, heavy tails and several modes included."""
    x, model = 1.5 * np.sinh(np.linspace(-5, 5, 601)), gl.Mixture([p, 1 - p], laws)
    cuts = np.concatenate([[-np.inf], (x[1:] + x[:-1]) / 2, [np.inf]])
    masses = [prior * np.diff(law.cdf(cuts)) for prior, law in zip(model.priors, laws, strict=True)]
    costs = 2 * (abs(x[:, None] - x) / 2) ** power  # each of a pair goes half the way
    for accuracy in np.interp([0.2, 0.6], [0, 1], [model.priors.max(), model.map_accuracy()]):
        budget = np.sum(ot.partial.partial_wasserstein(*masses, costs, m=1 - accuracy) * costs)
        best = gl.optimal_mechanism(model, budget, cost={1: "absolute", 2: "squared"}[power])
        # The histogram's jumps fall inside the reference's cells, which costs it a digit.
        assert best.map_accuracy() == pytest.approx(accuracy, abs=1e-3 if TWO_MODES in laws else 1e-4)


@claim("Two laws, attained", HOLDS, "quadrature, converse", "optimal_mechanism", "LimitMechanism.privatize")
@both_metrics
def test_two_laws_are_matched_within_intervals(metric):
    """Pairing by rank within intervals of equal weighted mass has the stated cost, and is optimal."""
    priors, laws = np.array([0.4, 0.6]), [stats.t(3), TWO_MODES]
    best = gl.optimal_mechanism(gl.Mixture(priors, laws), 0.05, metric=metric)
    assert len(best.intervals) > 1
    assert best.gap < 1e-5
    spent, shares = 0, (np.arange(20_000) + 0.5) / 20_000
    for ends in best.intervals:
        below = np.array([law.cdf(ends) for law in laws])
        masses = below[:, 1] - below[:, 0]
        weighted = masses * (priors if metric == "map" else 1)
        assert weighted[0] == pytest.approx(weighted[1], abs=1e-8)
        x = np.array([law.ppf(below[c, 0] + masses[c] * shares) for c, law in enumerate(laws)])
        z = np.array([best.privatize(x[c], np.full(len(shares), c), guard=False) for c in (0, 1)])
        assert np.quantile(abs(z[0] - z[1]), 0.999) < 1e-4
        spent += priors * masses @ ((z - x) ** 2).mean(axis=1)
    assert spent == pytest.approx(0.05, rel=1e-3)


@claim("More classes, no label", HOLDS, "linear programme, converse", "optimal_mechanism")
@pytest.mark.parametrize(("sees_label", "cost"), [(True, "squared"), (False, "squared"), (False, "absolute")])
def test_grid_matches_a_dense_programme(sees_label, cost):
    """With three classes, with or without the label, a dense programme agrees to its own error."""
    x, model = np.linspace(-4, 7, 70), gl.GaussianMixture([0.3, 0.3, 0.4], [0, 2, 3], [1, 1, 1.2])
    joint = model.priors[:, None] * stats.norm.pdf(x, model.means[:, None], model.sigmas[:, None])
    expected = least_accuracy_on_points(x, joint / joint.sum(), 0.25, sees_label, 1 + (cost == "squared"))
    best = gl.optimal_mechanism(model, 0.25, sees_label=sees_label, cost=cost)
    assert best.map_accuracy() == pytest.approx(expected, abs=1.5e-3)
    assert best.gap < (1e-4 if cost == "squared" else 1e-3)


@claim("The label's worth", HOLDS, "converse, simulation", "optimal_mechanism")
@pytest.mark.parametrize(("sigma", "seeing", "blind"), [(1, 0.85212, 0.85304), (2, 0.80119, 0.81363)])
def test_little_is_lost_without_the_label(sigma, seeing, blind):
    """For means ∓3 and D = 1, the limit is 0.8521 with the label and 0.8530 without it."""
    model = gl.GaussianMixture([0.5, 0.5], [-3, 3], [sigma, 1])
    assert gl.optimal_mechanism(model, 1).map_accuracy() == pytest.approx(seeing, abs=3e-5)
    best = gl.optimal_mechanism(model, 1, sees_label=False)
    assert (best.map_accuracy(), best.gap) == pytest.approx((blind, 0), abs=4e-5)
    rng = np.random.default_rng(0)
    c = rng.integers(2, size=400_000)
    x = rng.normal(6 * c - 3, np.where(c, 1, sigma))
    z = best.privatize(x, rng=1)
    assert reference.mean_is((z - x) ** 2, 1)
    cells = np.digitize(z, np.linspace(-4, 4, 400))
    guesses = np.bincount(cells[::2], 2 * c[::2] - 1, 401) > 0
    assert reference.mean_is(guesses[cells[1::2]] == c[1::2], blind)


def line_cost(overlap, gap, sigma):
    """D(m) for equal priors and MAP accuracy, by quadrature."""

    def squared_gap(u):
        return max(0, gap + sigma * (ndtri(2 * u) + ndtri(2 * (overlap - u)))) ** 2

    return quad(squared_gap, 0, overlap)[0] / 2


@claim("Correlated, bracket", HOLDS, "quadrature, transport on a grid", "optimal_mechanism")
def test_transport_in_the_plane_lies_in_the_bracket():
    """For means 0 and (2, 0) with correlation 0.9, accuracy 0.76 costs between 0.1189 and 0.1200."""
    _, _, difference, cov = PLANE

    def projection(angle):
        u = np.array([np.cos(angle), np.sin(angle)])
        return -line_cost(0.24, u @ difference, np.sqrt(u @ cov @ u))

    def translation(angle):
        b = np.array([np.cos(angle), np.sin(angle)])
        along = line_cost(0.24, b @ difference, (b @ np.linalg.solve(cov, b)) ** -0.5)
        return along + 0.24 / 2 * (difference @ difference - (b @ difference) ** 2)

    lower, upper = (abs(minimize_scalar(f, bounds=(-1, 1)).fun) for f in (projection, translation))
    assert (lower, upper) == pytest.approx((0.1189, 0.1241), abs=1e-4)
    best = gl.optimal_mechanism(PLANE, target=0.76)
    assert lower < best.distortion < 0.1201
    at_lower = gl.optimal_mechanism(PLANE, lower)
    assert at_lower.map_accuracy() - at_lower.gap == pytest.approx(0.76, abs=1e-6)

    scores = np.stack(np.meshgrid(*[np.linspace(-4, 4, 41)] * 2), axis=-1).reshape(-1, 2)
    scores = scores[np.hypot(*scores.T) < 4]
    masses, rows = np.exp(-(scores**2).sum(axis=1) / 2), scores @ np.linalg.cholesky(cov).T
    masses, costs = masses / masses.sum() / 2, ot.dist(rows, rows + difference) / 2
    on_grid = np.sum(ot.partial.partial_wasserstein(masses, masses, costs, m=0.24, numItermax=10**7) * costs)
    assert lower - 5e-4 < on_grid < best.distortion + 1e-3  # the margins are the grid's own error


@claim("Correlated, attained", HOLDS, "sympy, simulation", "optimal_mechanism", "LimitMechanism.privatize")
@both_metrics
@pytest.mark.parametrize("share", [0.03, 0.3, 0.8])
def test_pairing_along_lines_costs_and_leaks_what_is_stated(metric, share):
    """Pairing rows along parallel lines, after a translation, has the stated cost and overlap."""
    # With b = Σa / aᵀΣa, the rest of a row is uncorrelated with t = aᵀx, and so independent of it.
    a, root = sp.Matrix(sp.symbols("a0 a1")), sp.Matrix(2, 2, sp.symbols("r:4"))
    cov = root * root.T
    b = cov * a / (a.T * cov * a)[0]
    assert sp.simplify((sp.eye(2) - b * a.T) * cov * a) == sp.zeros(2, 1)

    model, rng = gl.MultivariateGaussian(0.35, *list(PLANE)[1:]), np.random.default_rng(0)
    budget = share * gl.optimal_mechanism(model, 9, metric=metric).distortion
    best = gl.optimal_mechanism(model, budget, metric=metric)
    c = (rng.random(300_000) > 0.35).astype(int)
    x = rng.multivariate_normal([0, 0], model.cov, len(c)) + np.outer(c, model.mu1)
    z = best.privatize(x, c, rng=1, guard=False)
    assert reference.mean_is(((z - x) ** 2).sum(axis=1), budget)
    # A histogram attacker, scored on the other half of the rows. Its coarse cells cost it up to 0.02.
    axes = z @ np.column_stack([np.linalg.solve(model.cov, model.mu1), [0, 1]])
    first, second = (np.digitize(axis, np.quantile(axis, np.linspace(0, 1, 30))) for axis in axes.T)
    cells, counts = 31 * first + second, np.ones(len(c)) if metric == "map" else 1 / model.priors[c]
    guesses = np.bincount(cells[::2], (counts * (2 * c - 1))[::2], 31 * 31) > 0
    found = np.mean((counts * (guesses[cells] == c))[1::2])
    stated = best.map_accuracy() if metric == "map" else np.exp(best.maximal_leakage())
    assert -0.02 < found / stated - 1 < 0.01


@claim("Correlated, tightness", HOLDS, "closed form, converse", "optimal_mechanism")
@both_metrics
def test_the_bracket_closes_on_an_eigenvector_and_is_narrow_elsewhere(metric):
    """The two bounds meet if the means differ by an eigenvector, and are within 0.01 on random models."""
    rng = np.random.default_rng(0)
    for columns in (2, 5, 20, 200):
        draws, p = rng.normal(size=(columns, columns + 2)), rng.uniform(0.2, 0.8)
        cov, zero = draws @ draws.T / columns, np.zeros(columns)
        variances, axes = np.linalg.eigh(cov)
        sigma, budget = variances[1] ** 0.5, 0.2 * variances[1]
        best = gl.optimal_mechanism(
            gl.MultivariateGaussian(p, zero, 3 * sigma * axes[:, 1], cov), budget, metric=metric
        )
        exact = gl.optimal_mechanism(p, 0, 3 * sigma, sigma, budget, metric=metric)
        assert (measure(best, metric), best.gap) == pytest.approx((measure(exact, metric), 0), abs=1e-6)

        difference = rng.normal(size=columns)
        difference *= 3 / np.sqrt(difference @ np.linalg.solve(cov, difference))
        budgets = np.array([0.02, 0.3]) * p * (1 - p) * (difference @ difference)
        model = gl.MultivariateGaussian(p, zero, difference, cov)
        assert gl.optimal_mechanism(model, budgets, metric=metric).gap.max() < 0.01


@claim("Sibson from an attacker", HOLDS, "brute force, definition", "Evaluation.sibson")
@pytest.mark.parametrize("alpha", [0.3, 1.0001, 2, 20])
def test_any_posterior_bounds_sibson_information_from_below(alpha):
    """Any guessed posterior bounds Sibson information from below, and the true one attains it."""
    rng = np.random.default_rng(0)
    for _ in range(50):
        prior, matrix = reference.random_channel(rng)
        exact = alpha / (alpha - 1) * np.log(np.sum((prior @ matrix**alpha) ** (1 / alpha)))
        true, guessed = prior[:, None] * matrix / (prior @ matrix), rng.dirichlet(np.ones(3), 4).T
        assert Scorecard(prior, true, 1e9 * matrix).sibson(alpha)[0] == pytest.approx(exact, abs=1e-9)
        assert Scorecard(prior, (true + guessed) / 2, 1e9 * matrix).sibson(alpha)[0] <= exact
