"""The steps that the data's values come in. Each column of `x` holds values in one unit."""

from typing import NamedTuple

import numpy as np

from deepcover_lab.inputs.domain import LEVELS
from deepcover_lab.network.arrays import Array, chunks

ENOUGH_ROWS = 8  # among fewer, two values or even steps may be chance
MAX_STEPS = 4096
REPEATED = 0.9  # the most distinct values, as a share of the rows


class Grid(NamedTuple):
    step: float
    values: Array  # those in the data, sorted


def are_multiples(x: Array, per_unit: int) -> Array:
    """For each column: are all values multiples of 1 / per_unit?"""
    result = np.ones(x.shape[1], bool)
    for rows in chunks(x) if x.dtype.kind == "f" else ():
        scaled = x[rows] * np.float32(per_unit)
        result &= (np.abs(scaled - np.rint(scaled)) <= (1e-4 if per_unit > 1 else 0)).all(axis=0)
        if not result.any():
            break
    return result


def is_eight_bit(x: Array) -> bool:
    """Are these pixels that were divided by 255?"""
    return bool(
        x.min() >= 0 and x.max() <= 1 and not are_multiples(x, 1).all() and are_multiples(x, LEVELS).all()
    )


def have_two_values(x: Array, low: Array, high: Array) -> Array:
    result = (high > low) & ((len(x) >= ENOUGH_ROWS) | ((low == 0) & (high == 1)))
    low, high = low.astype(x.dtype), high.astype(x.dtype)
    for rows in chunks(x):
        if not result.any():
            break
        result &= ((x[rows] == low) | (x[rows] == high)).all(axis=0)
    return result


def scaled_grid(column: Array) -> Grid | None:
    """The even steps of whole numbers that were shifted and scaled, if the values repeat and lie on such."""
    if len(column) < ENOUGH_ROWS:
        return None
    for some in column[: 2 * MAX_STEPS], column:
        if not 2 < len(values := np.unique(some).astype(float)) <= min(REPEATED * len(some), MAX_STEPS):
            return None
    gaps, span = np.diff(values), values[-1] - values[0]
    step = span / np.rint(gaps / gaps.min()).sum()
    rounding = 4 * np.spacing(np.float32(np.abs(values).max()))
    ticks = (values - values[0]) / step
    if span / step > MAX_STEPS or np.abs(ticks - np.rint(ticks)).max() > np.clip(rounding / step, 5e-4, 1e-2):
        return None
    # A measurement that was written with a few decimals is continuous all the same.
    decimals = np.log10(step), values[0] / step
    is_rounded = np.allclose(decimals, np.rint(decimals), rtol=0, atol=1e-2)
    return None if is_rounded and (values[0], values[-1]) != (0, 1) else Grid(float(step), values)
