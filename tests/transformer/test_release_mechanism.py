"""Applying a fitted mechanism to new rows, and its stored form."""

import json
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
    return gl.release(sample(1500, 0), private="c", budget=0.35, rng=0).mechanism


@pytest.fixture
def saved(mechanism, tmp_path):
    mechanism.save(tmp_path / "mechanism.zip")
    return tmp_path / "mechanism.zip"


def test_new_rows_of_the_same_population_are_hidden(mechanism):
    result = mechanism.apply(sample(4000, 1), rng=0)
    assert result.raw_audit.balanced_accuracy > 0.75
    assert result.audit.balanced_accuracy < mechanism.certified_balanced_accuracy < 0.62
    assert result.distortion == pytest.approx(mechanism.distortion, abs=0.03)


def test_a_changed_population_raises_the_certificate(mechanism):
    result = mechanism.apply(sample(3000, 1, gap=-4), rng=0)
    assert result.certified_balanced_accuracy > result.audit.interval[0] > 0.7


def test_unseen_values_extra_columns_and_labels_of_another_type(mechanism):
    new = pd.DataFrame(
        {"c": [1.0, 0.0, None], "id": [1, 2, 3], "kind": ["z", None, "a"], "x": [np.nan, 1e30, 0]}
    )
    result = mechanism.apply(new, rng=0)
    assert (result.rows, result.unlabelled_rows, result.certified_balanced_accuracy) == (2, 1, 1)
    assert len(result.table.merge(mechanism.codebook.drop_duplicates())) == 2
    assert list(result.table) == ["x", "kind"]
    assert result.audit is None
    assert "its own bound" in result.summary()


def test_privatize_keeps_the_order_and_draws_at_the_stated_odds(mechanism):
    rows = sample(5, 2)
    many = rows.loc[rows.index.repeat(2000)]
    z = mechanism.privatize(many, many.c, rng=0)
    expected = mechanism.probabilities(rows, rows.c) @ mechanism.codebook.x.to_numpy()
    assert z.x.to_numpy().reshape(5, -1).mean(axis=1) == pytest.approx(expected, abs=0.08)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(c=[0, 1, 2, 0]), "label in row 3 that the mechanism was not fitted"),
        (lambda t: t.assign(kind="A"), "'kind' has values that differ only in letter case"),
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


def test_a_loaded_mechanism_is_the_same_and_its_file_is_private(mechanism, saved):
    loaded, rows = gl.TableMechanism.load(saved), sample(200, 3)
    assert repr(loaded) == repr(mechanism)
    assert loaded.sibson(2) == mechanism.sibson(2)
    assert loaded.apply(rows, rng=5).table.equals(mechanism.apply(rows, rng=5).table)
    assert saved.stat().st_mode & 0o077 == 0


def test_categories_that_arrow_cannot_hold_are_saved_as_text(tmp_path):
    table = sample(200, 0).assign(x=lambda t: pd.cut(t.x, 3), kind=[1, "a"] * 100)
    mechanism = gl.release(table, private="c", budget=0.3, rng=0).mechanism
    mechanism.save(tmp_path / "saved")
    again = gl.TableMechanism.load(tmp_path / "saved").apply(table, rng=0).table
    assert again.to_csv() == mechanism.apply(table, rng=0).table.to_csv()


def test_a_version_1_file_keeps_its_meaning():
    """The file was fitted to generated rows, and the figures were taken when it was saved."""
    loaded = gl.TableMechanism.load(Path(__file__).with_name("mechanism_v1.zip"))
    rows = pd.DataFrame({"x": [-1.0, 2.0], "kind": ["b", "a"], "day": pd.to_datetime(["2020-01-05", None])})
    assert loaded.certified_balanced_accuracy == pytest.approx(0.78626039)
    means = loaded.probabilities(rows, [0, 1]) @ loaded.codebook.x.to_numpy()
    assert means == pytest.approx([-0.33696886, 1.40311617])
    released = loaded.privatize(rows, [0, 1], rng=0)
    assert set(released.kind) <= {"a", "b"}
    assert released.day.dt.year.eq(2020).all()


def rewrite(path, **changes):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["mechanism.json"] = json.dumps(json.loads(members["mechanism.json"]) | changes)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"version": 2}, "version 2"), ({"classes": ["0"]}, "damaged"), ({"columns": []}, "damaged")],
)
def test_other_versions_and_inconsistent_files_are_refused(saved, changes, message):
    rewrite(saved, **changes)
    with pytest.raises(ValueError, match=message):
        gl.TableMechanism.load(saved)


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
