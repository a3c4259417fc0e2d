"""What a legal input is: its type, range and resolution. Inputs here are flat, (batch, size).

Searches move in *levels*: 1/255 of a value's range, which is one grey level of an 8-bit image.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from deepcover_lab.errors import InputError

Array = np.ndarray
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
        smallest = max(1.0, self.tick[self.movable].min(initial=LEVELS))
        top = radius * LEVELS
        return np.array([*(r * smallest for r in _RUNGS if (r + 1) * smallest <= top), top])

    def reach(self, levels: Array | float) -> Array:
        """The largest legal move within each radius: (..., size), in levels."""
        levels = np.asarray(levels)[..., None]
        rounding = np.spacing(
            np.maximum(abs(self.low), abs(self.high)).astype(np.result_type(self.dtype, "f4"))
        )
        smooth = np.maximum(levels * (1 - 1e-6) - rounding / self.level, 0)
        return np.where(self.tick > 0, self._in_ticks(levels, np.floor, 1e-9), smooth) * self.movable

    def room(self, x: Array) -> tuple[Array, Array]:
        """How far x can move down (negative) and up within the range, in levels."""
        x = x.astype(np.float32 if x.dtype.itemsize == 1 else float)
        down, up = (
            (bound.astype(x.dtype) - x) / self.level.astype(x.dtype) for bound in (self.low, self.high)
        )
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


def find_domain(
    x: Array,
    shapes: Sequence[tuple[int, ...]],
    columns: Sequence[str] | None,
    value_range: Any = None,
    resolution: Any = None,
    fixed: Any = None,
) -> Domain:
    """`shapes` are one input's, as the data and as the model have it."""
    low, high = x.min(axis=0).astype(float), x.max(axis=0).astype(float)
    whole = np.ones(x.shape[1], bool) if x.dtype.kind != "f" else _on_grid(x, 1)
    eight_bit = not whole.all() and low.min() >= 0 and high.max() <= 1 and _on_grid(x, LEVELS).all()
    like_pixels = eight_bit or (whole.all() and low.min() >= 0 and 1 < high.max() <= LEVELS)
    picture = _picture(shapes, bool(like_pixels))
    data_low, data_high = low, high
    if picture:
        low, high, whole = (
            np.full_like(values, pick(values)) for values, pick in ((low, min), (high, max), (whole, all))
        )
    steps = np.full_like(low, 1 / LEVELS) if eight_bit else whole.astype(float)

    def given(what: str, value: Any, default: Array) -> Array:
        return _per_value(what, value, default, shapes[0], columns)

    if value_range is not None:
        lows, highs = _ends(value_range)
        low, high = given("value_range", lows, low), given("value_range", highs, high)
        if x.dtype.kind == "f":
            low, high = low.astype(x.dtype).astype(float), high.astype(x.dtype).astype(float)
        if (outside := (data_low < low) | (data_high > high)).any():
            at = int(outside.argmax())
            raise InputError(
                f"Value {columns[at] if columns else at!r} runs from {data_low[at]:g} to {data_high[at]:g} in the "
                f"data, outside value_range ({low[at]:g}, {high[at]:g}). Widen the range."
            )
    if resolution is not None:
        steps = given("resolution", resolution, steps)
    if (steps < 0).any() or (x.dtype.kind != "f" and ((steps % 1 > 0) | (steps == 0)).any()):
        raise InputError(
            "resolution must be 0 (continuous) or more, and a whole number above 0 for integer data."
        )
    if x.dtype.kind != "f":
        low, high = (
            np.maximum(np.ceil(low), np.iinfo(x.dtype).min),
            np.minimum(np.floor(high), np.iinfo(x.dtype).max),
        )
    return Domain(x.dtype, low, high, steps, _held(fixed, shapes[0], columns), picture)


def chunks(x: Array, values: int = 2**20) -> Iterator[slice]:
    rows = max(1, values // max(1, math.prod(x.shape[1:])))
    return (slice(start, start + rows) for start in range(0, len(x), rows))


def _on_grid(x: Array, per_unit: int) -> Array:
    """For each column: are all values multiples of 1 / per_unit?"""
    result = np.ones(x.shape[1], bool)
    for rows in chunks(x):
        scaled = x[rows] * np.float32(per_unit)
        result &= (np.abs(scaled - np.rint(scaled)) <= (1e-4 if per_unit > 1 else 0)).all(axis=0)
        if not result.any():
            break
    return result


def _picture(shapes: Sequence[tuple[int, ...]], like_pixels: bool) -> tuple[int, ...] | None:
    for shape in reversed(shapes):
        if len(sides := tuple(side for side in shape if side > 1)) > 1:
            return sides
    side = math.isqrt(math.prod(shapes[0]))
    return (side, side) if like_pixels and side >= 8 and side**2 == math.prod(shapes[0]) else None


def _ends(value_range: Any) -> tuple[Any, Any]:
    try:
        if isinstance(value_range, Mapping):
            ends = {column: _ends(pair) for column, pair in value_range.items()}
            return {c: pair[0] for c, pair in ends.items()}, {c: pair[1] for c, pair in ends.items()}
        low, high = value_range
    except (TypeError, ValueError):
        raise InputError(
            f"value_range is (low, high), or {{column: (low, high)}}, not {value_range!r}."
        ) from None
    return low, high


def _per_value(
    what: str, given: Any, default: Array, shape: tuple[int, ...], columns: Sequence[str] | None
) -> Array:
    values = default.copy()
    places = (
        [_position(what, key, len(values), columns) for key in given] if isinstance(given, Mapping) else None
    )
    try:
        if places is None:
            values[:] = np.broadcast_to(given, shape).ravel()
        else:
            values[places] = list(given.values())
    except (TypeError, ValueError):
        raise InputError(
            f"{what} takes a number, one for each value of an input {shape}, or a dict by column."
        ) from None
    if not np.isfinite(values).all():
        raise InputError(f"{what} must be finite.")
    return values


def _held(fixed: Any, shape: tuple[int, ...], columns: Sequence[str] | None) -> Array:
    held = np.zeros(math.prod(shape), bool)
    if fixed is None:
        return held
    mask = np.asarray(fixed)
    if mask.dtype != bool:
        held[[_position("fixed", key, len(held), columns) for key in np.ravel(np.array(fixed, object))]] = (
            True
        )
    elif mask.size == held.size or mask.shape == shape[:-1]:  # the second holds every channel of a pixel
        held[:] = mask.ravel().repeat(held.size // mask.size)
    else:
        raise InputError(f"A mask for `fixed` must have an input's shape {shape}, not {mask.shape}.")
    return held


def _position(what: str, key: Any, size: int, columns: Sequence[str] | None) -> int:
    if columns and key in columns:
        return list(columns).index(key)
    if isinstance(key, int | np.integer) and 0 <= key < size:
        return int(key)
    raise InputError(
        f"{what} names {key!r}, which is neither a column's name nor a number from 0 to {size - 1}."
    )
