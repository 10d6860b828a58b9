"""A fitted release mechanism for tables."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Seed
from gaussleak.inputs.labels import label_series
from gaussleak.mechanisms.base import ExactMechanism
from gaussleak.models.channel import Channel
from gaussleak.releasing import certificate, storage
from gaussleak.releasing.channel import Lottery, WordChannel
from gaussleak.releasing.result import ReleaseResult, shuffled
from gaussleak.releasing.rows import Labelled, check_numbers
from gaussleak.tables import check_spelling, encode_labels, find_column
from gaussleak.tables.columns import check_table
from gaussleak.tables.encoding import Category, key, match
from gaussleak.tables.schema import Schema


@dataclass(frozen=True, eq=False, repr=False)
class TableMechanism(ExactMechanism):
    """Replaces each row by one drawn from a codebook that all classes share. `release` makes one.

    It describes each class in detail, so guard it, saved or not, like the raw table. Its four measures and
    its `distortion` are exact for a random row of the table that it was made from; for other people, rely on
    `certified_balanced_accuracy`.
    """

    #: The name of the private column, and its labels, as text.
    private: str
    classes: tuple[str, ...]
    #: With 95% confidence, no attacker does better on new people from the population that was fitted.
    certified_balanced_accuracy: float
    #: The expected distortion on the table that was fitted.
    distortion: float
    schema: Schema
    channels: tuple[WordChannel, ...]
    shares: FloatArray
    prior: FloatArray
    law: FloatArray
    sees_label = True

    def __repr__(self) -> str:
        return (
            f"TableMechanism(private={self.private!r}, columns={len(self.columns)}, "
            f"codebook_size={self.codebook_size}, distortion={self.distortion:.3g}, "
            f"certified_balanced_accuracy={self.certified_balanced_accuracy:.3f})"
        )

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the released columns, as text."""
        return tuple(column.name for column in self.schema.columns)

    @property
    def categories(self) -> dict[str, tuple[str, ...]]:
        """For each column of categories, those that can be released, as text."""
        return {
            column.name: tuple(text for text in column.keys if text is not None)
            for column in self.schema.columns
            if isinstance(column, Category)
        }

    @property
    def codebook(self) -> pd.DataFrame:
        """Every row that can be released. Some may repeat, or never be used."""
        words = np.concatenate([channel.words for channel in self.channels])
        return self.schema.decode(words).set_axis(list(self.columns), axis=1)

    @property
    def codebook_size(self) -> int:
        """The number of different rows that the fitted table can be released as."""
        return int(np.count_nonzero(self.law.any(axis=0)))

    @property
    def released(self) -> Channel:
        """The law of the different released rows given the label, on the table that was fitted."""
        return Channel(self.prior, self.law)

    def privatize(self, x: pd.DataFrame, c: Any = None, *, rng: Seed = None) -> pd.DataFrame:
        """The release of each row of `x`, whose labels are `c`, in the same order and with no index.

        Row order can give labels away. To publish a table, use `apply`, which shuffles.
        """
        features = self._features(x)
        lottery = self._labelled(features, c)
        return lottery.spell(lottery.draw(checks.generator(rng)), features.columns)

    def probabilities(self, x: pd.DataFrame, c: Any) -> csr_array:
        """A sparse matrix with the chance that each row of `x` is released as each row of `codebook`."""
        return self._labelled(self._features(x), c).probabilities()

    def apply(self, table: pd.DataFrame, *, progress: bool = False, rng: Seed = None) -> ReleaseResult:
        """Release new rows, shuffled. The table needs the private column; columns not fitted are left out.

        Unseen categories are replaced, and unseen labels are refused. No budget is enforced. The result's
        certificate is taken afresh on these rows, in case the population has changed, and is never below the
        mechanism's own; on a few rows it says little.
        """
        generator = checks.generator(rng)
        private = find_column(check_table(table).columns, self.private, "private column")
        labels = self._codes(table[private], f"the private column {private!r}")
        positions = np.flatnonzero(labels >= 0)
        if not len(positions):
            raise ValueError(f"the private column {private!r} has no label in any row")
        rows = Labelled(self._features(table).iloc[positions], labels[positions], positions, len(table))
        lottery = self._lottery(rows.table, rows.labels)
        counts = np.bincount(rows.labels, minlength=len(self.classes))
        fresh = certificate.population_bound(lottery.law(rows.labels), counts) if counts.all() else 1.0
        bound = max(fresh, self.certified_balanced_accuracy)
        return shuffled(self, rows, lottery, lottery.draw(generator), bound, progress, generator)

    def save(self, path: str | Path) -> None:
        """Write the mechanism to one file, whole or not at all, that only its owner can read."""
        storage.save(vars(self), path)

    @classmethod
    def load(cls, path: str | Path) -> "TableMechanism":
        """Read a saved mechanism. No code in the file is run, and a damaged file raises a ValueError."""
        return cls(**storage.load(path))

    def _features(self, table: pd.DataFrame) -> pd.DataFrame:
        places: dict[Any, int] = {key(name): j for j, name in enumerate(check_table(table).columns)}
        features = table.iloc[
            :, [places[find_column(places, name, "fitted column")] for name in self.columns]
        ]
        for (name, column), fitted in zip(features.items(), self.schema.columns, strict=True):
            if not check_numbers(column) and isinstance(fitted, Category):
                check_spelling(column, f"column {name!r}", fitted.keys)
        return features

    def _codes(self, labels: pd.Series, name: str) -> IntArray:
        """The fitted class of each label, or -1 where there is none."""
        check_spelling(labels, name, self.classes)
        given = encode_labels(labels.astype("category"), name, least=0).codes >= 0
        codes = match(labels, self.classes)
        if (unseen := given & (codes < 0)).any():
            raise ValueError(
                f"{name} has a label in row {np.argmax(unseen) + 1} that the mechanism was not fitted to "
                "hide; correct it, or fit again with such rows"
            )
        return codes

    def _labelled(self, features: pd.DataFrame, c: Any) -> Lottery:
        labels = self._codes(label_series(c, "c"), "c")
        if len(labels) != len(features) or not len(labels):
            raise ValueError(f"x needs rows, and c a label for each: got {len(features)} and {len(labels)}")
        if (labels < 0).any():
            raise ValueError(f"c has no label in row {np.argmax(labels < 0) + 1}; leave such rows out")
        return self._lottery(features, labels)

    def _lottery(self, features: pd.DataFrame, labels: IntArray) -> Lottery:
        values = self.schema.values(features)
        cells = [channel.cells.find(self.schema, values, labels) for channel in self.channels]
        return Lottery(self.schema, values, self.channels, cells, self.shares)
