"""The best proposal so far for each pair of a search."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from deepcover_lab.criteria.changes import Array
from deepcover_lab.search.judge import Judge
from deepcover_lab.search.task import Engine, Pairs, Task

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


@dataclass(eq=False)
class Ledger:
    task: Task
    pairs: Pairs
    goal: str
    engine: Engine
    has_labels: bool  # can the engine run as far as the output?
    _batches: list[tuple[Array, Array, str, Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        count = len(self.pairs)
        self.chosen, self.tried = np.full(count, -1), np.zeros(count, int)
        self.distance, self.goal_met = np.full(count, np.inf), np.zeros(count, bool)
        self.missed_by = np.full(count, np.inf)  # in spreads, by the best descent for the present goal
        self.condition = np.unique(self.pairs.conditions, axis=0, return_inverse=True)[1].ravel()
        self._judge = Judge(self.task.criterion, self.task.network.layers, self.task.seen, SCREENING_CAUTION)
        self._offered = 0

    def is_open(self, goal: str) -> Array:
        """The pairs that a search with this goal should still work on."""
        return self.chosen < 0 if goal == "closest" else ~self.goal_met

    def source(self, pair: int) -> tuple[int, str]:
        """The start and the method of the pair's best proposal."""
        row = self.chosen[pair]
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
        siblings = (self.condition[aimed_at, None] == self.condition) & ~self.goal_met
        siblings[np.arange(len(aimed_at)), aimed_at] = True
        proposal, pair = np.nonzero(siblings)

        layers = [pairs.source, pairs.target, *[task.head.layer] * self.has_labels]
        given = task.scaling(x2)
        u1 = {name: task.starts.u[name][starts] for name in layers}
        u2 = self.engine.run(given, dict.fromkeys(layers))

        def rerun(edits: Any) -> Array:
            return self.engine.run(given, [pairs.target], edits)[pairs.target]

        covered, met = self._judge.verdicts(pairs, u1, u2, rerun, proposal, self.pairs.decisions[pair])
        if self.has_labels:
            (before, sure_before), (after, sure_after) = (
                self._judge.labels(task.head, u[layers[2]]) for u in (u1, u2)
            )
            covered &= (sure_before & sure_after)[proposal]
            if self.goal == "adversarial":
                met = ((before != after) & (before == task.starts.truth[starts]))[proposal]
        if self.goal == "closest":
            met = covered
        distance = task.domain.distance(x1, x2)[proposal]
        self._record(pair[covered], proposal[covered], met[covered], distance[covered])
        self._batches.append((starts, x2, method, lp))
        self._offered += len(starts)
        return covered[pair == aimed_at[proposal]]

    def proposals(self) -> Proposals:
        """Only the inputs that some pair still relies on."""
        used, chosen = np.unique(np.append(self.chosen, -1), return_inverse=True)
        empty = (np.zeros(0, int), self.task.starts.x[:0], "", None)
        starts, x2, methods, lps = zip(empty, *self._batches)
        batch = np.repeat(np.arange(len(starts)), list(map(len, starts)))[used[1:]].tolist()
        return Proposals(
            chosen=chosen[:-1] - 1,
            starts=np.concatenate(starts)[used[1:]],
            x2=np.concatenate(x2)[used[1:]],
            methods=[methods[i] for i in batch],
            lps=[lps[i] for i in batch],
            tried=self.tried,
        )

    def _record(self, pair: Array, proposal: Array, met: Array, distance: Array) -> None:
        order = np.lexsort((distance, ~met, pair))
        best = order[np.unique(pair[order], return_index=True)[1]]
        pair, proposal, met, distance = pair[best], proposal[best], met[best], distance[best]
        better = (met > self.goal_met[pair]) | (
            (met == self.goal_met[pair]) & (distance <= self.distance[pair])
        )
        self.chosen[pair[better]] = self._offered + proposal[better]
        self.goal_met[pair[better]], self.distance[pair[better]] = met[better], distance[better]
