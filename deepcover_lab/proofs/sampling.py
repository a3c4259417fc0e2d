"""With few inputs, a dense sample near the data shows counterexamples in corners that no gradient leads to."""

import numpy as np
from scipy.spatial import KDTree

from deepcover_lab.network.arrays import Array
from deepcover_lab.proofs.budget import Budget
from deepcover_lab.proofs.setting import Counterexample, Setting

MOST_POINTS, AT_ONCE = 2**19, 2**12
PATTERNS = 2**22  # a layer's signs are hashed to a number below this
MOST_COMPARED, CLOSEST = 2**13, 3


class Sample:
    """Points near the data, with the signs there of the setting's two layers."""

    def __init__(self, setting: Setting, source: str, target: str, budget: Budget) -> None:
        space, cone, rng = setting.space, setting.cone, np.random.default_rng(0)
        self.setting, self._span = setting, np.maximum(np.ptp(space.everywhere().ends, axis=0)[0], 1e-300)
        self._keys = rng.integers(PATTERNS, size=len(cone.neurons[source]))
        parts = []
        for _ in range(int(np.clip(budget.left // cone.cost(AT_ONCE), 1, MOST_POINTS // AT_ONCE))):
            budget.spend(cone.cost(AT_ONCE))
            low, high = space.near(rng.integers(len(space.legal.x), size=AT_ONCE)).ends
            # Much of the sample lies on the boxes' faces, where neurons reach their extremes.
            points = space.rounded(low + (high - low) * rng.uniform(-0.25, 1.25, low.shape).clip(0, 1))
            before, after = (u >= 0 for u in cone.network.run(points, [source, target]).values())
            signs = (np.packbits(positive, axis=1) for positive in (before, after))
            parts.append((points.astype("f4"), (before @ self._keys % PATTERNS).astype("i4"), *signs))
        self._points, self._pattern, self._before, self._after = map(np.concatenate, zip(*parts))

    def flips(self, condition: int, decision: int) -> Counterexample:
        """Near points between which, of its layer, the condition alone changes sign, and so does the decision."""
        is_on, follows = _bit(self._before, condition), _bit(self._after, decision)
        rest, found = (self._pattern - is_on * self._keys[condition]) % PATTERNS, [self._points[:0]]
        for side in (follows, ~follows):
            ones, others = np.flatnonzero(is_on & side), np.flatnonzero(~is_on & ~side)
            ones = ones[np.isin(rest[ones], rest[others], kind="table")][:MOST_COMPARED]
            others = others[np.isin(rest[others], rest[ones], kind="table")][:MOST_COMPARED]
            if len(ones):
                here, there = (np.c_[self._points[rows] / self._span, rest[rows]] for rows in (ones, others))
                radius = min(self.setting.space.legal.radius, 0.9)  # other patterns are 1 or more away
                apart, nearest = KDTree(there).query(here, p=np.inf, distance_upper_bound=radius)
                best = np.argsort(apart, kind="stable")[: min(CLOSEST, np.isfinite(apart).sum())]
                found += [self._points[ones[best]], self._points[others[nearest[best]]]]
        points = np.concatenate(found).astype(float)
        return Counterexample(points, np.full(len(points), -1))


def _bit(packed: Array, place: int) -> Array:
    return (packed[:, place // 8] >> (7 - place % 8) & 1).astype(bool)
