"""Which of several weighted Gaussians is largest where, and their Sibson information by quadrature."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from gaussleak.inputs.arrays import FloatArray, IntArray, Real
from gaussleak.numerics import information, normal

# Break points about a crossing, in widths of the near-kink that a large order makes there.
KINK_WIDTHS = np.array([-36.0, -8.0, 0.0, 8.0, 36.0])
# Break points about a mean, in standard deviations; past the last, a density underflows.
REACH = np.array([-40.0, -20.0, -10.0, -4.0, 0.0, 4.0, 10.0, 20.0, 40.0])


@dataclass(frozen=True)
class Gaussians:
    """One-dimensional Gaussian classes with positive priors."""

    priors: FloatArray
    means: FloatArray
    sigmas: FloatArray

    def log_ratio(self, one: Real, other: Real, standard: Real) -> FloatArray:
        """log(density of `one` / density of `other`), `standard` deviations from the mean of `other`."""
        spread, change = self.sigmas[one], self.sigmas[other] - self.sigmas[one]
        step = (self.means[other] - self.means[one] + standard * change) / spread
        return information.log_ratio(self.sigmas[other], spread) - step * (standard + step / 2)

    def crossings(self, one: int, others: IntArray, log_weights: FloatArray) -> FloatArray:
        """The points at which the weighted density of `one` equals that of any of the `others`."""
        spread = self.sigmas[others]
        gap = (self.means[one] - self.means[others]) / spread
        ratio = self.sigmas[one] / spread
        # a·u² + 2b·u + c = 0, for u in standard deviations from the mean of `one`.
        a, b = (ratio - 1) * (ratio + 1), gap * ratio
        level = 2 * (log_weights[one] - log_weights[others] - np.log(ratio))
        pivot = -(b + np.copysign(np.sqrt(gap * gap - a * level), b))
        points = self.means[one] + self.sigmas[one] * np.concatenate([pivot / a, (gap * gap + level) / pivot])
        return points[np.isfinite(points)]

    def envelope(self, log_weights: FloatArray) -> tuple[FloatArray, IntArray]:
        """Sorted break points, and the class whose weighted density is largest between each two.

        The ends lie where every density has underflowed. Classes join one by one, in quadratic time.
        """
        low, high = (self.means + REACH[0] * self.sigmas).min(), (self.means + REACH[-1] * self.sigmas).max()
        edges, leaders = np.array([low, high]), np.zeros(1, dtype=np.intp)
        with information.quietly():
            for new in range(1, len(self.means)):
                cuts = np.union1d(edges, self.crossings(new, np.unique(leaders), log_weights).clip(low, high))
                old = leaders[np.searchsorted(edges, cuts[:-1], side="right") - 1]
                # Off centre, so that a point where two densities only touch is not the one tested.
                inside = (cuts[:-1] + 0.382 * np.diff(cuts) - self.means[old]) / self.sigmas[old]
                wins = self.log_ratio(new, old, inside) > log_weights[old] - log_weights[new]
                best = np.where(wins, new, old)
                changes = np.flatnonzero(np.diff(best, prepend=-1))
                edges, leaders = np.append(cuts[changes], high), best[changes]
        return edges, leaders

    def map_accuracy(self) -> float:
        edges, leaders = self.envelope(np.log(self.priors))
        low, high = ((end - self.means[leaders]) / self.sigmas[leaders] for end in (edges[:-1], edges[1:]))
        return min(1.0, float(self.priors[leaders] @ (ndtr(high) - ndtr(low))))

    def kinks(self, alpha: float) -> FloatArray:
        """Break points at and about the sharp bends of the Sibson integrand of order α."""
        edges, leaders = self.envelope(np.log(self.priors) / alpha)
        at, left, right = edges[1:-1], leaders[:-1], leaders[1:]
        slopes = [(at - self.means[side]) / self.sigmas[side] ** 2 for side in (left, right)]
        with information.quietly():
            width = 1 / (alpha * abs(slopes[0] - slopes[1]))
        sharp = width < np.minimum(self.sigmas[left], self.sigmas[right])
        return (at[sharp, None] + width[sharp, None] * KINK_WIDTHS).ravel()

    def surroundings(self, reach: FloatArray, alpha: float) -> FloatArray:
        """Break points `reach` deviations from each mean, and further where a power α < 1 widens a class."""
        widths = self.sigmas[:, None] / np.sqrt([1, min(alpha, 1)])
        # Snapped to powers of two, so that overlapping classes share their break points.
        grain = 2 ** np.floor(np.log2(2 * widths))[..., None]
        points = np.round((self.means[:, None, None] + widths[..., None] * reach) / grain) * grain
        return np.unique(points.clip(points[:, 0].min(), points[:, 0].max()))

    def sibson(self, alpha: float) -> float:
        """Sibson information in nats, by adaptive quadrature."""
        classes = np.arange(len(self.means))[:, None]
        log_heights = np.log(self.priors / self.sigmas)[:, None]

        def densities(anchor: FloatArray, offset: FloatArray, _: IntArray) -> tuple[FloatArray, FloatArray]:
            standard = (anchor - self.means[:, None] + offset) / self.sigmas[:, None]
            likeliest = np.argmax(log_heights - standard * standard / 2, axis=0)
            own = standard[likeliest, np.arange(len(anchor))]
            log_density = normal.log_pdf(own) - np.log(self.sigmas[likeliest])
            return log_density, self.log_ratio(classes, likeliest, own)

        edges = np.union1d(self.surroundings(REACH, alpha), self.kinks(alpha))
        priors, order = self.priors[:, None], np.array([alpha])
        return float(information.sibson_by_quadrature(densities, priors, order, edges[None])[0])
