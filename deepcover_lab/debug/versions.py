"""A second version of a subject's model, which answers in the first one's layer names and neuron numbers."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from deepcover_lab.data.tables import positions_of
from deepcover_lab.errors import InputError
from deepcover_lab.inputs.layout import as_pixels
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Edits
from deepcover_lab.subject import Subject, check_subject

INPUT = ""  # in place of a layer's name
OTHER_UNITS = 8  # data that is this many times larger, or smaller, was scaled differently


@dataclass(frozen=True, eq=False)
class Version:
    """Layers match by position. A conversion may number a layer's neurons anew, as with channels first."""

    subject: Subject
    names: dict[str, str]  # its own for each of the first version's layers
    orders: dict[str, Array] = field(default_factory=dict)  # its own numbers for the first's, if they differ

    @classmethod
    def same(cls, subject: Subject) -> Version:
        return cls(subject, {name: name for name in subject.layers})

    @classmethod
    def of(cls, first: Subject, other: Any) -> Version:
        """`other` is a Subject; or a model or its path, which then gets its inputs as the first does."""
        second = other if isinstance(other, Subject) else _with_model(first, other)
        check_subject(second)
        _check_alike(first, second)
        names = dict(zip(first.layers, second.layers))
        orders = {INPUT: _input_order(first, second)}
        for name, own in names.items():
            if first.layer(name).channels_first != second.layer(own).channels_first:
                orders[name] = _matched(first.layer(name).grid, second.layer(own).grid)
        return cls(second, names, orders)

    def values(
        self,
        x: Array,
        layers: Iterable[str] | None = None,
        edits: Edits | None = None,
        *,
        activated: bool = False,
    ) -> dict[str, Array]:
        """As `Subject.values`."""
        names = {name: self.names[name] for name in layers or self.names}
        edits = {self.names[name]: self.to_own(name, edit) for name, edit in (edits or {}).items()}
        own = self.subject.values(self.to_own(INPUT, x), names.values(), edits, activated=activated)
        return {name: self.from_own(name, own[names[name]]) for name in names}

    def to_own(self, layer: str, values: Array) -> Array:
        """A batch of a layer's values, flat and in this version's order."""
        flat = values.reshape(len(values), -1)
        return flat[:, np.argsort(self.orders[layer])] if layer in self.orders else flat

    def from_own(self, layer: str, values: Array) -> Array:
        return values[:, self.orders[layer]] if layer in self.orders else values


class Changes(NamedTuple):
    """The inputs, of a batch, that two versions label differently."""

    other: Subject
    numbers: Array  # in the batch
    x: Array
    labels: Array  # (changes, 2): the old, and the new
    among: int

    @classmethod
    def of(cls, first: Subject, other: Subject, x: Array) -> Changes:
        new = other.runner.predict(Version.of(first, other).to_own(INPUT, x))
        labels = np.column_stack([first.runner.predict(x), new])
        numbers = np.flatnonzero(labels[:, 0] != labels[:, 1]) if first.head.classes else np.arange(0)
        return cls(other, numbers, x[numbers], labels[numbers], len(x))


def _with_model(first: Subject, model: Any) -> Subject:
    """With no labels, since a broken version must open too."""
    head, output = first.head.kind, first.runner.model.output
    return Subject(model, first.x, scale=first.scale, offset=first.offset, head=head, output=output)


def _check_alike(first: Subject, second: Subject) -> None:
    both = first, second
    grids = [[layer.grid.shape for layer in one.network.layers.values()] for one in both]
    if grids[0] != grids[1] or first.layout.size != second.layout.size:
        sizes = [[one.layout.size, *(layer.shape for layer in one.network.layers.values())] for one in both]
        raise InputError(
            f"Two versions are compared neuron by neuron, but the input and the layers of the first have the "
            f"sizes {sizes[0]}, and those of the other {sizes[1]}. To prune, set weights to zero."
        )
    if first.head.lowest != second.head.lowest:
        raise InputError(
            "The label is the lowest output in only one of the versions. Give both the same head."
        )
    old, new = (np.abs([one.domain.low, one.domain.high]).max() for one in both)
    if max(old, new) > OTHER_UNITS * min(old, new):
        raise InputError(
            f"The two versions' data are in different units: one reaches {old:g} and the other {new:g}. "
            "Give both Subjects the same data, each with its own scale."
        )


def _input_order(first: Subject, second: Subject) -> Array:
    """Columns match by name, and pixels by their place in the picture."""
    places, pictures = np.arange(first.layout.size), (first.domain.picture, second.domain.picture)
    if pictures[0] and pictures[1]:
        return _matched(as_pixels(places, pictures[0]), as_pixels(places, pictures[1]))
    return np.array(positions_of(first.columns or (), second.columns or ()) or places)


def _matched(first: Array, second: Array) -> Array:
    """From two numberings of one grid: the second's number for each of the first's."""
    return second.ravel()[np.argsort(first, axis=None)]
