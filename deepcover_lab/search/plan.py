"""Which search to use, in which order, and how hard to try."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from deepcover_lab.criteria.changes import Array
from deepcover_lab.errors import InputError, check_choice
from deepcover_lab.search.descent import PATIENCE, descend
from deepcover_lab.search.ledger import Ledger, Proposals
from deepcover_lab.search.lp_search import LpOptions, search_by_lp
from deepcover_lab.search.ranking import ranked_starts
from deepcover_lab.search.task import METHODS, Engine, Pairs, Task

if TYPE_CHECKING:
    from deepcover_lab.subject.subject import Subject

WAVE_VALUES = 2**18  # neurons and inputs, times attempts at once


class Round(NamedTuple):
    """Descend from the starts ranked `first` up to `last`, within `rungs` radii."""

    rungs: int
    first: int
    last: int
    patience: int = PATIENCE
    other_way: bool = False


ALL = 99
NEAR = (Round(1, 0, 1), Round(1, 1, 3), Round(3, 0, 2), Round(3, 2, 4))
FAR = (Round(ALL, 0, 1, 16), Round(ALL, 1, 4, 24))
HARD = (
    Round(ALL, 0, 4, 24, other_way=True),
    Round(ALL, 4, 16, 40),
    Round(ALL, 16, 64, 40),
    Round(ALL, 64, 256, 40),
)


@dataclass(frozen=True)
class Plan:
    """`lp` is None where no LP is to be solved."""

    on_keras: bool  # else on the NumPy network
    has_labels: bool
    descends: bool
    lp: LpOptions | None
    lp_first: bool = False

    def search(
        self, task: Task, pairs: Pairs, engine: Engine, cancelled: Callable[[], bool] = bool
    ) -> Proposals:
        ledger = Ledger(task, pairs, engine, self.has_labels)
        can_aim = self.has_labels or task.goal != "adversarial"
        for goal in dict.fromkeys([task.goal if can_aim else "closest", "closest"]):
            early, late = self._rounds(task, goal)
            for stage in (None, *early, *late) if self.lp_first else (*early, None, *late):
                if cancelled():
                    break
                if stage is not None:
                    _descend_in_waves(ledger, goal, stage, cancelled)
                elif self.lp is not None:
                    for pair in range(len(pairs)):
                        if ledger.is_open(goal)[pair]:
                            search_by_lp(ledger, pair, goal, self.lp, cancelled)
        return ledger.proposals()

    def _rounds(self, task: Task, goal: str) -> tuple[list[Round], list[Round]]:
        """Those before the LP, and those after. A large model gets fewer starts, and so does a mere preference."""
        if not self.descends:
            return [], []
        neurons = task.network.neurons
        most = 256 if neurons < 2000 else 64 if neurons < 200_000 else 4
        most = most if goal == "closest" else max(most // 4, 1)
        near = NEAR if task.random_seed is None and neurons < 200_000 and goal != "adversarial" else ()
        has_two_ways = not task.criterion.decision.flips_sign
        early, late = (
            [r for r in rounds if r.last <= most and (has_two_ways or not r.other_way)]
            for rounds in ((*near, *FAR), HARD)
        )
        return early, late


def choose_plan(
    subject: "Subject", task: Task, targets: Iterable[str], method: str, lp: LpOptions, lp_first: bool = False
) -> Plan:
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
    return Plan(False, has_labels, method == "auto", lp, lp_first)


def _descend_in_waves(ledger: Ledger, goal: str, stage: Round, cancelled: Callable[[], bool]) -> None:
    """Each wave takes a few attempts for each condition, so that what it finds can spare the later ones."""
    task, waiting = ledger.task, np.flatnonzero(ledger.is_open(goal))
    if not len(waiting):
        return
    waiting = waiting[np.argsort(_place_in_group(ledger.condition[waiting]), kind="stable")]
    ranked = ranked_starts(task, ledger.pairs[waiting], goal, stage.last, stage.other_way)[:, stage.first :]
    pair, start = np.tile(waiting, ranked.shape[1]), ranked.T.ravel()
    wave = max(4, WAVE_VALUES // (task.network.neurons // 4 + task.starts.x.shape[1]))
    top = min(stage.rungs, len(task.radii)) - 1
    while not cancelled():
        wanted = ledger.is_open(goal)[pair] & (start >= 0)
        (now, pair), (starts, start) = np.split(pair[wanted], [wave]), np.split(start[wanted], [wave])
        if not len(now):
            return
        np.add.at(ledger.tried, now, 1)
        found, steps = descend(
            task, ledger.engine, ledger.pairs[now], starts, goal, top, stage.patience, stage.other_way
        )
        if len(found):
            ledger.offer(now[found], starts[found], steps, "gradient")


def _place_in_group(groups: Array) -> Array:
    order = np.argsort(groups, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return places
