"""Solves a Pyomo MILP by branching over GLPK's simplex, in this process.

GLPK's own branching can be limited only by the clock, cannot be cancelled, and must be taken at its word. Here
work is counted, and a branch is closed only by a certificate (Farkas's lemma) that NumPy has checked.
"""

import ctypes
from dataclasses import dataclass
from typing import Any

import numpy as np
import swiglpk as glp
from pyomo.repn.plugins.standard_form import LinearStandardFormCompiler
from scipy import sparse

from deepcover_lab.lp.glpk import SMALLEST, _buffer, _sound
from deepcover_lab.network.ops import Array
from deepcover_lab.proofs.budget import CALL, Budget, GaveUp

WHOLE = 1e-7  # this near a whole number counts as one
ROUNDING = 1e-10  # of the size of a certificate's terms; double precision stays far below it
MOST_ITERATIONS = 20_000  # of one LP, which cannot be cancelled


@dataclass(frozen=True)
class Solved:
    """If `is_feasible`, the model's variables hold a solution. If not, `branches` certificates show so."""

    is_feasible: bool
    branches: int


def solve_milp(model: Any, budget: Budget) -> Solved:
    """Raises GaveUp when the budget ends, or if GLPK's answer cannot be checked."""
    form = LinearStandardFormCompiler().write(model, mixed_form=True)
    low, high = np.array([variable.bounds for variable in form.columns], float).T
    whole = np.array([place for place, variable in enumerate(form.columns) if variable.is_integer()], int)
    senses, limits = np.array([row.bound_type for row in form.rows]), np.array(form.rhs, float)
    rows = np.where(senses <= 0, limits, -np.inf), np.where(senses >= 0, limits, np.inf)
    budget.spend(300 * CALL + 2_000 * form.A.nnz + 40_000 * len(limits))
    with _Relaxation(sparse.csr_array(form.A), rows, (low, high), form.c.toarray()[0]) as relaxation:
        waiting, closed = [(low, high)], 0
        while waiting:
            low, high = waiting.pop()
            if (values := relaxation.solve(low, high, budget)) is None:
                closed += 1
                continue
            values = np.clip(values, low, high)
            gaps = np.abs(values - np.rint(values))[whole]
            if not (gaps > WHOLE).any():
                for variable, value in zip(form.columns, values.tolist()):
                    variable.set_value(value, skip_validation=True)
                return Solved(True, closed)
            place = whole[gaps.argmax()]
            below, above = high.copy(), low.copy()
            below[place], above[place] = np.floor(values[place]), np.ceil(values[place])
            waiting += [(low, below), (above, high)][:: 1 if values[place] % 1 > 0.5 else -1]
    return Solved(False, closed)


class _Relaxation:
    """Minimises `cost @ x` with `matrix @ x` between the rows' ends, each time from the last basis."""

    def __init__(self, matrix: sparse.csr_array, rows: tuple[Array, Array], columns: tuple[Array, Array], cost: Array) -> None:
        if not _sound(matrix.data, cost, *columns, *(ends[~np.isinf(ends)] for ends in rows)):
            raise GaveUp
        self._matrix, self._sizes, self._rows, self._columns = matrix, abs(matrix), rows, columns
        self._problem = problem = glp.glp_create_prob()
        glp.glp_add_rows(problem, matrix.shape[0])
        glp.glp_add_cols(problem, matrix.shape[1])
        for row, (low, high) in enumerate(zip(*(ends.tolist() for ends in rows)), 1):
            kind = glp.GLP_FX if low == high else glp.GLP_LO if high == np.inf else glp.GLP_UP
            glp.glp_set_row_bnds(problem, row, kind, low, high)
        for place, price in enumerate(cost.tolist()):
            self._bound(place)
            glp.glp_set_obj_coef(problem, place + 1, price)
        entries = sparse.coo_array(matrix * (self._sizes > SMALLEST))
        arrays = [_buffer(*kind, entries.nnz) for kind in [(glp.intArray, ctypes.c_int)] * 2 + [(glp.doubleArray, ctypes.c_double)]]
        for (_, view), values in zip(arrays, (entries.row + 1, entries.col + 1, entries.data)):
            view[:] = values
        glp.glp_load_matrix(problem, entries.nnz, *(array for array, _ in arrays))

    def __enter__(self) -> "_Relaxation":
        return self

    def __exit__(self, *error: object) -> None:
        glp.glp_delete_prob(self._problem)

    def solve(self, low: Array, high: Array, budget: Budget) -> Array | None:
        """A solution within these bounds, or None if there surely is none."""
        changed = np.flatnonzero((low != self._columns[0]) | (high != self._columns[1]))
        self._columns = low, high
        for place in changed.tolist():
            self._bound(place)
        each = 2 * self._matrix.nnz + 30 * len(self._rows[0])  # what an iteration costs
        budget.spend(40 * CALL + 15 * each)
        options = glp.glp_smcp()
        glp.glp_init_smcp(options)
        options.msg_lev, options.meth = glp.GLP_MSG_OFF, glp.GLP_DUAL
        options.it_lim = int(min(budget.left / each, MOST_ITERATIONS))
        glp.glp_set_it_cnt(self._problem, 0)
        failed = glp.glp_simplex(self._problem, options)
        budget.spend(each * glp.glp_get_it_cnt(self._problem))
        if not failed and glp.glp_get_status(self._problem) == glp.GLP_OPT:
            return np.array(glp.get_col_primals(self._problem))
        if failed or not any(self._refutes(sign * self._ray()) for sign in (1, -1)):
            raise GaveUp
        return None

    def _bound(self, place: int) -> None:
        low, high = (float(ends[place]) for ends in self._columns)
        glp.glp_set_col_bnds(self._problem, place + 1, glp.GLP_DB if low < high else glp.GLP_FX, low, high)

    def _ray(self) -> Array:
        """The weights of the rows in the equation at which the dual simplex stopped."""
        problem, count = self._problem, len(self._rows[0])
        variable = glp.glp_get_unbnd_ray(problem)
        if not variable or not glp.glp_bf_exists(problem):
            raise GaveUp
        is_row = variable <= count
        place = glp.glp_get_row_bind(problem, variable) if is_row else glp.glp_get_col_bind(problem, variable - count)
        array, view = _buffer(glp.doubleArray, ctypes.c_double, count)
        view[:] = np.arange(1, count + 1) == place
        glp.glp_btran(problem, array)
        return view.copy()

    def _refutes(self, weights: Array) -> bool:
        """Is this sum of the rows larger, wherever the variables lie, than the rows' ends let it be?"""
        ends = np.where(weights > 0, self._rows[1], self._rows[0])
        weights, ends = np.where(np.isinf(ends), 0, [weights, ends])
        (low, high), slope = self._columns, weights @ self._matrix
        size = np.abs(weights) @ (self._sizes @ np.maximum(np.abs(low), np.abs(high)) + np.abs(ends))
        return bool(np.minimum(slope * low, slope * high).sum() - weights @ ends > ROUNDING * size)
