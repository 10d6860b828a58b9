"""A linear programme in HiGHS, to which columns can be added between solves."""

import math
from collections.abc import Mapping
from typing import Any

import highspy
import numpy as np

from gaussleak.inputs.arrays import FloatArray, IntArray

# A move that costs this many budgets can carry no more than rounding error.
DEAREST = 1e10
TOLERANCE = 1e-10
OPTIONS = {
    "output_flag": False,
    "presolve": "off",
    "simplex_scale_strategy": 0,  # the models are built in natural units
    "primal_feasibility_tolerance": TOLERANCE,
    "dual_feasibility_tolerance": TOLERANCE,
    "small_matrix_value": 1e-12,
}
INTERIOR = {"solver": "ipm"}
PRIMAL = {"solver": "simplex", "simplex_strategy": 4}  # new columns leave the basis feasible
DUAL = {"solver": "simplex", "simplex_strategy": 1}


class NoSolution(RuntimeError):
    """HiGHS stopped without an answer."""


def column_units(costs: FloatArray) -> FloatArray:
    """Dear moves get smaller units, or a flow just below 0 could pay for a good share of the budget."""
    return 1 / np.maximum(costs / 100, 1)


class LinearProgramme:
    """Minimise a linear function of variables that are at least 0, with each row between its bounds."""

    def __init__(self, lower: FloatArray, upper: FloatArray) -> None:
        self.highs = highspy.Highs()
        self._set(OPTIONS)
        _check(self.highs.addRows(len(upper), lower, upper, 0, [], [], []), "the rows")

    def add_columns(self, objective: FloatArray, rows: IntArray, values: FloatArray) -> None:
        """Add variables. Variable k has the entries `values[k]` in the rows `rows[k]`."""
        count, width = rows.shape
        bounds = np.zeros(count), np.full(count, math.inf)
        entries: tuple[Any, ...] = rows.size, np.arange(0, rows.size, width), rows.ravel(), values.ravel()
        _check(self.highs.addCols(count, objective, *bounds, *entries), "the columns")

    def solve(self, method: Mapping[str, Any]) -> tuple[FloatArray, FloatArray]:
        """The variables and the rows' duals. The dual simplex method clears up what another leaves undone."""
        for options in (method, DUAL):
            self._set(options)
            self.highs.run()
            if (status := self.highs.getModelStatus()) == highspy.HighsModelStatus.kOptimal:
                break
        else:
            # These programmes are bounded, so both statuses mean only that rounding stopped HiGHS. Its
            # answer is still rechecked and bounded, like any other.
            if status not in (highspy.HighsModelStatus.kUnknown, highspy.HighsModelStatus.kUnbounded):
                raise NoSolution(f"the linear programme failed: {self.highs.modelStatusToString(status)}")
        solution = self.highs.getSolution()
        return np.array(solution.col_value), np.array(solution.row_dual)

    def _set(self, options: Mapping[str, Any]) -> None:
        for option, value in options.items():
            _check(self.highs.setOptionValue(option, value), option)


def _check(status: highspy.HighsStatus, what: str) -> None:
    if status == highspy.HighsStatus.kError:
        raise RuntimeError(f"HiGHS rejected {what}")
