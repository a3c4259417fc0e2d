"""`trace`: two inputs on their way through the model, and what it would do if edited."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from deepcover_lab.criteria.features import as_feature
from deepcover_lab.debug.activations import Activations, relative_difference
from deepcover_lab.debug.cause import Cause, find_cause
from deepcover_lab.debug.mistakes import nearest_correct
from deepcover_lab.debug.neuron import Neuron
from deepcover_lab.errors import InputError, check_choice, check_number
from deepcover_lab.models.model import OFF
from deepcover_lab.results import NotFound, Witness
from deepcover_lab.subject import Subject, check_subject


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Activations):
    _origin: "Trace | None" = None

    def __post_init__(self) -> None:
        _ = self.layers  # now, so that a mistake is reported by the call that made it

    def __repr__(self) -> str:
        labels = f", labels {self.labels[0]} and {self.labels[1]}" if self.labels else ""
        return f"<Trace of {len(self.layers)} layers: first flip in {self.run_to()!r}{labels}>"

    @property
    def unedited(self) -> "Trace":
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

    def what_if(self, feature: Any, to: str | float = "x1") -> "Trace":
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


def trace(subject: Subject, x1: Any, x2: Any = None) -> Trace:
    """Follow two inputs (arrays, or numbers in the data), or a Witness's, through the Keras model.

    A mislabelled input given alone becomes x2, and x1 is `nearest_correct` to it. So `what_if` asks which
    neurons would mend its label.
    """
    check_subject(subject)
    if isinstance(x1, NotFound):
        raise InputError(f"There is no witness to trace. {x1!r}")
    if isinstance(x1, Witness):
        if x2 is not None:
            raise InputError("A witness holds both inputs. Leave out x2.")
        x1, x2 = x1.x1, x1.x2
    elif x2 is None:
        x1, x2 = nearest_correct(subject, x1), x1
    inputs = subject.samples.one(x1), subject.samples.one(x2)
    first, second = (None if (number := subject.samples.index_of(x)) < 0 else number for x in (x1, x2))
    return Trace(subject, *inputs, (first, second))
