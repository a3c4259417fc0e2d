"""A Keras model as a flat list of steps, with each activation a step of its own."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from deepcover_lab.models.keras import private
from deepcover_lab.models.keras.backend import keras
from deepcover_lab.network.arrays import Array, Shape

_GRAPH_CALLS = ("Sequential.call", "Functional.call")
_RESHAPES = ("Flatten", "Reshape", "Identity", "Dropout", "Squeeze", "ExpandDims", "Copy")
_REDUCTIONS = ("Mean", "Sum", "Max", "Min", "Std", "Var")
_WITH_NEURONS_INSIDE = (
    keras.layers.RNN,
    keras.layers.MultiHeadAttention,
    keras.layers.GroupQueryAttention,
    keras.layers.Attention,
)
_CASTING = (
    "Dense", "Conv", "Rescaling", "Normalization", "BatchNormalization", "Resizing", "Random", "TrueDivide",
    "Divide",
)  # fmt: skip
CASTS = ("Cast", "ConvertToTensor")


@dataclass(frozen=True)
class Ref:
    """A tensor, by its number. The model's inputs come first."""

    number: int


@dataclass(frozen=True)
class Step:
    name: str
    op: Any  # a Keras layer, operation or function
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    outputs: tuple[int, ...] = ()
    activation: str | None = None  # set if the step makes a layer, in this product's sense

    @property
    def kind(self) -> str:
        return type(self.op).__name__

    @property
    def keeps_values(self) -> bool:
        """Does it at most reshape, at inference?"""
        if self.op is with_mask or not is_built_in(self.op):
            return self.op is with_mask
        if self.kind in CASTS:
            return self.op.dtype is None or keras.backend.is_float_dtype(self.op.dtype)
        is_linear = self.kind == "Activation" and self.op.activation is keras.activations.linear
        return is_linear or self.kind in _RESHAPES

    @property
    def keeps_mask(self) -> bool:
        """A plain function is a layer's own activation, which leaves the layer's mask as it is."""
        return getattr(self.op, "supports_masking", not isinstance(self.op, keras.Operation))

    @property
    def hides_neurons(self) -> bool:
        if self.activation or not isinstance(self.op, keras.Layer):
            return False
        layers = private.all_layers(self.op)
        return any(is_users_code(layer) or isinstance(layer, _WITH_NEURONS_INSIDE) for layer in layers) or (
            any(map(is_activated, layers[1:]))
        )

    @property
    def may_mislead(self) -> bool:
        """Might it be random, or mix a batch's inputs?"""
        is_custom = is_users_code(self.op) and self.op is not with_mask
        spans_batch = 0 in keras.tree.flatten(getattr(self.op, "axis", None))
        return is_custom or spans_batch or self.kind in _REDUCTIONS or self.kwargs.get("training") is True

    @cached_property
    def inputs(self) -> tuple[int, ...]:
        return numbers_in((self.args, self.kwargs))

    @property
    def variables(self) -> list[Any]:
        arguments = keras.tree.flatten((self.args, self.kwargs))
        return [*getattr(self.op, "weights", ()), *(x for x in arguments if isinstance(x, keras.Variable))]

    def arguments(self, tensors: Mapping[int, Any]) -> tuple[Any, Any]:
        args, kwargs = filled((self.args, self.kwargs), tensors)
        return args, kwargs | {"training": False} if private.takes_training(self.op) else kwargs

    def __call__(self, tensors: Mapping[int, Any]) -> Any:
        args, kwargs = self.arguments(tensors)
        return self.op(*args, **kwargs)


@dataclass
class Program:
    """For one batch size, since the user's code may read that."""

    inputs: int
    specs: dict[int, Any]  # a KerasTensor for each tensor
    steps: list[Step] = field(default_factory=list)
    masks: dict[int, Ref] = field(default_factory=dict)  # of the tensors that carry one
    opened: dict[Any, str] = field(default_factory=dict)  # the code that was traced, with a layer that has it
    needs_values: bool = False  # Python branches on them, so it cannot be compiled

    @property
    def layers(self) -> dict[str, Step]:
        return {step.name: step for step in self.steps if step.activation}

    @property
    def suspects(self) -> list[str]:
        return [*dict.fromkeys([*self.opened.values(), *(s.name for s in self.steps if s.may_mislead)])]

    @property
    def is_plain(self) -> bool:
        """Is it made of Keras's own layers, which keep the inputs of a batch apart?"""
        return not self.suspects and all(s.activation or isinstance(s.op, keras.Layer) for s in self.steps)

    def shape(self, tensor: int) -> Shape:
        """For a batch of one: without that axis, unless frames or the like have been folded into it."""
        shape = tuple(self.specs[tensor].shape)
        return shape[1:] if shape[:1] == (1,) else shape

    def size(self, tensor: int) -> int:
        return math.prod(side or 1 for side in self.specs[tensor].shape)

    def is_whole(self, tensor: int) -> bool:
        return not keras.backend.is_float_dtype(self.specs[tensor].dtype)

    def is_read_as_floats(self, tensor: int) -> bool:
        """Do all steps that read these whole numbers cast them, as those that read pixels do?"""
        return all(
            step.kind.startswith(_CASTING)
            or (step.keeps_values and (step.kind in CASTS or self.is_read_as_floats(step.outputs[0])))
            for step in self.steps
            if tensor in step.inputs
        )

    def before(self, tensors: Iterable[int]) -> list[Step]:
        """The steps that these tensors depend on."""
        needed, steps = set(tensors), []
        for step in reversed(self.steps):
            if needed.intersection(step.outputs):
                needed.update(step.inputs)
                steps.append(step)
        return steps[::-1]

    def after(self, tensors: Iterable[int]) -> list[Step]:
        """The steps that depend on these tensors."""
        reached, steps = set(tensors), []
        for step in self.steps:
            if reached.intersection(step.inputs):
                reached.update(step.outputs)
                steps.append(step)
        return steps


def numbers_in(structure: Any) -> tuple[int, ...]:
    return tuple(part.number for part in keras.tree.flatten(structure) if isinstance(part, Ref))


def filled(structure: Any, tensors: Mapping[int, Any]) -> Any:
    return keras.tree.map_structure(
        lambda part: tensors[part.number] if isinstance(part, Ref) else part, structure
    )


def with_mask(tensor: Any, mask: Any) -> Any:
    masked = keras.ops.copy(tensor)
    private.set_mask(masked, mask)
    return masked


def is_graph(op: Any) -> bool:
    """Sequential and functional models, unless a subclass has replaced their call."""
    return isinstance(op, keras.Model) and type(op).call.__qualname__ in _GRAPH_CALLS


def is_built_in(op: Any) -> bool:
    """The layers that some of `keras.applications` define for themselves are custom ones like any other."""
    module = getattr(op, "__module__", None) or ""
    return module.startswith("keras.") and ".applications." not in module


def is_users_code(op: Any) -> bool:
    wraps_code = type(op).__name__ in ("Lambda", "TorchModuleWrapper", "JaxLayer", "FlaxLayer", "TFSMLayer")
    return wraps_code or not (is_built_in(op) or is_graph(op))


def is_activated(layer: Any) -> bool:
    return getattr(layer, "activation", None) not in (None, keras.activations.linear)


def to_numpy(tensor: Any) -> Array:
    if keras.backend.backend() == "jax":  # Keras's own conversion would copy
        return np.asarray(getattr(tensor, "value", tensor))
    return keras.ops.convert_to_numpy(tensor)
