"""Processor time and peak memory of `TablePrivatizer`, `gaussleak fit` and `gaussleak apply`."""

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import gaussleak as gl
from benchmarks.bench_commands import measure
from benchmarks.timing import Reading, best_time, duration

MILLION = 1_000_000
processor_time = partial(best_time, clock=time.process_time)


def run(data: Path | None) -> Iterator[Reading]:
    if not data:
        return
    adult = pd.read_csv(data / "adult.csv").drop(columns=["fnlwgt", "education"])
    x, privatizer = adult.drop(columns="income"), gl.TablePrivatizer("sex", max_balanced_accuracy=0.55)
    yield Reading("Fitting Adult with no task", duration(processor_time(lambda: privatizer.fit(x))))
    yield Reading(
        "Fitting Adult for income", duration(processor_time(lambda: privatizer.fit(x, adult.income)))
    )
    many = x.drop(columns="sex").sample(MILLION, replace=True, random_state=0)
    for rows in 1, MILLION:
        seconds = processor_time(lambda rows=rows: privatizer.transform(many[:rows]))
        yield Reading(f"`transform`, {rows:,} of Adult's rows", duration(seconds))
    with tempfile.TemporaryDirectory() as folder:
        gl.write_table(adult, Path(folder, "adult.csv"))
        gl.write_table(many, Path(folder, "many.csv"))
        yield Reading("`fit`, Adult", measure("fit adult.csv --private sex --task income -o m.zip", folder))
        yield Reading(f"`apply`, {MILLION:,} rows", measure("apply m.zip many.csv -o out.csv", folder))
    dense = np.random.default_rng(0).normal(size=(6000, 385)).astype(np.float32)
    dense[:, 0] = dense[:, 0] + dense[:, 1] > 0
    privatizer, y = gl.TablePrivatizer(0), dense[:, 1:9].sum(axis=1) > 0
    yield Reading(
        "Fitting 6,000 rows of 384 numbers", duration(processor_time(lambda: privatizer.fit(dense, y)))
    )
    yield Reading(
        "`transform`, 1 row of 384 numbers", duration(processor_time(lambda: privatizer.transform(dense[:1])))
    )
