"""A sparse linear programme that is built from blocks of variables and of constraints, and solved by HiGHS."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from highspy import Highs, HighsModelStatus, HighsStatus
from numpy.typing import NDArray
from scipy import sparse

from bacs.ml.arrays import Array

Variables = NDArray[np.intp]  # positions in the solution
Term = tuple[Array | float, Variables]  # a coefficient and a variable for each row of a block of constraints

ABSENT = -1  # in place of a variable, where a row lacks a term
_NEGLIGIBLE = 1e-9  # HiGHS treats a smaller coefficient as zero
# At this size, presolving, scaling and steepest-edge pricing cost more than they save. After a rare numerical failure,
# the solver's own defaults are tried.
_QUICK: dict[str, Any] = {"presolve": "off", "simplex_scale_strategy": 0, "simplex_dual_edge_weight_strategy": 1}
_CAREFUL: dict[str, Any] = {"presolve": "on", "simplex_scale_strategy": 2, "simplex_dual_edge_weight_strategy": -1}


class SolverError(ArithmeticError):
    """The solver found no optimum."""


class LinearProgram:
    """Minimise cost · x, with lower <= x <= upper for the variables, and lower <= M x <= upper for the constraints."""

    def __init__(self) -> None:
        self._variable_count = self._row_count = 0
        self._costs: list[Array] = []
        self._variable_lower: list[Array] = []
        self._variable_upper: list[Array] = []
        self._row_lower: list[Array] = []
        self._row_upper: list[Array] = []
        # The entries of M.
        self._rows: list[NDArray[np.intp]] = []
        self._columns: list[Variables] = []
        self._coefficients: list[Array] = []

    def add_variables(self, costs: Array, lower: float = 0.0, upper: Array | float = np.inf) -> Variables:
        """Add a variable for each cost."""
        first = self._variable_count
        self._variable_count += len(costs)
        self._costs.append(costs)
        self._variable_lower.append(np.full(len(costs), lower))
        self._variable_upper.append(np.full(len(costs), upper))
        return np.arange(first, self._variable_count)

    @contextmanager
    def weighted(self, factor: float) -> Iterator[None]:
        """Multiply the costs of the variables that are added within the block."""
        first = len(self._costs)
        yield
        self._costs[first:] = [costs * factor for costs in self._costs[first:]]

    def add_constraints(self, lower: Array, terms: Sequence[Term], upper: Array) -> None:
        """Add the rows lower[i] <= the sum over the terms of coefficient[i] * x[variables[i]] <= upper[i].

        A term whose coefficients are a matrix adds that matrix times its variables.
        """
        rows = np.arange(self._row_count, self._row_count + len(lower))
        self._row_count += len(lower)
        self._row_lower.append(lower)
        self._row_upper.append(upper)
        for coefficients, variables in terms:
            if isinstance(coefficients, np.ndarray) and coefficients.ndim == 2:
                within_rows, within_columns = np.nonzero(coefficients)
                self._rows.append(rows[within_rows])
                self._columns.append(variables[within_columns])
                self._coefficients.append(coefficients[within_rows, within_columns])
                continue
            self._rows.append(rows)
            self._columns.append(variables)
            self._coefficients.append(np.full(len(rows), coefficients, float))

    def solve(self) -> Array:
        """The optimal value of every variable."""
        solver = self._solver()
        for options in (_QUICK, _CAREFUL):
            for name, value in options.items():
                solver.setOptionValue(name, value)
            solver.run()
            status = solver.getModelStatus()
            if status == HighsModelStatus.kOptimal:
                return np.array(solver.getSolution().col_value)
            solver.clearSolver()
        raise SolverError(solver.modelStatusToString(status))

    def _solver(self) -> Highs:
        costs, coefficients = _joined(self._costs), _joined(self._coefficients)
        lower, upper = _joined(self._variable_lower), _joined(self._variable_upper)
        row_lower, row_upper = _joined(self._row_lower), _joined(self._row_upper)
        if np.isnan(np.concatenate([costs, coefficients, lower, upper, row_lower, row_upper])).any():
            raise SolverError("The programme holds a value that is not a number")
        rows, columns = np.concatenate(self._rows), np.concatenate(self._columns)
        kept = (columns != ABSENT) & (np.abs(coefficients) > _NEGLIGIBLE)
        matrix = sparse.csr_array((coefficients[kept], (rows[kept], columns[kept])), (len(row_lower), len(costs)))

        solver = Highs()
        solver.setOptionValue("output_flag", False)
        solver.setOptionValue("threads", 1)
        statuses = [
            solver.addVars(len(costs), lower, upper),
            solver.changeColsCost(len(costs), np.arange(len(costs)), costs),
            solver.addRows(
                len(row_lower), row_lower, row_upper, matrix.nnz, matrix.indptr, matrix.indices, matrix.data
            ),
        ]
        if HighsStatus.kError in statuses:
            raise SolverError("The programme holds a value that is too large")
        return solver


def _joined(blocks: list[Array]) -> NDArray[np.float64]:
    return np.concatenate(blocks, dtype=np.float64)


def previous(variables: Variables) -> Variables:
    """For each row, the variable of the row before. The first row has none, as if that variable were 0."""
    return np.concatenate([[ABSENT], variables[:-1]])
