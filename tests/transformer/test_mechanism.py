"""Applying a fitted mechanism to new rows, and its stored form."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gaussleak as gl


def sample(rows, seed, gap=1.5):
    rng = np.random.default_rng(seed)
    c = rng.integers(2, size=rows)
    kind = np.where(rng.random(rows) < 0.3 + 0.3 * c, "a", "b")
    return pd.DataFrame({"x": rng.normal(gap * c), "kind": kind, "c": c})


@pytest.fixture(scope="module")
def mechanism():
    return (
        gl.TablePrivatizer("c", max_balanced_accuracy=0.6, sees_label=True, random_state=0)
        .fit(sample(1500, 0))
        .mechanism_
    )


@pytest.fixture(scope="module")
def blind():
    table = sample(1500, 0)
    y = np.sin(2 * table.x) > 0
    return gl.TablePrivatizer("c", max_balanced_accuracy=0.62, random_state=0).fit(table, y).mechanism_


@pytest.fixture
def saved(mechanism, tmp_path):
    mechanism.save(tmp_path / "mechanism.zip")
    return tmp_path / "mechanism.zip"


def test_new_rows_of_the_same_population_are_hidden(mechanism):
    result = mechanism.apply(sample(4000, 1), rng=0)
    assert result.raw_audit.balanced_accuracy > 0.75
    assert result.audit.balanced_accuracy < mechanism.certified_balanced_accuracy + 0.04 < 0.65
    assert result.distortion == pytest.approx(mechanism.distortion, abs=0.06)


def test_a_changed_population_raises_the_certificate(mechanism):
    result = mechanism.apply(sample(3000, 1, gap=-4), rng=0)
    assert result.certified_balanced_accuracy > result.audit.interval[0] > 0.7


def test_without_labels_only_a_changed_population_voids_the_certificate(blind):
    same = blind.apply(sample(3000, 1).drop(columns="c"))
    assert (same.rows, same.audit) == (3000, None)
    assert same.certified_balanced_accuracy == blind.certified_balanced_accuracy
    one_class = blind.apply(sample(3000, 1).query("c == 1").drop(columns="c"))
    assert one_class.certified_balanced_accuracy == blind.certified_balanced_accuracy
    changed = blind.apply(sample(3000, 1).assign(x=9.0, kind="a").drop(columns="c"))
    assert changed.certified_balanced_accuracy == 1
    assert "unlike those that were fitted" in changed.summary()


def test_a_blind_mechanism_releases_rows_whose_labels_are_missing_or_new(blind):
    result = blind.apply(sample(4, 1).assign(c=[0, 1, None, 7]))
    assert (result.rows, result.unlabelled_rows, list(result.table)) == (4, 0, ["x", "kind"])


def test_a_seed_repeats_the_shuffle_only_with_the_same_table(blind):
    rows = sample(300, 1)
    order = blind.apply(rows, rng=0).order
    assert np.array_equal(order, blind.apply(rows, rng=0).order)
    assert np.mean(order == blind.apply(sample(300, 2), rng=0).order) < 0.1
    assert np.mean(blind.apply(rows).order == blind.apply(rows).order) < 0.1


def test_columns_pass_through_in_line_with_their_rows_but_private_ones_never(blind):
    rows = sample(50, 1).assign(ticket=range(50)).set_axis([7] * 50)
    result = blind.apply(rows, passthrough="ticket")
    assert np.array_equal(result.table.ticket, result.order)
    assert result.table[["x", "kind"]].equals(blind.privatize(rows.iloc[result.order]))
    assert "does not cover" in result.summary()
    for name in "c", "x":
        with pytest.raises(ValueError, match="cannot pass through"):
            blind.apply(rows, passthrough=name)


def test_several_private_columns_and_bands_are_found_again_after_saving(tmp_path):
    table = sample(1200, 0).assign(age=lambda t: (40 + 9 * t.x).round())
    options = {"bands": {"age": [45]}, "sees_label": True, "random_state": 0}
    fitted = gl.TablePrivatizer(["c", "age"], **options).fit(table).mechanism_
    fitted.save(tmp_path / "saved")
    loaded = gl.TableMechanism.load(tmp_path / "saved")
    assert loaded.private == ("c", "age")
    assert loaded.classes == ("0, under 45", "0, 45 and over", "1, under 45", "1, 45 and over")
    assert loaded.bands == {"age": ("under 45", "45 and over")}
    for name, label in {"c": table.c, "age": table.age >= 45}.items():
        law = pd.crosstab(loaded.probabilities(table).indices, label, normalize="columns")
        assert law.max(axis=1).sum() / 2 <= loaded.certified_by_column[name] < 1
    expected, x = fitted.privatize(table), table[["x", "kind"]]
    for c in table[["age", "c"]], table[["c", "age"]].to_numpy():
        assert loaded.privatize(x, c).equals(expected)
    assert not loaded.privatize(x, table[["c", "age"]].assign(age=90)).equals(expected)


def test_unseen_values_extra_columns_and_labels_of_another_type(mechanism):
    new = pd.DataFrame(
        {"c": [1.0, 0.0, None], "id": [1, 2, 3], "kind": ["z", None, "a"], "x": [np.nan, 1e30, 0]}
    )
    result = mechanism.apply(new, guard=False, rng=0)
    assert result.imputed_cells == {"x": 1, "kind": 2}
    assert (result.rows, result.unlabelled_rows, result.certified_balanced_accuracy) == (2, 1, 1)
    assert len(result.table.merge(mechanism.codebook.drop_duplicates())) == 2
    assert list(result.table) == ["x", "kind"]
    assert result.audit is None
    assert "Taken afresh" in result.summary()


def test_probabilities_point_to_the_rows_that_privatize_gives(mechanism):
    rows = sample(50, 2)
    expected = mechanism.probabilities(rows, rows.c) @ mechanism.codebook.x.to_numpy()
    assert np.array_equal(mechanism.privatize(rows, rows.c).x, expected)
    with pytest.raises(ValueError, match="sees the label, but the private column 'c' is not in the table"):
        mechanism.privatize(rows.drop(columns="c"))


def test_a_mechanism_of_one_column_takes_it_as_a_series():
    table = sample(200, 0)
    mechanism = gl.TablePrivatizer("c", drop="kind", random_state=0).fit(table).mechanism_
    assert mechanism.privatize(table.x).equals(mechanism.privatize(table))


def test_the_measures_are_those_of_the_fitted_table(blind):
    table = sample(1500, 0)
    counts = pd.crosstab(blind.privatize(table).astype(str).sum(axis=1), table.c)
    assert blind.map_accuracy() == pytest.approx(counts.max(axis=1).sum() / 1500)
    balanced = (counts / counts.sum()).max(axis=1).sum() / 2
    assert np.exp(blind.maximal_leakage()) / 2 == pytest.approx(balanced)
    assert balanced <= blind.certified_balanced_accuracy + 1e-12
    assert blind.distortion == pytest.approx(blind.apply(table).distortion)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(c=[0, 1, 2, 0]), "label in row 3 that the mechanism was not fitted"),
        (lambda t: t.assign(kind="A"), "'kind' has a value in row 1 that was not fitted, but differs"),
        (lambda t: t.assign(kind=pd.Categorical(list("baAb"))), "'kind' has a value in row 3 that was not"),
        (lambda t: t.assign(c=[None, 0, 1, 1], x=None, kind=None), "row 2 is blank in 2 of the 2"),
        (lambda t: t.assign(c=None), "no label in any row"),
        (lambda t: t.drop(columns="x"), "fitted column 'x'"),
        (lambda t: t.drop(columns="c"), "private column 'c'"),
        (lambda t: t.assign(x="word"), "'x' must hold numbers"),
        (lambda t: t.assign(x=pd.Timestamp(0)), "'x' must hold numbers"),
    ],
)
def test_rows_that_do_not_fit_are_refused(mechanism, change, message):
    with pytest.raises(ValueError, match=message):
        mechanism.apply(change(sample(4, 0)))


@pytest.mark.parametrize("which", ["mechanism", "blind"])
def test_a_loaded_mechanism_is_the_same_and_its_file_is_private(which, request, tmp_path):
    mechanism, saved = request.getfixturevalue(which), tmp_path / "saved.zip"
    mechanism.save(saved)
    loaded, rows = gl.TableMechanism.load(saved), sample(200, 3)
    assert repr(loaded) == repr(mechanism)
    assert loaded.sibson(2) == mechanism.sibson(2)
    assert loaded.apply(rows, rng=5).table.equals(mechanism.apply(rows, rng=5).table)
    assert saved.stat().st_mode & 0o077 == 0


def test_a_saved_mechanism_runs_in_another_process_without_scikit_learn(blind, tmp_path):
    blind.save(tmp_path / "saved.zip")
    sample(500, 3).to_csv(tmp_path / "rows.csv", index=False)
    script = (
        "import sys, pandas, gaussleak; sys.modules['sklearn'] = None;"
        "rows = pandas.read_csv(sys.argv[2]);"
        "print(gaussleak.TableMechanism.load(sys.argv[1]).privatize(rows).to_csv())"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "saved.zip", tmp_path / "rows.csv"], text=True
    )
    assert printed.split() == blind.privatize(sample(500, 3)).to_csv().split()


def test_categories_that_arrow_cannot_hold_are_saved_as_text(tmp_path):
    table = sample(200, 0).assign(x=lambda t: pd.cut(t.x, 3), kind=[1, "a"] * 100)
    mechanism = gl.TablePrivatizer("c", allow_copies=True, random_state=0).fit(table).mechanism_
    mechanism.save(tmp_path / "saved")
    again = gl.TableMechanism.load(tmp_path / "saved").apply(table, rng=0).table
    assert again.to_csv() == mechanism.apply(table, rng=0).table.to_csv()


@pytest.mark.parametrize("saved_again", [False, True])
def test_a_version_1_file_keeps_its_meaning(saved_again, tmp_path):
    """The file was fitted to generated rows, and the figures were taken when it was saved."""
    loaded = gl.TableMechanism.load(Path(__file__).with_name("mechanism_v1.zip"))
    if saved_again:
        loaded.save(tmp_path / "again.zip")
        loaded = gl.TableMechanism.load(tmp_path / "again.zip")
    assert loaded.sees_label
    rows = pd.DataFrame({"x": [-1.0, 2.0], "kind": ["b", "a"], "day": pd.to_datetime(["2020-01-05", None])})
    assert loaded.certified_balanced_accuracy == pytest.approx(0.78626039)
    means = loaded.probabilities(rows, [0, 1]) @ loaded.codebook.x.to_numpy()
    assert means == pytest.approx([-0.33696886, 1.40311617])
    released = loaded.privatize(rows, [0, 1], rng=0)
    assert set(released.kind) <= {"a", "b"}
    assert released.day.dt.year.eq(2020).all()


def test_a_version_1_mixture_draws_at_its_odds():
    """The file mixes two channels. The figures were taken by the version that saved it."""
    loaded = gl.TableMechanism.load(Path(__file__).with_name("mixture_v1.zip"))
    rows = pd.DataFrame({"x": [-1.0, 0.7, 2.0], "kind": ["b", "a", "new"], "c": [0, 1, 1]})
    assert (loaded.map_accuracy(), loaded.distortion, loaded.codebook_size) == pytest.approx(
        (0.5525, 0.42535802, 7)
    )
    odds, outputs = loaded.probabilities(rows, rows.c).toarray(), loaded.codebook.x.to_numpy()
    assert odds @ outputs == pytest.approx([0.29882575, 0.29882575, 0.99575581])
    many = rows.loc[rows.index.repeat(4000)]
    drawn = loaded.privatize(many, many.c).x.to_numpy().reshape(3, -1, 1)
    for value in outputs:
        assert (drawn == value).mean(axis=(1, 2)) == pytest.approx(odds @ (outputs == value), abs=0.05)
    result = loaded.apply(sample(2000, 1))
    assert loaded.certified_balanced_accuracy <= result.certified_balanced_accuracy < 0.7


def rewrite(path, **changes):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["mechanism.json"] = json.dumps(json.loads(members["mechanism.json"]) | changes)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 3}, "version 3"),
        ({"private": {"names": ["c"]}}, "damaged"),
        ({"columns": []}, "damaged"),
        ({"inputs": ["x"]}, "damaged"),
    ],
)
def test_other_versions_and_inconsistent_files_are_refused(saved, changes, message):
    rewrite(saved, **changes)
    with pytest.raises(ValueError, match=message):
        gl.TableMechanism.load(saved)


def test_a_file_without_a_profile_gives_the_same_rows_and_refuses_none(mechanism, saved):
    with zipfile.ZipFile(saved) as archive:
        members = {name: archive.read(name) for name in archive.namelist() if not name.startswith("profile/")}
    header = json.loads(members["mechanism.json"])
    del header["inputs"]
    with zipfile.ZipFile(saved, "w") as archive:
        for name, content in (members | {"mechanism.json": json.dumps(header)}).items():
            archive.writestr(name, content)
    rows = sample(50, 1).assign(kind="new")
    assert gl.TablePrivatizer.load(saved).transform(rows).equals(mechanism.privatize(rows, guard=False))
    assert gl.TableMechanism.load(saved).apply(rows).imputed_cells == {"kind": 50}


@pytest.mark.parametrize("change", [{"scale": 0}, {"weight": "1"}, {"mean": None}, {"spread": -1}])
def test_columns_with_impossible_scales_are_refused(saved, change):
    with zipfile.ZipFile(saved) as archive:
        first, second = json.loads(archive.read("mechanism.json"))["columns"]
    rewrite(saved, columns=[first | change, second])
    with pytest.raises(ValueError, match="damaged"):
        gl.TableMechanism.load(saved)


def test_damage_is_refused_or_harmless(mechanism, saved):
    whole, rows, refused = saved.read_bytes(), sample(20, 0), []
    for place in range(0, len(whole), len(whole) // 25):
        for content in (whole[:place], whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]):
            saved.write_bytes(content)
            try:
                loaded = gl.TableMechanism.load(saved)
            except ValueError as error:
                refused.append(str(error))
            else:
                assert loaded.apply(rows, rng=0).table.equals(mechanism.apply(rows, rng=0).table)
    assert len(refused) > 35
    assert all("damaged" in message for message in refused)
