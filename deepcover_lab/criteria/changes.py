"""The ways one neuron's u can change: its sign, or by a value function.

Each can test two arrays of values, and can name the intervals that would satisfy it from a given start.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deepcover_lab.criteria.parts import Part
from deepcover_lab.errors import check_number
from deepcover_lab.network.arrays import Array

type Interval = tuple[Array, Array]


class Statistics(NamedTuple):
    """What the reference data shows of each neuron. Float32 rounding stays below `noise`."""

    low: Array
    high: Array
    spread: Array
    noise: Array

    def take(self, neurons: Array) -> Statistics:
        return Statistics(*(values[neurons] for values in self))


class Change(Part):
    """A value function."""

    def holds(self, u1: Array, u2: Array, stats: Statistics) -> Array:
        raise NotImplementedError

    def intervals(self, u1: Array, stats: Statistics) -> tuple[Interval, Interval]:
        """Where u2 may lie, below u1 and above it, even if u1 is off by the noise."""
        raise NotImplementedError

    def describe(self) -> str:
        raise NotImplementedError


@dataclass(frozen=True)
class SignChange:
    def holds(self, u1: Array, u2: Array, stats: Statistics) -> Array:
        return flips(u1, u2)

    def describe(self) -> str:
        return "changes sign"


@dataclass(frozen=True, repr=False)
class Ratio(Change):
    """u differs, and its size at one input is at least `s` times its size at the other."""

    s: float

    def __post_init__(self) -> None:
        check_number("Ratio's factor", self.s, above=1)

    def holds(self, u1: Array, u2: Array, stats: Statistics) -> Array:
        size1, size2 = np.abs(u1, dtype=float), np.abs(u2, dtype=float)
        return (u1 != u2) & ((size1 >= self.s * size2) | (size2 >= self.s * size1))

    def intervals(self, u1: Array, stats: Statistics) -> tuple[Interval, Interval]:
        factor = float(self.s)
        grown, shrunk = (np.abs(u1) + stats.noise) * factor, (np.abs(u1) - stats.noise) / factor
        positive = u1 >= 0
        return _outside(np.where(positive, shrunk, -grown), np.where(positive, grown, -shrunk))

    def describe(self) -> str:
        return f"grows or shrinks at least {self.s:g} times"


@dataclass(frozen=True, repr=False)
class Absolute(Change):
    """u moves by at least `d`."""

    d: float

    def __post_init__(self) -> None:
        check_number("Absolute's distance", self.d, above=0)

    def holds(self, u1: Array, u2: Array, stats: Statistics) -> Array:
        return np.abs(np.subtract(u1, u2, dtype=float)) >= self.d

    def intervals(self, u1: Array, stats: Statistics) -> tuple[Interval, Interval]:
        return _outside(u1 - stats.noise - float(self.d), u1 + stats.noise + float(self.d))

    def describe(self) -> str:
        return f"moves by at least {self.d:g}"


class Boundary(Change):
    """At the second input, u is outside the range that it takes on the reference data."""

    def holds(self, u1: Array, u2: Array, stats: Statistics) -> Array:
        return (u2 < stats.low) | (u2 > stats.high)

    def intervals(self, u1: Array, stats: Statistics) -> tuple[Interval, Interval]:
        below, above, _ = np.broadcast_arrays(stats.low - stats.noise, stats.high + stats.noise, u1)
        return _outside(below, above)

    def describe(self) -> str:
        return "leaves the range seen on the data"


def flips(u1: Array, u2: Array) -> Array:
    return (u1 >= 0) != (u2 >= 0)


def side_of(u: Array) -> Interval:
    """The half of the line with u's sign."""
    far = np.copysign(np.inf, u + 0.0, dtype=u.dtype)  # adding zero makes -0.0 positive
    return np.minimum(far, 0), np.maximum(far, 0)


def _outside(below: Array, above: Array) -> tuple[Interval, Interval]:
    far = np.full_like(below, np.inf)
    return (-far, below), (above, far)
