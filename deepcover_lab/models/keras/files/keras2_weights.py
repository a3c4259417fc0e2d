"""Puts the weights of a Keras 2 archive into the rebuilt layers."""

import re
from typing import Any

import h5py

from deepcover_lab.models.keras import private
from deepcover_lab.models.keras.backend import keras

type Tree = dict[tuple[str, ...], h5py.Dataset]  # by their paths in the file


def assign_tree(layer: Any, arrays: Tree) -> None:
    """A layer's own weights lie under vars/<i>, and those of the layers inside it under their attributes."""
    inside = {id(weight) for inner in private.all_layers(layer)[1:] for weight in inner.weights}
    own = _under("vars", arrays)
    variables = [weight for weight in layer.weights if id(weight) not in inside]
    assign(layer, variables, [own[path] for path in sorted(own, key=lambda path: int(path[0]))])
    found = 0
    for attribute in {path[0] for path in arrays} - {"vars", "optimizer", "metrics"}:
        held, below = getattr(layer, attribute, None), _under(attribute, arrays)
        if isinstance(held, keras.Layer | list):
            found += len(below)
            (assign_tree if isinstance(held, keras.Layer) else _assign_in_order)(held, below)
    if found < len(inside):
        raise ValueError(f"the file lacks weights for the layer {layer.name!r}")


def _assign_in_order(layers: list[Any], arrays: Tree) -> None:
    """Each lies under <class>_<n>, where n rises with the layer but may skip."""
    groups = sorted({path[0] for path in arrays}, key=lambda name: (len(name), name))
    for layer in (layer for layer in layers if layer.weights):
        kind = type(layer).__name__.lower()
        group = next((name for name in groups if re.sub(r"_\d+$", "", name).replace("_", "") == kind), None)
        if group is None:
            raise ValueError(f"the file has no weights for the layer {layer.name!r}")
        groups.remove(group)
        assign_tree(layer, _under(group, arrays))


def _under(name: str, arrays: Tree) -> Tree:
    return {path[1:]: array for path, array in arrays.items() if path[0] == name}


def assign(layer: keras.Layer, variables: list[keras.Variable], arrays: list[h5py.Dataset]) -> None:
    if [tuple(variable.shape) for variable in variables] != [array.shape for array in arrays]:
        raise ValueError(f"the saved weights do not fit the layer {layer.name!r}")
    for variable, array in zip(variables, arrays):
        variable.assign(array[()])
    for inner in private.all_layers(layer):
        if isinstance(inner, keras.layers.Normalization):
            inner.finalize_state()
