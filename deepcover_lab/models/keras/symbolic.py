"""What Keras can tell of a call without its values."""

import contextlib
import re
from collections.abc import Callable, Container, Iterator
from numbers import Real
from typing import Any
from unittest import mock

from deepcover_lab.errors import InputError
from deepcover_lab.models.keras import private
from deepcover_lab.models.keras.backend import keras
from deepcover_lab.models.keras.program import Program, Step, is_users_code


class _Abstract(keras.Operation):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.call = function


def output_specs(step: Step, program: Program) -> Any:
    """A KerasTensor for each of the step's outputs, nested as they are."""
    if not isinstance(step.op, keras.Operation):
        return program.specs[step.inputs[0]]
    layers = private.all_layers(step.op) if isinstance(step.op, keras.Layer) else []
    # The user's code may declare shapes that it does not give. RandomCrop does so at inference.
    if not any(is_users_code(layer) or isinstance(layer, keras.layers.RandomCrop) for layer in layers):
        args, kwargs = step.arguments(program.specs)
        return step.op.compute_output_spec(*args, **kwargs)

    def call(tensors: list[Any]) -> Any:
        return step(dict(zip(step.inputs, tensors)))

    specs = [program.specs[tensor] for tensor in step.inputs]
    try:
        return _Abstract(call).compute_output_spec(specs)
    except Exception:  # it branches on values, which the zeros below supply
        program.needs_values = True
    try:
        with keras.StatelessScope():
            outputs = call([keras.ops.zeros(spec.shape, spec.dtype) for spec in specs])
    except Exception as error:
        raise cannot_run(step.name or step.op.name, error) from error
    return keras.tree.map_structure(lambda t: keras.KerasTensor(tuple(t.shape), t.dtype), outputs)


class BranchesOnValues(TypeError):
    """The code asked whether a symbolic tensor is true."""


@contextlib.contextmanager
def comparing_by_value() -> Iterator[None]:
    """A KerasTensor defines `!=` but not `==`, so that `ids == 0` would be traced as plain False."""

    def equals(tensor: Any, other: Any) -> Any:
        return keras.ops.equal(tensor, other) if isinstance(other, Real) else NotImplemented

    def is_true(tensor: Any) -> bool:
        raise BranchesOnValues

    with mock.patch.multiple(keras.KerasTensor, __eq__=equals, __bool__=is_true):
        yield


def calls_behind(outputs: Any, known: Container[int]) -> list[Any]:
    """The calls that lead to these tensors from those with the `known` ids, each after those that feed it."""
    calls: dict[int, Any] = {}

    def visit(tensor: Any) -> None:
        if id(tensor) not in known and id(node := private.call_behind(tensor)) not in calls:
            for earlier in node.input_tensors:
                visit(earlier)
            calls[id(node)] = node

    for tensor in keras.tree.flatten(outputs):
        if tensor is not None:
            visit(tensor)
    return list(calls.values())


def cannot_run(name: str, error: Exception) -> InputError:
    cause = re.sub(r"\x1b\[[01]m", "", str(error).partition("Arguments received")[0])  # Keras prints bold
    return InputError(
        f"Keras cannot run {name!r} on these inputs. ({type(error).__name__}: {' '.join(cause.split())[:300]})"
    )
