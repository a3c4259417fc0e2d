"""Gradient search: many attempts at once, each stepping towards its bounds on u.

An iteration sums the unmet bounds into one, pulls it back to the input, and takes the step that would just
meet it. An attempt starts within the smallest radius, and moves to a larger one when that cannot do.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np

from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Engine
from deepcover_lab.search.gradient.objective import Objective
from deepcover_lab.search.schedule import OVERSHOOT, PATIENCE, Round
from deepcover_lab.search.targets import Targets
from deepcover_lab.search.task import Pairs, Task

WAVE_VALUES = 2**18  # neurons and inputs, times attempts at once
THINNED = 0.7  # with a smaller share of the attempts left, it pays to drop the rest before the step
GAIN = 0.9  # of its least need so far: what an attempt must get below, or it stalls
CLOSE = 0.05**2  # a need this small is never given up
LOST = 0.5  # of what is needed: a move that gains less once it is rounded is made longer
MAX_TURN = 30.0  # times the gradient: how much of the last one may be mixed in
HOPE = 1.6  # slopes change along the way, so the last radius may do even if it looks this much too small


@dataclass(eq=False)
class Iterates:
    """A row for each attempt that is still running."""

    number: Array
    origin: Array  # the start, in the model's units
    low: Array  # how far each value may move within the present radius, in levels
    high: Array
    step: Array  # not rounded
    heading: Array  # the last gradient
    moved: Array  # the last change of step
    rung: Array
    waited: Array

    def keep(self, rows: Array) -> "Iterates":
        return Iterates(*(getattr(self, field.name)[rows] for field in fields(self)))


def descend(
    task: Task,
    engine: Engine,
    pairs: Pairs,
    starts: Array,
    targets: Targets,
    stage: Round,
    cancelled: Callable[[], bool] = bool,
) -> tuple[Array, Array, Array]:
    """Try `pairs[i]` from `starts[i]`.

    Returns the attempts that arrived, their steps, and how near each attempt came, in spreads.
    """
    top = min(stage.rungs, len(task.radii)) - 1
    limits = (
        task.step_limits(engine, pairs.source, starts)
        if targets.holds_the_rest
        else task.limits_of_x1(pairs, starts)
    )
    down, up = (room.astype(np.float32, copy=False) for room in limits)
    gain: Array = task.gain.astype(task.scaling.dtype)
    reach = task.reach.astype(np.float32)
    at = Iterates(
        number=np.arange(len(starts)),
        origin=task.scaling(task.starts.x[starts]),
        low=np.maximum(down, -reach[0]),
        high=np.minimum(up, np.maximum(down, reach[0])),
        step=np.zeros_like(up) if targets.holds_the_rest else np.maximum(down, 0),
        heading=np.zeros_like(up),
        moved=np.zeros_like(up),
        rung=np.zeros(len(starts), int),
        waited=np.zeros(len(starts), int),
    )
    _, pair = np.unique(np.column_stack([pairs.conditions, pairs.decisions]), axis=0, return_inverse=True)
    to_beat = np.full(len(starts), top + 1)  # for each pair, the smallest rung at which it has arrived
    found, steps = [np.zeros(0, int)], [at.step[:0]]
    least = np.full(len(starts), np.inf)
    gained_at = np.zeros(len(starts), int)
    for iteration in range(stage.steps):
        rounded = task.domain.rounded(at.step, down[at.number] if task.domain.groups else None)
        x = at.origin + gain * rounded.astype(gain.dtype, copy=False)
        objective = Objective(task, engine, pairs[at.number], starts[at.number], targets.take(at.number), x)
        done, need = objective.met, objective.need
        gained_at[at.number[need < GAIN * least[at.number]]] = iteration
        least[at.number] = np.minimum(least[at.number], need)
        found.append(at.number[done])
        steps.append(rounded[done])
        if done.all() or cancelled():
            break
        np.minimum.at(to_beat, pair.flat[at.number[done]], at.rung[done])
        gradient = objective.gradient()
        if (goes_on := at.rung < to_beat[pair.flat[at.number]]).mean() < THINNED:
            at, rounded, gradient, need = at.keep(goes_on), rounded[goes_on], gradient[goes_on], need[goes_on]
        short = _advance(
            at, rounded, (gradient * gain).astype(np.float32, copy=False), need, task, stage.overshoot
        )
        alive = _climb(at, short, task.radii, (reach, down, up), top, stage.patience)
        alive &= (iteration - gained_at[at.number] < stage.stall) | (least[at.number] < CLOSE)
        alive &= at.rung < to_beat[pair.flat[at.number]]
        if not alive.any():
            break
        at = at if alive.all() else at.keep(alive)
    return np.concatenate(found), np.concatenate(steps), np.sqrt(least)


def within_reach(task: Task, pairs: Pairs, starts: Array, other_way: bool) -> Array:
    """For each start: do its slopes leave any hope of meeting the pair's bounds within the radius?"""
    hopeful = []
    for rows in np.array_split(np.arange(len(starts)), -(-len(starts) // wave_size(task))):
        some, places = pairs[rows], starts[rows]
        targets, x = Targets.of(task, some, places, other_way), task.scaling(task.starts.x[places])
        objective = Objective(task, task.network, some, places, targets, x)
        slopes, (down, up) = (
            objective.gradient() * task.gain,
            task.step_limits(task.network, pairs.source, places),
        )
        best = np.where(slopes > 0, np.minimum(up, task.reach[-1]), np.maximum(down, -task.reach[-1]))
        hopeful.append(objective.met | (objective.need <= OVERSHOOT * np.vecdot(slopes, best)))
    return np.concatenate(hopeful)


def wave_size(task: Task) -> int:
    """How many attempts to make at once."""
    return max(4, WAVE_VALUES // (task.network.neurons // 4 + task.starts.x.shape[1]))


def _advance(
    at: Iterates, rounded: Array, gradient: Array, need: Array, task: Task, overshoot: float
) -> Array:
    """Step so that `gradient @ change == need`. Returns by how many levels the radius falls short."""
    dot = np.vecdot
    # Take out what would undo the last step, or two opposed bounds would zigzag.
    if (undone := np.minimum(dot(gradient, at.moved), 0)).any():
        against = undone / np.maximum(dot(at.heading, at.moved), 1e-20)
        most = MAX_TURN * np.sqrt(dot(gradient, gradient) / np.maximum(dot(at.heading, at.heading), 1e-20))
        gradient -= np.maximum(against, -most)[:, None] * at.heading
    room = _clipped(np.copysign(np.float32(np.inf), gradient), at)
    room -= at.step
    move = gradient * (room != 0)
    length = np.minimum(overshoot * need / np.maximum(dot(move, move), 1e-30), 1e20)
    move *= length.astype(np.float32)[:, None]
    # Spread over many pixels, a move can round to nothing. Where a pass costs more than a sort, do not waste one.
    if task.network.neurons > move.shape[1] and not task.domain.is_continuous:
        gained = dot(gradient, task.domain.rounded(_clipped(at.step + move, at)) - rounded)
        rows = np.flatnonzero(gained < LOST * need)
        move[rows] *= _stretch(move[rows], (at.step - rounded)[rows], gradient[rows], need[rows], task)
    step = _clipped(np.add(move, at.step, out=move), at)
    at.heading, at.moved, at.step = gradient, step - at.step, step
    return (need - dot(gradient, room)) / np.maximum(np.abs(gradient).sum(axis=1), 1e-30)


def _stretch(move: Array, offset: Array, gradient: Array, need: Array, task: Task) -> Array:
    """How many times longer each move must be for enough values to tip over to their next tick."""
    tick = task.domain.tick.astype(np.float32)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        tips = np.abs((np.copysign(tick / 2, move) - offset) / move)
    order = np.argsort(tips, axis=1)
    gained = np.take_along_axis(np.abs(gradient) * tick, order, axis=1).cumsum(axis=1)
    last = np.take_along_axis(order, (gained >= need[:, None]).argmax(axis=1)[:, None], axis=1)
    return np.clip(np.nan_to_num(np.take_along_axis(tips, last, axis=1), posinf=0), 1, 1e6) * 1.001


def _clipped(step: Array, at: Iterates) -> Array:
    return np.minimum(np.maximum(step, at.low, out=step), at.high, out=step)


def _climb(
    at: Iterates, short: Array, radii: Array, limits: tuple[Array, ...], top: int, patience: int
) -> Array:
    """Widen the radius of the attempts that need it. Returns those that may go on."""
    reach, down, up = limits
    at.waited += 1
    needed = radii[at.rung] + short
    alive = (needed <= radii[top] * (HOPE if top == len(radii) - 1 else 1.1)) & (at.waited < patience)
    rows = np.flatnonzero(alive & (at.rung < top) & ((short > 0) | (at.waited >= PATIENCE)))
    at.rung[rows] = np.clip(np.searchsorted(radii, needed[rows]), at.rung[rows] + 1, top)
    at.low[rows] = np.maximum(down[at.number[rows]], -reach[at.rung[rows]])
    at.high[rows] = np.minimum(up[at.number[rows]], np.maximum(at.low[rows], reach[at.rung[rows]]))
    at.waited[rows] = 0
    return alive
