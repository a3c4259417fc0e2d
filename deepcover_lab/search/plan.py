"""Which search to use, and in which order."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Engine
from deepcover_lab.search.goals import CLOSEST, Goal
from deepcover_lab.search.gradient.descent import descend, wave_size
from deepcover_lab.search.incumbents import Incumbents, Proposals
from deepcover_lab.search.lp.search import LpOptions, LpSearch
from deepcover_lab.search.ranking import ranked_starts
from deepcover_lab.search.schedule import LP_ALONE, LP_REFINE, Effort, Round, Schedule, schedule
from deepcover_lab.search.task import Pairs, Task


@dataclass(frozen=True)
class Plan:
    """Gradient search goes first, as it is the quicker. The LP gets the pairs that it leaves.

    Where the LP is to be shown, it also gets the pairs that were found, from the start that worked.
    """

    goal: Goal
    on_model: bool  # the user's own; else on the NumPy network
    has_labels: bool
    descends: bool
    lp: LpOptions | None

    def search(
        self, task: Task, pairs: Pairs, engine: Engine, cancelled: Callable[[], bool] = bool
    ) -> Proposals:
        incumbents = Incumbents(task, pairs, self.goal, engine, self.has_labels)

        def solve(effort: Effort, which: Callable[[], Array]) -> None:
            for pair in np.flatnonzero(which() & incumbents.missed_by(effort.near_miss)).tolist():
                if self.lp is not None and which()[pair] and not cancelled():
                    LpSearch(incumbents, pair, self.lp, effort, cancelled).run()

        for goal in [self.goal] if self.goal.takes_any else [self.goal, CLOSEST]:
            incumbents.aim_at(goal)
            if not ((was_open := incumbents.is_open).any() and task.can_move):
                break
            work = (
                schedule(task, pairs, goal, self.lp is not None) if self.descends else Schedule((), LP_ALONE)
            )
            for stage in work.before:
                _descend_in_waves(incumbents, stage, cancelled)
            if self.lp is not None and self.lp.keep and not incumbents.is_open.any():
                solve(LP_REFINE, was_open.copy)
            solve(work.lp, lambda: incumbents.is_open)
            for stage in work.after:
                _descend_in_waves(incumbents, stage, cancelled)
        return incumbents.proposals()


def _descend_in_waves(incumbents: Incumbents, stage: Round, cancelled: Callable[[], bool]) -> None:
    """Each wave takes a few attempts for each condition, so that what it finds can spare the later ones."""
    task, goal = incumbents.task, incumbents.aim
    waiting = np.flatnonzero(incumbents.is_open & incumbents.missed_by(stage.near_miss))
    if not len(waiting) or cancelled():
        return
    waiting = waiting[np.argsort(_place_in_group(incumbents.condition[waiting]), kind="stable")]
    ranked = ranked_starts(task, incumbents.pairs[waiting], goal, stage.last, stage.other_way)[
        :, stage.first :
    ]
    pair, start = np.tile(waiting, ranked.shape[1]), ranked.T.ravel()
    wave = wave_size(task)
    while not cancelled():
        wanted = incumbents.is_open[pair] & (start >= 0)
        (now, pair), (starts, start) = np.split(pair[wanted], [wave]), np.split(start[wanted], [wave])
        if not len(now):
            return
        found, steps, missed = descend(task, incumbents.engine, incumbents.pairs[now], starts, goal, stage)
        incumbents.note_attempts(now, missed)
        if len(found):
            incumbents.offer(now[found], starts[found], steps, "gradient")


def _place_in_group(groups: Array) -> Array:
    order = np.argsort(groups, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return places
