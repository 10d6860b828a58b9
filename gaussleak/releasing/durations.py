"""Times that stay close to another time, as a discharge does to its admission.

Drawn one by one, two such times would each be right, but the stay between them would not. So the later one
is grouped and drawn as a duration.
"""

from dataclasses import dataclass, replace

import numpy as np

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.releasing import marginals
from gaussleak.releasing.columns import Columns
from gaussleak.tables.encoding import Number

# A duration's spread is at most this share of its time's, and its origin is missing in at most this share.
MOST_SPREAD, MOST_UNKNOWN = 0.3, 0.2
# Times that take so few values, such as the ends of months, are released as those values only.
MOST_DISTINCT = 0.05


@dataclass(frozen=True, eq=False)
class Durations:
    """In `relative`, each time that has one of the `origins` counts from it. An origin is listed first."""

    absolute: Columns
    relative: Columns
    origins: dict[int, int]

    @classmethod
    def of(
        cls, columns: Columns, people: IntArray | None, fewest: int, rng: np.random.Generator
    ) -> "Durations":
        kinds, exact = list(columns.schema.columns), columns.exact[:, : columns.variables.columns]
        times = {j: kind for j in columns.changed if isinstance(kind := kinds[j], Number) and kind.is_time}
        order = sorted(times, key=lambda j: (np.isnan(exact[:, j]).sum(), times[j].mean))
        values, origins = exact.copy(), {}
        for place, j in enumerate(order):
            spreads = {k: _spread(exact[:, j], exact[:, k]) for k in order[:place]}
            if min(spreads.values(), default=np.inf) < MOST_SPREAD * times[j].spread:
                k = origins[j] = min(spreads, key=spreads.__getitem__)
                durations = exact[:, j] - exact[:, k]
                durations[np.isnan(exact[:, k]) & ~np.isnan(exact[:, j])] = np.nanmedian(durations)
                grid = times[k].grid and times[j].grid and max(times[k].grid, times[j].grid)
                low, high = times[j].low - times[k].high, times[j].high - times[k].low
                kinds[j] = kind = replace(times[j], low=low, high=high, grid=grid, stride=1)
                values[:, j] = kind.round(durations)
        if not origins:
            return cls(columns, columns, origins)
        schema, kept = replace(columns.schema, columns=tuple(kinds)), columns.kept
        return cls(
            columns, Columns.of_values(columns.table, schema, values, kept, people, fewest, rng), origins
        )

    def times(self, drawn: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Rows of the `relative` columns as rows of the `absolute` ones."""
        drawn, roots = drawn.copy(order="F"), dict[int, int]()
        for j, k in self.origins.items():
            roots[j] = roots.setdefault(k, k)
            unknown = np.isnan(drawn[:, k]) & ~np.isnan(drawn[:, j])
            drawn[:, j] += drawn[:, k]
            drawn[unknown, j] = rng.choice(self._pool(j), unknown.sum())
        # Where a time passes its column's range, all the times that hang together move with it.
        for root in set(roots.values()):
            linked = [j for j in roots if roots[j] == root]
            lows, highs = np.array([(pool.min(), pool.max()) for pool in map(self._pool, linked)]).T
            early = np.fmax.reduce(lows - drawn[:, linked], axis=1, initial=0)
            late = np.fmax.reduce(drawn[:, linked] - highs, axis=1, initial=0)
            drawn[:, linked] += (early - late)[:, None]
        for j in self.origins:
            if len(levels := np.unique(pool := self._pool(j))) <= MOST_DISTINCT * len(pool):
                drawn[:, j] = np.where(np.isnan(drawn[:, j]), np.nan, marginals.nearest(levels, drawn[:, j]))
        return self.absolute.rounded(drawn)

    def _pool(self, j: int) -> FloatArray:
        values = self.absolute.stand_ins[:, j]
        return values[~np.isnan(values)]


def _spread(time: FloatArray, origin: FloatArray) -> float:
    """The standard deviation of a duration, or infinity if too few rows have it."""
    known = (time - origin)[~np.isnan(time - origin)]
    return (
        float(known.std()) if len(known) > (1 - MOST_UNKNOWN) * np.count_nonzero(~np.isnan(time)) else np.inf
    )
