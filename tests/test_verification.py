"""The table that ends a run of `verification/`, tried on a small suite of claims."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from verification.claims import HOLDS, claim

SUITE = '''
import pytest
from verification.claims import HOLDS, MISPRINT, claim

@claim("(3)-(5)", MISPRINT, "sympy")
def test_sound():
    """A sign is missing."""

@claim("(6)", HOLDS, "mpmath")
@pytest.mark.parametrize("case", [False, True])
def test_unsound(case):
    """It is true."""
    assert case

def test_no_claim():
    pass
'''


def run(folder, *options):
    root = Path(__file__).parent.parent
    (folder / "test_affine.py").write_text(SUITE)
    environment = os.environ | {"PYTHONPATH": str(root), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "verification.summary", *options]
    output = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True).stdout
    return [" ".join(line.split()) for line in output.splitlines()]


@pytest.mark.parametrize("options", [[], ["-p", "xdist.plugin", "-n", "2"]], ids=["serial", "xdist"])
def test_a_verdict_is_printed_only_if_every_case_passed(tmp_path, options):
    lines = run(tmp_path, *options)
    first = lines.index("(3)-(5) misprint sympy")
    assert lines[first + 1 : first + 3] == ["A sign is missing.", "(6) NOT SHOWN mpmath"]
    assert "misprint: 1, NOT SHOWN: 1" in lines


def test_an_equation_inside_a_range_finds_its_test(tmp_path):
    lines = run(tmp_path, "-k", "eq4_")
    assert "misprint: 1" in lines
    assert lines[-1].startswith("1 passed, 3 deselected")


def test_a_claim_outside_the_listed_files_is_refused():
    def test_stray():
        """It is true."""

    with pytest.raises(ValueError, match="test_stray needs"):
        claim("(1)", HOLDS, "sympy")(test_stray)
