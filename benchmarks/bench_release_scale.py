"""Time and peak memory of the whole `gaussleak release` command, from CSV to CSV with both audits."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import Reading, duration

BUDGET = 0.2


def census(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Five numbers and six categories that depend on each other and on the label, as in a census."""
    label = rng.random(rows) < 0.35
    hidden = rng.normal(size=(rows, 3)) + np.outer(label, [1.2, 0.6, 0])
    mixed = hidden @ np.random.default_rng(0).normal(size=(3, 11)) + 0.5 * rng.normal(size=(rows, 11))
    table = pd.DataFrame({f"number{j}": np.round(40 + 10 * mixed[:, j], j % 2) for j in range(5)})
    table["number0"] = table["number0"].mask(rng.random(rows) < 0.03)
    for j, size in enumerate([2, 5, 7, 9, 15, 40]):
        names = np.array([f"kind {k}" for k in range(size)], dtype=object)
        table[f"category{j}"] = names[np.digitize(mixed[:, 5 + j], np.geomspace(0.2, 5, size - 1))]
    return table.assign(label=label)


def measure(rows: int) -> tuple[dict, float, float]:
    """The command's report, its seconds, and its peak memory in GB."""
    with tempfile.TemporaryDirectory() as folder:
        census(rows, np.random.default_rng(1)).to_csv(Path(folder, "in.csv"), index=False)
        words = f"release in.csv --private label --budget {BUDGET} -o out.csv --seed 0 --json".split()
        start = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, "-m", "gaussleak", *words], cwd=folder, stdout=subprocess.PIPE
        ) as job:
            report = json.load(job.stdout)
            usage = os.wait4(job.pid, 0)[2]
        return (
            report,
            time.perf_counter() - start,
            usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9,
        )


def run(data: Path | None) -> Iterator[Reading]:
    for rows, goal in ((100_000, ""), (1_000_000, "3 min, 2 GB")):
        report, seconds, memory = measure(rows)
        assert report["rows"] == rows
        assert report["distortion"] <= BUDGET
        quality = f"certificate {report['certified_balanced_accuracy']:.3f}"
        yield Reading(
            f"Release {rows:,} rows of 11 columns ({quality})", f"{duration(seconds)}, {memory:.2f} GB", goal
        )
