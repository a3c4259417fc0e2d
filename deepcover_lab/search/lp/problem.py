"""The LP for one pair from one start."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from deepcover_lab.lp.arrays import MakeSolver, Rows
from deepcover_lab.lp.reduced import SmallestDistance, SolvedLp, WidestMargin, solve
from deepcover_lab.lp.region import Bounds, Region, View
from deepcover_lab.lp.rounding import repaired
from deepcover_lab.network.arrays import Array, uneven
from deepcover_lab.network.ops import Convolution, MaxPool
from deepcover_lab.search.targets import Targets
from deepcover_lab.search.task import Pairs, Task

MARGIN = 2.5  # times the noise
EASE = 0.01  # of a neuron's spread
MAX_CUTS = 12
TANGENTS = 8  # added at a time
FEW_NEURONS = 512  # in a larger layer, only the inputs near the pair may move


@dataclass(eq=False)
class PairLp:
    """One start's region, with the rows that the goal and the user add.

    A convolutional network has thousands of pool ties and signs near zero, and on a grid holding them all would
    pin most pixels. So there the region is not held to its pattern.
    """

    task: Task
    pairs: Pairs
    start: int
    targets: Targets
    user_rows: Callable[[Array], Rows] | None = None

    def __post_init__(self) -> None:
        task, network = self.task, self.task.network
        x1 = task.starts.x[self.start]
        self.origin = x1 * task.scaling.scale + task.scaling.offset
        limits = task.step_limits(network, self.pairs.source, np.array([self.start]))
        self.down, self.up = (side[0].astype(float) for side in limits)
        ops = [network.nodes[number].op for number in network.before([self.pairs.target])]
        on_maps = any(isinstance(op, MaxPool | Convolution) for op in ops)
        is_held = task.domain.is_continuous or not on_maps
        self.region = Region(network, self.origin, task.gain, self._views(), is_held)
        self._cuts = 0
        if task.domain.groups:
            matrix, bound = task.domain.group_rows(x1)
            self.region.require(Rows([f"one category, row {n}" for n in range(len(bound))], matrix, bound))
        if self.user_rows is not None:
            rows = self.user_rows(x1)
            on_the_step = Rows(rows.names, rows.matrix * task.domain.level, rows.bound - rows.matrix @ x1)
            self.region.require(on_the_step)
        if self.targets.lead is not None:
            self._cut(np.zeros_like(self.origin))
        self._screen()

    def solve(self, radius: float, make_solver: MakeSolver, max_rows: int) -> tuple[SolvedLp, Array] | None:
        """The LP within this radius, and its step on the data's grid, if it gives one."""
        domain = self.task.domain
        reach = domain.reach(radius) * self.variables
        low, high = np.maximum(self.down, -reach), np.minimum(self.up, reach)
        form = SmallestDistance(low, high, self.at_least) if domain.is_continuous else WidestMargin(low, high)
        self._cuts = 0
        lp = solve(self.region, form, make_solver, self._cuts_at, max_rows)
        if not isinstance(lp, SolvedLp):
            return None
        step = np.clip(lp.step, low, high)
        if domain.is_continuous:
            return lp, step
        move = np.where(domain.tick > 0, domain.tick, radius / 32)
        rounded = repaired(self.region, domain.rounded(step, self.down), low, high, move)
        return None if rounded is None else (lp, rounded)

    @cached_property
    def variables(self) -> Array:
        """The inputs that the pair leans on, and those around them that can hold a disturbed neuron's sign."""
        network, source = self.task.network, self.pairs.source
        if network.layers[source].size <= FEW_NEURONS:
            return np.ones_like(self._leaned_on)
        nudge = uneven(self._leaned_on) * self.task.gain
        u = network.run(np.stack([self.origin, self.origin + nudge]), [source])[source]
        return self._leaned_on | (network.slopes(source, u[1:] - u[:1])[0] != 0)

    def _views(self) -> list[View]:
        network, criterion = self.task.network, self.task.criterion
        source, target = self.pairs.source, self.pairs.target
        conditions, decisions = self.pairs.conditions[0], self.pairs.decisions[0]
        seed = network.forward(self.origin[None], [source, target])
        self.before = {name: seed.u(name) for name in (source, target)}
        u1 = seed.u(source)[0]
        wanted = [end[0] for end in self.targets.condition]
        on_source = self._bounds(source, conditions, wanted, criterion.condition.rest_bounds(u1))
        bounds = {source: on_source, target: self._bounds(target, decisions, self.targets.decision)}

        # The pattern is the seed's, but with the condition just where it must go.
        arrived, margin = seed.u(source).copy(), on_source.margin[conditions]
        arrived[0, conditions] = np.clip(u1[conditions], wanted[0] + margin, wanted[1] - margin)
        moved = network.forward(self.origin[None], bounds, self.pairs.restoring(arrived))
        moved.tensors[network.layers[source].u] = arrived
        numbers = network.before(bounds)
        views = [View({number: moved.piece(number) for number in numbers}, bounds)]
        if self.targets.undone is not None:
            undone = {target: self._bounds(target, decisions, self.targets.undone)}
            pattern = {number: seed.piece(number) for number in numbers}
            views.append(
                View(pattern, undone, self.pairs.restoring(seed.u(source)), " without the condition")
            )
        return views

    def _bounds(self, layer: str, neurons: Array, wanted: Any, rest: Any = None) -> Bounds:
        stats = self.task.stats[layer]
        free = Bounds.none(len(stats.noise))
        low, high = (free.low, free.high) if rest is None else rest
        low[neurons], high[neurons] = wanted
        free.targets[neurons] = True
        return Bounds(
            low, high, MARGIN * stats.noise.astype(float), EASE * stats.spread.astype(float), free.targets
        )

    def _screen(self) -> None:
        """Without an LP: the radius that the hardest row needs alone."""
        rows = np.concatenate([self.region.targets, self.region.extra_rows])
        slopes, need = self.region.slopes(rows), self.region.need[rows]
        self._leaned_on: Array = np.any(slopes, axis=0)
        if self.targets.undone is not None:  # the decision's row and its undone twin, together
            twins = self.region.on_layer(rows, self.pairs.target)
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
        task, head, none = self.task, self.task.head, np.zeros(0, int)
        clauses = zip(self.before, (task.criterion.condition, task.criterion.decision))
        bounded = {name: clause.distance for name, clause in clauses if clause.distance is not None}
        if self._cuts >= MAX_CUTS or not (
            layers := [*bounded, *[head.layer] * (self.targets.lead is not None)]
        ):
            return none
        now = task.network.forward((self.origin + task.gain * step)[None], layers)
        for layer, distance in bounded.items():
            move = self.before[layer], now.u(layer), task.network.layers[layer]
            if distance.between(*move)[0] > 0.99 * distance.d:
                retreat = distance.retreat(*move)
                return self._tangent(
                    "the layer stays near", now.pull({layer: retreat}), np.square(retreat).sum(), step
                )
        if self.targets.lead is not None:
            [lead], slopes = head.lead(now.u(head.layer), task.starts.truth[[self.start]])
            (low, high), stats = self.targets.lead, task.stats[head.layer]
            noise, ease = MARGIN * stats.noise.max(), min(EASE * stats.spread.mean(), (high - low) / 4)
            for name, side, short in (("low", -1, lead - high), ("high", 1, low - lead)):
                if short > -noise:
                    gradient = now.pull({head.layer: side * slopes})
                    return self._tangent(
                        f"the label's lead is {name} enough", gradient, short + 4 * noise, step, ease
                    )
        return none

    def _tangent(self, name: str, gradient: Array, need: float, step: Array, ease: float = 0.0) -> Array:
        self._cuts += 1
        slope = gradient * self.task.gain
        tangent = Rows([f"{name}, tangent {len(self.region.extra) + 1}"], slope, need + slope @ step)
        return self.region.require(tangent, ease)
