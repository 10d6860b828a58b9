"""The measures of a 2000 × 2000 channel against the faster of libqif and dit."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import qif
from dit.other.sibson_mutual_information import sibson_mutual_information_pmf
from qif.measure import bayes_vuln, d_privacy, g_vuln, shannon

import gaussleak as gl
from benchmarks.timing import Race, Reading, best_time, duration

SIZE = 2000


def run(data: Path | None) -> Iterator[Race | Reading]:
    rng = np.random.default_rng(0)
    prior, matrix = rng.dirichlet(np.ones(SIZE)), rng.dirichlet(np.ones(SIZE), SIZE)
    channel, joint = gl.Channel(prior, matrix), prior[:, None] * matrix
    gain = rng.random((100, SIZE))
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
        "g-leakage, 100 actions": (
            partial(channel.g_leakage, gain),
            {"qif": lambda: math.log(g_vuln.mult_leakage(gain, prior, matrix))},
        ),
        "Arimoto, α = ∞": (
            partial(channel.arimoto, math.inf, base=2),
            {"qif": partial(bayes_vuln.min_entropy_leakage, prior, matrix)},
        ),
    }
    for alpha in (0.5, 2, 3.7, 7.5, 20):
        jobs[f"Sibson, α = {alpha}"] = partial(channel.sibson, alpha, base=2), {"dit": partial(dit, alpha)}
    for job, (ours, peers) in jobs.items():
        assert all(math.isclose(ours(), call(), rel_tol=1e-9) for call in peers.values())
        theirs, peer = min((best_time(call), name) for name, call in peers.items())
        yield Race(f"`Channel`, 2000 × 2000, {job}", best_time(ours), peer, theirs, 2)

    # libqif compares every two rows, so it gets fewer.
    few = gl.Channel(np.full(200, 1 / 200), matrix[:200])
    epsilon = partial(d_privacy.smallest_epsilon, matrix[:200], qif.metric.discrete(qif.uint))
    assert math.isclose(few.local_dp_epsilon(), epsilon())
    yield Race(
        "`Channel`, 200 × 2000, local DP", best_time(few.local_dp_epsilon), "qif", best_time(epsilon), 2
    )

    posteriors = rng.dirichlet(np.ones(10), 10**6)
    for job, call in {
        "`Channel`, 2000 × 2000, construction (checks and a copy)": partial(gl.Channel, prior, matrix),
        "`Channel`, 200 × 2000, maximal α-leakage": partial(few.maximal_alpha_leakage, 2),
        "`Channel`, 2000 × 2000, maximal α-leakage": partial(channel.maximal_alpha_leakage, 2),
        "`estimate_sibson`, 1,000 rows of 10 classes": partial(gl.estimate_sibson, posteriors[:1000], 20),
        "`estimate_sibson`, 1,000,000 rows of 10 classes": partial(gl.estimate_sibson, posteriors, 20),
    }.items():
        yield Reading(job, duration(best_time(call)))
