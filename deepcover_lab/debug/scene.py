"""All that is drawn of a witness, as the Keras model computes it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deepcover_lab.criteria.changes import Statistics
from deepcover_lab.network.arrays import Array
from deepcover_lab.results import Witness
from deepcover_lab.subject import Subject

OTHERS = 4  # conditions drawn beside the chosen one
FEW_NEURONS = 4096  # up to here the way from x1 to x2 is sampled finely


class Frame(NamedTuple):
    """One input, with each layer's u. `output` is what the scores are made of."""

    x: Array
    u: dict[str, Array]
    output: Array


class Edge(NamedTuple):
    """`effect` is how much of the decision's change is lost when these neurons are held at their x1 values."""

    neurons: Array
    effect: float
    is_chosen: bool = False


@dataclass(frozen=True, eq=False)
class Scene:
    """The edges and `held` speak of the decision's first neuron."""

    subject: Subject
    witness: Witness
    first: Frame
    second: Frame
    stats: dict[str, Statistics]
    edges: list[Edge]
    held: float  # the decision's u at x2, with the condition put back
    events: dict[str, float]  # how far from x1 to x2 the condition, the decision and the label change
    field: Array | None

    @classmethod
    def of(cls, subject: Subject, witness: Witness) -> "Scene":
        first, second = frames(subject, np.stack([witness.x1, witness.x2]))
        condition, decision, field = witness.condition, witness.decision, None
        ranges = subject.profile.ranges if witness.criterion.needs_reference else None
        stats = subject.profile.statistics([condition.layer, decision.layer], ranges)
        if subject.domain.picture:
            field = subject.network.receptive_field(decision.layer, np.array(decision.neurons))
        (edges, held), events = _edges(subject, witness, first, second), _events(subject, witness, stats)
        return cls(subject, witness, first, second, stats, edges, held, events, field)

    def at(self, position: float) -> Frame:
        if position in (0, 1):
            return self.second if position else self.first
        return frames(self.subject, blend(self.witness, np.array([position])))[0]


def frames(subject: Subject, x: Array) -> list[Frame]:
    u, head = subject.values(x), subject.head
    outputs = (u if head.classes else subject.values(x, [head.layer], activated=True))[head.layer]
    return [Frame(x[i], {name: values[i] for name, values in u.items()}, outputs[i]) for i in range(len(x))]


def blend(witness: Witness, positions: Array) -> Array:
    """Inputs on the straight line from x1 (at 0) to x2 (at 1), flat."""
    return np.outer(1 - positions, witness.x1) + np.outer(positions, witness.x2)


def _edges(subject: Subject, witness: Witness, first: Frame, second: Frame) -> tuple[list[Edge], float]:
    source, target, decision = witness.condition.layer, witness.decision.layer, witness.decision.neurons[0]
    v1, v2 = subject.values(np.stack([witness.x1, witness.x2]), activated=True)[source]
    guess = np.abs(subject.network.feature_slopes(target, np.array([[decision]]), source)[0] * (v2 - v1))

    chosen, whole = np.array(witness.condition.neurons), witness.criterion.whole_layer
    others = subject.wiring(source, target).conditions_of(np.array([decision]))
    others = others if whole else np.setdiff1d(others, chosen)
    others = others[np.argsort(-guess[others], kind="stable")]
    singles = OTHERS + whole
    groups = [chosen, *others[:singles, None], *([others[singles:]] if len(others) > singles else [])]
    edit = np.full((len(groups), len(v1)), np.nan, np.float32)
    for row, neurons in zip(edit, groups):
        row[neurons] = first.u[source][neurons]
    again = np.stack([witness.x2] * len(groups))
    held = subject.values(again, [target], {source: edit})[target][:, decision]
    effects = (second.u[target][decision] - held).tolist()
    edges = [Edge(neurons, effect, neurons is chosen) for neurons, effect in zip(groups, effects)]
    return edges[whole:], float(held[0])


def _events(subject: Subject, witness: Witness, stats: dict[str, Statistics]) -> dict[str, float]:
    """The model is sampled along the way, and u is taken to be straight between samples."""
    samples = np.linspace(0, 1, 33 if subject.network.neurons <= FEW_NEURONS else 8)
    criterion, head, positions = witness.criterion, subject.head, np.linspace(0, 1, 201)
    u = subject.values(blend(witness, samples), dict.fromkeys([*stats, head.layer]))
    between = np.array([np.interp(positions, samples, one) for one in np.eye(len(samples))]).T
    changed = {}
    for role in ("condition", "decision"):
        clause, feature = getattr(criterion, role), getattr(witness, role)
        if clause.change is not None:
            neurons = np.array(feature.neurons)
            way = between @ u[feature.layer][:, neurons]
            changed[role] = clause.shows(way[:1], way, stats[feature.layer].take(neurons)).all(axis=1)
    labels = head.labels(between @ u[head.layer])
    changed["label"] = labels != labels[0]
    return {name: float(positions[flags.argmax()]) for name, flags in changed.items() if flags.any()}
