"""Sweeps, the synthetic experiment and the command line."""

import subprocess
import sys
from dataclasses import replace

import joblib
import pandas as pd
import pytest
from click.testing import CliRunner
from dask.distributed import Client

from datadriven import DEFAULT, sweep
from datadriven.__main__ import main
from datadriven.synthetic import experiment, reproduce

POINTS = [{"number": number} for number in range(4)]


def test_a_stopped_sweep_runs_only_what_is_missing(tmp_path):
    ran, stop_at = [], [2]

    def square(number):
        if number in stop_at:
            raise KeyboardInterrupt(stop_at.pop())
        ran.append(number)
        return number**2

    with pytest.raises(KeyboardInterrupt):
        sweep(square, POINTS, tmp_path)
    assert sweep(square, POINTS, tmp_path) == [0, 1, 4, 9]
    assert ran == [0, 1, 2, 3]

    next(tmp_path.glob("*.json")).write_text("{")
    with pytest.raises(ValueError, match="is damaged; delete it"):
        sweep(square, POINTS, tmp_path)


@pytest.mark.parametrize("backend", ["sequential", "threading", "multiprocessing", "loky"])
def test_every_backend_gives_the_results_in_order(backend, tmp_path):
    with joblib.parallel_config(backend=backend, n_jobs=2):
        assert sweep(dict, [*POINTS, POINTS[0]], tmp_path) == [*POINTS, POINTS[0]]
    assert len(list(tmp_path.glob("*.json"))) == 4


@pytest.fixture
def _small_simulations(monkeypatch):
    monkeypatch.setattr(experiment, "SIMULATED_ROWS", 5000)
    monkeypatch.setattr(experiment, "TRAINING_ROWS", 500)
    monkeypatch.setattr(experiment, "HELD_OUT_ROWS", 500)


@pytest.mark.usefixtures("_small_simulations")
def test_a_dask_cluster_gives_the_same_table(tmp_path, monkeypatch):
    monkeypatch.setattr("gaussleak.plots.save", lambda ax, path: ax.figure.clear())
    options = {"recipe": replace(DEFAULT, rounds=5), "privatizers": ["residual"], "losses": ["bound"]}
    options |= {"budgets": [2], "seeds": 2}
    cluster = {
        "processes": False,
        "n_workers": 1,
        "threads_per_worker": 2,
        "host": "127.0.0.1",
        "protocol": "tcp",
    }
    with Client(dashboard_address=None, **cluster) as client, joblib.parallel_config(backend="dask"):
        table = reproduce(tmp_path / "dask", **options)
        assert client.run(lambda dask_worker: dask_worker.state.executed_count).popitem()[1] >= 2
    pd.testing.assert_frame_equal(table, reproduce(tmp_path / "here", **options))


@pytest.mark.usefixtures("_small_simulations")
def test_the_synthetic_command(tmp_path):
    arguments = "--recipe paper --epochs 2 --seeds 1 --budget 3 --loss sibson --loss mutual_information"
    result = CliRunner().invoke(main, ["synthetic", "--out", str(tmp_path), *arguments.split()])
    assert result.exit_code == 0, result.output
    table = pd.read_csv(tmp_path / "table.csv")
    assert table.source.value_counts().to_dict() == {"published": 31, "measured": 8}
    # Three published accuracies lie far below what any mechanism can reach at their distortion.
    assert table.query("source == 'published' and gap < -0.1").accuracy.tolist() == [0.6486, 0.56, 0.5377]
    assert len(pd.read_csv(tmp_path / "runs.csv")) == 8
    assert {path.name for path in tmp_path.glob("*.png")} == {"synthetic.png", "curves.png"}


def test_a_bad_option_is_a_message(tmp_path):
    result = CliRunner().invoke(main, ["synthetic", "--out", str(tmp_path), "--budget", "-1"])
    assert result.exit_code == 1
    assert "Error: budgets must be finite and above 0" in result.stderr


@pytest.mark.parametrize("arguments", [["-m", "datadriven", "synthetic"], ["-c", "import datadriven"]])
def test_without_torch_it_says_how_to_get_it(arguments, pytestconfig):
    # -S leaves out every installed package.
    command = [sys.executable, "-S", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath)
    assert result.returncode == 1
    assert 'pip install ".[torch]"' in result.stderr
    assert ("Traceback" in result.stderr) == (arguments[0] == "-c")
