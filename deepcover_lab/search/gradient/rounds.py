"""One round of gradient search, over all the open pairs."""

from collections.abc import Callable, Iterator

import numpy as np

from deepcover_lab.network.arrays import Array
from deepcover_lab.search.goals import Goal
from deepcover_lab.search.gradient.descent import descend, wave_size
from deepcover_lab.search.incumbents import Incumbents
from deepcover_lab.search.ranking import ranked_starts
from deepcover_lab.search.schedule import LARGE, Round

SMALL_WAVE = 8  # times fewer attempts than a full one: these cost little more than a single attempt


def arrivals(
    incumbents: Incumbents,
    goal: Goal,
    stage: Round,
    wanted: Callable[[], Array],
    cancelled: Callable[[], bool],
) -> Iterator[tuple[Array, Array, Array]]:
    """The pairs whose attempts meet the goal's targets, with their starts and steps, a wave at a time.

    A wave takes a few attempts for each condition, so that what it finds can spare the later ones. Where passes
    are dear, the first takes one for each pair, since that is often enough.
    """
    task = incumbents.task
    waiting = np.flatnonzero(wanted() & incumbents.missed_by(stage.near_miss))
    if not len(waiting) or cancelled():
        return
    waiting = waiting[np.argsort(_place_in_group(incumbents.condition[waiting]), kind="stable")]
    ranked = ranked_starts(task, incumbents.pairs[waiting], goal, stage.last, stage.other_way)
    start = ranked[:, stage.first :].T.ravel()
    pair = np.resize(waiting, len(start))
    lanes, inputs = (1, 0) if incumbents.patches else (incumbents.engine.lanes, task.starts.x.shape[1])
    wave = max(wave_size(incumbents.network, inputs), lanes)
    size = wave if task.network.neurons < LARGE else max(len(waiting), wave // SMALL_WAVE, lanes)
    while not cancelled() and (kept := wanted()[pair] & (start >= 0)).any():
        (now, pair), (starts, start) = (np.split(a[kept], [min(size, wave)]) for a in (pair, start))
        size += size // 2
        for local in incumbents.local(now, starts):
            targets = goal.targets(local.task, local.engine, local.pairs, local.starts, stage.other_way)
            if len(rows := np.flatnonzero(targets.is_possible)):
                attempts = local.rows[rows]
                given = local.pairs[rows], local.starts[rows], targets.take(rows), now[attempts]
                found, steps, missed = descend(local.task, local.engine, *given, stage, cancelled)
                incumbents.note_attempts(now[attempts], missed)
                if len(found):
                    arrived = attempts[found]
                    yield now[arrived], starts[arrived], local.in_whole(task, rows[found], steps)


def _place_in_group(groups: Array) -> Array:
    order = np.argsort(groups, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return places
