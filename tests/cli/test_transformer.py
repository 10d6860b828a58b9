"""`gaussleak fit` and `gaussleak apply`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import gaussleak as gl
from gaussleak.cli import main

FIT = "fit in.csv --private sex --drop name -o m.zip"


def run(words):
    return CliRunner().invoke(main, words.split(), catch_exceptions=False)


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    male, skill = rng.random(600) < 0.5, rng.normal(size=600)
    people = pd.DataFrame(
        {
            "name": [f"person {i}" for i in range(600)],
            "score": np.round(skill + male, 2),
            "age": rng.integers(18, 80, 600),
            "grade": np.where(skill > 0, "1.0", "poor"),
            "sex": np.where(male, "m", "f"),
            "hired": np.where(skill > 0, "yes", "no"),
        }
    )
    people.to_csv("in.csv", index=False)
    return people


def test_fit_then_apply_without_the_label(table):
    report = json.loads(run(f"{FIT} --task hired --max-balanced-accuracy 0.68 --json").stdout)
    assert (report["columns"], report["sees_label"]) == (["score", "age", "grade"], False)
    assert report["certified_balanced_accuracy"] <= 0.68
    assert Path("m.zip").stat().st_mode & 0o077 == 0
    # In these rows the text column looks like numbers.
    new = table[table.grade == "1.0"].drop(columns="sex")
    new.to_csv("new.csv", index=False)
    assert "does not cover" in run("apply m.zip new.csv -o out.parquet --passthrough name").stdout
    released = pd.read_parquet("out.parquet").set_index("name").loc[new.name]
    assert released.to_numpy().tolist() == gl.TableMechanism.load("m.zip").privatize(new).to_numpy().tolist()


def test_apply_asks_for_the_label_only_if_the_mechanism_sees_it(table):
    assert "stay close" in run(f"{FIT} --sees-label --budget 0.4 --weight age=2").stdout
    table.drop(columns="sex").to_csv("new.csv", index=False)
    assert "private column 'sex' is not in the table" in run("apply m.zip new.csv -o out.csv").stderr
    assert json.loads(run("apply m.zip in.csv -o out.csv --json").stdout)["rows"] == 600
    assert list(pd.read_csv("out.csv")) == ["score", "age", "grade", "hired"]


def test_every_private_column_is_hidden_and_the_plot_is_drawn():
    report = json.loads(run(f"{FIT} --private age --bands age=50 --task hired --plot p.png --json").stdout)
    assert (report["private"], len(report["classes"]), report["columns"]) == (
        ["sex", "age"],
        4,
        ["score", "grade"],
    )
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")
    assert report["bands"] == {"age": ["under 50", "50 and over"]}
    assert list(report["certified_by_column"]) == ["sex", "age"]
    summary = run("apply m.zip in.csv -o out.csv").stdout
    assert "'age' was cut into 2 bands (bands=, --bands): under 50; 50 and over." in summary
    assert "for 'sex' alone" in summary


def test_apply_counts_a_few_blanks_and_refuses_a_blank_column(table):
    run(f"{FIT} --task hired")
    table.assign(score=table.score.mask(table.index < 3)).to_csv("few.csv", index=False)
    assert "imputed: 3 in 'score'" in run("apply m.zip few.csv -o few.parquet").stdout
    table.assign(score=None).to_csv("all.csv", index=False)
    assert "'score' is blank in 600 of 600 rows" in run("apply m.zip all.csv -o out.csv").stderr
    assert not Path("out.csv").exists()
    report = json.loads(run("apply m.zip all.csv -o out.csv --no-guard --json").stdout)
    assert report["imputed_cells"] == {"score": 600}


def test_the_advice_on_a_new_spelling_changes_no_row_unnoticed(table):
    run(f"{FIT} --task hired")
    table.assign(grade=table.grade.str.title()).to_csv("new.csv", index=False)
    for case in "", "--case keep":
        message = run(f"apply m.zip new.csv -o out.csv {case}").stderr
        assert "Spell it as it was fitted (--case merge)" in message
        assert "poor" not in message.lower()
    run("apply m.zip new.csv -o merged.csv --case merge --seed 0")
    run("apply m.zip in.csv -o plain.csv --seed 0")
    assert Path("merged.csv").read_text() == Path("plain.csv").read_text()


def test_repeats_behind_drop_are_counted_as_people(table):
    table[:60].loc[np.repeat(range(60), 20)].assign(score=np.arange(1200) / 7).to_csv("in.csv", index=False)
    assert "People were counted by 'name'" in run(FIT).stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (f"{FIT} --max-balanced-accuracy 0.51", "cannot be certified"),
        (f"{FIT} --task hired --task age", "more than once"),
        (f"{FIT} --weight age=1 --weight Age=2", "more than once"),
        (f"{FIT} --weight age", "such as age=2"),
        (f"{FIT} --task sex", "cannot be private"),
        (f"{FIT} --task hired --budget 0.3", "goes with neither"),
        (f"{FIT} --plot p.png", "needs --task"),
        (f"{FIT} --person name --no-person", "at most one"),
        ("fit in.csv --private sex -o m.zip", "identifiers"),
        ("fit in.csv --private sex --drop name -o in.csv", "it is an input"),
        ("apply in.csv in.csv -o out.csv", "not a saved mechanism"),
    ],
)
def test_a_refusal_writes_nothing(words, message):
    result = run(words)
    assert result.exit_code
    assert message in result.stderr
    assert [path.name for path in Path().iterdir()] == ["in.csv"]
