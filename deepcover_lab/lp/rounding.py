"""From an LP's step to one on the data's grid."""

import numpy as np

from deepcover_lab.lp.region import Region
from deepcover_lab.network.arrays import Array

WATCHED_ROWS = 64
MAX_MOVES = 24
MAX_PASSES = 4
FIRST_MOVES = 32


def repaired(region: Region, step: Array, low: Array, high: Array, move: Array) -> Array | None:
    """Mend what rounding broke, by moving a value or two at a time by its `move`. None if that fails.

    Only the rows that a witness relies on count; an earlier layer may leave its pattern.
    """
    step = step.copy()
    for _ in range(MAX_PASSES):
        passes = region.true_passes(step)
        slack = region.slack(step, passes)[region.essential]
        if (slack >= -1e-9).all():
            return step
        size = np.where(region.ease[region.essential] > 0, region.ease[region.essential], 1.0)
        watched = np.argsort(slack / size)[:WATCHED_ROWS]
        effect = region.slopes(region.essential[watched], passes) * move / size[watched, None]
        if not _mend(step, slack[watched] / size[watched], effect, low, high, move):
            break
    return None


def _mend(step: Array, slack: Array, effect: Array, low: Array, high: Array, move: Array) -> bool:
    """Moves `step` in place. Says whether any move helped."""
    values = np.tile(np.flatnonzero(effect.any(axis=0)), 2)
    signs = np.repeat([1, -1], len(values) // 2)
    effect, change = effect[:, values] * signs, move[values] * signs
    for moves in range(MAX_MOVES):
        moved = step[values] + change
        allowed = np.flatnonzero((moved <= high[values] + 1e-9) & (moved >= low[values] - 1e-9))
        chosen = allowed[_best_moves(slack, effect[:, allowed], values[allowed])]
        if not len(chosen):
            return moves > 0
        step[values[chosen]] += change[chosen]
        slack += effect[:, chosen].sum(axis=1)
    return True


def _best_moves(slack: Array, effect: Array, values: Array) -> Array:
    """The one move that cuts the shortfall most or, failing that, the two. None if nothing cuts it."""
    now, after = _shortfall(slack), slack[:, None] + effect
    singly = _shortfall(after)
    if now == 0 or not len(singly):
        return np.zeros(0, int)
    if singly.min() < now:
        return np.array([singly.argmin()])
    # First come the moves that mend most, whatever they break.
    firsts = np.argsort(_shortfall(after[slack < 0]))[:FIRST_MOVES]
    jointly = _shortfall(after[:, firsts, None] + effect[:, None]) + (values[firsts, None] == values) * now
    first, second = np.unravel_index(jointly.argmin(), jointly.shape)
    return np.array([firsts[first], second] if jointly[first, second] < now else [], int)


def _shortfall(slack: Array) -> Array:
    return np.square(np.minimum(slack, 0)).sum(axis=0)
