"""From groups to rows that lie near the groups' centres, and have the table's distribution.

The categories are drawn first. Each number then has a target: its group's centre, plus a little of a residual
from another group. Several passes correct the targets and draw the numbers again, until these have the real
covariance. No step sees a label.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gaussleak.inputs.arrays import FloatArray, IntArray
from gaussleak.releasing.bisection import neighbours
from gaussleak.releasing.categories import Margin, draw_categories
from gaussleak.releasing.numbers import (
    CATEGORY_MOVES,
    LEAF_MOVES,
    ROWS_PER_LEAF,
    Partition,
    RankTree,
    draw_numbers,
)
from gaussleak.releasing.points import Points, Singles
from gaussleak.releasing.regression import Regression, covariance
from gaussleak.releasing.rules import Rules
from gaussleak.releasing.variables import Variables

RESIDUAL_SHARE = 0.2
# Small tables get more passes than the least, up to this many cells in all.
FEWEST_PASSES, MOST_PASSES, PASS_CELLS = 3, 40, 600_000
# They end early once no correlation is off by more than this, or by 1.5 standard errors.
CLOSE_ENOUGH = 0.02
MOST_MARGINS, ROUGH_MARGINS = 48, 2
MOST_PREDICTORS, MOST_PARTITIONS = 16, 5
LARGEST_ATOM = 0.4
# In a table with more numbers than this, one that hardly repeats gets no tree.
MOST_TREES = 48


@dataclass(frozen=True, eq=False)
class Decoder:
    """Draws rows like the `real` ones, with numbers from their `stand_ins`. Both hold all the variables."""

    variables: Variables
    rules: Rules
    real: FloatArray
    stand_ins: FloatArray
    group_size: int

    @cached_property
    def points(self) -> Points:
        return self.variables.points(self.real)

    def draw(
        self, groups: IntArray, noise: float, rng: np.random.Generator, *, rough: bool = False
    ) -> FloatArray:
        """A row for each place in the groups. `noise`, from 1 up, sets how much a group's rows differ.

        A `rough` draw has few margins, one pass and no trees.
        """
        variables, drawn = self.variables, self.real.copy(order="F")
        centres = self._centres(groups)
        for j in variables.drawn:
            if variables.levels[j]:
                shares = centres[:, variables.spans[j]][:, : variables.common[j]] / variables.lengths[j]
                margins = [
                    self._margin(k, j, drawn)
                    for k in self._predictors(j, ROUGH_MARGINS if rough else MOST_MARGINS)
                ]
                drawn[:, j] = draw_categories(
                    shares, self.real[:, j].astype(np.intp), groups, margins, noise, rng
                )
        for j in self._numbers:
            drawn[:, j] = variables.means[j]
        gaps = drawn[:, variables.columns :].astype(bool)
        drawn[:, variables.gapped] = np.where(gaps, np.nan, drawn[:, variables.gapped])
        return (
            self._with_numbers(drawn, self._targets(centres, groups, noise, rng), rough)
            if self._numbers
            else drawn
        )

    def _centres(self, groups: IntArray) -> Singles:
        """A group that is too small, because its kept values are rare, is filled up with average rows."""
        sizes = np.bincount(groups)
        own = np.minimum(1, sizes / self.group_size).astype(np.float32)[:, None]
        centres = self.points.means(groups, len(sizes))
        average = (sizes / len(groups)).astype(np.float32) @ centres
        return own * centres + (1 - own) * average

    def _targets(self, centres: Singles, groups: IntArray, noise: float, rng: np.random.Generator) -> Singles:
        free, sources = (
            self._regression.free,
            neighbours(groups, np.arange(len(groups)), np.argsort(groups, kind="stable"), rng),
        )
        centres = centres[:, free]
        residuals = self.points.numbers[np.ix_(sources, free)] - centres[groups[sources]]
        # A trace of noise settles ties, which would otherwise follow the order of the rows.
        trace = 1e-5 * rng.standard_normal(residuals.shape, dtype=np.float32)
        return centres[groups] + np.float32(RESIDUAL_SHARE * noise**0.5) * residuals + trace

    def _with_numbers(self, drawn: FloatArray, targets: Singles, rough: bool) -> FloatArray:
        regression, coordinates = self._regression, self.variables.points(drawn).dense()
        coordinates[:, regression.free] = targets
        given, found, best, least = coordinates[:, regression.given], covariance(coordinates), drawn, np.inf
        for step in range(np.clip(PASS_CELLS // drawn.size, FEWEST_PASSES, MOST_PASSES)):
            gain = np.float32(1 if step < FEWEST_PASSES else 0.5)
            # Where rules hold a number still, its corrections would grow without end.
            targets = (targets + gain * regression.correction(found, given, targets)).clip(-1e4, 1e4)
            for place, j in enumerate(self._numbers):
                self._draw_number(j, drawn, targets[:, place], rough)
                coordinates[:, regression.free[place]] = self.variables.coordinate(j, drawn[:, j])
            if rough:
                break
            errors = regression.errors(found := covariance(coordinates))
            if (error := np.sum(errors**4)) < least:
                best, least = drawn.copy(order="F"), error
            if step and abs(errors).max() < min(CLOSE_ENOUGH, 1.5 / np.sqrt(len(drawn))):
                break
        return best

    def _draw_number(self, j: int, drawn: FloatArray, targets: Singles, rough: bool) -> None:
        rows, pool = ~np.isnan(drawn[:, j]), self.stand_ins[~np.isnan(self.real[:, j]), j]
        if not len(pool):
            drawn[:, j] = np.nan
        elif rows.any():
            partitions = [] if rough else self._partitions(j, drawn, rows)
            low, high = self.rules.bounds(j, drawn, set(self.variables.before(j)))
            bounds = low[rows], high[rows]
            drawn[rows, j] = draw_numbers(targets[rows], pool, partitions, bounds, self.variables.units[j])

    def _partitions(self, j: int, drawn: FloatArray, rows: np.ndarray) -> list[Partition]:
        """The categories of the closest discrete variables, and then the leaves of the tree."""
        known, partitions = ~np.isnan(self.real[:, j]), []
        closest = [k for k in self._predictors(j, MOST_PREDICTORS) if self.variables.discrete[k]]
        # A number that is mostly one value has no shape to speak of, and moving it would cost much.
        spread = j in self._trees and pd.Series(self.real[known, j]).value_counts(True).iloc[0] < LARGEST_ATOM
        for k in closest[-MOST_PARTITIONS:] if spread else []:
            codes = pd.factorize(np.r_[drawn[rows, k], self.real[known, k]], use_na_sentinel=False)[0]
            partitions.append(Partition(codes[: rows.sum()], codes[rows.sum() :], CATEGORY_MOVES))
        if tree := self._trees.get(j):
            partitions.append(Partition(tree.leaves(drawn)[rows], tree.fitted_leaves, LEAF_MOVES))
        return partitions

    def _margin(self, earlier: int, j: int, drawn: FloatArray) -> Margin:
        if not self.variables.levels[earlier]:  # a kept number, which is cut into bands
            values = self.real[:, earlier]
            bands = np.searchsorted(np.unique(np.sort(values)[:: 1 + len(values) // 16]), values)
            return Margin(bands, bands)
        forbidden = self.rules.forbidden.get((min(earlier, j), max(earlier, j)))
        if forbidden is not None and earlier > j:
            forbidden = forbidden.T
        return Margin(self.real[:, earlier].astype(np.intp), drawn[:, earlier].astype(np.intp), forbidden)

    def _predictors(self, j: int, most: int) -> list[int]:
        """The earlier variables that are most closely tied to variable j, with the closest last."""
        return sorted(self.variables.before(j), key=self._associations[j].__getitem__)[-most:]

    @cached_property
    def _numbers(self) -> list[int]:
        return [j for j in self.variables.drawn if not self.variables.levels[j]]

    @cached_property
    def _regression(self) -> Regression:
        free = np.array([self.variables.spans[j].start for j in self._numbers], dtype=np.intp)
        return Regression(covariance(self.points.dense()), free)

    @cached_property
    def _associations(self) -> FloatArray:
        """Between each two variables, the summed squared correlations of their coordinates, less chance's."""
        real = self._regression.real
        scales = np.sqrt(real.diagonal()) + 1e-12
        squares = np.square(real / scales / scales[:, None]) - 1 / len(self.real)
        starts, places = np.unique([span.start for span in self.variables.spans], return_inverse=True)
        return np.add.reduceat(np.add.reduceat(squares, starts, axis=0), starts, axis=1)[
            np.ix_(places, places)
        ]

    @cached_property
    def _trees(self) -> dict[int, RankTree]:
        trees = {}
        for j in self._numbers:
            values, predictors = (
                self.real[~np.isnan(self.real[:, j]), j],
                self._predictors(j, MOST_PREDICTORS),
            )
            plain = len(self._numbers) > MOST_TREES and len(np.unique(values)) > len(values) / 10
            if predictors and len(values) >= 2 * ROWS_PER_LEAF and not plain:
                trees[j] = RankTree.fit(self.real, j, {k: self.variables.levels[k] for k in predictors})
        return trees
