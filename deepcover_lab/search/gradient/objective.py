"""What gradient search steps towards: the criterion and the goal, as one weighted sum of bounds on u."""

from typing import Any

import numpy as np

from deepcover_lab.criteria.changes import Interval, Statistics
from deepcover_lab.criteria.features import feature_sizes
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Engine
from deepcover_lab.search.goals import Goal
from deepcover_lab.search.task import Pairs, Task

AIM = 0.004  # of a neuron's spread: how far inside a bound to aim
CLEAR = 2.0  # times the noise: how far inside is enough
REST_WEIGHT = 0.5  # of a neuron that must keep its sign, against one that must move


class Objective:
    """PairLp i is for `pairs[i]`, from `starts[i]`."""

    def __init__(self, task: Task, pairs: Pairs, starts: Array, goal: Goal, other_way: bool) -> None:
        self.task, self.pairs, self.starts, self.goal = task, pairs, starts, goal
        self.layer, self.layer_stats = task.network.layers[pairs.source], task.stats[pairs.source]
        self.condition_stats = self.layer_stats.take(pairs.conditions)
        self.decision_stats = task.stats[pairs.target].take(pairs.decisions)
        condition = task.starts.u[pairs.source][starts[:, None], pairs.conditions]
        decision = task.starts.u[pairs.target][starts[:, None], pairs.decisions]
        self.targets = goal.targets(task, pairs, condition, decision, other_way)
        self.sizes = feature_sizes(pairs.conditions)

    def pull(self, engine: Engine, x: Array, rows: Array) -> tuple[Array, Any, Array]:
        """Which of these attempts have arrived at x; the gradient of their summed bounds; and that sum's need."""
        task, pairs, starts = self.task, self.pairs[rows], self.starts[rows]
        source, target, head = pairs.source, pairs.target, task.head.layer
        layers = dict.fromkeys([source, target, *[head] * self.goal.changes_label])
        now, before = engine.forward(x, layers), task.starts.u[source][starts]
        total = Sum({name: np.zeros(now.u(name).shape, np.float32) for name in layers}, len(x))

        stats = self.decision_stats.take(rows)
        decision, aim = np.take_along_axis(now.u(target), pairs.decisions, axis=1), AIM * stats.spread
        if self.targets.undone is not None:
            restored = engine.forward(x, [target], pairs.restoring(before))
            undone = np.take_along_axis(restored.u(target), pairs.decisions, axis=1)
            aim = np.minimum(np.abs(decision - undone) / 2, aim)  # the two share the gap between them
            other = Sum({target: np.zeros_like(total.weights[target])}, len(x))
            other.want(target, pairs.decisions, undone, _rows(self.targets.undone, rows), stats, aim)
            total.need, total.met = other.need, other.met
        total.want(target, pairs.decisions, decision, _rows(self.targets.decision, rows), stats, aim)

        stats = self.condition_stats.take(rows)
        condition = np.take_along_axis(now.u(source), pairs.conditions, axis=1)
        total.want(
            source,
            pairs.conditions,
            condition,
            _rows(self.targets.condition, rows),
            stats,
            AIM * stats.spread,
        )
        if self.goal.changes_label:
            self._want_another_label(total, now.u(head), task.starts.truth[starts])
        for clause, name in ((task.criterion.condition, source), (task.criterion.decision, target)):
            if clause.distance is not None:
                u1, layer, spread = (
                    task.starts.u[name][starts],
                    task.network.layers[name],
                    task.stats[name].spread,
                )
                retreat = clause.distance.retreat(u1, now.u(name), layer) / spread.mean()
                total.weights[name] += retreat / spread.mean()
                total.need += np.vecdot(retreat, retreat)
                total.met &= clause.stays_near(u1, now.u(name), layer, with_margin=True)
        self._want_the_rest_still(total, before, now.u(source), rows)

        if total.met.all():
            return total.met, None, total.need
        gradient = now.pull(total.weights)
        if self.targets.undone is not None:
            gradient = gradient + restored.pull(other.weights)
        return total.met, gradient, total.need

    def _want_another_label(self, total: "Sum", u: Array, label: Array) -> None:
        stats, (lead, weights) = self.task.stats[self.task.head.layer], self.task.head.lead(u, label)
        spread = stats.spread.mean()
        wanted = np.maximum(lead + AIM * spread, 0) / spread
        total.weights[self.task.head.layer] -= weights * (wanted / spread)[:, None]
        total.need += wanted**2
        total.met &= lead < -CLEAR * stats.noise.max()

    def _want_the_rest_still(self, total: "Sum", u1: Array, u: Array, rows: Array) -> None:
        clause, stats, sizes = self.task.criterion.condition, self.layer_stats, self.sizes[rows]
        clear = CLEAR * stats.noise
        straying = u * u1 < np.abs(u1) * clear
        np.put_along_axis(straying, self.pairs.conditions[rows], False, axis=1)
        row, neuron = np.divmod(np.flatnonzero(straying), u.shape[1])
        if clause.omega:
            spare = clause.allowance(self.layer, sizes) - sizes
            too_many = (np.bincount(row, minlength=len(u)) > 0.8 * spare)[row]
            row, neuron = row[too_many], neuron[too_many]
        before, spread = u1[row, neuron], stats.spread[neuron]
        wanted = (np.clip(before, -AIM * spread, AIM * spread) - u[row, neuron]) / spread
        total.weights[self.pairs.source][row, neuron] += REST_WEIGHT * wanted / spread
        total.need += REST_WEIGHT * np.bincount(row, wanted**2, len(u))
        if len(near := np.flatnonzero(total.met)):
            total.met[near] = clause.layer_holds(u1[near], u[near], self.layer, sizes[near], clear)


class Sum:
    """Unmet bounds, each weighted by how far it is from met: `weights @ change of u >= need`."""

    def __init__(self, weights: dict[str, Array], count: int) -> None:
        self.weights, self.need, self.met = weights, np.zeros(count), np.ones(count, bool)

    def want(
        self, layer: str, neurons: Array, u: Array, bounds: Interval, stats: Statistics, aim: Array
    ) -> None:
        low, high = bounds
        clear = CLEAR * stats.noise
        aim = np.minimum(np.maximum(aim, 2 * clear), (high - low) / 2)
        wanted = (np.minimum(np.maximum(u, low + aim), high - aim) - u) / stats.spread
        self.weights[layer][np.arange(len(u))[:, None], neurons] += wanted / stats.spread
        wanted[:, 1:] *= neurons[:, 1:] != neurons[:, :-1]  # a feature's padding counts once
        self.need = self.need + np.vecdot(wanted, wanted)
        self.met = self.met & ((u >= low + clear) & (u <= high - clear)).all(axis=1)


def _rows(bounds: Interval, rows: Array) -> Interval:
    return bounds[0][rows], bounds[1][rows]
