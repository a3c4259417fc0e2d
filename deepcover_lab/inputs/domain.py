"""What a legal input is: its type, range, resolution and categories. Inputs here are flat, (batch, size).

Searches move in *levels*: 1/255 of a value's range, which is one grey level of an 8-bit image.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from deepcover_lab.errors import InputError
from deepcover_lab.network.arrays import Array

LEVELS = 255
_RUNGS = (1, 2, 3, 4, 6, 8, 10, 12, 14, 17, 20, 23, 28, 36, 50, 72, 100, 140, 200)
_NOWHERE = partial(np.zeros, 0, int)


class Group(NamedTuple):
    """Two-valued columns of which at most one is *hot*: at its higher value."""

    positions: Array
    is_complete: bool  # one always is; otherwise a category was dropped, and shows as none


@dataclass(frozen=True, eq=False)
class Domain:
    dtype: np.dtype
    low: Array
    high: Array
    resolution: Array  # zero where a value is continuous
    fixed: Array
    picture: tuple[int, ...] | None  # the shape to draw an input in; None for anything but one picture
    ids: Array = field(default_factory=_NOWHERE)  # positions of ids, as of words for an Embedding
    two_valued: Array = field(default_factory=_NOWHERE)  # positions that are at `low` or at `high`
    groups: tuple[Group, ...] = ()
    grids: tuple[tuple[Array, Array], ...] = ()  # positions on a scaled grid, and its values in the data
    in_float32: Array = field(default_factory=_NOWHERE)  # positions whose input is narrower than `dtype`
    valid: Callable[[Array], Array] | None = None  # the user's own test

    def __getstate__(self) -> dict[str, Any]:
        """A user's function seldom pickles. It is applied again where a witness is confirmed."""
        return {f.name: getattr(self, f.name) for f in fields(self)} | {"valid": None}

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
        movable = ~self.fixed & (self.high > self.low)
        movable[self.ids] = False
        return movable

    @cached_property
    def is_continuous(self) -> bool:
        return not self.tick[self.movable].any()

    def radii(self, radius: float) -> Array:
        """The radii to climb through, in levels, up to `radius` (a share of the range)."""
        if len(self.ids) == len(self.low):
            raise InputError(
                "The model reads its inputs as ids, and a nearby id is not a nearby input, so there is nothing "
                "to search. Use measure or compare; or test the layers after the ids are looked up, as a model "
                "of their own, on the looked-up vectors."
            )
        smallest = max(1.0, self.tick[self.movable].min(initial=LEVELS))
        top = radius * LEVELS
        return np.array([*(r * smallest for r in _RUNGS if (r + 1) * smallest <= top), top])

    def immovable(self, radius: float) -> Array:
        """The positions that cannot change within this radius."""
        can_move = self.reach(radius * LEVELS) > 0
        for positions, is_complete in self.groups:
            can_move[positions] &= can_move[positions].sum() > is_complete
        return np.flatnonzero(~can_move)

    def reach(self, levels: Array | float) -> Array:
        """The largest legal move within each radius: (..., size), in levels."""
        levels = np.asarray(levels)[..., None]
        largest = np.maximum(abs(self.low), abs(self.high))
        rounding = np.spacing(largest.astype(np.result_type(self.dtype, "f4")))
        rounding[self.in_float32] = np.spacing(largest[self.in_float32].astype("f4"))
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

    def rounded(self, step: Array, down: Array | None = None) -> Array:
        """The nearest step on the grid. Given `down` of `step_limits`, it also leaves each group one category."""
        whole = np.rint(step) if self.in_whole_levels else self._in_ticks(step, np.rint, 0)
        return self._in_categories(whole, step, down < 0) if self.groups and down is not None else whole

    def group_rows(self, x: Array) -> tuple[Array, Array]:
        """For one input: `matrix @ step >= bound` keeps each group to one category."""
        matrix, bounds = [], []
        for positions, is_complete in self.groups:
            row = np.bincount(positions, minlength=len(x)) / LEVELS
            matrix += [-row, row][: 1 + is_complete]
            bounds += [(x[positions] > self.low[positions]).sum() - 1.0, 0.0][: 1 + is_complete]
        return np.reshape(matrix, (-1, len(x))), np.array(bounds)

    def moved(self, x: Array, step: Array) -> Array:
        """x after a rounded step, in the data's type. A value that does not move keeps its exact bits."""
        if self.groups:
            step = self._in_categories(step, step, x > self.low)
        if self.dtype == np.uint8 and self.in_whole_levels and (self.resolution == 1).all():
            return (x + step).astype(np.uint8)
        result = x + step * self.level
        per_unit = 1 / np.where(self.resolution > 0, self.resolution, 1)
        ticks = np.rint(result * per_unit)
        on_grid = (self.resolution > 0) & (np.abs(result * per_unit - ticks) < 1e-2)
        exact, result = result, np.where(on_grid, ticks / per_unit, result)
        for at, values in self.grids:  # to the last bit, so that a row equal to one of the data is seen to be
            nearest = values[np.searchsorted((values[1:] + values[:-1]) / 2, exact[..., at])]
            is_seen = np.abs(nearest - exact[..., at]) < self.resolution[at] / 4
            result[..., at] = np.where(is_seen, nearest, exact[..., at])
        result[..., self.two_valued] = np.copysign(np.inf, step[..., self.two_valued])
        result = np.clip(result, self.low, self.high)
        result[..., self.in_float32] = result[..., self.in_float32].astype(np.float32)
        return np.where(step == 0, x, result.astype(self.dtype))

    def distance(self, x1: Array, x2: Array) -> Array:
        """L-infinity, as a share of each value's range."""
        if self.picture and x1.dtype == x2.dtype == np.uint8 and np.ptp(self.span) == 0:
            return (np.maximum(x1, x2) - np.minimum(x1, x2)).max(axis=1) / self.span[0]
        moves = np.abs(np.subtract(x2, x1, dtype=float)) / self.level
        whole = self.rounded(moves)
        return np.where(np.abs(whole - moves) < 1e-3, whole, moves).max(axis=1) / LEVELS

    def contains(self, x: Array) -> Array:
        """Is each input in range, on its two values, in one category of each group, and `valid`?"""
        legal = np.all((x >= self.low) & (x <= self.high), axis=1)
        at = self.two_valued
        legal &= np.all((x[:, at] == self.low[at]) | (x[:, at] == self.high[at]), axis=1)
        for at, is_complete in self.groups:
            hot = (x[:, at] > self.low[at]).sum(axis=1)
            legal &= (hot <= 1) & (hot >= is_complete)
        if self.valid and legal.any():
            legal[legal] = self.valid(x[legal])
        return legal

    def _in_categories(self, whole: Array, step: Array, hot: Array) -> Array:
        """`whole`, with each group that it changes at the category that `step` comes nearest to."""
        whole, changes = whole.copy(), np.count_nonzero(np.atleast_2d(whole), axis=0)
        share = hot * (1 + 1e-6) + step / LEVELS  # on a tie, nothing changes
        share = np.where(self.movable, share, np.where(hot, np.inf, -np.inf))
        for at, is_complete in self.groups:
            if changes[at].any():
                wins = np.arange(len(at)) == share[..., at].argmax(axis=-1)[..., None]
                wins &= is_complete | (share[..., at] > 0.5)
                whole[..., at] = (wins.astype(int) - hot[..., at]) * LEVELS
                share[..., at] = np.where(wins, share[..., at], 0)  # for a group that overlaps this one
        return whole

    def _in_ticks(self, levels: Array, to_whole: np.ufunc, nudge: float) -> Array:
        tick = np.where(self.tick > 0, self.tick, 1)
        return np.where(self.tick > 0, to_whole(levels / tick + nudge) * tick, levels)
