"""One half of a criterion: what a layer and a feature in it must do between two inputs."""

import math
from dataclasses import dataclass

import numpy as np

from deepcover_lab.criteria.changes import Change, Interval, SignChange, Statistics, flips, side_of
from deepcover_lab.criteria.distances import LayerDistance
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Layer

NARROW = 0.05  # of a neuron's spread: an interval below this is hard to land in


@dataclass(frozen=True)
class Clause:
    """The feature shows `change`. In the condition's layer the rest keep their signs, but for `omega`."""

    change: Change | SignChange | None  # None: the feature is the whole layer
    omega: float = 0.0
    distance: LayerDistance | None = None

    @property
    def flips_sign(self) -> bool:
        return isinstance(self.change, SignChange)

    def shows(self, u1: Array, u2: Array, stats: Statistics) -> Array:
        """Neuron by neuron: does it make the change? A change of value must keep the sign."""
        if self.change is None:
            return np.ones(u1.shape, bool)
        changed = self.change.holds(u1, u2, stats)
        return changed if self.flips_sign else changed & ~flips(u1, u2)

    def goes_as_far(self, u1: Array, u: Array, stats: Statistics, u2: Array) -> Array:
        """Does u, too, make the change that u2 makes: the same way, and at least as much as is asked?"""
        if not isinstance(self.change, Change):
            return flips(u1, u)
        (_, below), (above, _) = self.change.intervals(u1, stats._replace(noise=0 * stats.noise))
        is_enough = self.change.holds(u1, u, stats) | np.where(u2 < u1, u <= below, u >= above)
        return is_enough & (np.sign(u - u1) * np.sign(u2 - u1) > 0)

    def allowance(self, layer: Layer, feature_size: Array | int) -> Array:
        """How many of the layer's neurons may change sign."""
        return np.maximum(feature_size, math.floor(self.omega * layer.size)) * self.flips_sign

    def layer_holds(
        self, u1: Array, u2: Array, layer: Layer, feature_size: Array | int, noise: Array | None = None
    ) -> Array:
        """(batch, neurons) twice -> (batch,). A sign within the noise of zero counts as changed."""
        changed = flips(u1, u2)
        if noise is not None:
            changed |= (np.minimum(np.abs(u1), np.abs(u2)) < noise) & (u1 != u2)
        holds = np.count_nonzero(changed, axis=1) <= self.allowance(layer, feature_size)
        return holds & self.stays_near(u1, u2, layer, noise is not None)

    def stays_near(self, u1: Array, u2: Array, layer: Layer, with_margin: bool = False) -> Array:
        if self.distance is None:
            return np.ones(len(u1), bool)
        return self.distance.between(u1, u2, layer) <= self.distance.d * (0.999 if with_margin else 1)

    def rest_bounds(self, u1: Array) -> Interval:
        """Where the neurons outside the feature must stay."""
        low, high = side_of(u1)
        if self.distance is None:
            return low, high
        move = 0.99 * self.distance.neuron_bound
        return np.maximum(low, u1 - move), np.minimum(high, u1 + move)

    def bounds(self, u1: Array, stats: Statistics, other_way: bool = False) -> Interval:
        """Where the feature's neurons must go: the easier of the two ways. Low > high if there is none."""
        if self.change is None:
            return side_of(u1)
        if isinstance(self.change, SignChange):
            return side_of(-(u1 + 0.0) - np.finfo(u1.dtype).tiny)
        floor, ceiling = side_of(u1)
        ways = [(np.maximum(a, floor), np.minimum(b, ceiling)) for a, b in self.change.intervals(u1, stats)]
        is_narrow = [high - low < NARROW * stats.spread for low, high in ways]
        down, up = (gap(u1, way, stats) + narrow * stats.spread for way, narrow in zip(ways, is_narrow))
        go_down = np.where(np.isfinite(down + up), (down < up) != other_way, down < up)
        return np.where(go_down, ways[0][0], ways[1][0]), np.where(go_down, ways[0][1], ways[1][1])


def gap(u: Array, interval: Interval, stats: Statistics) -> Array:
    """How far u is from the interval; infinitely, if the noise leaves no room in it."""
    low, high = interval
    return np.where(high - low > 8 * stats.noise, np.maximum(np.maximum(low - u, u - high), 0), np.inf)
