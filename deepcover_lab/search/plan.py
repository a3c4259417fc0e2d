"""Which search to use, and in which order."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import filterfalse

import numpy as np

from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Engine
from deepcover_lab.search.brink import Brink, from_moved
from deepcover_lab.search.goals import CLOSEST, Goal
from deepcover_lab.search.gradient.rounds import arrivals
from deepcover_lab.search.incumbents import Incumbents, Proposals
from deepcover_lab.search.local import patches_of
from deepcover_lab.search.lp.search import LpOptions, LpSearch
from deepcover_lab.search.schedule import HOPELESS, LP_REFINE, Effort, Round, are_the_last, moves, schedule
from deepcover_lab.search.task import Pairs, Task


@dataclass(frozen=True)
class Plan:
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
        cancelled: Callable[[], bool] = bool,
        on_found: Callable[[Proposals], object] | None = None,
    ) -> Proposals:
        """For the goal, and then for any witness. `on_found` hears of what is found before the search ends."""
        incumbents = Incumbents(task, pairs, self.goal, engine, self.has_labels)
        for goal in dict.fromkeys([self.goal, CLOSEST]) if task.can_move else ():
            incumbents.aim_at(goal, task)
            if not incumbents.is_open.any():
                break
            if self.descends and task.origins is None and not goal.needs_labels:
                incumbents.patches = incumbents.patches or patches_of(task, pairs)
            pursuit = _Pursuit(self, incumbents, task, goal, cancelled, on_found)
            pursuit.run()
            if incumbents.patches and goal.takes_any and incumbents.was_refused.any():
                incumbents.patches = None  # the whole model did not agree with the patch
                pursuit.run(incumbents.was_refused.copy())
        return incumbents.proposals(cancelled())


@dataclass(frozen=True)
class _Pursuit:
    """The search for one goal."""

    plan: Plan
    incumbents: Incumbents
    task: Task
    goal: Goal
    cancelled: Callable[[], bool]
    on_found: Callable[[Proposals], object] | None = None

    def run(self, among: Array | bool = True) -> None:
        """From the starts as they are. What is left is searched again from starts that have moved."""
        incumbents = self.incumbents
        incumbents.aim_at(self.goal, self.task, among)
        self._follow_schedule()
        for stage in moves(replace(self.task, network=incumbents.network), self.goal):
            incumbents.aim_at(self.goal, self.task, among)
            if self._skips(stage):
                break
            arrived, rows, x1 = self._move(stage._replace(near_miss=np.inf))
            among = incumbents.missed_by(stage.near_miss)
            if len(rows):
                self._start_from(rows, x1, arrived)
                self._follow_schedule()
                was_tried = incumbents.missed_by(np.finfo(float).max)
                among &= ~was_tried | incumbents.missed_by(HOPELESS)

    @property
    def _lp(self) -> LpOptions | None:
        return self.plan.lp if self.incumbents.network.is_small or not self.plan.descends else None

    def _follow_schedule(self) -> None:
        """Gradient search goes first, as it is the quicker. The LP gets the pairs that it leaves."""
        incumbents, plan, was_open = self.incumbents, self.plan, self.incumbents.is_open
        task = replace(incumbents.task, network=incumbents.network)
        work = schedule(task, incumbents.pairs, self.goal, plan.descends, self._lp is not None)
        self._descend(work.before)
        self._show(was_open)
        was_open = incumbents.is_open
        self._solve(work.lp, lambda: incumbents.is_open)
        if incumbents.patches:
            self._show(was_open)
        self._descend(work.after)

    def _skips(self, work: Round | Effort) -> bool:
        is_open = self.incumbents.is_open
        return work.for_the_last and not are_the_last(self.task, is_open.sum(), len(is_open))

    def _show(self, was_open: Array) -> None:
        """Where the LP is to be shown, it also gets the pairs that were found, from the start that worked."""
        incumbents, lp = self.incumbents, self.plan.lp
        if self.on_found and (was_open & ~incumbents.is_open).any():
            self.on_found(incumbents.proposals(False))
        if lp and lp.keep and self.task.network.is_small and not incumbents.is_open.any():
            # An LP to show must be over the whole input.
            patches, incumbents.patches = incumbents.patches, None
            self._solve(LP_REFINE, was_open.copy)
            incumbents.patches = patches

    def _descend(self, rounds: tuple[Round, ...]) -> None:
        for stage in filterfalse(self._skips, rounds):
            for found in arrivals(
                self.incumbents, self.goal, stage, lambda: self.incumbents.is_open, self.cancelled
            ):
                self.incumbents.offer(*found, "gradient")

    def _solve(self, effort: Effort, which: Callable[[], Array]) -> None:
        if self._skips(effort):
            return
        for pair in np.flatnonzero(which() & self.incumbents.missed_by(effort.near_miss)).tolist():
            if self._lp is not None and which()[pair] and not self.cancelled():
                LpSearch(self.incumbents, pair, self._lp, effort, self.cancelled).run()

    def _move(self, stage: Round) -> tuple[Array, Array, Array]:
        """Which of the open pairs get an x1 at their brink; and those inputs, each with the start that it left."""
        task, waiting = self.task, self.incumbents.is_open
        brink = Brink(self.goal, self.plan.has_labels, stage.rise)
        rows, inputs = [np.zeros(0, int)], [task.starts.x[:0]]
        for pairs, starts, steps in arrivals(self.incumbents, brink, stage, waiting.copy, self.cancelled):
            is_legal = task.domain.contains(x1 := task.domain.moved(task.starts.x[starts], steps))
            waiting[pairs[is_legal]] = False
            rows.append(starts[is_legal])
            inputs.append(x1[is_legal])
        return self.incumbents.is_open & ~waiting, np.concatenate(rows), np.concatenate(inputs)

    def _start_from(self, rows: Array, x1: Array, among: Array) -> None:
        moved = from_moved(self.task, self.incumbents.engine, [*self.incumbents.layers], rows, x1)
        self.incumbents.aim_at(self.goal, moved, among)
