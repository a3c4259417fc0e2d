"""The best proposal so far for each pair of a search."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Engine, Network
from deepcover_lab.network.patch import Patch
from deepcover_lab.search.goals import Goal
from deepcover_lab.search.judge import Judge
from deepcover_lab.search.local import Local, on_patches
from deepcover_lab.search.task import Pairs, Task

SCREENING_CAUTION = 1.5  # stricter than the confirmation, so that it seldom disagrees


class Proposal(NamedTuple):
    start: int  # in the subject's pool of starts
    x1: Array | None  # if it has moved from there
    x2: Array
    method: str
    lp: Any


@dataclass(frozen=True, eq=False)
class Proposals:
    """Inputs that a search believes in. Pair i is claimed by `rows[chosen[i]]`, or by none if that is -1."""

    chosen: Array
    rows: list[Proposal]
    tried: Array  # for each pair, how many searches were started
    was_stopped: bool


class Incumbents:
    """`has_labels` says whether the engine can run as far as the output."""

    def __init__(self, task: Task, pairs: Pairs, goal: Goal, engine: Engine, has_labels: bool) -> None:
        self.pairs, self.engine, self._goal = pairs, engine, goal
        self.layers = dict.fromkeys([pairs.source, pairs.target, *[task.head.layer] * has_labels])
        self.condition = np.unique(pairs.conditions, axis=0, return_inverse=True)[1].ravel()
        self.distance, self._met = np.full(len(pairs), np.inf), np.zeros(len(pairs), bool)
        self._chosen, self._tried = np.full(len(pairs), -1), np.zeros(len(pairs), int)
        self._judge = Judge(
            task.criterion, task.network, task.stats, task.head, task.rounding_margin, SCREENING_CAUTION
        )
        self._offers: list[tuple[Task, int, Array, str, Any]] = []
        self.patches: list[Patch] | None = None  # if set, the searches work on these
        self.was_refused = np.zeros(len(pairs), bool)  # has the judge turned down a proposal for it?
        self.aim_at(goal, task)

    def aim_at(self, goal: Goal, task: Task, among: Array | bool = True) -> None:
        """What the searches work on from now. Proposals are still ranked by the first goal."""
        self.aim, self.task, self._among, self._missed_by = (
            goal,
            task,
            among,
            np.full(len(self.pairs), np.inf),
        )

    @property
    def is_open(self) -> Array:
        return self._among & (self._chosen < 0 if self.aim.takes_any else ~self._met)

    @property
    def network(self) -> Network:
        """What the searches work on, or the largest such."""
        networks = [patch.network for patch in self.patches] if self.patches else [self.task.network]
        return max(dict.fromkeys(networks), key=lambda network: network.neurons)

    def local(self, pairs: Array, starts: Array) -> Iterator[Local]:
        if self.patches:
            return on_patches(self.task, [self.patches[pair] for pair in pairs], self.pairs[pairs], starts)
        return iter([Local(np.arange(len(pairs)), self.task, self.engine, self.pairs[pairs], starts)])

    def missed_by(self, spreads: float) -> Array:
        """The pairs that some descent has come this near to."""
        return self._missed_by <= spreads

    def note_attempts(self, pairs: Array | int, missed_by: Array | float = np.inf) -> None:
        np.add.at(self._tried, pairs, 1)
        np.minimum.at(self._missed_by, pairs, missed_by)

    def source(self, pair: int) -> tuple[int, str]:
        """The start and the method of the pair's best proposal."""
        _, start, _, method, _ = self._offers[self._chosen[pair]]
        return start, method

    def offer(self, aimed_at: Array, starts: Array, steps: Array, method: str, lp: Any = None) -> Array:
        """Credit each step to its own pair and to any open one with the same condition.

        Returns which steps cover their own pair.
        """
        task, pairs = self.task, self.pairs[aimed_at]
        x = (x1 := task.starts.x[starts]), task.domain.moved(x1, steps)
        siblings = (self.condition[aimed_at, None] == self.condition) & ~self._met
        siblings[np.arange(len(aimed_at)), aimed_at] = True
        proposal, pair = np.nonzero(siblings)
        u = (
            {name: task.starts.u[name][starts] for name in self.layers},
            self.engine.run(task.scaling(x[1]), self.layers),
        )

        def swap(side: int, rows: Array) -> Array:
            here, there = (u[at][pairs.source][rows] for at in (side, 1 - side))
            return task.edited(self.engine, pairs[rows], x[side][rows], here, there)

        found = self._judge.verdicts(pairs, *u, swap, proposal, self.pairs.decisions[pair])
        covered = found.covered & task.domain.contains(x[1])[proposal]
        if task.origins is not None:  # x1 must keep its label
            covered &= (found.labels[:, 0] == task.starts.truth[starts][proposal]) | (found.labels[:, 0] < 0)
        self.was_refused[aimed_at[~covered[pair == aimed_at[proposal]]]] = True
        met = covered & self._goal.is_met(found)
        # x1 moves only as a last resort.
        taken = (
            covered
            if task.origins is None
            else covered & (met | (self.aim.takes_any & (self._chosen[pair] < 0)))
        )
        self._record(pair[taken], proposal[taken], met[taken], task.domain.distance(*x)[proposal[taken]])
        self._offers += [(task, start, x2, method, lp) for start, x2 in zip(starts.tolist(), x[1])]
        return taken[pair == aimed_at[proposal]]

    def proposals(self, was_stopped: bool) -> Proposals:
        """Only the inputs that some pair still relies on."""
        used, chosen = np.unique(np.append(self._chosen, -1), return_inverse=True)
        rows = [
            Proposal(start, None, *rest)
            if task.origins is None
            else Proposal(task.origins.rows[start], task.starts.x[start], *rest)
            for task, start, *rest in (self._offers[number] for number in used[1:].tolist())
        ]
        return Proposals(chosen[:-1] - 1, rows, self._tried, was_stopped)

    def _record(self, pair: Array, proposal: Array, met: Array, distance: Array) -> None:
        order = np.lexsort((distance, ~met, pair))
        best = order[np.unique(pair[order], return_index=True)[1]]
        pair, proposal, met, distance = pair[best], proposal[best], met[best], distance[best]
        better = (met > self._met[pair]) | ((met == self._met[pair]) & (distance <= self.distance[pair]))
        self._chosen[pair[better]] = len(self._offers) + proposal[better]
        self._met[pair[better]], self.distance[pair[better]] = met[better], distance[better]
