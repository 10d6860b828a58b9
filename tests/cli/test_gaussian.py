import json

import numpy as np
import pytest
from click.testing import CliRunner

from gaussleak.cli import main

MODEL = "--p 0.5 --mu0 -3 --mu1 3 --sigma 1"


def run(command):
    return CliRunner().invoke(main, command, catch_exceptions=False)


def test_optimal_for_a_budget_and_for_a_target():
    result = json.loads(run(f"optimal {MODEL} --budget 1 --json").stdout)
    accuracies = [result[name]["map_accuracy"] for name in ("raw", "affine", "noisy", "limit")]
    assert accuracies == pytest.approx([0.9987, 0.9772, 0.9693, 0.8521], abs=5e-5)
    assert result["affine"]["beta0"] == 1
    result = json.loads(run(f"optimal {MODEL} --target 0.8521167 --json").stdout)
    assert result["limit"]["distortion"] == pytest.approx(1, abs=1e-5)


def test_bits_apply_to_the_target_and_to_the_figures():
    result = json.loads(run(f"optimal {MODEL} --metric maximal_leakage --bits --target 0.5 --json").stdout)
    assert result["limit"]["maximal_leakage"] == pytest.approx(0.5)
    assert result["limit"]["map_accuracy"] == pytest.approx(2**0.5 / 2)
    curve = json.loads(run(f"curve {MODEL} --metric maximal_leakage --bits --budget 0 --json").stdout)
    assert curve["limit"] == pytest.approx([1], abs=0.002)


def test_curve_writes_each_format(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "0.9772" in run(f"curve {MODEL} -o a.PNG -o a.pdf -o a.csv").stdout
    assert (tmp_path / "a.PNG").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    table = np.genfromtxt("a.csv", delimiter=",", names=True)
    assert table[-1].tolist() == pytest.approx((9, 0.5, 0.5, 0.5))
    assert np.all(table["limit"] <= table["noisy"] + 1e-12)


@pytest.mark.parametrize("model", ["--p 0 --mu0 0 --mu1 1 --sigma 1", "--p 0.3 --mu0 2 --mu1 2 --sigma 1e-6"])
def test_a_model_that_leaks_nothing_has_a_flat_curve(model):
    result = json.loads(run(f"curve {model} --metric maximal_leakage --json").stdout)
    assert set(result["affine"] + result["noisy"] + result["limit"]) == {0}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"optimal {MODEL}", "exactly one of --budget and --target"),
        (f"optimal {MODEL} --budget -1", "--budget"),
        ("optimal --p 0.5 --mu0 0 --mu1 1 --sigma nan --budget 1", "sigma must be finite and above 0"),
        (f"optimal {MODEL} --target 0.2", "target must be at least 0.5"),
        (f"curve {MODEL} -o a.docx", "must end in"),
        (f"curve {MODEL} -o absent/a.csv", "does not exist"),
    ],
)
def test_bad_input_gives_a_message(command, message):
    result = run(command)
    assert result.exit_code != 0
    assert message in result.stderr
