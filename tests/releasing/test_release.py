"""What `release` promises about its output, and what it refuses."""

import datetime
import json
import re
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gaussleak as gl
from benchmarks.bench_commands import census
from benchmarks.bench_release import one_hot, trees, with_noise


def people(rows=600, seed=0, classes=("f", "m")):
    """Sorted by label, as files often are."""
    rng = np.random.default_rng(seed)
    code = np.sort(rng.integers(len(classes), size=rows))
    return pd.DataFrame(
        {
            "height": np.round(rng.normal(163 + 13 * code, 7), 1),
            "age": rng.integers(18, 80, rows),
            "job": np.where(rng.random(rows) < 0.25 + 0.4 * (code % 2), "trade", "care"),
            "sex": pd.Series(classes, dtype=object).iloc[code].to_numpy(),
        },
        index=np.arange(rows) * 3 + 7,
    )


def distortion(before, after, weights=None):
    """The definition, column by column."""
    total = 0
    for name, new in after.items():
        old = before[name].reset_index(drop=True)
        if pd.api.types.is_numeric_dtype(old):
            change = ((new - old) / (old.std(ddof=0) or 1)).astype(float) ** 2
        else:
            change = (new != old).astype(float)
        change = change.where(old.notna() & new.notna(), old.isna() != new.isna())
        total += (weights or {}).get(name, 1) * change.astype(float).mean()
    return total / after.shape[1]


def test_hides_a_label_that_the_raw_table_gives_away():
    table = people(3000)
    result = gl.release(table, private="sex", budget=0.3, rng=0)
    assert result.raw_audit.balanced_accuracy > 0.8
    assert result.audit.balanced_accuracy < min(0.56, result.certified_balanced_accuracy)
    assert result.certified_balanced_accuracy < 0.6
    assert np.corrcoef(result.table.age, table.age.iloc[result.order])[0, 1] > 0.8


def test_beats_linear_erasure_and_noise_at_the_same_budget():
    table = people(4000).sample(frac=1, random_state=0)
    table["height"] = table.height.round()
    result = gl.release(table, private="sex", budget=0.2, rng=0)
    rows = table.iloc[result.order]
    like, labels = rows.drop(columns="sex"), (rows.sex == "m").to_numpy(int)
    x = one_hot(like, like)
    # With two classes, least-squares erasure moves each class's mean to the overall mean.
    erased = x - np.array([x[labels == c].mean(axis=0) for c in (0, 1)])[labels] + x.mean(axis=0)
    ours, *theirs = (
        trees(z, labels, 2000) - 0.5 for z in (one_hot(result.table, like), erased, with_noise(x, x))
    )
    assert ours < min(theirs) / 2


def test_comes_near_the_limit_on_gaussian_data():
    x, c = gl.BinaryGaussian(0.5, 0, 2, 1).sample(10_000, rng=0)
    result = gl.release(pd.DataFrame({"x": x, "c": c}), private="c", budget=0.1, rng=0)
    limit = gl.optimal_mechanism(0.5, 0, 2, 1, 0.1 * x.var()).map_accuracy()
    assert limit < result.certified_balanced_accuracy < limit + 0.06


@settings(max_examples=12)
@given(
    seed=st.integers(0, 999), budget=st.floats(0.45, 1.5), weight=st.floats(0.2, 1.5), gaps=st.floats(0, 0.3)
)
def test_realised_distortion_is_as_defined_and_within_budget(seed, budget, weight, gaps):
    table = people(200, seed)
    for name in ("height", "job"):
        table[name] = table[name].mask(np.random.default_rng([seed, len(name)]).random(200) < gaps)
    result = gl.release(table, private="sex", budget=budget, weights={"age": weight}, rng=seed)
    assert result.distortion == pytest.approx(
        distortion(table.iloc[result.order], result.table, {"age": weight})
    )
    assert result.distortion <= budget


def test_a_stricter_target_is_met_at_a_higher_cost():
    targets = (0.6, 0.7, 0.8)
    results = [gl.release(people(), private="sex", max_balanced_accuracy=a, rng=0) for a in targets]
    assert [r.certified_balanced_accuracy for r in results] == pytest.approx(targets, abs=1e-5)
    assert all(r.certified_balanced_accuracy <= a for r, a in zip(results, targets, strict=True))
    assert results[0].distortion > results[1].distortion > results[2].distortion


@pytest.mark.parametrize(("mode", "limit"), [("budget", 0.001), ("max_balanced_accuracy", 0.51)])
def test_a_refusal_gives_what_can_be_reached(mode, limit):
    with pytest.raises(ValueError, match="cannot be") as refusal:
        gl.release(people(100), private="sex", rng=0, **{mode: limit})
    reach = float(re.search(r"about (\d\.\d+)", str(refusal.value))[1])
    assert gl.release(people(100), private="sex", rng=0, **{mode: reach}).rows == 100
    with pytest.raises(ValueError, match="cannot be"):
        gl.release(people(100), private="sex", rng=0, **{mode: reach * 0.97})


def every_type(rows=400):
    rng = np.random.default_rng(0)
    group, gap = rng.integers(4, size=rows), rng.random(rows) < 0.3
    days = pd.Series(np.datetime64("2020-01-01", "s") + (90 * group + rng.integers(60, size=rows)) * 86400)
    words = np.array(["a", "é", "=1+1", "d"], dtype=object)[group]
    return pd.DataFrame(
        {
            "price": np.round(rng.lognormal(group), 2),
            "single": rng.normal(group).astype("float32"),
            "small": (group * 60 + rng.integers(60, size=rows)).astype("uint8"),
            "huge": np.where(group, 2**63 - 1, 0),
            "codes": group * 10,
            "nullable": pd.Series(group * 40 + rng.integers(30, size=rows), dtype="Int64").mask(group == 0),
            "whole floats": np.where(gap, np.nan, rng.integers(100, size=rows)),
            "flag": group > 1,
            "maybe": pd.Series(group == 1, dtype="boolean").mask(group == 3),
            "text": pd.Series(words, dtype="string").mask(group == 2),
            "objects": pd.Series(words, dtype=object),
            "ordered": pd.Categorical(group, categories=[3, 2, 1, 0, 9], ordered=True),
            "day": days.mask(group == 1),
            "zoned": (days + pd.Timedelta(90, "min")).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
            "dates": days.dt.date,
            "wait": pd.to_timedelta(rng.integers(10_000, size=rows), unit="s"),
            "decimal": [Decimal(int(v)) / 4 for v in rng.integers(400, size=rows)],
            "constant": 0.1,
            "empty": np.nan,
            7: group / 2,
            "label": rng.random(rows) < 0.3 + 0.1 * group,
        }
    )


def test_output_has_the_names_types_and_valid_values_of_the_input(tmp_path):
    table = every_type()
    result = gl.release(table, private="label", budget=0.25, rng=0)
    out, raw = result.table, table.drop(columns="label")
    assert out.dtypes.drop("ordered").equals(raw.dtypes.drop("ordered"))
    assert out.ordered.dtype == pd.CategoricalDtype([3, 2, 1, 0], ordered=True)
    for name in ("codes", "flag", "maybe", "text", "objects", "ordered", "constant", 7):
        assert out[name].dropna().isin(raw[name]).all()
    for name in ("price", "single", "small", "huge", "nullable", "day", "zoned", "dates", "wait", "decimal"):
        assert out[name].dropna().between(raw[name].min(), raw[name].max()).all()
    assert out.price.equals(out.price.round(2))
    assert out["whole floats"].equals(out["whole floats"].round())
    assert out.day.equals(out.day.dt.normalize())
    assert (type(out.dates[0]), type(out.decimal[0])) == (datetime.date, Decimal)
    assert out["empty"].isna().all()
    assert 0.15 < out.nullable.isna().mean() < 0.35
    assert not out.loc[:, raw.notna().all()].isna().any(axis=None)
    result.mechanism.save(tmp_path / "saved")
    again = gl.TableMechanism.load(tmp_path / "saved").apply(table, rng=1).table
    pd.testing.assert_frame_equal(again, result.mechanism.apply(table, rng=1).table)


@pytest.mark.parametrize("classes", [(True, False), (1.5, 2, 3), ((0, 1), (1, 0)), ("a", 1, 2.5, "d", "e")])
def test_labels_of_any_type_and_number(classes):
    table = people(300, classes=classes)
    result = gl.release(table, private="sex", budget=0.6, rng=0)
    assert result.chance_balanced_accuracy == 1 / len(classes)
    assert result.certified_balanced_accuracy < 1 / len(classes) + 0.25
    assert result.mechanism.apply(table, rng=0).rows == 300


def test_rows_are_shuffled_and_the_unlabelled_are_counted():
    table = people()
    table.iloc[[3, 50], -1], table.iloc[99, -1] = None, " "
    untouched = table.copy()
    result = gl.release(table, private="sex", budget=0.3, rng=0)
    pd.testing.assert_frame_equal(table, untouched)
    assert result.table.index.equals(pd.RangeIndex(597))
    assert sorted(result.order) == sorted(set(range(600)) - {3, 50, 99})
    assert abs(np.corrcoef(result.order, np.arange(597))[0, 1]) < 0.15
    assert "Left out 3 with no label" in result.summary()
    report = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert report["unlabelled_rows"] == 3
    assert all(hasattr(result, name) for name in report)
    assert report["audit"]["balanced_accuracy"] == result.audit.balanced_accuracy


def test_randomness_is_fresh_unless_seeded():
    a, b, c, d = (gl.release(people(100), private="sex", budget=0.6, rng=rng) for rng in (1, 1, None, None))
    assert a.table.equals(b.table)
    assert not np.array_equal(c.order, d.order)


def test_no_one_is_released_as_themselves():
    table = people(300).assign(height=lambda t: t.height + np.random.default_rng(0).random(300))
    table.iloc[5, :3] = [950.0, 200, "astronaut"]
    for seed in range(6):
        codebook = gl.release(table, private="sex", max_balanced_accuracy=1, rng=seed).mechanism.codebook
        assert codebook.height.max() < 300
        assert not codebook.height.isin(table.height).any()
        assert "astronaut" not in set(codebook.job)


@pytest.mark.parametrize("dtype", ["category", pd.ArrowDtype(pa.dictionary(pa.int32(), pa.string()))])
def test_rare_levels_reach_no_file(dtype, tmp_path):
    table = people(100)
    table["job"] = pd.Series(["astronaut", *table.job[1:]], index=table.index).astype(dtype)
    assert "astronaut" in repr(pa.array(table.job))
    result = gl.release(table, private="sex", budget=1, rng=0)
    assert result.table.job.dtype == dtype
    assert "astronaut" not in repr(pa.array(result.table.job))
    gl.write_table(result.table, tmp_path / "out.parquet")
    assert "astronaut" not in repr(pq.read_table(tmp_path / "out.parquet")["job"].chunks)


def test_copies_are_refused_but_people_who_are_alike_are_not():
    options = {"private": "sex", "budget": 1, "rng": 0}
    alike = people(400).assign(height=lambda t: t.height // 10, age=lambda t: t.age // 20)
    assert alike.duplicated().mean() > 0.5
    assert gl.release(alike, **options).rows == 400
    copied = pd.concat([people(200), people(200).sample(40, random_state=0)])
    with pytest.raises(ValueError, match=r"of the 240 labelled rows repeat.*allow_copies"):
        gl.release(copied, **options)
    assert gl.release(copied, allow_copies=True, **options).rows == 240


def test_the_summary_says_why_a_release_is_weak():
    table = people(300).assign(title=lambda t: t.sex.map({"f": "Ms", "m": "Mr"}))
    table.iloc[:2, 3] = "x"
    result = gl.release(table, private="sex", max_balanced_accuracy=1, weights={"age": 2}, rng=0)
    summary = " ".join(result.summary().split())
    for words in ("Most of the leak", "budget: 'title'", "only 2 rows", "chance is 0.500", "flattered"):
        assert words in summary
    rows = table.iloc[result.order]
    assert result.column_distortions["age"] == pytest.approx(distortion(rows, result.table[["age"]]))


def test_tiny_classes_are_released_without_an_audit():
    table = people(100).assign(sex=[*["a", "b"] * 10, *np.repeat(np.arange(40), 2).astype(str)])
    assert gl.release(table, private="sex", budget=2, rng=0).audit is None


def test_units_do_not_matter():
    table = people(200).assign(height=lambda t: t.height + np.random.default_rng(0).random(200))
    usual, tiny = (
        gl.release(table.assign(height=table.height * unit), private="sex", budget=0.4, rng=0)
        for unit in (1, 2.0**-700)
    )
    assert tiny.distortion == pytest.approx(usual.distortion)


def test_a_table_of_few_kinds_of_row_needs_no_budget():
    table = people()[["job", "sex"]]
    assert gl.release(table, private="sex", budget=0, rng=0).distortion == 0


def test_memory_stays_under_two_kilobytes_a_row():
    table, release = census(50_000, np.random.default_rng(0)), gl.release
    tracemalloc.start()
    try:
        result = release(table, private="label", budget=1, rng=0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2000 * result.rows


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.assign(name=[f"p{i}" for i in range(100)], id=range(100)), {}, "Drop .*'name', 'id'"),
        (lambda t: t.assign(id=[0, *range(99)]), {}, "Drop .*'id'"),
        (
            lambda t: t.assign(name=[f"p{i // 2}" for i in range(100)]),
            {},
            "'name' has no value that is common",
        ),
        (lambda t: t.assign(job=["care", "Care", *t.job[2:]]), {}, "'job' has .* letter case.*row 2"),
        (lambda t: t.head(20).assign(sex=["f", "m"] * 10), {}, "too few rows"),
        (lambda t: t.assign(sex="f"), {}, "at least 2 different labels"),
        (lambda t: t.assign(sex=["x", *t.sex[1:]]), {}, "label in row 1 has no other"),
        (lambda t: t.assign(sex=[1, "1"] * 50), {}, "differ only in type"),
        (lambda t: t.assign(height=[1, np.inf] * 50), {}, "'height' is infinite in row 2"),
        (lambda t: t.assign(height=[1, 1e200] * 50), {}, "'height' is beyond .* in row 2"),
        (lambda t: t.to_numpy(), {}, "must be a pandas DataFrame"),
        (None, {"private": "sexx"}, "did you mean 'sex'"),
        (None, {"budget": None}, "exactly one of"),
        (None, {"max_balanced_accuracy": 0.6}, "exactly one of"),
        (None, {"budget": np.nan}, "budget must be finite"),
        (None, {"budget": None, "max_balanced_accuracy": 60}, "between 0 and 1"),
        (None, {"budget": None, "max_balanced_accuracy": 0.4}, "chance is 0.5"),
        (None, {"weights": {"age": -1}}, "weight of 'age'"),
        (None, {"weights": {"wage": 1}}, "weighted column 'wage'"),
        (None, {"weights": [1, 2]}, "weights must map"),
    ],
)
def test_refusals_name_the_cause(change, options, message):
    table = change(people(100)) if change else people(100)
    with pytest.raises(ValueError, match=message):
        gl.release(table, **{"private": "sex", "budget": 0.5} | options)
