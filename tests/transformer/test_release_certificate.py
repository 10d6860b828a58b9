"""Each step of the argument in docs/guarantees.md, and the whole against known populations."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import gaussleak as gl
from benchmarks.bench_release_soundness import trials
from gaussleak.releasing import certificate
from gaussleak.releasing.channel import Lottery
from gaussleak.releasing.rows import Rows
from gaussleak.releasing.search import Search


def sample(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    c = rng.random(rows) < 0.35
    kind = np.where(rng.random(rows) < 0.3 + 0.3 * c, "a", "b")
    return pd.DataFrame({"x": rng.normal(1.5 * c), "y": rng.integers(50, size=rows), "kind": kind, "c": c})


def search(table, by_budget=True):
    return Search(Rows.of(table, "c", (), None), by_budget, np.random.default_rng(3))


def plug_in(mechanism, table):
    odds = mechanism.probabilities(table, table.c).toarray()
    outputs = mechanism.codebook.groupby(list(mechanism.columns)).ngroup()
    return np.max([np.bincount(outputs, odds[table.c == c].mean(axis=0)) for c in (0, 1)], axis=0).sum() / 2


@pytest.mark.parametrize("mode", ["budget", "max_balanced_accuracy"])
def test_certificate_holds_where_the_tables_own_figure_fails(mode):
    lines = trials(mode, 20, sizes=(60, 150, 400))
    assert (lines.certificate < lines.truth).mean() <= 0.05
    assert (lines.naive < lines.truth).mean() > 0.1


@pytest.mark.parametrize("counts", [(20, 20), (5, 300), (400, 150)])
@pytest.mark.parametrize("recalls", [(0.5, 0.5), (0.9, 0.3)])
def test_margin_covers_the_exact_binomial_tail(counts, recalls):
    hits = [np.arange(n + 1) for n in counts]
    chances = np.outer(*map(binom.pmf, hits, counts, recalls))
    measured = np.add.outer(hits[0] / counts[0], hits[1] / counts[1]) / 2
    margin = certificate.margin(np.array(counts))
    assert chances[measured + margin < np.mean(recalls)].sum() <= 0.05
    assert chances[measured + margin / 3 < np.mean(recalls)].sum() > 0.05


def test_candidates_ignore_the_certifying_rows_the_question_and_the_order_of_asking():
    table = sample()
    first = search(table)
    changed = table.copy()
    changed.loc[first.held_out, ["x", "y", "kind"]] = [1e4 + 0.5, -7, "new"]
    second = search(changed, by_budget=False)
    places = [(s, level) for s in range(len(first.grid.sizes)) for level in range(len(first.grid.levels))]
    assert len(places) == len(first.grid) == len(second.grid) > 5
    ones = [first.constant] + [first.candidate(*place) for place in places]
    others = [second.constant, *[second.candidate(*place) for place in reversed(places)][::-1]]
    for one, other in zip(ones, others, strict=True):
        assert np.array_equal(one.channel.words, other.channel.words)
        assert np.array_equal(one.channel.matrix.toarray(), other.channel.matrix.toarray())
        assert np.array_equal(one.cells[first.fitting], other.cells[first.fitting])
        assert np.array_equal(one.channel.cells.tolls, other.channel.cells.tolls)


@pytest.mark.parametrize("limit", [{"budget": 0.25}, {"budget": 0.6}, {"max_balanced_accuracy": 0.65}])
def test_certificate_pays_for_the_whole_grid_and_for_redraws(limit):
    table = sample()
    result, split = gl.release(table, private="c", rng=3, **limit), search(table, "budget" in limit)
    mechanism, bound = result.mechanism, result.certified_balanced_accuracy
    held_out = table.iloc[split.held_out]
    margin = math.sqrt(math.log(len(split.grid) / 0.05) / 2 * (1 / (4 * held_out.c.value_counts())).sum())
    informative = sum(
        s for s, one in zip(mechanism.shares, mechanism.channels, strict=True) if len(one.words) > 1
    )
    assert informative >= 0.5 - 1e-9
    assert bound >= plug_in(mechanism, held_out) + informative * margin - 1e-12
    for rows in (table, table.iloc[split.fitting]):
        assert bound >= plug_in(mechanism, rows) / (1 - split.redraw)
    assert math.exp(mechanism.maximal_leakage()) / 2 == pytest.approx(plug_in(mechanism, table))


def test_draws_follow_the_odds_and_seldom_pass_the_ceiling():
    found, rng = search(sample(120)), np.random.default_rng(0)
    parts = [found.constant, found.candidate(len(found.grid.sizes) - 1, 0)]
    channels, cells = [part.channel for part in parts], [part.cells for part in parts]
    lottery = Lottery(found.schema, found.values, channels, cells, np.array([0.3, 0.7]))
    draws = np.array([lottery.draw(rng) for _ in range(1000)])
    odds = lottery.probabilities().toarray()
    seen = (draws[..., None] == np.arange(odds.shape[1])).mean(axis=0)
    assert np.all(abs(seen - odds) <= 5 * np.sqrt(odds * (1 - odds).clip(0) / 1000) + 1e-3)
    assert abs(np.corrcoef(draws[:, :-1].ravel() == 0, draws[:, 1:].ravel() == 0)[0, 1]) < 0.02
    spent = np.array([lottery.distortion(drawn) for drawn in draws])
    assert spent.mean() == pytest.approx(lottery.expected_distortion, abs=4 * spent.std() / math.sqrt(1000))
    assert 0 < (spent > lottery.ceiling(0.2)).mean() < 0.2
