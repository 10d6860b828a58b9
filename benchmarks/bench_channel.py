"""The measures of a 2000 × 2000 channel against the faster of libqif and dit."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from dit.other.sibson_mutual_information import sibson_mutual_information_pmf
from qif.measure import bayes_vuln, shannon

import gaussleak as gl
from benchmarks.timing import Race, Reading, best_time, duration

SIZE = 2000


def run(data: Path | None) -> Iterator[Race | Reading]:
    rng = np.random.default_rng(0)
    prior, matrix = rng.dirichlet(np.ones(SIZE)), rng.dirichlet(np.ones(SIZE), SIZE)
    channel, joint = gl.Channel(prior, matrix), prior[:, None] * matrix
    dit = partial(sibson_mutual_information_pmf, joint)
    jobs = {
        "MAP accuracy": (channel.map_accuracy, {"qif": partial(bayes_vuln.posterior, prior, matrix)}),
        "maximal leakage": (
            partial(channel.maximal_leakage, base=2),
            {"qif": lambda: math.log2(bayes_vuln.mult_capacity(matrix)), "dit": partial(dit, math.inf)},
        ),
        "mutual information": (
            partial(channel.mutual_information, base=2),
            {"qif": partial(shannon.add_leakage, prior, matrix), "dit": partial(dit, 1)},
        ),
        "Arimoto, α = ∞": (
            partial(channel.arimoto, math.inf, base=2),
            {"qif": partial(bayes_vuln.min_entropy_leakage, prior, matrix)},
        ),
    }
    for alpha in (0.5, 2, 3.7, 20):
        jobs[f"Sibson, α = {alpha}"] = partial(channel.sibson, alpha, base=2), {"dit": partial(dit, alpha)}
    for job, (ours, peers) in jobs.items():
        assert all(math.isclose(ours(), call(), rel_tol=1e-9) for call in peers.values())
        theirs, peer = min((best_time(call), name) for name, call in peers.items())
        yield Race(f"`Channel`, 2000 × 2000, {job}", best_time(ours), peer, theirs, 2)
    yield Reading(
        "`Channel`, 2000 × 2000, construction (checks and a copy)",
        duration(best_time(partial(gl.Channel, prior, matrix))),
    )
