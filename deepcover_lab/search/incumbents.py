"""The best proposal so far for each pair of a search."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Engine
from deepcover_lab.search.goals import Goal
from deepcover_lab.search.judge import Judge
from deepcover_lab.search.task import Pairs, Task

SCREENING_CAUTION = 1.5  # stricter than the replay, so that the replay seldom disagrees


@dataclass(frozen=True, eq=False)
class Proposals:
    """Inputs that a search believes in. Pair i is claimed by row `chosen[i]`, or by none if that is -1."""

    chosen: Array
    starts: Array
    x2: Array
    methods: list[str]
    lps: list[Any]
    tried: Array  # for each pair, how many searches were started


class Incumbents:
    """`has_labels` says whether the engine can run as far as the output."""

    def __init__(self, task: Task, pairs: Pairs, goal: Goal, engine: Engine, has_labels: bool) -> None:
        self.task, self.pairs, self.engine, self._goal, self._has_labels = (
            task,
            pairs,
            engine,
            goal,
            has_labels,
        )
        self.condition = np.unique(pairs.conditions, axis=0, return_inverse=True)[1].ravel()
        self.distance, self._met = np.full(len(pairs), np.inf), np.zeros(len(pairs), bool)
        self._chosen, self._tried = np.full(len(pairs), -1), np.zeros(len(pairs), int)
        self._judge = Judge(task.criterion, task.network.layers, task.stats, task.head, SCREENING_CAUTION)
        self._batches: list[tuple[Array, Array, str, Any]] = []
        self._offered = 0
        self.aim_at(goal)

    def aim_at(self, goal: Goal) -> None:
        """What the searches work towards from now on. Proposals are still ranked by the first goal."""
        self.aim, self._missed_by = goal, np.full(len(self.pairs), np.inf)

    @property
    def is_open(self) -> Array:
        return self._chosen < 0 if self.aim.takes_any else ~self._met

    def missed_by(self, spreads: float) -> Array:
        """The pairs that some descent has come this near to."""
        return self._missed_by <= spreads

    def note_attempts(self, pairs: Array | int, missed_by: Array | float = np.inf) -> None:
        np.add.at(self._tried, pairs, 1)
        np.minimum.at(self._missed_by, pairs, missed_by)

    def source(self, pair: int) -> tuple[int, str]:
        """The start and the method of the pair's best proposal."""
        row = self._chosen[pair]
        for starts, _, method, _ in self._batches:
            if row < len(starts):
                return int(starts[row]), method
            row -= len(starts)
        raise LookupError(pair)

    def offer(self, aimed_at: Array, starts: Array, steps: Array, method: str, lp: Any = None) -> Array:
        """Credit each step to its own pair and to any open one with the same condition.

        Returns which steps cover their own pair.
        """
        task, pairs = self.task, self.pairs[aimed_at]
        x1 = task.starts.x[starts]
        x2 = task.domain.moved(x1, steps)
        siblings = (self.condition[aimed_at, None] == self.condition) & ~self._met
        siblings[np.arange(len(aimed_at)), aimed_at] = True
        proposal, pair = np.nonzero(siblings)

        layers = [pairs.source, pairs.target, *[task.head.layer] * self._has_labels]
        given = task.scaling(x2)
        u1 = {name: task.starts.u[name][starts] for name in layers}
        u2 = self.engine.run(given, dict.fromkeys(layers))

        def rerun(edits: Any) -> Array:
            return self.engine.run(given, [pairs.target], edits)[pairs.target]

        truth = task.starts.truth[starts]
        found = self._judge.verdicts(pairs, u1, u2, rerun, proposal, self.pairs.decisions[pair], truth)
        covered, met = found.covered, found.covered & self._goal.is_met(found)
        distance = task.domain.distance(x1, x2)[proposal]
        self._record(pair[covered], proposal[covered], met[covered], distance[covered])
        self._batches.append((starts, x2, method, lp))
        self._offered += len(starts)
        return covered[pair == aimed_at[proposal]]

    def proposals(self) -> Proposals:
        """Only the inputs that some pair still relies on."""
        used, chosen = np.unique(np.append(self._chosen, -1), return_inverse=True)
        empty = (np.zeros(0, int), self.task.starts.x[:0], "", None)
        starts, x2, methods, lps = zip(empty, *self._batches)
        batch = np.repeat(np.arange(len(starts)), list(map(len, starts)))[used[1:]].tolist()
        return Proposals(
            chosen=chosen[:-1] - 1,
            starts=np.concatenate(starts)[used[1:]],
            x2=np.concatenate(x2)[used[1:]],
            methods=[methods[i] for i in batch],
            lps=[lps[i] for i in batch],
            tried=self._tried,
        )

    def _record(self, pair: Array, proposal: Array, met: Array, distance: Array) -> None:
        order = np.lexsort((distance, ~met, pair))
        best = order[np.unique(pair[order], return_index=True)[1]]
        pair, proposal, met, distance = pair[best], proposal[best], met[best], distance[best]
        better = (met > self._met[pair]) | ((met == self._met[pair]) & (distance <= self.distance[pair]))
        self._chosen[pair[better]] = self._offered + proposal[better]
        self._met[pair[better]], self.distance[pair[better]] = met[better], distance[better]
