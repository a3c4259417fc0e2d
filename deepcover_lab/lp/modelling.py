"""The LP as a Pyomo model, the solvers behind it, and the user's own constraints."""

import contextlib
import logging
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import loky
import numpy as np
import pyomo.core as pyo
from pyomo.common.log import LoggingIntercept
from pyomo.core.expr.numeric_expr import LinearExpression
from pyomo.opt import TerminationCondition, check_optimal_termination
from pyomo.repn import generate_standard_repn

from deepcover_lab.errors import InputError
from deepcover_lab.lp.arrays import Columns, MakeSolver, Rows, Solved
from deepcover_lab.lp.glpk import Glpk
from deepcover_lab.network.arrays import Array

TIME_LIMIT_S, IDLE_S = 30, 120


class PyomoLp:
    """`model` has a variable for each block of columns, `objective`, and the constraints `row[name]`."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self.model = pyo.ConcreteModel("partial_activation")
        self.variables: list[Any] = []
        for name, numbers in columns.blocks.items():
            self.model.add_component(name, block := pyo.Var(numbers.tolist()))
            self.variables += block.values()
        for variable, low, high in zip(self.variables, columns.low.tolist(), columns.high.tolist()):
            variable.bounds = low, high
        self.model.objective = pyo.Objective(expr=self._sum(columns.objective), sense=pyo.maximize)
        self.model.row = pyo.Constraint(pyo.Any)

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *error: object) -> None:
        self.model.row.clear()  # the terms go now, and not in a later, slow garbage collection

    def add(self, rows: Rows) -> None:
        for name, coefficients, bound in zip(rows.names, rows.matrix, rows.bound.tolist()):
            self.model.row[name] = (bound, self._sum(coefficients), None)

    def _sum(self, coefficients: Array) -> Any:
        used = np.flatnonzero(coefficients).tolist() or [0]
        return LinearExpression(
            linear_coefs=coefficients[used].tolist(), linear_vars=[self.variables[i] for i in used]
        )


class ThroughGlpk(PyomoLp):
    """Reads each new constraint of the Pyomo model and hands it to GLPK, in this process."""

    name = "GLPK"

    def __init__(self, columns: Columns) -> None:
        super().__init__(columns)
        self._places = {id(variable): place for place, variable in enumerate(self.variables)}
        self._glpk = Glpk(columns)
        self.solve, self.values = self._glpk.solve, self._glpk.values

    def __exit__(self, *error: object) -> None:
        self._glpk.__exit__()
        super().__exit__()

    def add(self, rows: Rows) -> None:
        super().add(rows)
        built, matrix = [self.model.row[name] for name in rows.names], np.zeros(rows.matrix.shape)
        for coefficients, row in zip(matrix, built):
            coefficients[[self._places[id(one)] for one in row.body.linear_vars]] = row.body.linear_coefs
        self._glpk.add(Rows(rows.names, matrix, np.array([row.lb for row in built])))


class ThroughFactory(contextlib.nullcontext[Any]):
    """Any solver that Pyomo knows by name."""

    def __init__(self, name: str, columns: Columns) -> None:
        super().__init__(self)
        self.name, self.columns, self._rows = name, columns, list[Rows]()

    def add(self, rows: Rows) -> None:
        self._rows.append(rows)

    def solve(self) -> Solved:
        problem = self.name, self.columns, self._rows
        if threading.current_thread() is threading.main_thread():
            ended, self._values = _solved_by(*problem)
        else:  # Pyomo swaps the whole process's stdout during a solve, which from a thread closes a kernel's
            ended, self._values = (
                loky.get_reusable_executor(1, timeout=IDLE_S).submit(_solved_by, *problem).result()
            )
        return ended

    def values(self) -> Array:
        return self._values


def _solved_by(name: str, columns: Columns, batches: list[Rows]) -> tuple[Solved, Array]:
    lp = PyomoLp(columns)
    for rows in batches:
        lp.add(rows)
    with LoggingIntercept(module="pyomo", level=logging.ERROR):  # it warns of each LP that is infeasible
        results = _factory(name).solve(lp.model, load_solutions=False, timelimit=TIME_LIMIT_S)
    if not check_optimal_termination(results):
        is_infeasible = results.solver.termination_condition == TerminationCondition.infeasible
        return Solved.INFEASIBLE if is_infeasible else Solved.STOPPED, np.zeros(0)
    lp.model.solutions.load_from(results)
    return Solved.OPTIMAL, np.array([one.lb if one.value is None else one.value for one in lp.variables])


def through_factory(name: str) -> MakeSolver:
    with LoggingIntercept(module="pyomo", level=logging.ERROR):
        known = name == "glpsol" or name in solver_factory()
        if not (known and _factory(name).available(exception_flag=False)):
            raise InputError(f"Pyomo finds no solver {name!r}. Install it, or use 'glpk', which is built in.")
    return partial(ThroughFactory, name)


def user_rows(add_constraints: Callable[[Any], Any], x1: Array) -> Rows:
    """Rows on the new input, from a function that constrains `model.x[i]`; `model.x1[i]` is the start."""
    model = pyo.ConcreteModel("your_constraints")
    model.x, model.x1 = pyo.Var(range(len(x1))), x1.tolist()
    places = {id(variable): place for place, variable in model.x.items()}
    try:
        add_constraints(model)
    except Exception as error:
        raise InputError(f"Your constraints function failed: {type(error).__name__}: {error}") from error
    constraints = list(model.component_data_objects(pyo.Constraint, active=True))
    if not constraints:
        raise InputError(
            "Your function added no constraint. Attach each to the model: model.c = Constraint(...)."
        )
    rows = _compiled(constraints, places)
    if not (np.isfinite(rows.matrix).all() and np.isfinite(rows.bound).all()):
        raise InputError("A constraint of yours holds NaN or infinity.")
    size = np.abs(rows.matrix).max(axis=1)
    size[size == 0] = 1  # tolerances then mean the same, however a row was scaled
    return Rows(rows.names, rows.matrix / size[:, None], rows.bound / size)


def solver_factory() -> Any:
    """Also registers Pyomo's writers. That takes most of a second, and GLPK in this process needs none of it."""
    import pyomo.environ

    return pyomo.environ.SolverFactory


def _factory(name: str) -> Any:
    return solver_factory()("glpk" if name == "glpsol" else name)


def _compiled(constraints: list[Any], places: dict[int, int]) -> Rows:
    names, matrix, bounds = [], [], []
    for constraint in constraints:
        try:
            low, body, high = constraint.to_bounded_expression(evaluate_bounds=True)
        except ValueError as error:
            raise InputError(f"The constraint {constraint.name!r} has a bad bound: {error}") from error
        terms = generate_standard_repn(body, quadratic=False)
        used = [places.get(id(variable), -1) for variable in terms.linear_vars]
        if not terms.is_linear() or -1 in used:
            raise InputError(f"The constraint {constraint.name!r} must be linear, and in model.x alone.")
        coefficients = np.zeros(len(places))
        coefficients[used] = terms.linear_coefs
        for side, sign, bound in (("at least", 1, low), ("at most", -1, high)):
            if bound is not None:
                names.append(f"your {constraint.name} {side}")
                matrix.append(sign * coefficients)
                bounds.append(sign * (bound - terms.constant))
    return Rows(names, np.reshape(matrix, (len(names), len(places))), np.array(bounds, float))
