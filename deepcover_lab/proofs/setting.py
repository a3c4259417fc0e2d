"""What every attempt at a proof starts from: a cone, its legal inputs, and the slack left for rounding."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from deepcover_lab.criteria.changes import Seen
from deepcover_lab.network.ops import Activation, Array, MaxPool
from deepcover_lab.proofs.bounds import Bounds, bends_within
from deepcover_lab.proofs.boxes import Boxes, Space
from deepcover_lab.proofs.branching import solve_milp
from deepcover_lab.proofs.budget import Budget
from deepcover_lab.proofs.cone import Cone
from deepcover_lab.proofs.formulation import Piece
from deepcover_lab.proofs.proof import Method, Scope

FEW_INPUTS = 8  # with more, halving a box gains too little
BINARY_WORK = 2**17  # a MILP with n binaries is tried only if the budget holds this times n squared


class Counterexample(NamedTuple):
    """Inputs that do what a proof would deny, in the cone's units, each with its start or -1."""

    points: Array
    starts: Array


class Evidence(NamedTuple):
    method: Method
    bound: float | None
    cases: int
    milp: Callable[[], Any] | None = None


@dataclass(frozen=True, eq=False)
class Setting:
    cone: Cone
    space: Space
    seen: Mapping[str, Seen]

    @cached_property
    def slack(self) -> dict[str, Array]:
        """For each neuron of the cone's layers: the model's u is never further than this from the exact one."""
        factor = 2 * self.space.legal.growth
        return {name: factor * self.seen[name].noise[kept].astype(float) for name, kept in self.cone.neurons.items()}

    @property
    def can_split(self) -> bool:
        return self.space.freedom <= FEW_INPUTS

    def starts(self, scope: Scope) -> Array:
        return np.array([-1]) if scope == "everywhere" else self.space.distinct_starts()

    def boxes(self, starts: Array) -> Boxes:
        return self.space.everywhere() if starts[0] < 0 else self.space.near(starts)

    def solve(self, bounds: Bounds, box: int, build: Callable[[Piece], Any], budget: Budget) -> Evidence | Any:
        """One box's MILP: the evidence that it has no solution, or else the Pyomo model holding one."""
        low, high = ({tensor: ends[box].copy() for tensor, ends in side.items()} for side in (bounds.low, bounds.high))
        piece = Piece(self.cone, low, high, self.space.step, self.slack)
        budget.require(BINARY_WORK * _binaries(piece) ** 2 + 20_000 * self.cone.cost(1) ** 0.9)
        model = build(piece)
        solved = solve_milp(model, budget)
        return model if solved.is_feasible else Evidence("MILP", None, solved.branches, lambda: build(piece))

    def point(self, block: Any, box: Boxes) -> Array:
        """The input that a solved copy of the cone holds."""
        values = np.array([block.x[number].value for number in self.cone.inputs.tolist()], float)
        return np.where(np.isnan(values), box.low[0], values)


def _binaries(piece: Piece) -> int:
    count = 0
    for number, node in piece.cone.network.nodes.items():
        if isinstance(node.op, Activation):
            count += np.count_nonzero(bends_within(node.op, piece.low[node.inputs[0]], piece.high[node.inputs[0]]))
        elif isinstance(node.op, MaxPool):
            count += np.count_nonzero(piece.low[number] < piece.high[number])
    return int(count)
