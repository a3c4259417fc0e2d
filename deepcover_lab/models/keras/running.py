"""Runs the user's own Keras layers, compiled and in batches, and reads the values between them."""

import copy
import warnings
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from deepcover_lab.models.keras import private
from deepcover_lab.models.keras.backend import keras
from deepcover_lab.models.keras.batching import TINY, Batches
from deepcover_lab.models.keras.compiling import (
    Differentiated,
    Forward,
    Function,
    Replaced,
    are_one_computation,
    compile_function,
)
from deepcover_lab.models.keras.program import Program, Step, to_numpy
from deepcover_lab.models.keras.steps import Blueprint
from deepcover_lab.models.model import OFF
from deepcover_lab.network.arrays import Array, slices
from deepcover_lab.network.graph import MODEST, Edits


class Executor:
    """`program` is for a batch of one. One compiled function serves a tiny model, and three a modest one."""

    def __init__(self, blueprint: Blueprint) -> None:
        self.blueprint, self.program = blueprint, (program := blueprint.program())
        self.sizes = {name: program.size(step.inputs[0]) for name, step in program.layers.items()}
        neurons = sum(self.sizes.values())
        self._is_tiny, self._is_modest = neurons <= TINY, neurons <= MODEST
        self._float = np.float64 if "float64" in blueprint.dtypes else np.float32
        used = [*blueprint.interface.model.weights, *(v for step in program.steps for v in step.variables)]
        self.variables = list({id(variable): variable for variable in used}.values())
        # It takes two places in a batch to see that a layer is random.
        self._few, self.batch, self.lanes = Batches.of(neurons, self.variables, 2 if program.suspects else 1)
        batches = {self._few, self.batch} if program.opened else ()
        self._programs = {batch: blueprint.program(batch) for batch in batches}
        self.wants_float64 = "float64" in (*blueprint.dtypes, *(v.dtype for v in self.variables))
        self._replaced: Replaced = {}
        self._compiled: dict[Any, tuple[Forward, Differentiated]] = {}

    @property
    def is_alike_in_batches(self) -> bool:
        """Does the user's code take the same steps at each batch size, with the batch along the first axis?"""

        def outline(program: Program, batch: int) -> list[Any]:
            shapes = (program.specs[step.inputs[0]].shape or (0,) for step in program.layers.values())
            steps = [(step.name, step.kind, step.inputs) for step in program.steps]
            return [steps, [(first / batch, *rest) for first, *rest in shapes]]

        return all(
            outline(other, batch) == outline(self.program, 1) for batch, other in self._programs.items()
        )

    def replacing(self, values: list[tuple[Any, Array]]) -> Executor:
        places, twin = {id(v): place for place, v in enumerate(self.variables)}, copy.copy(self)
        tensors = {places[id(v)]: keras.ops.convert_to_tensor(value, v.dtype) for v, value in values}
        twin._replaced = self._replaced | tensors
        return twin

    def run(
        self,
        x: Array,
        layers: Iterable[str],
        edits: Edits | None = None,
        *,
        activated: bool = False,
        few_is_cheap: bool = True,
    ) -> dict[str, Array]:
        names, edits = tuple(layers), edits or {}
        is_few = few_is_cheap and len(x) <= 2 * self._few
        read, edited, every = names, tuple(edits), tuple(self.sizes)
        if self._is_tiny or (self._is_modest and (is_few or edits)):
            read, edited, is_few = every, every, True
        elif self._is_modest and len(names) > 1:
            read = every
        forward, _ = self._function((read, edited, activated), partial(self._steps, read, edited, activated))
        results = {name: np.empty((len(x), self.sizes[name]), self._float) for name in names}
        size = self._few if is_few else self.batch
        size = 1 if self.program.needs_values else size  # a branch must not depend on the rest of a batch
        for rows in slices(len(x), size):
            outputs = dict(zip(read, forward(*self._arguments(x, edits, edited, rows, size))))
            for name, result in results.items():
                result[rows] = to_numpy(outputs[name])[: len(result[rows])]
        return results

    def forward(self, x: Array, layers: Iterable[str], edits: Edits | None = None) -> KerasPass:
        names, edits = tuple(layers), edits or {}
        edited, size = tuple(edits), self._few if len(x) <= 2 * self._few else self.lanes
        _, differentiated = self._function((names, edited, False), partial(self._steps, names, edited, False))
        parts = [
            (rows, *differentiated(*self._arguments(x, edits, edited, rows, size)))
            for rows in slices(len(x), size)
        ]
        values = [_joined([to_numpy(part[1][i]) for part in parts], len(x)) for i in range(len(names))]
        return KerasPass(dict(zip(names, values)), size, [(rows, pull) for rows, _, pull in parts])

    def activate(self, u: Array) -> Array:
        """The model's outputs, from the u of its last layer."""

        def function(u: Any, _: Any) -> list[Any]:
            step = self.program.steps[-1]
            shape = self.program.specs[step.inputs[0]].shape
            v = step({step.inputs[0]: keras.ops.reshape(u, (-1, *shape[1:]))})
            return [keras.ops.reshape(v, u.shape)]

        forward, size = self._function("activate", function)[0], self._few
        batches = (_padded(u[rows].astype(self._float), size) for rows in slices(len(u), size))
        return _joined([to_numpy(forward(batch, (), self._replaced)[0]) for batch in batches], len(u))

    def whole(self, x: Array) -> Array:
        """The outputs of the user's model, called as a user does, on one input at a time."""
        # On a CPU, JAX cannot compile attention in float16.
        in_float16 = self.blueprint.copies.replaced == "float16"
        uncompiled = in_float16 and any(step.hides_neurons for step in self.program.steps)
        forward, _ = self._function("whole", partial(self._whole, is_exact=True), uncompiled)
        outputs = (forward(*self._arguments(row, {}, (), slice(1), 1))[0] for row in x[:, None])
        return np.concatenate([to_numpy(output) for output in outputs])

    def is_the_whole_model(self, x: Array) -> bool:
        """Are the steps, operation for operation, the model's own call? Then they agree on every input."""
        steps = partial(self._steps, (self.program.steps[-1].name,), (), True)
        return are_one_computation(steps, self._whole, *self._arguments(x, {}, (), slice(1), 1)[:2])

    def _function(
        self, key: Any, function: Function, uncompiled: bool = False
    ) -> tuple[Forward, Differentiated]:
        def quietly(x: Any, rest: Any) -> Any:
            with warnings.catch_warnings(action="ignore"):  # JAX warns at each float64
                return function(x, rest)

        if key not in self._compiled:
            chosen = quietly if self.wants_float64 else function
            self._compiled[key] = compile_function(
                chosen, self.variables, uncompiled or self.program.needs_values
            )
        return self._compiled[key]

    def _arguments(self, x: Array, edits: Edits, edited: tuple[str, ...], rows: slice, size: int) -> Any:
        given = [
            _padded(edits[name][rows].astype(self._float, copy=False), size)
            if name in edits
            else np.full((size, self.sizes[name]), np.nan, self._float)
            for name in edited
        ]
        x = _padded(x[rows], size)
        return x.astype(self._float, copy=False), (given, self._whole_numbers(x)), self._replaced

    def _columns(self) -> Iterator[tuple[int, slice, str]]:
        start = 0
        for tensor, dtype in enumerate(self.blueprint.dtypes):
            yield tensor, slice(start, start := start + self.program.size(tensor)), dtype

    def _whole_numbers(self, x: Array) -> dict[int, Array]:
        """These inputs are cast here, as float32 does not hold every id."""
        return {t: x[:, part].astype(dtype) for t, part, dtype in self._columns() if self.program.is_whole(t)}

    def _inputs(self, x: Any, whole_numbers: dict[int, Any], is_exact: bool = False) -> dict[int, Any]:
        tensors = {}
        for tensor, columns, dtype in self._columns():
            values = x[:, columns] if self.program.inputs > 1 else x
            if tensor not in whole_numbers:
                values = keras.ops.cast(values, dtype)
            elif is_exact or not self.program.is_read_as_floats(tensor):
                values = whole_numbers[tensor]
            else:  # the model's own values, with a gradient
                values += keras.ops.stop_gradient(keras.ops.cast(whole_numbers[tensor], x.dtype) - values)
            tensors[tensor] = keras.ops.reshape(values, (-1, *self.blueprint.shapes[tensor]))
        return tensors

    def _whole(self, x: Any, rest: Any, is_exact: bool = False) -> list[Any]:
        interface = self.blueprint.interface
        outputs = interface.model(
            interface.nested(self._inputs(x, rest[1], is_exact).values()), training=False
        )
        return [_as_rows(keras.tree.flatten(outputs)[self.blueprint.output], x)]

    def _steps(
        self, read: tuple[str, ...], edited: tuple[str, ...], activated: bool, x: Any, rest: Any
    ) -> list[Any]:
        program, edits = self._programs.get(x.shape[0], self.program), dict(zip(edited, rest[0]))
        layers = program.layers
        wanted = [layers[name].outputs[0] if activated else layers[name].inputs[0] for name in read]
        tensors = self._inputs(x, rest[1])
        for step in program.before(wanted):
            outputs = _activated(step, tensors, edits.get(step.name)) if step.activation else step(tensors)
            if step.activation and step.keeps_mask:
                _pass_mask(tensors[step.inputs[0]], outputs)
            tensors.update(zip(step.outputs, keras.tree.flatten(outputs)))
        return [_as_rows(tensors[tensor], x) for tensor in wanted]


@dataclass(frozen=True)
class KerasPass:
    values: dict[str, Array]
    size: int
    batches: list[tuple[slice, Callable[[Any], Any]]]

    def u(self, layer: str) -> Array:
        return self.values[layer]

    def pull(self, weights: Mapping[str, Array]) -> Array:
        """The gradient, at the input, of a weighted sum of the layers' u."""
        ordered = [weights[name].astype(u.dtype, copy=False) for name, u in self.values.items()]
        parts = [
            to_numpy(pull([_padded(w[rows], self.size) for w in ordered])) for rows, pull in self.batches
        ]
        return _joined(parts, len(ordered[0]))


def _activated(step: Step, tensors: dict[int, Any], edit: Any) -> Any:
    if edit is None:
        return step(tensors)
    ops, u = keras.ops, tensors[step.inputs[0]]
    edit = ops.reshape(edit, u.shape)
    given = ops.where(ops.isfinite(edit), edit, u)
    _pass_mask(u, given)
    return ops.where(ops.equal(edit, OFF), 0, step(ChainMap({step.inputs[0]: given}, tensors)))


def _pass_mask(u: Any, v: Any) -> None:
    """Keras drops a mask where a layer's activation is applied apart from it."""
    if private.mask_of(v) is None and (mask := private.mask_of(u)) is not None:
        private.set_mask(v, mask)


def _as_rows(tensor: Any, x: Any) -> Any:
    return keras.ops.reshape(keras.ops.cast(tensor, x.dtype), (x.shape[0], -1))


def _padded(rows: Array, size: int) -> Array:
    if len(rows) == size:
        return rows
    return np.concatenate([rows, np.zeros((size - len(rows), rows.shape[1]), rows.dtype)])


def _joined(parts: list[Array], count: int) -> Array:
    return (parts[0] if len(parts) == 1 else np.concatenate(parts))[:count]
