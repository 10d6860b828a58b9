"""One interface to the two generations of laws in scipy.stats."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np

from gaussleak.inputs.arrays import FloatArray, Real

NEW_NAMES = {"sf": "ccdf", "ppf": "icdf", "isf": "iccdf"}
# A tail with less probability than this is left out.
NEGLIGIBLE = 1e-14
# The squares of values further out would overflow.
FARTHEST = 1e150
MOST_ATOMS = 2**21
MOST_UNLISTED = 1e-6
# Distances from the median at which a law is cut into cells, on a scale that turns logarithmic.
STEPS = np.concatenate([np.arange(0, 2, 0.25), np.arange(2, 30, 0.5), np.arange(30, 230, 2)])


class ScipyLaw:
    """A law of one number. `name` is what error messages call it."""

    def __init__(self, law: Any, name: str) -> None:
        from scipy import stats

        if type(law) is stats.Normal:  # SciPy's own copy or pickle of it comes back as the standard normal
            law = stats.norm(law.mu, law.sigma)
        self.law, self.name, self.new_style = law, name, hasattr(law, "icdf")
        try:
            self.support = np.array(law.support(), dtype=float)
            self.quartiles: Real = (
                self("ppf", np.array([0.25, 0.5, 0.75])) if self.support.ndim == 1 else np.nan
            )
        except (AttributeError, TypeError):
            raise ValueError(
                f"{name} must be a law from scipy.stats with its parameters filled in, such as stats.t(3) or "
                f"stats.Normal(mu=1, sigma=2), got {type(law).__name__}"
            ) from None
        if not np.isfinite(self.quartiles).all():
            raise ValueError(f"{name} must have a single, valid value of each parameter")
        # New-style laws all have both functions, and a discrete one has an infinite density at its atoms.
        median = np.ravel(self.quartiles)[1]
        may_have_atoms = hasattr(law, "pmf") and (not self.new_style or self("pdf", median) == np.inf)
        self.discrete = bool(may_have_atoms and self("pmf", median) > 0)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "StandardNormal(mu=" in repr(self.law):
            raise ValueError(
                f"SciPy lost the parameters of a stats.Normal within {self.name} when it was copied or "
                "pickled; build the model again where it is used"
            )

    def __call__(self, function: str, x: Any) -> FloatArray:
        """The law's `function`, by its older name. SciPy warns of what overflows far out in the tails."""
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            name = NEW_NAMES.get(function, function) if self.new_style else function
            return np.asarray(getattr(self.law, name)(x), dtype=float)

    def draw(self, n: int, rng: np.random.Generator) -> FloatArray:
        return self.law.sample(n, rng=rng) if self.new_style else self.law.rvs(size=n, random_state=rng)

    def density(self, x: FloatArray) -> FloatArray:
        """The density, with 0 at a pole, where it overflows, and for a discrete law."""
        if self.discrete:
            return np.zeros_like(x)
        heights = self("pdf", x)
        return np.where((heights > 0) & (heights < np.inf), heights, 0)

    def cdf(self, x: FloatArray) -> FloatArray:
        below = self("cdf", x)
        return np.where(np.isnan(below), x > self.quartiles[1], np.clip(below, 0, 1))

    @np.errstate(over="ignore", invalid="ignore")
    def landmarks(self, checked: bool) -> FloatArray:
        """Points that span a continuous law. They thin out in the tails, and crowd towards a finite end."""
        low, median, high = self.quartiles
        ends, finite = self.support[:, None], np.isfinite(self.support)[:, None]
        spreads = np.array([[low - median], [high - median]])
        distances = np.where(
            finite,
            (np.where(finite, ends, 0) - median) * np.exp(-2 * STEPS),
            spreads * np.sinh(1.5 * STEPS) * 2,
        )
        points = np.clip(np.where(finite, ends - distances, median + distances), -FARTHEST, FARTHEST)
        matters = self.density(points) * abs(distances) > NEGLIGIBLE
        counts = len(STEPS) + 1 - matters[:, ::-1].argmax(axis=1)
        if checked:  # a narrow mode may lie beyond the last point that showed any density
            if self.cdf(np.array([-FARTHEST, FARTHEST])) @ [-1, 1] < 1 - MOST_UNLISTED:
                raise ValueError(f"{self.name} must have nearly all of its probability within ±{FARTHEST:g}")
            last = points[[0, 1], np.minimum(counts, len(STEPS)) - 1]
            counts[abs(self.cdf(last) - [0, 1]) > 1e-10] = len(STEPS)
        return np.concatenate([points[0, : counts[0]], points[1, : counts[1]], ends[finite]])

    @cached_property
    def atoms(self) -> tuple[FloatArray, FloatArray]:
        """The values of positive probability, and their probabilities."""
        if not self.discrete:
            return np.empty(0), np.empty(0)
        if (listed := getattr(getattr(self.law, "dist", self.law), "pk", None)) is not None:
            return self("ppf", np.cumsum(listed) - listed / 2)[listed > 0], listed[listed > 0]
        reach, total = 16, 0.0
        while reach < MOST_ATOMS:
            values = self.quartiles[1] + np.arange(-reach, reach + 1)
            masses = np.nan_to_num(self("pmf", values))
            gained, total, reach = masses.sum() - total, masses.sum(), 2 * reach
            if gained < NEGLIGIBLE and total > 1 - MOST_UNLISTED:
                break
        if total <= 1 - MOST_UNLISTED:
            raise ValueError(
                f"{self.name} must have all but {MOST_UNLISTED:g} of its probability on {MOST_ATOMS:,} "
                "neighbouring values; describe it by a continuous law"
            )
        kept = masses > NEGLIGIBLE / MOST_ATOMS
        return values[kept], masses[kept] / total
