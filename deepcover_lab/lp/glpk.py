"""GLPK in this process. It aborts on a bad number, so every array is checked on its way in."""

import ctypes
from typing import Any

import numpy as np
import swiglpk as glp

from deepcover_lab.lp.arrays import Columns, Rows, Solved
from deepcover_lab.network.arrays import Array

LARGEST, SMALLEST = 1e12, 1e-11
ITERATION_LIMIT = 3_000
TIME_LIMIT_MS = 5_000


class Glpk:
    """The dual simplex, restarted from the last basis when rows are added."""

    name = "GLPK"

    def __init__(self, columns: Columns) -> None:
        count = len(columns.low)
        self._problem = glp.glp_create_prob()
        self._is_sound = count > 0 and _sound(columns.low, columns.high, columns.objective)
        self._is_sound &= bool((columns.low <= columns.high).all())
        self._indices, self._index_view = _buffer(glp.intArray, ctypes.c_int, count)
        self._values, self._value_view = _buffer(glp.doubleArray, ctypes.c_double, count)
        if not self._is_sound:
            return
        problem, set_bounds, set_objective = self._problem, glp.glp_set_col_bnds, glp.glp_set_obj_coef
        glp.glp_set_obj_dir(problem, glp.GLP_MAX)
        glp.glp_add_cols(problem, count)
        kinds = np.where(columns.low < columns.high, glp.GLP_DB, glp.GLP_FX)
        lists = (values.tolist() for values in (kinds, columns.low, columns.high, columns.objective))
        for column, (kind, low, high, worth) in enumerate(zip(*lists), 1):
            set_bounds(problem, column, kind, low, high)
            set_objective(problem, column, worth)
        for place in np.flatnonzero(columns.objective > 0).tolist():  # the first basis must be dual feasible
            glp.glp_set_col_stat(problem, place + 1, glp.GLP_NU)

    def __enter__(self) -> "Glpk":
        return self

    def __exit__(self, *error: object) -> None:
        # GLPK's memory belongs to a thread, so this cannot be left to the garbage collector.
        glp.glp_delete_prob(self._problem)

    def add(self, rows: Rows) -> None:
        self._is_sound &= _sound(rows.matrix, rows.bound)
        if not self._is_sound:
            return
        for coefficients, bound in zip(rows.matrix, rows.bound.tolist()):
            used = np.flatnonzero(np.abs(coefficients) > SMALLEST)
            self._index_view[: len(used)], self._value_view[: len(used)] = used + 1, coefficients[used]
            row = glp.glp_add_rows(self._problem, 1)
            glp.glp_set_mat_row(self._problem, row, len(used), self._indices, self._values)
            glp.glp_set_row_bnds(self._problem, row, glp.GLP_LO, bound, 0.0)

    def solve(self) -> Solved:
        options = glp.glp_smcp()
        glp.glp_init_smcp(options)
        options.msg_lev, options.meth, options.r_test = glp.GLP_MSG_OFF, glp.GLP_DUAL, glp.GLP_RT_FLIP
        options.it_lim, options.tm_lim = ITERATION_LIMIT, TIME_LIMIT_MS
        if not self._is_sound:
            return Solved.MALFORMED
        status = None if glp.glp_simplex(self._problem, options) else glp.glp_get_status(self._problem)
        return {glp.GLP_OPT: Solved.OPTIMAL, glp.GLP_NOFEAS: Solved.INFEASIBLE}.get(status, Solved.STOPPED)

    def values(self) -> Array:
        return np.array(glp.get_col_primals(self._problem))


def _sound(*arrays: Array) -> bool:
    return all((np.abs(values) <= LARGEST).all() for values in arrays)  # NaN fails this too


def _buffer(array_type: Any, item_type: Any, count: int) -> tuple[Any, Array]:
    """A GLPK array, which counts from 1, and a NumPy view to fill it through."""
    array = array_type(count + 1)
    return array, np.ctypeslib.as_array((item_type * (count + 1)).from_address(int(array.cast())))[1:]
