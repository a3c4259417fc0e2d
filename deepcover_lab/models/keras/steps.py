"""A Keras model as a flat list of steps, with each activation a step of its own."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from deepcover_lab import limits
from deepcover_lab.errors import InputError
from deepcover_lab.models.keras import private
from deepcover_lab.models.keras.backend import keras
from deepcover_lab.models.model import Expectations

_FUSED = tuple(
    kind
    for name, kind in vars(keras.layers).items()
    if name in ("Dense", "EinsumDense") or ("Conv" in name and "LSTM" not in name)
)
_WRAPPERS = (keras.layers.TimeDistributed, keras.layers.SpectralNormalization)
_ACTIVATION_LAYERS = {
    "ReLU": "relu",
    "LeakyReLU": "leaky_relu",
    "PReLU": "prelu",
    "ELU": "elu",
    "Softmax": "softmax",
}
_ACTIVATION_OPS = {  # such as keras.ops.relu(x), called on a symbolic tensor
    name.title().replace("_", ""): name for name in vars(keras.activations) if name[0] != "_"
} | {"ReLU": "relu"}
_NOT_ELEMENTWISE = ("softmax", "log_softmax", "sparsemax", "glu")
_GRAPH_CALLS = ("Sequential.call", "Functional.call")
_READS_IDS = ("Embedding", "CategoryEncoding", "IntegerLookup", "Hashing", "OneHot")
_SCALERS = ("Rescaling", "Normalization", "BatchNormalization", "Multiply", "Divide", "TrueDivide")
_RESHAPES = ("Flatten", "Reshape", "Identity", "Dropout", "Squeeze", "ExpandDims")


class Remask(keras.Layer):
    """Takes [v, u], and gives v with u's mask, which Keras drops where an activation is applied apart."""

    def call(self, tensors: list[Any]) -> Any:
        return tensors[0]

    def compute_mask(self, inputs: list[Any], masks: list[Any]) -> Any:
        return masks[1]

    def compute_output_shape(self, shapes: list[Any]) -> Any:
        return shapes[0]


@dataclass(frozen=True)
class Ref:
    """A tensor, by its number. The model's input is 0."""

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
        is_linear = self.kind == "Activation" and self.op.activation is keras.activations.linear
        return is_linear or isinstance(self.op, Remask) or (self.kind in _RESHAPES and is_built_in(self.op))

    @property
    def makes_mask(self) -> bool:
        return self.kind == "Masking" or getattr(self.op, "mask_zero", False)

    @property
    def may_mislead(self) -> bool:
        """Might it be random, mix a batch's inputs, or make a mask that must reach later steps?"""
        is_custom = not (is_built_in(self.op) or self.keeps_values)
        return is_custom or self.makes_mask or self.kind in ("Lambda", "Mean", "Sum", "Max", "Min", "Std")

    @property
    def inputs(self) -> tuple[int, ...]:
        return tuple(a.number for a in keras.tree.flatten((self.args, self.kwargs)) if isinstance(a, Ref))

    def arguments(self, tensors: dict[int, Any]) -> tuple[Any, Any]:
        def fill(argument: Any) -> Any:
            return tensors[argument.number] if isinstance(argument, Ref) else argument

        return keras.tree.map_structure(fill, (self.args, self.kwargs))


@dataclass
class Program:
    steps: list[Step] = field(default_factory=list)
    specs: dict[int, Any] = field(default_factory=dict)  # a KerasTensor for each tensor

    def shape(self, tensor: int) -> tuple[int, ...]:
        return tuple(self.specs[tensor].shape[1:])

    def before(self, tensors: set[int]) -> list[Step]:
        """The steps that these tensors depend on."""
        needed, steps = set(tensors), []
        for step in reversed(self.steps):
            if needed.intersection(step.outputs):
                needed.update(step.inputs)
                steps.append(step)
        return steps[::-1]

    def expectations(self) -> Expectations:
        steps = (
            step for step in self.steps if not step.keeps_values and step.kind not in ("Cast", "NotEqual")
        )
        first = next(steps, self.steps[0])
        telling = (
            s for s in self.steps if s.kind in _SCALERS or s.activation or getattr(s.op, "weights", None)
        )
        moments = None
        if first.kind == "Normalization" and first is self.steps[0] and not first.op.invert:
            mean, variance = map(keras.ops.convert_to_numpy, (first.op.mean, first.op.variance))
            moments = mean.ravel(), variance.ravel()
        vocabulary = first.op.input_dim if first.kind == "Embedding" else None
        return Expectations(
            first.name, next(telling).kind in _SCALERS, first.kind in _READS_IDS, vocabulary, moments
        )


def take_apart(model: Any, input_shape: tuple[int, ...], output: int | None) -> Program:
    """The steps up to the chosen output. The last is always a layer."""
    program = Program(specs={0: keras.KerasTensor((1, *input_shape), model.inputs[0].dtype)})
    outputs = _walk(model, [Ref(0)], program, "")
    program.steps = program.before({outputs[output or 0].number})
    _end_with_a_layer(program)
    limits.check_model_values(sum(_values(step, program) for step in program.steps))
    program.steps = _named_apart(program.steps)
    return program


def is_graph(op: Any) -> bool:
    """Sequential and functional models, unless a subclass has replaced their call."""
    return isinstance(op, keras.Model) and type(op).call.__qualname__ in _GRAPH_CALLS


def _walk(model: Any, inputs: list[Ref], program: Program, prefix: str) -> list[Ref]:
    if isinstance(model, keras.Sequential):
        for layer in model.layers:
            inputs = _call(layer, (inputs[0] if len(inputs) == 1 else inputs,), {}, program, prefix)
        return inputs
    refs = {id(tensor): ref for tensor, ref in zip(model.inputs, inputs)}
    for node in private.calls_in_order(model):
        args, kwargs = node.arguments.fill_in(refs)
        refs.update(zip(map(id, node.outputs), _call(node.operation, args, kwargs, program, prefix)))
    return [refs[id(tensor)] for tensor in model.outputs]


def _call(op: Any, args: Any, kwargs: dict[str, Any], program: Program, prefix: str) -> list[Ref]:
    if is_graph(op):
        return _walk(op, keras.tree.flatten(args[0]), program, f"{prefix}{op.name}/")
    name = prefix + op.name
    if "training" in kwargs:
        kwargs = kwargs | {"training": False}
    inner = op.layer if type(op) in _WRAPPERS else op
    if inner is not op and _acts_on_the_last_axis(inner):
        op, kwargs = inner, {}
    if type(inner) in _FUSED and inner.activation not in (None, keras.activations.linear):
        bare = _twin(inner, activation=keras.activations.linear)
        linear = _add(
            program, Step(name, bare if op is inner else _twin(op, layer=bare), tuple(args), kwargs)
        )
        function = inner.activation
        return _add(program, Step(name, function, tuple(linear), {}, activation=_function_name(function)))
    return _add(program, Step(name, op, tuple(args), kwargs, activation=_activation_of(op)))


def _acts_on_the_last_axis(layer: Any) -> bool:
    """Such a layer does the same with a TimeDistributed around it as without."""
    return type(layer).__name__ in ("Dense", "Dropout", "Activation", "ReLU", "LeakyReLU", "ELU")


def _add(program: Program, step: Step) -> list[Ref]:
    args, kwargs = step.arguments(program.specs)
    if isinstance(step.op, keras.Operation):
        specs = keras.tree.flatten(step.op.compute_output_spec(*args, **kwargs))
    else:
        specs = [args[0]]
    numbers = range(len(program.specs), len(program.specs) + len(specs))
    program.specs.update(zip(numbers, specs))
    program.steps.append(replace(step, outputs=tuple(numbers)))
    outputs = [Ref(number) for number in numbers]
    if step.activation and any(earlier.makes_mask for earlier in program.steps):
        return _add(program, Step(step.name, Remask(), ([*outputs, step.args[0]],), {}))
    return outputs


def _values(step: Step, program: Program) -> int:
    """How many numbers stand for the step: its outputs, or the places that its windows read."""
    shape = [side or 1 for side in program.shape(step.outputs[0])]
    window = getattr(step.op, "kernel_size", None) or getattr(step.op, "pool_size", None) or ()
    taps = math.prod(keras.tree.flatten(window))
    shares_windows = step.kind.startswith("Conv") and getattr(step.op, "groups", None) == 1
    return math.prod(shape) * (math.ceil(taps / step.op.filters) if shares_windows else taps)


def _twin(layer: Any, /, **changes: Any) -> Any:
    """Shares the layer's weights. The user's layer is left as it is."""
    twin = object.__new__(type(layer))
    vars(twin).update(vars(layer), **changes)
    return twin


def _function_name(function: Any) -> str:
    return getattr(function, "__name__", None) or _activation_of(function) or "custom"


def is_built_in(op: Any) -> bool:
    return op.__module__.startswith("keras.")


def _activation_of(op: Any) -> str | None:
    kind = type(op).__name__
    if not is_built_in(op):
        return None
    if kind == "Activation":
        return None if op.activation is keras.activations.linear else _function_name(op.activation)
    return (_ACTIVATION_LAYERS if isinstance(op, keras.Layer) else _ACTIVATION_OPS).get(kind)


def _end_with_a_layer(program: Program) -> None:
    steps = program.steps
    if not steps:
        raise InputError("The model has no layers.")
    trimmed = list(itertools.dropwhile(lambda step: step.keeps_values, steps[::-1]))[::-1]
    if trimmed and trimmed[-1].activation:
        program.steps = trimmed
    else:
        last = steps[-1]
        _add(program, Step(last.name, keras.activations.linear, (Ref(last.outputs[0]),), {}, (), "linear"))
    program.steps[:-1] = [
        replace(step, activation=None) if step.activation in _NOT_ELEMENTWISE else step
        for step in program.steps[:-1]
    ]


def _named_apart(steps: list[Step]) -> list[Step]:
    """A layer keeps its own name if it can. Else it gains its model's name, and the number of its call."""
    paths = {step.name for step in steps if step.activation}
    short_names = Counter(path.rpartition("/")[2] for path in paths)
    calls: Counter[str] = Counter()
    named = []
    for step in steps:
        short = step.name.rpartition("/")[2]
        name = step.name if short_names[short] > 1 else short
        if step.activation:
            calls[name] += 1
            name += f"#{calls[name]}" if calls[name] > 1 else ""
        named.append(replace(step, name=name))
    return named
