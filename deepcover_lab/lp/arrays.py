"""An LP as plain arrays, and what a solver of one must do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Protocol

from scipy import sparse

from deepcover_lab.network.arrays import Array


@dataclass(frozen=True, eq=False)
class Columns:
    """The variables, in named blocks of numbered ones. The objective is maximised."""

    blocks: dict[str, Array]
    low: Array
    high: Array
    objective: Array


@dataclass(frozen=True, eq=False)
class Rows:
    """`matrix @ variables >= bound`."""

    names: Sequence[str]
    matrix: Array
    bound: Array


@dataclass(frozen=True, eq=False)
class SparseLp:
    """Maximise `objective @ x`, with x from `low` to `high` and `matrix @ x` from `least` to `most`."""

    matrix: sparse.csr_array
    least: Array
    most: Array
    low: Array
    high: Array
    objective: Array
    whole: Array  # the columns that a MILP holds to whole numbers


class Solved(Enum):
    """How a solve ended. Only INFEASIBLE says anything about the problem."""

    OPTIMAL, INFEASIBLE, STOPPED, MALFORMED = range(4)


class Solver(Protocol):
    name: str

    def __enter__(self) -> Solver: ...

    def __exit__(self, *error: object) -> None: ...

    def add(self, rows: Rows) -> None: ...

    def solve(self) -> Solved: ...

    def values(self) -> Array:
        """The variables at the optimum."""


type MakeSolver = Callable[[Columns], Solver]
