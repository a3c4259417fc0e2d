"""The reduced LP: the input's steps are the only variables, and rows enter once they are violated.

A step is `up - down`. Both start at zero, so values that no row needs stay where they are.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from deepcover_lab.lp.arrays import Columns, MakeSolver, Rows, Solved
from deepcover_lab.lp.region import Region
from deepcover_lab.network.arrays import Array

FIRST_BATCH = 12  # rows added after the first solve; each later round adds more
MAX_ROUNDS = 24
TOLERANCE = 1e-9
MARGIN_WORTH = 2000.0  # against moving one value by the whole radius
NEAREST = 1e-5  # levels


@dataclass(frozen=True, eq=False)
class Form:
    """One way to write the LP. The step lies in [low, high], and the last variable is maximised."""

    low: Array
    high: Array

    @cached_property
    def ups(self) -> Array:
        return np.flatnonzero(self.high > 0)

    @cached_property
    def downs(self) -> Array:
        return np.flatnonzero(self.low < 0)

    @cached_property
    def radius(self) -> float:
        return float(max(self.high.max(), -self.low.min(), NEAREST))

    def columns(self) -> Columns:
        raise NotImplementedError

    def rows(self, names: list[str], slopes: Array, need: Array, ease: Array) -> Rows:
        raise NotImplementedError

    def read(self, values: Array) -> tuple[Array, float]:
        """The step, and the share of each row's ease that it keeps."""
        raise NotImplementedError

    def _signed(self, values: Array) -> Array:
        step = np.zeros(len(self.low))
        step[self.ups] = values[: len(self.ups)]
        step[self.downs] -= values[len(self.ups) : -1]
        return step

    def _scaled(self, names: list[str], slopes: Array, last: Array, bound: Array) -> Rows:
        matrix = np.column_stack([slopes[:, self.ups], -slopes[:, self.downs], last])
        size = np.abs(matrix[:, :-1]).max(axis=1, initial=0)
        size = np.maximum(size, 1e-8 * np.maximum(np.abs(last), np.abs(bound))) + (size == 0)
        return Rows(names, matrix / size[:, None], bound / size)


class WidestMargin(Form):
    """For data on a grid: within a fixed radius, the most margin, and then the fewest moves."""

    def columns(self) -> Columns:
        high = np.concatenate([self.high[self.ups], -self.low[self.downs], [1.0]])
        objective = np.append(np.full(len(high) - 1, -1 / self.radius), MARGIN_WORTH)
        blocks = {"up": self.ups, "down": self.downs, "margin": np.arange(1)}
        return Columns(blocks, np.zeros_like(high), high, objective)

    def rows(self, names: list[str], slopes: Array, need: Array, ease: Array) -> Rows:
        return self._scaled(names, slopes, -ease, need)

    def read(self, values: Array) -> tuple[Array, float]:
        return self._signed(values), float(values[-1])


@dataclass(frozen=True, eq=False)
class SmallestDistance(Form):
    """For continuous data: the step is `(up - down) / t` with both in [0, 1], so 1 / t is its distance."""

    at_least: float = NEAREST  # no smaller distance can do

    def columns(self) -> Columns:
        zeros = np.zeros(len(self.ups) + len(self.downs))
        blocks = {"up": self.ups, "down": self.downs, "t": np.arange(1)}
        low, high = np.append(zeros, 1 / self.radius), np.append(zeros + 1, 1 / max(self.at_least, NEAREST))
        return Columns(blocks, low, np.maximum(low, high), np.append(zeros, 1.0))

    def rows(self, names: list[str], slopes: Array, need: Array, ease: Array) -> Rows:
        return self._scaled(names, slopes, -need, np.zeros(len(need)))

    def read(self, values: Array) -> tuple[Array, float]:
        return self._signed(values) / values[-1], 0.0

    def range_rows(self, step: Array | None = None) -> Rows:
        """The ends of the range that this step passes, or else all that lie within the radius."""
        over = self.high < (self.radius if step is None else step - TOLERANCE)
        under = self.low > (-self.radius if step is None else step + TOLERANCE)
        tops, bottoms = self.ups[over[self.ups]], self.downs[under[self.downs]]
        slopes = np.zeros((len(tops) + len(bottoms), len(self.low)))
        values = np.concatenate([tops, bottoms])
        slopes[np.arange(len(values)), values] = np.repeat([-1, 1], [len(tops), len(bottoms)])
        names = [f"x[{i}] stays below its top" for i in tops]
        names += [f"x[{i}] stays above its bottom" for i in bottoms]
        need = np.concatenate([-self.high[tops], self.low[bottoms]])
        return self.rows(names, slopes, need, need)


@dataclass(eq=False, repr=False)
class SolvedLp:
    """An LP at its optimum. `step` is in levels (1/255 of each value's range), and not yet rounded."""

    region: Region
    form: Form
    solver: str
    step: Array
    optimum: float
    entered: Array  # the rows that the solver was given
    rounds: int
    seconds: float
    _spare: Array

    def __repr__(self) -> str:
        return (
            f"<LP: {self.variables:,} variables, {len(self.entered):,} of {self.constraints:,} rows entered, "
            f"solved by {self.solver} in {1000 * self.seconds:.1f} ms>"
        )

    @property
    def variables(self) -> int:
        return len(self.form.ups) + len(self.form.downs) + 1

    @property
    def constraints(self) -> int:
        return len(self._spare)

    @property
    def maximises(self) -> str:
        return "margin" if isinstance(self.form, WidestMargin) else "t"

    @property
    def tight(self) -> list[str]:
        """The names of the rows that hold the optimum in place."""
        return self.region.names(self.entered[self._spare[self.entered] < 1e-7])

    def half_planes(self) -> Rows:
        """Every row, on the step."""
        rows = np.arange(self.constraints)
        return Rows(self.region.names(rows), self.region.slopes(rows), self.region.need[rows])

    def model(self) -> Any:
        """The Pyomo model, with every row and not only those that entered."""
        from deepcover_lab.lp.modelling import PyomoLp, solver_factory

        solver_factory()  # so that the model can be written or solved
        built = PyomoLp(self.form.columns())
        for rows in np.array_split(np.arange(self.constraints), 1 + self.constraints // 256):
            built.add(_rows(self.region, self.form, rows))
        if isinstance(self.form, SmallestDistance):
            built.add(self.form.range_rows())
        return built.model

    def write(self, path: str | Path) -> None:
        """Save it in the CPLEX LP format, which `glpsol --lp` reads."""
        self.model().write(str(path), format="lp", io_options={"symbolic_solver_labels": True})


def solve(
    region: Region,
    form: Form,
    make_solver: MakeSolver,
    cut: Callable[[Array], Array] | None = None,
    max_rows: float = np.inf,
) -> SolvedLp | Solved:
    """The LP at its optimum, or how it ended.

    `cut` sees each step that meets all rows, and may add rows to the region. It returns their numbers.
    """
    columns, seconds = form.columns(), 0.0
    new, entered = np.concatenate([region.targets, region.extra_rows]), np.zeros(0, int)
    with make_solver(columns) as solver:
        for rounds in range(1, MAX_ROUNDS + 1):
            if len(entered) > max_rows:
                break
            if len(new):
                solver.add(_rows(region, form, new))
                entered = np.concatenate([entered, new])
            started = time.perf_counter()
            ended = solver.solve()
            seconds += time.perf_counter() - started
            if ended is not Solved.OPTIMAL:
                return ended
            step, margin = form.read(values := solver.values())
            spare = region.slack(step) - margin * region.ease
            new = _most_violated(spare, entered, FIRST_BATCH * rounds)
            if isinstance(form, SmallestDistance) and (passed := form.range_rows(step)).names:
                solver.add(passed)
            elif not len(new) and not len(new := cut(step) if cut else new):
                optimum = float(columns.objective @ values)
                return SolvedLp(region, form, solver.name, step, optimum, entered, rounds, seconds, spare)
    return Solved.STOPPED


def _rows(region: Region, form: Form, rows: Array) -> Rows:
    return form.rows(region.names(rows), region.slopes(rows), region.need[rows], region.ease[rows])


def _most_violated(spare: Array, entered: Array, count: int) -> Array:
    violated = np.setdiff1d(np.flatnonzero(spare < -TOLERANCE), entered, assume_unique=True)
    return violated[np.argsort(spare[violated], kind="stable")[:count]]
