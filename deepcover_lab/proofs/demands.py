"""What a criterion asks of two inputs, loosened by the noise, as inequalities that bounds or a MILP can rule out."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deepcover_lab.criteria.changes import Absolute, Boundary, Change, Interval, Ratio, SignChange, Statistics
from deepcover_lab.network.arrays import Array
from deepcover_lab.proofs.cone import Cone


class Row(NamedTuple):
    """`first * u1 + second * u2 >= least`."""

    first: float
    second: float
    least: Array | float = 0.0

    def highest(self, u1: Interval, u2: Interval) -> Array:
        return self.first * u1[self.first > 0] + self.second * u2[self.second > 0]


@dataclass(frozen=True)
class Demand:
    """In one layer, `neurons` show `change`, and all but `spare` of `rest` keep their signs."""

    layer: str
    neurons: tuple[int, ...]
    change: Change | SignChange | None
    rest: tuple[int, ...] = ()
    spare: int = 0
    move: float = np.inf  # no neuron of `rest` moves further

    def ways(self, stats: Statistics) -> Iterator[list[Row]]:
        """A neuron shows the change only if all the rows of one way hold."""
        change = self.change
        for side in (1, -1):
            if isinstance(change, SignChange):
                yield [Row(side, 0), Row(0, -side)]
                continue
            kept = [Row(side, 0), Row(0, side)]
            if isinstance(change, Ratio):
                options = Row(-side * change.s, side), Row(side, -side * change.s)
            elif isinstance(change, Absolute):
                options = Row(-1, 1, change.d), Row(1, -1, change.d)
            else:
                options = (
                    Row(0, 1, stats.high[list(self.neurons)]),
                    Row(0, -1, -stats.low[list(self.neurons)]),
                )
            yield from ([*kept, row] for row in options)

    def may_hold(self, cone: Cone, u: Interval, first: Array, second: Array, stats: Statistics) -> Array:
        """`u` bounds the cone's layer on some boxes. Might x1 in box `first[i]` and x2 in `second[i]` do it?"""
        low, high = (end[:, cone.places(self.layer, self.neurons)] for end in u)
        u1, u2 = (low[first], high[first]), (low[second], high[second])
        fails = np.ones(u1[0].shape, bool)
        for way in self.ways(stats) if self.neurons else ():
            fails &= np.any([row.highest(u1, u2) < row.least for row in way], axis=0)
        low, high = (end[:, cone.places(self.layer, self.rest)] for end in u)
        sign = (low > 0).view(np.int8) - (high < 0)
        ruled_out = fails.any(axis=1) | (
            np.count_nonzero(sign[first] * sign[second] < 0, axis=1) > self.spare
        )
        if self.move < np.inf:
            ruled_out |= (np.maximum(low[first] - high[second], low[second] - high[first]) > self.move).any(
                axis=1
            )
        return ~ruled_out

    def limit(self, cone: Cone, u: Interval) -> float | None:
        """How near a single neuron comes to its change within any one box, in the change's own measure."""
        if len(self.neurons) != 1 or self.rest or isinstance(self.change, Boundary):
            return None
        low, high = (end[:, cone.places(self.layer, self.neurons)] for end in u)
        nearest, furthest = np.maximum(low, -high), np.maximum(high, -low)
        if isinstance(self.change, Absolute):
            return float(np.minimum(high - low, furthest).max())
        return float((furthest / nearest).max() if isinstance(self.change, Ratio) else nearest.min())


type Question = tuple[Demand, ...]


def neurons_of(question: Question) -> Mapping[str, Array]:
    return {demand.layer: np.array(sorted(demand.neurons + demand.rest)) for demand in question}
