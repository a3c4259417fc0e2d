"""Gradient search: many attempts at once, each stepping towards its bounds on u.

An iteration sums the unmet bounds into one, pulls it back to the input, and takes the step that would just
meet it. An attempt starts within the smallest radius, and moves to a larger one when that cannot do.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np

from deepcover_lab.network.arrays import Array, slices
from deepcover_lab.network.graph import Engine, Network
from deepcover_lab.search.gradient.objective import Objective
from deepcover_lab.search.gradient.stepping import (
    Band,
    Grid,
    Row,
    into_the_band,
    joined,
    on_the_grid,
    shortest,
    turned,
)
from deepcover_lab.search.schedule import PATIENCE, Round
from deepcover_lab.search.targets import Targets
from deepcover_lab.search.task import Pairs, Task

WAVE_VALUES = 2**18  # neurons and inputs, times attempts at once
THINNED = 0.7  # with a smaller share of the attempts left, it pays to drop the rest before the step
CLOSE = 0.01**2  # a need this small is given up only at a wall
WALL = 2  # iterations since the last gain in which the last radius was too small
HOPE = 1.6  # slopes change along the way, so the last radius may do even if it looks this much too small
LEEWAY = 1.1  # the same, when slopes alone rule out a start
ELBOW_ROOM = 1.5  # times the radius that would just do, for an attempt that must land in a band


@dataclass(eq=False)
class Iterates:
    """A row for each attempt that is still running."""

    number: Array
    origin: Array  # the start, in the model's units
    low: Array  # how far each value may move within the present radius, in levels
    high: Array
    step: Array  # not rounded
    heading: Array  # the last gradient
    moved: Array  # the last change of step
    rung: Array
    waited: Array
    blocked: Array

    def keep(self, rows: Array) -> "Iterates":
        return Iterates(*(getattr(self, field.name)[rows] for field in fields(self)))


def descend(
    task: Task,
    engine: Engine,
    pairs: Pairs,
    starts: Array,
    targets: Targets,
    rivals: Array,
    stage: Round,
    cancelled: Callable[[], bool] = bool,
) -> tuple[Array, Array, Array]:
    """Try `pairs[i]` from `starts[i]`. Attempts with the same number in `rivals` race each other.

    Returns the attempts that arrived, their steps, and how near each attempt came, in spreads.
    """
    walk = _Walk(task, engine, pairs, starts, targets, stage)
    gain: Array = task.gain.astype(task.scaling.dtype)
    at, pair = walk.begin(), np.unique(rivals, return_inverse=True)[1]
    to_beat = np.full(len(starts), walk.top + 1)  # for each pair, the smallest rung at which it has arrived
    found, steps = [np.zeros(0, int)], [at.step[:0]]
    least, gained_at = np.full(len(starts), np.inf), np.zeros(len(starts), int)
    for iteration in range(stage.steps):
        rounded = task.domain.rounded(at.step, walk.down[at.number] if task.domain.groups else None)
        x = at.origin + gain * rounded.astype(gain.dtype, copy=False)
        objective = Objective(task, engine, pairs[at.number], starts[at.number], targets.take(at.number), x)
        done, missed = objective.met, objective.missed
        gains = missed < stage.gain * least[at.number]
        gained_at[at.number[gains]], at.blocked[gains] = iteration, 0
        least[at.number] = np.minimum(least[at.number], missed)
        found.append(at.number[done])
        steps.append(rounded[done])
        np.minimum.at(to_beat, pair[at.number[done]], at.rung[done])
        goes_on = (at.rung < to_beat[pair[at.number]]) & (gains | (at.blocked < WALL))
        goes_on &= (iteration - gained_at[at.number] < stage.stall) | (least[at.number] < CLOSE)
        if not goes_on.any() or iteration + 1 == stage.steps or cancelled():
            break
        row, band = objective.rows()
        if goes_on.mean() < THINNED:
            row, band = Row(*(a[goes_on] for a in row)), band and Band(*(a[goes_on] for a in band))
            at, rounded, goes_on = at.keep(goes_on), rounded[goes_on], goes_on[goes_on]
        goes_on &= walk.advance(at, rounded, row, band) & (at.rung < to_beat[pair[at.number]])
        if not goes_on.any():
            break
        at = at if goes_on.all() else at.keep(goes_on)
    return np.concatenate(found), np.concatenate(steps), np.sqrt(least)


class _Walk:
    """How attempts begin, step and widen their radius."""

    def __init__(
        self, task: Task, engine: Engine, pairs: Pairs, starts: Array, targets: Targets, stage: Round
    ) -> None:
        self._task, self._starts, self._stage, domain = task, starts, stage, task.domain
        self._is_x2, self.top = targets.holds_the_rest, min(stage.rungs, len(task.radii)) - 1
        limits = (
            task.step_limits(engine, pairs.source, starts)
            if self._is_x2
            else task.limits_of_x1(pairs, starts)
        )
        self.down, self.up, self._reach = (a.astype(np.float32, copy=False) for a in (*limits, task.reach))
        self._grid = Grid(domain.rounded, domain.tick.astype(np.float32), domain.tick[domain.movable].all())

    def begin(self) -> Iterates:
        down, up, count = self.down, self.up, len(self._starts)
        return Iterates(
            np.arange(count),
            self._task.scaling(self._task.starts.x[self._starts]),
            *self._limits(np.arange(count), 0),
            np.zeros_like(up) if self._is_x2 else np.maximum(down, 0),
            *np.zeros((2, *up.shape), up.dtype),
            *np.zeros((3, count), int),
        )

    def advance(self, at: Iterates, rounded: Array, own: Row, band: Band | None) -> Array:
        """One step for each attempt. Returns those that may go on."""
        room, task = (at.low - at.step, at.high - at.step), self._task
        is_blocked = own.need > own.furthest(*room)
        row = turned(own, at.heading, at.moved)
        at.heading, row = row.slope, joined(row, band, *room) if band else row
        short = (row.need - row.furthest(*room)) / np.maximum(np.abs(row.slope).sum(axis=1), 1e-30)
        at.blocked += (is_blocked | (short > 0)) & (at.rung == self.top)
        # The smallest radius is worth a try, but to land in a band takes room to spare.
        if band:
            alive = self._widen(at, short, ELBOW_ROOM)
            room = at.low - at.step, at.high - at.step
        step = shortest(Row(row.slope, row.need * self._stage.overshoot), *room)
        step = np.minimum(np.maximum(np.add(step, at.step, out=step), at.low, out=step), at.high, out=step)
        if not task.domain.is_continuous:
            if task.network.neurons > step.shape[1]:  # a pass costs more than choosing well
                on_the_grid(row, self._grid, step, rounded, at.low, at.high)
            if band and self._grid.is_whole:
                into_the_band(band, self._grid, step, rounded, at.low, at.high)
                np.minimum(np.maximum(step, at.low, out=step), at.high, out=step)
        at.moved, at.step = step - at.step, step
        return alive if band else self._widen(at, short, 1)

    def _widen(self, at: Iterates, short: Array, spare: float) -> Array:
        """For the attempts whose radius falls `short`, by so many levels. Returns those that may go on."""
        radii, top = self._task.radii, self.top
        at.waited += 1
        needed = radii[at.rung] + short
        alive = needed <= radii[top] * (HOPE if top == len(radii) - 1 else 1.1)
        alive &= at.waited < self._stage.patience
        if len(rows := np.flatnonzero(alive & (at.rung < top) & ((short > 0) | (at.waited >= PATIENCE)))):
            at.rung[rows] = np.clip(radii.searchsorted(spare * needed[rows]), at.rung[rows] + 1, top)
            at.low[rows], at.high[rows] = self._limits(at.number[rows], at.rung[rows])
            at.waited[rows] = 0
        return alive

    def _limits(self, numbers: Array, rungs: Array | int) -> tuple[Array, Array]:
        low = np.maximum(self.down[numbers], -self._reach[rungs])
        return low, np.minimum(self.up[numbers], np.maximum(low, self._reach[rungs]))


def within_reach(task: Task, pairs: Pairs, starts: Array, other_way: bool) -> Array:
    """For each start: do its slopes leave any hope of meeting the pair's bounds within the radius?"""
    hopeful = []
    for rows in slices(len(starts), wave_size(task.network, task.starts.x.shape[1])):
        some, places = pairs[rows], starts[rows]
        targets, x = Targets.of(task, some, places, other_way), task.scaling(task.starts.x[places])
        row, band = Objective(task, task.network, some, places, targets, x, apart=True).rows()
        down, up = task.step_limits(task.network, pairs.source, places)
        room = np.maximum(down, -task.reach[-1]), np.minimum(up, task.reach[-1])
        asked = [row, Row(band.slope, band.low), Row(-band.slope, -band.high)] if band else [row]
        hopeful.append(np.all([one.need <= LEEWAY * one.furthest(*room) for one in asked], axis=0))
    return np.concatenate(hopeful)


def wave_size(network: Network, inputs: int) -> int:
    """How many attempts to make at once."""
    return max(4, WAVE_VALUES // (network.neurons // 4 + inputs))
