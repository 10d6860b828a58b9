"""What `release` takes, what it refuses, and how it reports."""

import hashlib
import json
import tracemalloc
from html.parser import HTMLParser

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, get_task_stream

import gaussleak as gl
from benchmarks.bench_release import survey
from gaussleak.releasing import groups


@pytest.mark.parametrize("classes", [(True, False), (1.5, 2, 3), ((0, 1), (1, 0)), ("a", 1, 2.5, "d", "e")])
def test_labels_of_any_type_and_number(people, classes):
    table = people(300, classes=classes)
    result = gl.release(table, private="sex", rng=0)
    assert result.chance_balanced_accuracy == 1 / len(classes)
    assert result.certified_balanced_accuracy < 1 / len(classes) + 0.04


def test_rows_are_shuffled_and_the_unlabelled_are_counted(people):
    table = people()
    table.iloc[[3, 50], -1], table.iloc[99, -1] = None, " "
    untouched = table.copy()
    result = gl.release(table, private="sex", rng=0)
    pd.testing.assert_frame_equal(table, untouched)
    assert result.table.index.equals(pd.RangeIndex(597))
    assert sorted(result.order) == sorted(set(range(600)) - {3, 50, 99})
    assert abs(np.corrcoef(result.order, np.arange(597))[0, 1]) < 0.15
    assert "Left out 3 with no label" in " ".join(result.summary().split())
    report = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert report["unlabelled_rows"] == 3
    assert all(hasattr(result, name) for name in report)
    assert report["audit"]["balanced_accuracy"] == result.audit.balanced_accuracy


def test_polars_frames(people):
    table = people(100)
    assert gl.release(pl.from_pandas(table), private="sex").table.shape == (100, 3)


@pytest.mark.parametrize("columns", [["job"], ["job", "flag"], ["nothing"], ["same", "nothing"]])
def test_tables_with_no_numbers_or_no_variety(people, columns):
    table = people(100).assign(flag=np.arange(100) % 3 == 0, nothing=np.nan, same=7)
    result = gl.release(table[[*columns, "sex"]], private="sex", rng=0)
    assert result.fidelity.largest_distance <= 0.04
    assert json.dumps(result.to_dict(), allow_nan=False)


def test_tiny_classes_are_released_without_an_audit(people):
    table = people(100).assign(sex=[*["a", "b"] * 10, *np.repeat(np.arange(40), 2).astype(str)])
    result = gl.release(table, private="sex", rng=0)
    assert result.audit is None
    assert "any attacker" in result.summary()


def test_the_parts_run_on_a_dask_cluster_with_the_same_result(people, monkeypatch):
    monkeypatch.setattr(groups, "PART_ROWS", 200)
    local = gl.release(people(), private="sex", rng=0)
    cluster = Client(n_workers=2, processes=False, dashboard_address=None)
    with cluster, joblib.parallel_config(backend="dask"), get_task_stream() as stream:
        remote = gl.release(people(), private="sex", rng=0)
    assert len(stream.data) >= 3
    pd.testing.assert_frame_equal(remote.table, local.table)
    assert local.certified_balanced_accuracy < 0.52


def test_memory_stays_under_two_kilobytes_a_row(monkeypatch):
    monkeypatch.setattr(groups, "PART_ROWS", 1000)
    monkeypatch.setattr(groups, "MOST_ROUNDS", 1)
    table = survey(4000, np.random.default_rng(0))
    gl.release(table.head(60), group_size=3, private="sex")
    tracemalloc.start()
    try:
        with joblib.parallel_config(backend="sequential"):
            result = gl.release(table, private="sex", rng=0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2000 * result.rows


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_and_users_text_stays_text(people, tmp_path):
    name, value = "<script>alert(1)</script>{{ 7 * 7 }}", '"><img src=x>'
    table = people(300).assign(
        job=lambda t: t.job.replace("care", value), day=pd.date_range("2020", periods=300)
    )
    table.iloc[5, :3] = [987654.3, 18, "astronaut"]
    result = gl.release(table.rename(columns={"age": name, "sex": "<b>sex"}), private="<b>sex", rng=31337)
    (tmp_path / "in.csv").write_text("rows")
    result.write_report(tmp_path / "report.html", files=[tmp_path / "in.csv"])
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    assert not page.tags & {"script", "img", "link"}
    assert not page.attributes & {"src", "href"}
    for shown in (name, value, "<b>sex", hashlib.sha256(b"rows").hexdigest(), "differential privacy"):
        assert shown in page.text
    for secret in ("astronaut", "987,654", "987654", "31337", str(tmp_path)):
        assert secret not in page.text
    with pytest.raises(ValueError, match="one of the files"):
        result.write_report(tmp_path / "in.csv", files=tmp_path / "in.csv")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.assign(name=[f"p{i}" for i in range(100)], id=range(100)), {}, "Drop .*'name', 'id'"),
        (lambda t: t.assign(id=[0, *range(99)]), {}, "Drop .*'id'"),
        (
            lambda t: t.assign(name=[f"p{i // 2}" for i in range(100)]),
            {},
            "'name'",
        ),
        (lambda t: t.assign(job=["care", "Care", *t.job[2:]]), {}, "'job' has .* letter case.*row 2"),
        (lambda t: t.head(18).assign(sex=["f", "m"] * 9), {}, "too few rows"),
        (lambda t: t.assign(sex="f"), {}, "at least 2 different labels"),
        (lambda t: t.assign(height=[1, np.inf] * 50), {}, "'height' is infinite in row 2"),
        (lambda t: t.assign(height=[1, 1e200] * 50), {}, "'height' is beyond .* in row 2"),
        (lambda t: t.to_numpy(), {}, "must be a .*DataFrame"),
        (None, {"private": "sexx"}, "did you mean 'sex'"),
        (None, {"max_balanced_accuracy": 0.6, "budget": 1}, "at most one of"),
        (None, {"budget": np.nan}, "budget must be finite"),
        (None, {"max_balanced_accuracy": 60}, "between 0 and 1"),
        (None, {"max_balanced_accuracy": 0.4}, "chance is 0.5"),
        (None, {"weights": {"age": -1}}, "weight of 'age'"),
        (None, {"weights": {"wage": 1}}, "weighted column 'wage'"),
        (None, {"budget": 1e-4}, "cannot be met.*needs about"),
        (None, {"group_size": 1}, "group_size must be at least 2"),
        (None, {"keep": "sex"}, "cannot be both private and kept"),
        (None, {"keep": ["age", "job", "height"]}, "no column besides"),
        (None, {"keep": "height"}, "all but name the class.*'height'"),
        (None, {"keep": "job", "max_balanced_accuracy": 0.52}, "past the limit of 0.52.*'job'"),
        (None, {"max_balanced_accuracy": {"age": 0.6}}, "max_balanced_accuracy 'age' is not in"),
        (None, {"weights": [1, 2]}, "weights must map"),
    ],
)
def test_refusals_name_the_cause(people, change, options, message):
    table = change(people(100)) if change else people(100)
    with pytest.raises(ValueError, match=message):
        gl.release(table, **{"private": "sex"} | options)
