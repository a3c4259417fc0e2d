"""What is asked of the next move, as linear rows. Slopes and moves are (attempts, inputs), in levels."""

from typing import NamedTuple

import numpy as np

from deepcover_lab.network.arrays import Array

MAX_TURN = 30.0  # times the slope: how much of the last one may be mixed in
PARALLEL = 0.01  # the least squared sine that two rows are taken to have between them
TINY = np.float32(1e-20)

dot = np.vecdot


class Row(NamedTuple):
    """Asks for `slope @ move >= need`."""

    slope: Array
    need: Array

    def ahead(self, low: Array, high: Array) -> Array:
        """The longest move up the slope, where each value may move from `low` to `high`."""
        move = self.slope / TINY
        return np.minimum(np.maximum(move, low, out=move), high, out=move)

    def furthest(self, low: Array, high: Array) -> Array:
        """The most that such a move gains."""
        return dot(self.slope, self.ahead(low, high))

    def shortest(self, ahead: Array) -> Array:
        """The shortest move that meets it, of the values that have room `ahead`. It may go further than that."""
        move = self.slope * (ahead != 0)
        move *= np.minimum(self.need / np.maximum(dot(move, move), 1e-30), 1e20).astype(np.float32)[:, None]
        return move

    def turned(self, heading: Array, moved: Array) -> Row:
        """Without what would undo the last move, made along `heading`: two opposed bounds would zigzag."""
        if not (undone := np.minimum(dot(self.slope, moved), 0)).any():
            return self
        against = undone / np.maximum(dot(heading, moved), TINY)
        most = MAX_TURN * np.sqrt(dot(self.slope, self.slope) / np.maximum(dot(heading, heading), TINY))
        return Row(self.slope - np.maximum(against, -most)[:, None] * heading, self.need)


class Band(NamedTuple):
    """Asks for `low <= slope @ move <= high`."""

    slope: Array
    low: Array
    high: Array

    def nearest(self, change: Array | float) -> Array:
        return np.minimum(np.maximum(change, self.low), self.high)

    def joined(self, row: Row, low: Array, high: Array) -> Row:
        """One row whose shortest move is the shortest that meets both this and `row`."""
        first = self._joined(row, high > low)
        return self._joined(row, first.ahead(low, high) != 0)

    def _joined(self, row: Row, free: Array) -> Row:
        """The sum of the two, weighted by their Lagrange multipliers, where only the `free` values move."""
        own, across = row.slope * free, self.slope * free
        oo, aa = (dot(slope, slope).astype(float) + TINY for slope in (own, across))
        oa = dot(own, across).astype(float)
        to = self.nearest(drift := row.need * oa / oo)
        second = (to - drift) / np.maximum(aa - oa**2 / oo, PARALLEL * aa)
        first = np.maximum(row.need - second * oa, 0) / oo * (row.need > 0)
        to = np.where(first > 0, to, self.nearest(0))
        shares = np.array([first, np.where(first > 0, second, to / aa)])
        shares /= np.abs(shares).sum(axis=0) + TINY
        first, second = shares.astype(np.float32)[:, :, None]
        return Row(
            first * row.slope + second * self.slope, np.maximum(shares[0] * row.need + shares[1] * to, 0)
        )
