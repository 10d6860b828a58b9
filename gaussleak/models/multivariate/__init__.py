"""Two Gaussian classes in many dimensions."""

from gaussleak.models.multivariate.model import MultivariateGaussian, cholesky

__all__ = ["MultivariateGaussian", "cholesky"]
