"""Searches one pair by LP: from the most promising starts, at the smallest radius that works."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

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

MARGIN = 2.5  # times the noise
EASE = 0.01  # of a neuron's spread
SCREENED = 6  # starts compared at a time
MAX_CUTS = 12


@dataclass(frozen=True)
class LpOptions:
    make_solver: MakeSolver
    starts: int
    user_rows: Callable[[Array], Rows] | None = None  # on the new input, given the start
    keep: bool = False  # hand the solved LP on with the witness


def search_by_lp(
    ledger: Ledger, pair: int, goal: str, options: LpOptions, cancelled: Callable[[], bool]
) -> None:
    task, pairs = ledger.task, ledger.pairs[pair : pair + 1]
    for group in _groups_of_starts(task, pairs, goal, options.starts):
        ledger.tried[pair] += len(group)
        attempts = [
            Attempt(task, pairs, start, goal, other_way, options.user_rows) for start, other_way in group
        ]
        if task.random_seed is None:
            attempts.sort(key=lambda attempt: attempt.estimate)
        for attempt in attempts:
            if cancelled():
                return
            settled = not ledger.is_open(goal)[pair]
            limit = ledger.distance[pair] * 255 * 0.999 if settled else np.inf
            if not (settled and task.random_seed is not None):
                _try_radii(ledger, pair, attempt, limit, options)
        if not ledger.is_open(goal)[pair]:
            return


def _groups_of_starts(task: Task, pairs: Pairs, goal: str, count: int) -> Iterator[list[tuple[int, bool]]]:
    """A change of value can go two ways. The harder way is tried from the first few starts, at the end."""
    ways = [(False, count)] + [(True, SCREENED)] * (not task.criterion.decision.flips_sign)
    for other_way, most in ways:
        starts = [
            start for start in ranked_starts(task, pairs, goal, most, other_way)[0].tolist() if start >= 0
        ]
        for first in range(0, len(starts), SCREENED):
            yield [(start, other_way) for start in starts[first : first + SCREENED]]


def _try_radii(ledger: Ledger, pair: int, attempt: "Attempt", limit: float, options: LpOptions) -> None:
    """The smallest radius that might do, then the largest, and then those between, by halves."""
    task = ledger.task
    top = min(task.radii[-1], limit)
    if attempt.estimate > top:
        return
    radii = np.array([top])
    if not task.domain.is_continuous:
        radii = np.append(np.arange(task.radii[0], top - 1e-9, task.radii[0]), top if limit == np.inf else [])
        radii = radii[radii >= min(attempt.estimate, top) - 1e-9]
    failed, worked = -1, len(radii)
    while worked - failed > 1:
        probe = 0 if failed < 0 else len(radii) - 1 if worked == len(radii) else (failed + worked) // 2
        lp, step = attempt.solve(radii[probe], options.make_solver)
        offer = (np.array([pair]), np.array([attempt.start]))
        if step is not None and ledger.offer(*offer, step[None], "lp", lp if options.keep else None)[0]:
            worked = probe
        else:
            failed = probe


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

    def solve(self, radius: float, make_solver: MakeSolver) -> tuple[SolvedLp | None, Array | None]:
        """The LP within this radius, and its step on the data's grid."""
        domain = self.task.domain
        reach = domain.reach(radius) * self.useful
        low, high = np.maximum(self.down, -reach), np.minimum(self.up, reach)
        form = SmallestDistance(low, high, self.at_least) if domain.is_continuous else WidestMargin(low, high)
        self._cuts = 0
        lp = solve(self.region, form, make_solver, self._cut)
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
