"""A query: the arguments of one `cover` call, always valid together."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np

from deepcover_lab.coverage.one_pair import checked_pair, cover
from deepcover_lab.criteria.criteria import SS, Criterion, as_criterion
from deepcover_lab.criteria.features import Feature, as_feature
from deepcover_lab.debug.scene import FEW_NEURONS
from deepcover_lab.errors import InputError, check_choice, check_number
from deepcover_lab.inputs.layout import flatten
from deepcover_lab.lp.solvers import solver_named
from deepcover_lab.network.arrays import Array
from deepcover_lab.proofs.settling import MOST_EFFORT
from deepcover_lab.results import Outcome, Witness
from deepcover_lab.search.confirm import reconfirm
from deepcover_lab.search.goals import GOALS
from deepcover_lab.search.setup import METHODS, RADIUS
from deepcover_lab.subject import Subject

LARGE_OMEGA = 0.005
OPENING_TRIES = 6

# Hears of each witness while the search goes on for a better one.
type Early = Callable[[Query, Witness], object]


@dataclass(frozen=True, eq=False)
class Query:
    criterion: Criterion
    condition: Feature
    decision: Feature
    goal: str = "decisive"
    radius: float = RADIUS
    start: Any = None
    method: str = "auto"
    solver: str = "glpk"
    constraints: Callable[[Any], Any] | None = None
    effort: float = 1
    set_aside: Feature | None = None  # the last condition that was not a whole layer

    @classmethod
    def first(cls, subject: Subject) -> Query:
        """Some pair: of the first two layers or, in a large model, after the smallest."""
        if not subject.adjacent:
            raise InputError("This model has one layer, so it has no pairs. The lab needs a hidden layer.")
        by_size = sorted(subject.adjacent, key=lambda names: subject.layer(names[0]).size)
        source, target = (subject.adjacent if subject.network.is_small else by_size)[0]
        return cls(SS(0.0 if subject.network.is_small else LARGE_OMEGA), *some_pair(subject, source, target))

    def revised(self, subject: Subject, **changes: Any) -> Query:
        """With these changes, checked. If just one of the two features is given, the other follows it."""
        for name in changes:
            check_choice("option", name, NAMES)
        new = replace(self, **changes)
        criterion, layers = as_criterion(new.criterion), subject.network.layers
        condition, decision = new.condition, new.decision
        if "condition" not in changes:
            if self.criterion.whole_layer and not criterion.whole_layer:
                earlier, blank = self.set_aside, Feature(condition.layer, ())
                condition = earlier if earlier and earlier.layer == condition.layer else blank
            condition = _partner(subject, as_feature(decision, layers), "condition", condition)
            condition = condition.layer if criterion.whole_layer else condition  # type: ignore[assignment]
        elif "decision" not in changes:
            decision = _partner(subject, as_feature(condition, layers), "decision", decision)
        condition, decision = checked_pair(subject, criterion, condition, decision)
        check_choice("goal", new.goal, GOALS)
        check_choice("method", new.method, METHODS)
        check_number("radius", new.radius, above=0, at_most=1)
        if new.effort != 0:
            check_number("effort", new.effort, above=0, at_most=MOST_EFFORT)
        if "solver" in changes:
            solver_named(new.solver)
        if new.start is not None:
            subject.samples.one(new.start)
        if not (new.constraints is None or callable(new.constraints)):
            raise InputError("constraints must be a function of a Pyomo model, or None.")
        set_aside = self.set_aside if criterion.whole_layer else condition
        return replace(new, criterion=criterion, condition=condition, decision=decision, set_aside=set_aside)

    def clicked(self, subject: Subject, layer: str, neurons: list[int], adds: bool) -> dict[str, Any]:
        """The changes that a click asks for. Outside the pair's layers it picks a decision, if anything feeds it."""
        is_fed = any(layer == target for _, target in subject.adjacent)
        role = "condition" if layer == self.condition.layer or not is_fed else "decision"
        if role == "condition" and self.criterion.whole_layer:
            return {"decision": (layer, neurons)} if is_fed else {"condition": layer}
        old = getattr(self, role)
        if adds and old.layer == layer:
            neurons = sorted(set(old.neurons) ^ set(neurons)) or neurons
        return {role: (layer, neurons)}

    @property
    def options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in NAMES[3:]}

    def search(self, subject: Subject, cancelled: Callable[[], bool], early: Early) -> tuple[Query, Outcome]:
        pair, on_found = (self.criterion, self.condition, self.decision), partial(early, self)
        return self, cover(subject, *pair, **self.options, on_found=on_found, cancelled=cancelled)

    def code(self, dc: str = "dc", subject: str = "subject", lab: Callable[[], str] = lambda: "lab") -> str:
        """The call that `search` makes, with these names for the package, the subject and the lab."""
        criterion = re.sub(r"(\w+\()", rf"{dc}.\1", repr(self.criterion))
        condition = self.condition.layer if self.criterion.whole_layer else self.condition
        arguments = [subject, criterion, repr(condition), repr(self.decision)]
        for name, value in self.options.items():
            value = value.item() if isinstance(value, np.generic) else value
            if not isinstance(value, str | int | float | None):
                arguments.append(f"{name}={lab()}.{name}")
            elif value != getattr(Query, name):
                arguments.append(f"{name}={value!r}")
        return f"{dc}.cover({', '.join(arguments)})"

    def opening(self, subject: Subject, cancelled: Callable[[], bool], early: Early) -> tuple[Query, Outcome]:
        """A pair of the same layers to open on, with its result. Where searches are slow, any witness will do."""
        tried, wanted = [], 1 if subject.network.neurons > FEW_NEURONS else None
        for query in self._promising(subject):
            tried.append(query.search(subject, cancelled, early))
            if cancelled() or all(_merits(tried[-1][1])[:wanted]):
                break
        return max(tried, key=lambda both: _merits(both[1]))

    def _promising(self, subject: Subject) -> Iterator[Query]:
        """Strong links between undecided neurons."""
        source, target = self.condition.layer, self.decision.layer
        wiring = subject.wiring(source, target)
        before, after = (np.mean(subject.profile.starts.u[name] >= 0, axis=0) for name in (source, target))
        ranked = np.argsort(np.abs(after - 0.5) + (wiring.counts == 0), kind="stable")
        for decision in ranked[: min(OPENING_TRIES, np.count_nonzero(wiring.counts))].tolist():
            slopes = subject.network.feature_slopes(target, np.array([[decision]]), source)[0]
            pull = np.abs(slopes) * before * (1 - before)
            feeding = wiring.conditions_of(np.array([decision]))
            pair = {"decision": (target, decision)}
            if not self.criterion.whole_layer:
                pair["condition"] = (source, int(feeding[pull[feeding].argmax()]))
            yield self.revised(subject, **pair)


NAMES = tuple(field.name for field in fields(Query) if field.name != "set_aside")


def _merits(result: Outcome) -> tuple[bool, ...]:
    """Found; decisive; and with a condition that is active at x1, so that its part in the change is plain."""
    if not isinstance(result, Witness) or result.subject is None:
        return (False,)
    u = result.subject.runner.values(flatten(result.x1)[None])[result.condition.layer]
    return True, result.decisive, bool((u[0, list(result.condition.neurons)] >= 0).any())


def some_pair(subject: Subject, source: str, target: str) -> tuple[Feature, Feature]:
    """A connected pair near the middle of the feature maps, where pictures have their subject."""
    wiring, grid = subject.wiring(source, target), subject.layer(target).grid
    decision = int(grid[len(grid) // 2, grid.shape[1] // 2, 0])
    decision = decision if wiring.counts[decision] else int(wiring.counts.argmax())
    feeding = wiring.conditions_of(np.array([decision]))
    return _among(subject, source, feeding, Feature(source, ())), Feature(target, (decision,))


def _partner(subject: Subject, feature: Feature, role: str, old: Feature) -> Feature:
    """A condition for a decision, or a decision for a condition: `old`, or one like it."""
    name, neurons = feature.layer, np.array(feature.neurons)
    if role == "condition":
        layers = [a for a, b in reversed(subject.adjacent) if b == name]
        if not layers:
            raise InputError(f"No layer feeds {name!r}, so it has no decisions. Choose a later layer.")
        source = old.layer if old.layer in layers else layers[0]
        return _among(subject, source, subject.wiring(source, name).conditions_of(neurons), old)
    layers = [b for a, b in subject.adjacent if a == name]
    if not layers:
        raise InputError(f"{name!r} feeds no layer, so it has no conditions. Choose an earlier one.")
    target = old.layer if old.layer in layers else layers[0]
    return _among(subject, target, subject.wiring(name, target).decisions_of(neurons), old)


def _among(subject: Subject, name: str, connected: Array, old: Feature) -> Feature:
    """The old feature if it is connected; else the middle connected neuron, of its channel if possible."""
    if not len(connected):
        raise InputError(f"No neuron of {name!r} is connected to that choice. Choose another neuron.")
    kept = old.neurons if old.layer == name else ()
    if np.isin(kept, connected).any():
        return old
    grid = subject.layer(name).grid
    rows, columns, channels = np.nonzero(np.isin(grid, connected))
    wanted = np.argwhere(grid == kept[0])[0, 2] if len(kept) else 0
    off_centre = np.abs(rows - rows.mean()) + np.abs(columns - columns.mean())
    best = np.lexsort([off_centre, channels != wanted])[0]
    return Feature(name, (int(grid[rows[best], columns[best], channels[best]]),))


def replayed(subject: Subject, witness: Any) -> Witness:
    """The witness itself if it is this subject's; else the same two inputs, confirmed on this subject."""
    if not isinstance(witness, Witness):
        raise InputError(
            f"The lab shows a Witness, such as dc.cover returns, not a {type(witness).__name__}."
        )
    if witness.subject is subject:
        return witness
    checked_pair(subject, witness.criterion, witness.condition, witness.decision)
    start = subject.samples.index_of(witness.x1)
    ranges = subject.profile.ranges if witness.criterion.needs_reference else None
    [confirmed] = reconfirm(subject, [replace(witness, start=None if start < 0 else start)], ranges)
    if not isinstance(confirmed, Witness):
        raise InputError("On this lab's model those two inputs do not cover their pair. Search for it again.")
    return confirmed
