"""The pairs of a sweep that need no search: those of a stuck neuron, and gaps that only want more effort."""

from collections.abc import Iterator

import numpy as np

from deepcover_lab.coverage.sweep.board import Board, Unit
from deepcover_lab.proofs.settling import Settler
from deepcover_lab.results import NotFound, Obstacle, Outcome
from deepcover_lab.search.plan import Plan
from deepcover_lab.search.task import Task


def without_search(
    board: Board, units: list[Unit], settler: Settler, task: Task, plan: Plan, is_repeat: bool
) -> Iterator[tuple[Unit, Outcome]]:
    """One pair at a time, so that a stop loses little. `is_repeat`: the board's gaps come from this same search."""
    for unit in filter(None, map(board.due_in, units)):
        for row in np.flatnonzero(settler.may_be_stuck(task.criterion, unit.pairs) | is_repeat):
            one = unit[np.array([row])]
            held = board.held(one.places[0])
            if is_repeat and isinstance(held, NotFound) and _wants_only_proof(held, settler.effort):
                outcomes = settler.after_search(task, plan, [held])
            else:
                gap = settler.before_search(task.criterion, *one.named())
                outcomes = None if gap is None else [gap]
            if settler.cancelled():
                return
            if outcomes:
                yield one, outcomes[0]


def _wants_only_proof(gap: NotFound, effort: float) -> bool:
    return 0 < gap.effort < effort and gap.obstacle is not Obstacle.NEVER_FLIPPED  # that one had no search
