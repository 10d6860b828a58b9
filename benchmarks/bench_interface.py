"""Time and peak memory of the analytic interface, on small, large and ten times larger inputs."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import gaussleak as gl
from benchmarks.timing import Reading, duration

Job = Callable[[], object]
MODEL = gl.BinaryGaussian(0.37, -1.2, 2.9, 1.4)


def models(count: int) -> gl.BinaryGaussian:
    rng = np.random.default_rng(count)
    return gl.BinaryGaussian(rng.uniform(0.02, 0.98, count), 0, rng.lognormal(0.5, 1, count), 1)


def mixture(classes: int) -> gl.GaussianMixture:
    rng = np.random.default_rng(classes)
    return gl.GaussianMixture(
        rng.dirichlet(np.full(classes, 5)), rng.normal(0, 3, classes), rng.uniform(0.4, 2, classes)
    )


def channel(entries: int) -> gl.Channel:
    rng, side = np.random.default_rng(entries), round(entries**0.5)
    return gl.Channel(rng.dirichlet(np.ones(side)), rng.dirichlet(np.ones(side), side))


def columns(count: int) -> gl.MultivariateGaussian:
    rng = np.random.default_rng(count)
    factors = rng.normal(size=(count, 5))
    cov = factors @ factors.T + np.diag(rng.uniform(0.5, 2, count))
    return gl.MultivariateGaussian(0.4, np.zeros(count), rng.normal(0, 3 / count**0.5, count), cov)


def cloud(symbols: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Symbols at random points in five dimensions, with squared distance as the cost."""
    rng = np.random.default_rng(symbols)
    points = rng.normal(size=(symbols, 5))
    joint = np.exp(rng.normal(0, 0.5, (classes, 5)) @ points.T)
    return joint / joint.sum(), ((points[:, None] - points) ** 2).sum(axis=2)


def all_measures(law: gl.BinaryGaussian | gl.GaussianMixture | gl.Channel | gl.LimitMechanism) -> Job:
    return lambda: (law.map_accuracy(), law.maximal_leakage(), law.mutual_information(), law.sibson(7.5))


def privatizing(optimiser: Callable, model: gl.BinaryGaussian | gl.MultivariateGaussian, rows: int) -> Job:
    return partial(optimiser(model, 0.8).privatize, *model.sample(rows, rng=0))


FEW, SOME, MANY = (1, 500, 5000), (1, 5000, 50_000), (1000, 200_000, 2_000_000)
MUTUAL = {"metric": "mutual_information"}
# Each job has three sizes, and a function from a size to the call that is timed.
JOBS: dict[str, tuple[tuple[int, ...], Callable[[int], Job]]] = {
    "Four measures, {:,} binary models": (SOME, lambda n: all_measures(models(n))),
    "Four measures, mixture of {:,} classes": ((3, 30, 300), lambda n: all_measures(mixture(n))),
    "Four measures, channel of {:,} entries": ((9, 10**6, 10**7), lambda n: all_measures(channel(n))),
    "Four measures, {:,} limit mechanisms": (
        FEW,
        lambda n: all_measures(gl.optimal_mechanism(models(n), 0.1)),
    ),
    "sibson_precise, {:,} digits": ((10, 30, 300), lambda n: partial(MODEL.sibson_precise, 7.5, n)),
    "sibson_precise of three classes, {:,} digits": (
        (3, 5, 50),
        lambda n: partial(mixture(3).sibson_precise, 7.5, n),
    ),
    "optimal_noisy_affine, {:,} budgets": (MANY, lambda n: partial(gl.optimal_noisy_affine, models(n), 0.1)),
    "optimal_affine, {:,} targets in nats": (
        FEW,
        lambda n: partial(gl.optimal_affine, models(n), target=0.05, **MUTUAL),
    ),
    "optimal_mechanism, {:,} budgets": (SOME, lambda n: partial(gl.optimal_mechanism, models(n), 0.1)),
    "optimal_multivariate, {:,} columns": (
        (3, 200, 2000),
        lambda n: partial(gl.optimal_multivariate, columns(n), 0.3),
    ),
    "optimal_multivariate, target, {:,} columns": (
        (3, 200, 2000),
        lambda n: partial(gl.optimal_multivariate, columns(n), target=0.7),
    ),
    "optimal_channel, {:,} classes, 300 symbols": (
        (2, 3, 30),
        lambda n: partial(gl.optimal_channel, *cloud(300, n), 0.3),
    ),
    "optimal_channel, no label, {:,} symbols": (
        (10, 150, 1500),
        lambda n: partial(gl.optimal_channel, *cloud(n, 4), 0.3, sees_label=False),
    ),
    "optimal_channel, mutual information, {:,} symbols": (
        (10, 30, 300),
        lambda n: partial(gl.optimal_channel, *cloud(n, 4), 0.3, **MUTUAL),
    ),
    "optimal_mixture, {:,} classes": ((2, 3, 30), lambda n: partial(gl.optimal_mixture, mixture(n), 0.5)),
    "BinaryGaussian.fit, {:,} rows": (
        MANY,
        lambda n: partial(gl.BinaryGaussian.fit, *MODEL.sample(n, rng=0)),
    ),
    "MultivariateGaussian.fit, {:,} rows of 100": (
        (50, 10_000, 100_000),
        lambda n: partial(gl.MultivariateGaussian.fit, *columns(100).sample(n, rng=0)),
    ),
    "Affine privatize, {:,} rows": (MANY, partial(privatizing, gl.optimal_noisy_affine, MODEL)),
    "Limit privatize, {:,} rows": (MANY, partial(privatizing, gl.optimal_mechanism, MODEL)),
    "Multivariate privatize, 1,000 rows of {:,}": (
        (3, 200, 2000),
        lambda n: privatizing(gl.optimal_multivariate, columns(n), 1000),
    ),
    "evaluate, {:,} draws": (MANY, lambda n: partial(gl.evaluate, lambda x, c: np.sin(x), MODEL, n=n, rng=0)),
}


def cost(job: Job) -> str:
    """One call's wall time, and in a second call the peak of what Python and NumPy allocate."""
    start = time.perf_counter()
    job()
    seconds = time.perf_counter() - start
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{duration(seconds)}, {peak / 1e6:,.0f} MB"


def run(data: Path | None) -> Iterator[Reading]:
    for name, (sizes, job_of) in JOBS.items():
        job_of(sizes[0])()  # loads the libraries
        yield Reading(
            name.replace("{:,}", " / ".join(f"{size:,}" for size in sizes)),
            " / ".join(cost(job_of(size)) for size in sizes),
        )
