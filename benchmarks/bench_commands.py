"""Time and peak memory of each `gaussleak` command, start-up included."""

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
LIMIT = 0.6
SIZES = (10_000, 100_000, 1_000_000)
# A child's peak memory starts from its parent's, so a small process stands between.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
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


def measure(words: str, folder: str) -> str:
    """A command's time on the clock and on the processors, and its peak memory."""
    command = [sys.executable, "-c", METER, sys.executable, "-m", "gaussleak", *words.split()]
    start = time.perf_counter()
    printed = subprocess.run(command, cwd=folder, text=True, capture_output=True, check=True).stdout
    clock, (busy, peak) = time.perf_counter() - start, map(float, printed.split()[-2:])
    return f"{duration(clock)} ({duration(busy)} of processor time), {peak / 1e6:,.0f} MB"


def run(data: Path | None) -> Iterator[Reading]:
    with tempfile.TemporaryDirectory() as folder:
        for job, words in {
            "`--help`": "--help",
            "`optimal`": f"optimal {MODEL} --budget 2",
            "`curve`": f"curve {MODEL}",
            "`curve`, with a plot": f"curve {MODEL} -o curve.png",
        }.items():
            yield Reading(job, measure(words, folder))
        for rows in SIZES:
            census(rows, np.random.default_rng(1)).to_csv(Path(folder, "in.csv"), index=False)
            for job, words in {
                "audit": "in.csv --private label",
                "release": "in.csv --private label -o out.csv",
                "fit": f"in.csv --private label --max-balanced-accuracy {LIMIT} -o label.zip",
                "apply": "label.zip in.csv -o new.csv",
            }.items():
                yield Reading(f"`{job}`, {rows:,} rows", measure(f"{job} {words}", folder))
