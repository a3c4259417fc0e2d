"""Which search to use, and in which order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Engine
from deepcover_lab.search.brink import Brink, from_moved
from deepcover_lab.search.goals import CLOSEST, Goal
from deepcover_lab.search.gradient.descent import descend, wave_size
from deepcover_lab.search.incumbents import Incumbents, Proposals
from deepcover_lab.search.lp.search import LpOptions, LpSearch
from deepcover_lab.search.ranking import ranked_starts
from deepcover_lab.search.schedule import LP_REFINE, Effort, Round, Schedule, moves, schedule
from deepcover_lab.search.targets import Targets
from deepcover_lab.search.task import Pairs, Task

Cancelled = Callable[[], bool]


@dataclass(frozen=True)
class Plan:
    """Gradient search goes first, as it is the quicker. The LP gets the pairs that it leaves.

    Where the LP is to be shown, it also gets the pairs that were found, from the start that worked. What is left
    is searched again from starts that have moved, and then all over again for any witness.
    """

    goal: Goal
    on_model: bool  # the user's own; else on the NumPy network
    has_labels: bool
    descends: bool
    lp: LpOptions | None

    def search(
        self,
        task: Task,
        pairs: Pairs,
        engine: Engine,
        cancelled: Cancelled = bool,
        on_found: Callable[[Proposals], object] | None = None,
    ) -> Proposals:
        """`on_found` hears of what gradient search has, before the LP or a later round goes on."""
        incumbents = Incumbents(task, pairs, self.goal, engine, self.has_labels)
        for goal in [self.goal] if self.goal.takes_any else [self.goal, CLOSEST]:
            incumbents.aim_at(goal, task)
            if not (incumbents.is_open.any() and task.can_move):
                break
            self._follow(incumbents, cancelled, on_found)
            hopeful = incumbents.is_open
            for stage in moves(task, goal):
                incumbents.aim_at(goal, task, hopeful)
                arrived, rows, x1 = self._move(incumbents, stage, cancelled)
                hopeful = incumbents.missed_by(stage.near_miss)
                if len(rows):
                    incumbents.aim_at(goal, from_moved(task, engine, [*incumbents.layers], rows, x1), arrived)
                    self._follow(incumbents, cancelled, on_found)
        return incumbents.proposals(cancelled())

    def _follow(
        self, incumbents: Incumbents, cancelled: Cancelled, on_found: Callable[[Proposals], object] | None
    ) -> None:
        def solve(effort: Effort, which: Callable[[], Array]) -> None:
            for pair in np.flatnonzero(which() & incumbents.missed_by(effort.near_miss)).tolist():
                if self.lp is not None and which()[pair] and not cancelled():
                    LpSearch(incumbents, pair, self.lp, effort, cancelled).run()

        was_open = incumbents.is_open
        work: Schedule = schedule(
            incumbents.task, incumbents.pairs, incumbents.aim, self.descends, self.lp is not None
        )
        for stage in work.before:
            _descend(incumbents, stage, cancelled)
        if on_found and (found := incumbents.proposals(False)).rows:
            on_found(found)
        if self.lp is not None and self.lp.keep and not incumbents.is_open.any():
            solve(LP_REFINE, was_open.copy)
        solve(work.lp, lambda: incumbents.is_open)
        for stage in work.after:
            _descend(incumbents, stage, cancelled)

    def _move(self, incumbents: Incumbents, stage: Round, cancelled: Cancelled) -> tuple[Array, Array, Array]:
        """Which of the open pairs get an x1 at their brink; and those inputs, each with the start that it left."""
        task, brink, arrived = (
            incumbents.task,
            Brink(incumbents.aim, self.has_labels),
            np.zeros(len(incumbents.pairs), bool),
        )
        rows, inputs = [np.zeros(0, int)], [task.starts.x[:0]]
        for now, starts in _waves(
            incumbents, brink, stage._replace(near_miss=np.inf), lambda: ~arrived, cancelled
        ):
            targets = brink.targets(task, incumbents.engine, incumbents.pairs[now], starts, False)
            found, steps = _attempt(incumbents, now, starts, targets, stage)
            x1 = task.domain.moved(task.starts.x[starts[found]], steps)
            is_legal = task.domain.contains(x1)
            arrived[now[found[is_legal]]] = True
            rows.append(starts[found[is_legal]])
            inputs.append(x1[is_legal])
        return arrived, np.concatenate(rows), np.concatenate(inputs)


def _descend(incumbents: Incumbents, stage: Round, cancelled: Cancelled) -> None:
    task, goal = incumbents.task, incumbents.aim
    for now, starts in _waves(incumbents, goal, stage, lambda: incumbents.is_open, cancelled):
        targets = goal.targets(task, incumbents.engine, incumbents.pairs[now], starts, stage.other_way)
        found, steps = _attempt(incumbents, now, starts, targets, stage)
        if len(found):
            incumbents.offer(now[found], starts[found], steps, "gradient")


def _attempt(
    incumbents: Incumbents, now: Array, starts: Array, targets: Targets, stage: Round
) -> tuple[Array, Array]:
    """The attempts that arrive, and their steps."""
    if not len(rows := np.flatnonzero(targets.is_possible)):
        return rows, np.zeros((0, incumbents.task.starts.x.shape[1]))
    pairs = incumbents.pairs[now[rows]]
    found, steps, missed = descend(
        incumbents.task, incumbents.engine, pairs, starts[rows], targets.take(rows), stage
    )
    incumbents.note_attempts(now[rows], missed)
    return rows[found], steps


def _waves(
    incumbents: Incumbents, goal: Goal, stage: Round, wanted: Callable[[], Array], cancelled: Cancelled
) -> Iterator[tuple[Array, Array]]:
    """Pairs with their starts. A wave takes a few for each condition, so that its finds can spare later ones."""
    task, waiting = (
        incumbents.task,
        np.flatnonzero(incumbents.is_open & incumbents.missed_by(stage.near_miss)),
    )
    if not len(waiting) or cancelled():
        return
    waiting = waiting[np.argsort(_place_in_group(incumbents.condition[waiting]), kind="stable")]
    ranked = ranked_starts(task, incumbents.pairs[waiting], goal, stage.last, stage.other_way)[
        :, stage.first :
    ]
    pair, start, wave = np.tile(waiting, ranked.shape[1]), ranked.T.ravel(), wave_size(task)
    while not cancelled():
        kept = wanted()[pair] & (start >= 0)
        (now, pair), (starts, start) = np.split(pair[kept], [wave]), np.split(start[kept], [wave])
        if not len(now):
            return
        yield now, starts


def _place_in_group(groups: Array) -> Array:
    order = np.argsort(groups, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return places
