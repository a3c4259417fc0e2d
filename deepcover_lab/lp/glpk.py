"""GLPK in this process. It aborts on a bad number, so every array is checked on its way in."""

import ctypes
from typing import Any

import numpy as np
import swiglpk as glp

from deepcover_lab.lp.arrays import Columns, Rows, Solved, SparseLp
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

    def __enter__(self) -> Glpk:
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
        return _dual_simplex(self._problem, ITERATION_LIMIT) if self._is_sound else Solved.MALFORMED

    def values(self) -> Array:
        return np.array(glp.get_col_primals(self._problem))


class Relaxation:
    """A MILP without its whole numbers. It is solved under one set of bounds after another, from the last basis."""

    def __init__(self, lp: SparseLp) -> None:
        self._problem = problem = glp.glp_create_prob()
        self._rows, self._bounds = len(lp.least), np.full((2, len(lp.low)), np.nan)
        limits = lp.least[lp.least != -np.inf], lp.most[lp.most != np.inf]
        self._is_sound = _sound(lp.matrix.data, lp.objective, *limits) and bool((lp.least <= lp.most).all())
        if not self._is_sound:
            return
        glp.glp_set_obj_dir(problem, glp.GLP_MAX)
        glp.glp_add_rows(problem, self._rows)
        glp.glp_add_cols(problem, len(lp.low))
        for row, (least, most) in enumerate(zip(lp.least.tolist(), lp.most.tolist()), 1):
            glp.glp_set_row_bnds(problem, row, _kind_of_bound(least, most), least, most)
        for place in np.flatnonzero(lp.objective).tolist():
            glp.glp_set_obj_coef(problem, place + 1, float(lp.objective[place]))
        entries, arrays = lp.matrix.tocoo(), []
        used = np.abs(entries.data) > SMALLEST
        for values in (entries.row + 1, entries.col + 1, entries.data):
            kind = (
                (glp.doubleArray, ctypes.c_double) if values is entries.data else (glp.intArray, ctypes.c_int)
            )
            array, view = _buffer(kind[0], kind[1], int(used.sum()))
            view[:] = values[used]
            arrays.append(array)
        glp.glp_load_matrix(problem, int(used.sum()), *arrays)

    def __enter__(self) -> Relaxation:
        return self

    def __exit__(self, *error: object) -> None:
        glp.glp_delete_prob(self._problem)

    def solve(self, low: Array, high: Array, iterations: int) -> Solved:
        if not (self._is_sound and _sound(low, high) and (low <= high).all()):
            return Solved.MALFORMED
        for place in np.flatnonzero((self._bounds != (low, high)).any(axis=0)).tolist():
            ends = float(low[place]), float(high[place])
            glp.glp_set_col_bnds(self._problem, place + 1, _kind_of_bound(*ends), *ends)
        self._bounds[:] = low, high
        glp.glp_set_it_cnt(self._problem, 0)
        return _dual_simplex(self._problem, iterations)

    @property
    def iterations(self) -> int:
        return glp.glp_get_it_cnt(self._problem)

    def values(self) -> Array:
        return np.array(glp.get_col_primals(self._problem))

    def prices(self) -> Array:
        return np.array(glp.get_row_duals(self._problem))

    def ray(self) -> Array:
        """With no solution: the rows' weights, up to their sign, in a sum that cannot hold. Zeros if GLPK has none."""
        problem, variable = self._problem, glp.glp_get_unbnd_ray(self._problem)
        if not (variable and glp.glp_bf_exists(problem)):
            return np.zeros(self._rows)
        column = variable - self._rows
        place = (
            glp.glp_get_col_bind(problem, column) if column > 0 else glp.glp_get_row_bind(problem, variable)
        )
        array, view = _buffer(glp.doubleArray, ctypes.c_double, self._rows)
        view[:] = np.arange(1, self._rows + 1) == place
        glp.glp_btran(problem, array)
        return view.copy()


def _dual_simplex(problem: Any, iterations: int) -> Solved:
    options = glp.glp_smcp()
    glp.glp_init_smcp(options)
    options.msg_lev, options.meth, options.r_test = glp.GLP_MSG_OFF, glp.GLP_DUAL, glp.GLP_RT_FLIP
    options.it_lim, options.tm_lim = iterations, TIME_LIMIT_MS
    status = None if glp.glp_simplex(problem, options) else glp.glp_get_status(problem)
    return {glp.GLP_OPT: Solved.OPTIMAL, glp.GLP_NOFEAS: Solved.INFEASIBLE}.get(status, Solved.STOPPED)


def _kind_of_bound(low: float, high: float) -> int:
    if low == -np.inf:
        return glp.GLP_FR if high == np.inf else glp.GLP_UP
    return glp.GLP_LO if high == np.inf else glp.GLP_DB if low < high else glp.GLP_FX


def _sound(*arrays: Array) -> bool:
    return all((np.abs(values) <= LARGEST).all() for values in arrays)  # NaN fails this too


def _buffer(array_type: Any, item_type: Any, count: int) -> tuple[Any, Array]:
    """A GLPK array, which counts from 1, and a NumPy view to fill it through."""
    array = array_type(count + 1)
    return array, np.ctypeslib.as_array((item_type * (count + 1)).from_address(int(array.cast())))[1:]
