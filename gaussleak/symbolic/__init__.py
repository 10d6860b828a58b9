"""The two-class Gaussian model as sympy expressions, derived from the definitions.

Differentiate them, substitute into them, print them with `sympy.latex`, or compare your own formula with
them through `proves` and `counterexample`. Nothing here imports the rest of gaussleak, so the two halves
check each other. Equation numbers are those of Xiao and Khisti; information is in nats.
"""

from .measures import (
    crossing,
    density,
    map_accuracy,
    maximal_leakage,
    mutual_information,
    sibson,
    sibson_max_approximation,
)
from .optima import (
    cheapest_split,
    distortion,
    largest_shift,
    limit_distortion,
    noisy_separation,
    optimal_affine,
    optimal_noisy_affine,
    separation,
)
from .proving import proves
from .refuting import Counterexample, counterexample
from .symbols import D, Delta, Q, alpha, beta, beta0, beta1, d, gamma, m, mu0, mu1, p, sigma, z

__all__ = [
    "Counterexample",
    "D",
    "Delta",
    "Q",
    "alpha",
    "beta",
    "beta0",
    "beta1",
    "cheapest_split",
    "counterexample",
    "crossing",
    "d",
    "density",
    "distortion",
    "gamma",
    "largest_shift",
    "limit_distortion",
    "m",
    "map_accuracy",
    "maximal_leakage",
    "mu0",
    "mu1",
    "mutual_information",
    "noisy_separation",
    "optimal_affine",
    "optimal_noisy_affine",
    "p",
    "proves",
    "separation",
    "sibson",
    "sibson_max_approximation",
    "sigma",
    "z",
]
