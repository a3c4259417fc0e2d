"""A mixed-integer program in Pyomo: how one is written down, saved, and turned into arrays for GLPK."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from deepcover_lab.lp.arrays import SparseLp

WIDTH = 200  # characters of one row
type Name = tuple[Any, ...]  # a component of the model, then an index into it


class MilpWriter:
    """Every variable is bounded. The objective is maximised."""

    def __init__(self, title: str) -> None:
        import pyomo.core  # late, since that is slow and most sweeps write no MILP

        self._pyo, self.model = pyomo.core, pyomo.core.ConcreteModel(title)
        self.variables: list[Any] = []
        self.rows: list[Any] = []

    def variable(self, name: Name, low: float, high: float, *, whole: bool = False) -> Any:
        variable = self._component(name[0], lambda: self._pyo.Var(self._pyo.Any, dense=False))[name[1:]]
        variable.bounds = float(min(low, high)), float(max(low, high))
        variable.domain = self._pyo.Integers if whole else self._pyo.Reals
        self.variables.append(variable)
        return variable

    def require(self, name: Name, relation: Any) -> None:
        self.rows.append(
            self._component(name[0], lambda: self._pyo.Constraint(self._pyo.Any)).add(name[1:], relation)
        )

    def weighted_sum(self, terms: Iterable[tuple[float, Any]]) -> Any:
        factors, variables = zip(*terms)
        return self._pyo.expr.LinearExpression(linear_coefs=factors, linear_vars=variables)

    def maximise(self, expression: Any) -> None:
        self.model.objective = self._pyo.Objective(expr=expression, sense=self._pyo.maximize)

    def compiled(self) -> SparseLp:
        """Its columns are `variables`, in order."""
        from pyomo.repn import generate_standard_repn

        places = {id(variable): place for place, variable in enumerate(self.variables)}
        relations = [
            (None, self.model.objective.expr, None),
            *(row.to_bounded_expression() for row in self.rows),
        ]
        terms = [generate_standard_repn(body, quadratic=False) for _, body, _ in relations]
        factors = [factor for row in terms for factor in row.linear_coefs]
        columns = [places[id(variable)] for row in terms for variable in row.linear_vars]
        starts = np.cumsum([0, *(len(row.linear_vars) for row in terms)])
        matrix = sparse.csr_array((factors, columns, starts), (len(terms), len(places)), float)
        ends = [
            (-np.inf if low is None else low, np.inf if high is None else high) for low, _, high in relations
        ]
        least, most = (np.array(ends, float).T - [row.constant for row in terms])[:, 1:]
        low, high = np.array([variable.bounds for variable in self.variables]).T
        whole = np.flatnonzero([variable.is_integer() for variable in self.variables])
        return SparseLp(matrix[1:], least, most, low, high, matrix[:1].toarray()[0], whole)

    def _component(self, name: str, make: Callable[[], Any]) -> Any:
        if self.model.component(name) is None:
            self.model.add_component(name, make())
        return self.model.component(name)


@dataclass(frozen=True, eq=False, repr=False)
class Milp:
    """A MILP that has no solution. A suite may hold thousands, so its model is built only when asked for."""

    _written: Callable[[], MilpWriter]
    variables: int
    binaries: int  # that bounds had left open
    constraints: int

    def __repr__(self) -> str:
        sizes = f"{self.variables:,} variables, {self.binaries:,} of them binary, {self.constraints:,} rows"
        return f"<MILP: {sizes}, no solution>"

    def model(self) -> Any:
        from deepcover_lab.lp.modelling import solver_factory

        solver_factory()  # so that the model can be written or solved
        return self._written().model

    def text(self, rows: int = 200) -> str:
        """Its last rows first, since those hold the question."""
        written = self._written()
        lines = [f"{row.name}: {row.expr}"[:WIDTH] for row in written.rows[: -rows - 1 : -1]]
        more = [f"… and {self.constraints - rows:,} more rows, all in the saved file"] * (
            self.constraints > rows
        )
        return "\n".join([f"maximise {written.model.objective.expr}", "subject to", *lines, *more])

    def write(self, path: str | Path) -> None:
        """In CPLEX LP format, for `glpsol --lp`."""
        self.model().write(
            str(Path(path).expanduser()), format="lp", io_options={"symbolic_solver_labels": True}
        )
