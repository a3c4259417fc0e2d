"""Digests of what a model computes. Names, seeds, and settings that only training reads are left out."""

import contextlib
import dis
import functools
import hashlib
import numbers
import sys
import types
from collections.abc import Iterable, Iterator, Mapping, Set
from pathlib import Path
from typing import Any

import numpy as np

from deepcover_lab.models.keras import private
from deepcover_lab.models.keras.backend import keras
from deepcover_lab.models.keras.program import Program, Ref, is_built_in, is_graph, to_numpy
from deepcover_lab.network.arrays import Array

_IGNORED = ("name", "trainable", "seed", "dtype", "initializer", "regularizer", "constraint")
_DESCRIBED_APART = ("layer", "backward_layer", "layers", "cell", "cells", "function", "arguments", "mask")
_HOLDING_CODE = ("activation", "function", "arguments")
_LIBRARIES = {"keras", "jax", "jaxlib", "numpy", "scipy", "tensorflow", "torch", *sys.stdlib_module_names}
_TAKEN_APART_ANEW = {
    "TimeDistributed", "SpectralNormalization", "RandomCrop", "Cast", "Squeeze", "ExpandDims", "Copy",
    "Maximum", "custom",
}  # fmt: skip
_DEEPEST = 4  # objects within objects


def digest(description: Any, weights: Iterable[Array] = ()) -> str:
    hashed = hashlib.sha256(repr(description).encode())
    for values in weights:
        hashed.update(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
    return hashed.hexdigest()


def of_steps(program: Program, model: Any) -> str:
    """Code that was traced counts by its steps, which are the same under any Python."""
    describe, inputs = _Describer(model), range(program.inputs)
    order = {tensor: n for n, tensor in enumerate([*inputs, *(t for s in program.steps for t in s.outputs)])}
    describe.tensors = order
    steps = [describe((step.op, step.args, step.kwargs, step.activation)) for step in program.steps]
    return digest([[(program.shape(t), program.specs[t].dtype) for t in inputs], steps])


def of_settings(model: Any) -> str:
    """Quicker than taking the model apart. It changes if the steps do, and at times when they do not."""
    return digest(_Describer(model)(model))


def of_format_1(program: Program, model: Any, weights: Iterable[Array]) -> str:
    """Empty where the model was taken apart in another way then."""
    kinds = {step.kind for step in program.steps} | {step.activation for step in program.steps}
    graphs = [layer for layer in private.all_layers(model) if is_graph(layer)]
    if program.masks or kinds & _TAKEN_APART_ANEW or any(len(getattr(g, "inputs", ())) > 1 for g in graphs):
        return ""
    layers = [
        (name, program.shape(step.outputs[0]), step.activation) for name, step in program.layers.items()
    ]
    hashed = hashlib.sha256(repr(layers).encode())
    for step in program.steps:
        config = _config(step.op) if isinstance(step.op, keras.Layer) else {}
        settings = sorted((k, v) for k, v in config.items() if type(v) in (int, float, tuple) and k != "seed")
        hashed.update(repr((step.kind, step.inputs, settings, config.get("padding"))).encode())
    for values in weights:
        hashed.update(values.tobytes())
    return hashed.hexdigest()


class _Describer:
    """Turns anything into nested lists of text, the same after saving and loading. A weight is its place."""

    def __init__(self, model: Any) -> None:
        self.tensors: dict[int, int] = {}
        self._weights = {id(variable): place for place, variable in enumerate(model.weights)}
        self._within: list[int] = []  # what is being described, since code can refer to itself
        self._functions: dict[Any, str] = {}
        self._depth = 0

    def __call__(self, value: Any) -> Any:
        if value is None or value is ... or isinstance(value, str | bytes | slice | range):
            return repr(value)
        if isinstance(value, numbers.Real | np.bool_):
            return repr(float(value))
        if isinstance(value, Ref | keras.KerasTensor):
            return f"tensor {self.tensors.get(value.number if isinstance(value, Ref) else id(value))}"
        if id(value) in self._weights:
            return f"weight {self._weights[id(value)]}"
        if isinstance(value, np.ndarray | keras.Variable) or keras.ops.is_tensor(value):
            return self._array(value if isinstance(value, np.ndarray) else to_numpy(value))
        if id(value) in self._within:
            return "itself"
        self._within.append(id(value))
        try:
            return self._composite(value)
        finally:
            self._within.pop()

    def _array(self, values: Array) -> Any:
        if values.size <= 1024 or values.dtype.kind in "OUS":
            return self(values.tolist()) if values.dtype.kind != "V" else self(values.astype(float).tolist())
        return digest(values.shape, [values.astype(float)])

    def _composite(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return sorted([str(key), self(part)] for key, part in value.items() if part is not None)
        if isinstance(value, list | tuple):
            return [self(part) for part in value]
        if isinstance(value, Set):
            return sorted(repr(self(part)) for part in value)
        if isinstance(value, keras.Layer):
            return self._graph(value) if is_graph(value) else self._layer(value)
        if isinstance(value, functools.partial):
            return self((value.func, value.args, value.keywords))
        if isinstance(value, types.MethodType):
            return [self(value.__func__), self._object(value.__self__, _names_in(value.__func__))]
        if isinstance(value, types.FunctionType) and (value.__name__ == "<lambda>" or not _is_library(value)):
            if value not in self._functions:
                self._functions[value] = digest(self._function(value))
            return self._functions[value]
        if hasattr(value, "__wrapped__") and not _is_library(value):
            return self(value.__wrapped__)
        if isinstance(value, type) and not _is_library(value):
            return self({k: v for k, v in vars(value).items() if not k.startswith("__") or callable(v)})
        return getattr(value, "__name__", None) or self._object(value, ["__call__"])

    def _graph(self, model: Any) -> Any:
        if isinstance(model, keras.Sequential):
            return self(model.layers)
        calls = private.calls_in_order(model)
        for tensor in (*model.inputs, *(tensor for node in calls for tensor in node.outputs)):
            self.tensors.setdefault(id(tensor), len(self.tensors))
        steps = [(node.operation, node.arguments.args, node.arguments.kwargs) for node in calls]
        return self([steps, model.outputs])

    def _layer(self, layer: Any) -> Any:
        parts = [layer.compute_dtype, layer.weights]
        if not is_built_in(layer):
            parts.append(self._members(layer, ["call", "__call__", "compute_mask"]))
        built_in = (kind for kind in type(layer).__mro__ if is_built_in(kind))
        if base := next((kind for kind in built_in if kind not in keras.Model.__mro__), None):
            settings = _config(layer).items()
            config = {k: v for k, v in settings if k not in _DESCRIBED_APART and not k.endswith(_IGNORED)}
            code = {k: v for k, v in vars(layer).items() if k.endswith(_HOLDING_CODE) or k == "mask"}
            parts += [base.__name__, config | code, private.all_layers(layer)[1:]]
        return self(parts)

    def _function(self, function: Any) -> Any:
        names = _names_in(function)
        read = {name: function.__globals__[name] for name in names if name in function.__globals__}
        for name, value in read.items():
            if _is_installed(value) and _package(value) != _package(function):
                read[name] = value.__name__
            elif isinstance(value, types.ModuleType) and not _is_library(value):
                read[name] = {key: part for key, part in vars(value).items() if key in names}
        cells = []
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
            with contextlib.suppress(ValueError):  # the cell is empty
                cells += [] if name == "__class__" else [cell.cell_contents]
        code = [
            (part.co_code, part.co_names, [c for c in part.co_consts if not isinstance(c, types.CodeType)])
            for part in _code_in(function.__code__)
        ]
        return self([code, function.__defaults__, function.__kwdefaults__, cells, read])

    def _object(self, value: Any, methods: Iterable[str]) -> Any:
        has_state = isinstance(value, keras.random.SeedGenerator | keras.Metric | keras.Optimizer)
        if has_state or self._depth >= _DEEPEST:
            return type(value).__name__
        self._depth += 1
        public = {k: v for k, v in getattr(value, "__dict__", {}).items() if k != "name" and k[0] != "_"}
        parts = self([type(value).__name__, public | self._members(value, methods)])
        self._depth -= 1
        return parts

    def _members(self, value: Any, methods: Iterable[str]) -> dict[str, Any]:
        """The user's methods that these reach, and the attributes that they read but do not set."""
        own = [vars(kind) for kind in type(value).__mro__ if not _is_library(kind)]
        members: dict[str, Any] = {}
        waiting, written = list(methods), set()
        for name in waiting:
            defined = (members_of[name] for members_of in own if name in members_of)
            found = [getattr(part, "fget", getattr(part, "__func__", part)) for part in defined]
            for function in (part for part in found if isinstance(part, types.FunctionType)):
                waiting += [other for other in _names_in(function) if other not in waiting]
                written |= {i.argval for i in dis.get_instructions(function) if i.opname == "STORE_ATTR"}
            if name in private.attributes(value):
                found.append(private.attributes(value)[name])
            members[name] = found or None
        return {name: part for name, part in members.items() if name not in written and name != "name"}


def _config(layer: Any) -> dict[str, Any]:
    try:
        return layer.get_config()
    except NotImplementedError, TypeError, ValueError:  # it holds code or an object that cannot be saved
        return {k: v for k, v in vars(layer).items() if isinstance(v, numbers.Real | str) and k[0] != "_"}


def _package(thing: Any) -> str:
    module = thing.__name__ if isinstance(thing, types.ModuleType) else getattr(thing, "__module__", None)
    return (module or "").partition(".")[0]


def _is_library(thing: Any) -> bool:
    return _package(thing) in _LIBRARIES


def _is_installed(thing: Any) -> bool:
    """Is it a module, class or function of a package that pip installed?"""
    file = getattr(sys.modules.get(_package(thing)), "__file__", None) or ""
    is_code = isinstance(thing, types.ModuleType | types.FunctionType | type)
    return is_code and not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)


def _code_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _code_in(constant)


def _names_in(function: Any) -> list[str]:
    code = getattr(function, "__code__", None)
    return [name for part in (_code_in(code) if code else ()) for name in part.co_names]
