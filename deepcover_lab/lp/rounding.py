"""From an LP's step to one on the data's grid."""

import numpy as np

from deepcover_lab.lp.arrays import Array
from deepcover_lab.lp.region import Region

WATCHED_ROWS = 24
MAX_MOVES = 24


def repaired(region: Region, step: Array, low: Array, high: Array, move: Array) -> Array | None:
    """Mend what rounding broke, by moving one value at a time by its `move`. None if that fails.

    Only the rows that a witness relies on count; an earlier layer may leave its pattern.
    """
    matters = np.union1d(np.flatnonzero(region.ease > 0), np.concatenate([region.targets, region.extra_rows]))
    slack = region.slack(step)[matters]
    if (slack >= -1e-9).all():
        return step
    size = np.where(region.ease[matters] > 0, region.ease[matters], 1.0)
    watched = np.argsort(slack / size)[: max(WATCHED_ROWS, np.count_nonzero(slack < 0))]
    slack, effect = (
        slack[watched] / size[watched],
        region.slopes(matters[watched]) * move / size[watched, None],
    )
    effect, step = np.concatenate([effect, -effect], axis=1), step.copy()
    for _ in range(MAX_MOVES):
        allowed = np.concatenate([step + move <= high + 1e-9, step - move >= low - 1e-9])
        shortfall = np.where(allowed, np.square(np.minimum(slack[:, None] + effect, 0)).sum(axis=0), np.inf)
        best = int(shortfall.argmin())
        if shortfall[best] >= np.square(np.minimum(slack, 0)).sum():
            return None
        backwards, value = divmod(best, len(step))
        step[value] += -move[value] if backwards else move[value]
        slack += effect[:, best]
        if shortfall[best] < 1e-18:
            return step
    return None
