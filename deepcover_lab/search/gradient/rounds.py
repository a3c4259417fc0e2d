"""One round of gradient search, over all the open pairs."""

from collections.abc import Callable, Iterator

import numpy as np

from deepcover_lab.network.arrays import Array
from deepcover_lab.search.goals import Goal
from deepcover_lab.search.gradient.descent import descend, wave_size
from deepcover_lab.search.incumbents import Incumbents
from deepcover_lab.search.ranking import ranked_starts
from deepcover_lab.search.schedule import Round


def arrivals(
    incumbents: Incumbents,
    goal: Goal,
    stage: Round,
    wanted: Callable[[], Array],
    cancelled: Callable[[], bool],
) -> Iterator[tuple[Array, Array, Array]]:
    """The pairs whose attempts meet the goal's targets, with their starts and steps, a wave at a time.

    A wave takes a few attempts for each condition, so that what it finds can spare the later ones.
    """
    task, engine = incumbents.task, incumbents.engine
    waiting = np.flatnonzero(wanted() & incumbents.missed_by(stage.near_miss))
    if not len(waiting) or cancelled():
        return
    waiting = waiting[np.argsort(_place_in_group(incumbents.condition[waiting]), kind="stable")]
    ranked = ranked_starts(task, incumbents.pairs[waiting], goal, stage.last, stage.other_way)
    start, wave = ranked[:, stage.first :].T.ravel(), wave_size(task)
    pair = np.resize(waiting, len(start))
    while not cancelled() and (kept := wanted()[pair] & (start >= 0)).any():
        (now, pair), (starts, start) = np.split(pair[kept], [wave]), np.split(start[kept], [wave])
        targets = goal.targets(task, engine, incumbents.pairs[now], starts, stage.other_way)
        if len(rows := np.flatnonzero(targets.is_possible)):
            now, starts, targets = now[rows], starts[rows], targets.take(rows)
            found, steps, missed = descend(
                task, engine, incumbents.pairs[now], starts, targets, stage, cancelled
            )
            incumbents.note_attempts(now, missed)
            if len(found):
                yield now[found], starts[found], steps


def _place_in_group(groups: Array) -> Array:
    order = np.argsort(groups, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return places
