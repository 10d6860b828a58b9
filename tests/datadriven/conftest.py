"""Training differs between processors, so a test of it must hold for any seed, not for a lucky one.

Each such test takes the `seed` fixture, for its data and its training. To run them all at 20 seeds:

    SEEDS=20 pytest tests/datadriven -k seed_
"""

import os

import pytest


@pytest.fixture(scope="module", params=range(int(os.environ.get("SEEDS", "1"))), ids="seed_{}".format)
def seed(request):
    return request.param
