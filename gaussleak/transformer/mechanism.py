"""A fitted mechanism for rows that are still to come."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, IntArray, Seed
from gaussleak.mechanisms.base import ExactMechanism
from gaussleak.models.channel import Channel
from gaussleak.tables.columns import check_table, is_table
from gaussleak.tables.encoding import Category, key
from gaussleak.tables.private import find_columns
from gaussleak.tables.seeding import keyed_generator
from gaussleak.transformer import certificate, new_rows, storage
from gaussleak.transformer.classes import UNLABELLED, Classes
from gaussleak.transformer.encoder import RowEncoder
from gaussleak.transformer.profile import IMPUTATION, Profile, imputed_cells
from gaussleak.transformer.result import AppliedTable


@dataclass(frozen=True, eq=False, repr=False)
class TableMechanism(ExactMechanism):
    """Replaces each row by one from a short codebook that all classes share.

    `TablePrivatizer` and `gaussleak fit` make one. It describes each class in detail, so guard it, saved or
    not, like the raw table. Its measures, such as `map_accuracy`, are exact for a random row of the table
    that it was fitted to; for other people, rely on the certificate.

    Parameters
    ----------
    certified_balanced_accuracy : float
        With 95% confidence, no attacker does better on a new person from the population that was fitted.
    distortion : float
        The mean distortion of the table that was fitted.

    Examples
    --------
    >>> import numpy as np, pandas as pd, gaussleak as gl
    >>> rng = np.random.default_rng(0)
    >>> people = pd.DataFrame({"height": rng.normal(np.tile([163, 176], 300), 7), "sex": ["f", "m"] * 300})
    >>> mechanism = gl.TablePrivatizer(private="sex").fit(people).mechanism_
    >>> mechanism.private, mechanism.classes, mechanism.columns, mechanism.sees_label
    ('sex', ('f', 'm'), ('height',), False)
    """

    certified_balanced_accuracy: float
    distortion: float
    _classes: Classes
    _encoder: RowEncoder
    _prior: FloatArray
    _law: FloatArray
    # The people in the fitted table, or 0 where a version 1 file does not say.
    _people: int
    # Older files have neither a profile nor the names of all the columns of `fit`.
    _profile: Profile | None = None
    _inputs: tuple[str | int, ...] = ()

    def __repr__(self) -> str:
        return (
            f"TableMechanism(private={self.private!r}, columns={len(self.columns)}, "
            f"codebook_size={self.codebook_size}, distortion={self.distortion:.3g}, "
            f"certified_balanced_accuracy={self.certified_balanced_accuracy:.3f})"
        )

    @property
    def sees_label(self) -> bool:
        """Whether new rows must come with their private columns."""
        return self._encoder.posterior is None

    @property
    def private(self) -> str | tuple[str, ...]:
        """The name of the private column as text, or the names of several."""
        names = self._classes.names
        return names if len(names) > 1 else names[0]

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels as text. With several private columns, a class is a combination of their labels."""
        return self._classes.texts

    @property
    def labels(self) -> dict[str, tuple[str, ...]]:
        """For each private column, its labels or bands, as text."""
        return dict(zip(self._classes.names, self._classes.labels, strict=True))

    @property
    def bands(self) -> dict[str, tuple[str, ...]]:
        """The same for just the private columns that were cut into bands."""
        return {
            name: labels
            for (name, labels), edges in zip(self.labels.items(), self._classes.edges, strict=True)
            if edges
        }

    @property
    def certified_by_column(self) -> dict[str, float]:
        """With the same confidence, a bound on the balanced accuracy for each private column alone."""
        total = len(self._classes) * self.certified_balanced_accuracy
        return {name: min(1.0, total / len(labels)) for name, labels in self.labels.items()}

    @property
    def certified_parity_gap(self) -> float:
        """With the same confidence, the most that any model's rate of a decision differs between classes."""
        return min(1.0, max(0.0, len(self._classes) * self.certified_balanced_accuracy - 1))

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the released columns, as text."""
        return tuple(column.name for column in self._encoder.schema.columns)

    @property
    def categories(self) -> dict[str, tuple[str, ...]]:
        """For each column of categories, those that can be released, as text."""
        return {
            column.name: tuple(text for text in column.keys if text is not None)
            for column in self._encoder.schema.columns
            if isinstance(column, Category)
        }

    @property
    def codebook(self) -> pd.DataFrame:
        """Every row that can be released. Some may repeat, or never be used."""
        return self._encoder.codebook.set_axis(list(self.columns), axis=1).copy()

    @property
    def codebook_size(self) -> int:
        """The number of different rows that the fitted table can be released as."""
        return int(np.count_nonzero(self._law.any(axis=0)))

    @property
    def released(self) -> Channel:
        """The law of the different released rows given the class, on the table that was fitted."""
        return Channel(self._prior, self._law)

    def privatize(self, x: Any, c: Any = None, *, rng: Seed = None, guard: bool = True) -> pd.DataFrame:
        """Release rows in their given order.

        Row order can give labels away. To publish a table, use `apply`, which shuffles.

        Parameters
        ----------
        x : table or array
            The rows. A table's columns are found by name, and an array has the released columns in order.
        c : array-like, optional
            The labels, with a column for each private column. They are read only if `sees_label`, and are
            then taken from `x` if left out.
        rng : int or Generator, optional
            Only a mechanism from a version 1 file draws at random.
        guard : bool
            Whether to refuse rows that are plainly unlike the fitted ones, as `TablePrivatizer` describes.

        Returns
        -------
        DataFrame
            A row of `codebook` for each row of `x`, without the index of `x`.

        Examples
        --------
        >>> import pandas as pd, gaussleak as gl
        >>> people = pd.DataFrame({"age": [30, 31, 60, 61] * 50, "sex": ["f", "m"] * 100})
        >>> mechanism = gl.TablePrivatizer(private="sex").fit(people).mechanism_
        >>> (mechanism.privatize(pd.DataFrame({"age": [29, 64]})).age > 45).tolist()
        [False, True]
        """
        (features, values, labels), is_random = self._read(x, c), self._encoder.matrix is not None
        if novel := self._check(features, values, np.arange(len(values)), guard):
            warnings.warn(f"Unlike in any fitted row, {'; '.join(novel)}. {IMPUTATION}", stacklevel=2)
        drawn = self._encoder.draw(values, labels, _keyed(rng, values, labels) if is_random else None)
        return self._rows(drawn, features.columns)

    def probabilities(self, x: Any, c: Any = None) -> csr_array:
        """The chance that each row is released as each row of `codebook`.

        Parameters
        ----------
        x, c
            As for `privatize`.

        Returns
        -------
        scipy.sparse.csr_array
            Its entries are 0 and 1, unless the mechanism is from a version 1 file.

        Examples
        --------
        >>> import pandas as pd, gaussleak as gl
        >>> people = pd.DataFrame({"age": [30, 31, 60, 61] * 50, "sex": ["f", "m"] * 100})
        >>> gl.TablePrivatizer(private="sex").fit(people).mechanism_.probabilities(people[:2]).sum(axis=1)
        array([1., 1.])
        """
        return self._encoder.probabilities(*self._read(x, c)[1:])

    def apply(
        self,
        table: Any,
        *,
        passthrough: Any = (),
        guard: bool = True,
        progress: bool = False,
        rng: Seed = None,
    ) -> AppliedTable:
        """Release new rows, shuffled. Columns that were not fitted are left out, and no budget is enforced.

        Parameters
        ----------
        table : table
            It needs the private columns only if `sees_label`; rows without a label are then left out.
            Where it has them, the certificate is taken afresh, in case the population has changed.
        passthrough : column name or list, optional
            Further columns to copy untouched, such as the task. The certificate does not cover them.
        guard : bool
            As for `privatize`. Either way, the result counts the cells that were imputed.
        progress : bool
            Whether the result's audits show their progress on a terminal.
        rng : int or Generator, optional
            A seed repeats the shuffle, and is of no use without the raw table.

        Returns
        -------
        AppliedTable
            Only its `table` is for publishing.

        Examples
        --------
        >>> import pandas as pd, gaussleak as gl
        >>> people = pd.DataFrame({"age": [30, 31, 60, 61] * 50, "sex": ["f", "m"] * 100})
        >>> gl.TablePrivatizer(private="sex").fit(people).mechanism_.apply(people[["age"]]).table.shape
        (200, 1)
        """
        table = check_table(table)
        features, values = new_rows.features(table, self._encoder.schema)
        labels = new_rows.table_labels(table, self._classes, self.sees_label)
        copied, private = find_columns(table.columns, passthrough, "passthrough column"), self._classes.names
        for name in copied:
            if name in features or key(name).casefold() in map(str.casefold, private):
                raise ValueError(
                    f"column {name!r} is private or released, so it cannot pass through untouched"
                )
        positions = np.flatnonzero(labels >= 0) if self.sees_label else np.arange(len(table))
        if not len(positions):
            lack = f"the private column {self.private!r} has no label in any row"
            raise ValueError(lack if len(table) else "the table has no rows")
        kept = positions if len(positions) < len(table) else slice(None)
        values, labels = values[kept], labels[kept]
        self._check(features.iloc[kept], values, positions, guard)
        generator = _keyed(rng, values, labels)
        drawn, order = self._encoder.draw(values, labels, generator), generator.permutation(len(values))
        changes, released = (
            self._encoder.column_distortions(values, drawn),
            self._rows(drawn[order], features.columns),
        )
        return AppliedTable(
            table=released.join(table[copied].iloc[positions[order]].reset_index(drop=True))
            if copied
            else released,
            order=positions[order],
            distortion=self._encoder.distortion(changes),
            column_distortions=dict(zip(self.columns, changes.tolist(), strict=True)),
            certified_balanced_accuracy=max(
                self.certified_balanced_accuracy, self._recertified(drawn, labels)
            ),
            unlabelled_rows=len(table) - len(order),
            imputed_cells=imputed_cells(self._encoder.schema, values),
            mechanism=self,
            _raw=features,
            _labels=labels[order],
            _audit_options={"progress": progress, "rng": int(generator.integers(2**32))},
        )

    def save(self, path: str | Path) -> None:
        """Write the mechanism to one file, whole or not at all, that only its owner can read.

        Parameters
        ----------
        path : str or Path
            The file, which is a ZIP archive of JSON and arrays.

        Examples
        --------
        >>> import pandas as pd, gaussleak as gl
        >>> people = pd.DataFrame({"age": [30, 31, 60, 61] * 50, "sex": ["f", "m"] * 100})
        >>> gl.TablePrivatizer(private="sex").fit(people).mechanism_.save("sex.zip")
        """
        storage.save(vars(self), path)

    @classmethod
    def load(cls, path: str | Path) -> "TableMechanism":
        """Read a saved mechanism. No code in the file is run, and a damaged file raises a ValueError.

        Parameters
        ----------
        path : str or Path
            A file of format version 1 or 2.

        Returns
        -------
        TableMechanism

        Examples
        --------
        >>> import pandas as pd, gaussleak as gl
        >>> people = pd.DataFrame({"age": [30, 31, 60, 61] * 50, "sex": ["f", "m"] * 100})
        >>> gl.TablePrivatizer(private="sex").fit(people).mechanism_.save("sex.zip")
        >>> gl.TableMechanism.load("sex.zip").columns
        ('age',)
        """
        return cls(**storage.load(path))

    def _rows(self, drawn: IntArray, names: pd.Index) -> pd.DataFrame:
        return self._encoder.codebook.take(drawn).reset_index(drop=True).set_axis(names, axis=1)

    def _recertified(self, drawn: IntArray, labels: IntArray) -> float:
        law = self._encoder.law(drawn, labels, len(self._classes))
        if (labels != UNLABELLED).any():
            return certificate.recertify(law, np.bincount(labels[labels >= 0], minlength=len(law)))
        outputs = self._encoder.law(drawn, np.zeros_like(drawn), 1)[0]
        return float(certificate.has_shifted(outputs, self._law, min(len(drawn), self._people)))

    def _check(self, features: pd.DataFrame, values: FloatArray, places: IntArray, guard: bool) -> list[str]:
        if checks.flag("guard", guard) and self._profile:
            return self._profile.check(self._encoder.schema, features, values, places)
        return []

    def _read(self, x: Any, c: Any) -> tuple[pd.DataFrame, FloatArray, IntArray]:
        """The released columns as `x` has them, their values, and the classes if they are needed."""
        x = new_rows.from_records(x, self.columns)
        table = check_table(x) if is_table(x) else new_rows.framed(x, self.columns, "x")
        features, values = new_rows.features(table, self._encoder.schema)
        if self.sees_label:
            return features, values, new_rows.given_labels(table, c, self._classes, rows=x)
        return features, values, np.full(len(table), UNLABELLED)


def _keyed(rng: Seed, values: FloatArray, labels: IntArray) -> np.random.Generator:
    if rng is None:
        return checks.generator(None)
    return keyed_generator(keyed_generator(rng, pd.DataFrame(labels)), pd.DataFrame(values, copy=False))
