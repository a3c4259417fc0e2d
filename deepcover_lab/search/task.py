"""All that a search needs, as plain arrays that can travel to a worker without Keras."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from deepcover_lab.criteria.changes import Array, Seen
from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.errors import InputError, check_choice, check_count, check_number
from deepcover_lab.network.graph import Edits, Network
from deepcover_lab.subject.domain import Domain
from deepcover_lab.subject.head import Head
from deepcover_lab.subject.profile import Starts
from deepcover_lab.subject.scaling import Scaling

if TYPE_CHECKING:
    from deepcover_lab.subject.subject import Subject

GOALS = ("closest", "decisive", "adversarial")
METHODS = ("auto", "lp", "gradient")
STARTS = ("nearest", "random")
RADIUS = 0.1


class Linearised(Protocol):
    def u(self, layer: str) -> Array: ...

    def pull(self, weights: Mapping[str, Array]) -> Array: ...


class Engine(Protocol):
    """What runs the model: the NumPy network, or Keras."""

    def run(self, x: Array, layers: Iterable[str], edits: Edits | None = None) -> dict[str, Array]: ...

    def forward(self, x: Array, layers: Iterable[str], edits: Edits | None = None) -> Linearised: ...


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pairs between two layers. Row i of each table holds the neurons of pair i's feature."""

    source: str
    target: str
    conditions: Array  # (pairs, neurons); no columns if the condition is the whole layer
    decisions: Array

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
    goal: str
    radius: float
    network: Network
    domain: Domain
    scaling: Scaling
    head: Head
    seen: dict[str, Seen]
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

    def room(self, engine: Engine, layer: str, starts: Array) -> tuple[Array, Array]:
        """How far each start can move down and up, in levels.

        A u within the noise of zero, as on a blank patch with no bias, has no sign to rely on. It must stay
        exactly as it is, so whatever it depends on cannot move.
        """
        x = self.starts.x[starts]
        down, up = self.domain.room(x)
        unclear = np.abs(self.starts.u[layer][starts]) < self.seen[layer].noise
        if not self.criterion.condition.omega and len(rows := np.flatnonzero(unclear.any(axis=1))):
            weights = unclear[rows] * np.linspace(1, 2, unclear.shape[1], dtype=np.float32)  # none cancel
            free = engine.forward(self.scaling(x[rows]), [layer]).pull({layer: weights}) == 0
            down[rows] *= free
            up[rows] *= free
        return down, up

    @cached_property
    def memo(self) -> dict[Any, Any]:
        return {}


def make_task(
    subject: "Subject",
    criterion: Criterion,
    layers: Iterable[str],
    *,
    goal: str,
    radius: float,
    starts: str = "nearest",
    seed: int = 0,
    start: Any = None,
) -> Task:
    check_choice("goal", goal, GOALS)
    check_choice("way to choose starts", starts, STARTS)
    check_number("radius", radius, above=0, at_most=1)
    check_count("seed", seed, at_least=0)
    seen = {name: subject.seen(name) for name in (*layers, subject.head.layer)}
    if criterion.needs_reference:
        seen = with_ranges(seen, subject.ranges)
    pool = subject.starts if start is None else _named_start(subject, start)
    pool = replace(pool, u={name: pool.u[name] for name in seen})
    parts = (subject.network, subject.domain, subject.scaling, subject.head)
    return Task(criterion, goal, float(radius), *parts, seen, pool, seed if starts == "random" else None)


def check_subject(subject: Any) -> None:
    if not hasattr(subject, "runner"):
        raise InputError(
            f"The first argument must be a Subject(model, x, y), not a {type(subject).__name__}."
        )
    subject.runner.check_unchanged()


def with_ranges(seen: dict[str, Seen], ranges: Mapping[str, tuple[Array, Array]]) -> dict[str, Seen]:
    return {name: known._replace(low=ranges[name][0], high=ranges[name][1]) for name, known in seen.items()}


def _named_start(subject: "Subject", start: Any) -> Starts:
    x = subject.one_input(start).reshape(1, -1)
    if x.dtype != subject.x.dtype or not subject.domain.contains(x)[0]:
        raise InputError(
            "The starting input is outside the data's type or range. Check its units, or value_range."
        )
    index = subject.index_of(start)
    return Starts(
        x, subject.values(x), np.array([index]), subject.truth[[index]] if index >= 0 else subject.predict(x)
    )
