"""Classes on the line that follow any laws from scipy.stats."""

from gaussleak.models.laws.mixture import Mixture, as_mixture

__all__ = ["Mixture", "as_mixture"]
