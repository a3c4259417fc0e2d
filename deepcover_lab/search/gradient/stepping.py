"""The next step of each attempt, from linear rows. Arrays are (attempts, inputs), in levels, or (attempts,)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from deepcover_lab.network.arrays import Array

MAX_TURN = 30.0  # times the gradient: how much of the last one may be mixed in
PARALLEL = 0.01  # the least squared sine that two rows are taken to have between them
LOST = 0.5  # of what is needed: a move that is further off once it is rounded is chosen on the grid
FINE = 3  # times the most that one tick gains: a smaller need is always met on the grid
ENOUGH = 0.25  # of what is needed: a remainder that is left for the next step
MATCHES = 3
NEAR_BAND = 3  # times the most that one tick gains
TINY = np.float32(1e-20)

dot = np.vecdot


class Row(NamedTuple):
    """Asks for `slope @ move >= need`."""

    slope: Array
    need: Array

    def furthest(self, low: Array, high: Array) -> Array:
        """The most that a move between `low` and `high` gains."""
        return dot(self.slope.clip(0, np.inf), high - low) + dot(self.slope, low)


class Band(NamedTuple):
    """Asks for `low <= slope @ move <= high`."""

    slope: Array
    low: Array
    high: Array


class Grid(NamedTuple):
    rounded: Callable[[Array], Array]
    tick: Array  # zero for a continuous value
    is_whole: bool  # none is


def turned(row: Row, heading: Array, moved: Array) -> Row:
    """Without what would undo the last move, made along `heading`: two opposed bounds would zigzag."""
    if not (undone := np.minimum(dot(row.slope, moved), 0)).any():
        return row
    against = undone / np.maximum(dot(heading, moved), TINY)
    most = MAX_TURN * np.sqrt(dot(row.slope, row.slope) / np.maximum(dot(heading, heading), TINY))
    return Row(row.slope - np.maximum(against, -most)[:, None] * heading, row.need)


def joined(row: Row, band: Band, low: Array, high: Array) -> Row:
    """One row whose shortest move is the shortest that meets both, if it moves only values that have room."""
    free = high > low
    for _ in range(2):  # which values have room depends on the row that comes out
        own, across = row.slope * free, band.slope * free
        oo, oa, aa = (dot(*two).astype(float) for two in ((own, own), (own, across), (across, across)))
        oo, aa = oo + TINY, aa + TINY
        drift = row.need * oa / oo
        to = np.minimum(np.maximum(drift, band.low), band.high)
        second = (to - drift) / np.maximum(aa - oa**2 / oo, PARALLEL * aa)
        first = np.maximum(row.need - second * oa, 0) / oo * (row.need > 0)
        to = np.where(first > 0, to, np.minimum(np.maximum(0, band.low), band.high))
        second = np.where(first > 0, second, to / aa)
        shares = np.array([first, second]) / (first + np.abs(second) + TINY)
        first, second = shares.astype(np.float32)[:, :, None]
        slope = first * row.slope + second * band.slope
        free = _has_room(slope, low, high)
    return Row(slope, np.maximum(shares[0] * row.need + shares[1] * to, 0))


def shortest(row: Row, low: Array, high: Array) -> Array:
    """The shortest move that meets the row, of the values that have room. It may pass `low` and `high`."""
    move = row.slope * _has_room(row.slope, low, high)
    move *= np.minimum(row.need / np.maximum(dot(move, move), 1e-30), 1e20).astype(np.float32)[:, None]
    return move


def on_the_grid(row: Row, grid: Grid, step: Array, rounded: Array, low: Array, high: Array) -> None:
    """Where rounding would spoil the move from `rounded` to `step`, changes `step` to move a few values by a tick.

    Spread over many pixels, a move can round to nothing, or to far more than was needed.
    """
    worth = _worth(row.slope, grid, rounded, low, high)
    is_off = dot(row.slope, grid.rounded(step) - rounded) < LOST * row.need
    if len(rows := np.flatnonzero(is_off | ((row.need < FINE * worth.max(axis=1)) & grid.is_whole))):
        ticks = _ticks(worth[rows], row.need[rows]) * np.sign(row.slope[rows]) * grid.tick
        step[rows] = rounded[rows] + ticks + (step[rows] - rounded[rows]) * (grid.tick == 0)


def into_the_band(band: Band, grid: Grid, step: Array, rounded: Array, low: Array, high: Array) -> None:
    """Where the move just misses the band once it is rounded, changes `step` to make up for that."""
    now = grid.rounded(step)
    drift = dot(band.slope, now - rounded)
    short = np.minimum(np.maximum(drift, band.low), band.high) - drift
    is_near = np.abs(short) < NEAR_BAND * (np.abs(band.slope) * grid.tick).max(axis=1)
    if len(rows := np.flatnonzero((short != 0) & is_near)):
        slope, short, now = (
            band.slope[rows] * np.sign(short[rows, None], dtype="f"),
            np.abs(short[rows]),
            now[rows],
        )
        worth = _worth(slope, grid, now, low[rows], high[rows]) * (now == rounded[rows])
        need = short + np.minimum((band.high - band.low)[rows], short) / 2
        step[rows] += _ticks(worth, need) * np.sign(slope) * grid.tick


def _has_room(slope: Array, low: Array, high: Array) -> Array:
    return ((slope > 0) & (high > 0)) | ((slope < 0) & (low < 0))


def _worth(slope: Array, grid: Grid, at: Array, low: Array, high: Array) -> Array:
    """What each value gains by one tick up the slope, if it has room for that."""
    half = grid.tick / 2
    return (
        np.abs(slope) * grid.tick * (((slope > 0) & (at + half < high)) | ((slope < 0) & (at - half > low)))
    )


def _ticks(worth: Array, need: Array) -> Array:
    """A mask of few values whose worth adds up to about what is needed: the largest, then those that fit the rest."""
    rows, need = np.arange(len(worth)), need.astype(np.float32)
    chosen = np.zeros(worth.shape, bool)
    if len(far := np.flatnonzero(need > MATCHES * worth.max(axis=1))):
        ordered = np.sort(worth[far], axis=1)[:, ::-1]
        last = np.count_nonzero(ordered.cumsum(axis=1) <= need[far, None], axis=1) - 1
        chosen[far] = worth[far] > ordered[np.arange(len(far)), last, None]
    left, worth = need - dot(worth, chosen), worth * ~chosen
    for _ in range(MATCHES):
        best = np.abs(worth - left[:, None]).argmin(axis=1)
        gain = worth[rows, best] * (left > ENOUGH * need)
        chosen[rows, best] |= gain > 0
        left, worth[rows, best] = left - gain, 0
    return chosen
