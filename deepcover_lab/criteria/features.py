"""Features: sets of neurons in one layer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deepcover_lab.errors import InputError, check_choice
from deepcover_lab.network.graph import Layer


@dataclass(frozen=True, order=True, repr=False, slots=True)
class Feature:
    layer: str
    neurons: tuple[int, ...]

    def __repr__(self) -> str:
        """As the user would write it."""
        first, count = self.neurons[0], len(self.neurons)
        if count == 1:
            return f"({self.layer!r}, {first})"
        if count > 3:
            evenly = range(first, self.neurons[-1] + 1, (self.neurons[1] - first) or 1)
            if len(evenly) == count and tuple(evenly) == self.neurons:
                return f"({self.layer!r}, {evenly})"
        return f"({self.layer!r}, {list(self.neurons)})"


def as_feature(value: Any, layers: Mapping[str, Layer]) -> Feature:
    """From `(layer, neuron)`, `(layer, [neurons])` or a layer's name, which means all its neurons."""
    if isinstance(value, str):
        check_choice("layer", value, layers)
        return Feature(value, tuple(range(layers[value].size)))
    if isinstance(value, Feature):
        value = (value.layer, value.neurons)
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise InputError(f"A feature is (layer, neuron) or (layer, [neurons]), not {value!r}.")
    name, given = value
    check_choice("layer", name, layers)
    neurons = list(given) if isinstance(given, Sequence | set | frozenset) else np.ravel(given).tolist()
    if not neurons or not all(isinstance(n, int | np.integer) and not isinstance(n, bool) for n in neurons):
        raise InputError(f"Give the neurons of {name!r} as one or more whole numbers, not {given!r}.")
    size = layers[name].size
    if outside := [int(n) for n in neurons if not 0 <= n < size]:
        raise InputError(f"{name!r} has {size} neurons, numbered 0 to {size - 1}; there is no {outside[0]}.")
    return Feature(name, tuple(sorted({int(n) for n in neurons})))


def feature_table(features: Sequence[Feature]) -> np.ndarray:
    """(features, longest): each feature's neurons, a shorter one repeating its last."""
    longest = max(len(feature.neurons) for feature in features)
    return np.array([f.neurons + f.neurons[-1:] * (longest - len(f.neurons)) for f in features])


def feature_sizes(table: np.ndarray) -> np.ndarray:
    return 1 + (table[:, 1:] != table[:, :-1]).sum(axis=1)
