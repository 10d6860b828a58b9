"""Releasing a table."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from gaussleak.inputs import checks
from gaussleak.inputs.arrays import Seed
from gaussleak.releasing.certificate import Certificate, shuffled_within
from gaussleak.releasing.columns import Columns
from gaussleak.releasing.limits import check_id, check_kept, check_limits
from gaussleak.releasing.result import ReleaseResult, Source
from gaussleak.releasing.rows import LabelledRows
from gaussleak.releasing.search import GroupSearch
from gaussleak.tables.columns import check_table
from gaussleak.tables.seeding import keyed_generator


def release(
    table: pd.DataFrame,
    *,
    private: Any,
    id: Hashable | None = None,
    keep: Any = (),
    drop: Any = (),
    bands: Mapping[Any, Any] | None = None,
    budget: float | None = None,
    max_balanced_accuracy: float | Mapping[Any, float] | None = None,
    weights: Mapping[Any, float] | None = None,
    group_size: int = 10,
    person: Any = None,
    allow_copies: bool = False,
    progress: bool = False,
    rng: Seed = None,
) -> ReleaseResult:
    """Rewrite a table so that it hides its `private` columns, and still analyses like the real one.

    The rows are cut into groups of similar people in which the classes have the table's shares. Each group
    gets as many new rows near its centre, dealt to its members at random. The certificate is exact for the
    released rows: no attacker who sees them all has a higher expected balanced accuracy. It does not cover an
    attacker who already knows something of the individuals, and it is not differential privacy.

    With neither `budget` nor `max_balanced_accuracy`, the release is as private as whole people allow.

    Parameters
    ----------
    table : DataFrame
        A pandas, polars or Arrow table. Rows that lack a private label are left out and counted.
    private : column name, or a list of them
        What to hide. A column of numbers with more than 12 different values is cut into bands.
    id : column name, optional
        An identifier to pass on untouched. It is audited, and refused if it gives the label away.
    keep : column names, optional
        Columns to pass on untouched. The certificate covers them, so it is no lower than their own leak.
    drop : column names, optional
        Columns to leave out. Other identifiers and free text are refused until they are dropped.
    bands : mapping, optional
        For a private column of numbers or dates, the edges of its bands or their number. The default is 4.
    budget : float, optional
        The most distortion allowed. That is the mean, over rows and the columns that may change, of (change /
        the column's standard deviation)² for a number, and of 1 for a changed category or a changed gap.
    max_balanced_accuracy : float or mapping, optional
        The highest certificate allowed, for every private column or by name. A looser limit distorts less.
    weights : mapping, optional
        Factors on the distortion of columns, by name. The others have 1.
    group_size : int
        The fewest rows in a group, and the fewest people who must hold a value for it to be released.
    person : column name or False, optional
        Who each row is, if people have several. By default a dropped column that shows this is noticed.
    allow_copies : bool
        Passed on to `TablePrivatizer`, for `result.mechanism`. The release itself is unaffected by copies.
    progress : bool
        Whether to show a progress bar on a terminal.
    rng : int or Generator, optional
        A seed repeats a run on the same table, and tells nothing to someone who lacks that table.

    Returns
    -------
    ReleaseResult
        The rows to publish in `table`, with their certificate and what they lost.

    Examples
    --------
    >>> import numpy as np, pandas as pd, gaussleak as gl
    >>> male = np.arange(600) % 2
    >>> height = np.random.default_rng(0).normal(163 + 13 * male, 7).round(1)
    >>> result = gl.release(pd.DataFrame({"height": height, "male": male}), private="male")
    >>> result.certified_balanced_accuracy
    0.5
    >>> bool(abs(result.table.height.std() - height.std()) < 0.2)
    True
    """
    if budget is not None and max_balanced_accuracy is not None:
        raise ValueError("give at most one of budget and max_balanced_accuracy")
    if budget is not None:
        budget = checks.scalar("budget", checks.nonnegative("budget", budget))
    table, group_size = check_table(table), checks.count("group_size", group_size, least=2)
    generator, roles = keyed_generator(rng, table), {"id": id, "keep": keep, "drop": drop, "person": person}
    rows = LabelledRows.of(table, private, **roles, bands=bands, group_size=group_size, rng=generator)
    limits = check_limits(max_balanced_accuracy, rows)
    check_kept(rows, limits)
    columns = Columns.of(rows, weights, group_size, generator)
    total, hidden = None if budget is not None else len(rows.table), None if progress else True
    with tqdm(desc="Releasing", total=total, unit=" rows", leave=False, delay=1, disable=hidden) as bar:
        search = GroupSearch(rows, columns, group_size, bar.update, generator)
        if budget is not None:
            draft = search.within(budget)
        else:
            draft = search.draft(None if limits is None else np.where(np.isnan(limits), search.least, limits))
    certificates = {
        column.name: Certificate._count(
            column.name,
            column.codes,
            draft.groups,
            search.strata,
            column.classes if column.edges else (),
            group_size,
        )
        for column in rows.private
    }
    id_audits = check_id(rows, certificates, generator)
    released = np.asfortranarray(draft.decoded[shuffled_within(draft.groups, generator)])
    distortion = float(columns.costs(released).mean())
    if budget is not None and distortion > budget:
        raise RuntimeError(f"the random shuffle passed the budget of {budget:g}; give it a little more room")
    settings = {
        "budget": budget,
        "max_balanced_accuracy": max_balanced_accuracy,
        "bands": bands,
        "weights": weights,
        "allow_copies": checks.flag("allow_copies", allow_copies),
        "person": False if person is False else rows.person,
    }
    source = Source(table, rows, columns, search.copies, released, group_size, settings, generator.bytes(32))
    return ReleaseResult(
        table=_published(table, rows, columns, released),
        order=rows.positions,
        groups=draft.groups,
        distortion=distortion,
        certificates=certificates,
        id_audits=id_audits,
        _source=source,
    )


def _published(
    table: pd.DataFrame, rows: LabelledRows, columns: Columns, released: np.ndarray
) -> pd.DataFrame:
    """The released values in their columns' own types, with the id and the kept columns in their places."""
    schema, names = columns.schema, rows.features.columns
    decoded = {
        names[j]: schema.columns[j].decode(released[:, j], schema.examples[j]) for j in columns.changed
    }
    for name, censoring in rows.censored.items():
        decoded[name] = censoring.texts(decoded[name]).astype(table[name].dtype)
    parts = [decoded[name] if name in decoded else _without_unused(rows.table[name]) for name in rows.table]
    return pd.DataFrame(dict(enumerate(parts))).set_axis(rows.table.columns, axis=1)


def _without_unused(column: pd.Series) -> pd.Series:
    """A categorical's type could list the ids of rows that were left out, or the ids in the table's order."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column
    column = column.cat.remove_unused_categories()
    return column if column.cat.ordered else column.cat.reorder_categories(column.dropna().unique().tolist())
