"""All that a search needs, as plain arrays that can travel to a worker without Keras."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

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
from deepcover_lab.network.link import link_between

LIFT = 3  # levels

type Named = tuple[Feature, Feature]


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pairs between two layers. Row i of each table holds the neurons of pair i's feature."""

    source: str
    target: str
    conditions: Array  # (pairs, neurons); no columns if the condition is the whole layer
    decisions: Array

    @classmethod
    def of(cls, criterion: Criterion, named: Sequence[Named]) -> Pairs:
        conditions, decisions = zip(*named)
        table = np.zeros((len(named), 0), int) if criterion.whole_layer else feature_table(conditions)
        return cls(conditions[0].layer, decisions[0].layer, table, feature_table(decisions))

    def __len__(self) -> int:
        return len(self.decisions)

    def __getitem__(self, rows: Array | slice) -> Pairs:
        return Pairs(self.source, self.target, self.conditions[rows], self.decisions[rows])

    def spliced(self, rest: Array | float, condition: Array) -> Array:
        """The source's u, (pairs, neurons), with each pair's condition from one array and the rest from another."""
        if self.conditions.shape[1] == 0:
            return condition
        spliced, rows = np.full_like(condition, rest), np.arange(len(condition))[:, None]
        spliced[rows, self.conditions] = condition[rows, self.conditions]
        return spliced

    def restoring(self, u: Array) -> Edits:
        """The edit that gives each pair's condition these values."""
        return {self.source: self.spliced(np.nan, u)}


class Origins(NamedTuple):
    """Where starts that have moved came from."""

    rows: Array  # in the subject's pool of starts
    x: Array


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
    may_move: bool = False  # may x1 leave its start?
    rounding_margin: float = np.nan  # the most that half-precision weights move a label's lead
    origins: Origins | None = None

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
        if self.origins is not None:  # x2 must be near the start as well
            away = self.domain.rounded(
                np.subtract(x, self.origins.x[starts], dtype=float) / self.domain.level
            )
            down, up = np.maximum(down, -self.reach[-1] - away), np.minimum(up, self.reach[-1] - away)
        unclear = np.abs(self.starts.u[layer][starts]) < self.stats[layer].noise
        if not self.criterion.condition.omega and len(rows := np.flatnonzero(unclear.any(axis=1))):
            free = engine.forward(self.scaling(x[rows]), [layer]).pull({layer: uneven(unclear[rows])}) == 0
            down[rows] *= free
            up[rows] *= free
        return down, up

    def limits_of_x1(self, pairs: Pairs, starts: Array) -> tuple[Array, Array]:
        """The same for an x1 that moves. Between feature maps it must lift blank pixels a little.

        That takes their neurons off zero, and lets x2 go down from there as well as up.
        """
        down, up = self.domain.step_limits(self.starts.x[starts])
        if self.criterion.condition.omega or len(self.network.layers[pairs.target].shape) < 2:
            return down, up
        lift = self.domain.reach(min(LIFT, self.radii[-1] / 2))
        return np.where(down == 0, lift, down), up

    def link(self, engine: Engine, pairs: Pairs) -> Network | None:
        """The step from the source's u to the target's, where that alone can stand in for the engine."""
        if (key := ("link", pairs.source, pairs.target)) not in self.memo:
            self.memo[key] = link_between(self.network, pairs.source, pairs.target)
        return self.memo[key] if isinstance(engine, Network) else None

    def edited(self, engine: Engine, pairs: Pairs, x: Array, u: Array, condition: Array) -> Array:
        """The target's u at the inputs x, whose source has the values u, with the condition's from elsewhere."""
        if (link := self.link(self.network, pairs)) and not link.obstacle([pairs.target]):
            return link.run(pairs.spliced(u, condition), [pairs.target])[pairs.target]
        return engine.run(self.scaling(x), [pairs.target], pairs.restoring(condition))[pairs.target]

    @cached_property
    def memo(self) -> dict[Any, Any]:
        return {}
