"""How often the certificate is too low, on populations whose true leakage can be summed exactly."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import gaussleak as gl
from benchmarks.timing import Reading

POPULATIONS = 200
SIZES = (60, 120, 300, 1000, 3000)
PRIORS = ((0.5, 0.5), (0.7, 0.3), (0.95, 0.05), (0.6, 0.3, 0.1), (0.2,) * 5)


@dataclass(frozen=True)
class Population:
    """Finitely many kinds of row; `laws[c]` is their law in class c."""

    kinds: pd.DataFrame
    laws: np.ndarray

    @classmethod
    def random(cls, classes: int, rng: np.random.Generator) -> "Population":
        """From a few kinds to so many that rows seldom repeat, with no leak up to a nearly total one."""
        size = rng.choice([6, 40, 4000])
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
        return self.kinds.iloc[np.concatenate(drawn)].assign(label=np.repeat(np.arange(len(counts)), counts))

    def best_attacker(self, mechanism: gl.TableMechanism) -> float:
        """The exact balanced accuracy of the best attacker on a new person's release."""
        codebook = mechanism.codebook
        outputs = codebook.groupby(list(codebook), dropna=False).ngroup()
        released = [
            np.bincount(outputs, law @ mechanism.probabilities(self.kinds, np.full(len(law), label)))
            for label, law in enumerate(self.laws)
        ]
        return float(np.max(released, axis=0).sum() / len(released))


def trials(mode: str, count: int, sizes: tuple[int, ...] = SIZES) -> pd.DataFrame:
    """`count` releases, each on a new population: the truth, the certificate, and the table's own figure."""
    rng, lines, refused = np.random.default_rng(len(mode)), [], 0
    while len(lines) < count:
        prior, rows = np.array(PRIORS[rng.integers(len(PRIORS))]), rng.choice(sizes)
        population = Population.random(len(prior), rng)
        table = population.sample(np.maximum(2, rng.multinomial(rows, prior)), rng)
        limit = rng.uniform(0.05, 0.7) if mode == "budget" else rng.uniform(1 / len(prior) + 0.03, 0.9)
        try:
            # With few kinds of row, different people look like copies.
            result = gl.release(table, private="label", allow_copies=True, rng=rng, **{mode: limit})
        except ValueError as error:
            if "cannot be" not in str(error):
                raise
            refused += 1
            continue
        assert (result.distortion if mode == "budget" else result.certified_balanced_accuracy) <= limit
        lines.append(
            {
                "truth": population.best_attacker(result.mechanism),
                "certificate": result.certified_balanced_accuracy,
                "naive": np.exp(result.mechanism.maximal_leakage()) / len(prior),
                "hard": rows <= 120 or prior.min() < 0.1,
                "refused": refused,
            }
        )
    return pd.DataFrame(lines)


def run(data: Path | None) -> Iterator[Reading]:
    for mode in ("budget", "max_balanced_accuracy"):
        lines = trials(mode, POPULATIONS)
        slack, count = lines.certificate - lines.truth, len(lines)
        job = (
            f"By {mode}, {lines.hard.sum()} populations small or lopsided, {lines.refused.max()} more refused"
        )
        spare = f"least slack {slack.min():.3f}, median {slack.median():.3f}"
        value = f"too low in {(slack < -1e-12).sum()} of {count}; {spare}"
        yield Reading(job, value, "at most 5%")
        control = (lines.naive < lines.truth - 1e-12).sum()
        yield Reading("Control: the best attacker on the table itself", f"too low in {control} of {count}")
