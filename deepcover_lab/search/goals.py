"""What a search prefers among witnesses. Where a goal cannot be met, any witness is taken."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Engine
from deepcover_lab.search.causes import far_enough, further_costs, short_of
from deepcover_lab.search.targets import Targets, at_starts
from deepcover_lab.search.task import Pairs, Task

GOALS: dict[str, Goal] = {}


class Goal:
    """A subclass registers itself under its name in lower case."""

    needs_labels = False
    needs_causes = False

    def __init_subclass__(cls, listed: bool = True) -> None:
        if listed:
            GOALS[cls.__name__.lower()] = cls()

    @property
    def takes_any(self) -> bool:
        return type(self) is Closest

    def targets(self, task: Task, engine: Engine, pairs: Pairs, starts: Array, other_way: bool) -> Targets:
        """What it asks of the values, for `pairs[i]` from `starts[i]`."""
        return Targets.of(task, pairs, starts, other_way)

    def start_costs(self, task: Task) -> Array | float:
        """What counts against each start, whatever the pair."""
        return 0.0

    def pair_costs(self, task: Task, pairs: Pairs, other_way: bool) -> Iterable[Array | None]:
        """For each pair, what else counts against each start."""
        return itertools.repeat(None)

    def is_met(self, found: Any) -> Any:
        """By a Witness, or by each of a search's Verdicts."""
        return True


class Decisive(Goal):
    """The condition alone makes the change, and without it there is none."""

    needs_causes = True

    def targets(self, task: Task, engine: Engine, pairs: Pairs, starts: Array, other_way: bool) -> Targets:
        plain = Targets.of(task, pairs, starts, other_way)
        if task.criterion.whole_layer and task.link(task.network, pairs):
            return plain
        undone = short_of(at_starts(task, pairs, starts)[1], plain.decision)
        if task.criterion.whole_layer:
            return plain._replace(undone=undone)
        return plain._replace(condition=far_enough(task, engine, pairs, starts, plain), undone=undone)

    def pair_costs(self, task: Task, pairs: Pairs, other_way: bool) -> Iterable[Array | None]:
        return itertools.repeat(None) if task.criterion.whole_layer else further_costs(task, pairs, other_way)

    def is_met(self, found: Any) -> Any:
        return found.decisive


class Closest(Goal):
    """The paper's objective."""


class Adversarial(Goal):
    """The label changes."""

    needs_labels = True

    def targets(self, task: Task, engine: Engine, pairs: Pairs, starts: Array, other_way: bool) -> Targets:
        return Targets.of(task, pairs, starts, other_way)._replace(lead=(-np.inf, 0))

    def start_costs(self, task: Task) -> Array:
        return 0.5 * _squared_leads(task)

    def is_met(self, found: Any) -> Any:
        return found.adversarial


class Sensitive(Goal):
    """The label stays, but only just. The nearer the edge, the smaller the fault that shows."""

    needs_labels = True

    def targets(self, task: Task, engine: Engine, pairs: Pairs, starts: Array, other_way: bool) -> Targets:
        lead = 1.1 * task.rounding_margin, 2 * task.rounding_margin
        return Targets.of(task, pairs, starts, other_way)._replace(lead=lead)

    def start_costs(self, task: Task) -> Array:
        return 0.05 * _squared_leads(task)  # lightly, since many different starts catch more faults

    def is_met(self, found: Any) -> Any:
        return found.sensitive


def _squared_leads(task: Task) -> Array:
    lead = task.head.lead(task.starts.u[task.head.layer], task.starts.truth)[0]
    return np.square(lead / task.stats[task.head.layer].spread.mean())


CLOSEST = GOALS["closest"]
