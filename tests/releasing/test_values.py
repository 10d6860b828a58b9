"""What a released table holds: valid values, with the raw distribution and rules, and no one's own."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gaussleak as gl
from benchmarks import bench_release as measures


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


@settings(max_examples=10)
@given(seed=st.integers(0, 999), weight=st.floats(0.2, 1.5), gaps=st.floats(0, 0.3))
def test_distortion_is_as_defined_and_gaps_keep_their_share(people, seed, weight, gaps):
    table = people(200, seed)
    for name in ("height", "job"):
        table[name] = table[name].mask(np.random.default_rng([seed, len(name)]).random(200) < gaps)
    result = gl.release(table, private="sex", weights={"age": weight}, rng=seed)
    assert result.distortion == pytest.approx(
        distortion(table.iloc[result.order], result.table, {"age": weight})
    )
    assert (result.table.isna().mean() - table.isna().mean()).abs().max() <= 0.03


@pytest.fixture(scope="module")
def survey():
    table = measures.survey(5000, np.random.default_rng(0))
    result = gl.release(table, private="sex", rng=0)
    return table.iloc[result.order].drop(columns="sex").reset_index(drop=True), result


def test_a_survey_analyses_like_the_real_one(survey):
    raw, result = survey
    assert measures.largest_distance(raw, result.table) < 0.02
    assert measures.correlation_change(raw, result.table) < 0.05
    assert measures.coefficient_moves(raw, result.table) < 1
    assert measures.discriminator(raw, result.table, result.groups) < 0.62
    assert result.table.hdl.lt(40).mean() == pytest.approx(raw.hdl.lt(40).mean(), abs=0.005)
    assert result.table.duplicated().mean() < 0.05
    assert result.table.merge(raw).empty


def test_skip_patterns_and_orders_hold(survey):
    out = survey[1].table
    assert out.smoker.isna().equals(out.age < 18)
    assert out.schooling.isna().equals(out.age < 18)
    assert out.cigarettes.notna().equals(out.smoker.eq("yes").fillna(False).astype(bool))
    assert out.age[out.pregnancies.notna()].min() >= 20
    assert out.systolic.isna().equals(out.diastolic.isna())
    assert not (out.systolic <= out.diastolic).any()
    assert set(out.schooling.dropna()) == {1, 2, 3, 4, 5, 9}


def test_prevalence_by_age_band_is_kept(survey):
    raw, result = survey
    before, after = (t.diabetes.groupby(np.digitize(t.age, [18, 40, 65])).mean() for t in (raw, result.table))
    assert (before - after).abs().max() < 0.02


def test_the_fidelity_agrees_with_other_tools(survey):
    raw, result = survey
    assert result.fidelity.largest_distance == pytest.approx(
        measures.largest_distance(raw, result.table), abs=2e-3
    )
    assert result.fidelity.correlation_change >= measures.correlation_change(raw, result.table) - 5e-3
    assert result.fidelity.columns["height"].retained == pytest.approx(
        raw.height.corr(result.table.height), abs=1e-3
    )
    assert result.fidelity.columns["race"].retained == pytest.approx(raw.race.eq(result.table.race).mean())
    assert result.fidelity.columns["smoker"].missing_after == pytest.approx(result.table.smoker.isna().mean())
    assert result.fidelity.distinct_after == len(result.table.drop_duplicates())


def test_the_discriminator_notices_a_release_that_is_unlike_the_table(people, monkeypatch):
    table = people(2000)
    assert gl.release(table, private="sex", rng=0).fidelity.discriminator < 0.56
    monkeypatch.setattr("gaussleak.releasing.decoder.draw_numbers", lambda targets, pool, *_: np.median(pool))
    assert gl.release(table, private="sex", rng=0).fidelity.discriminator > 0.9


def test_sums_nested_categories_and_dates_in_order_hold(people):
    rng, table = np.random.default_rng(0), people(1500)
    town = rng.integers(12, size=1500)
    start = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(700, size=1500), unit="D")
    table = table.assign(
        rent=rng.gamma(4, 200, 1500).round(2),
        food=rng.gamma(3, 100, 1500).round(2),
        total=lambda t: (t.rent + t.food).round(2),
        town=[f"town {chr(97 + t)}" for t in town],
        region=np.array(["north", "south", "west"])[town // 4],
        start=start,
        end=start + pd.to_timedelta(rng.geometric(0.2, 1500) - 1, unit="D"),
    )
    out = gl.release(table, private="sex", rng=0).table
    np.testing.assert_allclose(out.rent + out.food, out.total, atol=1e-6)
    assert len(out[["town", "region"]].drop_duplicates()) == 12
    assert (out.start <= out.end).all()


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
            "local days": days.dt.tz_localize("Europe/Paris"),
            "compact": days.dt.strftime("%Y%m%d").astype(int),
            "dates": days.dt.date,
            "wait": pd.to_timedelta(rng.integers(10_000, size=rows), unit="s"),
            "decimal": [Decimal(int(v)) / 4 for v in rng.integers(400, size=rows)],
            "constant": 0.1,
            "empty": np.nan,
            7: group / 2,
            "label": rng.random(rows) < 0.3 + 0.1 * group,
        }
    )


def test_output_has_the_names_types_and_valid_values_of_the_input():
    table = every_type()
    result = gl.release(table, private="label", rng=0)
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
    assert out["local days"].equals(out["local days"].dt.normalize())
    assert pd.to_datetime(out.compact.astype(str), format="%Y%m%d").notna().all()


def test_no_value_that_few_people_hold_is_released(people):
    table = people(600).assign(
        height=lambda t: t.height + np.random.default_rng(0).random(600), rooms=np.arange(600) % 4
    )
    table.iloc[5, :3] = [9e8, 200, "astronaut"]
    table.iloc[:3, -1] = 9
    result = gl.release(table, private="sex", rng=0)
    out, ordinary = result.table, table.height[table.height < 1000]
    assert not out.height.isin(table.height).any()
    assert (set(out.job), set(out.rooms)) == ({"care", "trade"}, {0, 1, 2, 3})
    assert out.age.max() < 85
    assert out.height.max() < ordinary.max()
    assert out.height.std() == pytest.approx(ordinary.std(), rel=0.03)
    assert result.fidelity.columns["height"].retained > 0.4
    summary = " ".join(result.summary().split())
    assert "1 of 'job'" in summary
    assert "1 of 'rooms'" in summary
    assert "1 of 'height'" in summary


def test_rows_meet_real_ones_less_often_than_new_peoples_do(people):
    table, fresh = (people(1500, seed).assign(height=lambda t: t.height.round()) for seed in (0, 1))
    out, known = gl.release(table, private="sex", rng=0).table, table.drop(columns="sex")
    assert len(out.merge(known.drop_duplicates())) < len(fresh.merge(known.drop_duplicates()))
    assert out.merge(known.drop_duplicates(keep=False)).empty


@pytest.mark.parametrize("dtype", ["category", pd.ArrowDtype(pa.dictionary(pa.int32(), pa.string()))])
def test_rare_levels_reach_no_file(people, dtype, tmp_path):
    table = people(100)
    table["job"] = pd.Series(["astronaut", *table.job[1:]], index=table.index).astype(dtype)
    assert "astronaut" in repr(pa.array(table.job))
    result = gl.release(table, private="sex", rng=0)
    assert result.table.job.dtype == dtype
    assert "astronaut" not in repr(pa.array(result.table.job))
    gl.write_table(result.table, tmp_path / "out.parquet")
    assert "astronaut" not in repr(pq.read_table(tmp_path / "out.parquet")["job"].chunks)


def test_a_dense_table_keeps_its_rows_apart_and_its_covariance():
    rng, label = np.random.default_rng(0), np.arange(1200) % 2
    x = (rng.normal(size=(1200, 8)) + label[:, None]) @ rng.normal(size=(8, 120)) + rng.normal(
        size=(1200, 120)
    )
    result = gl.release(pd.DataFrame(x).assign(label=label), private="label", rng=0)
    assert not result.table.duplicated().any()
    assert abs(np.corrcoef(result.table.T) - np.corrcoef(x.T)).max() < 0.05
    assert result.certified_balanced_accuracy == 0.5


def test_units_do_not_matter(people):
    table = people(200).assign(height=lambda t: t.height + np.random.default_rng(0).random(200))
    usual, tiny = (
        gl.release(table.assign(height=table.height * unit), private="sex", rng=0) for unit in (1, 2.0**-700)
    )
    assert tiny.distortion == pytest.approx(usual.distortion, rel=0.4)


def stays(rows, seed):
    """Hospital stays of a few days, over five years. Some have not ended, and some ended in death."""
    rng = np.random.default_rng(seed)
    male, days = rng.random(rows) < 0.5, rng.geometric(0.3, rows) - 1
    admitted = pd.Timestamp("2019-01-01") + pd.to_timedelta(rng.integers(1800, size=rows), "D")
    table = pd.DataFrame(
        {"male": male, "height": rng.normal(163 + 13 * male, 7).round(), "admitted": admitted}
    )
    table["discharged"] = (table.admitted + pd.to_timedelta(days, "D")).where(rng.random(rows) < 0.9)
    table["died"] = table.discharged.where(rng.random(rows) < 0.1)
    table["days"] = (table.discharged - table.admitted).dt.days
    table["born"] = pd.Timestamp("1930-01-01") + pd.to_timedelta(rng.integers(25_000, size=rows), "D")
    return table.assign(age=(table.admitted - table.born).dt.days // 365.25)


@settings(max_examples=4)
@given(seed=st.integers(0, 999))
def test_the_time_between_two_close_dates_keeps_its_distribution(seed):
    table = stays(600, seed)
    out = gl.release(table, private="male", rng=seed).table
    days = (out.discharged - out.admitted).dt.days
    assert days.mean() == pytest.approx(table.days.mean(), rel=0.2)
    assert days.min() >= 0
    assert (days.fillna(-1) == out.days.fillna(-1)).mean() > 0.99
    assert (out.died == out.discharged)[out.died.notna()].all()
    assert out.died.count() == pytest.approx(table.died.count(), abs=8)
    assert table.discharged.min() <= out.discharged.min() < out.discharged.max() <= table.discharged.max()
    assert (
        measures.largest_distance(*(t.discharged.dropna().astype("int64").to_frame() for t in (table, out)))
        < 0.05
    )
    # An age stays as near to the date of birth as it is in the table.
    before, after = (t.age + (t.born - table.born[0]).dt.days / 365.25 for t in (table, out))
    assert np.ptp(after) < 1.2 * np.ptp(before)


def test_close_dates_keep_their_gaps_and_their_days_of_the_month():
    rng = np.random.default_rng(0)
    months, terms = rng.integers(40, size=1500), rng.integers(1, 4, 1500)
    ends = pd.date_range("2020-01-31", periods=50, freq="ME")
    table = pd.DataFrame(
        {"sex": rng.integers(2, size=1500), "start": ends[months], "end": ends[months + terms]}
    )
    table = table.assign(**{name: table[name].mask(rng.random(1500) < 0.1) for name in ("start", "end")})
    out = gl.release(table.assign(size=rng.normal(size=1500)), private="sex").table
    assert out.end.dropna().dt.is_month_end.all()
    assert (out.end - out.start).dt.days.dropna().between(28, 93).mean() > 0.97
    np.testing.assert_allclose(out[["start", "end"]].count(), table[["start", "end"]].count(), atol=30)


@pytest.mark.parametrize("mark", [".", ","])
def test_measurements_with_detection_limits_are_released_as_measurements(mark):
    rng = np.random.default_rng(0)
    male = rng.random(800) < 0.5
    level = rng.lognormal(2 + 1.5 * male, 0.7).round(1)
    texts = np.select([level < 5, level > 70], ["<5", ">70"], np.char.replace(level.astype(str), ".", mark))
    table = pd.DataFrame({"male": male, "crp": pd.Series(texts).mask(rng.random(800) < 0.1)})
    result = gl.release(table.assign(weight=rng.normal(70, 9, 800)), private="male")
    out = result.table.crp
    assert out.dtype == table.crp.dtype
    for bound in ("<5", ">70"):
        assert (out == bound).sum() == pytest.approx((table.crp == bound).sum(), abs=10)
    numbers = pd.to_numeric(out, errors="coerce").dropna()
    assert numbers.between(5, 70).all()
    assert numbers.mean() == pytest.approx(level[(level >= 5) & (level <= 70)].mean(), rel=0.1)
    audited = gl.audit(table[["crp"]], male)
    assert audited.balanced_accuracy > 0.73
    assert not audited.unread_columns


def test_measurements_stored_as_text_are_refused_and_not_wiped_out(people):
    table = people(600)
    doses = np.where(np.arange(600) % 4, np.random.default_rng(0).integers(200, size=600) / 10, 0).astype(str)
    with pytest.raises(ValueError, match="'dose' holds numbers as text"):
        gl.release(table.assign(dose=doses), private="sex")


def test_many_codes_under_a_header_like_ethnicity_are_classes_and_not_bands(people):
    table = people(800).assign(ethnicity=np.arange(800) % 16, years=np.arange(800) % 16)
    coded = gl.release(table.drop(columns="years"), private="ethnicity")
    assert coded.chance_balanced_accuracy == 1 / 16
    assert gl.release(table.drop(columns="ethnicity"), private="years").chance_balanced_accuracy == 1 / 4


def test_the_summary_counts_the_rows_whose_kept_values_are_rare(people):
    table = people(400).assign(ward=["rare"] * 4 + ["common"] * 396)
    assert "In 4 rows the kept" in gl.release(table, private="sex", keep="ward").summary()
