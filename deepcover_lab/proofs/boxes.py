"""Legal inputs as boxes, over the input values that a cone reads and in the model's units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from deepcover_lab.inputs.domain import LEVELS, Domain
from deepcover_lab.inputs.scaling import Scaling
from deepcover_lab.network.arrays import Array, chunks

NUDGE = 1e-3  # of a step of the grid: far more than rounding moves a value


@dataclass(frozen=True, eq=False)
class Boxes:
    low: Array  # (boxes, inputs)
    high: Array
    start: Array  # the input of the data that each box is near, or -1

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Array | slice) -> Boxes:
        return Boxes(self.low[rows], self.high[rows], self.start[rows])

    @property
    def is_real(self) -> Array:
        """False for a box that has shrunk to nothing."""
        return np.asarray(~(self.low > self.high).any(axis=1))

    @property
    def ends(self) -> tuple[Array, Array]:
        return self.low, self.high


@dataclass(frozen=True, eq=False)
class LegalInputs:
    """All that a proof is about. A box holds more than a one-hot group or a `valid` function lets through."""

    domain: Domain
    scaling: Scaling
    x: Array  # all of the subject's inputs, flat
    radius: float

    @cached_property
    def resolution(self) -> Array:
        """Zero where the data does not lie on one grid from the low end, since moves then leave that grid."""
        low, step, on_grid = self.domain.low, self.domain.resolution, self.domain.resolution > 0
        if on_grid.any() and (self.x.dtype.kind == "f" or (step != 1).any()):
            unit = np.where(on_grid, step, 1)
            rounding = np.minimum(4e-7 * np.maximum(-low, self.domain.high) / unit, NUDGE / 10)  # float32's
            shift = np.abs(low / unit - np.rint(low / unit))
            on_grid &= (shift <= rounding) | (shift > 0.02)  # else `Domain.moved` snaps to a grid from zero
            for rows in chunks(self.x):
                steps = (self.x[rows] - low) / unit
                on_grid &= (np.abs(steps - np.rint(steps)) <= rounding).all(axis=0)
        return step * on_grid

    @cached_property
    def growth(self) -> float:
        """How much larger than the data's a legal input can be. Rounding errors grow as much."""
        ends = np.array([self.domain.low, self.domain.high, self.x.min(axis=0), self.x.max(axis=0)])
        sizes = np.abs(ends * self.scaling.scale + self.scaling.offset)
        return max(1.0, sizes[:2].max() / (sizes[2:].max() or 1.0))


class Space:
    """The legal inputs, seen through some of their values."""

    def __init__(self, legal: LegalInputs, inputs: Array) -> None:
        self.legal, self.inputs, domain = legal, inputs, legal.domain
        self._scale, self._offset = legal.scaling.scale[inputs], legal.scaling.offset[inputs]
        self._origin, other_end = (self._scaled(end[inputs]) for end in (domain.low, domain.high))
        self._low, self._high = np.minimum(self._origin, other_end), np.maximum(self._origin, other_end)
        self._reach = legal.radius * (1 + 1e-6) * (self._high - self._low) * domain.movable[inputs]
        self.step = legal.resolution[inputs] * np.abs(self._scale)
        self.freedom = int(np.count_nonzero(self._high > self._low))

    def everywhere(self) -> Boxes:
        return self.shrunk(Boxes(self._low[None], self._high[None], np.array([-1])))

    def near(self, starts: Array) -> Boxes:
        x = self.points(starts)
        low, high = np.maximum(x - self._reach, self._low), np.minimum(x + self._reach, self._high)
        return self.shrunk(Boxes(low, high, starts))

    def points(self, starts: Array) -> Array:
        return self._scaled(self.legal.x[starts].take(self.inputs, axis=1))

    def distinct(self, starts: Array) -> Array:
        """One of each set of these inputs that look the same from here, as blank patches do."""
        rows = np.ascontiguousarray(self.legal.x[np.ix_(starts, self.inputs)])
        _, firsts = np.unique(rows.view(f"V{rows.shape[1] * rows.itemsize}"), return_index=True)
        return np.sort(starts[firsts])

    def shrunk(self, boxes: Boxes) -> Boxes:
        """To the grid's points within each box. Where there are none, low passes high."""
        low, high = self._on_grid(boxes.low, np.ceil, -NUDGE), self._on_grid(boxes.high, np.floor, NUDGE)
        return Boxes(low, high, boxes.start)

    def rounded(self, points: Array) -> Array:
        return self._on_grid(points, np.rint, 0)

    def halves(self, boxes: Boxes, axis: Array) -> Boxes:
        """All the lower halves, then all the upper ones. Each box must have some width on its axis."""
        rows, count = np.arange(len(boxes)), len(boxes)
        middle = (boxes.low + boxes.high)[rows, axis] / 2 + self.step[axis] / 4  # clear of the grid's points
        both = boxes[np.tile(rows, 2)]
        both.high[rows, axis] = both.low[rows + count, axis] = middle
        return self.shrunk(both)

    def as_inputs(self, points: Array, starts: Array) -> Array:
        """Whole inputs in the data's form: each start, moved to its point as nearly as is legal."""
        domain, x = self.legal.domain, self.legal.x[starts]
        step, reach = np.zeros(x.shape), domain.reach(self.legal.radius * LEVELS)
        step[:, self.inputs] = (points - self.points(starts)) / self._scale / domain.level[self.inputs]
        down, up = domain.step_limits(x)
        return domain.moved(x, np.clip(domain.rounded(step), np.maximum(down, -reach), np.minimum(up, reach)))

    def _scaled(self, x: Array) -> Array:
        return x * self._scale + self._offset

    def _on_grid(self, x: Array, to_whole: np.ufunc, nudge: float) -> Array:
        if not self.step.any():
            return x
        step = np.where(self.step > 0, self.step, 1)
        return np.where(self.step > 0, self._origin + to_whole((x - self._origin) / step + nudge) * step, x)
