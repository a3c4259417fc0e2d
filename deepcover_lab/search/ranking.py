"""Which inputs to start from: those where the condition and the decision have the least way to go."""

import numpy as np

from deepcover_lab.criteria.changes import Statistics
from deepcover_lab.criteria.clause import gap
from deepcover_lab.network.arrays import Array
from deepcover_lab.search.goals import Goal
from deepcover_lab.search.task import Pairs, Task
from deepcover_lab.search.ways import LAST_RESORT, by_feature

FEW = 8  # up to here, taking the least again and again is quicker than a partition
INACTIVE = np.float32(0.05)  # added for a condition whose change of value would have no effect


def ranked_starts(task: Task, pairs: Pairs, goal: Goal, count: int, other_way: bool = False) -> Array:
    """(pairs, count): places in `task.starts`, best first; -1 where none is left that could serve."""
    conditions = _costs(task, pairs.source, pairs.conditions, True, False)
    decisions = _costs(task, pairs.target, pairs.decisions, False, other_way)
    shared = _start_costs(task, pairs.source, goal)
    on_maps = len(task.network.layers[pairs.source].shape) > 1 and not task.criterion.whole_layer
    count = min(count, len(shared))
    ranked = np.empty((len(pairs), count), int)
    for row, (condition, decision, own) in enumerate(
        zip(conditions, decisions, goal.pair_costs(task, pairs, other_way))
    ):
        cost = condition + decision
        if task.random_seed is not None:
            layer = task.network.layers[pairs.source].v
            key = [task.random_seed, layer, *pairs.conditions[row], *pairs.decisions[row]]
            cost = np.where(np.isfinite(cost), np.random.default_rng(key).random(len(cost), np.float32), cost)
        else:
            cost += shared
        if own is not None:
            cost += own
        ranked[row] = _smallest(cost, count, condition if on_maps else None)
    return ranked


def _smallest(cost: Array, count: int, patches: Array | None) -> Array | list[int]:
    """The places of the lowest costs, in order; -1 for an infinite one. `cost` is spoilt.

    Blank patches are all alike, so of the starts with one value in `patches`, only the best counts in full.
    """
    if count > FEW and patches is None:
        best = np.argpartition(cost, count - 1)[:count]
        best = best[np.lexsort((best, cost[best]))]
        return np.where(cost[best] < np.inf, best, -1)
    places = []
    for _ in range(count):
        place = int(cost.argmin())
        places.append(place if cost[place] < np.inf else -1)
        if patches is not None and cost[place] < LAST_RESORT:
            cost[patches == patches[place]] += LAST_RESORT
        cost[place] = np.inf
    return places


def _costs(task: Task, layer: str, table: Array, is_condition: bool, other_way: bool) -> list[Array]:
    """For each feature, (starts,): how far it must go, in spreads and squared."""
    clause = task.criterion.condition if is_condition else task.criterion.decision

    def cost(_neurons: Array, u: Array, stats: Statistics) -> Array:
        cost = np.square(gap(u, clause.bounds(u, stats, other_way), stats) / stats.spread)
        cost += (np.abs(u) < 3 * stats.noise) * LAST_RESORT
        if (
            is_condition
            and not clause.flips_sign
            and task.network.layers[layer].activation.startswith("relu")
        ):
            cost += (u < 0) * INACTIVE
        return cost

    if table.shape[1] == 0:
        return [np.zeros(len(task.starts.x), np.float32)] * len(table)
    return by_feature(task, layer, table, cost, ("cost", is_condition, other_way))


def _start_costs(task: Task, layer: str, goal: Goal) -> Array:
    """What counts against a start whatever the pair: signs too near zero to rely on, and the goal's costs."""
    if (key := (layer, goal)) not in task.memo:
        allowed = max(task.criterion.condition.allowance(task.network.layers[layer], 1), 1)
        cost = 0.5 * (task.starts.unclear(layer, task.stats[layer].noise) >= allowed)
        task.memo[key] = (cost + goal.start_costs(task)).astype(np.float32)
    return task.memo[key]
