import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from gaussleak.cli import main


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    sex = rng.choice(["female", "male"], 900)
    height = (rng.normal(165, 6, len(sex)) + 13 * (sex == "male")).round(1)
    return pd.DataFrame({"Größe, cm": height, "age": rng.integers(18, 80, len(sex)), "Sex": sex})


@pytest.fixture
def audit(tmp_path):
    def audit(content, *options):
        path = tmp_path / "people.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return CliRunner().invoke(main, ["audit", str(path), "--private", "sex", "--seed", "1", *options])

    return audit


def test_the_report_names_the_leak(table, audit):
    lines = audit(table.to_csv(index=False)).stdout.splitlines()
    assert lines[0].startswith("Leak found")
    assert lines[-4].startswith("Größe, cm")


def test_a_spreadsheets_file_gives_the_same_result(table, audit):
    clean = json.loads(audit(table.to_csv(index=False), "--json").stdout)
    table.loc[0, "Sex"] = table.Sex[0].upper()
    saved = "Survey;;\n;;\n" + table.to_csv(index=False, sep=";", decimal=",")
    result = audit(saved.encode("cp1252"), "--json", "--encoding", "cp1252", "--case", "merge")
    assert json.loads(result.stdout) == clean
    assert clean["balanced_accuracy"] == pytest.approx(0.86, abs=0.04)


def test_dropped_columns_are_not_parsed_or_attacked(table, audit):
    content = table.assign(a=[*range(899), "x"], b=1).to_csv(index=False)
    report = json.loads(audit(content, "--json", "--drop", "größe, cm", "--drop", "A, b").stdout)
    assert [column["name"] for column in report["columns"]] == ["age"]
    assert not report["leak_found"]


def test_each_private_column_is_reported_and_none_is_shown_to_the_attackers(table, audit):
    content = table.assign(twin=table.Sex, old=table.age > 50).to_csv(index=False)
    reports = json.loads(audit(content, "--json", "--private", "old", "--private", "twin").stdout)
    assert list(reports) == ["Sex", "old", "twin"]
    assert reports["old"]["balanced_accuracy"] > 0.95 > 0.9 > reports["twin"]["balanced_accuracy"]
    assert "== old ==\nLeak found" in audit(content, "--private", "old").stdout


@pytest.mark.parametrize("option", ["--person", "--drop"])
def test_people_are_counted_whether_their_column_is_declared_or_dropped(table, audit, option):
    visits = table.head(200).assign(who=[f"w{i}" for i in range(200)]).loc[np.repeat(range(200), 3)]
    report = json.loads(audit(visits.to_csv(index=False), "--json", option, "WHO").stdout)
    assert (report["people"], report["person_column"], len(report["columns"])) == (200, "who", 2)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("a,gender\n1,x\n", [], "private column 'sex' is not in the table; the columns are 'a', 'gender'"),
        ("age,sex\n1,x\n", ["--drop", "agee"], "did you mean 'age'"),
        ("a,sex\n1,x\n2,X\n", [], "--case merge"),
        ("a,sex\n1,x\n2,X\n", ["--case", "keep"], "2 different labels in 2 rows"),
        ("a,sex\n1,x\n", ["--person", "sex"], "cannot be both private and the person"),
        ("a,sex\n", [], "at least one row"),
        ("a,sex\n1,x\n", ["--encoding", "latin-99"], "must name a text encoding"),
    ],
)
def test_faults_are_messages(audit, content, options, message):
    result = audit(content, *options)
    assert result.exit_code == 1
    assert message in result.output
