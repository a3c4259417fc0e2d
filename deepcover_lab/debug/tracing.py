"""`trace`: two inputs through one model, or one through two versions of it; and what edits would do."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, overload

import numpy as np
import pandas as pd

from deepcover_lab.criteria.features import as_feature
from deepcover_lab.debug.activations import Activations, relative_difference
from deepcover_lab.debug.cause import Cause, find_cause
from deepcover_lab.debug.mistakes import nearest_correct
from deepcover_lab.debug.neuron import Neuron
from deepcover_lab.debug.swaps import Swap, restoring_layers, swap
from deepcover_lab.debug.versions import Version
from deepcover_lab.errors import InputError, check_choice, check_number
from deepcover_lab.inputs.profile import NOISE
from deepcover_lab.models.model import OFF
from deepcover_lab.network.arrays import Array
from deepcover_lab.results import NotFound, Witness
from deepcover_lab.subject import Subject, check_subject


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Activations):
    _origin: Self | None = None

    def __post_init__(self) -> None:
        _ = self.layers  # now, so that a mistake is reported by the call that made it

    def __repr__(self) -> str:
        flips = f"first flip in {layer!r}" if (layer := self.run_to()) else "no sign flips"
        return f"<Trace of {len(self.layers)} layers: {flips}{self._outcome}>"

    @property
    def _outcome(self) -> str:
        names = [self.subject.class_names[label] for label in self.labels or ()]
        return f", labels {' and '.join(names)}" if names else ""

    @property
    def unedited(self) -> Self:
        return self._origin or self

    @cached_property
    def input_difference(self) -> float:
        """On the scale of each layer's `difference`, as the model gets the inputs."""
        return relative_difference(*self.subject.runner.scaling(np.stack([self.x1, self.x2])))

    def growth(self, layer: str) -> float | None:
        """The layer's difference as a multiple of the inputs'; None if they are equal."""
        return self[layer].difference / self.input_difference if self.input_difference else None

    def run_to(self, *, difference: float | None = None, after: str | None = None) -> str | None:
        """The first layer, past `after`, where a sign flips or, if given, the difference is passed."""
        if difference is not None:
            check_number("difference", difference, above=0)
        start = 0 if after is None else self.subject.layers.index(self[after].name) + 1
        for layer in list(self)[start:]:
            if len(layer.flipped) if difference is None else layer.difference > difference:
                return layer.name
        return None

    def neuron(self, layer: str, number: int) -> Neuron:
        feature = as_feature((layer, number), self.subject.network.layers)
        if len(feature.neurons) > 1:
            raise InputError(f"Give one neuron's number, not {number!r}.")
        return Neuron(self, layer, feature.neurons[0])

    def cause(self, layer: str | None = None) -> Cause:
        """The parts of the input, or of a layer, that bring back x1's label if they are as at x1. It ignores edits."""
        return find_cause(self.unedited, layer)

    def what_if(self, feature: Any, to: str | float = "x1") -> Self:
        """A new trace with these neurons edited at x2, on top of earlier edits.

        `to` is "x1" (their u at x1), "off" (their v becomes zero), or a number to use as their u.
        """
        feature = as_feature(feature, self.subject.network.layers)
        layer, neurons = self.editable(feature.layer), list(feature.neurons)
        edit = self.edits.get(layer.name, np.full_like(layer.u1, np.nan)).copy()
        if isinstance(to, str):
            check_choice("edit", to, ("x1", "off"))
            edit[neurons] = OFF if to == "off" else layer.u1[neurons]
        else:
            largest = float(np.finfo(edit.dtype).max)
            check_number("The new u", to, above=-largest, at_most=largest)
            edit[neurons] = to
        return replace(self, edits={**self.edits, layer.name: edit}, _origin=self.unedited)

    def to_frame(self) -> pd.DataFrame:
        """A row for each layer."""
        rows = [
            {
                "neurons": len(layer.u1),
                "flipped": len(layer.flipped),
                "difference": layer.difference,
                "growth": self.growth(layer.name),
                "dead": len(layer.dead),
                "always_on": len(layer.always_on),
            }
            for layer in self
        ]
        return pd.DataFrame(rows, pd.Index(list(self.layers), name="layer"))


@dataclass(frozen=True, eq=False, repr=False)
class VersionTrace(Trace):
    """One input through two versions of a model. What is said of x1 is the old one's, and of x2 the new one's."""

    def __repr__(self) -> str:
        parting = "they agree" if self.parts_at is None else f"they part at {self.parts_at!r}"
        cure = f"; the old label returns with the old {' and '.join(map(repr, self.restoring))}"
        return f"<Trace of two versions: {parting}{self._outcome}{cure if self.restoring else ''}>"

    @property
    def other(self) -> Subject:
        """The new version. Pass it as `other` again, and it need not be opened twice."""
        return self.versions[1].subject

    @property
    def parts_at(self) -> str | None:
        """The first layer in which the versions differ by more than float32 noise. It ignores edits."""
        return next((layer.name for layer in self.unedited if _differ(layer.u1, layer.u2)), None)

    @cached_property
    def restoring(self) -> tuple[str, ...]:
        """The old layers that together bring back the old label, the strongest first; none if it never changed."""
        return self._origin.restoring if self._origin else restoring_layers(self, self._swaps)

    def own_difference(self, layer: str) -> float:
        """The difference that arises in this layer: between its two versions, fed the same values."""
        new, old = self.unedited[layer].u2, self._swaps[layer].edits[layer]
        return relative_difference(old, new) if _differ(old, new) else 0.0

    def label_with_old(self, layer: str) -> int | None:
        """The new version's label, with this one layer of the old in it."""
        return self.labels and int(self.subject.head.labels(self._swaps[self[layer].name].output)[0])

    def with_old(self, *layers: str) -> Self:
        """A new trace, whose only edit is that these layers are the old version's."""
        edits = swap(self.unedited, [self[layer].name for layer in layers]).edits
        return replace(self, edits=edits, _origin=self.unedited)

    def cause(self, layer: str | None = None) -> Cause:
        if layer is None:
            raise InputError("Both versions get the same input. Name a layer, or look at `restoring`.")
        return super().cause(layer)

    def to_frame(self) -> pd.DataFrame:
        frame = super().to_frame()[["neurons", "flipped", "difference"]]
        frame = frame.assign(own_difference=[*map(self.own_difference, self.layers)])
        labels = [label for label in map(self.label_with_old, self.layers) if label is not None]
        return frame.assign(label_with_old=[self.subject.class_names[n] for n in labels]) if labels else frame

    @cached_property
    def _swaps(self) -> dict[str, Swap]:
        return self._origin._swaps if self._origin else {name: swap(self, [name]) for name in self.layers}


@overload
def trace(subject: Subject, x1: Any, x2: Any = None, *, other: None = None) -> Trace: ...
@overload
def trace(subject: Subject, x1: Any, x2: None = None, *, other: object) -> VersionTrace: ...
def trace(subject: Subject, x1: Any, x2: Any = None, *, other: Any = None) -> Trace:
    """Follow two inputs (their values, or numbers in the data), or a Witness's, through the model.

    A mislabelled input given alone becomes x2, and x1 is `nearest_correct` to it. So `what_if` asks which
    neurons would mend its label.

    With `other`, a new version of the model (a model, its path or a Subject), follow one input through
    both. Of a Witness, that is x2.
    """
    check_subject(subject)
    if isinstance(x1, NotFound):
        raise InputError(f"There is no witness to trace. {x1!r}")
    if x2 is not None and other is not None:
        raise InputError("Two versions are compared on one input. Leave out x2.")
    if isinstance(x1, Witness):
        if x2 is not None:
            raise InputError("A witness holds both inputs. Leave out x2.")
        x1, x2 = x1.x1, x1.x2
    if other is not None:
        x, number = _located(subject, x1 if x2 is None else x2)
        return VersionTrace(subject, x, x, (number, number), version=Version.of(subject, other))
    if x2 is None:
        x1, x2 = nearest_correct(subject, x1), x1
    (x1, first), (x2, second) = _located(subject, x1), _located(subject, x2)
    return Trace(subject, x1, x2, (first, second))


def _located(subject: Subject, given: Any) -> tuple[Array, int | None]:
    """An input's values, and its number if it is in the data."""
    x, number = subject.samples.one(given), subject.samples.index_of(given)
    return x, None if number < 0 else number


def _differ(old: Array, new: Array) -> bool:
    return bool(np.abs(new - old).max() > NOISE * np.abs(old).max())
