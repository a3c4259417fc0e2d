"""Moving x1: to the brink, where the condition and the decision are both about to change."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from deepcover_lab.criteria.changes import Interval, Ratio, SignChange, Statistics
from deepcover_lab.criteria.clause import Clause
from deepcover_lab.inputs.profile import Starts
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Engine
from deepcover_lab.search.causes import pool_mates, pool_rivals
from deepcover_lab.search.goals import Goal
from deepcover_lab.search.targets import Targets, at_starts, link_weights
from deepcover_lab.search.task import Origins, Pairs, Task
from deepcover_lab.search.ways import by_feature

NEAR = 0.02  # of the decision's spread
NARROWEST = 10  # times the noise


@dataclass(frozen=True)
class Brink(Goal, listed=False):
    """From here a small rise of the condition meets the goal; for a cause, it pushes the right way."""

    goal: Goal
    has_labels: bool
    rise: float  # of the condition's spread

    def targets(self, task: Task, engine: Engine, pairs: Pairs, starts: Array, other_way: bool) -> Targets:
        criterion, of_decision = task.criterion, task.stats[pairs.target].take(pairs.decisions)
        of_condition = task.stats[pairs.source].take(pairs.conditions)
        narrowest = NARROWEST * of_decision.noise
        rise = np.maximum(self.rise * of_condition.spread, NARROWEST * of_condition.noise)
        gap = np.maximum(NEAR * of_decision.spread, narrowest)
        side = np.where(at_starts(task, pairs, starts)[1] < 0, -1, 1)
        silent = None
        if self.goal.needs_causes and not criterion.whole_layer:
            # Near zero, a condition gets through a pool only where its rivals are off.
            if pairs.conditions.shape[1] == 1:
                silent = pool_mates(task, pairs.source, pairs.conditions[:, 0])
            push = (link_weights(task, pairs) * rise).sum(axis=1, keepdims=True)
            gap = np.clip(np.abs(push), narrowest, gap)
            side = np.where((push < 0) == criterion.decision.flips_sign, 1, -1)
        condition = _beside_zero(criterion.condition, -rise if criterion.condition.flips_sign else 2 * rise)
        lead = (0.0, np.inf) if self.has_labels and task.head.classes else None
        return Targets(
            condition,
            _beside_zero(criterion.decision, side * gap),
            None,
            lead,
            holds_the_rest=False,
            silent=silent,
        )

    def start_costs(self, task: Task) -> Array | float:
        return self.goal.start_costs(task)

    def pair_costs(self, task: Task, pairs: Pairs, other_way: bool) -> Iterable[Array | None]:
        def cost(neurons: Array, _u: Array, stats: Statistics) -> Array:
            return np.square(4 * np.maximum(pool_rivals(task, pairs.source, neurons), 0) / stats.spread)

        if not self.goal.needs_causes or task.criterion.whole_layer:
            return super().pair_costs(task, pairs, other_way)
        return by_feature(task, pairs.source, pairs.conditions, cost, "rivals")


def _beside_zero(clause: Clause, end: Array) -> Interval:
    """Only a change of sign, or by a ratio, is easier there."""
    if not isinstance(clause.change, SignChange | Ratio):
        return np.full_like(end, -np.inf), np.full_like(end, np.inf)
    return np.minimum(end / 8, end), np.maximum(end / 8, end)


def from_moved(task: Task, engine: Engine, layers: list[str], rows: Array, x: Array) -> Task:
    """The task with the starts x, each of which has come from that row of its own starts."""
    pool = task.starts
    starts = Starts(x, engine.run(task.scaling(x), layers), pool.index[rows], pool.truth[rows])
    return replace(task, starts=starts, origins=Origins(rows, pool.x[rows]))
