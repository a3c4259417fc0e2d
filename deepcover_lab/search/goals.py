"""What a search prefers among witnesses. Where a goal cannot be met, any witness is taken."""

from typing import Any, NamedTuple

import numpy as np

from deepcover_lab.criteria.changes import Interval
from deepcover_lab.network.arrays import Array
from deepcover_lab.search.task import Pairs, Task

LAST_RESORT = 1e4  # added to the cost of a start that is unlikely to serve
GOALS: dict[str, "Goal"] = {}


class Targets(NamedTuple):
    """Where the values must lie at x2. Both searches work towards these, and know nothing else of a goal."""

    condition: Interval
    decision: Interval
    undone: Interval | None = None  # the decision's u, with the condition put back


class Goal:
    """A subclass registers itself under its name in lower case."""

    changes_label = False
    inactive_cost = 0.05  # of a start at which the condition's change of value would have no effect

    def __init_subclass__(cls) -> None:
        GOALS[cls.__name__.lower()] = cls()

    @property
    def takes_any(self) -> bool:
        return type(self) is Closest

    def targets(
        self, task: Task, pairs: Pairs, condition: Array, decision: Array, other_way: bool
    ) -> Targets:
        """From the features' u at the starts, (pairs, neurons)."""
        return Targets(
            task.criterion.condition.bounds(condition, task.stats[pairs.source].take(pairs.conditions)),
            task.criterion.decision.bounds(
                decision, task.stats[pairs.target].take(pairs.decisions), other_way
            ),
        )

    def start_costs(self, task: Task) -> Array | float:
        """What counts against each start, whatever the pair."""
        return 0.0

    def pushes(self, task: Task, pairs: Pairs) -> Array | None:
        """For each pair: starts are best where the two features must move the same way (1), or not (-1)."""
        return None

    def is_met(self, found: Any) -> Any:
        """By a Witness, or by each of a search's Verdicts."""
        return True


class Closest(Goal):
    """The paper's objective."""


class Decisive(Goal):
    inactive_cost = LAST_RESORT

    def targets(
        self, task: Task, pairs: Pairs, condition: Array, decision: Array, other_way: bool
    ) -> Targets:
        """With the condition put back, one neuron of the decision not getting there is enough."""
        plain = super().targets(task, pairs, condition, decision, other_way)
        low, high = plain.decision
        far, first, falls = np.full_like(low, np.inf), np.arange(low.shape[-1]) == 0, decision > high
        return plain._replace(
            undone=(np.where(first & falls, high, -far), np.where(first & ~falls, low, far))
        )

    def pushes(self, task: Task, pairs: Pairs) -> Array | None:
        if task.criterion.whole_layer:
            return None
        features, places = np.unique(pairs.decisions, axis=0, return_inverse=True)
        slopes = task.network.feature_slopes(pairs.target, features, pairs.source)
        return np.sign(slopes[places.reshape(-1, 1), pairs.conditions].sum(axis=1)).astype(np.int8)

    def is_met(self, found: Any) -> Any:
        return found.decisive


class Adversarial(Goal):
    changes_label = True

    def start_costs(self, task: Task) -> Array:
        lead = task.head.lead(task.starts.u[task.head.layer], task.starts.truth)[0]
        return 0.5 * np.square(lead / task.stats[task.head.layer].spread.mean())

    def is_met(self, found: Any) -> Any:
        return found.adversarial


CLOSEST = GOALS["closest"]
