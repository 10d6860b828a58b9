"""What loads when, and which way the imports run."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import gaussleak as gl
from examples import heights

PACKAGE = Path(gl.__file__).parent
LAYERS = [
    "files",
    "inputs",
    "numerics",
    "models",
    "mechanisms",
    "tables",
    "auditing",
    "transformer",
    "releasing",
    "data",
    "plots",
    "cli",
    "__main__",
]
HEAVY = [
    "cvxpy",
    "sympy",
    "mpmath",
    "matplotlib",
    "pandas",
    "sklearn",
    "torch",
    "scipy.stats",
    "scipy.optimize",
]


def test_the_closed_forms_and_the_command_load_no_heavy_library():
    script = (
        "import sys, gaussleak.cli; print(gaussleak.optimal_noisy_affine(0.5, -3, 3, 1, 1), *sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "scipy.special" in loaded
    assert set(HEAVY).isdisjoint(loaded)


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", [*LAYERS, "symbolic"])
def test_imports_run_one_way(layer):
    allowed = LAYERS[: LAYERS.index(layer) + 1] if layer in LAYERS else [layer]
    paths = [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]
    assert paths
    for path in paths:
        for name in imports(path):
            top, *rest = name.split(".")
            assert top not in ("torch", "datadriven"), path
            assert top != "gaussleak" or (rest[0] in allowed if rest else layer == "cli"), (path, name)


def test_the_heights_example(tmp_path):
    x, c = gl.BinaryGaussian(0.5, 150, 160, 5).sample(4000, rng=0)
    rows = [f"{height:.1f};30;{male}" for height, male in zip(x, c, strict=True)]
    census = tmp_path / "census.csv"
    census.write_text("\n".join(["height;age;male", "80.5;3;1", *rows]))
    output = CliRunner().invoke(heights.main, [str(census), "25"], catch_exceptions=False).output
    assert "4000 adults" in output
    assert "raw heights: accuracy 0.84" in output
    assert "cannot be shifted safely" in output
