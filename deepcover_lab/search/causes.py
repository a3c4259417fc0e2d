"""What it takes for the condition alone to make the decision's change."""

from collections.abc import Iterator

import numpy as np

from deepcover_lab.criteria.changes import Interval, Statistics
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Engine
from deepcover_lab.network.ops import Activation, MaxPool
from deepcover_lab.search.targets import Targets, at_starts, link_weights
from deepcover_lab.search.task import Pairs, Task
from deepcover_lab.search.ways import LAST_RESORT, by_feature

FAR = np.float32(1e30)
PROBES = 4
CLEAR = 2.5  # times the noise
SPARE = 0.03  # of the decision's way: how much further the condition should carry it


def short_of(u1: Array, bounds: Interval) -> Interval:
    """Where the decision must stay once the condition is put back: one neuron not getting there is enough."""
    low, high = bounds
    far, first, falls = (
        np.full_like(low, np.inf),
        np.arange(low.shape[-1]) == 0,
        (u1 > high) | np.isneginf(low),
    )
    return np.where(first & falls, high, -far), np.where(first & ~falls, low, far)


def far_enough(task: Task, engine: Engine, pairs: Pairs, starts: Array, targets: Targets) -> Interval:
    """The condition's interval, narrowed to where it alone carries the decision all the way. Empty if nowhere.

    The condition is moved on from the near end of its interval, by secant steps on the decision's shortfall.
    """
    (low, high), (floor, ceiling) = targets.condition, targets.decision
    condition, decision = at_starts(task, pairs, starts)
    rises, way = condition < low, np.where(decision < floor, 1, -1)
    near, edge = np.where(rises, low, high), np.where(way > 0, floor, ceiling)
    margin = CLEAR * task.stats[pairs.target].noise[pairs.decisions] + SPARE * np.abs(edge - decision)
    pushes = link_weights(task, pairs) * way[:, :1] * np.where(rises, 1, -1)
    heading = np.where(rises, 1, -1) * (pushes > 0)
    clear = CLEAR * task.stats[pairs.source].noise[pairs.conditions] * np.where(rises, 1, -1)
    u1 = task.starts.u[pairs.source][starts]

    def shortfall(rows: Array, extra: Array) -> Array:
        some, u2 = pairs[rows], u1[rows]
        np.put_along_axis(u2, some.conditions, (near + clear + heading * extra[:, None])[rows], axis=1)
        alone = task.edited(engine, some, task.starts.x[starts[rows]], u1[rows], u2)
        return (
            way[rows] * (edge[rows] - np.take_along_axis(alone, some.decisions, axis=1)) + margin[rows]
        ).max(axis=1)

    extra, slope = np.zeros(len(pairs)), np.maximum(pushes, 0).sum(axis=1, dtype=float)
    rows = np.flatnonzero(np.all(low < high, axis=1) & np.all(floor < ceiling, axis=1))
    left = np.full(len(pairs), np.inf)
    left[rows] = shortfall(rows, extra) if len(rows) else 0
    spread = task.stats[pairs.source].spread[pairs.conditions].mean(axis=1)
    for _ in range(PROBES):
        if not len(rows := rows[(left[rows] > 0) & (slope[rows] > 0)]):
            break
        step = 1.01 * left[rows] / slope[rows] + 1e-6 * spread[rows]
        extra[rows] += step
        gained = left[rows] - (now := shortfall(rows, extra))
        # Where it has gained nothing, as before it wins a pool, go on by a good part of its spread.
        slope[rows] = np.where(
            gained > 1e-3 * left[rows], gained / step, now / (extra[rows] + 0.2 * spread[rows])
        )
        left[rows] = now
    with np.errstate(divide="ignore", invalid="ignore"):
        allowed = np.where(slope > 0, ((ceiling - floor) - 2 * margin).min(axis=1) + left, np.inf) / np.abs(
            slope
        )
        first, last = near + heading * extra[:, None], near + heading * (extra + allowed)[:, None]
    low = np.where(heading > 0, first, np.where(heading < 0, np.maximum(low, last), low))
    high = np.where(heading < 0, first, np.where(heading > 0, np.minimum(high, last), high))
    fails = left[:, None] > 0
    return np.where(fails, 1, low).astype(u1.dtype), np.where(fails, 0, high).astype(u1.dtype)


def pool_mates(task: Task, layer: str, neurons: Array) -> Array:
    """(neurons, taps): the others in each one's window, if a max-pool follows the layer; padded with -1."""
    source = task.network.layers[layer]
    for node in task.network.nodes.values():
        if isinstance(node.op, MaxPool) and node.inputs == (source.v,):
            windows = node.op.window_of[neurons]
            mates = node.op.rivals[windows]
            return np.where(
                (windows[:, None] >= 0) & (mates != neurons[:, None]) & (mates < source.size), mates, -1
            )
    return np.zeros((len(neurons), 0), int)


def pool_rivals(task: Task, layer: str, neurons: Array) -> Array:
    """(neurons, starts): the highest u among each one's `pool_mates`."""
    highest = np.full((len(neurons), len(task.starts.x)), -FAR, np.float32)
    for mates in pool_mates(task, layer, neurons).T:
        np.maximum(highest, task.starts.of_neurons(layer, mates), out=highest, where=mates[:, None] >= 0)
    return highest


def _towards(u: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Which way u must go, as 1 or -1; and where it arrives."""
    return (u < low) * np.float32(2) - 1, np.minimum(np.maximum(u, low), high)


def further_costs(task: Task, pairs: Pairs, other_way: bool) -> Iterator[Array]:
    """For each pair, (starts,): how much further its condition must go to be the cause, in spreads and squared."""
    op = task.network.nodes[task.network.layers[pairs.source].v].op

    def offers(neurons: Array, u: Array, stats: Statistics) -> Array:
        """Which way the condition goes; how much v changes as it arrives; and how slowly v follows from there."""
        low, high = task.criterion.condition.bounds(u, stats)
        way, near = _towards(u, low, high)
        onward = np.minimum(np.maximum(near + way * stats.spread, low), high)
        rival = pool_rivals(task, pairs.source, neurons)
        if isinstance(op, Activation):
            bend = Activation(np.asarray(op.leak)[neurons, None] if np.ndim(op.leak) else op.leak, op.cap)
            u, near, onward, rival = (bend.apply([values], None) for values in (u, near, onward, rival))
        floor = rival - (way + 1) * FAR  # a rival hides a fall below it
        u, near, onward = np.maximum(u, rival), np.maximum(near, floor), np.maximum(onward, floor)
        return np.stack(
            [way, way * (near - u), 1 / np.maximum(way * (onward - near), 1e-5 * stats.spread)], 1
        )

    def needs(_neurons: Array, u: Array, stats: Statistics) -> Array:
        way, near = _towards(u, *task.criterion.decision.bounds(u, stats, other_way))
        return near - u + way * (5 * CLEAR * stats.noise)

    weights = link_weights(task, pairs).mean(axis=1)
    weights = np.copysign(np.maximum(np.abs(weights), 1e-9), weights).tolist()
    conditions = by_feature(task, pairs.source, pairs.conditions, offers, "offers")
    decisions = by_feature(task, pairs.target, pairs.decisions, needs, ("needs", other_way))
    for (way, supply, reluctance), need, weight in zip(conditions, decisions, weights):
        wanted = need * way
        wanted *= 1 / weight
        cost = np.maximum(wanted - supply, 0)
        cost *= reluctance
        cost = np.minimum(cost, 100, out=cost) ** 2
        cost += (wanted < 0) * LAST_RESORT
        yield cost if task.random_seed is None else np.where(cost > 1, cost, 0)
