"""Small faults in a model's weights. A fault is a few changed values; the model itself is never written to."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deepcover_lab.errors import InputError
from deepcover_lab.models.model import Model
from deepcover_lab.network.arrays import Array

DISTURBED = 5  # weights in one mutant


class Edit(NamedTuple):
    weights: str  # the array's path
    at: tuple
    values: Array | float


@dataclass(frozen=True, eq=False, repr=False)
class Mutant:
    kind: str
    layer: str  # the first whose u the fault reaches
    fault: str  # in words
    edits: tuple[Edit, ...]

    def __repr__(self) -> str:
        return f"{self.layer}: {self.fault}"

    def of(self, model: Model) -> Model:
        changed = {edit.weights: model.weights[edit.weights].copy() for edit in self.edits}
        for edit in self.edits:
            changed[edit.weights][edit.at] = edit.values
        return model.with_weights(changed)


class Site:
    """A kernel, with the arrays that hold a value for each of its channels: its bias, and a batch norm's."""

    def __init__(self, model: Model, path: str) -> None:
        self.path, self.values, role = path, model.weights[path], model.weight_roles[path]
        self.layer = role.layer
        self.channels = 0 if role.axis is None else self.values.shape[role.axis]
        self.unit = "neuron" if self.channels == model.network.layers[role.layer].size else "channel"
        self.by_channel = {
            name: (model.weights[name], other.axis % model.weights[name].ndim)
            for name, other in model.weight_roles.items()
            if other.layer == role.layer and other.axis is not None
            if model.weights[name].shape[other.axis] == self.channels
        }


def _disturbed(site: Site, rng: np.random.Generator) -> tuple[str, tuple[Edit, ...]]:
    count = min(DISTURBED, site.values.size)
    at = np.unravel_index(rng.choice(site.values.size, count, replace=False), site.values.shape)
    noise = rng.normal(0, site.values.std() or np.abs(site.values).max(), count)
    return f"{count} weights of {site.path} are disturbed", (Edit(site.path, at, site.values[at] + noise),)


def _flipped(site: Site, rng: np.random.Generator) -> tuple[str, tuple[Edit, ...]]:
    at = np.unravel_index(rng.choice(np.flatnonzero(site.values)), site.values.shape)
    name, value = f"{site.path}{[*map(int, at)]}", site.values[at]
    return f"{name} is {-value:.3g}, not {value:.3g}", (Edit(site.path, at, -value),)


def _cut(site: Site, rng: np.random.Generator) -> tuple[str, tuple[Edit, ...]]:
    channel = int(rng.integers(site.channels))
    edits = (Edit(name, (*[slice(None)] * axis, channel), 0.0) for name, (_, axis) in site.by_channel.items())
    return f"{site.unit} {channel} is cut", tuple(edits)


def _swapped(site: Site, rng: np.random.Generator) -> tuple[str, tuple[Edit, ...]]:
    two = sorted(rng.choice(site.channels, 2, replace=False).tolist())
    edits = (
        Edit(name, (*[slice(None)] * axis, two), values.take(two[::-1], axis))
        for name, (values, axis) in site.by_channel.items()
    )
    return f"{site.unit}s {two[0]} and {two[1]} are swapped", tuple(edits)


# Each kind, with the fewest channels that it needs.
KINDS = {
    "weights disturbed": (_disturbed, 0),
    "neuron cut": (_cut, 2),
    "neurons swapped": (_swapped, 2),
    "sign flipped": (_flipped, 0),
}


def draw_mutants(model: Model, count: int, rng: np.random.Generator) -> Iterator[Mutant]:
    """The kinds in turn, each in a layer drawn at random. To cut or swap a class would be no small fault."""
    paths = [
        path for path, role in model.weight_roles.items() if role.is_kernel or model.weights[path].ndim > 1
    ]
    sites = [Site(model, path) for path in paths if model.weights[path].any()]
    if not sites:
        raise InputError("The model has no kernel of floating-point weights to put faults in.")
    hidden = [site for site in sites if site.layer != model.network.output]
    kinds = [
        (kind, make, fitting)
        for kind, (make, channels) in KINDS.items()
        if (fitting := [site for site in (hidden if channels else sites) if site.channels >= channels])
    ]
    for number in range(count):
        kind, make, fitting = kinds[number % len(kinds)]
        site = fitting[rng.integers(len(fitting))]
        yield Mutant(kind, site.layer, *make(site, rng))
