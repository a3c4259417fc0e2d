"""Searches one pair by LP: from the most promising starts, at the smallest radius that works."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deepcover_lab.inputs.domain import LEVELS
from deepcover_lab.lp.arrays import MakeSolver, Rows
from deepcover_lab.network.arrays import Array, slices
from deepcover_lab.search.gradient.descent import within_reach
from deepcover_lab.search.incumbents import Incumbents
from deepcover_lab.search.local import Local
from deepcover_lab.search.lp.problem import PairLp
from deepcover_lab.search.ranking import ranked_starts
from deepcover_lab.search.schedule import Effort

SCREENED = 6  # starts compared at a time
HOPEFUL_SOLVES = 6  # after these, a start is first tried at the largest radius


@dataclass(frozen=True)
class LpOptions:
    make_solver: MakeSolver
    user_rows: Callable[[Array], Rows] | None = None  # on the new input, given the start
    keep: bool = False  # hand the solved LP on with the witness


class Attempt(NamedTuple):
    start: int
    local: Local
    problem: PairLp


@dataclass
class LpSearch:
    """Finds a witness for one pair or, if gradient search has found one, an LP's that is as near or nearer."""

    incumbents: Incumbents
    pair: int
    options: LpOptions
    effort: Effort
    cancelled: Callable[[], bool]
    solves: int = 0

    def run(self) -> None:
        task = self.incumbents.task
        for group in self._groups_of_starts():
            attempts = (problem for start, way in group for problem in self._problem(start, way))
            in_order = attempts if task.random_seed is not None else _promising_first(attempts, self._step)
            for attempt in in_order:
                self.incumbents.note_attempts(self.pair)
                self._try_radii(attempt)
                if self._is_spent() or self._limit() <= 0:
                    return
            if self._limit() < np.inf and self.incumbents.source(self.pair)[1] == "lp":
                return

    def _problem(self, start: int, other_way: bool) -> Iterator[Attempt]:
        """None, where the goal cannot be met from this start."""
        [local] = self.incumbents.local(np.array([self.pair]), np.array([start]))
        targets = self.incumbents.aim.targets(local.task, local.engine, local.pairs, local.starts, other_way)
        if targets.is_possible[0]:
            problem = PairLp(local.task, local.pairs, local.starts[0], targets, self.options.user_rows)
            yield Attempt(start, local, problem)

    @property
    def _step(self) -> float:
        """Between one radius and the next."""
        task = self.incumbents.task
        return 0.0 if task.domain.is_continuous else float(task.radii[0])

    def _is_spent(self) -> bool:
        return self.solves >= self.effort.solves or self.cancelled()

    def _limit(self) -> float:
        """The largest radius at which an LP's witness would still be a gain."""
        if self.incumbents.is_open[self.pair]:
            return np.inf
        levels = LEVELS * self.incumbents.distance[self.pair]
        if self.incumbents.source(self.pair)[1] != "lp":
            return levels * 1.001
        return 0 if self.incumbents.task.random_seed is not None else levels - max(self._step, levels / 1000)

    def _groups_of_starts(self) -> Iterator[list[tuple[int, bool]]]:
        """A change of value can go two ways. The harder way is tried from the first few starts, at the end."""
        task, pairs = self.incumbents.task, self.incumbents.pairs[self.pair : self.pair + 1]
        known = [self.incumbents.source(self.pair)[0]] if self._limit() < np.inf else []
        if known and self._step:
            yield [(known.pop(), False)]
        ways = [(False, self.effort.starts)] + [(True, SCREENED)] * (not task.criterion.decision.flips_sign)
        for other_way, most in ways:
            ranked = ranked_starts(task, pairs, self.incumbents.aim, most, other_way)[0].tolist()
            starts = np.array([start for start in dict.fromkeys(known + ranked) if start >= 0], int)
            for number, some in enumerate(np.split(starts, [SCREENED])):
                if len(some) and (number or (len(starts) > SCREENED and not known)):
                    [local] = self.incumbents.local(np.full(len(some), self.pair), some)
                    some = some[within_reach(local.task, local.pairs, local.starts, other_way)]
                for rows in slices(len(some), SCREENED):
                    yield [(start, other_way) for start in some[rows].tolist()]

    def _try_radii(self, attempt: Attempt) -> None:
        """With no witness yet, first the smallest radius that might do. Then the largest, and then by halves."""
        limit = self._limit()
        top = min(self.incumbents.task.radii[-1], limit + 1e-9)
        radii = np.arange(self._step, top, self._step) if self._step else np.zeros(0)
        radii = radii if self._step and limit < np.inf else np.append(radii[radii < top - 1e-6], top)
        radii = radii[radii >= attempt.problem.estimate - 1e-9]
        failed, worked = -1, len(radii)
        while worked - failed > 1 and not self._is_spent():
            hopeful = failed < 0 and limit == np.inf and self.solves < HOPEFUL_SOLVES
            probe = (failed + worked) // 2 if worked < len(radii) else 0 if hopeful else worked - 1
            if self._finds(attempt, radii[probe]):
                worked = probe
            else:
                failed = probe

    def _finds(self, attempt: Attempt, radius: float) -> bool:
        self.solves += 1
        if (solved := attempt.problem.solve(radius, self.options.make_solver, self.effort.rows)) is None:
            return False
        lp, step = solved
        steps = attempt.local.in_whole(self.incumbents.task, np.zeros(1, int), step[None])
        kept = lp if self.options.keep and not self.incumbents.patches else None
        return self.incumbents.offer(np.array([self.pair]), np.array([attempt.start]), steps, "lp", kept)[0]


def _promising_first(attempts: Iterator[Attempt], smallest: float) -> Iterator[Attempt]:
    """By estimated radius. One that promises the smallest does not wait for the rest to be built."""
    waiting = []
    for attempt in attempts:
        if attempt.problem.estimate <= smallest:
            yield attempt
        else:
            waiting.append(attempt)
    yield from sorted(waiting, key=lambda attempt: attempt.problem.estimate)
