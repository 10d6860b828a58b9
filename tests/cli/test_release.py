"""`gaussleak release` and `gaussleak apply`."""

import hashlib
import json
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import gaussleak as gl
from gaussleak.cli import main

RELEASE = "release in.csv --private sex --drop name --seed 0"


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    male = rng.random(200) < 0.5
    table = pd.DataFrame(
        {
            "name": [f"person {i}" for i in range(200)],
            "größe": np.round(rng.normal(163 + 13 * male, 7), 1),
            "town": rng.choice(["Köln", "Nîmes"], 200),
            "sex": np.where(male, "m", "f"),
        }
    )
    table.to_csv("in.csv", index=False)
    return table


def run(words):
    return CliRunner().invoke(main, words.split(), catch_exceptions=False)


def test_release_then_apply():
    result = run(f"{RELEASE} -o out.csv --save saved.zip")
    assert "before, best attacker tried" in result.stdout
    assert "by chance" in result.stdout
    assert list(gl.read_table("out.csv")) == ["größe", "town"]
    report = json.loads(run("apply saved.zip in.csv -o new.parquet --json").stdout)
    new = gl.read_table("new.parquet")
    assert report["rows"] == len(new) == 200
    assert len(new.merge(gl.TableMechanism.load("saved.zip").codebook.drop_duplicates())) == 200


def test_every_private_column_is_hidden_and_the_report_names_the_files(table):
    table.assign(age=np.random.default_rng(1).integers(50, size=200), ward=np.arange(200) % 2).to_csv(
        "in.csv", index=False
    )
    options = (
        "--private town --private age --bands age=20 --id name --keep ward -o out.csv --report page.html"
    )
    printed = json.loads(run(f"release in.csv --private sex {options} --json").stdout)
    assert list(gl.read_table("out.csv")) == ["name", "größe", "ward"]
    assert list(printed["certificates"]) == ["sex", "town", "age"]
    assert printed["certificates"]["age"]["bands"] == ["under 20", "20 and over"]
    for file in ("in.csv", "out.csv"):
        assert hashlib.sha256(Path(file).read_bytes()).hexdigest() in Path("page.html").read_text("utf-8")


def test_json_has_the_figures_of_the_python_call(table):
    report = json.loads(
        run(f"{RELEASE} --max-balanced-accuracy 0.7 --weight town=2 -o out.tsv --json").stdout
    )
    result = gl.release(
        table, private="sex", drop="name", max_balanced_accuracy=0.7, weights={"town": 2}, rng=0
    )
    assert report["distortion"] == result.distortion
    assert report["certified_balanced_accuracy"] == result.certified_balanced_accuracy <= 0.7


def test_a_spreadsheets_file_gives_the_same_release(table):
    rows = table.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
    Path("sheet.csv").write_bytes(f"Survey;;;\r\n;;;\r\n{rows};;;\r\n".encode("utf-8-sig"))
    run(f"{RELEASE} -o a.csv")
    run(f"{RELEASE.replace('in.csv', 'sheet.csv')} -o b.csv")
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (f"{RELEASE} --budget 0.001 -o out.csv --save saved.zip", "needs about"),
        (f"{RELEASE} --max-balanced-accuracy 0.4 -o out.csv", "chance is 0.5"),
        (f"{RELEASE} --budget 1 --max-balanced-accuracy 0.6 -o out.csv", "at most one of --budget"),
        (f"{RELEASE} -o out.csv --report in.csv", "it is an input"),
        (f"{RELEASE} -o out.csv --weight town=1 --weight town=2", "more than once"),
        (f"{RELEASE} -o out.csv -o other.csv", "--output"),
        (f"{RELEASE} -o ./in.csv", "it is an input"),
        (f"{RELEASE} -o out.csv --save in.csv", "it is an input"),
        (f"{RELEASE} -o out.csv --save out.csv", "already an output"),
        (f"{RELEASE} -o out.csv --save nowhere/saved.zip", "does not exist"),
        (f"{RELEASE} -o out.doc", "must end in .csv"),
        (f"{RELEASE} -o out.csv --plot curve.doc", "must end in one of .png"),
        (f"{RELEASE} -o out.csv --weight town", "such as age=2"),
        ("release in.csv --private sex -o out.csv", "'name'"),
        ("apply in.csv in.csv -o out.csv", "not a saved mechanism"),
    ],
)
def test_a_refusal_writes_nothing(words, message):
    before = Path("in.csv").read_bytes()
    result = run(words)
    assert result.exit_code != 0
    assert message in result.stderr
    assert [path.name for path in Path().iterdir()] == ["in.csv"]
    assert Path("in.csv").read_bytes() == before


def test_a_late_failure_leaves_the_old_output(monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(gl.TableMechanism, "save", full)
    Path("out.csv").write_text("old")
    assert "No space left" in run(f"{RELEASE} -o out.csv --save saved.zip").stderr
    assert Path("out.csv").read_text() == "old"


def test_a_full_disk_is_named_and_leaves_nothing():
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    run(f"{RELEASE} -o out.csv --save saved.zip")
    room = int(0.8 * Path("saved.zip").stat().st_size)
    gl.write_table(gl.read_table("in.csv").drop(columns="name"), "in.csv")
    assert Path("in.csv").stat().st_size < room
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        result = run("release in.csv --private sex --seed 0 -o new.csv --save new.zip")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "File too large" in result.stderr
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "out.csv", "saved.zip"]


@pytest.mark.parametrize(("moment", "written"), [("save", []), ("move", ["out.csv", "saved.zip"])])
def test_ctrl_c_leaves_all_the_files_or_none(monkeypatch, moment, written):
    move, handler = Path.replace, signal.getsignal(signal.SIGINT)

    def interrupted(draft, target):
        move(draft, target)
        if target.name == "saved.zip" and (target.parent == Path()) == (moment == "move"):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Path, "replace", interrupted)
    run(f"{RELEASE} -o out.csv --save saved.zip")
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", *written]
    assert signal.getsignal(signal.SIGINT) is handler


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_a_link_to_the_input_is_the_input(link):
    link(Path("link.csv"), "in.csv")
    assert "it is an input" in run(f"{RELEASE} -o link.csv").stderr


def test_letter_case_is_named_and_can_be_merged(table):
    run(f"{RELEASE} -o clean.csv --save saved.zip")
    run("apply saved.zip in.csv -o applied.csv --seed 0")
    table.assign(town=table.town.str.upper(), sex=table.sex.str.upper()).to_csv("loud.csv", index=False)
    run("apply saved.zip loud.csv -o again.csv --seed 0 --case merge")
    assert Path("again.csv").read_bytes() == Path("applied.csv").read_bytes()
    table.loc[::7, "town"] = table.town.str.lower()
    table.to_csv("in.csv", index=False)
    assert "--case merge" in run(f"{RELEASE} -o out.csv").stderr
    assert "--case merge" in run("audit in.csv --private sex").stderr
    run(f"{RELEASE} -o out.csv --case merge")
    assert Path("out.csv").read_bytes() == Path("clean.csv").read_bytes()


def test_plot(monkeypatch):
    monkeypatch.setattr("gaussleak.releasing.curve.CURVE_POINTS", 2)
    run(f"{RELEASE} -o out.csv --plot curve.png")
    assert Path("curve.png").read_bytes().startswith(b"\x89PNG")
