"""Works out the Domain: what the data shows, and then what the user's options say instead."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deepcover_lab.errors import InputError, Option
from deepcover_lab.inputs.domain import LEVELS, Domain
from deepcover_lab.network.arrays import Array, Shape, chunks


def find_domain(
    x: Array,
    shapes: tuple[Shape, Shape],
    columns: Sequence[str] | None,
    value_range: Any = None,
    resolution: Any = None,
    fixed: Any = None,
    holds_ids: bool = False,
) -> Domain:
    """`x` is flat. `shapes` are one input's, as the data and as the model have it."""
    domain, places = _shown_by(x, shapes, columns), _Places(shapes[0], columns)
    if holds_ids:
        domain = replace(domain, picture=None, holds_ids=True)
    if value_range is not None:
        domain = _with_range(domain, x, value_range, places)
    if resolution is not None:
        steps = places.numbers("resolution", resolution, domain.resolution)
        if (steps < 0).any() or (x.dtype.kind != "f" and ((steps % 1 > 0) | (steps == 0)).any()):
            raise InputError(
                "resolution must be 0 (continuous) or more, and a whole number above 0 for integer data."
            )
        domain = replace(domain, resolution=steps)
    return domain if fixed is None else replace(domain, fixed=places.mask(fixed))


def _shown_by(x: Array, shapes: tuple[Shape, Shape], columns: Sequence[str] | None) -> Domain:
    low, high = x.min(axis=0).astype(float), x.max(axis=0).astype(float)
    whole = np.ones(x.shape[1], bool) if x.dtype.kind != "f" else _on_grid(x, 1)
    eight_bit = not whole.all() and low.min() >= 0 and high.max() <= 1 and _on_grid(x, LEVELS).all()
    like_pixels = bool(eight_bit or (whole.all() and low.min() >= 0 and 1 < high.max() <= LEVELS))
    picture = _picture(shapes, like_pixels and _are_numbered(columns))
    if picture:
        # The channels of a series, (steps, channels), each have units of their own.
        is_series = not like_pixels and shapes[1] == picture and len(picture) == 2
        channels = picture[1] if is_series and picture[0] != picture[1] else 1
        low, high, whole = (
            np.resize(pick(values.reshape(-1, channels), axis=0), len(values))
            for values, pick in ((low, np.min), (high, np.max), (whole, np.all))
        )
    steps = np.full_like(low, 1 / LEVELS) if eight_bit else whole.astype(float)
    return Domain(x.dtype, low, high, steps, np.zeros(len(low), bool), picture)


def _on_grid(x: Array, per_unit: int) -> Array:
    """For each column: are all values multiples of 1 / per_unit?"""
    result = np.ones(x.shape[1], bool)
    for rows in chunks(x):
        scaled = x[rows] * np.float32(per_unit)
        result &= (np.abs(scaled - np.rint(scaled)) <= (1e-4 if per_unit > 1 else 0)).all(axis=0)
        if not result.any():
            break
    return result


def _are_numbered(columns: Sequence[str] | None) -> bool:
    """Pixels have no names, or such as pixel7 and 3x14."""
    return len({re.sub(r"\d+", "", name) for name in columns or ()}) <= 1


def _picture(shapes: Sequence[Shape], like_pixels: bool) -> Shape | None:
    for shape in reversed(shapes):
        if len(sides := tuple(side for side in shape if side > 1)) > 1:
            return sides
    side = math.isqrt(math.prod(shapes[0]))
    return (side, side) if like_pixels and side >= 8 and side**2 == math.prod(shapes[0]) else None


def _with_range(domain: Domain, x: Array, value_range: Any, places: "_Places") -> Domain:
    lows, highs = _ends(value_range)
    low = places.numbers("value_range", lows, domain.low)
    high = places.numbers("value_range", highs, domain.high)
    if x.dtype.kind == "f":
        low, high = low.astype(x.dtype).astype(float), high.astype(x.dtype).astype(float)
    else:
        holds = np.iinfo(x.dtype)
        low, high = np.maximum(np.ceil(low), holds.min), np.minimum(np.floor(high), holds.max)
    least, most = x.min(axis=0), x.max(axis=0)
    if (outside := (least < low) | (most > high)).any():
        at = int(outside.argmax())
        raise InputError(
            f"Value {places.columns[at] if places.columns else at!r} runs from {least[at]:g} to {most[at]:g} in "
            f"the data, outside ",
            Option("value_range", python="value_range"),
            f" ({low[at]:g}, {high[at]:g}). Widen it.",
        )
    return replace(domain, low=low, high=high)


def _ends(value_range: Any) -> tuple[Any, Any]:
    if isinstance(value_range, Mapping):
        ends = {column: _ends(pair) for column, pair in value_range.items()}
        return {c: pair[0] for c, pair in ends.items()}, {c: pair[1] for c, pair in ends.items()}
    try:
        low, high = value_range
    except (TypeError, ValueError):
        raise InputError(
            f"value_range is (low, high), or {{column: (low, high)}}, not {value_range!r}."
        ) from None
    return low, high


@dataclass(frozen=True)
class _Places:
    """The values of one input, as the user's options refer to them."""

    shape: Shape
    columns: Sequence[str] | None

    def numbers(self, what: str, given: Any, default: Array) -> Array:
        values = default.copy()
        named = [self.position(what, key) for key in given] if isinstance(given, Mapping) else None
        try:
            if named is None:
                values[:] = np.broadcast_to(given, self.shape).ravel()
            else:
                values[named] = list(given.values())
        except (TypeError, ValueError):
            raise InputError(
                Option(what),
                f" takes a number, one for each value of an input {self.shape}, or a dict by column.",
            ) from None
        if not np.isfinite(values).all():
            raise InputError(Option(what), " must be finite.")
        return values

    def mask(self, fixed: Any) -> Array:
        size, mask = math.prod(self.shape), np.asarray(fixed)
        if mask.dtype != bool:
            named = [self.position("fixed", key) for key in np.ravel(np.array(fixed, object))]
            return np.isin(np.arange(size), named)
        if mask.size == size or mask.shape == self.shape[:-1]:  # the second holds every channel of a pixel
            return mask.ravel().repeat(size // mask.size)
        raise InputError(f"A mask for `fixed` must have an input's shape {self.shape}, not {mask.shape}.")

    def position(self, what: str, key: Any) -> int:
        size = math.prod(self.shape)
        if self.columns and key in self.columns:
            return list(self.columns).index(key)
        if isinstance(key, int | np.integer) and 0 <= key < size:
            return int(key)
        raise InputError(
            Option(what),
            f" names {key!r}, which is neither a column's name nor a number from 0 to {size - 1}.",
        )
