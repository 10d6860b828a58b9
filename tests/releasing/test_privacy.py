"""The certificate of `release`, its limits, and what could leak around it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gaussleak as gl


def recount(result, labels):
    shares = pd.crosstab(result.groups, np.asarray(labels)[result.order], normalize="columns")
    return shares.max(axis=1).sum() / shares.shape[1]


def test_the_summary_prints_the_figures_of_the_audits(people):
    result = gl.release(people(600).assign(old=lambda t: t.age > t.age.median()), private=["sex", "old"])
    summary = result.summary()
    for report in (*result.raw_audits.values(), *result.audits.values()):
        assert f"{report.balanced_accuracy:.3f}  (95% interval {report.interval[0]:.3f}" in summary
        assert report.columns[0].loss_when_shuffled is not None


def test_hides_a_label_that_the_raw_table_gives_away(people):
    table = people(3000)
    result = gl.release(table, private="sex", rng=0)
    assert result.raw_audit.balanced_accuracy > 0.8
    assert result.audit.balanced_accuracy < 0.56
    assert result.certified_balanced_accuracy == pytest.approx(recount(result, table.sex))
    assert result.certified_balanced_accuracy < 0.525
    assert np.bincount(result.groups).min() >= 10
    assert np.corrcoef(result.table.age, table.age.iloc[result.order])[0, 1] > 0.9


@settings(max_examples=25)
@given(
    sizes=st.lists(st.integers(1, 90), min_size=2, max_size=5).filter(lambda sizes: sum(sizes) >= 40),
    group_size=st.integers(2, 20),
    looseness=st.none() | st.floats(0, 1),
    seed=st.integers(0, 99),
)
def test_the_certificate_is_a_recount_within_the_limit(sizes, group_size, looseness, seed):
    label = np.repeat(np.arange(len(sizes)), sizes)
    table = pd.DataFrame({"x": np.random.default_rng(seed).normal(label), "label": label})
    limit = None if looseness is None else (1 + looseness * (len(sizes) - 1)) / len(sizes)
    result = gl.release(table, private="label", group_size=group_size, max_balanced_accuracy=limit, rng=seed)
    assert result.certified_balanced_accuracy == pytest.approx(recount(result, label))
    assert result.certified_balanced_accuracy <= (limit or 1) + 1e-15
    assert np.bincount(result.groups).min() >= group_size
    assert limit or result.certificates["label"].exposed_rows == 0


def test_a_looser_limit_buys_less_distortion_and_says_who_pays(people):
    table = people(2000)
    results = [gl.release(table, private="sex", max_balanced_accuracy=a, rng=0) for a in (None, 0.6, 0.75)]
    assert results[0].distortion > 1.3 * results[1].distortion > 1.3**2 * results[2].distortion
    assert 0.58 < results[1].certified_balanced_accuracy <= 0.6
    shares = pd.crosstab(results[2].groups, table.sex.iloc[results[2].order].to_numpy())
    certificate = results[2].certificates["sex"]
    assert certificate.posterior == 1
    assert certificate.exposed_rows == shares.sum(axis=1)[shares.min(axis=1) == 0].sum() > 100
    assert certificate.pointwise_maximal_leakage == pytest.approx(-np.log(table.sex.value_counts(True).min()))


def test_comes_near_the_limit_on_gaussian_data():
    x, c = gl.BinaryGaussian(0.5, 0, 2, 1).sample(4000, rng=0)
    result = gl.release(pd.DataFrame({"x": x, "c": c}), private="c", max_balanced_accuracy=0.7, rng=0)
    least = gl.optimal_mechanism(0.5, 0, 2, 1, target=0.7).distortion / x.var()
    # Keeping the column's distribution has its price.
    assert 0.7 * least < result.distortion < 2 * least


def test_a_budget_is_met_by_the_most_private_release_found(people):
    table = people(1000)
    free = gl.release(table, private="sex", rng=0)
    ample, tight = (gl.release(table, private="sex", budget=b * free.distortion, rng=0) for b in (3, 0.6))
    assert ample.certified_balanced_accuracy == free.certified_balanced_accuracy
    assert tight.distortion <= 0.6 * free.distortion
    assert 0.53 < tight.certified_balanced_accuracy < 0.75


def test_each_private_column_has_its_figure(people):
    table = people(1500)
    result = gl.release(table, private=["sex", "age"], bands={"age": [30, 50]}, rng=0)
    sex, age = result.certificates["sex"], result.certificates["age"]
    assert list(result.table) == ["height", "job"]
    assert sex.balanced_accuracy == pytest.approx(recount(result, table.sex))
    assert age.balanced_accuracy == pytest.approx(recount(result, np.digitize(table.age, [30, 50])))
    assert sex.balanced_accuracy < 0.54
    assert age.balanced_accuracy < 0.37
    assert result.certified_balanced_accuracy == sex.balanced_accuracy
    assert "under 30, 30 to under 50, 50 and over" in " ".join(result.summary().split())


def test_a_limit_for_one_column_leaves_the_other_hidden(people):
    table = people(1000)
    strict = gl.release(table, private=["sex", "job"], rng=0).certificates["job"].balanced_accuracy
    figures = gl.release(
        table, private=["sex", "job"], max_balanced_accuracy={"sex": 0.7}, rng=0
    ).certificates
    assert 0.6 < figures["sex"].balanced_accuracy <= 0.7
    assert figures["job"].balanced_accuracy <= strict + 1e-12


def test_a_class_of_two_people_neither_stops_nor_spoils_a_release(people):
    table = people(1000)
    table.iloc[:2, 3] = "x"
    result = gl.release(table, private="sex", rng=0)
    assert result.rows == 1000
    assert result.certified_balanced_accuracy == pytest.approx(recount(result, table.sex))
    assert result.fidelity.columns["age"].retained > 0.9
    assert result.certificates["sex"].common_balanced_accuracy < 0.53
    assert "too few to put one in every group" in " ".join(result.summary().split())
    assert gl.release(table, private="sex", max_balanced_accuracy=0.34).certified_balanced_accuracy <= 0.34


def test_a_rare_secret_is_hidden_by_large_groups(people):
    table = people(800).assign(ill=np.arange(800) < 4).drop(columns="sex")
    assert gl.release(table, private="ill", rng=0).certified_balanced_accuracy < 0.51


def test_kept_columns_and_the_id_pass_untouched_under_the_certificate(people):
    table = people(1000).assign(code=np.random.default_rng(0).permutation(1000) + 5000)
    result = gl.release(table, private="sex", keep="job", id="code", rng=0)
    raw, certificate = table.iloc[result.order].reset_index(drop=True), result.certificates["sex"]
    pd.testing.assert_frame_equal(result.table[["job", "code"]], raw[["job", "code"]])
    assert (result.table.groupby(result.groups).job.nunique() == 1).all()
    own_leak = pd.crosstab(table.job, table.sex, normalize="columns").max(axis=1).mean()
    assert certificate.kept_balanced_accuracy == pytest.approx(own_leak)
    assert certificate.balanced_accuracy == pytest.approx(own_leak, abs=0.01)
    assert result.id_audits["sex"].balanced_accuracy < 0.58
    assert list(result.column_distortions) == ["height", "age"]


def test_a_person_alone_with_a_kept_value_does_not_get_their_own_row_back(people):
    table = people(600).assign(ward=[*np.arange(20) / 2, *[99] * 580])
    result = gl.release(table, private="sex", keep="ward", rng=0)
    alone = result.table.ward < 99
    assert result.certificates["sex"].exposed_rows == 20
    assert abs(result.table.age - table.age.iloc[result.order].to_numpy())[alone].mean() > 6


@pytest.mark.parametrize("code", [np.arange(600), [f"P{i:04}" for i in range(600)]], ids=["numbers", "text"])
def test_an_id_that_follows_the_label_is_refused(people, code):
    with pytest.raises(ValueError, match="id column 'code' gives 'sex' away"):
        gl.release(people().assign(code=code), private="sex", id="code")


def test_a_looser_limit_does_not_excuse_an_id_that_leaks(people):
    table = people(2000)
    scores = np.random.default_rng(0).normal(table.sex == "m")
    with pytest.raises(ValueError, match="id column 'code' gives 'sex' away"):
        gl.release(
            table.assign(code=scores.argsort().argsort()), private="sex", id="code", max_balanced_accuracy=0.9
        )


def test_a_seed_repeats_a_run_and_is_useless_without_the_table(people):
    table, guess = people(200), people(200)
    guess.iloc[0, 0] += 0.1
    first, again, guessed = (gl.release(t, private="sex", rng=1) for t in (table, table, guess))
    assert first.table.equals(again.table)
    assert first.summary() == again.summary()
    assert np.mean(first.order == guessed.order) < 0.1
    assert np.mean(first.order == np.random.default_rng(1).permutation(200)) < 0.1
    assert not np.array_equal(*(gl.release(table, private="sex").order for _ in range(2)))


def visits(people):
    patients = people(120).assign(
        patient=np.arange(120) * 7919 % 1000, town=["Ys", *["Lyon", "Metz"] * 59, "Metz"]
    )
    table = patients.loc[patients.index.repeat(25)].reset_index(drop=True)
    return table.assign(pulse=np.random.default_rng(0).normal(70, 9, len(table)).round())


def test_people_are_counted_where_they_have_several_rows(people):
    table = visits(people)
    result = gl.release(table, private="sex", drop="patient", rng=0)
    assert "'patient' shows that the rows are those of 120 people" in " ".join(result.summary().split())
    assert "Ys" not in set(result.table.town)
    assert result.table.height.max() < table.height.max()
    assert result.raw_audit.people == 120


@pytest.mark.parametrize(
    ("role", "message"), [({}, "'patient'"), ({"id": "patient"}, "must differ in every row")]
)
def test_a_column_that_links_a_persons_rows_is_never_published(people, role, message):
    with pytest.raises(ValueError, match=message):
        gl.release(visits(people), private="sex", **role)


def test_the_mechanism_for_new_rows_is_fitted_only_when_asked_for(people, tmp_path):
    result = gl.release(people(), private="sex", rng=0)
    result.to_dict()
    assert "mechanism" not in vars(result)
    assert result.mechanism.certified_balanced_accuracy > result.certified_balanced_accuracy
    result.mechanism.save(tmp_path / "saved.zip")
    assert gl.TableMechanism.load(tmp_path / "saved.zip").apply(people(50, seed=1)).table.shape == (50, 3)


def test_a_rare_class_does_not_excuse_an_id_that_gives_the_others_away():
    rng = np.random.default_rng(0)
    sex = np.array(["x"] * 4 + ["f", "m"] * 498)
    code = pd.Series(2 * (sex == "m") + rng.normal(size=1000)).rank().astype(int)
    table = pd.DataFrame({"code": code, "height": rng.normal(size=1000), "sex": sex})
    with pytest.raises(ValueError, match="id column 'code' gives 'sex' away"):
        gl.release(table, private="sex", id="code", rng=0)
    innocent = gl.release(table.assign(code=rng.permutation(1000)), private="sex", id="code", rng=0)
    assert innocent.certified_balanced_accuracy > 0.6


def test_a_rare_class_is_named_as_the_reason_that_a_kept_column_passes_the_limit():
    table = pd.DataFrame({"ward": np.arange(400) // 100, "age": np.arange(400) / 7})
    table["sex"] = ["x"] * 4 + ["f", "m"] * 198
    with pytest.raises(ValueError, match=r"class of only 4 rows .* Merge rare labels"):
        gl.release(table, private="sex", keep="ward", max_balanced_accuracy=0.4)
