"""The LP for one pair from one start."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from deepcover_lab.criteria.changes import Array
from deepcover_lab.lp.arrays import MakeSolver, Rows
from deepcover_lab.lp.reduced import SmallestDistance, SolvedLp, WidestMargin, solve
from deepcover_lab.lp.region import Bounds, Region, View
from deepcover_lab.lp.rounding import repaired
from deepcover_lab.network.ops import Convolution, MaxPool
from deepcover_lab.search.task import Pairs, Task
from deepcover_lab.search.wishes import short_of

MARGIN = 2.5  # times the noise
EASE = 0.01  # of a neuron's spread
MAX_CUTS = 12
TANGENTS = 8  # added at a time
FEW_NEURONS = 512  # in a larger layer, only the inputs near the pair may move


@dataclass(eq=False)
class Attempt:
    """One start's region, with the rows that the goal and the user add.

    A convolutional network has thousands of pool ties and signs near zero, and on a grid holding them all would
    pin most pixels. So there the region is not held to its pattern.
    """

    task: Task
    pairs: Pairs
    start: int
    goal: str
    other_way: bool = False
    user_rows: Callable[[Array], Rows] | None = None

    def __post_init__(self) -> None:
        task, network = self.task, self.task.network
        x1 = task.starts.x[self.start]
        self.origin = x1 * task.scaling.scale + task.scaling.offset
        room = task.room(network, self.pairs.source, np.array([self.start]))
        self.down, self.up = (side[0].astype(float) for side in room)
        ops = [network.nodes[number].op for number in network.before([self.pairs.target])]
        on_maps = any(isinstance(op, MaxPool | Convolution) for op in ops)
        is_held = task.domain.is_continuous or not on_maps
        self.region = Region(network, self.origin, task.gain, self._views(), is_held)
        self._cuts = 0
        if self.user_rows is not None:
            rows = self.user_rows(x1)
            on_the_step = Rows(rows.names, rows.matrix * task.domain.level, rows.bound - rows.matrix @ x1)
            self.region.require(on_the_step)
        if self.goal == "adversarial":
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
        lp = solve(self.region, form, make_solver, self._cuts_at, max_rows)
        if lp is None:
            return None, None
        step = np.clip(lp.step, low, high)
        if domain.is_continuous:
            return lp, step
        move = np.where(domain.tick > 0, domain.tick, radius / 32)
        return lp, repaired(self.region, domain.rounded(step), low, high, move)

    @cached_property
    def useful(self) -> Array:
        """The inputs that the pair leans on, and those around them that can hold a disturbed neuron's sign."""
        network, source = self.task.network, self.pairs.source
        if network.layers[source].size <= FEW_NEURONS:
            return np.ones_like(self._leaned_on)
        nudge = self._leaned_on * self.task.gain * np.linspace(1, 2, len(self.origin))
        u = network.run(np.stack([self.origin, self.origin + nudge]), [source])[source]
        return self._leaned_on | (network.slopes(source, u[1:] - u[:1])[0] != 0)

    def _views(self) -> list[View]:
        task, network, criterion = self.task, self.task.network, self.task.criterion
        source, target = self.pairs.source, self.pairs.target
        conditions, decisions = self.pairs.conditions[0], self.pairs.decisions[0]
        seed = network.forward(self.origin[None], [source, target])
        self.before = seed.u(source)
        u1, decision_u1 = self.before[0], seed.u(target)[0, decisions]

        wanted = criterion.condition.bounds(u1[conditions], task.seen[source].take(conditions))
        on_source = self._bounds(source, conditions, wanted, criterion.condition.rest_bounds(u1))
        decided = criterion.decision.bounds(decision_u1, task.seen[target].take(decisions), self.other_way)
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
        """Without an LP: the radius that the hardest row needs alone."""
        rows = np.concatenate([self.region.targets, self.region.extra_rows])
        slopes, need = self.region.slopes(rows), self.region.need[rows]
        self._leaned_on = slopes.any(axis=0)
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

    def _cuts_at(self, step: Array) -> Array:
        rows = self._cut(step)
        return rows if len(rows) or self.region.is_held else self.region.tangents(step, TANGENTS)

    def _cut(self, step: Array) -> Array:
        """A row for what is not linear in the step, a changed label or a layer distance, if it is unmet."""
        task, distance, head = self.task, self.task.criterion.condition.distance, self.task.head
        none, source = np.zeros(0, int), self.pairs.source
        if self._cuts >= MAX_CUTS or (distance is None and self.goal != "adversarial"):
            return none
        layers = [source, head.layer] if self.goal == "adversarial" else [source]
        now = task.network.forward((self.origin + task.gain * step)[None], layers)
        layer = task.network.layers[source]
        moved = now.u(source)
        if distance is not None and distance.between(self.before, moved, layer)[0] > 0.99 * distance.d:
            retreat = distance.retreat(self.before, moved, layer)
            name, weights = "the layer stays near", {source: retreat}
            need, ease = np.square(retreat).sum(), 0.0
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
        tangent = Rows([f"{name}, tangent {len(self.region.extra) + 1}"], slope, need + slope @ step)
        return self.region.require(tangent, ease)
