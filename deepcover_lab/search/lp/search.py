"""Searches one pair by LP: from the most promising starts, at the smallest radius that works."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from deepcover_lab.inputs.domain import LEVELS
from deepcover_lab.lp.arrays import MakeSolver, Rows
from deepcover_lab.network.arrays import Array
from deepcover_lab.search.gradient.descent import within_reach
from deepcover_lab.search.incumbents import Incumbents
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

    def _problem(self, start: int, other_way: bool) -> Iterator[PairLp]:
        """None, where the goal cannot be met from this start."""
        task, pairs = self.incumbents.task, self.incumbents.pairs[self.pair : self.pair + 1]
        targets = self.incumbents.aim.targets(
            task, self.incumbents.engine, pairs, np.array([start]), other_way
        )
        if targets.is_possible[0]:
            yield PairLp(task, pairs, start, targets, self.options.user_rows)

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
            yield [(start, other_way) for start in starts[:SCREENED].tolist()]
            if len(later := starts[SCREENED:]):  # for a stuck neuron, one batch rules out all of them
                later = later[within_reach(task, pairs[np.zeros(len(later), int)], later, other_way)]
            for first in range(0, len(later), SCREENED):
                yield [(start, other_way) for start in later[first : first + SCREENED].tolist()]

    def _try_radii(self, attempt: PairLp) -> None:
        """With no witness yet, first the smallest radius that might do. Then the largest, and then by halves."""
        limit = self._limit()
        top = min(self.incumbents.task.radii[-1], limit + 1e-9)
        radii = np.arange(self._step, top, self._step) if self._step else np.zeros(0)
        radii = radii if self._step and limit < np.inf else np.append(radii[radii < top - 1e-6], top)
        radii = radii[radii >= attempt.estimate - 1e-9]
        failed, worked = -1, len(radii)
        while worked - failed > 1 and not self._is_spent():
            hopeful = failed < 0 and limit == np.inf and self.solves < HOPEFUL_SOLVES
            probe = (failed + worked) // 2 if worked < len(radii) else 0 if hopeful else worked - 1
            if self._finds(attempt, radii[probe]):
                worked = probe
            else:
                failed = probe

    def _finds(self, attempt: PairLp, radius: float) -> bool:
        self.solves += 1
        if (solved := attempt.solve(radius, self.options.make_solver, self.effort.rows)) is None:
            return False
        lp, step = solved
        offer = np.array([self.pair]), np.array([attempt.start]), step[None]
        return self.incumbents.offer(*offer, "lp", lp if self.options.keep else None)[0]


def _promising_first(attempts: Iterator[PairLp], smallest: float) -> Iterator[PairLp]:
    """By estimated radius. One that promises the smallest does not wait for the rest to be built."""
    waiting = []
    for attempt in attempts:
        if attempt.estimate <= smallest:
            yield attempt
        else:
            waiting.append(attempt)
    yield from sorted(waiting, key=lambda attempt: attempt.estimate)
