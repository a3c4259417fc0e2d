"""Which search to use, and in which order."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from deepcover_lab.criteria.changes import Array
from deepcover_lab.errors import InputError, check_choice
from deepcover_lab.search.descent import descend, wave_size
from deepcover_lab.search.ledger import Ledger, Proposals
from deepcover_lab.search.lp_search import LpOptions, LpSearch
from deepcover_lab.search.ranking import ranked_starts
from deepcover_lab.search.schedule import LP_ALONE, LP_REFINE, Effort, Round, Schedule, schedule
from deepcover_lab.search.task import METHODS, Engine, Pairs, Task

if TYPE_CHECKING:
    from deepcover_lab.subject.subject import Subject


@dataclass(frozen=True)
class Plan:
    """Gradient search goes first, as it is the quicker. The LP gets the pairs that it leaves.

    Where the LP is to be shown, it also gets the pairs that were found, from the start that worked.
    """

    goal: str  # the task's, if it can be aimed at
    on_keras: bool  # else on the NumPy network
    has_labels: bool
    descends: bool
    lp: LpOptions | None

    def search(
        self, task: Task, pairs: Pairs, engine: Engine, cancelled: Callable[[], bool] = bool
    ) -> Proposals:
        ledger = Ledger(task, pairs, self.goal, engine, self.has_labels)

        def solve(goal: str, effort: Effort, which: Callable[[], Array]) -> None:
            for pair in np.flatnonzero(which() & (ledger.missed_by <= effort.near_miss)).tolist():
                if self.lp is not None and which()[pair] and not cancelled():
                    LpSearch(ledger, pair, goal, self.lp, effort, cancelled).run()

        for goal in dict.fromkeys([self.goal, "closest"]):
            if not ((was_open := ledger.is_open(goal)).any() and task.can_move):
                break
            ledger.missed_by[:] = np.inf
            has_lp = self.lp is not None
            work = schedule(task, pairs, goal, has_lp) if self.descends else Schedule((), LP_ALONE)
            for stage in work.before:
                _descend_in_waves(ledger, goal, stage, cancelled)
            if self.lp is not None and self.lp.keep and not ledger.is_open(goal).any():
                solve(goal, LP_REFINE, was_open.copy)
            solve(goal, work.lp, partial(ledger.is_open, goal))
            for stage in work.after:
                _descend_in_waves(ledger, goal, stage, cancelled)
        return ledger.proposals()


def choose_plan(subject: "Subject", task: Task, targets: Iterable[str], method: str, lp: LpOptions) -> Plan:
    """By default a small piecewise-linear model gets both searches in NumPy, and any other gets Keras's gradients."""
    check_choice("method", method, METHODS)
    wants_label = task.goal == "adversarial" and subject.head.classes > 0
    label_aside = "closest" if task.goal == "adversarial" else task.goal
    on_keras = Plan(task.goal if wants_label else label_aside, True, has_labels=True, descends=True, lp=None)
    if method == "gradient" or (method == "auto" and not subject.is_small):
        return on_keras
    obstacle = next(filter(None, map(subject.lp_obstacle, targets)), None)
    if obstacle and method == "lp":
        raise InputError(f"The LP cannot reach this decision: {obstacle}. Use method='gradient' or 'auto'.")
    has_labels = not (obstacle or subject.lp_obstacle(subject.head.layer))
    if method == "auto" and (obstacle or (wants_label and not has_labels)):
        return on_keras
    return Plan(on_keras.goal if has_labels else label_aside, False, has_labels, method == "auto", lp)


def _descend_in_waves(ledger: Ledger, goal: str, stage: Round, cancelled: Callable[[], bool]) -> None:
    """Each wave takes a few attempts for each condition, so that what it finds can spare the later ones."""
    task, waiting = ledger.task, np.flatnonzero(ledger.is_open(goal) & (ledger.missed_by <= stage.near_miss))
    if not len(waiting) or cancelled():
        return
    waiting = waiting[np.argsort(_place_in_group(ledger.condition[waiting]), kind="stable")]
    ranked = ranked_starts(task, ledger.pairs[waiting], goal, stage.last, stage.other_way)[:, stage.first :]
    pair, start = np.tile(waiting, ranked.shape[1]), ranked.T.ravel()
    wave = wave_size(task)
    while not cancelled():
        wanted = ledger.is_open(goal)[pair] & (start >= 0)
        (now, pair), (starts, start) = np.split(pair[wanted], [wave]), np.split(start[wanted], [wave])
        if not len(now):
            return
        np.add.at(ledger.tried, now, 1)
        found, steps, missed = descend(task, ledger.engine, ledger.pairs[now], starts, goal, stage)
        np.minimum.at(ledger.missed_by, now, missed)
        if len(found):
            ledger.offer(now[found], starts[found], steps, "gradient")


def _place_in_group(groups: Array) -> Array:
    order = np.argsort(groups, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return places
