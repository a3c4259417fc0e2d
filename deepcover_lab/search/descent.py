"""Gradient search: many attempts at once, each stepping towards its bounds on u.

An iteration sums the unmet bounds into one, pulls it back to the input, and takes the step that would just
meet it. An attempt starts within the smallest radius, and moves to a larger one when that cannot do.
"""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from deepcover_lab.criteria.changes import Array, Interval, Seen
from deepcover_lab.criteria.features import feature_sizes
from deepcover_lab.search.task import Engine, Pairs, Task

AIM = 0.004  # of a neuron's spread: how far inside a bound to aim
CLEAR = 2.0  # times the noise: how far inside is enough
REST_WEIGHT = 0.5  # of a neuron that must keep its sign, against one that must move
PATIENCE = 8  # iterations within one radius
OVERSHOOT = 1.25
MAX_TURN = 30.0  # times the gradient: how much of the last one may be mixed in
HOPE = 1.6  # slopes change along the way, so the last radius may do even if it looks this much too small


class Round(NamedTuple):
    """Descend from the starts ranked `first` up to `last`, within the first `rungs` radii."""

    rungs: int
    first: int
    last: int
    patience: int = PATIENCE  # iterations within the last radius
    other_way: bool = False
    steps: int = 1000  # iterations in all


@dataclass(eq=False)
class Attempts:
    """A row for each attempt that is still running."""

    number: Array
    origin: Array  # the start, in the model's units
    down: Array  # the room in the range, in levels
    up: Array
    low: Array  # the same, within the present radius
    high: Array
    step: Array  # not rounded
    heading: Array  # the last gradient
    moved: Array  # the last change of step
    rung: Array
    waited: Array
    before: Array  # the condition layer's u at the start
    decision_before: Array
    label: Array

    def keep(self, rows: Array) -> "Attempts":
        return Attempts(*(getattr(self, field.name)[rows] for field in fields(self)))


def descend(
    task: Task, engine: Engine, pairs: Pairs, starts: Array, goal: str, stage: Round
) -> tuple[Array, Array]:
    """Try `pairs[i]` from `starts[i]`. Returns the attempts that arrived, and their steps."""
    top = min(stage.rungs, len(task.radii)) - 1
    x, u, rows = task.starts.x[starts], task.starts.u, starts[:, None]
    down, up = (room.astype(np.float32, copy=False) for room in task.room(engine, pairs.source, starts))
    gain: Array = task.gain.astype(task.scaling.dtype)
    reach = task.reach.astype(np.float32)
    at = Attempts(
        number=np.arange(len(x)),
        origin=task.scaling(x),
        down=down,
        up=up,
        low=np.maximum(down, -reach[0]),
        high=np.minimum(up, reach[0]),
        step=np.zeros_like(up),
        heading=np.zeros_like(up),
        moved=np.zeros_like(up),
        rung=np.zeros(len(x), int),
        waited=np.zeros(len(x), int),
        before=u[pairs.source][starts],
        decision_before=u[pairs.target][rows, pairs.decisions],
        label=task.starts.truth[starts],
    )
    wishes = Wishes(task, pairs, at, goal, stage.other_way)
    rival = np.unique(np.column_stack([pairs.conditions, pairs.decisions]), axis=0, return_inverse=True)[
        1
    ].ravel()
    to_beat = np.full(len(x), top + 1)  # for each pair, the smallest rung at which an attempt has arrived
    found, steps = [np.zeros(0, int)], [at.step[:0]]
    for _ in range(stage.steps):
        rounded = task.domain.rounded(at.step)
        done, gradient, need = wishes.pull(
            engine, at.origin + gain * rounded.astype(gain.dtype, copy=False), at
        )
        found.append(at.number[done])
        steps.append(rounded[done])
        if done.all():
            break
        np.minimum.at(to_beat, rival[at.number[done]], at.rung[done])
        short = _advance(at, (gradient * gain).astype(np.float32, copy=False), need, task)
        alive = _climb(at, short, task.radii, reach, top, stage.patience) & (
            at.rung < to_beat[rival[at.number]]
        )
        if not alive.any():
            break
        at = at if alive.all() else at.keep(alive)
    return np.concatenate(found), np.concatenate(steps)


def _advance(at: Attempts, gradient: Array, need: Array, task: Task) -> Array:
    """Step so that `gradient @ change == need`. Returns by how many levels the radius falls short."""
    # Take out what would undo the last step, or two opposed bounds would zigzag.
    against = np.minimum(_dot(gradient, at.moved), 0) / np.maximum(_dot(at.heading, at.moved), 1e-20)
    most = MAX_TURN * np.sqrt(_dot(gradient, gradient) / np.maximum(_dot(at.heading, at.heading), 1e-20))
    gradient -= np.maximum(against, -most)[:, None] * at.heading
    room = _clipped(np.copysign(np.float32(np.inf), gradient), at) - at.step
    free = gradient * (room != 0)
    free *= np.minimum(OVERSHOOT * need / np.maximum(_dot(free, free), 1e-30), 1e20).astype(np.float32)[
        :, None
    ]
    free += at.step
    step = _clipped(free, at)
    at.heading, at.moved, at.step = gradient, step - at.step, step
    return (need - _dot(gradient, room)) / np.maximum(np.abs(gradient).sum(axis=1), 1e-30)


def _clipped(step: Array, at: Attempts) -> Array:
    return np.minimum(np.maximum(step, at.low, out=step), at.high, out=step)


def _climb(at: Attempts, short: Array, radii: Array, reach: Array, top: int, patience: int) -> Array:
    """Widen the radius of the attempts that need it. Returns those that may go on."""
    at.waited += 1
    needed = radii[at.rung] + short
    alive = (needed <= radii[top] * (HOPE if top == len(radii) - 1 else 1.1)) & (at.waited < patience)
    rows = np.flatnonzero(alive & (at.rung < top) & ((short > 0) | (at.waited >= PATIENCE)))
    at.rung[rows] = np.clip(np.searchsorted(radii, needed[rows]), at.rung[rows] + 1, top)
    at.low[rows] = np.maximum(at.down[rows], -reach[at.rung[rows]])
    at.high[rows] = np.minimum(at.up[rows], reach[at.rung[rows]])
    at.waited[rows] = 0
    return alive


class Wishes:
    """The criterion and the goal, as bounds on u for each attempt."""

    def __init__(self, task: Task, pairs: Pairs, at: Attempts, goal: str, other_way: bool) -> None:
        self.task, self.pairs, self.goal = task, pairs, goal
        self.layer, self.layer_seen = task.network.layers[pairs.source], task.seen[pairs.source]
        self.condition_seen = self.layer_seen.take(pairs.conditions)
        self.decision_seen = task.seen[pairs.target].take(pairs.decisions)
        before = np.take_along_axis(at.before, pairs.conditions, axis=1)
        self.condition = task.criterion.condition.bounds(before, self.condition_seen)
        self.decision = task.criterion.decision.bounds(at.decision_before, self.decision_seen, other_way)
        self.undone = short_of(at.decision_before, self.decision)
        self.sizes = feature_sizes(pairs.conditions)

    def pull(self, engine: Engine, x: Array, at: Attempts) -> tuple[Array, Any, Array]:
        """Which attempts have arrived; the gradient of their summed bounds; and what that sum still needs."""
        task, pairs, number = self.task, self.pairs[at.number], at.number
        layers = dict.fromkeys(
            [pairs.source, pairs.target, *[task.head.layer] * (self.goal == "adversarial")]
        )
        now = engine.forward(x, layers)
        total = Sum({name: np.zeros(now.u(name).shape, np.float32) for name in layers}, len(x))
        source, decision_seen = now.u(pairs.source), self.decision_seen.take(number)
        decision, aim = (
            np.take_along_axis(now.u(pairs.target), pairs.decisions, axis=1),
            AIM * decision_seen.spread,
        )
        if self.goal == "decisive":
            restored = engine.forward(x, [pairs.target], pairs.restoring(at.before))
            undone = np.take_along_axis(restored.u(pairs.target), pairs.decisions, axis=1)
            aim = np.minimum(np.abs(decision - undone) / 2, aim)  # the two share the gap between them
            other = Sum({pairs.target: np.zeros_like(total.weights[pairs.target])}, len(x))
            other.want(pairs.target, pairs.decisions, undone, _rows(self.undone, number), decision_seen, aim)
            total.need, total.met = other.need, other.met
        total.want(pairs.target, pairs.decisions, decision, _rows(self.decision, number), decision_seen, aim)
        condition, seen = (
            np.take_along_axis(source, pairs.conditions, axis=1),
            self.condition_seen.take(number),
        )
        total.want(
            pairs.source, pairs.conditions, condition, _rows(self.condition, number), seen, AIM * seen.spread
        )
        if self.goal == "adversarial":
            self._want_another_label(total, now.u(task.head.layer), at.label)
        self._want_the_rest_still(total, source, at, pairs)
        if total.met.all():
            return total.met, None, total.need
        gradient = now.pull(total.weights)
        return (
            total.met,
            gradient + restored.pull(other.weights) if self.goal == "decisive" else gradient,
            total.need,
        )

    def _want_another_label(self, total: "Sum", u: Array, label: Array) -> None:
        seen, (lead, weights) = self.task.seen[self.task.head.layer], self.task.head.lead(u, label)
        spread = seen.spread.mean()
        wanted = np.maximum(lead + AIM * spread, 0) / spread
        total.weights[self.task.head.layer] -= weights * (wanted / spread)[:, None]
        total.need += wanted**2
        total.met &= lead < -CLEAR * seen.noise.max()

    def _want_the_rest_still(self, total: "Sum", u: Array, at: Attempts, pairs: Pairs) -> None:
        clause, seen, sizes = self.task.criterion.condition, self.layer_seen, self.sizes[at.number]
        straying = u * at.before < np.abs(at.before) * (CLEAR * seen.noise)
        np.put_along_axis(straying, pairs.conditions, False, axis=1)
        row, neuron = np.divmod(np.flatnonzero(straying), u.shape[1])
        if clause.omega:
            spare = clause.allowance(self.layer, sizes) - sizes
            too_many = (np.bincount(row, minlength=len(u)) > 0.8 * spare)[row]
            row, neuron = row[too_many], neuron[too_many]
        before, spread = at.before[row, neuron], seen.spread[neuron]
        wanted = (np.clip(before, -AIM * spread, AIM * spread) - u[row, neuron]) / spread
        total.weights[pairs.source][row, neuron] += REST_WEIGHT * wanted / spread
        total.need += REST_WEIGHT * np.bincount(row, wanted**2, len(u))
        if clause.distance is not None:
            retreat = clause.distance.retreat(at.before, u, self.layer) / seen.spread.mean()
            total.weights[pairs.source] += retreat / seen.spread.mean()
            total.need += _dot(retreat, retreat)
        if len(near := np.flatnonzero(total.met)):
            total.met[near] = clause.layer_holds(
                at.before[near], u[near], self.layer, sizes[near], CLEAR * seen.noise
            )


class Sum:
    """Unmet bounds, each weighted by how far it is from met: `weights @ change of u >= need`."""

    def __init__(self, weights: dict[str, Array], count: int) -> None:
        self.weights, self.need, self.met = weights, np.zeros(count), np.ones(count, bool)

    def want(self, layer: str, neurons: Array, u: Array, bounds: Interval, seen: Seen, aim: Array) -> None:
        low, high = bounds
        clear = CLEAR * seen.noise
        aim = np.minimum(np.maximum(aim, 2 * clear), (high - low) / 2)
        wanted = (np.minimum(np.maximum(u, low + aim), high - aim) - u) / seen.spread
        self.weights[layer][np.arange(len(u))[:, None], neurons] += wanted / seen.spread
        wanted[:, 1:] *= neurons[:, 1:] != neurons[:, :-1]  # a feature's padding counts once
        self.need = self.need + _dot(wanted, wanted)
        self.met = self.met & ((u >= low + clear) & (u <= high - clear)).all(axis=1)


def short_of(u1: Array, bounds: Interval) -> Interval:
    """Where the decision must stay once the condition is put back: one neuron not getting there is enough."""
    low, high = bounds
    far, first = np.full_like(low, np.inf), np.arange(low.shape[-1]) == 0
    return np.where(first & (u1 > high), high, -far), np.where(first & (u1 <= high), low, far)


def _rows(bounds: Interval, rows: Array) -> Interval:
    return bounds[0][rows], bounds[1][rows]


def _dot(a: Array, b: Array) -> Array:
    return np.vecdot(a, b)
