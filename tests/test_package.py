"""What loads when, and which way the imports run."""

import ast
import graphlib
import importlib
import inspect
import subprocess
import sys
from collections import Counter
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
        "import sys, gaussleak.cli, gaussleak as gl; model = gl.BinaryGaussian(0.5, -3, 3, 1); "
        "print(gl.optimal_noisy_affine(model, 1), gl.optimal_mechanism(model, 1), *sys.modules)"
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


SOURCES = [path for folder in (PACKAGE, PACKAGE.with_name("datadriven")) for path in folder.rglob("*.py")]


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


def test_no_modules_import_each_other():
    modules = {module_name(path): path for path in SOURCES}
    needs = {
        module: {name if name in modules else name.rpartition(".")[0] for name in imports(path)} - {module}
        for module, path in modules.items()
        if module not in ("gaussleak", "datadriven")
    }
    assert set(graphlib.TopologicalSorter(needs).static_order()) >= set(needs)


def test_no_two_classes_share_a_name():
    bodies = (ast.parse(path.read_text("utf-8")).body for path in SOURCES)
    names = Counter(node.name for body in bodies for node in body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize("package", ["gaussleak", "gaussleak.plots", "gaussleak.symbolic", "datadriven"])
def test_every_public_name_has_a_reference_entry_and_an_example(package):
    module, lacking = importlib.import_module(package), {}
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.isfunction(value):
            signature = inspect.signature(value)
            returns = signature.return_annotation not in (None, "None")
            sections = ["Parameters"] * bool(signature.parameters) + ["Returns"] * returns + ["Examples"]
        else:
            sections = ["Examples"] * inspect.isclass(value)
        lacking[name] = [section for section in sections if f"{section}\n-" not in inspect.getdoc(value)]
    assert {name: sections for name, sections in lacking.items() if sections} == {}
