"""`TablePrivatizer` as a modeller uses it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_checks

import gaussleak as gl


def people(rows, seed=0):
    """The score is skill plus a shift for men, and height gives sex away, so skill can be kept without it."""
    rng = np.random.default_rng(seed)
    male, skill = rng.random(rows) < 0.4, rng.normal(size=rows)
    table = pd.DataFrame(
        {
            "score": np.round(skill + 1.5 * male, 2),
            "height": np.round(rng.normal(163 + 15 * male, 5)).astype(int),
            "job": np.where(rng.random(rows) < 0.2 + 0.5 * male, "trade", "care"),
            "sex": np.where(male, "m", "f"),
        }
    )
    return table, skill


def modelled(privatizer, model):
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["job"]), remainder=StandardScaler()
    )
    return make_pipeline(privatizer, columns, model)


def attack(z, c):
    """The balanced accuracy, on the second half, of a tree that is trained on the first."""
    z, c, half = pd.get_dummies(pd.DataFrame(z)).to_numpy(float), np.asarray(c), len(z) // 2
    tree = DecisionTreeClassifier(min_samples_leaf=30, class_weight="balanced").fit(z[:half], c[:half])
    return balanced_accuracy_score(c[half:], tree.predict(z[half:]))


@pytest.fixture(scope="module")
def fitted():
    table, skill = people(3000)
    return gl.TablePrivatizer("sex", max_balanced_accuracy=0.58, random_state=0).fit(table, skill > 0)


def test_the_label_is_hidden_and_the_task_is_kept_without_the_label(fitted):
    new, skill = people(8000, 1)
    z = fitted.transform(new.drop(columns="sex"))
    assert z.dtypes.equals(new.dtypes.drop("sex"))
    assert attack(new.drop(columns="sex"), new.sex) > 0.9
    assert attack(z, new.sex) < fitted.certified_balanced_accuracy_ + 0.03 <= 0.61
    assert attack(z, skill > 0) > 0.82
    decisions = pd.Series(skill > 0).groupby(z.astype(str).sum(axis=1)).transform("mean") > 0.5
    assert np.ptp(decisions.groupby(new.sex).mean()) < fitted.certified_parity_gap_ + 0.03 <= 0.19


@given(st.lists(st.integers(0, 199), min_size=1, max_size=30), st.booleans())
def test_a_row_has_one_output_in_any_batch_and_any_dtype(fitted, rows, narrow):
    new = people(200, 2)[0]
    batch = new.iloc[rows]
    types = (
        {"score": "float32", "height": "Int64", "job": "category"} if narrow else dict.fromkeys(new, object)
    )
    z = fitted.transform(batch.astype(types)[["job", "height", "score"]])
    assert z.equals(fitted.transform(new).iloc[rows])


def test_rows_at_equal_distance_from_two_codewords_do_not_depend_on_the_batch():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.choice(list("abcde"), (1500, 9)), columns=[*"stuvwxyz", "c"]).assign(
        c=[0, 1] * 750
    )
    privatizer = gl.TablePrivatizer("c", max_balanced_accuracy=1, sees_label=True, random_state=0).fit(table)
    pieces = [privatizer.transform(table[first : first + 3]) for first in range(0, 150, 3)]
    assert pd.concat(pieces).equals(privatizer.transform(table)[:150])


def test_dask_partitions_give_the_same_rows(fitted):
    distributed, dd = pytest.importorskip("dask.distributed"), pytest.importorskip("dask.dataframe")
    new = people(900, 3)[0].drop(columns="sex")
    local = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**local) as cluster, distributed.Client(cluster):
        z = dd.from_pandas(new, npartitions=4).map_partitions(fitted.transform).compute()
    pd.testing.assert_frame_equal(z, fitted.transform(new), check_dtype=False)


def test_pipeline_grid_search_clone_and_pickle():
    table, skill = people(1500)
    pipeline = modelled(gl.TablePrivatizer("sex", random_state=0), LogisticRegression())
    search = GridSearchCV(
        pipeline, {"tableprivatizer__max_balanced_accuracy": [0.65, 0.8]}, cv=2, error_score="raise"
    )
    new, truth = people(2000, 1)
    best = pickle.loads(pickle.dumps(search.fit(table, skill > 0).best_estimator_))
    assert best.score(new.drop(columns="sex"), truth > 0) > 0.8
    assert best[:1].get_feature_names_out().tolist() == ["score", "height", "job"]
    assert clone(best[0]).fit(table, skill > 0).transform(new).equals(best[0].transform(new))


def test_a_saved_privatizer_is_a_pipeline_step_that_is_not_fitted_again(fitted, tmp_path):
    fitted.save(tmp_path / "sex.zip")
    loaded, (new, skill) = gl.TablePrivatizer.load(tmp_path / "sex.zip"), people(1000, 1)
    pipeline = clone(modelled(loaded, LogisticRegression())).fit(new.drop(columns="sex"), skill > 0)
    assert pipeline.score(new, skill > 0) > 0.8
    assert pipeline[0].transform(new).equals(fitted.transform(new))
    assert (loaded.transform(new.to_numpy()) == fitted.transform(new).to_numpy()).all()
    assert loaded.certified_balanced_accuracy_ == fitted.certified_balanced_accuracy_
    assert loaded.get_feature_names_out().tolist() == ["score", "height", "job"]
    with pytest.raises(ValueError, match="'score' is blank"):
        loaded.transform(new.assign(score=np.nan))
    unguarded = gl.TablePrivatizer.load(tmp_path / "sex.zip", guard=False)
    assert len(unguarded.transform(new.assign(score=np.nan))) == 1000


def test_a_privatizer_of_arrays_loads_with_its_positions(tmp_path):
    x = np.column_stack([[0, 1] * 100, np.random.default_rng(0).normal(size=(200, 2))])
    privatizer = gl.TablePrivatizer(0, random_state=0).fit(x)
    privatizer.save(tmp_path / "saved")
    loaded = gl.TablePrivatizer.load(tmp_path / "saved")
    assert np.array_equal(loaded.transform(x), privatizer.transform(x[:, 1:]))
    assert loaded.get_feature_names_out().tolist() == ["x1", "x2"]


def test_rows_may_be_series_or_dicts(fitted):
    new = people(3, 1)[0]
    z = fitted.transform(new)
    assert fitted.transform(new.iloc[2]).equals(z[2:])
    assert fitted.transform(new.iloc[0].to_dict()).equals(z[:1])
    for rows in new.to_dict("records"), new.to_dict("list"):
        assert fitted.transform(rows).equals(z)
        assert fitted.mechanism_.privatize(rows).equals(z)
        with pytest.raises(ValueError, match=r"pandas\.DataFrame\(X\)"):
            clone(fitted).fit(rows)
    with pytest.raises(ValueError, match="a Series must be one row"):
        fitted.transform(new.score)


def test_a_budget_says_that_it_does_not_use_the_task():
    table, skill = people(200)
    with pytest.warns(UserWarning, match="y is not used"):
        gl.TablePrivatizer("sex", budget=0.9, random_state=0).fit(table, skill)


def test_numbers_are_a_task_too():
    table, skill = people(2000)
    pipeline = modelled(
        gl.TablePrivatizer("sex", max_balanced_accuracy=0.62, random_state=0), LinearRegression()
    )
    assert pipeline.fit(table, 1e6 * skill).score(people(2000, 1)[0], 1e6 * people(2000, 1)[1]) > 0.65


def test_a_linear_model_reads_a_task_that_is_not_linear_in_the_raw_rows():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=(3000, 2)).round(1), rng.integers(2, size=3000)])
    y = np.hypot(x[:, 0], x[:, 1]) > 1.18
    pipeline = make_pipeline(
        gl.TablePrivatizer(2, allow_copies=True, random_state=0), LogisticRegression()
    ).fit(x[:2000], y[:2000])
    assert LogisticRegression().fit(x, y).score(x, y) < 0.62
    assert pipeline.score(x[2000:, :2], y[2000:]) > 0.88


def test_cells_whose_commonest_categories_agree_still_get_different_rows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.choice(["no", "yes"], (2000, 9), p=[0.85, 0.15])).rename(columns=str)
    y = (table.iloc[:, :8] == "yes").any(axis=1)
    z = gl.TablePrivatizer("8", max_balanced_accuracy=0.7, allow_copies=True, random_state=0).fit_transform(
        table, y
    )
    assert attack(z, y) > 0.9


def test_a_few_large_groups_of_equal_rows_are_balanced_against_each_other():
    """Kinds a and c are men. Of the groupings that hide that, a with b keeps the most of the task."""
    rng = np.random.default_rng(0)
    kind = rng.choice(4, 4000, p=[0.25] * 4)
    male, y = (
        rng.random(4000) < np.array([1, 0, 1, 0])[kind],
        rng.random(4000) < np.array([0.9, 0.5, 0.4, 0.1])[kind],
    )
    table = pd.DataFrame({"kind": np.array(list("abcd"))[kind], "male": male})
    z = gl.TablePrivatizer("male", max_balanced_accuracy=0.58, random_state=0).fit_transform(table, y)
    assert z.groupby(table.kind).kind.first().factorize()[0].tolist() == [0, 0, 1, 1]


def test_a_task_that_is_certain_gives_up_just_a_share_of_its_rows():
    """The task alone tells sex at 0.7, and all rows have one of two predictions."""
    rng = np.random.default_rng(0)
    male = rng.random(4000) < 0.5
    y = rng.random(4000) < 0.3 + 0.4 * male
    table = pd.DataFrame({"score": y + rng.normal(0, 0.01, 4000), "trousers": male, "male": male})
    assert (
        attack(
            gl.TablePrivatizer("male", max_balanced_accuracy=0.6, random_state=0).fit_transform(table, y), y
        )
        > 0.72
    )


def test_many_classes_of_label_and_of_task_on_dense_rows():
    rng = np.random.default_rng(0)
    c, y = rng.integers(25, size=6000), rng.integers(4, size=6000)
    x = rng.normal(size=(25, 60))[c] + rng.normal(size=(4, 60))[y] + rng.normal(size=(6000, 60))
    table = pd.DataFrame(x.astype("float32")).assign(c=c.astype(str))
    privatizer = gl.TablePrivatizer("c", max_balanced_accuracy=0.1, random_state=0).fit(
        table[:3000], y[:3000]
    )
    z = privatizer.transform(table[3000:])
    assert attack(z, c[3000:]) < 0.1
    assert attack(z, y[3000:]) > 0.9


@pytest.mark.parametrize("sees_label", [False, True])
def test_without_a_task_the_rows_stay_close_and_a_budget_is_met(sees_label):
    table = people(1500)[0]
    loose, tight = (
        gl.TablePrivatizer("sex", budget=b, sees_label=sees_label, random_state=0).fit(table)
        for b in (0.55, 0.15)
    )
    for privatizer in loose, tight:
        z = privatizer.transform(table)
        changes = [
            ((z[name] - table[name]) ** 2).mean() / table[name].var(ddof=0) for name in ("score", "height")
        ]
        assert np.mean([*changes, (z.job != table.job).mean()]) == pytest.approx(
            privatizer.mechanism_.distortion
        )
        assert privatizer.mechanism_.distortion <= privatizer.budget
    assert loose.certified_balanced_accuracy_ < tight.certified_balanced_accuracy_ - 0.1


def test_a_weight_keeps_its_column_closer():
    table = people(1500)[0]
    fits = (
        gl.TablePrivatizer("sex", weights={"score": w}, max_balanced_accuracy=0.7, random_state=0).fit(table)
        for w in (0.01, 100)
    )
    light, heavy = (fit.mechanism_.apply(table).column_distortions["score"] for fit in fits)
    assert heavy < light / 2


def test_missing_labels_tasks_and_cells_are_tolerated():
    table, skill = people(2000)
    table = table.mask(np.random.default_rng(0).random(table.shape) < 0.1)
    y = pd.Series(skill > 0).mask(table.index % 7 == 0)
    new, truth = people(2000, 1)
    assert attack(gl.TablePrivatizer("sex", random_state=0).fit(table, y).transform(new), truth > 0) > 0.75


def test_polars_tensors_and_set_output():
    pl, torch = pytest.importorskip("polars"), pytest.importorskip("torch")
    table, skill = people(600)
    privatizer = gl.TablePrivatizer("sex", random_state=0).set_output(transform="polars")
    z = privatizer.fit_transform(pl.from_pandas(table), pl.Series(skill))
    assert isinstance(z, pl.DataFrame)
    assert z.columns == ["score", "height", "job"]
    tensor = torch.tensor(
        np.column_stack([table.score, table.sex == "m"]), dtype=torch.bfloat16, requires_grad=True
    )
    privatizer = gl.TablePrivatizer(1, allow_copies=True, random_state=0).set_output(transform="pandas")
    assert list(privatizer.fit_transform(tensor, torch.tensor(skill))) == ["x0"]


def test_every_kind_of_column_comes_out_valid():
    table = people(400)[0].assign(
        day=lambda t: pd.Timestamp("2024-01-01") + pd.to_timedelta(t.height - 140, "D"),
        digits=lambda t: t.day.dt.strftime("%Y%m%d").astype(int),
        flag=lambda t: t.score > 0,
        constant=1.5,
        empty=np.nan,
    )
    z = gl.TablePrivatizer("sex", random_state=0).fit_transform(table, table.score)
    assert z.dtypes.equals(table.dtypes.drop("sex"))
    assert (
        pd.to_datetime(z.digits.astype(str), format="%Y%m%d").between(table.day.min(), table.day.max()).all()
    )
    assert z.day.dt.normalize().equals(z.day)
    assert z.constant.eq(1.5).all()
    assert z["empty"].isna().all()


def test_a_limit_that_the_rows_cannot_certify_is_refused_unless_told_otherwise():
    table = people(120)[0]
    privatizer = gl.TablePrivatizer("sex", max_balanced_accuracy=0.52, random_state=0)
    with pytest.raises(ValueError, match=r"0\.52 cannot be certified: about 0\.\d+ can be reached"):
        privatizer.fit(table)
    assert 0.6 < privatizer.set_params(strict=False).fit(table).certified_balanced_accuracy_ < 1


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({"private": None}, None, "private must name"),
        ({"private": "gender"}, None, "'gender' is not in the table"),
        ({"budget": 0.3, "max_balanced_accuracy": 0.6}, None, "at most one"),
        ({"budget": 1e-4}, None, "cannot be met"),
        ({"max_balanced_accuracy": np.nan}, None, "between 0 and 1"),
        ({"sees_label": "no"}, None, "True or False"),
        ({"drop": ["score", "height", "job"]}, None, "no column besides"),
        ({"person": ["job"]}, None, "name of one column"),
        ({}, lambda t: t[:9], "too few rows"),
        ({}, lambda t: t.assign(sex=["x", *t.sex[1:]]), "class in row 1 has no other"),
        ({}, lambda t: t.assign(name=[f"person {i}" for i in t.index]), "identifiers.*'name'"),
        ({}, lambda t: pd.concat([t] * 3), "repeat an earlier one"),
        ({}, lambda t: t.assign(score=np.inf), "'score' is infinite"),
    ],
)
def test_bad_input_is_refused(options, change, message):
    table = people(200)[0]
    with pytest.raises(ValueError, match=message):
        gl.TablePrivatizer(**{"private": "sex"} | options).fit(change(table) if change else table)


def test_a_task_that_does_not_line_up_is_refused():
    table, skill = people(200)
    for y, message in (skill[1:], "for each of the 200 rows"), (pd.Series(skill)[::-1], "another order"):
        with pytest.raises(ValueError, match=message):
            gl.TablePrivatizer("sex", random_state=0).fit(table, y)


def test_the_tradeoff_rises_to_the_raw_tables_figure():
    table = people(2400)[0]
    ax = gl.plots.task_tradeoff(
        gl.TablePrivatizer("sex", random_state=0), table, table.height, limits=[0.5, 0.62, 1]
    )
    curve, raw, chance = (line.get_data() for line in ax.lines)
    assert len(curve[0]) == 2
    assert chance[0][0] == 0.5 < curve[0][0] <= 0.62
    assert curve[1][0] < 0.7 < 0.9 < curve[1][1] < raw[1][0] + 0.02


def test_the_tradeoff_names_its_limits_and_its_certificates_are_in_order():
    table, skill = people(600)
    privatizer = gl.TablePrivatizer("sex", random_state=0)
    lines = gl.task_tradeoff(privatizer, table, skill > 0, limits=[1, 0.95, 0.9, 0.85, 0.8, 0.5])[1:]
    assert lines.limit.tolist() == [0.8, 0.85, 0.9, 0.95, 1]
    assert lines.certified_balanced_accuracy.is_monotonic_increasing
    assert (lines.certified_balanced_accuracy <= lines.limit).all()


@estimator_checks.parametrize_with_checks(
    [gl.TablePrivatizer(0, bands={0: 2}, allow_copies=True, random_state=0)]
)
def test_scikit_learns_checks(estimator, check):
    if check.func is estimator_checks.check_transformer_general:
        # It wants an error for an array that is one column short, which may rightly lack the private one.
        estimator = clone(estimator).set_params(drop=1)
    check(estimator)


@pytest.mark.parametrize(
    "name",
    ["transformer_get_feature_names_out", "transformer_get_feature_names_out_pandas", "set_output_transform"],
)
def test_scikit_learns_checks_of_names(name):
    private = "col0" if name.endswith("pandas") else 0
    getattr(estimator_checks, f"check_{name}")(
        "TablePrivatizer", gl.TablePrivatizer(private, bands={private: 2}, random_state=0)
    )
