"""A grid for a Gaussian mixture, and the exact masses and squared errors of its cells."""

import math

import numpy as np
from scipy.special import ndtr

from gaussleak.inputs.arrays import FloatArray
from gaussleak.models.mixture import GaussianMixture
from gaussleak.numerics.normal import pdf

# This share of the grid is spread evenly between the means, where the classes are sent to meet.
EVEN_SHARE = 0.25


def make_grid(model: GaussianMixture, points: int) -> FloatArray:
    """Points that share out evenly among the classes, each with the density f^(1/3) that rounds it best."""
    means, widths = model.means[model.priors > 0, None], math.sqrt(3) * model.sigmas[model.priors > 0, None]
    knots = np.unique(means + widths * np.linspace(-5, 5, 201))
    share = (1 - EVEN_SHARE) * ndtr((knots - means) / widths).mean(axis=0)
    share += np.interp(knots, [(means - widths / 2).min(), (means + widths / 2).max()], [0, EVEN_SHARE])
    return np.unique(np.interp((np.arange(points) + 0.5) / points, share, knots))


def cell_edges(grid: FloatArray) -> FloatArray:
    return (grid[:-1] + grid[1:]) / 2


def cell_moments(model: GaussianMixture, grid: FloatArray) -> tuple[FloatArray, FloatArray]:
    """P(cell | c), and E[(X - z)² | c, cell] for each grid point z."""
    means, sigmas = model.means[:, None], model.sigmas[:, None]
    # No mass is left beyond 40 standard deviations.
    edges = np.clip(
        (np.pad(cell_edges(grid), 1, constant_values=(-math.inf, math.inf)) - means) / sigmas, -40, 40
    )
    mass = np.where(edges[:, :-1] > 0, -np.diff(ndtr(-edges)), np.diff(ndtr(edges)))
    mass[mass < 1e-200] = 0
    first, second = (-np.diff(edges**power * pdf(edges)) / np.where(mass, mass, 1) for power in (0, 1))
    offsets = np.where(mass, means - grid + sigmas * first, 0)  # of each cell's mean from its point
    variances = np.where(mass, sigmas**2 * np.maximum(1 + second - first**2, 0), 0)
    return mass, variances[:, :, None] + (offsets[:, :, None] + (grid[:, None] - grid)) ** 2
