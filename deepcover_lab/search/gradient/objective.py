"""What gradient search steps towards: its targets, as a weighted sum of bounds on u."""

from typing import Any

import numpy as np

from deepcover_lab.criteria.changes import Interval
from deepcover_lab.criteria.clause import Clause
from deepcover_lab.criteria.features import feature_sizes
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Engine, Linearised, Network
from deepcover_lab.search.gradient.rows import Band, Row
from deepcover_lab.search.targets import Targets
from deepcover_lab.search.task import Pairs, Task

AIM = 0.001  # of a neuron's spread: how far inside a bound to aim
CLEAR = 2.0  # times the noise: how far inside is enough
SILENT = 0.04  # of a neuron's spread: how far below zero to put one that must stay off
REST_WEIGHT = 0.5  # of a neuron that must keep its sign, against one that must move


class Objective:
    """The unmet bounds at the inputs x, each weighted by how far it is from met.

    Row i is for `pairs[i]`, from `starts[i]`. A single decision that has little room either way, or is asked
    for `apart`, is left out of the sum and kept as a band. That costs a second pull, and saves most iterations.
    """

    def __init__(
        self,
        task: Task,
        engine: Engine,
        pairs: Pairs,
        starts: Array,
        targets: Targets,
        x: Array,
        apart: bool = False,
    ) -> None:
        self._task, self._pairs, self._starts = task, pairs, starts
        source, target, head = pairs.source, pairs.target, task.head.layer
        on_link = (
            targets.undone is not None and task.link(engine, pairs) and not task.criterion.decision.distance
        )
        layers = dict.fromkeys([source, *[target] * (not on_link), *[head] * (targets.lead is not None)])
        self._now = engine.forward(x, layers)
        self._weights = {name: np.zeros(self._now.u(name).shape, np.float32) for name in layers}
        self._side_passes: list[tuple[Linearised, Array, Array | None]] = []
        self._need, self.met = np.zeros(len(x)), np.ones(len(x), bool)
        is_apart = apart or on_link or (not targets.holds_the_rest and isinstance(engine, Network))
        self._band: Array | None = None  # (2, attempts): the least and the most that the decision should move
        if is_apart and pairs.decisions.shape[1] == 1:
            self._band = np.full((2, len(x)), [[-np.inf], [np.inf]])

        aimed = self._want(self._weights[source], source, self._now, targets.condition)
        if targets.undone is None:
            self._want(self._weights[target], target, self._now, targets.decision)
        else:
            self._want_a_cause(engine, x, aimed, targets.decision, targets.undone)
        if targets.lead is not None:
            self._want_a_lead(*targets.lead)
        if targets.silent is not None and targets.silent.size:
            self._want_silence(targets.silent)
        if targets.holds_the_rest:
            self._want_it_near(source, task.criterion.condition)
            self._want_it_near(target, task.criterion.decision)
            self._want_the_rest_still()

    @property
    def missed(self) -> Array:
        """How far each attempt is from its targets, in spreads and squared."""
        return self._need + (0 if self._band is None else np.clip(0, *np.sort(self._band, axis=0)) ** 2)

    def rows(self) -> tuple[Row, Band | None]:
        """What the next move should meet."""
        if self._band is None:
            return Row(self._in_levels(self._gradient()), self._need), None
        source, target, decisions = self._pairs.source, self._pairs.target, self._pairs.decisions
        across = {target: np.zeros((len(decisions), self._task.network.layers[target].size), np.float32)}
        np.put_along_axis(across[target], decisions, 1 / self._task.stats[target].spread[decisions], axis=1)
        if self._side_passes:  # the condition's own share is slight
            undone, _, flows = self._side_passes[-1]
            across = {source: undone.pull(across) * flows}
        used = {name: weights for name, weights in self._weights.items() if name == source or weights.any()}
        own, band = (self._in_levels(self._now.pull(weights)) for weights in (used, across))
        return Row(own, self._need), Band(band, *np.sort(self._band, axis=0))

    def _in_levels(self, gradient: Array) -> Array:
        return (gradient * self._task.gain.astype(np.float32)).astype(np.float32, copy=False)

    def _gradient(self) -> Array:
        direct: Any = 0
        for done, weights, flows in self._side_passes:
            pulled = done.pull({self._pairs.target: weights})
            if flows is None:
                direct = pulled
            else:
                self._weights[self._pairs.source] += pulled * flows
        return self._now.pull(self._weights) + direct if np.ndim(direct) else self._now.pull(self._weights)

    def _want(
        self, weights: Array, layer: str, done: Linearised, bounds: Interval, aim: Array | float = np.inf
    ) -> Array:
        """Adds bounds on the layer's feature to these weights. Returns where it wants the feature."""
        neurons = self._pairs.conditions if layer == self._pairs.source else self._pairs.decisions
        (low, high), rows, stats = bounds, np.arange(len(neurons))[:, None], self._task.stats[layer]
        u, spread, clear = done.u(layer)[rows, neurons], stats.spread[neurons], CLEAR * stats.noise[neurons]
        aim = np.minimum(np.maximum(np.minimum(aim, AIM * spread), 2 * clear), (high - low) / 2)
        aimed = np.minimum(np.maximum(u, low + aim), high - aim)
        if self._band is not None and layer == self._pairs.target:
            self._band[0] = np.maximum(self._band[0], ((low + aim - u) / spread)[:, 0])
            self._band[1] = np.minimum(self._band[1], ((high - aim - u) / spread)[:, 0])
        else:
            wanted = (aimed - u) / spread
            weights[rows, neurons] += wanted / spread
            wanted[:, 1:] *= neurons[:, 1:] != neurons[:, :-1]  # a feature's padding counts once
            self._need += np.vecdot(wanted, wanted)
        self.met &= (inside := (u >= low + clear) & (u <= high - clear)).all(axis=1)
        return np.where(inside, u, aimed)

    def _want_a_cause(
        self, engine: Engine, x: Array, aimed: Array, decided: Interval, undecided: Interval
    ) -> None:
        """The decision gets there with the condition, and does not without it."""
        pairs, target = self._pairs, self._pairs.target
        u, before = self._now.u(pairs.source), self._before(pairs.source)
        back: Array = np.zeros((len(x), self._task.network.layers[target].size), np.float32)
        if link := self._task.link(engine, pairs):
            # Judged as if the condition had arrived, so that the rest is not pushed to do its work.
            arrived, forth = u.copy(), back.copy()
            np.put_along_axis(arrived, pairs.conditions, aimed, axis=1)
            done: Linearised = link.forward(arrived, [target])
            undone: Linearised = link.forward(pairs.spliced(u, before), [target])
            self._side_passes = [
                (done, forth, arrived == u),
                (undone, back, pairs.spliced(1, np.zeros_like(u))),
            ]
        else:
            forth, done = self._weights[target], self._now
            undone = engine.forward(x, [target], pairs.restoring(before))
            self._side_passes = [(undone, back, None)]
        between = np.abs(np.take_along_axis(done.u(target) - undone.u(target), pairs.decisions, axis=1))
        self._want(forth, target, done, decided, between / 4)
        self._want(back, target, undone, undecided, between / 4)

    def _want_a_lead(self, low: float, high: float) -> None:
        head, stats = self._task.head, self._task.stats[self._task.head.layer]
        lead, slopes = head.lead(self._now.u(head.layer), self._task.starts.truth[self._starts])
        spread, clear = stats.spread.mean(), CLEAR * stats.noise.max()
        aim = min(AIM * spread, (high - low) / 3)
        wanted = (np.clip(lead, low + aim, high - aim) - lead) / spread
        self._weights[head.layer] += slopes * (wanted / spread)[:, None]
        self._need += wanted**2
        self.met &= (lead > low + clear) & (lead < high - clear)

    def _want_silence(self, neurons: Array) -> None:
        source, (row, place) = self._pairs.source, np.nonzero(neurons >= 0)
        at, spread = (row, neurons[row, place]), self._task.stats[source].spread[neurons[row, place]]
        over = np.maximum(self._now.u(source)[at] / spread + SILENT, 0)
        self._weights[source][at] -= over / spread
        self._need += np.bincount(row, over**2, len(neurons))
        self.met[row[over > SILENT / 2]] = False

    def _want_it_near(self, name: str, clause: Clause) -> None:
        if clause.distance is not None:
            move = self._before(name), self._now.u(name), self._task.network.layers[name]
            retreat = clause.distance.retreat(*move) / (spread := self._task.stats[name].spread.mean())
            self._weights[name] += retreat / spread
            self._need += np.vecdot(retreat, retreat)
            self.met &= clause.stays_near(*move, with_margin=True)

    def _want_the_rest_still(self) -> None:
        task, source, conditions = self._task, self._pairs.source, self._pairs.conditions
        clause, layer, stats = task.criterion.condition, task.network.layers[source], task.stats[source]
        u1, u = self._before(source), self._now.u(source)
        sizes, clear = feature_sizes(conditions), CLEAR * stats.noise
        straying = u * u1 < np.abs(u1) * clear
        np.put_along_axis(straying, conditions, False, axis=1)
        row, neuron = np.divmod(np.flatnonzero(straying), u.shape[1])
        if clause.omega:
            too_many = np.bincount(row, minlength=len(u)) > 0.8 * (clause.allowance(layer, sizes) - sizes)
            row, neuron = row[too_many[row]], neuron[too_many[row]]
        spread = stats.spread[neuron]
        wanted = (np.clip(u1[row, neuron], -AIM * spread, AIM * spread) - u[row, neuron]) / spread
        self._weights[source][row, neuron] += REST_WEIGHT * wanted / spread
        self._need += REST_WEIGHT * np.bincount(row, wanted**2, len(u))
        if len(near := np.flatnonzero(self.met)):
            self.met[near] = clause.layer_holds(u1[near], u[near], layer, sizes[near], clear)

    def _before(self, layer: str) -> Array:
        return self._task.starts.u[layer][self._starts]
