"""Where the values must lie. Both searches work towards these, and know nothing else of a goal."""

from typing import Any, NamedTuple

import numpy as np

from deepcover_lab.criteria.changes import Interval
from deepcover_lab.network.arrays import Array
from deepcover_lab.search.task import Pairs, Task


class Targets(NamedTuple):
    """A row for each attempt. Each end of an interval is (attempts, the feature's neurons)."""

    condition: Interval
    decision: Interval
    undone: Interval | None = None  # the decision's u, with the condition put back
    lead: tuple[float, float] | None = None  # of the start's label over its best rival
    holds_the_rest: bool = True  # as the criterion asks of the two layers
    silent: Array | None = None  # (attempts, any): other neurons of the source that must be off, or -1

    @classmethod
    def of(cls, task: Task, pairs: Pairs, starts: Array, other_way: bool) -> Targets:
        """What the criterion alone asks."""
        condition, decision = at_starts(task, pairs, starts)
        return cls(
            task.criterion.condition.bounds(condition, task.stats[pairs.source].take(pairs.conditions)),
            task.criterion.decision.bounds(
                decision, task.stats[pairs.target].take(pairs.decisions), other_way
            ),
        )

    @property
    def is_possible(self) -> Array:
        return np.all([np.all(low <= high, axis=1) for low, high in (self.condition, self.decision)], axis=0)

    def take(self, rows: Array) -> Targets:
        intervals = {name: getattr(self, name) for name in ("condition", "decision", "undone")}
        taken: Any = {name: (ends[0][rows], ends[1][rows]) for name, ends in intervals.items() if ends}
        return self._replace(**taken, silent=None if self.silent is None else self.silent[rows])


def at_starts(task: Task, pairs: Pairs, starts: Array) -> tuple[Array, Array]:
    """The condition's u and the decision's."""
    u, rows = task.starts.u, starts[:, None]
    return u[pairs.source][rows, pairs.conditions], u[pairs.target][rows, pairs.decisions]


def link_weights(task: Task, pairs: Pairs) -> Array:
    """(pairs, the condition's neurons): the slope of the decision's u in each one's v."""
    features, places = np.unique(pairs.decisions, axis=0, return_inverse=True)
    slopes = task.network.feature_slopes(pairs.target, features, pairs.source)
    return slopes[places.reshape(-1, 1), pairs.conditions]
