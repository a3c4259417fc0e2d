"""Layers that stand in for the user's and share their weights. The user's own are left as they are."""

from collections.abc import Mapping
from typing import Any

from deepcover_lab.errors import InputError
from deepcover_lab.models.keras import private
from deepcover_lab.models.keras.backend import keras
from deepcover_lab.models.keras.program import CASTS, is_graph, to_numpy

HALVES = ("float16", "bfloat16")


def twin(layer: Any, /, **changes: Any) -> Any:
    copy = object.__new__(type(layer))
    vars(copy).update(vars(layer), **changes)
    return copy


def half_precision(layer: Any) -> str | None:
    """The 16-bit type that the layer, or one inside it, computes in."""
    types = (inner.compute_dtype for inner in private.all_layers(layer) if not is_graph(inner))
    return next((dtype for dtype in types if dtype in HALVES), None)


class Float32Copies:
    """Sixteen bits are too few to prove a sign, so such layers are run as twins in float32."""

    def __init__(self) -> None:
        self.replaced: str | None = None  # the 16-bit type, once one is met
        self._made: dict[int, tuple[Any, Any]] = {}  # holds the original too, so that its id stays its own

    def of(self, op: Any) -> Any:
        """A graph is returned as it is: its layers are copied one by one as it is taken apart."""
        if type(op).__name__ in CASTS and op.dtype in HALVES:
            self.replaced = op.dtype
            return twin(op, dtype="float32")
        if not isinstance(op, keras.Layer) or is_graph(op) or not (half := half_precision(op)):
            return op
        self.replaced = half
        if id(op) not in self._made:
            self._made[id(op)] = op, (copy := twin(op))
            vars(copy).update({name: self._inside(value) for name, value in vars(op).items()})
            private.in_float32(copy)
        return self._made[id(op)][1]

    def variable(self, variable: Any) -> Any:
        if variable.dtype not in HALVES:
            return variable
        if id(variable) not in self._made:
            values = to_numpy(variable).astype("float32")
            self._made[id(variable)] = variable, keras.Variable(values, dtype="float32", name=variable.name)
        return self._made[id(variable)][1]

    def _inside(self, value: Any) -> Any:
        if isinstance(value, keras.Variable):
            return self.variable(value)
        if isinstance(value, keras.Layer):
            return self.of(value)
        if isinstance(value, Mapping):
            parts = {key: self._inside(part) for key, part in value.items()}
            return value if all(parts[key] is value[key] for key in value) else parts
        if isinstance(value, list | tuple):
            items = [self._inside(part) for part in value]
            return value if all(new is old for new, old in zip(items, value)) else items
        return value


def check_in_float32(name: str, op: Any) -> None:
    if isinstance(op, keras.Layer) and (half := half_precision(op)):
        raise InputError(
            f"{name!r} holds a model that computes in {half}, too coarsely to prove a sign, and its code cannot "
            "be traced. Build the model in float32 and load the same weights."
        )
