"""A task for one pair on its patch alone, where each pass and each LP costs a small part of a whole one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from deepcover_lab.criteria.clause import Clause
from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.inputs.domain import Domain
from deepcover_lab.inputs.labels import Head
from deepcover_lab.inputs.profile import Starts
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.patch import patch_around
from deepcover_lab.search.brink import Brink
from deepcover_lab.search.goals import Goal
from deepcover_lab.search.incumbents import Proposals
from deepcover_lab.search.ranking import ranked_starts
from deepcover_lab.search.task import Pairs, Task

SMALLEST_LAYER = 8000  # neurons; below this, searching many pairs at once is quicker
STARTS = 48  # the best, for the goal and for its brink


@dataclass(frozen=True, repr=False)
class _OnPatch(Criterion):
    """A criterion whose omega is a share of the patch."""

    first: Clause
    second: Clause

    def clauses(self) -> tuple[Clause, Clause]:
        return self.first, self.second


@dataclass(frozen=True, eq=False)
class Local:
    task: Task
    pairs: Pairs
    starts: Array  # the places of its starts in the whole task's
    inputs: Array

    @classmethod
    def of(cls, task: Task, pair: Pairs, goal: Goal) -> "Local | None":
        """None where the goal or the criterion is about more than a patch, or a patch would save little."""
        criterion, domain, layer = task.criterion, task.domain, task.network.layers[pair.source]
        is_global = (
            goal.needs_labels
            or criterion.whole_layer
            or criterion.condition.distance
            or criterion.decision.distance
        )
        if is_global or not domain.picture or len(domain.two_valued) or layer.size < SMALLEST_LAYER:
            return None
        patch = patch_around(task.network, pair.source, pair.target, pair.decisions[0])
        if patch is None or not np.isin(pair.conditions, patch.neurons[pair.source]).all():
            return None
        ranked = [
            ranked_starts(task, pair, aim, STARTS)[0] for aim in [goal, *[Brink(goal, False)] * task.may_move]
        ]
        if not len(rows := np.setdiff1d(ranked, -1)):
            return None
        at, pool, scaling = patch.inputs, task.starts, task.scaling
        scaling, x = (
            replace(scaling, scale=scaling.scale[at], offset=scaling.offset[at]),
            pool.x[rows[:, None], at],
        )
        omega = min(criterion.condition.omega * layer.size / len(patch.neurons[pair.source]), 1)
        fixed = domain.fixed[at] | ~patch.movable
        small = replace(
            task,
            criterion=_OnPatch(replace(criterion.condition, omega=omega), criterion.decision),
            network=patch.network,
            domain=Domain(domain.dtype, domain.low[at], domain.high[at], domain.resolution[at], fixed, None),
            scaling=scaling,
            head=Head("", 0),
            stats={name: task.stats[name].take(neurons) for name, neurons in patch.neurons.items()},
            starts=Starts(
                x, patch.network.run(scaling(x), patch.neurons), pool.index[rows], pool.truth[rows]
            ),
        )
        tables = map(np.searchsorted, patch.neurons.values(), (pair.conditions, pair.decisions))
        return cls(small, Pairs(pair.source, pair.target, *tables), rows, at)

    def in_whole(self, task: Task, found: Proposals) -> Iterator[tuple[Array, Array | None, Array, str]]:
        """Each proposal's start, its x1 if that has moved, its step, and its method."""
        for row, moved, x2, method, _ in found.rows:
            start, origin, steps = (
                self.starts[[row]],
                self.task.starts.x[row],
                np.zeros((2, task.starts.x.shape[1])),
            )
            steps[:, self.inputs] = np.diff(
                np.array([origin, origin if moved is None else moved, x2], float), axis=0
            )
            steps = task.domain.rounded(steps / task.domain.level)
            yield (
                start,
                None if moved is None else task.domain.moved(task.starts.x[start], steps[:1]),
                steps[1:],
                method,
            )
