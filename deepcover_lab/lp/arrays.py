"""An LP as plain arrays, and what a solver of one must do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

Array = np.ndarray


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


class Solver(Protocol):
    name: str

    def __enter__(self) -> "Solver": ...

    def __exit__(self, *error: object) -> None: ...

    def add(self, rows: Rows) -> None: ...

    def solve(self) -> Array | None:
        """The variables at an optimum; None if there is none, or if the solver gave up."""


MakeSolver = Callable[[Columns], Solver]
