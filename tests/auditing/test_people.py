import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.neighbors import KNeighborsClassifier

import gaussleak as gl


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def visits(rng, people, rows):
    """Rows that tell their person apart, and say nothing of the label."""
    who = np.repeat(np.arange(people), rows)
    z = rng.normal(size=(people, 4))[who] + rng.normal(0, 0.05, (len(who), 4))
    return z, rng.permutation(people)[who] % 2, who


def test_recognising_a_person_is_not_reading_their_label(rng):
    z, c, who = visits(rng, 100, 20)
    assert gl.audit(z, c, columns=False, rng=rng).balanced_accuracy > 0.95
    report = gl.audit(z, c, person=who, rng=rng)
    assert (report.leak_found, report.people) == (False, 100)
    # Fifty test people leave this much doubt, whatever their thousand rows say.
    assert report.interval[1] - report.interval[0] > 0.3


@pytest.mark.parametrize("varying", [False, True])
def test_the_bounds_hold_with_many_rows_a_person(rng, varying):
    alarms = 0
    for _ in range(8):
        z, c, who = visits(rng, 40, rng.integers(1, 30, 40))
        c ^= varying & (rng.random(len(c)) < 0.2)
        nearest = KNeighborsClassifier(1)
        alarms += gl.audit(z, c, person=who, attackers=nearest, columns=False, rng=rng).leak_found
    assert alarms <= 1


def test_rows_together_give_the_exact_accuracy(rng):
    who = rng.permutation(np.repeat(np.arange(1500), 16))
    report = gl.audit(rng.normal(0.5 * (who % 2)), who % 2, person=who, rng=rng)
    assert report.balanced_accuracy == pytest.approx(norm.cdf(0.25), abs=0.015)
    assert report.person_balanced_accuracy == pytest.approx(norm.cdf(1), abs=0.035)
    assert report.maximal_leakage < report.person_maximal_leakage < np.log(2 * norm.cdf(1))
    assert "A person's rows together give a balanced accuracy of 0.8" in str(report)


@pytest.mark.parametrize("kind", ["count", "repeats"])
def test_a_leak_that_no_single_row_shows(rng, kind):
    who = np.repeat(np.arange(600), 5 + np.arange(600) % 2 * (kind == "count"))
    z = np.where((who % 2 == 1) & (kind == "repeats"), rng.normal(size=600)[who], rng.normal(size=len(who)))
    report = gl.audit(z, who % 2, person=who, rng=rng)
    assert (report.maximal_leakage, report.leak_found) == (0, True)
    assert report.person_balanced_accuracy > 0.95


def test_a_repeated_identifier_is_taken_for_the_person(rng):
    z, c, who = visits(rng, 100, 6)
    table = pd.DataFrame(z).assign(patient=who)
    found, declared = gl.audit(table, c, rng=rng), gl.audit(table, c, person="Patient", rng=rng)
    assert (
        (found.people, found.person_column) == (declared.people, declared.person_column) == (100, "patient")
    )
    assert "patient" not in [column.name for column in declared.columns]
    assert json.loads(json.dumps(found.to_dict()))["person_column"] == "patient"
    assert gl.audit(table, c, person=False, rng=rng).people is None


def test_the_words_of_repeated_names_are_read(rng):
    who = np.repeat(np.arange(200), 5)
    table = pd.DataFrame({"name": [f"{i * 7919 % 1000}, {['Mr', 'Ms'][i % 2]}. Sam" for i in who]})
    report = gl.audit(table, who % 2, rng=rng)
    assert (report.people, report.unread_columns, report.balanced_accuracy) == (200, ("name",), 1)


def test_a_category_that_fixes_the_label_is_still_a_leak(rng):
    town = rng.integers(60, size=1200)
    table = pd.DataFrame({"town": [f"t{i}" for i in town]})
    report = gl.audit(table, rng.integers(2, size=60)[town], rng=rng)
    assert (report.balanced_accuracy > 0.99, report.possible_person_column) == (True, "town")
    assert "Column town seems to show several rows a person" in str(report)


def test_sampling_and_own_test_rows_keep_people_whole(rng):
    z, c, who = visits(rng, 300, 10)
    sampled = gl.audit(z, c, person=who, max_rows=1000, columns=False, rng=rng)
    assert sampled.used_rows == 10 * sampled.people == 1000
    assert gl.audit(z, c, person=who, test=who >= 200, columns=False, rng=rng).test_rows == 1000


def test_a_row_with_no_id_is_a_person(rng):
    ids = ["a", "a", "b", "b", *[None] * 16]
    assert gl.audit(rng.normal(size=20), np.arange(20) // 2 % 2, person=ids, rng=rng).people == 18


@settings(max_examples=6)
@given(st.integers(0, 2**32), st.integers(8, 40), st.integers(2, 5), st.sampled_from([0, 0.1, 1]))
def test_any_small_table_of_people_gives_ordered_figures(seed, people, classes, varying):
    rng = np.random.default_rng(seed)
    who = rng.integers(people, size=3 * people)
    c = np.where(rng.random(len(who)) < varying, rng.integers(classes, size=len(who)), who % classes)
    z = rng.choice([0, 1.5, 7, -1e200, np.nan], (len(who), 3))
    assume(all(len(set(who[c == label])) >= 4 for label in range(classes)))
    report = gl.audit(z, c, person=who, rng=rng)
    assert 0 <= report.interval[0] <= report.balanced_accuracy <= report.interval[1] <= 1
    json.dumps(report.to_dict(), allow_nan=False)
