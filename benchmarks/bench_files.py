"""Reading and writing tables, beside the pandas call that a user would write for a clean file."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import gaussleak as gl
from benchmarks.bench_commands import census
from benchmarks.timing import Race, best_time

US_TIME = "%m/%d/%Y %I:%M %p"


def reading(job: str, path: Path, peer: partial) -> Race:
    ours, theirs = partial(gl.read_table, path), partial(peer, path)
    expected = theirs()
    pd.testing.assert_frame_equal(ours().astype(expected.dtypes), expected)
    return Race(job, best_time(ours, seconds=3), f"pandas.{peer.func.__name__}", best_time(theirs, seconds=3))


def run(data: Path | None) -> Iterator[Race]:
    rng = np.random.default_rng(0)
    table = census(1_000_000, rng).infer_objects()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        write, by_pandas = partial(gl.write_table, table, path), partial(table.to_csv, path, index=False)
        yield Race("Write 1,000,000 rows as CSV", best_time(write), "pandas to_csv", best_time(by_pandas))
        yield reading("Read 1,000,000 rows of CSV", path, partial(pd.read_csv))

        pd.DataFrame(rng.normal(size=(1_000_000, 10))).add_prefix("x").to_csv(path, index=False)
        yield reading("Read 1,000,000 rows of 10 long decimals", path, partial(pd.read_csv))

        minutes = rng.integers(500_000, size=100_000).astype("timedelta64[m]")
        seen = pd.Series(np.datetime64("2024-01-01") + minutes).dt.strftime(US_TIME)
        table[:100_000].assign(seen=seen).to_csv(path, index=False)
        with_times = partial(pd.read_csv, parse_dates=["seen"], date_format=US_TIME)
        yield reading("Read 100,000 rows with US dates and times", path, with_times)

        gl.write_table(table[:10_000], path := Path(folder, "table.xlsx"))
        yield reading("Read 10,000 rows from Excel", path, partial(pd.read_excel))
