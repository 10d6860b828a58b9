"""Numerical references, computed from the definitions. Nothing here calls gaussleak."""

import math
from itertools import pairwise

import mpmath
import numpy as np
import sympy as sp
from scipy import integrate, optimize, sparse
from scipy.special import expit, logsumexp, ndtr, ndtri, softmax

# The model of Table I: p, mu0, mu1, sigma.
TABLE_MODEL = (0.5, -3.0, 3.0, 1.0)


def exact(expression, **values):
    """A sympy expression in 50-digit arithmetic, at arrays of values named after its symbols."""
    symbols = sorted(expression.free_symbols, key=str)
    function = sp.lambdify(symbols, expression, "mpmath", docstring_limit=0)
    with mpmath.workdps(50):
        rounded = np.vectorize(lambda *numbers: float(function(*(mpmath.mpf(float(x)) for x in numbers))))
        return rounded(*(values[symbol.name] for symbol in symbols))


def decades(rng, low, high, size):
    return 10 ** rng.uniform(low, high, size)


def problems(size=200):
    """Priors from 1e-4 to 1 - 1e-4, scales over 12 decades, gaps over 4, and budgets over 5.

    About a fifth of the budgets are more than full privacy needs.
    """
    rng = np.random.default_rng(0)
    p, sigma = expit(rng.uniform(-9, 9, size) * rng.random(size)), decades(rng, -6, 6, size)
    gap = sigma * decades(rng, -2, 2, size)
    return {"p": p, "Delta": gap, "sigma": sigma, "D": p * (1 - p) * gap**2 * decades(rng, -4, 1, size)}


def arguments(problem):
    """A problem as the optimisers take it: p, mu0, mu1, sigma, D."""
    return problem["p"], -problem["Delta"] / 2, problem["Delta"] / 2, problem["sigma"], problem["D"]


def log_densities(z, d):
    """log f0(z) and log f1(z) for the classes N(0, 1) and N(d, 1)."""
    return -0.5 * np.array([z, z - d]) ** 2 - 0.5 * math.log(2 * math.pi)


def integral(function, d, *kinks):
    """∫ function(z) dz over all that N(0, 1) and N(d, 1) reach, to about 1e-12."""
    edges = np.unique(np.clip([-12, 0, d, d + 12, *kinks], -12, d + 12))
    return sum(integrate.quad(function, a, b, epsabs=1e-13, epsrel=1e-13)[0] for a, b in pairwise(edges))


def _sibson_edges(p, d, alpha):
    """The integrand bends sharply within a few 1/(αd) of where the weighted densities cross."""
    bend = d / 2 + math.log(p / (1 - p)) / (alpha * d)
    return [bend + k / (alpha * d) for k in (-40, -6, 0, 6, 40)]


def sibson(p, d, alpha):
    """Equation (35) by adaptive quadrature."""

    def integrand(z):
        return math.exp(np.logaddexp(*(np.log([p, 1 - p]) + alpha * log_densities(z, d))) / alpha)

    return alpha / (alpha - 1) * math.log(integral(integrand, d, *_sibson_edges(p, d, alpha)))


def sibson_in_mpmath(p, d, alpha):
    """Equation (35) in 30-digit arithmetic, for values too small for `sibson`."""
    edges = np.unique(np.clip([-13, -4, 0, d, d + 4, d + 13, *_sibson_edges(p, d, alpha)], -13, d + 13))
    with mpmath.workdps(30):
        p, d, alpha = map(mpmath.mpf, (p, d, alpha))

        def integrand(z):
            return mpmath.exp(-z * z / 2) * (p + (1 - p) * mpmath.exp(alpha * d * (z - d / 2))) ** (1 / alpha)

        total = mpmath.quad(integrand, edges.tolist(), method="gauss-legendre") / mpmath.sqrt(2 * mpmath.pi)
        return alpha / (alpha - 1) * mpmath.log(total)


def larger_mass(weight0, weight1, d):
    """∫ max(weight0·f0, weight1·f1) dz by adaptive quadrature."""
    crossing = d / 2 + math.log(weight0 / weight1) / d
    return integral(lambda z: max(np.exp(log_densities(z, d)) * [weight0, weight1]), d, crossing)


def log_posterior(z, p, d):
    """log P(c|z), with the class on the first axis."""
    joint = (log_densities(z, d).T + np.log([p, 1 - p])).T
    return joint - logsumexp(joint, axis=0)


def draw(p, mu0, mu1, sigma, n=200_000, seed=0):
    """n pairs (x, c) from the model (8)-(9)."""
    rng = np.random.default_rng(seed)
    c = rng.choice(2, n, p=[p, 1 - p])
    return rng.normal(np.array([mu0, mu1])[c], sigma), c


def mean_is(values, expected):
    """Whether the sample mean is within four standard errors of `expected`."""
    return abs(np.mean(values) - expected) <= 4 * np.std(values) / math.sqrt(len(values))


def random_channel(rng, classes=3, outputs=4):
    """A prior, and a matrix whose rows are laws."""
    return rng.dirichlet(np.full(classes, 2.0)), rng.dirichlet(np.ones(outputs), classes)


def least_distortion(p, gap, weights, overlap):
    """The lower bound on distortion that holds for every mechanism, for σ = 1, before any quantile pairing.

    It is 2k ∬ max(0, m - w0·P(X > s | C=0) - w1·P(X < t | C=1)) over s < t. The integral over t is in
    closed form, up to the t at which the integrand reaches 0.
    """
    w0, w1 = weights
    k = 1 / (w0 / p + w1 / (1 - p))

    def room(s):
        return overlap - w0 * ndtr(-s)

    def over_t(s):
        top = gap + ndtri(room(s) / w1)
        return room(s) * (top - s) - w1 * (_ramp(top - gap) - _ramp(s - gap))

    def slack(s):
        return room(s) - w1 * ndtr(s - gap)

    crossing = gap / 2 + math.log(w0 / w1) / gap
    ends = [optimize.brentq(slack, crossing, end, xtol=1e-14) for end in (-40, gap + 40)]
    return 2 * k * integrate.quad(over_t, *ends, epsabs=0, epsrel=1e-9)[0]


def _ramp(x):
    """The integral of Φ from -∞ to x."""
    return x * ndtr(x) + math.exp(-x * x / 2) / math.sqrt(2 * math.pi)


def largest_overlap(p, gap, weights, budget, step=0.25):
    """The largest Σ_z min_c w_c P(z|c) of any mechanism on a grid, for σ = 1, by linear programming.

    The unknowns are P(x, z | c) for each class, then the overlap at each z.
    """
    x, z = (np.arange(-4.5, gap + 4.6, spacing) for spacing in (step, step / 2))
    laws = softmax(log_densities(x, gap), axis=1)
    over_z, over_x = (
        sparse.kron(sparse.eye(len(x)), np.ones(len(z))),
        sparse.kron(np.ones(len(x)), sparse.eye(len(z))),
    )
    cost = np.subtract.outer(x, z).reshape(1, -1) ** 2
    limits = [
        [-weights[0] * over_x, None, sparse.eye(len(z))],
        [None, -weights[1] * over_x, sparse.eye(len(z))],
        [p * cost, (1 - p) * cost, None],
    ]
    result = optimize.linprog(
        np.r_[np.zeros(2 * cost.size), -np.ones(len(z))],
        A_ub=sparse.bmat(limits),
        b_ub=np.r_[np.zeros(2 * len(z)), budget],
        A_eq=sparse.block_diag([over_z, over_z, np.empty((0, len(z)))]),
        b_eq=laws.ravel(),
    )
    return -result.fun
