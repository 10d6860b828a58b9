"""New rows that cannot be scored are refused, and the folds of a cross-validation are not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import KFold

import gaussleak as gl
from gaussleak.tables.schema import Schema
from gaussleak.transformer.profile import Profile


def applicants(rows, seed=0):
    """Incomes have a heavy tail, most debts are zero, some towns are rare, and a tenth of ages are blank."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "income": rng.lognormal(10, 1, rows).round(),
            "debt": (rng.lognormal(7, 1, rows) * (rng.random(rows) < 0.2)).round(),
            "height": rng.normal(170, 8, rows).round(),
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(18, 80, rows)),
            "year": rng.integers(2019, 2021, rows),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(30, size=rows), "D"),
            "job": rng.choice(["care", "trade"], rows),
            "town": rng.geometric(0.1, rows).astype(str),
            "sex": rng.choice(["f", "m"], rows),
        }
    )


@pytest.fixture(scope="module")
def fitted():
    table = applicants(1000)
    return gl.TablePrivatizer("sex", random_state=0).fit(table, table.income > 20_000)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t[:1].mask(t[:1].notna()), "row 1 is blank in 8 of the 8"),
        (lambda t: t.drop(index=7).reindex(t.index), "row 8 is blank"),
        (lambda t: t[:1].assign(income=np.nan), "'income' is blank in 1 of 1 rows"),
        (lambda t: t[:1].assign(job="secret"), "'job' has an unknown category in 1 of 1 rows"),
        (lambda t: t.assign(job=t.job.mask(t.index % 5 == 1)), "'job' is blank in 60 of 300.*in row 2"),
        (lambda t: t.assign(age=None), r"'age' is blank in 300 of 300 rows.*against [\d.]+%"),
        (lambda t: t.assign(town="secret"), "'town' has an unknown category in 300 of 300"),
        (lambda t: t.assign(income=t.income * 100), "'income' are far from"),
        (lambda t: t.assign(income=t.income / 100), "'income' are far from"),
        (lambda t: t.assign(debt=t.debt * 100), "'debt' are far from"),
        (lambda t: t.assign(height=t.height / 2.54), "'height' are far from"),
        (lambda t: t[:1].assign(height=1700), "'height' are far from"),
    ],
)
def test_rows_that_cannot_be_scored_are_refused_unless_told_otherwise(fitted, change, message):
    new = change(applicants(300, 1))
    for release in fitted.transform, fitted.mechanism_.apply:
        with pytest.raises(ValueError, match=message) as refusal:
            release(new)
        assert "secret" not in str(refusal.value)
    assert fitted.mechanism_.apply(new, guard=False).rows == len(new)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "change",
    [
        lambda t: t[:0],
        lambda t: t[:1].assign(age=np.nan, town="new"),
        lambda t: t.nlargest(5, "income"),
        lambda t: t[t.debt > 0],
        lambda t: t.assign(income=t.income * 1.5, year=2030, day=t.day + pd.Timedelta(days=4000)),
    ],
)
def test_rows_that_fitting_prepared_for_pass_in_silence(fitted, change):
    new = change(applicants(300, 1))
    assert len(fitted.transform(new)) == len(new)


def test_the_only_gap_and_the_only_new_category_pass_with_a_warning(fitted):
    new = applicants(50, 1)
    new.loc[3, "height"], new.loc[4, "job"] = np.nan, "pilot"
    with pytest.warns(UserWarning, match="'height' is blank in 1 of 50 rows; column 'job' has an unknown"):
        z = fitted.transform(new)
    assert z.drop(index=[3, 4]).equals(fitted.transform(new.drop(index=[3, 4])))


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from([200, 2000]), st.sampled_from([2, 5]), st.booleans())
def test_no_fold_is_refused_even_in_sorted_rows(seed, rows, folds, is_sorted):
    table = applicants(rows, seed).drop(columns="sex")
    table.loc[0, ["height", "job"]] = np.nan, "pilot"
    table = table.sort_values("height") if is_sorted else table
    for train, test in KFold(folds).split(table):
        old, new = table.iloc[train], table.iloc[test]
        schema = Schema.fit(old, fewest_owners=3)
        novel = Profile.of(schema, old, schema.values(old)).check(schema, new, schema.values(new), test)
        assert any("'height' is blank" in text for text in novel) == (0 in new.index)
