"""Each chosen pair's best outcome so far, and which pairs are still to be searched."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from deepcover_lab.coverage.choosing import Block
from deepcover_lab.coverage.suite import Suite
from deepcover_lab.network.arrays import Array
from deepcover_lab.results import NotFound, Outcome, Uncoverable, Witness
from deepcover_lab.search.goals import Goal
from deepcover_lab.search.task import Named, Pairs


@dataclass(frozen=True, eq=False)
class Unit:
    """Pairs that are searched together, and credit each other's finds."""

    block: Block
    conditions: Array
    decisions: Array
    places: Array  # on the board

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: Array) -> Unit:
        return Unit(self.block, self.conditions[rows], self.decisions[rows], self.places[rows])

    @property
    def pairs(self) -> Pairs:
        return self.block.pairs(self.conditions, self.decisions)

    def named(self) -> list[Named]:
        return self.block.named(self.conditions, self.decisions)


class Board:
    """Pairs stand block by block, and condition by condition."""

    def __init__(self, empty: Suite, goal: Goal) -> None:
        self._empty, self._goal = empty, goal
        self._outcomes: list[Outcome | None] = [None] * empty.total
        self.is_due = np.ones(empty.total, bool)
        self._is_tried = np.zeros(empty.total, bool)
        self._blocks: list[Unit] = []
        for block in empty.blocks:
            first, pairs = sum(map(len, self._blocks)), block.in_order()
            self._blocks.append(Unit(block, *pairs, first + np.arange(block.wiring.total)))

    def has(self, outcome: Outcome) -> bool:
        return (outcome.condition, outcome.decision) in self._places

    def held(self, place: int) -> Outcome | None:
        return self._outcomes[place]

    def take_over(self, outcomes: Iterable[Outcome], is_final: Callable[[Outcome], bool]) -> None:
        """Those that are not final stand until a search does better."""
        for outcome in outcomes:
            if (place := self._places.get((outcome.condition, outcome.decision))) is not None:
                self._offer(place, outcome)
                self._is_tried[place] = True
                self.is_due[place] &= not is_final(outcome)

    def record(self, unit: Unit, outcomes: list[Outcome]) -> None:
        for place, outcome in zip(unit.places.tolist(), outcomes):
            self._offer(place, outcome)
        self._is_tried[unit.places], self.is_due[unit.places] = True, False

    def units(self, size: int) -> list[Unit]:
        """The pairs that are due, at most so many to a unit."""
        due = [unit for unit in map(self.due_in, self._blocks) if unit]
        return [
            unit[rows] for unit in due for rows in np.array_split(range(len(unit)), -(-len(unit) // size))
        ]

    def due_in(self, unit: Unit) -> Unit:
        return unit[self.is_due[unit.places]]

    def suite(self) -> Suite:
        waiting = self.is_due & self._is_tried
        return replace(
            self._empty,
            witnesses=[outcome for outcome in self._outcomes if isinstance(outcome, Witness)],
            not_found=[outcome for outcome in self._outcomes if type(outcome) is NotFound],
            uncoverable=[outcome for outcome in self._outcomes if isinstance(outcome, Uncoverable)],
            retries=[pair for unit in self._blocks for pair in unit[waiting[unit.places]].named()],
        )

    def _offer(self, place: int, outcome: Outcome) -> None:
        """A witness gives way only to one that meets the goal, and a proof only to a witness."""
        held = self._outcomes[place]
        if isinstance(held, Witness):
            is_better = isinstance(outcome, Witness) and self._goal.is_met(outcome)
        else:
            is_better = isinstance(outcome, Witness) or not isinstance(held, Uncoverable)
        if is_better:
            self._outcomes[place] = outcome

    @cached_property
    def _places(self) -> dict[Named, int]:
        return {
            pair: place for unit in self._blocks for pair, place in zip(unit.named(), unit.places.tolist())
        }
