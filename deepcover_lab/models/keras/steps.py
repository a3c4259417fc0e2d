"""Takes a Keras model apart, up to the tested output, and names its layers."""

import itertools
import math
import warnings
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field, replace
from typing import Any

from deepcover_lab import limits
from deepcover_lab.errors import InputError
from deepcover_lab.models.keras.activations import NOT_ELEMENTWISE
from deepcover_lab.models.keras.backend import keras
from deepcover_lab.models.keras.interface import Interface
from deepcover_lab.models.keras.program import Program, Ref, Step, numbers_in
from deepcover_lab.models.keras.tracing import Tracer
from deepcover_lab.models.keras.twins import Float32Copies, check_in_float32
from deepcover_lab.network.arrays import Shape


@dataclass(frozen=True)
class Blueprint:
    """All that decides how a model is taken apart."""

    interface: Interface
    shapes: tuple[Shape, ...]
    dtypes: tuple[str, ...]
    output: int
    closed: Container[Any] | None = ()  # code that is not looked into; None for all
    copies: Float32Copies = field(default_factory=Float32Copies)

    def program(self, batch: int = 1) -> Program:
        """The last step is always a layer."""
        specs = [keras.KerasTensor((batch, *shape), dtype) for shape, dtype in zip(self.shapes, self.dtypes)]
        program = Program(len(specs), dict(enumerate(specs)))
        tracer, inputs = Tracer(program, self.copies, self.closed), map(Ref, range(len(specs)))
        with warnings.catch_warnings(action="ignore"):  # the user has had Keras's own when building the model
            outputs = tracer.call(self.interface.model, (self.interface.nested(inputs),), {}, "")
        last = numbers_in(outputs)[self.output]
        program.steps = program.before([last])
        _end_with_a_layer(program, tracer, last)
        limits.check_model_values(sum(_values(step, program) for step in program.steps) // batch)
        program.steps = _named_apart(program.steps)
        for step in program.steps:
            check_in_float32(step.name, step.op)
        return program


def _values(step: Step, program: Program) -> int:
    """How many numbers stand for the step: its outputs, or the places that its windows read."""
    window = getattr(step.op, "kernel_size", None) or getattr(step.op, "pool_size", None) or ()
    taps = math.prod(keras.tree.flatten(window))
    shares_windows = step.kind.startswith("Conv") and getattr(step.op, "groups", None) == 1
    return program.size(step.outputs[0]) * (math.ceil(taps / step.op.filters) if shares_windows else taps)


def _end_with_a_layer(program: Program, tracer: Tracer, last: int) -> None:
    steps = program.steps
    if not steps:
        raise InputError("The model has no layers.")
    trimmed = list(itertools.dropwhile(lambda step: step.keeps_values, steps[::-1]))[::-1]
    if trimmed and trimmed[-1].activation:
        program.steps = program.before(trimmed[-1].outputs)
    else:
        name = steps[-1].name or "output"
        tracer.add(Step(name, keras.activations.linear, (Ref(last),), {}, activation="linear"))
    program.steps[:-1] = [
        replace(step, activation=None) if step.activation in NOT_ELEMENTWISE else step
        for step in program.steps[:-1]
    ]


def _named_apart(steps: list[Step]) -> list[Step]:
    """A layer keeps its own name if it can. Else it gains its model's name, and the number of its call."""
    paths = {step.name for step in steps if step.activation or step.hides_neurons}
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
