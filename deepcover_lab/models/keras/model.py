"""Runs the user's own Keras layers, compiled and in batches, and reads the values between them."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from deepcover_lab.errors import InputError
from deepcover_lab.models.keras import interface, private
from deepcover_lab.models.keras.backend import keras
from deepcover_lab.models.keras.compiling import Differentiated, Function, compile_function
from deepcover_lab.models.keras.convert import convert
from deepcover_lab.models.keras.files import load_file
from deepcover_lab.models.keras.steps import take_apart
from deepcover_lab.models.model import OFF
from deepcover_lab.network.arrays import Array, Shape
from deepcover_lab.network.graph import Edits

TINY = 4096  # neurons; up to here one compiled function serves every request
BATCH_VALUES = 2**21
MAX_BATCH = 256


class KerasModel:
    """A `Model`."""

    def __init__(self, source: Any, output: str | int | None) -> None:
        from_file = isinstance(source, str | os.PathLike)
        self.source = load_file(source) if from_file else source
        self.declared_shape = interface.declared_shape(self.source)
        self.name = Path(source).stem if from_file else source.name
        self.output = interface.chosen_output(self.source, output)
        self.loss = interface.loss_name(self.source, self.output)

    def build(self, input_shape: Shape) -> None:
        model, self.input_shape = self.source, input_shape
        self.program = take_apart(model, input_shape, self.output)
        self.expectations = self.program.expectations()
        self._variables = list(model.weights)
        self._weights = {id(variable): np.array(_numpy(variable)) for variable in self._variables}
        self._check_weights()
        self.network = convert(self.program, self._weight)
        self.dtype: type[np.floating] = np.float64 if model.inputs[0].dtype == "float64" else np.float32
        self.batch = int(np.clip(BATCH_VALUES // self.network.neurons, 1, MAX_BATCH))
        self._layer_steps = {step.name: step for step in self.program.steps if step.activation}
        self._compiled: dict[Any, tuple[Function, Differentiated]] = {}

    def for_output(self, given: Any) -> Any:
        return interface.for_output(self.source, self.output, given)

    def check_faithful(self, x: Array) -> None:
        if not (suspects := [step.name for step in self.program.steps if step.may_mislead]):
            return
        *rows, again = self.run(x[[0, -1, 0]], [self.network.output], activated=True)[self.network.output]
        for row, mine in zip(x[[0, -1]], rows):
            outputs = self.source(row.reshape(1, *self.input_shape), training=False)
            theirs = keras.ops.convert_to_numpy(keras.tree.flatten(outputs)[self.output or 0]).ravel()
            size = np.abs(theirs).max()
            # A GPU may run the model's own call in TF32.
            if np.abs(mine - theirs).max() > 5e-3 * size or np.abs(rows[0] - again).max() > 1e-5 * size:
                raise InputError(
                    f"The model's output does not depend on one input alone: look at {suspects}. A layer that draws "
                    "random numbers, or mixes the inputs of a batch, must not do so when training=False."
                )

    def check_unchanged(self) -> None:
        if not all(np.array_equal(_numpy(variable), self._weight(variable)) for variable in self._variables):
            raise InputError(
                "The model's weights have changed since this Subject was made. Make a new Subject."
            )

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(
            repr([(n, x.shape, x.activation) for n, x in self.network.layers.items()]).encode()
        )
        for step in self.program.steps:
            config = step.op.get_config() if isinstance(step.op, keras.Layer) else {}
            settings = sorted(
                (k, v) for k, v in config.items() if type(v) in (int, float, tuple) and k != "seed"
            )
            digest.update(repr((step.kind, step.inputs, settings, config.get("padding"))).encode())
        for values in self._weights.values():
            digest.update(np.ascontiguousarray(values).data)
        return digest.hexdigest()

    def run(
        self, x: Array, layers: Iterable[str], edits: Edits | None = None, *, activated: bool = False
    ) -> dict[str, Array]:
        names, edits = tuple(layers), edits or {}
        read, edited = names, tuple(edits)
        if self.network.neurons <= TINY:
            read = edited = tuple(self.network.layers)
        forward, _ = self._function(read, edited, activated)
        results = {name: np.empty((len(x), self.network.layers[name].size), self.dtype) for name in names}
        for rows, size in self._batches(len(x)):
            outputs = dict(zip(read, forward(_padded(x[rows], size), self._edits(edits, edited, rows, size))))
            for name, result in results.items():
                result[rows] = _numpy(outputs[name])[: len(result[rows])]
        return results

    def forward(self, x: Array, layers: Iterable[str], edits: Edits | None = None) -> "KerasPass":
        names, edits = tuple(layers), edits or {}
        _, differentiated = self._function(names, tuple(edits), False)
        parts = []
        for rows, size in self._batches(len(x), few_is_cheap=False):
            outputs, pull = differentiated(
                _padded(x[rows], size), self._edits(edits, tuple(edits), rows, size)
            )
            parts.append((rows, size, pull, outputs))
        values = [_joined([_numpy(part[3][i]) for part in parts], len(x)) for i in range(len(names))]
        return KerasPass(dict(zip(names, values)), [part[:3] for part in parts])

    def _batches(self, count: int, few_is_cheap: bool = True) -> Iterator[tuple[slice, int]]:
        """Each batch size is compiled anew, so there are only two."""
        small = min(self.batch, 4) if self.network.neurons > TINY else self.batch
        size = small if count <= 2 * small or not few_is_cheap else self.batch
        return ((slice(start, start + size), size) for start in range(0, count, size))

    def _edits(self, edits: Edits, names: tuple[str, ...], rows: slice, size: int) -> list[Array]:
        return [
            _padded(edits[name][rows].astype(self.dtype, copy=False), size)
            if name in edits
            else np.full((size, self.network.layers[name].size), np.nan, self.dtype)
            for name in names
        ]

    def _function(
        self, read: tuple[str, ...], edited: tuple[str, ...], activated: bool
    ) -> tuple[Function, Differentiated]:
        def function(x: Any, edits: list[Any]) -> list[Any]:
            return self._trace(x, read, dict(zip(edited, edits)), activated)

        key = (read, edited, activated)
        if key not in self._compiled:
            self._compiled[key] = compile_function(function, self._variables)
        return self._compiled[key]

    def _trace(self, x: Any, read: tuple[str, ...], edits: dict[str, Any], activated: bool) -> list[Any]:
        ops, layers = keras.ops, [self._layer_steps[name] for name in read]
        wanted = [step.outputs[0] if activated else step.inputs[0] for step in layers]
        tensors = {0: ops.reshape(x, (-1, *self.program.shape(0)))}
        for step in self.program.before(set(wanted)):
            args, kwargs = step.arguments(tensors)
            if step.activation and step.name in edits:
                edit = ops.reshape(edits[step.name], (-1, *self.program.shape(step.outputs[0])))
                v = step.op(ops.where(ops.isfinite(edit), edit, args[0]), *args[1:], **kwargs)
                outputs = ops.where(ops.equal(edit, OFF), 0, v)
            else:
                if private.takes_training(step.op):
                    kwargs["training"] = False
                outputs = step.op(*args, **kwargs)
            tensors.update(zip(step.outputs, keras.tree.flatten(outputs)))
        return [ops.reshape(tensors[tensor], (x.shape[0], -1)) for tensor in wanted]

    def _weight(self, variable: Any) -> Array:
        known = self._weights.get(id(variable))
        return _numpy(variable) if known is None else known

    def _check_weights(self) -> None:
        for variable in self._variables:
            if not np.isfinite(self._weight(variable)).all():
                raise InputError(
                    f"The weights {variable.path!r} hold NaN or infinity. Retrain or repair the model."
                )
        for step in self.program.steps:
            if getattr(step.op, "compute_dtype", None) in ("float16", "bfloat16"):
                raise InputError(
                    f"{step.name!r} computes in {step.op.compute_dtype}, too coarsely to prove a sign. "
                    "Build the model in float32 and load the same weights."
                )


@dataclass(frozen=True)
class KerasPass:
    values: dict[str, Array]
    batches: list[tuple[slice, int, Callable[[Any], Any]]]

    def u(self, layer: str) -> Array:
        return self.values[layer]

    def pull(self, weights: Mapping[str, Array]) -> Array:
        """The gradient, at the input, of a weighted sum of the layers' u."""
        ordered = [weights[name].astype(u.dtype, copy=False) for name, u in self.values.items()]
        parts = [_numpy(pull([_padded(w[rows], size) for w in ordered])) for rows, size, pull in self.batches]
        return _joined(parts, len(ordered[0]))


def _numpy(tensor: Any) -> Array:
    if keras.backend.backend() == "jax":  # Keras's own conversion would copy
        return np.asarray(getattr(tensor, "value", tensor))
    return keras.ops.convert_to_numpy(tensor)


def _padded(rows: Array, size: int) -> Array:
    return (
        rows
        if len(rows) == size
        else np.concatenate([rows, np.zeros((size - len(rows), rows.shape[1]), rows.dtype)])
    )


def _joined(parts: list[Array], count: int) -> Array:
    return (parts[0] if len(parts) == 1 else np.concatenate(parts))[:count]
