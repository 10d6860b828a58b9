"""Balanced groups and their decoded rows. A long table is cut into parts, which joblib runs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.releasing.apportionment import Apportionment
from gaussleak.releasing.bisection import bisect
from gaussleak.releasing.decoder import Decoder
from gaussleak.releasing.exchange import Allowance, exchange
from gaussleak.releasing.variables import row_hashes

# A part has at most this many rows, and coordinates in all.
PART_ROWS, PART_COORDINATES = 64_000, 2**25
BISECTION_ROUNDS = 6
# Each round has this many steps of exchange for each member of a group. Long tables get fewer rounds.
STEPS_PER_MEMBER, MOST_STEPS = 1.9, 100
FEWEST_ROUNDS, MOST_ROUNDS, ROUND_ROWS = 2, 8, 2_000_000
# People are drawn this share of the way from a group's centre to the centre of its decoded rows.
PULL = 0.5
# The decoder's noise rises, up to this factor, until it gives this share of the table's number of different
# rows.
MOST_NOISE, LEAST_VARIETY = 12.0, 0.55


def group_and_decode(
    decoder: Decoder,
    joint: IntArray,
    strata: IntArray,
    plan: Apportionment,
    allowances: list[Allowance],
    advance: Callable[[int], object],
    rng: np.random.Generator,
) -> tuple[IntArray, FloatArray]:
    """Each row's group, and a decoded row for each place in that group.

    The groups start with the planned counts of each `joint` class, and keep them unless there are
    `allowances`.
    """
    count = len(joint)
    counts = plan.counts[np.lexsort((rng.random(len(plan.counts)), plan.strata))]
    most = min(PART_ROWS, PART_COORDINATES // decoder.variables.width)
    wanted = -(-count // most)
    sizes = counts.sum(axis=1)
    parts = np.unique((sizes.cumsum() - sizes) * wanted // count, return_inverse=True)[1]
    # A cell holds the groups that share a part and a stratum.
    firsts = np.flatnonzero(np.diff(parts + plan.strata, prepend=-1))
    cell_counts = np.add.reduceat(counts, firsts)
    cells = bisect(decoder.points, joint, cell_counts, (strata, plan.strata[firsts]), BISECTION_ROUNDS, rng)
    members = _split(parts[firsts][cells])
    rounds = int(np.clip(ROUND_ROWS // count, FEWEST_ROUNDS, MOST_ROUNDS))

    def jobs() -> Iterator[tuple]:
        for rows, groups, stream in zip(members, _split(parts), rng.spawn(len(members)), strict=True):
            own = replace(decoder, real=_take(decoder.real, rows), stand_ins=_take(decoder.stand_ins, rows))
            spare = [replace(a, codes=a.codes[rows], limit=a.limit * len(rows) / count) for a in allowances]
            layout = counts[groups], (strata[rows], plan.strata[groups])
            yield delayed(_part)(own, joint[rows], *layout, spare, rounds, stream)

    groups, drawn, offset = np.empty(count, dtype=np.intp), np.empty_like(decoder.real), 0
    with threadpool_limits(1 if len(members) > 1 else None):
        results = Parallel(n_jobs=-1, prefer="threads", return_as="generator", batch_size=1)(jobs())
        for (own_groups, own_drawn), rows in zip(results, members, strict=True):
            groups[rows], drawn[rows] = offset + own_groups, own_drawn
            offset += own_groups.max() + 1
            advance(len(rows))
    return groups, drawn


def _part(
    decoder: Decoder,
    joint: IntArray,
    counts: IntArray,
    strata: tuple[IntArray, IntArray],
    spare: list[Allowance],
    rounds: int,
    rng: np.random.Generator,
) -> tuple[IntArray, FloatArray]:
    """The limits in `spare` are on top of what the planned counts give away."""
    points, count = decoder.points, len(counts)
    groups = bisect(points, joint, counts, strata, BISECTION_ROUNDS, rng)
    allowances = [replace(a, limit=a.limit + (a.counts(groups) * a.worth).max(axis=1).sum()) for a in spare]
    steps = int(min(MOST_STEPS, STEPS_PER_MEMBER * len(joint) / count))
    improve = partial(exchange, points, strata=strata[1], steps=steps, rng=rng)
    improve = partial(improve, allowances=allowances) if allowances else partial(improve, classes=joint)
    if count == 1:
        return groups, decoder.draw(groups, MOST_NOISE, rng)
    groups, noise, distinct = improve(groups), 1.0, _distinct(decoder.real)
    for _ in range(rounds - 1):
        rows = decoder.draw(groups, noise, rng, rough=True)
        shortfall = np.clip(LEAST_VARIETY * distinct / _distinct(rows), 0.85, 1.3)
        noise = float(np.clip(noise * shortfall**3, 1, MOST_NOISE))
        decoded = decoder.variables.points(rows).means(groups, count)
        groups = improve(groups, offsets=np.float32(PULL) * (decoded - points.means(groups, count)))
    # The rows stay with their groups, while people make their last moves to the rows that suit them.
    rows = decoder.draw(groups, noise, rng)
    final = improve(groups, anchors=decoder.variables.points(rows).means(groups, count))
    rows[np.argsort(final, kind="stable")] = rows[np.argsort(groups, kind="stable")]
    return final, rows


def _distinct(rows: FloatArray) -> int:
    return len(np.unique(row_hashes(rows)))


def _split(labels: IntArray) -> list[IntArray]:
    return np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])


def _take(values: FloatArray, rows: IntArray) -> FloatArray:
    return values.T.take(rows, axis=1).T
