"""Searches one pair by LP: from the most promising starts, at the smallest radius that works."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from deepcover_lab.criteria.changes import Array
from deepcover_lab.lp.arrays import MakeSolver, Rows
from deepcover_lab.lp.reduced import SmallestDistance, SolvedLp, WidestMargin, solve
from deepcover_lab.lp.region import Bounds, Region, View
from deepcover_lab.lp.rounding import repaired
from deepcover_lab.search.descent import short_of
from deepcover_lab.search.ledger import Ledger
from deepcover_lab.search.ranking import ranked_starts
from deepcover_lab.search.task import Pairs, Task
from deepcover_lab.subject.domain import LEVELS

MARGIN = 2.5  # times the noise
EASE = 0.01  # of a neuron's spread
SCREENED = 6  # starts compared at a time
MAX_CUTS = 12


class Effort(NamedTuple):
    """The most that one pair gets."""

    starts: int
    solves: int
    rows: int  # in one LP


@dataclass(frozen=True)
class LpOptions:
    make_solver: MakeSolver
    user_rows: Callable[[Array], Rows] | None = None  # on the new input, given the start
    keep: bool = False  # hand the solved LP on with the witness


@dataclass
class LpSearch:
    """Finds a witness for one pair or, if gradient search has found one, an LP's that is as near or nearer."""

    ledger: Ledger
    pair: int
    goal: str
    options: LpOptions
    effort: Effort
    cancelled: Callable[[], bool]
    solves: int = 0

    def run(self) -> None:
        task = self.ledger.task
        for group in self._groups_of_starts():
            pairs, rows = self.ledger.pairs[self.pair : self.pair + 1], self.options.user_rows
            attempts = (Attempt(task, pairs, start, self.goal, way, rows) for start, way in group)
            for attempt in (
                attempts if task.random_seed is not None else _promising_first(attempts, self._step)
            ):
                self.ledger.tried[self.pair] += 1
                self._try_radii(attempt)
                if self._is_spent() or self._limit() <= 0:
                    return
            if self._limit() < np.inf and self.ledger.source(self.pair)[1] == "lp":
                return

    @property
    def _step(self) -> float:
        """Between one radius and the next."""
        task = self.ledger.task
        return 0.0 if task.domain.is_continuous else float(task.radii[0])

    def _is_spent(self) -> bool:
        return self.solves >= self.effort.solves or self.cancelled()

    def _limit(self) -> float:
        """The largest radius at which an LP's witness would still be a gain."""
        if self.ledger.is_open(self.goal)[self.pair]:
            return np.inf
        levels = LEVELS * self.ledger.distance[self.pair]
        if self.ledger.source(self.pair)[1] != "lp":
            return levels * 1.001
        return 0 if self.ledger.task.random_seed is not None else levels - max(self._step, levels / 1000)

    def _groups_of_starts(self) -> Iterator[list[tuple[int, bool]]]:
        """A change of value can go two ways. The harder way is tried from the first few starts, at the end."""
        task, pairs = self.ledger.task, self.ledger.pairs[self.pair : self.pair + 1]
        known = [self.ledger.source(self.pair)[0]] if self._limit() < np.inf else []
        if known and self._step:
            yield [(known.pop(), False)]
        ways = [(False, self.effort.starts)] + [(True, SCREENED)] * (not task.criterion.decision.flips_sign)
        for other_way, most in ways:
            ranked = ranked_starts(task, pairs, self.goal, most, other_way)[0].tolist()
            starts = [start for start in dict.fromkeys(known + ranked) if start >= 0]
            for first in range(0, len(starts), SCREENED):
                yield [(start, other_way) for start in starts[first : first + SCREENED]]

    def _try_radii(self, attempt: "Attempt") -> None:
        """With no witness yet, first the smallest radius that might do. Then the largest, and then by halves."""
        limit = self._limit()
        top = min(self.ledger.task.radii[-1], limit + 1e-9)
        radii = np.arange(self._step, top, self._step) if self._step else np.zeros(0)
        radii = radii if self._step and limit < np.inf else np.append(radii[radii < top - 1e-6], top)
        radii = radii[radii >= attempt.estimate - 1e-9]
        failed, worked = -1, len(radii)
        while worked - failed > 1 and not self._is_spent():
            probe = (
                (failed + worked) // 2
                if worked < len(radii)
                else 0
                if failed < 0 and limit == np.inf
                else worked - 1
            )
            self.solves += 1
            lp, step = attempt.solve(radii[probe], self.options.make_solver, self.effort.rows)
            offer = np.array([self.pair]), np.array([attempt.start])
            if (
                step is not None
                and self.ledger.offer(*offer, step[None], "lp", lp if self.options.keep else None)[0]
            ):
                worked = probe
            else:
                failed = probe


def _promising_first(attempts: Iterator["Attempt"], smallest: float) -> Iterator["Attempt"]:
    """By estimated radius. One that promises the smallest does not wait for the rest to be built."""
    waiting = []
    for attempt in attempts:
        if attempt.estimate <= smallest:
            yield attempt
        else:
            waiting.append(attempt)
    yield from sorted(waiting, key=lambda attempt: attempt.estimate)


class Attempt:
    """One start's region, with the rows that the goal and the user add."""

    def __init__(
        self, task: Task, pairs: Pairs, start: int, goal: str, other_way: bool = False, user_rows: Any = None
    ) -> None:
        self.task, self.pairs, self.start, self.goal = task, pairs, start, goal
        x1 = task.starts.x[start]
        self.origin = x1 * task.scaling.scale + task.scaling.offset
        self.down, self.up = (room[0].astype(float) for room in task.domain.room(x1[None]))
        self.region = Region(task.network, self.origin, task.gain, self._views(other_way))
        self._cuts = 0
        if user_rows is not None:
            rows = user_rows(x1)
            self.region.require(
                Rows(rows.names, rows.matrix * task.domain.level, rows.bound - rows.matrix @ x1)
            )
        if goal == "adversarial":
            self._cut(np.zeros_like(self.origin))
        self._screen()

    def solve(
        self, radius: float, make_solver: MakeSolver, max_rows: int
    ) -> tuple[SolvedLp | None, Array | None]:
        """The LP within this radius, and its step on the data's grid."""
        domain = self.task.domain
        reach = domain.reach(radius) * self.useful
        low, high = np.maximum(self.down, -reach), np.minimum(self.up, reach)
        form = SmallestDistance(low, high, self.at_least) if domain.is_continuous else WidestMargin(low, high)
        self._cuts = 0
        lp = solve(self.region, form, make_solver, self._cut, max_rows)
        if lp is None or domain.is_continuous:
            return lp, lp and np.clip(lp.step, low, high)
        move = np.where(domain.tick > 0, domain.tick, radius / 32)
        return lp, repaired(self.region, domain.rounded(np.clip(lp.step, low, high)), low, high, move)

    def _views(self, other_way: bool) -> list[View]:
        task, network, criterion = self.task, self.task.network, self.task.criterion
        source, target = self.pairs.source, self.pairs.target
        conditions, decisions = self.pairs.conditions[0], self.pairs.decisions[0]
        seed = network.forward(self.origin[None], [source, target])
        self.before = seed.u(source)
        u1, decision_u1 = self.before[0], seed.u(target)[0, decisions]

        wanted = criterion.condition.bounds(u1[conditions], task.seen[source].take(conditions))
        on_source = self._bounds(source, conditions, wanted, criterion.condition.rest_bounds(u1))
        decided = criterion.decision.bounds(decision_u1, task.seen[target].take(decisions), other_way)
        bounds = {source: on_source, target: self._bounds(target, decisions, decided)}

        # The pattern is the seed's, but with the condition just where it must go.
        arrived, margin = self.before.copy(), on_source.margin[conditions]
        arrived[0, conditions] = np.clip(u1[conditions], wanted[0] + margin, wanted[1] - margin)
        moved = network.forward(self.origin[None], bounds, self.pairs.restoring(arrived))
        moved.tensors[network.layers[source].u] = arrived
        numbers = network.before(bounds)
        views = [View({number: moved.piece(number) for number in numbers}, bounds)]
        if self.goal == "decisive" and not criterion.whole_layer:
            undone = {target: self._bounds(target, decisions, short_of(decision_u1, decided))}
            pattern = {number: seed.piece(number) for number in numbers}
            views.append(View(pattern, undone, self.pairs.restoring(self.before), " without the condition"))
        return views

    def _bounds(self, layer: str, neurons: Array, wanted: Any, rest: Any = None) -> Bounds:
        seen = self.task.seen[layer]
        free = Bounds.none(len(seen.noise))
        low, high = (free.low, free.high) if rest is None else rest
        low[neurons], high[neurons] = wanted
        free.targets[neurons] = True
        return Bounds(
            low, high, MARGIN * seen.noise.astype(float), EASE * seen.spread.astype(float), free.targets
        )

    def _screen(self) -> None:
        """Without an LP: the radius that the hardest row needs alone, and the inputs worth moving."""
        rows = np.concatenate([self.region.targets, self.region.extra_rows])
        slopes, need = self.region.slopes(rows), self.region.need[rows]
        self.useful = slopes.any(axis=0) | (self.task.network.layers[self.pairs.source].size <= 512)
        if self.goal == "decisive":  # the decision's row and its undone twin, together
            twins = [self.pairs.target in name for name in self.region.names(rows)]
            slopes, need = np.vstack([slopes, slopes[twins].sum(axis=0)]), np.append(need, need[twins].sum())
        reach, radii = self.task.reach, self.task.radii
        gains = (
            np.maximum(slopes, 0) @ np.minimum(self.up, reach).T
            - np.minimum(slopes, 0) @ np.minimum(-self.down, reach).T
        )
        levels = [np.interp(n, np.append(0, g), np.append(0, radii), 0, np.inf) for n, g in zip(need, gains)]
        self.estimate = max(levels)
        self.at_least = float((need / np.maximum(np.abs(slopes).sum(axis=1), 1e-30)).max()) * 0.999

    def _cut(self, step: Array) -> Array:
        """A row for what is not linear in the step, a changed label or a layer distance, if it is unmet."""
        task, distance, head = self.task, self.task.criterion.condition.distance, self.task.head
        none, source = np.zeros(0, int), self.pairs.source
        if self._cuts >= MAX_CUTS or (distance is None and self.goal != "adversarial"):
            return none
        layers = [source, head.layer] if self.goal == "adversarial" else [source]
        now = task.network.forward((self.origin + task.gain * step)[None], layers)
        layer = task.network.layers[source]
        if (
            distance is not None
            and distance.between(self.before, now.u(source), layer)[0] > 0.99 * distance.d
        ):
            retreat = distance.retreat(self.before, now.u(source), layer)
            name, weights, need, ease = (
                "the layer stays near",
                {source: retreat},
                np.square(retreat).sum(),
                0.0,
            )
        elif self.goal == "adversarial":
            lead, against = head.lead(now.u(head.layer), task.starts.truth[[self.start]])
            seen = task.seen[head.layer]
            if lead[0] < -MARGIN * seen.noise.max():
                return none
            name, weights = "the label changes", {head.layer: -against}
            need, ease = lead[0] + 4 * MARGIN * seen.noise.max(), EASE * seen.spread.mean()
        else:
            return none
        self._cuts += 1
        slope = now.pull(weights) * task.gain
        return self.region.require(
            Rows([f"{name} ({len(self.region.extra) + 1})"], slope, need + slope @ step), ease
        )
