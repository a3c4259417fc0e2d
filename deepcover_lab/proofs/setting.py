"""What every attempt at a proof starts from: a cone, its legal inputs, and the slack left for rounding."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from deepcover_lab.criteria.changes import Statistics
from deepcover_lab.criteria.proof import Method
from deepcover_lab.lp.milp import Milp, MilpWriter
from deepcover_lab.network.arrays import Array
from deepcover_lab.proofs.bounds import Bounds
from deepcover_lab.proofs.boxes import Boxes, Space
from deepcover_lab.proofs.branching import branch
from deepcover_lab.proofs.budget import CALL, Budget
from deepcover_lab.proofs.cone import Cone
from deepcover_lab.proofs.formulation import Piece
from deepcover_lab.search.schedule import FEW_INPUTS

WIDEST_MILP = 4096  # values in one tensor, whatever the effort
VALUE_WORK, TERM_WORK = 40_000, 1_000  # what Pyomo takes for a row, and for each term in it


class Counterexample(NamedTuple):
    """Inputs that do what a proof would deny, in the cone's units, each with its start or -1."""

    points: Array
    starts: Array


class Evidence(NamedTuple):
    method: Method
    bound: Any  # a number, or None
    cases: int
    milp: Milp | None = None


@dataclass(frozen=True, eq=False)
class Setting:
    cone: Cone
    space: Space
    stats: Mapping[str, Statistics]

    @cached_property
    def slack(self) -> dict[str, Array]:
        """For each neuron of the cone's layers: the model's u is never further than this from the exact one."""
        factor = 2 * self.space.legal.growth
        return {
            name: factor * self.stats[name].noise[kept].astype(float)
            for name, kept in self.cone.neurons.items()
        }

    @property
    def can_split(self) -> bool:
        return self.space.freedom <= FEW_INPUTS

    def boxes(self, starts: Array) -> Boxes:
        return self.space.everywhere() if starts[0] < 0 else self.space.near(starts)

    def with_starts(self, found: Counterexample) -> Counterexample:
        """Those of its points that are near the data. One from a box with no start gets a few that fit."""
        if (found.starts >= 0).all():
            return found
        if not self.can_split:  # among many values, a point from anywhere is never near the data
            return Counterexample(found.points[:0], found.starts[:0])
        boxes, points = self.space.near(np.arange(len(self.space.legal.x))), found.points[:16, None]
        rounding = 1e-4 * (boxes.high - boxes.low)
        is_near = ((boxes.low - rounding <= points) & (points <= boxes.high + rounding)).all(axis=2)
        point, start = np.nonzero(is_near & (is_near.cumsum(axis=1) <= 3))
        return Counterexample(found.points[point], start)

    def milp_work(self, depth: float) -> float:
        """A guess, for a tree of branches this deep."""
        values = sum(self.cone.sizes.values())
        if max(self.cone.sizes.values()) > WIDEST_MILP:
            return np.inf
        return (
            2 ** min(depth, 60) * (4 * values**2 + 100 * CALL)
            + VALUE_WORK * values
            + TERM_WORK * self.cone.work[len(self.cone.work)]
        )

    def solve(
        self,
        bounds: Bounds,
        box: int,
        write: Callable[[Piece], MilpWriter],
        budget: Budget,
        depth: float = np.inf,
    ) -> Evidence | Array:
        """One box's MILP: the evidence that it has no solution, or else the inputs of one.

        It is not even written unless the budget holds a tree as deep as its open bends, or `depth`, suggest.
        """
        low, high = (
            {tensor: ends[box].copy() for tensor, ends in side.items()} for side in (bounds.low, bounds.high)
        )
        piece = Piece(self.cone, low, high, self.space.step, self.slack)
        budget.require(self.milp_work(min(piece.open_bends / 4, depth)))
        milp = write(piece)
        lp = milp.compiled()
        budget.spend(VALUE_WORK * len(lp.least) + TERM_WORK * lp.matrix.nnz)
        if isinstance(found := branch(lp, budget), int):
            sizes = len(lp.low), int(np.sum((lp.low < lp.high)[lp.whole])), len(lp.least)
            return Evidence("MILP", None, found, Milp(partial(write, piece), *sizes))
        is_input = [variable.parent_component().name in ("x", "x1", "x2") for variable in milp.variables]
        return found[is_input].reshape(-1, len(self.cone.inputs))
