"""How attempts step. Each begins within the smallest radius, and moves to a larger one when that cannot do."""

from dataclasses import dataclass, fields

import numpy as np

from deepcover_lab.network.arrays import Array
from deepcover_lab.search.gradient.grid import Grid
from deepcover_lab.search.gradient.rows import Band, Row, dot
from deepcover_lab.search.schedule import PATIENCE, Round
from deepcover_lab.search.task import Task

HOPE = 1.6  # slopes change along the way, so the last radius may do even if it looks this much too small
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
    waited: Array  # iterations on this rung
    blocked: Array  # iterations in which even the last radius was too small

    def keep(self, rows: Array) -> Iterates:
        return Iterates(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def room(self) -> tuple[Array, Array]:
        return self.low - self.step, self.high - self.step

    def clipped(self, step: Array) -> Array:
        return np.minimum(np.maximum(step, self.low, out=step), self.high, out=step)


class Walk:
    """`down` and `up` are (attempts, inputs): how far each value may move at any radius. A `down` above 0 lifts it."""

    def __init__(self, task: Task, stage: Round, down: Array, up: Array) -> None:
        self._task, self._stage, self._grid = task, stage, Grid.of(task.domain)
        self._down, self._up, self._reach = (a.astype(np.float32, copy=False) for a in (down, up, task.reach))
        self.top = min(stage.rungs, len(task.radii)) - 1

    def begin(self, origin: Array) -> Iterates:
        numbers, still = np.arange(len(origin)), np.zeros((2, *origin.shape), np.float32)
        counts = np.zeros((3, len(origin)), int)
        return Iterates(
            numbers, origin, *self._limits(numbers, 0), self._down.clip(0, np.inf), *still, *counts
        )

    def rounded(self, at: Iterates) -> Array:
        domain = self._task.domain
        return domain.rounded(at.step, self._down[at.number] if domain.groups else None)

    def advance(self, at: Iterates, rounded: Array, own: Row, band: Band | None) -> Array:
        """One step for each attempt. Returns those that may go on."""
        room, row = at.room, own.turned(at.heading, at.moved)
        at.heading, row = row.slope, band.joined(row, *room) if band else row
        ahead = row.ahead(*room)
        short = (row.need - dot(row.slope, ahead)) / np.maximum(np.abs(row.slope).sum(axis=1), 1e-30)
        if (at_the_top := at.rung == self.top).any():
            at.blocked += at_the_top & ((short > 0) | (own.need > own.furthest(*room)))
        if band is None:  # a small radius is worth a try, even where it looks too small
            self._step(at, rounded, row, None, ahead)
            return self._widen(at, short, 1)
        alive = self._widen(at, short, ELBOW_ROOM)
        self._step(at, rounded, row, band, row.ahead(*at.room))
        return alive

    def _step(self, at: Iterates, rounded: Array, row: Row, band: Band | None, ahead: Array) -> None:
        step = Row(row.slope, row.need * self._stage.overshoot).shortest(ahead)
        step = at.clipped(np.add(step, at.step, out=step))
        if not self._task.domain.is_continuous:
            if self._task.network.neurons > step.shape[1]:  # a pass costs more than choosing well
                self._grid.meet(row, step, rounded, at.low, at.high)
            if band and self._grid.is_whole:
                self._grid.land(band, step, rounded, at.low, at.high)
                at.clipped(step)
        at.moved, at.step = step - at.step, step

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
        low = np.maximum(self._down[numbers], -self._reach[rungs])
        return low, np.minimum(self._up[numbers], np.maximum(low, self._reach[rungs]))
