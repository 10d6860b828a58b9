"""Values worked out from the definitions, with mpmath alone."""

import mpmath


def sibson_of_gaussians(priors, means, sigmas, alpha, cuts, digits=30):
    """The defining integral, split at the given points."""
    with mpmath.workdps(digits):
        alpha = mpmath.mpf(alpha)
        priors = [mpmath.mpf(prior) / mpmath.fsum(priors) for prior in priors]

        def integrand(z):
            densities = [mpmath.npdf(z, mean, sigma) for mean, sigma in zip(means, sigmas, strict=True)]
            if alpha == 1:
                mixture = mpmath.fdot(priors, densities)
                return mpmath.fdot(priors, [f * mpmath.log(f / mixture) for f in densities])
            return mpmath.fdot(priors, [f**alpha for f in densities]) ** (1 / alpha)

        total = mpmath.quad(integrand, cuts)
        return total if alpha == 1 else alpha / (alpha - 1) * mpmath.log(total)


def sibson_of_channel(prior, matrix, alpha):
    with mpmath.workdps(60):
        alpha = mpmath.mpf(alpha) + (mpmath.mpf("1e-25") if alpha == 1 else 0)
        prior = [mpmath.mpf(value) / mpmath.fsum(prior) for value in prior]
        rows = [[mpmath.mpf(value) / mpmath.fsum(row) for value in row] for row in matrix]
        norms = [
            mpmath.fdot(prior, [w**alpha for w in column]) ** (1 / alpha)
            for column in zip(*rows, strict=True)
        ]
        return float(alpha / (alpha - 1) * mpmath.log(mpmath.fsum(norms)))
