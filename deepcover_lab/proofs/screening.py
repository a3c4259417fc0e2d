"""Intervals around every input of the data, which close most cases of a stuck neuron. A layer's neurons share them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from deepcover_lab.network.arrays import Array, slices
from deepcover_lab.proofs.bounds import intervals
from deepcover_lab.proofs.budget import Budget
from deepcover_lab.proofs.setting import Setting

BATCH_VALUES = 2**17
PATIENCE = 0.25  # of the cost of a whole layer


class Screened(NamedTuple):
    closed: Array  # a packed mask of the inputs near which the neuron keeps its sign
    bound: float  # on `side * u` near those


@dataclass(eq=False)
class Screen:
    """Takes neurons one at a time until that has cost a good part of all at once, and then all at once."""

    layer: str
    sides: Array  # for each neuron: the sign that it never has on the data, or 0
    whole: Setting | None = None
    spent: float = 0.0
    known: dict[int, Screened] = field(default_factory=dict)

    def of(
        self, neuron: int, alone: Setting, together: Callable[[Array], Setting], budget: Budget
    ) -> Screened:
        """The budget is charged for the neuron alone, so that what is proven does not depend on the order."""
        budget.spend(cost := alone.cone.cost(len(alone.space.legal.x)))
        if neuron not in self.known:
            self.spent += cost
            self.whole = self.whole or together(np.flatnonzero(self.sides))
            is_due = self.spent >= PATIENCE * self.whole.cone.cost(len(alone.space.legal.x))
            self.known |= self._screened(self.whole if is_due else alone, Budget(np.inf, budget.cancelled))
        return self.known[neuron]

    def _screened(self, setting: Setting, budget: Budget) -> dict[int, Screened]:
        neurons, count = setting.cone.neurons[self.layer], len(setting.space.legal.x)
        places = np.flatnonzero(self.sides[neurons])
        rises, slack = self.sides[neurons[places]] > 0, setting.slack[self.layer][places]
        masks, bounds = [], np.full(len(places), -np.inf)
        for rows in slices(count, 8 * max(1, BATCH_VALUES // 8 // max(setting.cone.sizes.values()))):
            low, high = intervals(setting.cone, setting.space.near(np.arange(count)[rows]).ends, budget)
            tops = np.where(rises, high[:, places], -low[:, places])
            masks.append(np.packbits(is_closed := tops < -slack, axis=0))
            np.maximum(bounds, tops.max(axis=0, where=is_closed, initial=-np.inf), out=bounds)
        return dict(zip(neurons[places].tolist(), map(Screened, np.concatenate(masks).T, bounds.tolist())))
