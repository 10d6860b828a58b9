"""Settings shared by `tests/` and `verification/`."""

import os
import signal

import pytest
from hypothesis import HealthCheck, settings

# Named here, so that the table of verdicts is printed wherever pytest is started from.
pytest_plugins = ["verification.summary"]

os.environ.setdefault("MPLBACKEND", "agg")
# The tests' arrays are small, and parallel workers would fight over the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# A shell's background jobs start with Ctrl-C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _examples_run_in_a_scratch_folder(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
