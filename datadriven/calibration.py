"""After training: bringing the distortion within the budget."""

from collections.abc import Callable

from scipy.optimize import brentq

# The root is sought a little under the budget, so that rounding cannot leave it above.
MARGIN = 1e-5


def calibrate(distortion: Callable[[float], float], budget: float, low: float, high: float) -> float:
    """The largest setting from `low` to `high` whose rising `distortion` fits the budget, or else `low`."""

    def excess(setting: float) -> float:
        return distortion(setting) / budget - 1 + MARGIN

    if excess(high) <= 0:
        return high
    if excess(low) >= 0:
        return low
    return brentq(excess, low, high, rtol=MARGIN / 100, xtol=1e-30, disp=False)
