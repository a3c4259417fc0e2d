"""From a count among sampled pairs to a share of all pairs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from deepcover_lab.coverage.metadata import Total

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    """The interval's ends are None where the share is a plain count."""

    share: float | None
    low: float | None = None
    high: float | None = None


def estimate(counts: Sequence[int], totals: Sequence[Total]) -> Estimate:
    """Each two layers are sampled on their own, and weigh as many pairs as they have.

    Each gets a Clopper-Pearson interval, and their distances from the share add as squares.
    """
    sizes = [total.all_pairs or total.pairs for total in totals]
    if not sum(sizes):
        return Estimate(None)
    if sizes == [total.pairs for total in totals]:
        return Estimate(sum(counts) / sum(sizes))
    layers = [(count, total.pairs, size) for count, total, size in zip(counts, totals, sizes) if size]
    share, low, high = np.array([_among_all(*layer) for layer in layers]).T / sum(sizes)
    middle = min(float(share.sum()), 1.0) if sum(counts) < sum(total.pairs for total in totals) else 1.0
    below, above = (float(np.linalg.norm(end - share)) for end in (low, high))
    return Estimate(middle, max(middle - below, 0.0), min(middle + above, 1.0))


def _among_all(count: int, drawn: int, size: int) -> tuple[float, float, float]:
    """How many of all the pairs would count: most likely, at least and at most."""
    if drawn == size:
        return count, count, count
    worth = (size - 1) / (size - drawn)  # of one draw, as none is put back
    hits, misses, tail = count * worth, (drawn - count) * worth, (1 - CONFIDENCE) / 2
    low = betaincinv(hits, misses + 1, tail) if hits else 0.0
    high = betaincinv(hits + 1, misses, 1 - tail) if misses else 1.0
    return size * count / drawn, max(size * low, count), min(size * high, size - drawn + count)
