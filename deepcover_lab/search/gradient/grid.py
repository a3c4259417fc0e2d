"""Steps for data on a grid. Spread over many pixels, a move can round to nothing, or to far more than was needed.

`step` is where each attempt means to go from `rounded`, and is changed in place. `low` and `high` bound it.
"""

from typing import NamedTuple

import numpy as np

from deepcover_lab.inputs.domain import Domain
from deepcover_lab.network.arrays import Array
from deepcover_lab.search.gradient.rows import Band, Row, dot

LOST = 0.5  # of what is needed: a move that gains less once it is rounded is chosen tick by tick
FEW_TICKS = 3  # so is one that needs no more than this many of the best
ENOUGH = 0.25  # of what is needed: a remainder that is left for the next step


class Grid(NamedTuple):
    domain: Domain
    tick: Array  # zero for a continuous value
    is_whole: bool  # none that can move is

    @classmethod
    def of(cls, domain: Domain) -> Grid:
        return cls(domain, domain.tick.astype(np.float32), bool(domain.tick[domain.movable].all()))

    def meet(self, row: Row, step: Array, rounded: Array, low: Array, high: Array) -> None:
        """Where rounding would spoil the move, a few values move by one tick instead."""
        worth = self._worth(row.slope, rounded, low, high)
        is_lost = dot(row.slope, self.domain.rounded(step) - rounded) < LOST * row.need
        is_fine = (row.need < FEW_TICKS * worth.max(axis=1)) & self.is_whole
        if len(rows := np.flatnonzero(is_lost | is_fine)):
            ticks = _fitting(worth[rows], row.need[rows]) * np.sign(row.slope[rows]) * self.tick
            step[rows] = np.where(self.tick > 0, rounded[rows] + ticks, step[rows])

    def land(self, band: Band, step: Array, rounded: Array, low: Array, high: Array) -> None:
        """Where the move just misses the band once it is rounded, other values make up for that."""
        now = self.domain.rounded(step)
        off = band.nearest(drift := dot(band.slope, now - rounded)) - drift
        is_near = np.abs(off) < FEW_TICKS * (np.abs(band.slope) * self.tick).max(axis=1)
        if len(rows := np.flatnonzero((off != 0) & is_near)):
            slope, short = band.slope[rows] * np.sign(off[rows, None], dtype=np.float32), np.abs(off[rows])
            worth = self._worth(slope, now[rows], low[rows], high[rows]) * (now[rows] == rounded[rows])
            need = short + np.minimum((band.high - band.low)[rows], short) / 2
            step[rows] += _fitting(worth, need) * np.sign(slope) * self.tick

    def _worth(self, slope: Array, at: Array, low: Array, high: Array) -> Array:
        """What each value gains by one tick up the slope, if it has room for that."""
        half = self.tick / 2
        has_room = ((slope > 0) & (at + half < high)) | ((slope < 0) & (at - half > low))
        return np.abs(slope) * self.tick * has_room


def _fitting(worth: Array, need: Array) -> Array:
    """A mask of few values whose worth adds up to about what is needed: the largest, then those that fit the rest."""
    rows, need = np.arange(len(worth)), need.astype(np.float32)
    chosen = np.zeros(worth.shape, bool)
    if len(far := np.flatnonzero(need > FEW_TICKS * worth.max(axis=1))):
        ordered = np.sort(worth[far], axis=1)[:, ::-1]
        last = (ordered.cumsum(axis=1) <= need[far, None]).sum(axis=1, dtype=np.int32) - 1
        chosen[far] = worth[far] > ordered[np.arange(len(far)), last, None]
    left, worth = need - dot(worth, chosen), worth * ~chosen
    for _ in range(FEW_TICKS):
        best = np.abs(worth - left[:, None]).argmin(axis=1)
        gain = worth[rows, best] * (left > ENOUGH * need)
        chosen[rows, best] |= gain > 0
        left, worth[rows, best] = left - gain, 0
    return chosen
