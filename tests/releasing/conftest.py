import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def people():
    def make(rows=600, seed=0, classes=("f", "m")):
        """Sorted by label, as files often are."""
        rng = np.random.default_rng(seed)
        code = np.sort(rng.integers(len(classes), size=rows))
        return pd.DataFrame(
            {
                "height": np.round(rng.normal(163 + 13 * code, 7), 1),
                "age": rng.integers(18, 80, rows),
                "job": np.where(rng.random(rows) < 0.25 + 0.4 * (code % 2), "trade", "care"),
                "sex": pd.Series(classes, dtype=object).iloc[code].to_numpy(),
            },
            index=np.arange(rows) * 3 + 7,
        )

    return make
