"""Rebuilds models saved by Keras 2, many of which Keras 3 refuses or wires up wrongly."""

import re
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np

from deepcover_lab.models.keras import private
from deepcover_lab.models.keras.backend import keras
from deepcover_lab.models.keras.files.audit import MODEL_CLASSES
from deepcover_lab.models.keras.files.keras2_layers import make_layer, plain, valid_name

Config = dict[str, Any]
_FLIPPED_BY_THEANO = (
    keras.layers.Conv1D,
    keras.layers.Conv2D,
    keras.layers.Conv3D,
    keras.layers.Conv2DTranspose,
)


@dataclass(frozen=True)
class _Part:
    """A rebuilt layer or model, with its config and, for a model, its parts in the saved order."""

    saved: Config
    layer: keras.Layer
    parts: tuple["_Part", ...] = ()

    @property
    def name(self) -> str:
        return self.saved["config"]["name"] if isinstance(self.saved["config"], dict) else ""

    def leaves(self) -> list["_Part"]:
        return [leaf for part in self.parts for leaf in part.leaves()] if self.parts else [self]


def text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def from_hdf5(config: Config, weights: h5py.Group, backend: str) -> keras.Model:
    names = _listed(weights, "layer_names")
    groups = [weights[name] for name in names]
    saved = [{name: group[name] for name in _listed(group, "weight_names")} for group in groups]
    by_layer = {name: arrays for name, arrays in zip(names, saved) if arrays}
    first = next((array for arrays in saved for array in arrays.values()), None)
    model = _build_whole(config, first)
    parts = [part for part in model.parts if part.layer.weights]
    if len(parts) != len(by_layer):
        raise ValueError(f"{len(parts)} layers need weights, and the file has them for {len(by_layer)}")
    # Users rename layers, and Keras 2.1 saved no name for a nested Sequential: order decides then.
    named = {part.name for part in parts} == set(by_layer)
    for part, arrays in zip(parts, by_layer.values()):
        _assign_listed(part, by_layer[part.name] if named else arrays)
    if backend == "theano":
        for layer in (leaf.layer for leaf in model.leaves() if isinstance(leaf.layer, _FLIPPED_BY_THEANO)):
            layer.kernel.assign(np.flip(layer.kernel.numpy(), axis=tuple(range(layer.rank))))
    return model.layer


def from_archive(config: Config, weights: h5py.File) -> keras.Model:
    paths: list[str] = []
    weights.visit(paths.append)
    # Windows wrote backslashes between the levels, and Keras 2.13 had another name for the layers.
    arrays = {
        tuple(re.split(r"[/\\]", path.replace("_layer_checkpoint_dependencies", "layers"))): weights[path]
        for path in paths
        if isinstance(weights[path], h5py.Dataset)
    }
    model = _build_whole(config, arrays.get(("layers", "dense", "vars", "0")))
    _assign_tree(model, arrays)
    return model.layer


def _build_whole(config: Config, first_kernel: h5py.Dataset | None) -> _Part:
    if config["class_name"] != "Sequential":
        return _build(config)
    shape = _input_shape(config)
    if shape is None:
        kinds = [layer["class_name"] for layer in _layers(config) if layer["class_name"] != "Dropout"]
        if first_kernel is None or not (kinds[:1] == ["Dense"] or kinds[:2] == ["Flatten", "Dense"]):
            raise ValueError("the file does not record the shape of the model's input")
        shape = first_kernel.shape[:1]
    return _build(config, keras.Input(shape))


def _layers(model: Config) -> list[Config]:
    return model["config"] if isinstance(model["config"], list) else model["config"]["layers"]


def _input_shape(saved: Config) -> tuple[int | None, ...] | None:
    settings = saved["config"] if isinstance(saved["config"], dict) else {}
    if saved["class_name"] in MODEL_CLASSES and (shape := _input_shape(_layers(saved)[0])):
        return shape
    built = saved.get("build_config", {}).get("input_shape")
    batch = plain(settings.get("batch_input_shape") or settings.get("build_input_shape") or built)
    return tuple(batch[1:]) if batch else None


def _build(saved: Config, start: keras.KerasTensor | None = None) -> _Part:
    if saved["class_name"] not in MODEL_CLASSES:
        layer = make_layer(saved)
        layer.trainable = saved["config"].get("trainable", True)
        return _Part(saved, layer)
    name = valid_name(saved["config"].get("name")) if isinstance(saved["config"], dict) else None
    parts = tuple(_build(layer) for layer in _layers(saved) if layer["class_name"] != "InputLayer")
    if saved["class_name"] != "Sequential":
        return _Part(saved, keras.Model(*_wire(saved["config"], parts), name=name), parts)
    layers = [part.layer for part in parts]
    return _Part(saved, keras.Sequential(layers if start is None else [start, *layers], name=name), parts)


def _is_reference(item: Any) -> bool:
    """Whether this is [layer name, call number, output number], perhaps with the call's options."""
    match item:
        case [str(), int(), _] | [str(), int(), _, _]:
            return True
    return False


def _references(item: Any) -> list[list[Any]]:
    if _is_reference(item):
        return [item, *_references(item[3:])]
    children = item.values() if isinstance(item, dict) else item if isinstance(item, list) else ()
    return [reference for child in children for reference in _references(child)]


def _wire(config: Config, parts: tuple[_Part, ...]) -> tuple[Any, Any]:
    """Calls the layers as the saved graph did, and returns its inputs and outputs."""
    results = {
        (layer["name"], 0): keras.Input(_input_shape(layer), name=valid_name(layer["name"]))
        for layer in config["layers"]
        if layer["class_name"] == "InputLayer"
    }

    def tensors(item: Any) -> Any:
        if _is_reference(item):
            return keras.tree.flatten(results[item[0], item[1]])[item[2]]
        if isinstance(item, dict):
            return {key: tensors(part) for key, part in item.items()}
        found = [tensors(part) for part in item]
        return found[0] if len(found) == 1 else found

    # Whether a nested model's calls count from 0 or 1 varies with the version: the references tell.
    graph = [[part.saved["inbound_nodes"] for part in parts], config["output_layers"]]
    from_zero = {name for name, call, *_ in _references(graph) if call == 0}
    waiting = {
        (part.saved["name"], call): (part.layer, node)
        for part in parts
        for call, node in enumerate(part.saved["inbound_nodes"], int(part.saved["name"] not in from_zero))
    }
    while waiting:
        count = len(waiting)
        for key, (layer, node) in list(waiting.items()):
            references = _references(node)
            if all((name, call) in results for name, call, *_ in references):
                options = references[0][3] if len(references[0]) == 4 else None
                options = {k: tensors(v) if _is_reference(v) else v for k, v in (options or {}).items()}
                results[key] = layer(tensors(node), **options)
                del waiting[key]
        if len(waiting) == count:
            raise ValueError(f"the layer {next(iter(waiting))[0]!r} is not connected to the input")
    return tensors(config["input_layers"]), tensors(config["output_layers"])


def _listed(group: h5py.Group, key: str) -> list[str]:
    """A list of names, which Keras splits over key0, key1, ... when it is long."""
    pieces = [key] if key in group.attrs else [f"{key}{i}" for i in range(len(group.attrs))]
    return [text(name) for piece in pieces for name in group.attrs.get(piece, ())]


def _assign_listed(part: _Part, arrays: dict[str, h5py.Dataset]) -> None:
    # The order of a nested model's weights varies with the version and with what was frozen.
    leaves = [leaf for leaf in part.leaves() if leaf.layer.weights]
    owned = [[array for name, array in arrays.items() if f"/{leaf.name}/" in f"/{name}"] for leaf in leaves]
    if all(len(own) == len(leaf.layer.weights) for leaf, own in zip(leaves, owned)):
        for leaf, own in zip(leaves, owned):
            _assign(leaf.layer, leaf.layer.trainable_weights + leaf.layer.non_trainable_weights, own)
        return
    variables = [variable for leaf in leaves for variable in leaf.layer.trainable_weights]
    variables += [variable for leaf in leaves for variable in leaf.layer.non_trainable_weights]
    _assign(part.layer, variables, list(arrays.values()))


def _assign_tree(part: _Part, arrays: dict[tuple[str, ...], h5py.Dataset]) -> None:
    """Weights lie under layers/<class>_<n>/vars/<i>, where n rises with the layer but may skip."""
    if not part.parts:
        order = sorted(arrays, key=lambda at: (len(at), "backward_layer" in at, at[:-1], int(at[-1])))
        _assign(part.layer, part.layer.weights, [arrays[path] for path in order])
        return
    groups = {path[1] for path in arrays if path[0] == "layers"}
    for child in (child for child in part.parts if child.layer.weights):
        kind = child.saved["class_name"].lower()
        numbered = [(re.sub(r"_\d+$", "", name).replace("_", ""), len(name), name) for name in groups]
        matching = sorted(entry for entry in numbered if entry[0] == kind)
        if not matching:
            raise ValueError(f"the file has no weights for the layer {child.name!r}")
        group = matching[0][2]
        groups.remove(group)
        own = {path[2:]: array for path, array in arrays.items() if path[:2] == ("layers", group)}
        _assign_tree(child, own)


def _assign(layer: keras.Layer, variables: list[keras.Variable], arrays: list[h5py.Dataset]) -> None:
    if [tuple(variable.shape) for variable in variables] != [array.shape for array in arrays]:
        raise ValueError(f"the saved weights do not fit the layer {layer.name!r}")
    for variable, array in zip(variables, arrays):
        variable.assign(array[()])
    for inner in private.all_layers(layer):
        if isinstance(inner, keras.layers.Normalization):
            inner.finalize_state()
