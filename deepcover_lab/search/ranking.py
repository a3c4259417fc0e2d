"""Which inputs to start from: those where the condition and the decision have the least way to go."""

from typing import NamedTuple

import numpy as np

from deepcover_lab.criteria.clause import gap
from deepcover_lab.network.arrays import Array
from deepcover_lab.search.goals import LAST_RESORT, Goal
from deepcover_lab.search.task import Pairs, Task

MEMO_NEURONS = 512  # a layer up to this size is worked out whole, once


class Way(NamedTuple):
    """(features, starts): how far each feature must go, squared; and up (1) or down (-1)."""

    cost: Array
    direction: Array


def ranked_starts(task: Task, pairs: Pairs, goal: Goal, count: int, other_way: bool = False) -> Array:
    """(pairs, count): places in `task.starts`, best first; -1 where none is left that could serve."""
    conditions = _ways(task, goal, pairs.source, pairs.conditions, True, False)
    decisions = _ways(task, goal, pairs.target, pairs.decisions, False, other_way)
    pushes = goal.pushes(task, pairs)
    shared = _start_costs(task, pairs.source, goal)
    on_maps = len(task.network.layers[pairs.source].shape) > 1 and not task.criterion.whole_layer
    count = min(count, len(shared))
    ranked = np.empty((len(pairs), count), int)
    for row, (condition, decision) in enumerate(zip(conditions, decisions)):
        cost = condition.cost + decision.cost
        if task.random_seed is not None:
            layer = task.network.layers[pairs.source].v
            key = [task.random_seed, layer, *pairs.conditions[row], *pairs.decisions[row]]
            cost = np.where(np.isfinite(cost), np.random.default_rng(key).random(len(cost), np.float32), cost)
        else:
            cost += shared
        if pushes is not None:
            cost += (condition.direction * decision.direction != pushes[row]) * np.float32(LAST_RESORT)
        if on_maps and count > 1:  # blank patches are all alike: one of them is enough
            order = np.argsort(cost, kind="stable")
            cost[np.delete(order, np.unique(condition.cost[order], return_index=True)[1])] += LAST_RESORT
        best = _smallest(cost, count)
        ranked[row] = np.where(cost[best] < np.inf, best, -1)
    return ranked


def _smallest(cost: Array, count: int) -> Array:
    if count == 1:
        return np.array([cost.argmin()])
    best = np.argpartition(cost, count - 1)[:count]
    return best[np.lexsort((best, cost[best]))]


def _ways(task: Task, goal: Goal, layer: str, table: Array, is_condition: bool, other_way: bool) -> list[Way]:
    if table.shape[1] == 0:
        return [Way(np.zeros(len(task.starts.x), np.float32), np.ones(1, np.int8))] * len(table)
    size, key = task.network.layers[layer].size, (layer, is_condition and goal.inactive_cost, other_way)
    if key in task.memo or size <= min(MEMO_NEURONS, 2 * table.size):
        if key not in task.memo:
            task.memo[key] = _neuron_ways(task, goal, layer, np.arange(size), is_condition, other_way)
        places = table
        each = task.memo[key]
    else:
        neurons, places = np.unique(table, return_inverse=True)
        each = _neuron_ways(task, goal, layer, neurons, is_condition, other_way)
    if table.shape[1] == 1:
        return [Way(each.cost[place], each.direction[place]) for place in places.ravel().tolist()]
    return [Way(each.cost[rows].sum(axis=0), np.sign(each.direction[rows].sum(axis=0))) for rows in places]


def _neuron_ways(
    task: Task, goal: Goal, layer: str, neurons: Array, is_condition: bool, other_way: bool
) -> Way:
    clause = task.criterion.condition if is_condition else task.criterion.decision
    u, stats = np.ascontiguousarray(task.starts.u[layer].T[neurons]), task.stats[layer].take(neurons[:, None])
    low, high = clause.bounds(u, stats, other_way)
    cost = np.square(gap(u, (low, high), stats) / stats.spread)
    cost += (np.abs(u) < 3 * stats.noise) * np.float32(LAST_RESORT)
    if is_condition and not clause.flips_sign and task.network.layers[layer].activation.startswith("relu"):
        cost += (u < 0) * np.float32(goal.inactive_cost)
    return Way(cost.astype(np.float32, copy=False), (u < low).view(np.int8) * np.int8(2) - np.int8(1))


def _start_costs(task: Task, layer: str, goal: Goal) -> Array:
    """What counts against a start whatever the pair: signs too near zero to rely on, and the goal's costs."""
    if (key := (layer, type(goal))) not in task.memo:
        allowed = max(task.criterion.condition.allowance(task.network.layers[layer], 1), 1)
        cost = 0.5 * (task.starts.unclear(layer, task.stats[layer].noise) >= allowed)
        task.memo[key] = (cost + goal.start_costs(task)).astype(np.float32)
    return task.memo[key]
