"""What the certificate rests on, and the whole of it against populations whose true leakage is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta

import gaussleak as gl
from benchmarks.bench_transformer_soundness import trials
from gaussleak.transformer import search as searching
from gaussleak.transformer.rows import FitTable, task_series
from gaussleak.transformer.search import Search


def sample(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    c = rng.random(rows) < 0.35
    kind = np.where(rng.random(rows) < 0.3 + 0.3 * c, "a", "b")
    return pd.DataFrame({"x": rng.normal(1.5 * c), "w": rng.normal(size=rows), "kind": kind, "c": c})


def visits(people, each, seed=0):
    """Several rows a person, which differ a little. Each person is easy to recognise."""
    rng = np.random.default_rng(seed)
    table = sample(people, seed).assign(patient=[f"P{i}" for i in range(people)])
    table = table.loc[table.index.repeat(each)].reset_index(drop=True)
    return table.assign(
        x=table.x + rng.normal(0, 0.01, len(table)), w=table.w + rng.normal(0, 0.01, len(table))
    )


@pytest.mark.parametrize("mode", ["task", "label", "budget"])
def test_the_certificate_holds_where_the_tables_own_figure_fails(mode):
    lines = trials(mode, 20, sizes=(60, 150, 400))
    # At a true rate of 5%, more than 5 of 20 would be too low once in three thousand runs.
    assert (lines.slack < -1e-12).sum() <= 5
    assert (lines.control < -1e-12).sum() >= 1


def test_the_certificate_holds_where_counting_rows_as_people_fails():
    new, slack = sample(20_000, 99), {}
    for person in "patient", False:
        options = {"max_balanced_accuracy": 0.55, "strict": False, "sees_label": True, "drop": "patient"}
        fits = [gl.TablePrivatizer("c", person=person, **options).fit(visits(40, 80, s)) for s in range(8)]
        laws = [
            pd.crosstab(fit.mechanism_.probabilities(new).indices, new.c, normalize="columns") for fit in fits
        ]
        truths = [law.max(axis=1).sum() / 2 for law in laws]
        slack[person] = np.mean([fit.certified_balanced_accuracy_ for fit in fits]) - np.mean(truths)
    assert slack[False] < 0 < slack["patient"]


@pytest.mark.parametrize("with_task", [False, True])
def test_the_candidates_ignore_the_held_out_people(with_task, monkeypatch):
    monkeypatch.setattr(searching, "keyed_generator", lambda *_: np.random.default_rng(0))
    table = sample()
    rows, y = FitTable.of(table, "c", (), None, None, False), task_series(table.w > 0, table)
    first = Search(rows, y if with_task else None, None, False, None)
    held_out, changed, other = first.used[first.held_out], rows.features.copy(), y.copy()
    changed.loc[held_out, :], other[held_out] = [1e4 + 0.5, -7, "new"], 0
    second = Search(replace(rows, features=changed), other if with_task else None, None, False, None)
    ones, others = first.candidates(0.7), second.candidates(0.7)
    assert len(ones) > 2
    for one, another in zip(ones, others, strict=True):
        assert np.array_equal(one.quantizer.centres, another.quantizer.centres)
        assert np.array_equal(one.quantizer.potentials, another.quantizer.potentials)


def test_the_finished_mechanism_is_the_one_that_was_certified():
    table = sample()
    rows = FitTable.of(table, "c", (), None, None, False)
    search = Search(rows, task_series(table.w + table.x, table), None, False, None)
    mechanism, held_out = search.for_limit(1.0), table.iloc[search.used[search.held_out]]
    assert held_out.c.value_counts().tolist() == [table.c.sum() // 2] * 2
    hits = (
        pd.crosstab(mechanism.privatize(held_out).astype(str).sum(axis=1), held_out.c.to_numpy())
        .max(axis=1)
        .sum()
    )
    own_rows = np.exp(mechanism.maximal_leakage()) / 2
    expected = max(own_rows, beta.ppf(0.95, hits + 1, len(held_out) - hits))
    assert mechanism.certified_balanced_accuracy == pytest.approx(expected)


def test_testing_stops_at_the_first_failure_and_then_claims_only_the_limit(monkeypatch):
    search = Search(FitTable.of(sample(2000), "c", (), None, None, False), None, None, True, 0)
    candidates, bounds = search.candidates(0.8), iter([0.6, 0.61, 0.81, 0.6])
    monkeypatch.setattr(search, "candidates", lambda _: candidates)
    monkeypatch.setattr(search, "_certify", lambda _: next(bounds))
    mechanism = search.for_limit(0.8)
    assert mechanism._encoder.quantizers == (candidates[1].quantizer,)
    assert mechanism.certified_balanced_accuracy == 0.8


def test_no_person_is_on_both_sides_and_the_held_out_give_one_row_each():
    rows = FitTable.of(visits(100, 5), "c", (), None, "patient", False)
    fitting, held_out = rows.split(10**6, np.random.default_rng(0))
    assert set(rows.people[fitting]).isdisjoint(rows.people[held_out])
    assert len(set(rows.people[held_out])) == len(held_out)
    assert len(fitting) + 5 * len(held_out) == 500


def test_a_dropped_column_that_shows_repeats_is_noticed_and_a_kept_one_is_refused():
    table = visits(80, 25)
    privatizer = gl.TablePrivatizer("c", drop="patient", random_state=0).fit(table)
    assert privatizer.person_ == "patient"
    assert list(privatizer.transform(table)) == ["x", "w", "kind"]
    # Eighty people cannot certify what two thousand could.
    with pytest.raises(ValueError, match="cannot be certified"):
        privatizer.set_params(max_balanced_accuracy=0.55).fit(table)
    with pytest.raises(ValueError, match="'patient' seems to say who each row is"):
        gl.TablePrivatizer("c", random_state=0).fit(table)


def test_what_only_one_person_has_is_never_released():
    table = visits(80, 25)
    table.loc[table.patient == "P0", ["x", "kind"]] = 1000.0, "rare"
    mechanism = (
        gl.TablePrivatizer("c", person="patient", max_balanced_accuracy=1, random_state=0)
        .fit(table)
        .mechanism_
    )
    assert mechanism.categories["kind"] in (("a", "b"), ("b", "a"))
    assert mechanism.codebook.x.max() < 110
