"""Time and peak memory of each `gaussleak` command, start-up included."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import Reading, duration

MODEL = "--p 0.3 --mu0 -3 --mu1 3 --sigma 1"
BUDGET = 0.2
# A child's peak memory starts from its parent's, so a small process stands between.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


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


def measure(words: str, folder: str) -> tuple[str, str]:
    """What a command prints, and its time and peak memory."""
    command = [sys.executable, "-c", METER, sys.executable, "-m", "gaussleak", *words.split()]
    start = time.perf_counter()
    printed, _, peak = subprocess.check_output(command, cwd=folder, text=True).rstrip().rpartition("\n")
    return printed, f"{duration(time.perf_counter() - start)}, {int(peak) / 1e6:,.0f} MB"


def run(data: Path | None) -> Iterator[Reading]:
    with tempfile.TemporaryDirectory() as folder:
        for job, words in {
            "`--help`": "--help",
            "`optimal`": f"optimal {MODEL} --budget 2",
            "`curve`": f"curve {MODEL}",
            "`curve`, with a plot": f"curve {MODEL} -o curve.png",
        }.items():
            yield Reading(job, measure(words, folder)[1])
        for rows, goal in ((10_000, ""), (100_000, ""), (1_000_000, "3 min, 2 GB")):
            census(rows, np.random.default_rng(1)).to_csv(Path(folder, "in.csv"), index=False)
            yield Reading(
                f"`audit`, {rows:,} rows", measure("audit in.csv --private label --seed 0", folder)[1]
            )
            words = (
                f"release in.csv --private label --budget {BUDGET} -o out.csv --save m.zip --seed 0 --json"
            )
            printed, cost = measure(words, folder)
            report = json.loads(printed)
            assert report["rows"] == rows
            assert report["distortion"] <= BUDGET
            yield Reading(f"`release`, {rows:,} rows, with both audits", cost, goal)
            yield Reading(f"`apply`, {rows:,} rows", measure("apply m.zip in.csv -o new.csv", folder)[1])
