"""How far a feature has to go from each start."""

from collections.abc import Callable, Hashable
from functools import partial

import numpy as np

from deepcover_lab.criteria.changes import Statistics
from deepcover_lab.network.arrays import Array, slices
from deepcover_lab.search.task import Task

LAST_RESORT = np.float32(1e4)  # added to the cost of a start that is unlikely to serve
MEMO_NEURONS = 512  # a layer up to this size is worked out whole, once
CACHE_VALUES = 2**17

type Measure = Callable[[Array, Array, Statistics], Array]


def by_feature(task: Task, layer: str, table: Array, measure: Measure, key: Hashable) -> list[Array]:
    """For each feature, the sum over its neurons of `measure(neurons, u, stats)`.

    That takes u as (neurons, starts), and gives (neurons, ...). `key` tells it from other measures.
    """

    def measured(neurons: Array) -> Array:
        parts = (neurons[rows] for rows in slices(len(neurons), CACHE_VALUES // len(task.starts.x)))
        stats, of = task.stats[layer], partial(task.starts.of_neurons, layer)
        return np.concatenate(
            [measure(some, of(some), stats.take(some[:, None])) for some in parts], dtype="f"
        )

    size, key = task.network.layers[layer].size, (layer, key)
    if key not in task.memo and size <= min(MEMO_NEURONS, 2 * table.size):
        task.memo[key] = measured(np.arange(size))
    neurons, places = (None, table) if key in task.memo else np.unique(table, return_inverse=True)
    each = task.memo[key] if neurons is None else measured(neurons)
    if table.shape[1] == 1:
        return [each[place] for place in places.ravel().tolist()]
    return [each[rows].sum(axis=0) for rows in places]
