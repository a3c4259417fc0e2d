"""What a legal input is: its type, range and resolution. Inputs here are flat, (batch, size).

Searches move in *levels*: 1/255 of a value's range, which is one grey level of an 8-bit image.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from deepcover_lab.errors import InputError
from deepcover_lab.network.arrays import Array

LEVELS = 255
_RUNGS = (1, 2, 3, 4, 6, 8, 10, 12, 14, 17, 20, 23, 28, 36, 50, 72, 100, 140, 200)


@dataclass(frozen=True, eq=False)
class Domain:
    dtype: np.dtype
    low: Array
    high: Array
    resolution: Array  # zero where a value is continuous
    fixed: Array
    picture: tuple[int, ...] | None  # the shape to draw an input in; None for a table
    holds_ids: bool = False  # as of words, for an Embedding

    @cached_property
    def span(self) -> Array:
        return np.where(self.high > self.low, self.high - self.low, 1.0)

    @cached_property
    def level(self) -> Array:
        """One level, in the data's units."""
        return self.span / LEVELS

    @cached_property
    def tick(self) -> Array:
        """The smallest move, in levels."""
        return self.resolution / self.level

    @cached_property
    def movable(self) -> Array:
        return ~self.fixed & (self.high > self.low)

    @cached_property
    def is_continuous(self) -> bool:
        return not self.tick[self.movable].any()

    def radii(self, radius: float) -> Array:
        """The radii to climb through, in levels, up to `radius` (a share of the range)."""
        if self.holds_ids:
            raise InputError(
                "The model reads its inputs as ids, and a nearby id is not a nearby input, so there is nothing "
                "to search. Use measure or compare; or test the layers after the ids are looked up, as a model "
                "of their own, on the looked-up vectors."
            )
        smallest = max(1.0, self.tick[self.movable].min(initial=LEVELS))
        top = radius * LEVELS
        return np.array([*(r * smallest for r in _RUNGS if (r + 1) * smallest <= top), top])

    def reach(self, levels: Array | float) -> Array:
        """The largest legal move within each radius: (..., size), in levels."""
        levels = np.asarray(levels)[..., None]
        largest = np.maximum(abs(self.low), abs(self.high))
        rounding = np.spacing(largest.astype(np.result_type(self.dtype, "f4")))
        smooth = np.maximum(levels * (1 - 1e-6) - rounding / self.level, 0)
        return np.where(self.tick > 0, self._in_ticks(levels, np.floor, 1e-9), smooth) * self.movable

    def step_limits(self, x: Array) -> tuple[Array, Array]:
        """How far x can move down (negative) and up within the range, in levels."""
        x = x.astype(np.float32 if x.dtype.itemsize == 1 else float)
        level = self.level.astype(x.dtype)
        down, up = ((bound.astype(x.dtype) - x) / level for bound in (self.low, self.high))
        if self.in_whole_levels:
            return np.rint(down), np.rint(up)
        return self._in_ticks(down, np.ceil, -1e-3), self._in_ticks(up, np.floor, 1e-3)

    @cached_property
    def in_whole_levels(self) -> bool:
        return bool(np.allclose(self.tick, 1, rtol=0, atol=1e-6))

    def rounded(self, step: Array) -> Array:
        return np.rint(step) if self.in_whole_levels else self._in_ticks(step, np.rint, 0)

    def moved(self, x: Array, step: Array) -> Array:
        """x after a rounded step, in the data's type. A value that does not move keeps its exact bits."""
        if self.dtype == np.uint8 and self.in_whole_levels and (self.resolution == 1).all():
            return (x + step).astype(np.uint8)
        result = x + step * self.level
        per_unit = 1 / np.where(self.resolution > 0, self.resolution, 1)
        ticks = np.rint(result * per_unit)
        on_grid = (self.resolution > 0) & (np.abs(result * per_unit - ticks) < 1e-2)
        result = np.clip(np.where(on_grid, ticks / per_unit, result), self.low, self.high)
        return np.where(step == 0, x, result.astype(self.dtype))

    def distance(self, x1: Array, x2: Array) -> Array:
        """L-infinity, as a share of each value's range."""
        if self.picture and x1.dtype == x2.dtype == np.uint8 and np.ptp(self.span) == 0:
            return (np.maximum(x1, x2) - np.minimum(x1, x2)).max(axis=1) / self.span[0]
        moves = np.abs(np.subtract(x2, x1, dtype=float)) / self.level
        whole = self.rounded(moves)
        return np.where(np.abs(whole - moves) < 1e-3, whole, moves).max(axis=1) / LEVELS

    def contains(self, x: Array) -> Array:
        return np.all((x >= self.low) & (x <= self.high), axis=1)

    def _in_ticks(self, levels: Array, to_whole: np.ufunc, nudge: float) -> Array:
        tick = np.where(self.tick > 0, self.tick, 1)
        return np.where(self.tick > 0, to_whole(levels / tick + nudge) * tick, levels)
