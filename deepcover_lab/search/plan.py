"""Which search to use, in which order, and how hard to try."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from deepcover_lab.criteria.changes import Array
from deepcover_lab.errors import InputError, check_choice
from deepcover_lab.search.descent import Round, descend
from deepcover_lab.search.ledger import Ledger, Proposals
from deepcover_lab.search.lp_search import Effort, LpOptions, LpSearch
from deepcover_lab.search.ranking import ranked_starts
from deepcover_lab.search.task import METHODS, Engine, Pairs, Task

if TYPE_CHECKING:
    from deepcover_lab.subject.subject import Subject

HUGE = 1_000_000  # neurons
MANY_LEFT, BARREN_WAVES = 32, 2  # so many hard pairs point to stuck neurons: stop once nothing turns up
WAVE_VALUES = 2**18  # neurons and inputs, times attempts at once


ALL = 99
NEAR = (Round(1, 0, 1), Round(1, 1, 3), Round(3, 0, 2), Round(3, 2, 4))
FAR = (Round(ALL, 0, 1, 16), Round(ALL, 1, 4, 32), Round(ALL, 4, 16, 40))
# For a single pair, several starts at once cost little more than one.
NEAR_ALONE, FAR_ALONE = (Round(1, 0, 4), Round(3, 0, 4)), (Round(ALL, 0, 4, 24), Round(ALL, 4, 16, 32))
HARD = (Round(ALL, 0, 4, 32, other_way=True), Round(ALL, 16, 64, 60), Round(ALL, 64, 256, 80))


BRIEF = (Round(ALL, 0, 1, steps=12), Round(ALL, 1, 2, steps=12), Round(ALL, 2, 3, steps=12))
LP_ALONE, LP_RESCUE, LP_REFINE = Effort(128, 200, 600), Effort(6, 12, 300), Effort(6, 5, 60)


@dataclass(frozen=True)
class Plan:
    """Gradient search goes first, as it is the quicker. The LP gets the pairs that it leaves.

    Where the LP is to be shown, it also gets the pairs that were found, from the start that worked.
    """

    on_keras: bool  # else on the NumPy network
    has_labels: bool
    descends: bool
    lp: LpOptions | None

    def search(
        self, task: Task, pairs: Pairs, engine: Engine, cancelled: Callable[[], bool] = bool
    ) -> Proposals:
        ledger = Ledger(task, pairs, engine, self.has_labels)

        def solve(goal: str, effort: Effort, which: Callable[[], Array]) -> None:
            for pair in np.flatnonzero(which()).tolist():
                if self.lp is not None and which()[pair] and not cancelled():
                    LpSearch(ledger, pair, goal, self.lp, effort, cancelled).run()

        can_aim = self.has_labels or task.goal != "adversarial"
        for goal in dict.fromkeys([task.goal if can_aim else "closest", "closest"]):
            if not (was_open := ledger.is_open(goal)).any():
                break
            early, late = self._rounds(task, goal, pairs)
            for stage in early:
                _descend_in_waves(ledger, goal, stage, cancelled)
            if self.lp is not None and self.lp.keep and not ledger.is_open(goal).any():
                solve(goal, LP_REFINE, was_open.copy)
            leans_on_lp = not self.descends or self._lp_is_stronger(task, pairs, goal)
            solve(goal, LP_ALONE if leans_on_lp else LP_RESCUE, partial(ledger.is_open, goal))
            for stage in late:
                _descend_in_waves(ledger, goal, stage, cancelled)
        return ledger.proposals()

    def _lp_is_stronger(self, task: Task, pairs: Pairs, goal: str) -> bool:
        """Between feature maps a few pixels must keep many signs, which takes the LP's exactness."""
        on_maps = len(task.network.layers[pairs.target].shape) > 1
        return self.lp is not None and on_maps and goal == "closest" and not task.criterion.condition.omega

    def _rounds(self, task: Task, goal: str, pairs: Pairs) -> tuple[list[Round], list[Round]]:
        """Those before the LP, and those after. A large model gets fewer starts, and so does a mere preference."""
        if not self.descends:
            return [], []
        neurons = task.network.neurons
        if neurons >= HUGE:
            return list(BRIEF), []
        most = 256 if neurons < 2000 else 64
        most = most if goal == "closest" else most // 4
        near, far = (NEAR_ALONE, FAR_ALONE) if len(pairs) == 1 else (NEAR, FAR)
        if self._lp_is_stronger(task, pairs, goal):
            return [] if task.random_seed is not None else [near[0], near[-1]], []
        skips_near = task.random_seed is not None or goal == "adversarial"
        has_two_ways = not task.criterion.decision.flips_sign
        early, late = (
            [r for r in rounds if r.last <= most and (has_two_ways or not r.other_way)]
            for rounds in (far if skips_near else (*near, *far), HARD)
        )
        return early, late


def choose_plan(subject: "Subject", task: Task, targets: Iterable[str], method: str, lp: LpOptions) -> Plan:
    """By default a small piecewise-linear model gets both searches in NumPy, and any other gets Keras's gradients."""
    check_choice("method", method, METHODS)
    if method == "gradient" or (method == "auto" and not subject.is_small):
        return Plan(on_keras=True, has_labels=True, descends=True, lp=None)
    obstacle = next(filter(None, map(subject.lp_obstacle, targets)), None)
    if obstacle and method == "lp":
        raise InputError(f"The LP cannot reach this decision: {obstacle}. Use method='gradient' or 'auto'.")
    has_labels = not (obstacle or subject.lp_obstacle(subject.head.layer))
    if method == "auto" and (obstacle or (task.goal == "adversarial" and not has_labels)):
        return Plan(on_keras=True, has_labels=True, descends=True, lp=None)
    return Plan(False, has_labels, method == "auto", lp)


def _descend_in_waves(ledger: Ledger, goal: str, stage: Round, cancelled: Callable[[], bool]) -> None:
    """Each wave takes a few attempts for each condition, so that what it finds can spare the later ones."""
    task, waiting = ledger.task, np.flatnonzero(ledger.is_open(goal))
    if not len(waiting) or cancelled():
        return
    waiting = waiting[np.argsort(_place_in_group(ledger.condition[waiting]), kind="stable")]
    ranked = ranked_starts(task, ledger.pairs[waiting], goal, stage.last, stage.other_way)[:, stage.first :]
    pair, start = np.tile(waiting, ranked.shape[1]), ranked.T.ravel()
    wave = max(4, WAVE_VALUES // (task.network.neurons // 4 + task.starts.x.shape[1]))
    barren, may_give_up = 0, stage in HARD and len(waiting) > MANY_LEFT
    while not cancelled() and not (may_give_up and barren >= BARREN_WAVES):
        wanted = ledger.is_open(goal)[pair] & (start >= 0)
        (now, pair), (starts, start) = np.split(pair[wanted], [wave]), np.split(start[wanted], [wave])
        if not len(now):
            return
        np.add.at(ledger.tried, now, 1)
        found, steps = descend(task, ledger.engine, ledger.pairs[now], starts, goal, stage)
        barren = 0 if len(found) else barren + 1
        if len(found):
            ledger.offer(now[found], starts[found], steps, "gradient")


def _place_in_group(groups: Array) -> Array:
    order = np.argsort(groups, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return places
