"""What each layer does at two inputs, or in two versions of the model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from deepcover_lab.criteria.proof import Proof
from deepcover_lab.debug.versions import Version
from deepcover_lab.errors import InputError, check_choice
from deepcover_lab.network.arrays import Array
from deepcover_lab.proofs.settling import dead_neurons
from deepcover_lab.subject import Subject


@dataclass(frozen=True, eq=False, repr=False)
class LayerTrace:
    """One layer at both inputs. Values are flat, (neurons,)."""

    subject: Subject
    name: str
    u1: Array
    u2: Array
    v1: Array
    v2: Array

    def __repr__(self) -> str:
        flips = f"{len(self.flipped):,} of {len(self.u1):,} signs flip"
        return f"<Layer {self.name!r}: {flips}, difference {self.difference:.3g}>"

    @cached_property
    def flipped(self) -> Array:
        """The neurons whose sign differs."""
        return np.flatnonzero((self.u1 >= 0) != (self.u2 >= 0))

    @cached_property
    def difference(self) -> float:
        return relative_difference(self.u1, self.u2)

    @cached_property
    def most_changed(self) -> int:
        """The neuron whose u moved most; one that flipped, if any did."""
        among = self.flipped if len(self.flipped) else np.arange(len(self.u1))
        return int(among[np.abs(self.u2 - self.u1)[among].argmax()])

    @property
    def dead(self) -> Array:
        """The neurons whose u is above zero on none of the subject's inputs."""
        return np.flatnonzero(self.subject.profile.ranges[self.name][1] <= 0)

    @property
    def proven_dead(self) -> dict[int, Proof]:
        """Those of the dead neurons that a quick proof shows never to be positive, everywhere or near the data."""
        return dead_neurons(self.subject, self.name)

    @property
    def always_on(self) -> Array:
        """The neurons, dead ones apart, whose u is below zero on none of the subject's inputs."""
        low, high = self.subject.profile.ranges[self.name]
        return np.flatnonzero((low >= 0) & (high > 0))


@dataclass(frozen=True, eq=False, repr=False)
class Activations:
    """Two inputs on their way through the model. `trace[name]` is one layer; a loop gives all in turn."""

    subject: Subject
    x1: Array
    x2: Array
    numbers: tuple[int | None, int | None]  # the inputs' places in the subject's data
    edits: Mapping[str, Array] = field(default_factory=dict)  # apply at x2; each is (neurons,)
    version: Version | None = None  # that runs x2, if it is not the subject's own

    def __getitem__(self, layer: str) -> LayerTrace:
        check_choice("layer", layer, self.layers)
        return self.layers[layer]

    def __iter__(self) -> Iterator[LayerTrace]:
        return iter(self.layers.values())

    @cached_property
    def layers(self) -> dict[str, LayerTrace]:
        old, new = self.versions
        edits = {name: edit[None] for name, edit in self.edits.items()}
        u1, v1 = (old.values(self.x1[None], activated=activated) for activated in (False, True))
        u2, v2 = (new.values(self.x2[None], edits=edits, activated=activated) for activated in (False, True))
        for name, edit in edits.items():
            u2[name] = np.where(np.isfinite(edit), edit, u2[name])
        if broken := [name for name in u1 if not np.isfinite([u1[name], u2[name]]).all()]:
            raise InputError(f"The model gives NaN or infinity in {broken[0]!r}. Check the inputs' units.")
        return {name: LayerTrace(self.subject, name, *(x[name][0] for x in (u1, u2, v1, v2))) for name in u1}

    @property
    def versions(self) -> tuple[Version, Version]:
        """What runs x1, and what runs x2."""
        own = Version.same(self.subject)
        return own, self.version or own

    @property
    def labels(self) -> tuple[int, int] | None:
        """The model's, at x1 and x2; None for a regressor."""
        head = self.subject.head
        first, second = head.labels(np.stack([self[head.layer].u1, self[head.layer].u2])).tolist()
        return (first, second) if head.classes else None

    def editable(self, layer: str) -> LayerTrace:
        if layer == self.subject.head.layer:
            raise InputError(f"Nothing follows the output {layer!r}. Choose an earlier layer.")
        return self[layer]


def relative_difference(first: Array, second: Array) -> float:
    """The L2 distance over the mean of the two lengths: 0 if equal, and at most 2."""
    first, second = first.astype(float), second.astype(float)
    length = (np.linalg.norm(first) + np.linalg.norm(second)) / 2
    return float(np.linalg.norm(second - first) / length) if length else 0.0
