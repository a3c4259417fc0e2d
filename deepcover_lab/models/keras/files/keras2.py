"""Rebuilds models saved by Keras 2, many of which Keras 3 refuses or wires up wrongly."""

import re
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np

from deepcover_lab.models.keras.backend import keras
from deepcover_lab.models.keras.files.audit import MODEL_CLASSES
from deepcover_lab.models.keras.files.keras2_layers import SavedBy, make_layer, plain, valid_name
from deepcover_lab.models.keras.files.keras2_operations import OPERATION_LAYERS, OPERATIONS
from deepcover_lab.models.keras.files.keras2_weights import assign, assign_tree

type Config = dict[str, Any]
_CONSTANT = "_CONSTANT_VALUE"  # in place of a layer's name; the value is in place of the output's number
_FLIPPED_BY_THEANO = (
    keras.layers.Conv1D,
    keras.layers.Conv2D,
    keras.layers.Conv3D,
    keras.layers.Conv2DTranspose,
)


@dataclass(frozen=True)
class _Part:
    """A rebuilt layer or model, with its config and, for a model or its wrapper, its parts in the saved order."""

    saved: Config
    layer: keras.Layer
    parts: tuple[_Part, ...] = ()

    @property
    def name(self) -> str:
        return self.saved["config"]["name"] if isinstance(self.saved["config"], dict) else ""

    def leaves(self) -> list[_Part]:
        return [leaf for part in self.parts for leaf in part.leaves()] if self.parts else [self]


def text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def from_hdf5(config: Config, weights: h5py.Group, saved_by: SavedBy) -> keras.Model:
    names = _listed(weights, "layer_names")
    groups = [weights[name] for name in names]
    saved = [{name: group[name] for name in _listed(group, "weight_names")} for group in groups]
    by_layer = {name: arrays for name, arrays in zip(names, saved) if arrays}
    first = next((array for arrays in saved for array in arrays.values()), None)
    model = _build_whole(config, first, saved_by)
    parts = [part for part in model.parts if part.layer.weights]
    if len(parts) != len(by_layer):
        raise ValueError(f"{len(parts)} layers need weights, and the file has them for {len(by_layer)}")
    # Users rename layers, and Keras 2.1 saved no name for a nested Sequential: order decides then.
    named = {part.name for part in parts} == set(by_layer)
    for part, arrays in zip(parts, by_layer.values()):
        _assign_listed(part, by_layer[part.name] if named else arrays)
    if saved_by.backend == "theano":
        for layer in (leaf.layer for leaf in model.leaves() if isinstance(leaf.layer, _FLIPPED_BY_THEANO)):
            layer.kernel.assign(np.flip(layer.kernel.numpy(), axis=tuple(range(layer.rank))))
    return model.layer


def from_archive(config: Config, weights: h5py.File, saved_by: SavedBy) -> keras.Model:
    paths: list[str] = []
    weights.visit(paths.append)
    # Windows wrote backslashes between the levels, and Keras 2.13 had another name for the layers.
    arrays = {
        tuple(re.split(r"[/\\]", path.replace("_layer_checkpoint_dependencies", "layers"))): weights[path]
        for path in paths
        if isinstance(weights[path], h5py.Dataset)
    }
    model = _build_whole(config, arrays.get(("layers", "dense", "vars", "0")), saved_by)
    assign_tree(model.layer, arrays)
    return model.layer


def _build_whole(config: Config, first_kernel: h5py.Dataset | None, saved_by: SavedBy) -> _Part:
    if config["class_name"] != "Sequential":
        return _build(config, saved_by)
    shape = _input_shape(config)
    if shape is None:
        kinds = [layer["class_name"] for layer in _layers(config) if layer["class_name"] != "Dropout"]
        if first_kernel is None or not (kinds[:1] == ["Dense"] or kinds[:2] == ["Flatten", "Dense"]):
            raise ValueError("the file does not record the shape of the model's input")
        shape = first_kernel.shape[:1]
    return _build(config, saved_by, keras.Input(shape))


def _layers(model: Config) -> list[Config]:
    return model["config"] if isinstance(model["config"], list) else model["config"]["layers"]


def _input_shape(saved: Config) -> tuple[int | None, ...] | None:
    settings = saved["config"] if isinstance(saved["config"], dict) else {}
    if saved["class_name"] in MODEL_CLASSES and (shape := _input_shape(_layers(saved)[0])):
        return shape
    built = saved.get("build_config", {}).get("input_shape")
    batch = plain(settings.get("batch_input_shape") or settings.get("build_input_shape") or built)
    return tuple(batch[1:]) if batch else None


def _build(saved: Config, saved_by: SavedBy, start: keras.KerasTensor | None = None) -> _Part:
    if saved["class_name"] not in MODEL_CLASSES:
        return _build_layer(saved, saved_by)
    name = valid_name(saved["config"].get("name")) if isinstance(saved["config"], dict) else None
    others = ("InputLayer", *OPERATION_LAYERS) if saved["class_name"] != "Sequential" else ("InputLayer",)
    parts = tuple(_build(layer, saved_by) for layer in _layers(saved) if layer["class_name"] not in others)
    if saved["class_name"] != "Sequential":
        return _Part(saved, keras.Model(*_wire(saved["config"], parts), name=name), parts)
    layers = [part.layer for part in parts]
    return _Part(saved, keras.Sequential(layers if start is None else [start, *layers], name=name), parts)


def _build_layer(saved: Config, saved_by: SavedBy) -> _Part:
    inside: list[_Part] = []

    def make_inner(inner: Config) -> keras.Layer:
        inside.append(_build(inner, saved_by))
        return inside[-1].layer

    layer = make_layer(saved, saved_by, make_inner)
    if not saved["config"].get("trainable", True):
        layer.trainable = False
    return _Part(saved, layer, tuple(part for part in inside if part.parts))


def _is_reference(item: Any) -> bool:
    """Whether this is [layer name, call number, output number], perhaps with the call's options."""
    match item:
        case [str(), int(), _] | [str(), int(), _, _]:
            return True
    return False


def _references(item: Any) -> list[list[Any]]:
    if _is_reference(item):
        return [item] * (item[0] != _CONSTANT) + _references(item[3:])
    children = item.values() if isinstance(item, dict) else item if isinstance(item, list) else ()
    return [reference for child in children for reference in _references(child)]


def _wire(config: Config, parts: tuple[_Part, ...]) -> tuple[Any, Any]:
    """Calls the layers as the saved graph did, and returns its inputs and outputs."""
    results = {
        (layer["name"], 0): keras.Input(
            _input_shape(layer), dtype=layer["config"].get("dtype"), name=valid_name(layer["name"])
        )
        for layer in config["layers"]
        if layer["class_name"] == "InputLayer"
    }

    def tensors(item: Any) -> Any:
        if _is_reference(item):
            return item[2] if item[0] == _CONSTANT else keras.tree.flatten(results[item[0], item[1]])[item[2]]
        if isinstance(item, dict):
            return {key: tensors(part) for key, part in item.items()}
        found = [tensors(part) for part in item]
        return found[0] if len(found) == 1 else found

    operations = (layer for layer in config["layers"] if layer["class_name"] in OPERATION_LAYERS)
    callables = [(part.saved, part.layer) for part in parts]
    callables += [(saved, OPERATIONS[saved["config"]["function"]]) for saved in operations]
    # Whether a nested model's calls count from 0 or 1 varies with the version: the references tell.
    graph = [[saved["inbound_nodes"] for saved, _ in callables], config["output_layers"]]
    from_zero = {name for name, call, *_ in _references(graph) if call == 0}
    waiting = {
        (saved["name"], call): (layer, node)
        for saved, layer in callables
        for call, node in enumerate(saved["inbound_nodes"], int(saved["name"] not in from_zero))
    }
    while waiting:
        count = len(waiting)
        for key, (layer, node) in list(waiting.items()):
            references = _references(node)
            if all((name, call) in results for name, call, *_ in references):
                first = node if _is_reference(node) else references[0]
                options = (first[3] if len(first) == 4 else None) or {}
                options = {k: tensors(plain(v)) if _references(v) else plain(v) for k, v in options.items()}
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
            assign(leaf.layer, leaf.layer.trainable_weights + leaf.layer.non_trainable_weights, own)
        return
    variables = [variable for leaf in leaves for variable in leaf.layer.trainable_weights]
    variables += [variable for leaf in leaves for variable in leaf.layer.non_trainable_weights]
    assign(part.layer, variables, list(arrays.values()))
