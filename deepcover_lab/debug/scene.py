"""All that is drawn of a witness, as the user's model computes it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deepcover_lab.criteria.changes import Statistics
from deepcover_lab.inputs.layout import flatten
from deepcover_lab.network.arrays import Array
from deepcover_lab.results import Witness
from deepcover_lab.subject import Subject

OTHERS = 4  # conditions drawn beside the chosen one
FEW_NEURONS = 4096  # up to here the way from x1 to x2 is sampled finely


class Frame(NamedTuple):
    """One input, flat, with each layer's u. `output` is what the scores are made of."""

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
    """The edges speak of the decision's first neuron."""

    subject: Subject
    witness: Witness
    first: Frame
    second: Frame
    stats: dict[str, Statistics]
    edges: list[Edge]
    undone: Array  # the decision's u at x2, with the condition as at x1
    alone: Array  # the decision's u at x1, with the condition as at x2
    events: dict[str, float]  # how far from x1 to x2 the condition, the decision and the label change
    field: Array | None

    @classmethod
    def of(cls, subject: Subject, witness: Witness) -> Scene:
        first, second = frames(subject, np.stack([flatten(witness.x1), flatten(witness.x2)]))
        condition, decision, field = witness.condition, witness.decision, None
        ranges = subject.profile.ranges if witness.criterion.needs_reference else None
        stats = subject.profile.statistics([condition.layer, decision.layer], ranges)
        if any(part.picture for part in subject.layout.parts):
            field = subject.network.receptive_field(decision.layer, np.array(decision.neurons))
        causes, events = _causes(subject, witness, first, second), _events(subject, witness, stats)
        return cls(subject, witness, first, second, stats, *causes, events, field)

    @property
    def start(self) -> Array | None:
        """Where x1 came from, if it has moved."""
        start = self.witness.start
        return self.subject.samples.flat[start] if self.witness.moved and start is not None else None

    def at(self, position: float) -> Frame:
        if position in (0, 1):
            return self.second if position else self.first
        return frames(self.subject, blend(self.witness, np.array([position])))[0]


def frames(subject: Subject, x: Array) -> list[Frame]:
    u, head = subject.runner.values(x), subject.head
    outputs = (u if head.classes else subject.runner.values(x, [head.layer], activated=True))[head.layer]
    return [Frame(x[i], {name: values[i] for name, values in u.items()}, outputs[i]) for i in range(len(x))]


def blend(witness: Witness, positions: Array) -> Array:
    """Inputs on the straight line from x1 (at 0) to x2 (at 1), flat."""
    return np.outer(1 - positions, flatten(witness.x1)) + np.outer(positions, flatten(witness.x2))


def _causes(
    subject: Subject, witness: Witness, first: Frame, second: Frame
) -> tuple[list[Edge], Array, Array]:
    """The edges, `undone` and `alone`, from one run of the model."""
    source, target = witness.condition.layer, witness.decision.layer
    decisions = list(witness.decision.neurons)
    u1, u2, decision = first.u[source], second.u[source], decisions[0]
    moves = np.maximum(u2, 0) - np.maximum(u1, 0) if subject.layer(source).activation == "relu" else u2 - u1
    guess = np.abs(subject.network.feature_slopes(target, np.array([[decision]]), source)[0] * moves)

    chosen, whole = np.array(witness.condition.neurons), witness.criterion.whole_layer
    others = subject.wiring(source, target).conditions_of(np.array([decision]))
    others = others if whole else np.setdiff1d(others, chosen)
    others = others[np.argsort(-guess[others], kind="stable")]
    singles = OTHERS + whole
    groups = [chosen, *others[:singles, None], *([others[singles:]] if len(others) > singles else [])]
    edit = np.full((len(groups) + 1, len(u1)), np.nan, u1.dtype)
    for row, neurons in zip(edit, groups):
        row[neurons] = u1[neurons]
    edit[-1, chosen] = u2[chosen]
    inputs = np.stack([second.x] * len(groups) + [first.x])
    *held, alone = subject.runner.values(inputs, [target], {source: edit})[target][:, decisions]
    after = second.u[target][decision]
    edges = [Edge(neurons, float(after - u[0]), neurons is chosen) for neurons, u in zip(groups, held)]
    return edges[whole:], held[0], alone


def _events(subject: Subject, witness: Witness, stats: dict[str, Statistics]) -> dict[str, float]:
    """The model is sampled along the way, and u is taken to be straight between samples."""
    samples = np.linspace(0, 1, 33 if subject.network.neurons <= FEW_NEURONS else 8)
    criterion, head, positions = witness.criterion, subject.head, np.linspace(0, 1, 201)
    # For a small model, the run of all layers is compiled already.
    layers = None if subject.network.is_small else dict.fromkeys([*stats, head.layer])
    u = subject.runner.values(blend(witness, samples), layers)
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
