"""How often the certificate is too low, on populations whose true leakage can be summed exactly."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import gaussleak as gl
from benchmarks.timing import Reading

POPULATIONS = 60
SIZES = (60, 120, 300, 1000, 3000)
MODES = ("task", "label", "budget", "visits")
VISITS = 20
PRIORS = ((0.5, 0.5), (0.7, 0.3), (0.95, 0.05), (0.6, 0.3, 0.1), (0.2,) * 5)


@dataclass(frozen=True)
class Population:
    """Finitely many kinds of row; `laws[c]` is their law in class c."""

    kinds: pd.DataFrame
    laws: np.ndarray

    @classmethod
    def random(cls, classes: int, rng: np.random.Generator) -> "Population":
        """From a few kinds to so many that rows seldom repeat, with no leak up to a nearly total one."""
        size = rng.choice([2, 6, 40, 4000])
        hidden = rng.normal(size=(size, 4))
        kinds = pd.DataFrame(
            {
                "smooth": hidden[:, 0],
                "skewed": np.round(np.exp(hidden[:, 1] + 3)),
                "gappy": np.where(hidden[:, 2] > 1, np.nan, hidden[:, 2]),
                "group": np.array(list("abc"))[np.digitize(hidden[:, 3], [-0.5, 0.7])],
            }
        )
        kept = rng.permutation(4)[: rng.integers(1, 5)]
        tilt = rng.choice([0, 0.3, 1, 2]) * rng.normal(size=(classes, len(kept))) @ hidden[:, kept].T
        laws = np.exp(tilt.clip(-5, 5))
        return cls(kinds.iloc[:, kept], laws / laws.sum(axis=1, keepdims=True))

    def sample(self, counts: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
        drawn = [rng.choice(len(self.kinds), n, p=law) for n, law in zip(counts, self.laws, strict=True)]
        table = self.kinds.iloc[np.concatenate(drawn)].reset_index(drop=True)
        return table.assign(label=np.repeat(np.arange(len(counts)), counts))

    def best_attacker(self, mechanism: gl.TableMechanism) -> float:
        """The exact balanced accuracy of the best attacker on a new person's release."""
        codebook = mechanism.codebook
        outputs = codebook.groupby(list(codebook), dropna=False).ngroup()
        released = [
            np.bincount(outputs, law @ mechanism.probabilities(self.kinds, np.full(len(law), label)))
            for label, law in enumerate(self.laws)
        ]
        return float(np.max(released, axis=0).sum() / len(released))


def trial(mode: str, sizes: tuple[int, ...], rng: np.random.Generator) -> dict[str, float]:
    """One fit on a new population: the truth, the certificate, and a control that should be too low.

    The control is the best attacker on the table itself, or with `visits`, a fit that counts rows as people.
    """
    prior, rows = np.array(PRIORS[rng.integers(len(PRIORS))]), rng.choice(sizes)
    population = Population.random(len(prior), rng)
    table = population.sample(np.maximum(2, rng.multinomial(rows, prior)), rng)
    # Counting rows as people shows where the limit is tight.
    limit = 1 / len(prior) + 0.05 if mode == "visits" else rng.uniform(1 / len(prior) + 0.03, 0.9)
    goal = {"budget": rng.uniform(0.05, 0.7)} if mode == "budget" else {"max_balanced_accuracy": limit}
    # With few kinds of row, different people look like copies.
    options = {
        "allow_copies": True,
        "strict": False,
        "sees_label": mode != "task",
        "random_state": rng,
    } | goal
    y = (
        table.iloc[:, 0].rank(na_option="top") > rng.uniform(0, len(table), len(table))
        if mode == "task"
        else None
    )
    if mode == "visits":
        people = table.groupby("label").head(60).index
        table = table.assign(who=table.index).loc[people.repeat(VISITS)]
    mechanism = (
        gl.TablePrivatizer("label", person=mode == "visits" and "who", **options).fit(table, y).mechanism_
    )
    truth, bound = population.best_attacker(mechanism), mechanism.certified_balanced_accuracy
    control = np.exp(mechanism.maximal_leakage()) / len(prior) - truth
    if mode == "visits":
        careless = gl.TablePrivatizer("label", drop="who", person=False, **options).fit(table).mechanism_
        control = careless.certified_balanced_accuracy - population.best_attacker(careless)
    return {"slack": bound - truth, "control": control, "cells": mechanism.codebook_size}


def trials(mode: str, count: int, sizes: tuple[int, ...] = SIZES) -> pd.DataFrame:
    rng = np.random.default_rng(len(mode))
    return pd.DataFrame([trial(mode, sizes, rng) for _ in range(count)])


def run(data: Path | None) -> Iterator[Reading]:
    for mode in MODES:
        lines = trials(mode, POPULATIONS)
        low, useful = (lines < -1e-12).sum(), lines[lines.cells > 1]
        yield Reading(
            f"{POPULATIONS} populations, {mode}",
            f"certificate too low in {low.slack}, control in {low.control}; median slack "
            f"{useful.slack.median():.3f} in the {len(useful)} with more than one output",
        )
