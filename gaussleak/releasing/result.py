"""A released table, with what is known about it."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from gaussleak.auditing import AuditReport
from gaussleak.auditing.ranking import Ranking
from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.releasing.audits import audit_raw, audit_released
from gaussleak.releasing.certificate import Certificate
from gaussleak.releasing.columns import Columns
from gaussleak.releasing.distributions import distributions
from gaussleak.releasing.fidelity import Fidelity, measure
from gaussleak.releasing.findings import Findings
from gaussleak.releasing.repair import Copies
from gaussleak.releasing.rows import LabelledRows
from gaussleak.releasing.summary import summarise
from gaussleak.tables.encoding import key

if TYPE_CHECKING:
    from gaussleak.transformer.mechanism import TableMechanism


@dataclass(frozen=True, eq=False)
class Source:
    """What the figures that are computed on first use need. `settings` are arguments of `TablePrivatizer`."""

    table: pd.DataFrame
    rows: LabelledRows
    columns: Columns
    copies: Copies
    released: FloatArray
    group_size: int
    settings: dict[str, Any]
    entropy: bytes

    def rng(self, purpose: str) -> np.random.Generator:
        """A generator that does not depend on which figures were asked for before."""
        return np.random.default_rng(int.from_bytes(self.entropy + purpose.encode()))


@dataclass(frozen=True, eq=False, repr=False)
class ReleaseResult:
    """What `release` returns. Only `table` is for publishing: the rest, `order` above all, is for the owner.

    With several private columns, the single figures and audits are those of the column whose certificate is
    highest.

    Attributes
    ----------
    table : DataFrame
        The released rows, shuffled, without the private columns or the index.
    order : array of int
        For each released row, its position in the input: `input.iloc[order]` lines up with `table`.
    groups : array of int
        The group of each released row, from which the certificate can be recounted.
    distortion : float
        The distortion of these very rows.
    certificates : dict
        A `Certificate` for each private column, by name.
    id_audits : dict
        For each private column, what attackers read from the id alone.

    Examples
    --------
    >>> import numpy as np, pandas as pd, gaussleak as gl
    >>> table = pd.DataFrame({"height": np.linspace(150, 190, 203), "sex": ["f"] * 120 + ["m"] * 83})
    >>> result = gl.release(table, private="sex")
    >>> shares = pd.crosstab(result.groups, table.sex.iloc[result.order].to_numpy(), normalize="columns")
    >>> bool(np.isclose(shares.max(axis=1).sum() / 2, result.certified_balanced_accuracy))
    True
    >>> print(result.summary())
    Released 203 rows, shuffled, at distortion ...
    >>> result.write_report("report.html")
    """

    table: pd.DataFrame
    order: IntArray
    groups: IntArray
    distortion: float
    certificates: dict[Hashable, Certificate]
    id_audits: dict[Hashable, AuditReport]
    _source: Source

    def __repr__(self) -> str:
        return (
            f"ReleaseResult(rows={self.rows}, distortion={self.distortion:.3g}, "
            f"certified_balanced_accuracy={self.certified_balanced_accuracy:.3f}, "
            f"chance_balanced_accuracy={self.chance_balanced_accuracy:.3f})"
        )

    @property
    def rows(self) -> int:
        """The number of rows released."""
        return len(self.order)

    @property
    def unlabelled_rows(self) -> int:
        """The number of rows left out because they lack a label."""
        return self._source.rows.given - self.rows

    @property
    def certified_balanced_accuracy(self) -> float:
        """No attacker's expected balanced accuracy on the released rows is higher, for any private column."""
        return self._highest.balanced_accuracy

    @property
    def chance_balanced_accuracy(self) -> float:
        """One over the number of classes."""
        return self._highest.chance_balanced_accuracy

    @property
    def certified_maximal_leakage(self) -> float:
        """An upper bound on the maximal leakage of every private column, in nats."""
        return max(certificate.maximal_leakage for certificate in self.certificates.values())

    @property
    def column_distortions(self) -> dict[str, float]:
        """The distortion of each column that may change, by its name as text, without its weight."""
        columns, released = self._source.columns, self._source.released
        changed = ((j, columns.schema.columns[j]) for j in columns.changed)
        return {c.name: float(c.cost(columns.exact[:, j], released[:, j]).mean()) for j, c in changed}

    @cached_property
    def fidelity(self) -> Fidelity:
        """What an analyst would find changed. It is measured on first use."""
        source = self._source
        return measure(source.columns, source.copies, source.released, self.groups, source.rng("fidelity"))

    @cached_property
    def audits(self) -> dict[Hashable, AuditReport | None]:
        """Fresh attackers on the released rows, by private column; None if its classes are too small."""
        return self._audits(columns=True)

    @cached_property
    def raw_audits(self) -> dict[Hashable, AuditReport | None]:
        """The same on the rows before release."""
        return self._raw_audits(columns=True)

    @property
    def audit(self) -> AuditReport | None:
        """What fresh attackers read from the released rows: a lower bound. It runs on first use."""
        return self.audits[self._highest.name]

    @property
    def raw_audit(self) -> AuditReport | None:
        """The same on the rows before release."""
        return self.raw_audits[self._highest.name]

    @cached_property
    def mechanism(self) -> "TableMechanism":
        """A mechanism for new rows, with a certificate of its own, which `TablePrivatizer` fits on first use.

        It aims at the release's budget or limit, as far as the rows allow. It changes the kept columns too,
        and leaves out the id.
        """
        from gaussleak.transformer.estimator import TablePrivatizer

        source, rows = self._source, self._source.rows
        settings, drop = dict(source.settings), [*rows.dropped, *([] if rows.id is None else [rows.id])]
        if isinstance(settings["max_balanced_accuracy"], Mapping):
            settings["max_balanced_accuracy"] = None
        fitter = TablePrivatizer(list(self.certificates), drop=drop, strict=False, **settings)
        return fitter.set_params(random_state=source.rng("mechanism")).fit(source.table).mechanism_

    def summary(self) -> str:
        """The release before and after, in plain words. It runs the audits and measures the fidelity.

        Returns
        -------
        str
        """
        return summarise(self._findings)

    def to_dict(self) -> dict[str, Any]:
        """The figures, the fidelity and the audits, by attribute name, as plain values for JSON.

        Returns
        -------
        dict
        """
        figures = "rows", "unlabelled_rows", "distortion", "column_distortions", "chance_balanced_accuracy"
        fidelity: dict[str, Any] = asdict(self.fidelity) | {
            "largest_distance": self.fidelity.largest_distance
        }
        fidelity["columns"] = {key(name): column for name, column in fidelity["columns"].items()}
        fidelity["correlation_columns"] = list(map(key, fidelity["correlation_columns"]))
        return {
            **{name: getattr(self, name) for name in figures},
            "certified_balanced_accuracy": self.certified_balanced_accuracy,
            "certified_maximal_leakage": self.certified_maximal_leakage,
            "certificates": {
                key(name): asdict(c) | {"name": key(name)} for name, c in self.certificates.items()
            },
            "fidelity": fidelity,
            **{name: (report := getattr(self, name)) and report.to_dict() for name in ("audit", "raw_audit")},
            **{
                name: {
                    key(column): report and report.to_dict() for column, report in getattr(self, name).items()
                }
                for name in ("audits", "raw_audits", "id_audits")
            },
        }

    def write_report(self, path: str | Path, *, files: Iterable[str | Path] = ()) -> None:
        """Write one self-contained HTML page for a privacy officer. It holds no raw row.

        Parameters
        ----------
        path : str or Path
            The page to write.
        files : paths, optional
            Files whose names and SHA-256 hashes the page should list, such as the input and the output.
        """
        from gaussleak.releasing.report import write_report

        source, listed = self._source, [files] if isinstance(files, str | Path) else files
        plots = distributions(source.columns, source.released, self.fidelity, source.group_size)
        write_report(self._findings, plots, source.settings, self.table, list(map(Path, listed)), Path(path))

    @property
    def _highest(self) -> Certificate:
        return max(self.certificates.values(), key=lambda certificate: certificate.balanced_accuracy)

    def _audits(self, columns: Ranking) -> dict[Hashable, AuditReport | None]:
        source = self._source
        return {
            c.name: audit_released(self.table, c.codes, self.groups, columns, source.rng(f"released {place}"))
            for place, c in enumerate(source.rows.private)
        }

    def _raw_audits(self, columns: Ranking) -> dict[Hashable, AuditReport | None]:
        source, rows = self._source, self._source.rows
        return {
            c.name: audit_raw(rows.table, c.codes, rows.people, columns, source.rng(f"raw {place}"))
            for place, c in enumerate(rows.private)
        }

    @cached_property
    def _findings(self) -> Findings:
        """These audits have the figures of `audits` and `raw_audits`, but not their full rankings."""
        jobs = [
            delayed(self._raw_audits)("alone"),
            delayed(self._audits)(False),
            delayed(getattr)(self, "fidelity"),
        ]
        with threadpool_limits(1):
            raw_audits, audits, fidelity = Parallel(n_jobs=-1, require="sharedmem")(jobs)
        rows, sizes = self._source.rows, np.bincount(self.groups)
        strata = np.bincount(rows.strata(rows.kept))
        return Findings(
            rows=self.rows,
            unlabelled_rows=self.unlabelled_rows,
            groups=len(sizes),
            group_size=self._source.group_size,
            group_sizes=(int(sizes.min()), int(sizes.max())),
            distortion=self.distortion,
            id=rows.id,
            kept=rows.kept,
            rare_kept_rows=int(strata[strata < self._source.group_size].sum()),
            dropped=rows.dropped,
            person=rows.person,
            people=self.rows if rows.people is None else int(rows.people.max() + 1),
            certificates=self.certificates,
            raw_audits=raw_audits,
            audits=audits,
            id_audits=self.id_audits,
            fidelity=fidelity,
        )
