import json
import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, norm
from sklearn.base import BaseEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

import gaussleak as gl
from gaussleak.auditing import bounds, default_attackers


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.mark.parametrize("p", [0.5, 0.2])
def test_gaussian_data_gives_the_exact_accuracies(rng, p):
    c = rng.random(20_000) > p
    report = gl.audit(rng.normal(size=len(c)) + 1.5 * c, c, rng=rng)
    threshold = 0.75 + math.log(p / (1 - p)) / 1.5
    exact = p * norm.cdf(threshold) + (1 - p) * norm.sf(threshold - 1.5)
    assert report.accuracy == pytest.approx(exact, abs=0.01)
    assert report.interval[0] < norm.cdf(0.75) < report.interval[1]
    assert 0 < math.log(2 * norm.cdf(0.75)) - report.maximal_leakage < 0.04
    assert report.chance_accuracy == pytest.approx(1 - p, abs=0.01)


def test_a_leak_through_variance_alone(rng):
    c = rng.integers(2, size=4000)
    crossing = math.sqrt(8 * math.log(2) / 3)
    exact = 0.5 + norm.cdf(crossing) - norm.cdf(crossing / 2)
    report = gl.audit(rng.normal(0, 1 + c), c, rng=rng)
    assert report.balanced_accuracy == pytest.approx(exact, abs=0.03)


def test_a_leak_through_the_xor_of_two_columns(rng):
    z = rng.normal(size=(2000, 6))
    report = gl.audit(z, (z[:, 1] > 0) ^ (z[:, 4] > 0), rng=rng)
    assert report.balanced_accuracy > 0.9
    assert {column.name for column in report.columns[:2]} == {1, 4}
    assert report.columns[0].balanced_accuracy < 0.55


@pytest.mark.parametrize(
    ("step", "shift", "dtype", "reading"),
    [
        (1, 0.37, float, "fractional part"),
        (1, 0.37, np.float32, "fractional part"),
        (1, 1e-5, float, "fractional part"),
        (2, 1, int, "last digits"),
    ],
)
def test_a_leak_through_digits(rng, step, shift, dtype, reading):
    c = rng.integers(2, size=2000)
    z = (step * rng.integers(5000, size=len(c)) + shift * c).astype(dtype)
    report = gl.audit(z, c, rng=rng)
    assert report.balanced_accuracy > 0.99
    assert (report.attacker, report.columns[0].reading) == ("exact values", reading)


@pytest.mark.parametrize("unit", [1e-9, 1e-4])
def test_digits_are_read_in_any_unit(rng, unit):
    c = rng.integers(2, size=2000)
    assert gl.audit((rng.integers(5000, size=len(c)) + 0.37 * c) * unit, c, rng=rng).balanced_accuracy > 0.99


def centred(x, c):
    """Each class moved to the common mean, as a linear privatizer would."""
    return x - np.array([x[c == label].mean(axis=0) for label in (0, 1)])[c] + x.mean(axis=0)


def unit_rows(x):
    return x / np.linalg.norm(x, axis=1, keepdims=True)


ROW_LEAKS = {
    "length": lambda x, c: unit_rows(x) * (1 + 0.001 * c[:, None]),
    "length after a shift": lambda x, c: centred(unit_rows(x + 0.25 * (c[:, None] - 0.5)), c),
    "length beside an income": lambda x, c: np.c_[
        unit_rows(x) * (1 + 0.01 * c[:, None]), 1e4 * np.exp(x[:, 0])
    ],
    "sum": lambda x, c: x - x.mean(axis=1, keepdims=True) + 0.001 * c[:, None],
    "sum of sizes": lambda x, c: x / abs(x).sum(axis=1, keepdims=True) * (1 + 0.001 * c[:, None]),
    "largest": lambda x, c: x / x.max(axis=1, keepdims=True) * (1 + 0.001 * c[:, None]),
    "zeros": lambda x, c: x * (np.argsort(x[::-1]) >= 20 + c[:, None]),
    "gaps": lambda x, c: np.where(np.argsort(x[::-1]) >= 20 + c[:, None], x, np.nan),
    "parity": lambda x, c: np.c_[x[:, :9] > 0, ((x[:, :9] > 0).sum(axis=1) + c) % 2],
    "ratio": lambda x, c: centred(
        np.c_[h := 1.63 + 0.13 * c + 0.07 * x[:, 0], w := 65 + 14 * c + 10 * x[:, 1], w / h**2], c
    ),
}


@pytest.mark.parametrize("kind", ROW_LEAKS)
def test_a_leak_through_a_rule_between_the_columns(rng, kind):
    c = rng.integers(2, size=2000)
    z = ROW_LEAKS[kind](rng.normal(size=(len(c), 48)), c)
    assert gl.audit(z, c, columns=False, rng=rng).balanced_accuracy > 0.8


def names(rng, titles):
    return ["".join(rng.choice(list("abcdefgh"), 7)) + f", {title}. Sam" for title in titles]


@pytest.mark.parametrize("listed", [False, True])
def test_the_words_of_free_text_are_read(rng, listed):
    c = rng.integers(2, size=600)
    table = pd.DataFrame({"age": rng.normal(size=len(c)), "who": names(rng, np.array(["Mr", "Mrs"])[c])})
    report = gl.audit(table, c, attackers=default_attackers(table) if listed else None, rng=rng)
    assert (report.balanced_accuracy, report.columns[0].name) == (1, "who")


def test_free_text_is_named_in_the_report(rng):
    table = pd.DataFrame({"who": names(rng, ["Dr"] * 200), "town": ["Leeds", "York"] * 100})
    report = gl.audit(table, np.arange(200) // 2 % 2, rng=rng)
    assert report.unread_columns == ("who",)
    assert str(report).startswith("No leak found, but some text could not be read.")
    assert "only as separate words: who." in str(report)


def test_labels_follow_their_index(rng):
    table = pd.DataFrame({"x": rng.normal(size=400)}, index=np.arange(400) + 7)
    assert gl.audit(table, (table.x > 0).sample(frac=1, random_state=0), rng=rng).balanced_accuracy > 0.95


def test_polars_tensors_and_masks_give_what_pandas_and_arrays_do(rng):
    polars, torch = pytest.importorskip("polars"), pytest.importorskip("torch")
    z, c = rng.integers(9, size=(200, 2)).astype(np.float32), rng.integers(2, size=200)
    tensor = torch.tensor(z, dtype=torch.bfloat16, requires_grad=True)
    assert gl.audit(tensor, torch.tensor(c), rng=0) == gl.audit(z, c, rng=0)
    table = {"a": z[:, 0], "b": z[:, 1].astype(str)}
    assert gl.audit(polars.DataFrame(table), polars.Series(c), rng=0) == gl.audit(
        pd.DataFrame(table), c, rng=0
    )
    assert not gl.audit(np.ma.array(c, mask=True), c, rng=0).leak_found


def test_a_narrow_audit_loads_no_slow_library():
    script = "import sys, gaussleak as gl; gl.audit([[1, 2, 3, 4]] * 8, [0, 1] * 4); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"sklearn", "scipy.stats", "scipy.optimize"}.isdisjoint(loaded)


def test_a_leak_through_missing_values(rng):
    c = rng.integers(2, size=1000)
    report = gl.audit(np.where(c, np.nan, rng.normal(size=len(c))), c, rng=rng)
    assert min(report.attackers.values()) > 0.95


def test_a_leak_through_identifiers_in_a_sorted_file():
    assert gl.audit([f"P{i:04}" for i in range(1000)], np.arange(1000) < 400, rng=0).balanced_accuracy > 0.98


def test_an_outlier_does_not_hide_a_leak(rng):
    c = rng.integers(2, size=1000)
    z = np.where(rng.random(len(c)) < 0.02, -1e15, rng.normal(size=len(c)) + 4 * c)
    assert gl.audit(z, c, rng=rng).balanced_accuracy > 0.93


def test_a_rare_class_does_not_hide_a_leak_between_the_others(rng):
    c = np.repeat([0, 1, 2], [1000, 1000, 4])
    assert gl.audit(rng.normal(size=len(c)) + c, c, rng=rng).leak_found


def test_one_pixel_of_an_image_is_found(rng):
    c = rng.integers(3, size=900)
    z = rng.integers(100, size=(len(c), 12, 12), dtype=np.uint8)
    z[:, 3, 7] += (75 * c).astype(np.uint8)
    report = gl.audit(z, c, rng=rng)
    assert report.balanced_accuracy > 0.75
    assert report.columns[0].name == (3, 7)
    assert "network" in report.attackers


def test_a_table_of_every_kind(rng):
    c = rng.choice(["north", "south", None], 900, p=[0.45, 0.45, 0.1])
    c[:2] = "moon"
    table = pd.DataFrame(
        {
            "job": np.where(c == "north", "fisher", rng.choice(["baker", None], len(c))),
            "age": pd.array(rng.choice([20, 30, None], len(c)), dtype="Int64"),
            "member": pd.array(rng.choice([True, False, None], len(c)), dtype="boolean"),
            "seen": pd.to_datetime(rng.integers(10**9, size=len(c)), unit="s", utc=True),
            "size": pd.Categorical(rng.integers(3, size=len(c))),
            "stray": [*range(len(c) - 1), "text"],
            "huge": rng.normal(size=len(c)) * 1e300,
            "constant": 1.0,
            "empty": None,
            "gaps": np.nan,
        }
    )
    before = table.copy()
    report = gl.audit(table, c, rng=rng)
    assert report.balanced_accuracy > 0.99
    assert (report.columns[0].name, report.columns[0].reading) == ("job", "category")
    assert (report.classes, report.rare_rows, report.unlabelled_rows) == (2, 2, pd.isna(c).sum())
    assert "with no label; 2 in classes too small to test" in str(report)
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["interval"] == list(report.interval)
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize("z", [np.arange(8), np.zeros(8), np.full(8, np.nan), [None] * 8, np.eye(8, 200)])
def test_the_smallest_tables_find_nothing_and_say_what_that_means(z):
    report = gl.audit(z, [0, 1] * 4, rng=0)
    assert not report.leak_found
    assert "Finding nothing proves nothing" in str(report)


class Memoriser(BaseEstimator):
    """Right on the rows that it has seen, and arbitrary on others."""

    def __init__(self, salt=0):
        self.salt = salt

    def fit(self, z, c):
        self.seen_ = dict(zip(z[:, 0], c, strict=True))
        return self

    def predict(self, z):
        return np.array([self.seen_.get(value, hash((value, self.salt)) >> 20 & 1) for value in z[:, 0]])


def test_the_rows_that_score_neither_train_nor_choose(rng):
    attackers = [Memoriser(salt) for salt in range(8)]
    c = np.repeat([0, 1], [60, 20])
    reports = [gl.audit(rng.random(80), c, attackers=attackers, columns=False, rng=rng) for _ in range(100)]
    assert sum(report.leak_found for report in reports) <= 5
    # Choosing the best of eight on the test rows would add 0.13.
    assert np.mean([report.balanced_accuracy for report in reports]) == pytest.approx(0.5, abs=0.025)


def test_own_attackers_get_the_data_as_it_was_passed(rng):
    seen = set()

    class Spy:
        def fit(self, z, c):
            seen.add((z.shape[1:], z.dtype.name))

        def predict(self, z):
            return z[:, 0, 0]

    z = rng.integers(2, size=(200, 3, 2), dtype=np.uint8)
    report = gl.audit(z, z[:, 0, 0], attackers={"spy": Spy()}, rng=rng)
    assert (seen, report.attacker, report.accuracy) == ({((3, 2), "uint8")}, "spy", 1)


def test_own_attackers_join_the_defaults_and_stay_unfitted(rng):
    z, mine = rng.normal(size=1000), LinearSVC()
    report = gl.audit(z, z > 0, attackers={**default_attackers(z), "mine": mine}, rng=rng)
    assert list(report.attackers)[-2:] == ["exact values", "mine"]
    assert report.attackers["mine"] > 0.95
    assert not hasattr(mine, "coef_")


@pytest.mark.parametrize("form", ["pair", "mask", "positions"])
def test_own_test_rows_alone_are_scored(rng, form):
    z, held = rng.choice([-1, 1], 300) + rng.normal(0, 0.1, 300), np.arange(300) >= 200
    c = np.where((z > 0) ^ held, "yes", "no")
    tests = {"pair": (z[held], c[held]), "mask": held, "positions": np.flatnonzero(held)}
    given = slice(200 if form == "pair" else None)
    report = gl.audit(z[given], c[given], attackers=GaussianNB(), test=tests[form], rng=rng)
    assert (report.accuracy, report.test_rows) == (0, 100)


def test_long_data_is_sampled_and_keeps_its_rare_classes(rng):
    c = np.repeat([0, 1, 2], [30_000, 20_000, 5])
    report = gl.audit(rng.normal(size=len(c)), c, attackers=GaussianNB(), max_rows=1000, rng=rng)
    assert (report.classes, report.used_rows) == (3, pytest.approx(1000, abs=10))
    assert "at random" in str(report)


def test_a_seed_repeats_the_audit_and_global_state_is_left_alone(rng):
    z, c = rng.normal(size=(900, 130)), rng.integers(2, size=900)
    state = np.random.get_state()  # noqa: NPY002
    assert gl.audit(z, c, columns=False, rng=1) == gl.audit(z, c, columns=False, rng=1)
    np.testing.assert_equal(np.random.get_state(), state)  # noqa: NPY002


Z, C = np.arange(20.0), np.arange(20) % 2
BAD = {
    "z has 20 rows, but c has 19": {"c": C[1:]},
    "at least 2 different labels": {"c": C * 0},
    "group it into ranges": {"c": Z},
    "one label for each row": {"c": np.eye(20)},
    "infinite at index 1": {"z": np.where(C, np.inf, Z)},
    "column 'a' is infinite in row 2": {"z": pd.DataFrame({"a": np.where(C, np.inf, Z)})},
    "one real number or text in each cell": {"z": pd.Series([[1]] * 20)},
    "at least one row and one column": {"z": np.empty((20, 0))},
    "a DataFrame or an array": {"z": "table.csv"},
    "c has an index in another order": {"z": pd.Series(Z), "c": pd.Series(C)[::-1]},
    "an id for each of the 20 rows": {"person": C[1:]},
    "name one of several columns": {"person": "who"},
    "person column 'who' is not in the table": {"z": pd.DataFrame({"a": Z, "b": Z}), "person": "who"},
    "someone is on both sides": {"person": Z // 2, "test": Z > 10},
    "2 different labels in 4 people": {"person": Z % 4},
    "test must be a": {"test": 0.3},
    "test must hold at least two": {"test": [0, 2]},
    "outside test must hold": {"test": Z > 0},
    "laid out like z": {"test": (np.ones((20, 2)), C)},
    "at least one classifier": {"attackers": []},
    "must be a classifier": {"attackers": [GaussianNB]},
    "'GaussianNB' could not learn": {"z": Z * np.nan, "attackers": [GaussianNB()]},
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_named(message):
    with pytest.raises(ValueError, match=message):
        gl.audit(**{"z": Z, "c": C, **BAD[message]})


@given(st.integers(1, 25), st.integers(1, 8), st.floats(0.01, 0.99), st.floats(0.01, 0.99))
def test_each_end_of_the_interval_fails_at_most_one_time_in_forty(n0, n1, r0, r1):
    too_high = too_low = 0
    first, second = binom.pmf(range(n0 + 1), n0, r0), binom.pmf(range(n1 + 1), n1, r1)
    for (k0, k1), chance in np.ndenumerate(np.outer(first, second)):
        low, high = bounds.interval((k0 / n0 + k1 / n1) / 2, np.array([n0, n1]))
        too_high += chance * (low > (r0 + r1) / 2)
        too_low += chance * (high < (r0 + r1) / 2)
    assert max(too_high, too_low) <= 0.025


def test_a_perfect_score_gives_the_exact_binomial_bound():
    assert bounds.interval(1.0, np.array([50, 50])) == pytest.approx((0.025 ** (1 / 100), 1))


def test_ctrl_c_stops_the_network(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("sklearn.neural_network.MLPClassifier._backprop", interrupt)
    z = np.random.default_rng(0).normal(size=(40, 70))
    with pytest.raises(KeyboardInterrupt):
        gl.audit(z, [0, 1] * 20, attackers=[default_attackers(z)["network"]], rng=0)


@pytest.mark.parametrize(("cycle", "field"), [("hour", "%H"), ("weekday", "%w"), ("month", "%m")])
def test_a_leak_in_a_cycle_of_times_is_found(rng, cycle, field):
    times = pd.Series(pd.to_datetime(rng.integers(10**9, 2 * 10**9, 1500), unit="s"))
    report = gl.audit(times.to_frame("seen"), times.dt.strftime(field).astype(int) < 4, rng=rng)
    assert report.balanced_accuracy > 0.9
    assert report.columns[0].reading == cycle


def test_a_leak_in_the_endings_of_unique_words_is_found(rng):
    c = rng.integers(2, size=600)
    surnames = ["".join(rng.choice(list("aeioubdklmn"), 7)) + ("ov", "ova")[label] for label in c]
    assert gl.audit(pd.DataFrame({"text": surnames}), c, rng=rng).balanced_accuracy > 0.95


def test_long_codes_that_tell_the_label_are_not_taken_for_people(rng):
    kinds = rng.integers(30, size=900)
    table = pd.DataFrame({"snomed": rng.integers(10**7, 10**8, 30)[kinds]})
    report = gl.audit(table, kinds % 2, rng=rng)
    assert report.leak_found
    assert (report.person_column, report.possible_person_column) == (None, "snomed")


def test_a_tiny_class_neither_hides_a_leak_nor_ranks_a_column_by_luck(rng):
    sex = np.array(["x"] * 6 + ["f", "m"] * 997)
    ward = np.where(sex == "x", "east", rng.choice(["east", "west", "north", "south"], 2000))
    report = gl.audit(pd.DataFrame({"ward": ward, "height": rng.normal(sex == "m", 1.5)}), sex, rng=0)
    assert 0 < report.maximal_leakage < math.log(2 * norm.cdf(1 / 3))
    height, ward = report.columns
    assert (height.name, report.small_classes) == ("height", 1)
    assert height.balanced_accuracy == pytest.approx(norm.cdf(1 / 3), abs=0.05)
    assert ward.balanced_accuracy == pytest.approx(0.5, abs=0.05)
    assert "the other 2, where chance is 0.500" in str(report)


def test_ranking_columns_alone_changes_no_other_figure():
    rng = np.random.default_rng(0)
    c = rng.integers(2, size=600)
    z = rng.normal(size=(600, 3)) + np.outer(c, [0, 3, 0])
    alone, full = gl.audit(z, c, columns="alone", rng=1), gl.audit(z, c, rng=1)
    assert alone.interval == full.interval
    assert alone.columns[0].name == 1
    assert alone.columns[0].balanced_accuracy == full.columns[0].balanced_accuracy
    assert {column.loss_when_shuffled for column in alone.columns} == {None}
