"""Moving x1: to the brink, where the condition and the decision are both about to change."""

from dataclasses import replace

import numpy as np

from deepcover_lab.criteria.changes import Interval, Ratio, SignChange
from deepcover_lab.criteria.clause import Clause
from deepcover_lab.inputs.profile import Starts
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Engine
from deepcover_lab.search.goals import Goal
from deepcover_lab.search.targets import Targets, at_starts, link_weights
from deepcover_lab.search.task import Origins, Pairs, Task

NEAR = 0.02  # of a neuron's spread
NARROWEST = 40  # times the noise


def brink(task: Task, pairs: Pairs, starts: Array, goal: Goal, has_labels: bool) -> Targets:
    """From here a small rise of the condition is enough, and for a cause it pushes the right way."""
    criterion, decision = task.criterion, at_starts(task, pairs, starts)[1]
    of_condition, of_decision = (
        task.stats[pairs.source].take(pairs.conditions),
        task.stats[pairs.target].take(pairs.decisions),
    )
    rise, gap, side = NEAR * of_condition.spread, NEAR * of_decision.spread, np.where(decision < 0, -1, 1)
    if goal.needs_causes and not criterion.whole_layer:
        push = (link_weights(task, pairs) * rise).sum(axis=1, keepdims=True)
        gap = np.minimum(gap, np.maximum(2 * np.abs(push), NARROWEST * of_decision.noise))
        side = np.where((push < 0) == criterion.decision.flips_sign, 1, -1)
    lead = (0.0, np.inf) if has_labels and task.head.classes else None
    on_condition = _beside_zero(criterion.condition, -rise if criterion.condition.flips_sign else 2 * rise)
    return Targets(
        on_condition, _beside_zero(criterion.decision, side * gap), None, lead, holds_the_rest=False
    )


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
