"""Simple mechanisms to compare with. Each spends a budget of squared error, or gives None if it cannot."""

import numpy as np
import torch
from sklearn.cluster import MiniBatchKMeans
from torch import Tensor

import gaussleak as gl
from datadriven.images.base import Output, Releaser, normal
from datadriven.images.data import Split

MOST_WORDS = 200


def raw(data: Split, budget: float, rng: np.random.Generator) -> Releaser:
    return lambda x, c, rng: Output(image=x)


def noise(data: Split, budget: float, rng: np.random.Generator) -> Releaser:
    """Independent Gaussian noise on every pixel."""
    return lambda x, c, rng: Output(image=x + (budget / x[0].numel()) ** 0.5 * normal(rng, *x.shape))


def replacement(data: Split, budget: float, rng: np.random.Generator) -> Releaser:
    """The mean image in place of a random share of the images."""
    mean, share = data.fit.x.mean(0), budget / data.variance
    return lambda x, c, rng: Output(image=mean.where(torch.tensor(rng.random((len(x), 1, 1)) < share), x))


def gaussian(data: Split, budget: float, rng: np.random.Generator) -> Releaser | None:
    """`optimal_multivariate` on the pixels, for two classes."""
    if data.fit.c.max() > 1:
        return None
    p, mu0, mu1, cov = gl.MultivariateGaussian.fit(data.fit.x.flatten(1).numpy(), data.fit.c.numpy())
    mechanism = gl.optimal_multivariate(p, mu0, mu1, cov, budget)

    def privatize(x: Tensor, c: Tensor, rng: np.random.Generator) -> Output:
        # If the pixels' grid gives the shift away, the audit is there to show it.
        z = mechanism.privatize(x.flatten(1).numpy(), c.numpy(), rng=rng, allow_discrete=True)
        return Output(image=torch.from_numpy(z).float().view_as(x))

    return privatize


def codebook(data: Split, budget: float, rng: np.random.Generator) -> Releaser | None:
    """`optimal_channel` between the centres of clusters, if the budget covers the cost of clustering."""
    x, c = data.fit.x.flatten(1).numpy(), data.fit.c.numpy()
    count = int(np.clip(len(x) // 10, 2, MOST_WORDS))
    clusters = MiniBatchKMeans(count, random_state=int(rng.integers(2**31))).fit(x)
    words = torch.from_numpy(clusters.cluster_centers_)
    left = budget + clusters.score(data.spare.x.flatten(1).numpy()) / len(data.spare.x)
    if left <= 0:
        return None
    joint = np.full((c.max() + 1, count), 0.01)
    np.add.at(joint, (c, clusters.labels_), 1)
    cost = torch.cdist(words.double(), words.double()).square().fill_diagonal_(0).numpy()
    channel = gl.optimal_channel(joint / joint.sum(), cost, left, tolerance=1e-4)

    def privatize(x: Tensor, c: Tensor, rng: np.random.Generator) -> Output:
        cells = clusters.predict(x.flatten(1).numpy())
        return Output(image=words[channel.privatize(cells, c.numpy(), rng=rng)].view_as(x))

    return privatize


BASELINES = {
    "noise": noise,
    "mean image": replacement,
    "optimal_multivariate": gaussian,
    "optimal_channel": codebook,
}
