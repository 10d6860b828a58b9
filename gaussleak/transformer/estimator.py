"""The scikit-learn transformer."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import Seed, as_array, from_library, rounded_up
from gaussleak.tables.columns import check_table, is_table
from gaussleak.tables.encoding import key
from gaussleak.transformer.mechanism import TableMechanism
from gaussleak.transformer.new_rows import from_records
from gaussleak.transformer.rows import FitTable, task_series
from gaussleak.transformer.search import Search


class TablePrivatizer(TransformerMixin, BaseEstimator):
    """A transformer that hides the private columns from every model built on its output.

    Each row is replaced by one of a few rows with the same columns, less the private ones. With `y` they keep
    what predicts `y`, and without it they stay close to the input. The same row always gives the same output.

    The certificate is an average over new people from the same population, and covers one row of each. It is
    not differential privacy, and does not cover a join with other data on the same people.

    Parameters
    ----------
    private : column name or list
        The columns to hide, or their positions in an array. `X` has them in `fit`, and need not afterwards.
        Several are hidden as one label, whose classes are their combinations.
    max_balanced_accuracy : float, optional
        The highest certificate allowed. Chance is one over the number of classes. The default aims at 1.1
        times chance, or as near to that as the number of people can usefully certify.
    budget : float, optional
        In place of that, the most distortion allowed on `X`, as `release` measures it. The rows then stay
        close to `X` whatever the task, so `fit` warns that a `y` is not used.
    sees_label : bool
        Whether `transform` reads the private columns too, which keeps the rows closer.
    drop : column name or list, optional
        Columns to leave out. Identifiers and free text are refused until they are dropped.
    person : column name or False, optional
        The column that says who each row is, where people have several rows. It is left out of the output.
        By default it is looked for among the columns, and False says that there is none.
    bands : dict, optional
        For a private column of measurements, the edges of its bands or their number. The default is 4.
    weights : dict, optional
        Factors on the distortion of columns, by name. The others have 1.
    allow_copies : bool
        Whether rows that repeat far more often than chance explains are different people.
    strict : bool
        Whether a limit or budget that cannot be met is refused. If not, the nearest useful one is taken, and
        the certificate and the mechanism's distortion say what was reached.
    guard : bool
        Whether `transform` refuses rows that are mostly blank, and columns that are far more often blank or
        unknown than in `fit`, or have plainly changed their unit or range. A few blank numbers count as the
        fitted mean, and a few unknown categories as none of the known ones, with a warning if `fit` had none.
    random_state : int, Generator or RandomState, optional
        A seed repeats the fit, and is of no use without the raw table.

    Attributes
    ----------
    certified_balanced_accuracy_ : float
        With 95% confidence, no attacker reads the label from a new person's output more accurately.
    certified_parity_gap_ : float
        What that implies for the demographic-parity gap of every model built on the output.
    mechanism_ : TableMechanism
        The fitted mechanism, which `save` writes.
    person_ : column name or None
        The column by which people were counted.

    Examples
    --------
    >>> import numpy as np, pandas as pd, gaussleak as gl
    >>> rng = np.random.default_rng(0)
    >>> male, skill = rng.random(3000) < 0.5, rng.normal(size=3000)
    >>> X = pd.DataFrame({"score": skill + male, "height": rng.normal(163 + 13 * male, 7), "male": male})
    >>> privatizer = gl.TablePrivatizer(private="male", max_balanced_accuracy=0.6).fit(X, skill > 0)
    >>> privatizer.certified_balanced_accuracy_ <= 0.6
    True
    >>> list(privatizer.transform(X[["score", "height"]]))
    ['score', 'height']
    """

    def __init__(
        self,
        private: Any = None,
        *,
        max_balanced_accuracy: float | None = None,
        budget: float | None = None,
        sees_label: bool = False,
        drop: Any = (),
        person: Any = None,
        bands: Mapping[Any, Any] | None = None,
        weights: Mapping[Any, float] | None = None,
        allow_copies: bool = False,
        strict: bool = True,
        guard: bool = True,
        random_state: Any = None,
    ) -> None:
        self.private = private
        self.max_balanced_accuracy = max_balanced_accuracy
        self.budget = budget
        self.sees_label = sees_label
        self.drop = drop
        self.person = person
        self.bands = bands
        self.weights = weights
        self.allow_copies = allow_copies
        self.strict = strict
        self.guard = guard
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the mechanism on some of the people, and certify it on the others.

        Parameters
        ----------
        X : table or array
            A pandas, polars or Arrow table, or an array or tensor of numbers, with the private columns.
        y : array-like, optional
            The task: classes, or numbers. Whole numbers with up to 20 different values count as classes.

        Returns
        -------
        TablePrivatizer
            Itself. A limit that cannot be met raises a ValueError that says what can.

        Examples
        --------
        >>> import pandas as pd, gaussleak as gl
        >>> people = pd.DataFrame({"age": [30, 31, 60, 61] * 50, "sex": ["f", "m"] * 100})
        >>> gl.TablePrivatizer(private="sex").fit(people, people.age > 45).certified_balanced_accuracy_ < 0.75
        True
        """
        limit, budget = self.max_balanced_accuracy, self.budget
        if limit is not None and budget is not None:
            raise ValueError("give at most one of budget and max_balanced_accuracy")
        if limit is not None:
            limit = checks.scalar("max_balanced_accuracy", checks.probability("max_balanced_accuracy", limit))
        if budget is not None:
            budget = checks.scalar("budget", checks.nonnegative("budget", budget))
        strict, table = checks.flag("strict", self.strict), as_table(X, least_columns=2)
        if y is not None and budget is not None:
            warnings.warn(
                "y is not used: a budget keeps the rows close to X, whatever the task. To keep what predicts "
                "y, give max_balanced_accuracy in place of budget.",
                stacklevel=2,
            )
        task = None if y is None or budget is not None else task_series(y, table)
        search = self._search(self._rows(table), task)
        mechanism = (
            _within_limit(search, limit, strict) if budget is None else _within_budget(search, budget, strict)
        )
        inputs = tuple(name if type(name) in (str, int) else key(name) for name in table.columns)
        self.person_ = search.rows.person
        return self._set_fitted(replace(mechanism, _inputs=inputs), table.columns)

    def transform(self, X: Any) -> Any:
        """Replace each row by the one that stands for it.

        Parameters
        ----------
        X : table or array
            A table's columns are found by name. An array has all the columns of `fit`, or the released ones.
            One row may be a Series or a dict, and several a list of them.

        Returns
        -------
        DataFrame or array
            The released columns in the order of the rows, with a table's index. An array gives an array.

        Examples
        --------
        >>> import pandas as pd, gaussleak as gl
        >>> people = pd.DataFrame({"age": [30, 31, 60, 61] * 50, "sex": ["f", "m"] * 100})
        >>> gl.TablePrivatizer(private="sex").fit(people).transform(people[["age"]]).shape
        (200, 1)
        """
        check_is_fitted(self)
        X = from_records(X, self.mechanism_.columns)
        if isinstance(X, pd.Series):
            raise ValueError(
                "a Series must be one row, indexed by column names; for a column, use to_frame()"
            )
        table = as_table(X, least_columns=1)
        if is_table(X):
            return self.mechanism_.privatize(table, guard=self.guard).set_axis(table.index)
        if table.shape[1] not in (self.n_features_in_, len(self._released)):
            raise ValueError(
                f"X has {table.shape[1]} features, but TablePrivatizer is expecting {self.n_features_in_} "
                f"features as input, or the {len(self._released)} that it releases"
            )
        names = self._columns if table.shape[1] == self.n_features_in_ else self._columns[self._released]
        return self.mechanism_.privatize(table.set_axis(names, axis=1), guard=self.guard).to_numpy()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the released columns.

        Parameters
        ----------
        input_features : list of str, optional
            Names for the columns of `fit`. An array's columns are otherwise x0, x1 and so on.

        Returns
        -------
        array of str

        Examples
        --------
        >>> import pandas as pd, gaussleak as gl
        >>> people = pd.DataFrame({"age": [30, 31, 60, 61] * 50, "sex": ["f", "m"] * 100})
        >>> gl.TablePrivatizer(private="sex").fit(people).get_feature_names_out().tolist()
        ['age']
        """
        check_is_fitted(self)
        known = getattr(self, "feature_names_in_", None)
        if input_features is None:
            input_features = [f"x{j}" for j in range(self.n_features_in_)] if known is None else known
        if len(input_features) != self.n_features_in_:
            raise ValueError(
                f"input_features should have length equal to number of features ({self.n_features_in_}), "
                f"got {len(input_features)}"
            )
        if known is not None and not np.array_equal(known, input_features):
            raise ValueError("input_features is not equal to feature_names_in_")
        return np.array(input_features, dtype=object)[self._released]

    def save(self, path: str | Path) -> None:
        """Write the fitted mechanism to one file, with no pickle, for `load` or `gaussleak apply`.

        Parameters
        ----------
        path : str or Path
            The file, which only its owner can read. Guard it like the raw table.

        Examples
        --------
        >>> import pandas as pd, gaussleak as gl
        >>> people = pd.DataFrame({"age": [30, 31, 60, 61] * 50, "sex": ["f", "m"] * 100})
        >>> gl.TablePrivatizer(private="sex").fit(people).save("sex.zip")
        """
        check_is_fitted(self)
        self.mechanism_.save(path)

    @classmethod
    def load(cls, path: str | Path, *, guard: bool = True) -> FrozenEstimator:
        """Read a saved mechanism as a fitted step for a pipeline.

        Parameters
        ----------
        path : str or Path
            A file from `save`, `TableMechanism.save` or the command line.
        guard : bool
            As for the class.

        Returns
        -------
        sklearn.frozen.FrozenEstimator
            The privatizer, frozen so that fitting or cloning a pipeline leaves it as it is. The file does not
            hold `person_` or the options of `fit`.

        Examples
        --------
        >>> import pandas as pd, gaussleak as gl
        >>> people = pd.DataFrame({"age": [30, 31, 60, 61] * 50, "sex": ["f", "m"] * 100})
        >>> gl.TablePrivatizer(private="sex").fit(people).save("sex.zip")
        >>> gl.TablePrivatizer.load("sex.zip").transform({"age": 30}).shape
        (1, 1)
        """
        mechanism = TableMechanism.load(path)
        privatizer = cls(mechanism.private, sees_label=mechanism.sees_label, guard=guard)
        columns = pd.Index(mechanism._inputs or mechanism.columns)
        return FrozenEstimator(privatizer._set_fitted(mechanism, columns))

    def _set_fitted(self, mechanism: TableMechanism, columns: pd.Index) -> Self:
        self.mechanism_, self._columns, self.n_features_in_ = mechanism, columns, len(columns)
        places = {key(name): j for j, name in enumerate(columns)}
        self._released = np.array([places[name] for name in mechanism.columns])
        self.certified_balanced_accuracy_ = mechanism.certified_balanced_accuracy
        self.certified_parity_gap_ = mechanism.certified_parity_gap
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in columns):
            self.feature_names_in_ = np.array(columns, dtype=object)
        return self

    def _rows(self, table: pd.DataFrame) -> FitTable:
        return FitTable.of(table, self.private, self.drop, self.bands, self.person, self.allow_copies)

    def _search(self, rows: FitTable, y: pd.Series | None) -> Search:
        return Search(rows, y, self.weights, checks.flag("sees_label", self.sees_label), self._seed())

    def _seed(self) -> Seed:
        seed = self.random_state
        return int(seed.randint(2**31)) if isinstance(seed, np.random.RandomState) else seed

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _within_limit(search: Search, limit: float | None, strict: bool) -> TableMechanism:
    if limit is None or not strict:
        return search.for_limit(search.default_limit if limit is None else max(limit, search.reachable))
    mechanism = search.for_limit(limit)
    bound = mechanism.certified_balanced_accuracy
    if bound > limit or (mechanism.codebook_size == 1 and limit < search.reachable):
        raise ValueError(
            f"a balanced accuracy of {limit:g} cannot be certified: about "
            f"{rounded_up(max(bound, search.reachable))} can be reached, and chance is {search.chance:.3g}. "
            "More people in the smallest class bring the two closer"
        )
    return mechanism


def _within_budget(search: Search, budget: float, strict: bool) -> TableMechanism:
    mechanism = search.for_budget(budget)
    if strict and mechanism.distortion > budget:
        raise ValueError(
            f"a budget of {budget:g} cannot be met. Each released row stands for many, and on this table "
            f"that alone needs about {rounded_up(mechanism.distortion)}"
        )
    return mechanism


def as_table(X: Any, least_columns: int) -> pd.DataFrame:
    """A table as it is, and anything else by scikit-learn's rules for arrays."""
    if is_table(X):
        return check_table(X, "X")
    if type(X) is dict or (isinstance(X, list) and X and isinstance(X[0], Mapping)):
        raise ValueError("X must be a table or an array; make one with pandas.DataFrame(X)")
    if from_library(X, "torch", "Tensor") or isinstance(X, np.ma.MaskedArray):
        X = as_array(X)
    X = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
    has_text = isinstance(X, np.ndarray) and X.dtype.kind in "OU" and any(isinstance(v, str) for v in X.flat)
    rules = {"ensure_all_finite": False, "ensure_min_features": least_columns, "input_name": "X"}
    array = check_array(X, dtype=object if has_text else "numeric", **rules)
    return pd.DataFrame(array, copy=False)
