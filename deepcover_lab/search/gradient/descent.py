"""Gradient search: many attempts at once, each stepping towards its bounds on u.

An iteration sums the unmet bounds into one, pulls it back to the input, and takes the step that would just meet it.
"""

from collections.abc import Callable

import numpy as np

from deepcover_lab.network.arrays import Array, slices
from deepcover_lab.network.graph import Engine, Network
from deepcover_lab.search.gradient.objective import Objective
from deepcover_lab.search.gradient.rows import Band, Row
from deepcover_lab.search.gradient.walk import Walk
from deepcover_lab.search.schedule import Round
from deepcover_lab.search.targets import Targets
from deepcover_lab.search.task import Pairs, Task

WAVE_VALUES = 2**18  # neurons and inputs, times attempts at once
THINNED = 0.7  # with a smaller share of the attempts left, it pays to drop the rest before the step
CLOSE = 0.01**2  # an attempt that has missed by less does not stall
WALL = 2  # blocked iterations with no gain, after which an attempt ends
LEEWAY = 1.1  # slopes change along the way, so a start is kept even if they fall this much short


def descend(
    task: Task,
    engine: Engine,
    pairs: Pairs,
    starts: Array,
    targets: Targets,
    rivals: Array,
    stage: Round,
    cancelled: Callable[[], bool] = bool,
) -> tuple[Array, Array, Array]:
    """Try `pairs[i]` from `starts[i]`. Attempts with the same number in `rivals` race each other.

    Returns the attempts that arrived, their steps, and how near each attempt came, in spreads.
    """
    if targets.holds_the_rest:
        walk = Walk(task, stage, *task.step_limits(engine, pairs.source, starts))
    else:
        walk = Walk(task, stage, *task.limits_of_x1(pairs, starts))
    gain: Array = task.gain.astype(task.scaling.dtype)
    at, pair = walk.begin(task.scaling(task.starts.x[starts])), np.unique(rivals, return_inverse=True)[1]
    to_beat = np.full(len(starts), walk.top + 1)  # for each pair, the smallest rung at which it has arrived
    found, steps = [np.zeros(0, int)], [at.step[:0]]
    least, gained_at = np.full(len(starts), np.inf), np.zeros(len(starts), int)
    for iteration in range(stage.steps):
        rounded = walk.rounded(at)
        x = at.origin + gain * rounded.astype(gain.dtype, copy=False)
        objective = Objective(task, engine, pairs[at.number], starts[at.number], targets.take(at.number), x)
        done, missed = objective.met, objective.missed
        gains = missed < stage.gain * least[at.number]
        gained_at[at.number[gains]], at.blocked[gains] = iteration, 0
        least[at.number] = np.minimum(least[at.number], missed)
        found.append(at.number[done])
        steps.append(rounded[done])
        np.minimum.at(to_beat, pair[at.number[done]], at.rung[done])
        goes_on = (at.rung < to_beat[pair[at.number]]) & (gains | (at.blocked < WALL))
        goes_on &= (iteration - gained_at[at.number] < stage.stall) | (least[at.number] < CLOSE)
        if not goes_on.any() or iteration + 1 == stage.steps or cancelled():
            break
        row, band = objective.rows()
        if goes_on.mean() < THINNED:
            row, band = Row(*(a[goes_on] for a in row)), band and Band(*(a[goes_on] for a in band))
            at, rounded, goes_on = at.keep(goes_on), rounded[goes_on], goes_on[goes_on]
        goes_on &= walk.advance(at, rounded, row, band) & (at.rung < to_beat[pair[at.number]])
        if not goes_on.any():
            break
        at = at if goes_on.all() else at.keep(goes_on)
    return np.concatenate(found), np.concatenate(steps), np.sqrt(least)


def within_reach(task: Task, pairs: Pairs, starts: Array, other_way: bool) -> Array:
    """For each start: do its slopes leave any hope of meeting the pair's bounds within the radius?"""
    hopeful = []
    for rows in slices(len(starts), wave_size(task.network, task.starts.x.shape[1])):
        some, places = pairs[rows], starts[rows]
        targets, x = Targets.of(task, some, places, other_way), task.scaling(task.starts.x[places])
        row, band = Objective(task, task.network, some, places, targets, x, apart=True).rows()
        down, up = task.step_limits(task.network, pairs.source, places)
        room = np.maximum(down, -task.reach[-1]), np.minimum(up, task.reach[-1])
        asked = [row, Row(band.slope, band.low), Row(-band.slope, -band.high)] if band else [row]
        hopeful.append(np.all([one.need <= LEEWAY * one.furthest(*room) for one in asked], axis=0))
    return np.concatenate(hopeful)


def wave_size(network: Network, inputs: int) -> int:
    """How many attempts to make at once."""
    return max(4, WAVE_VALUES // (network.neurons // 4 + inputs))
