"""A Keras model, as the rest of the package sees any model."""

import copy
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from deepcover_lab.errors import InputError
from deepcover_lab.models.keras import expectations, faithful, fingerprint
from deepcover_lab.models.keras.compiling import lacks_float64
from deepcover_lab.models.keras.convert import convert
from deepcover_lab.models.keras.files import load_file
from deepcover_lab.models.keras.interface import Interface
from deepcover_lab.models.keras.program import to_numpy
from deepcover_lab.models.keras.running import KerasPass
from deepcover_lab.models.keras.steps import Blueprint
from deepcover_lab.models.keras.twins import Float32Copies
from deepcover_lab.models.model import IN_16_BITS, WEIGHTS_CHANGED
from deepcover_lab.models.outputs import chosen_output, for_output
from deepcover_lab.network.arrays import Array, Shape
from deepcover_lab.network.graph import Edits

EXACT_IN_FLOAT32 = 2**24
TIE = 1e-5  # logits nearer than this may give the same probability
NO_FLOAT64 = "The model is float64, but JAX computes it in float32 unless JAX_ENABLE_X64=1 is set."


class KerasModel:
    """A `Model`."""

    def __init__(self, source: Any, output: str | int | None) -> None:
        from_file = isinstance(source, str | os.PathLike)
        self.source = load_file(source) if from_file else source
        self._interface = Interface(self.source)
        self.declared_shapes = self._interface.shapes
        self.name = Path(source).stem if from_file else source.name
        self.output = chosen_output(self._interface.output_names, output)
        self.loss = self._interface.loss_name(self.output)

    def build(self, *shapes: Shape) -> None:
        self.input_shapes = dict(zip(self.declared_shapes, shapes))
        self._values = {id(variable): np.array(to_numpy(variable)) for variable in self.source.weights}
        self._check_weights()
        self._take_apart(Blueprint(self._interface, shapes, self._interface.dtypes, self.output or 0))
        expected = list(self.input_expectations.values())
        if not self._interface.declares_types and any(one.reads_ids for one in expected):
            dtypes = tuple("int32" if one.reads_ids else "float32" for one in expected)
            self._take_apart(replace(self._executor.blueprint, dtypes=dtypes))
        program, blueprint = self._executor.program, self._executor.blueprint
        needs_float64 = "float64" in blueprint.dtypes or any(
            (one.reads_ids or "int" in dtype and not program.is_read_as_floats(tensor))
            and (one.vocabulary or math.inf) > EXACT_IN_FLOAT32
            for tensor, (one, dtype) in enumerate(zip(expected, blueprint.dtypes))
        )
        self.dtype: type[np.floating] = np.float64 if needs_float64 else np.float32
        self.batch, self.lanes = self._executor.batch, self._executor.lanes
        self.opaque = expectations.opaque_layers(program, self.source.weights)
        half = blueprint.copies.replaced
        self.notes = (IN_16_BITS.format(half),) * bool(half) + (NO_FLOAT64,) * self._loses_precision
        self._roles = expectations.weight_roles(program)
        self.weights = {path: self._weight(variable) for path, (variable, _) in self._roles.items()}
        self.weight_roles = {path: role for path, (_, role) in self._roles.items()}
        self._steps = fingerprint.of_steps(program, self.source)
        self._settings = fingerprint.of_settings(self.source)

    def _take_apart(self, blueprint: Blueprint) -> None:
        self._executor = faithful.executor(blueprint)
        program = self._executor.program
        self.network, tensor_of = convert(program, self._weight)
        is_id = expectations.id_mask(program, self.network, tensor_of)
        self.id_positions = np.flatnonzero(is_id)
        parts = np.split(is_id, np.cumsum([math.prod(shape) for shape in blueprint.shapes]))
        self.input_expectations = {
            name: expectations.expectations(program, tensor, bool(parts[tensor].all()))
            for tensor, name in enumerate(self.input_shapes)
        }

    @property
    def _loses_precision(self) -> bool:
        return lacks_float64() and self._executor.wants_float64

    def for_output(self, given: Any) -> Any:
        return for_output(self._interface.output_names, self.output, given)

    def run(
        self, x: Array, layers: Iterable[str], edits: Edits | None = None, *, activated: bool = False
    ) -> dict[str, Array]:
        return self._executor.run(x, layers, edits, activated=activated)

    def forward(self, x: Array, layers: Iterable[str], edits: Edits | None = None) -> KerasPass:
        return self._executor.forward(x, layers, edits)

    def top_output(self, u: Array) -> Array:
        top, last = u.argmax(axis=1), self.network.layers[self.network.output]
        if last.activation == "linear":
            return top
        keeps_order = last.activation in ("softmax", "log_softmax") and len(last.shape) == 1
        may_tie = (u >= u.max(axis=1, keepdims=True) - TIE).sum(axis=1) > 1 if keeps_order else top >= 0
        if may_tie.any():
            top[may_tie] = self._executor.activate(u[may_tie]).argmax(axis=1)
        return top

    def with_weights(self, changed: Mapping[str, Array]) -> KerasModel:
        twin = copy.copy(self)
        twin.weights = self.weights | dict(changed)
        twin._executor = self._executor.replacing([(self._roles[path][0], changed[path]) for path in changed])
        return twin

    def check_faithful(self, x: Array) -> None:
        faithful.check(self._executor, x if self.network.is_small else x[[0, -1]])
        if self._loses_precision:
            faithful.check_float32_suffices(self._executor, x)

    def check_unchanged(self) -> None:
        weights = self.source.weights
        if [*map(id, weights)] != [*self._values] or not all(
            np.array_equal(to_numpy(variable), self._values[id(variable)]) for variable in weights
        ):
            raise InputError(WEIGHTS_CHANGED)
        if (settings := fingerprint.of_settings(self.source)) != self._settings:
            program = replace(self._executor.blueprint, copies=Float32Copies()).program()
            if fingerprint.of_steps(program, self.source) != self._steps:
                raise InputError(
                    "The model's settings or code have changed since this Subject was made. Make a new Subject."
                )
            self._settings = settings

    @cached_property
    def fingerprint(self) -> str:
        description = self._steps, self._executor.blueprint.copies.replaced
        return fingerprint.digest(description, self._values.values())

    @cached_property
    def format_1_fingerprint(self) -> str:
        program = replace(self._executor.blueprint, closed=None).program()
        return fingerprint.of_format_1(program, self.source, self._values.values())

    def _weight(self, variable: Any) -> Array:
        known = self._values.get(id(variable))
        return to_numpy(variable) if known is None else known

    def _check_weights(self) -> None:
        for variable in self.source.weights:
            if not np.isfinite(self._weight(variable)).all():
                raise InputError(
                    f"The weights {variable.path!r} hold NaN or infinity. Retrain or repair the model."
                )
