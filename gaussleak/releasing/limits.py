"""Refusing a release that cannot keep to its limit, or whose untouched columns give the label away."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from gaussleak.auditing import AuditReport, audit
from gaussleak.auditing.bounds import is_rare
from gaussleak.inputs import checks
from gaussleak.inputs.arrays import FloatArray, rounded_up
from gaussleak.releasing.audits import can_audit
from gaussleak.releasing.certificate import Certificate, balanced_accuracy, exposed_rows
from gaussleak.releasing.rows import LabelledRows
from gaussleak.tables.columns import find_column

# With no limit given, the kept columns may all but name the class of this share of the rows.
MOST_EXPOSED = 0.1
# An id is refused if it is shown to beat chance by this factor, and by more than the kept columns explain.
ID_TOLERANCE = 1.01


def check_limits(given: Any, rows: LabelledRows) -> FloatArray | None:
    """The limit for each private column, or NaN for one that a mapping leaves out."""
    if given is None:
        return None
    names, what = [column.name for column in rows.private], "max_balanced_accuracy"
    limits = np.full(len(names), np.nan)
    for name, limit in (given if isinstance(given, Mapping) else dict.fromkeys(names, given)).items():
        place = names.index(find_column(names, name, f"the column in {what}"))
        limits[place], chance = (
            checks.scalar(what, checks.probability(what, limit)),
            1 / len(rows.private[place].classes),
        )
        if limits[place] < chance:
            raise ValueError(f"{what} cannot be {limit:g} for {names[place]!r}, where chance is {chance:.6g}")
    return limits


def check_kept(rows: LabelledRows, limits: FloatArray | None) -> None:
    strata = rows.strata(rows.kept)
    for place, column in enumerate(rows.private if rows.kept else []):
        leak, limit = balanced_accuracy(strata, column.codes), np.nan if limits is None else limits[place]
        if leak > limit + 1e-12:
            fault = f"past the limit of {limit:g}"
        elif np.isnan(limit) and (exposed := exposed_rows(strata, column.codes)) > MOST_EXPOSED * len(strata):
            fault = f"and all but name the class of {exposed:,} rows"
        else:
            continue
        alone = sorted(
            ((balanced_accuracy(rows.strata([k]), column.codes), repr(k)) for k in rows.kept), reverse=True
        )
        listed = ", ".join(f"{name} ({rounded_up(own)})" for own, name in alone)
        counts = np.bincount(column.codes)
        cure = "Keep fewer, round them first"
        if is_rare(counts).any():
            cure = (
                f"A class of only {counts.min():,} rows raises these figures. Merge rare labels, keep fewer"
            )
        raise ValueError(
            f"the kept columns alone give {column.name!r} away at a balanced accuracy of {rounded_up(leak)}, "
            f"{fault}. One at a time they give: {listed}. {cure}, or allow that much "
            "(max_balanced_accuracy=, --max-balanced-accuracy)"
        )


def check_id(
    rows: LabelledRows, certificates: dict[Hashable, Certificate], rng: np.random.Generator
) -> dict[Hashable, AuditReport]:
    """Audit the id, and its place in sorted order. The certificate assumes that these say nothing."""
    reports = {}
    for column in rows.private:
        if rows.id is not None and can_audit(column.codes):
            ids = rows.table[rows.id]
            seen = pd.DataFrame({"id": ids, "rank": pd.factorize(ids, sort=True)[0]})
            report = reports[column.name] = audit(seen, column.codes, person=False, columns=False, rng=rng)
            # Each rare class adds up to 1 to exp(leakage), which must not excuse a leak between the others.
            rare = np.count_nonzero(is_rare(np.bincount(column.codes)))
            kept = certificates[column.name].kept_balanced_accuracy * len(column.classes)
            if math.exp(report.maximal_leakage) > max(ID_TOLERANCE, kept - rare):
                raise ValueError(
                    f"the id column {rows.id!r} gives {column.name!r} away on its own, at a balanced "
                    f"accuracy of {report.balanced_accuracy:.3f}, so the certificate would be false. Give "
                    "the rows random identifiers, or drop it"
                )
    return reports
