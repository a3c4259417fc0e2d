"""Which values of an input are in the same units: all of a picture's, a channel's, or each column alone."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deepcover_lab.inputs.domain import LEVELS
from deepcover_lab.inputs.grids import ENOUGH_ROWS, are_multiples, is_eight_bit
from deepcover_lab.network.arrays import Array, Shape, is_channels_first

STUDIED_VALUES = 2**17
MIN_SIDE, MIN_FLAT_SIDE, LARGE_SIDE = 4, 8, 16
ALIKE = 0.1  # of the whole span: what each value, or channel, must span to be in the same units
SMOOTH = 0.2  # how much better neighbouring pixels correlate than any two
TIGHTER = 0.9  # of the channels' spread: what another axis must reach to be taken for theirs


class Units(NamedTuple):
    """An input has these `sides`. Its units change along `axes`, and along no other."""

    sides: Shape
    axes: tuple[int, ...]

    @classmethod
    def table(cls, size: int) -> Units:
        return cls((size,), (0,))

    @property
    def picture(self) -> Shape | None:
        return None if self.axes else self.sides

    def pooled(self, x: Array) -> Array:
        """Flat inputs -> (values, units)."""
        moved = np.moveaxis(x.reshape(-1, *self.sides), [a + 1 for a in self.axes], range(-len(self.axes), 0))
        return moved.reshape(-1, math.prod(self.sides[axis] for axis in self.axes))

    @property
    def places(self) -> Array:
        """(repeats, units): where each unit's values lie in an input."""
        return self.pooled(np.arange(math.prod(self.sides)))

    def spread(self, values: Array) -> Array:
        """From a value for each unit to one for each place in an input."""
        shape = [side if axis in self.axes else 1 for axis, side in enumerate(self.sides)]
        return np.broadcast_to(values.reshape(shape), self.sides).flatten()


def find_units(x: Array, shape: Shape, model_shape: Shape, columns: Sequence[str] | None) -> Units:
    """`x` is flat. The shapes are one input's, as the data and as the model have it."""
    size = x.shape[1]
    table = Units.table(size)
    x = x[:: max(1, len(x) // max(2 * ENOUGH_ROWS, STUDIED_VALUES // size))].astype(float)
    shaped = [sides for s in (model_shape, shape) if len(sides := tuple(n for n in s if n > 1)) > 1]
    if not shaped:
        side = math.isqrt(size)
        is_square = side >= MIN_FLAT_SIDE and side**2 == size and are_numbered(columns)
        square = Units((side, side), ())
        return square if is_square and _is_flat_picture(x, square) else table
    whole = Units(shaped[0], ())
    if _is_picture(x, whole, has_channel_axis=len(model_shape) > 2):
        return whole
    channels = _channels(x, whole.sides)
    return channels if channels and not _mixes_kinds(x, channels) and _spans_agree(x, channels) else table


def are_numbered(columns: Sequence[str] | None) -> bool:
    """Pixels have no names, or such as pixel7 and 3x14."""
    return len({re.sub(r"\d+", "", name) for name in columns or ()}) <= 1


def _is_flat_picture(x: Array, square: Units) -> bool:
    if not _like_pixels(x) or _mixes_kinds(x, square, strays=square.sides[0] // 2):
        return False
    if len(x) < ENOUGH_ROWS:
        return square.sides[0] >= LARGE_SIDE and _fills_eight_bits(x)
    return _is_smooth(x, square.sides, (0, 1))


def _is_picture(x: Array, whole: Units, has_channel_axis: bool) -> bool:
    sides, colour = whole.sides, _colour_axis(whole.sides)
    plane = [axis for axis in range(len(sides)) if axis != colour]
    short, long = (pick(sides[axis] for axis in plane[-2:]) for pick in (min, max))
    is_smooth = _is_smooth(x, sides, plane[-2:])
    if short < MIN_SIDE or _mixes_kinds(x, whole, strays=short // 2 * is_smooth):
        return False
    if colour is not None and not _are_colours(Units(sides, (colour,)).pooled(x)):
        return False
    if short >= LARGE_SIDE and (_fills_eight_bits(x) or short == long and len(x) < ENOUGH_ROWS):
        return True
    if is_smooth:
        has_background = np.mean(x.min(axis=0) == x.min()) > 0.5  # so its edges may hardly vary
        return bool(has_background or _spans_agree(x, whole))
    looks_like_one = long <= 2 * short and (has_channel_axis or _fills_eight_bits(x))
    has_shades = ((x > x.min()) & (x < x.max())).any()
    return bool(looks_like_one and has_shades) and _spans_agree(x, whole)


def _colour_axis(sides: Shape) -> int | None:
    if is_channels_first(sides):
        return 0
    return len(sides) - 1 if len(sides) > 2 and sides[-1] <= 4 else None


def _are_colours(channels: Array) -> bool:
    spans = np.ptp(channels, axis=0)
    varied = channels[:, spans > 0]
    is_flag = ((varied == varied.min(axis=0)) | (varied == varied.max(axis=0))).all(axis=0)
    kinds = set(zip(is_flag, are_multiples(varied, 1)))
    if len(kinds) > 1 or is_flag.any() and channels.max() != LEVELS:
        return False
    return bool((spans[spans > 0] >= 3 * ALIKE * np.ptp(channels)).all())


def _like_pixels(x: Array) -> bool:
    return is_eight_bit(x) or bool(x.min() >= 0 and 1 < x.max() <= LEVELS and are_multiples(x, 1).all())


def _fills_eight_bits(x: Array) -> bool:
    return _like_pixels(x) and bool(x.max() <= 1 or x.max() > LEVELS / 2)


def _is_smooth(x: Array, sides: Shape, plane: Sequence[int]) -> bool:
    """Along each axis of the plane, do neighbours vary together much more than any two places do?"""
    deviations = (x - x.mean(axis=0, dtype=float)).reshape(-1, *sides)
    variance = np.square(deviations).mean()
    if len(x) < ENOUGH_ROWS or not variance:
        return False
    anywhere = np.square(deviations.mean(axis=tuple(axis + 1 for axis in plane))).mean()
    lines = (np.moveaxis(deviations, axis + 1, 0) for axis in plane)
    return all((line[1:] * line[:-1]).mean() - anywhere > SMOOTH * (variance - anywhere) for line in lines)


def _channels(x: Array, sides: Shape) -> Units | None:
    """The usual axis, unless the values are clearly more alike within the slices of another.

    If that one is longer, it may as well be time, along which a series drifts. Then there is no telling.
    """
    usual = 0 if sides[0] <= 4 < sides[-1] else len(sides) - 1

    def spread(axis: int) -> float:
        deviations = Units(sides, (axis,)).pooled(x).std(axis=0, dtype=float)
        typical = np.exp(np.log(deviations + 1e-30).mean())
        return typical * (TIGHTER if axis == usual else 1)

    axis = min(range(len(sides)), key=spread)
    return Units(sides, (axis,)) if sides[axis] <= sides[usual] else None


def _mixes_kinds(x: Array, units: Units, strays: int = 0) -> bool:
    """Would a flag, or a whole number, share its units with values that are not such?

    In a small sample a few pixels, the `strays`, look like flags: they are either blank or saturated.
    """
    low, high = x.min(axis=0), x.max(axis=0)
    at_low, at_high = (x == low).sum(axis=0), (x == high).sum(axis=0)
    has_two_values = at_low + at_high == len(x)
    least = max(3, len(x) / 20) if strays or _fills_eight_bits(x) else 1
    is_flag = has_two_values & (np.minimum(at_low, at_high) >= least)
    is_flag &= is_flag.sum() > strays and len(x) >= ENOUGH_ROWS
    has_more = at_low + at_high < len(x)
    pooled, whole = units.pooled, are_multiples(x, 1)
    ends = [np.where(is_flag, end, np.nan) for end in (low, high)]
    unlike_flags = np.any([np.fmin.reduce(pooled(end)) < np.fmax.reduce(pooled(end)) for end in ends], axis=0)
    flags_among_others = pooled(is_flag).any(axis=0) & pooled(has_more).any(axis=0)
    whole_among_others = pooled(whole & has_more).any(axis=0) & pooled(~whole).any(axis=0)
    return bool((unlike_flags | flags_among_others | whole_among_others).any())


def _spans_agree(x: Array, units: Units) -> bool:
    """Does each value that varies span a fair share of what its unit spans?"""
    spans = np.ptp(x, axis=0)
    whole = units.spread(np.ptp(units.pooled(x), axis=0))
    return len(x) < ENOUGH_ROWS or bool(((spans == 0) | (spans >= ALIKE * whole)).all())
