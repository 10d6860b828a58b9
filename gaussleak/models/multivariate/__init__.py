"""Two Gaussian classes in many dimensions."""

from gaussleak.models.multivariate.covariance import cholesky
from gaussleak.models.multivariate.model import MultivariateGaussian

__all__ = ["MultivariateGaussian", "cholesky"]
