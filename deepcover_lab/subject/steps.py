"""A Keras model as a flat list of steps, with each activation a step of its own."""

import itertools
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from deepcover_lab.errors import InputError
from deepcover_lab.subject.backend import keras

_FUSED = tuple(
    kind
    for name, kind in vars(keras.layers).items()
    if name in ("Dense", "EinsumDense") or ("Conv" in name and "LSTM" not in name)
)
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
_RESHAPES = ("Flatten", "Reshape", "Identity", "Dropout", "Squeeze", "ExpandDims")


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
    outputs: tuple[int, ...]
    activation: str | None = None  # set if the step makes a layer, in this product's sense

    @property
    def kind(self) -> str:
        return type(self.op).__name__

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


def declared_shape(model: Any) -> tuple[int | None, ...]:
    """The shape of one input, for a model that this product can take apart."""
    if not isinstance(model, keras.Model):
        raise InputError(f"The model must be a Keras model or the path of one, not a {type(model).__name__}.")
    if not _is_graph(model):
        raise InputError(
            "This model is subclassed, so its layers cannot be traced. Rebuild it around the same layers: "
            "`x = keras.Input(shape); model = keras.Model(x, model.call(x))`."
        )
    if not getattr(model, "inputs", None):
        raise InputError("The model has no input shape yet. Start it with `keras.Input(shape)`, or build it.")
    if len(model.inputs) > 1:
        raise InputError(
            f"The model has {len(model.inputs)} inputs, and only one can be tested. Wrap it in a model with a "
            "single input that is split, or that holds the other inputs constant."
        )
    return tuple(model.inputs[0].shape[1:])


def take_apart(model: Any, input_shape: tuple[int, ...], output: int | None) -> Program:
    """The steps up to the chosen output. The last is always a layer."""
    program = Program(specs={0: keras.KerasTensor((1, *input_shape), model.inputs[0].dtype)})
    outputs = _walk(model, [Ref(0)], program, "")
    program.steps = program.before({outputs[output or 0].number})
    _end_with_a_layer(program)
    program.steps = _named_apart(program.steps)
    return program


def _is_graph(op: Any) -> bool:
    """Sequential and functional models, unless a subclass has replaced their call."""
    return isinstance(op, keras.Model) and type(op).call.__qualname__ in (
        "Sequential.call",
        "Functional.call",
    )


def chosen_output(model: Any, output: str | int | None) -> int | None:
    """The number of the output to test; None where there is no choice."""
    names = [tensor._keras_history.operation.name for tensor in model.outputs]
    if output is None and len(names) == 1:
        return None
    if output in names:
        return names.index(output)
    if isinstance(output, int) and 0 <= output < len(names):
        return output
    raise InputError(f"The model's outputs are {names}. Name the one to test, such as output={names[0]!r}.")


def _walk(model: Any, inputs: list[Ref], program: Program, prefix: str) -> list[Ref]:
    if isinstance(model, keras.Sequential):
        for layer in model.layers:
            inputs = _call(layer, (inputs[0] if len(inputs) == 1 else inputs,), {}, program, prefix)
        return inputs
    refs = {id(tensor): ref for tensor, ref in zip(model.inputs, inputs)}
    for _, nodes in sorted(model._nodes_by_depth.items(), reverse=True):
        for node in nodes:
            if node.operation and not node.is_input:
                args, kwargs = node.arguments.fill_in(refs)
                called = _call(node.operation, args, kwargs, program, prefix)
                refs.update(zip(map(id, node.outputs), called))
    return [refs[id(tensor)] for tensor in model.outputs]


def _call(op: Any, args: Any, kwargs: dict[str, Any], program: Program, prefix: str) -> list[Ref]:
    if _is_graph(op):
        return _walk(op, keras.tree.flatten(args[0]), program, f"{prefix}{op.name}/")
    name = prefix + op.name
    if "training" in kwargs:
        kwargs = kwargs | {"training": False}
    if type(op) in _FUSED and op.activation not in (None, keras.activations.linear):
        linear = _add(program, Step(name, _without_activation(op), tuple(args), kwargs, ()))
        return _add(program, Step(name, op.activation, tuple(linear), {}, (), _function_name(op.activation)))
    return _add(program, Step(name, op, tuple(args), kwargs, (), _activation_of(op)))


def _add(program: Program, step: Step) -> list[Ref]:
    args, kwargs = step.arguments(program.specs)
    if isinstance(step.op, keras.Operation):
        specs = keras.tree.flatten(step.op.compute_output_spec(*args, **kwargs))
    else:
        specs = [args[0]]
    numbers = range(len(program.specs), len(program.specs) + len(specs))
    program.specs.update(zip(numbers, specs))
    program.steps.append(replace(step, outputs=tuple(numbers)))
    return [Ref(number) for number in numbers]


def _without_activation(layer: Any) -> Any:
    """A twin that shares the layer's weights. The user's layer is left as it is."""
    twin = object.__new__(type(layer))
    vars(twin).update(vars(layer), activation=keras.activations.linear)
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
    trimmed = list(itertools.dropwhile(lambda step: step.kind in _RESHAPES, steps[::-1]))[::-1]
    if trimmed and trimmed[-1].activation:
        program.steps = trimmed
    else:
        _add(
            program,
            Step(steps[-1].name, keras.activations.linear, (Ref(steps[-1].outputs[0]),), {}, (), "linear"),
        )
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
