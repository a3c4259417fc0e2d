"""All that a search needs, as plain arrays that can travel to a worker without Keras."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from deepcover_lab.criteria.changes import Statistics
from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.criteria.features import Feature, feature_table
from deepcover_lab.inputs.domain import Domain
from deepcover_lab.inputs.labels import Head
from deepcover_lab.inputs.profile import Starts
from deepcover_lab.inputs.scaling import Scaling
from deepcover_lab.network.arrays import Array, uneven
from deepcover_lab.network.graph import Edits, Engine, Network

Named = tuple[Feature, Feature]


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pairs between two layers. Row i of each table holds the neurons of pair i's feature."""

    source: str
    target: str
    conditions: Array  # (pairs, neurons); no columns if the condition is the whole layer
    decisions: Array

    @classmethod
    def of(cls, criterion: Criterion, named: Sequence[Named]) -> "Pairs":
        conditions, decisions = zip(*named)
        table = np.zeros((len(named), 0), int) if criterion.whole_layer else feature_table(conditions)
        return cls(conditions[0].layer, decisions[0].layer, table, feature_table(decisions))

    def __len__(self) -> int:
        return len(self.decisions)

    def __getitem__(self, rows: Array | slice) -> "Pairs":
        return Pairs(self.source, self.target, self.conditions[rows], self.decisions[rows])

    def restoring(self, u1: Array) -> Edits:
        """The edit that gives each pair's condition its value at x1 back."""
        if self.conditions.shape[1] == 0:
            return {self.source: u1}
        edit, rows = np.full_like(u1, np.nan), np.arange(len(u1))[:, None]
        edit[rows, self.conditions] = u1[rows, self.conditions]
        return {self.source: edit}


@dataclass(frozen=True, eq=False)
class Task:
    criterion: Criterion
    radius: float
    network: Network
    domain: Domain
    scaling: Scaling
    head: Head
    stats: dict[str, Statistics]
    starts: Starts
    random_seed: int | None  # if set, starts are taken at random and not nearest first

    @cached_property
    def gain(self) -> Array:
        """One level of each input, in the model's units."""
        return self.domain.level * self.scaling.scale

    @cached_property
    def radii(self) -> Array:
        return self.domain.radii(self.radius)

    @cached_property
    def reach(self) -> Array:
        """(radii, inputs): the largest legal move within each radius."""
        return self.domain.reach(self.radii)

    @property
    def can_move(self) -> bool:
        return bool(self.reach[-1].any())

    def step_limits(self, engine: Engine, layer: str, starts: Array) -> tuple[Array, Array]:
        """How far each start can move down and up, in levels.

        A u within the noise of zero, as on a blank patch with no bias, has no sign to rely on. It must stay
        exactly as it is, so whatever it depends on cannot move.
        """
        x = self.starts.x[starts]
        down, up = self.domain.step_limits(x)
        unclear = np.abs(self.starts.u[layer][starts]) < self.stats[layer].noise
        if not self.criterion.condition.omega and len(rows := np.flatnonzero(unclear.any(axis=1))):
            free = engine.forward(self.scaling(x[rows]), [layer]).pull({layer: uneven(unclear[rows])}) == 0
            down[rows] *= free
            up[rows] *= free
        return down, up

    @cached_property
    def memo(self) -> dict[Any, Any]:
        return {}
