"""Runs the user's own graph in ONNX Runtime, and reads the values between its parts."""

import copy
import hashlib
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from deepcover_lab import limits
from deepcover_lab.errors import InputError
from deepcover_lab.models import outputs
from deepcover_lab.models.model import IN_16_BITS
from deepcover_lab.models.onnx import files, interface, stages, weights
from deepcover_lab.models.onnx.activations import find_layers
from deepcover_lab.models.onnx.batching import for_any_batch
from deepcover_lab.models.onnx.convert import convert
from deepcover_lab.models.onnx.graph import Graph, before, evaluate, reads
from deepcover_lab.models.onnx.libraries import onnx
from deepcover_lab.models.onnx.tracing import HALF_PRECISION, constants_of, steps_of, trace
from deepcover_lab.network.arrays import Array, Shape, slices
from deepcover_lab.network.graph import Edits, Linearised, Network

BATCH_VALUES = 2**21
MAX_BATCH = 256
TOLERANCE = 1e-3  # of the largest output, between two ways to run the model
_CANNOT_CONVERT = "holds a graph that cannot be read. Check it with onnx.checker, or export it again"


class OnnxModel:
    """A `Model`, from the path of a file or from an `onnx.ModelProto`."""

    loss = format_1_fingerprint = ""

    def __init__(self, source: Any, output: str | int | None) -> None:
        self.source, from_file = source, isinstance(source, str | os.PathLike)
        self.name = Path(source).stem if from_file else source.graph.name
        self._file = Path(source if from_file else "The model")
        if from_file:
            model = files.load_file(source)
        else:
            with limits.reading(self._file, _CANNOT_CONVERT):
                model = files.complete(source, self._file, is_saved=False)
        self._open(model, output)

    def _open(self, model: onnx.ModelProto, output: str | int | None) -> None:
        self._output_names = [value.name for value in model.graph.output]
        self.output = outputs.chosen_output(self._output_names, output)
        self._opset, self._end = files.opset_of(model), self._output_names[self.output or 0]
        with limits.reading(self._file, _CANNOT_CONVERT):
            self._inputs = interface.inputs_of(model.graph, self.output or 0)
            self._steps = before(steps_of(model.graph), [self._end])
            self._constants = constants_of(model.graph)
        self.declared_shapes: dict[str, Any] = {name: given.shape for name, given in self._inputs.items()}
        is_half = any(tensor.data_type in HALF_PRECISION for tensor in model.graph.initializer)
        self.notes: tuple[str, ...] = (IN_16_BITS.format("half precision"),) * is_half

    def build(self, *shapes: Shape) -> None:
        self.input_shapes = dict(zip(self._inputs, shapes))
        size = sum(map(math.prod, shapes))
        is_wide = any(given.dtype == np.float64 for given in self._inputs.values())
        self.dtype: type[np.floating] = np.float64 if is_wide else np.float32
        with limits.reading(self._file, _CANNOT_CONVERT):
            self._graph, self._takes_batches = self._trace()
            layers = find_layers(self._graph)
            self.network = self._differentiable = convert(self._graph, layers, self.dtype)
        self._layers = {neurons.name: neurons for neurons in layers}
        self._stages = stages.cut(self._graph, layers)
        self.batch, self.lanes = int(np.clip(BATCH_VALUES // self.network.neurons, 1, MAX_BATCH)), 1
        self.weight_roles = weights.roles(self._graph, layers)
        self.weights = {name: self._graph.constants[name] for name in self.weight_roles}
        self.id_positions = interface.id_positions(self.network, size)
        is_id = np.isin(np.arange(size), self.id_positions)[None]
        self.input_expectations = {
            name: interface.expectations(self._graph, name, bool(part.all()))
            for name, part in self._split(is_id).items()
        }
        activations = {step for neurons in layers for step in neurons.steps}
        self.opaque = interface.attention(self._graph, activations)

    def _trace(self) -> tuple[Graph, bool]:
        """The graph for one input, and whether it is proven to take several at once."""
        samples = {name: self._inputs[name].sample(shape) for name, shape in self.input_shapes.items()}
        graph = trace(self._opset, self._steps, self._constants, samples, self._end, self._file)
        for name, constant in graph.constants.items():
            if constant.dtype.kind == "f" and np.isnan(constant).any():
                raise InputError(f"The weights {name!r} hold NaN. Retrain or repair the model.")
        free = for_any_batch(graph, self._fixed_batch)
        if self._fixed_batch == 1:
            return free or graph, free is not None
        if free is None:
            raise InputError(
                f"{self._file.name} takes exactly {self._fixed_batch} inputs at once, and may not keep them apart. "
                "Export it with a batch of one, or of any size."
            )
        samples = {name: sample[:1] for name, sample in samples.items()}
        return trace(self._opset, free.steps, free.constants, samples, self._end, self._file), True

    @property
    def _fixed_batch(self) -> int:
        return max(math.prod(given.batch) for given in self._inputs.values())

    def for_output(self, given: Any) -> Any:
        return outputs.for_output(self._output_names, self.output, given)

    def run(
        self, x: Array, layers: Iterable[str], edits: Edits | None = None, *, activated: bool = False
    ) -> dict[str, Array]:
        tensors = {name: self._layers[name].v if activated else self._layers[name].u for name in layers}
        return self._run(self._stages, self._split(x), tensors, edits or {})

    def forward(self, x: Array, layers: Iterable[str], edits: Edits | None = None) -> Linearised:
        """ONNX Runtime has no gradients, so searches take those of the NumPy network."""
        return self._differentiable.forward(x, layers, edits)

    @cached_property
    def _differentiable(self) -> Network:
        return convert(self._graph, find_layers(self._graph), self.dtype)

    def with_weights(self, changed: Mapping[str, Array]) -> Self:
        twin, constants = copy.copy(self), self._graph.constants
        changed = {name: values.astype(constants[name].dtype) for name, values in changed.items()}
        twin.weights = self.weights | changed
        twin._graph = replace(self._graph, constants=constants | changed)
        twin._stages = [
            replace(stage, graph=twin._graph) if stage.reads_any(changed) else stage for stage in self._stages
        ]
        for stale in ("_differentiable", "fingerprint"):
            vars(twin).pop(stale, None)
        return twin

    def top_output(self, u: Array) -> Array:
        last = self._layers[self._end]
        stage = self._stages[-1:] if last.steps else []
        return self._run(stage, {last.u: u}, {"v": last.v}, {})["v"].argmax(axis=1)

    def _run(
        self, parts: list[stages.Stage], given: Mapping[str, Array], tensors: Mapping[str, str], edits: Edits
    ) -> dict[str, Array]:
        """From some flat tensors to others, which `tensors` lists by the names to return them under."""
        graph, count = self._graph, len(next(iter(given.values())))
        plan, size = stages.needed(parts, tensors.values()), self.batch if self._takes_batches else 1
        results = {
            name: np.empty((count, graph.size(tensor)), self.dtype) for name, tensor in tensors.items()
        }
        for rows in slices(count, size):
            values = {name: _like(x[rows], graph.samples[name]) for name, x in given.items()}
            values = stages.run(plan, values, {name: edit[rows] for name, edit in edits.items()})
            for name, result in results.items():
                result[rows] = values[tensors[name]].reshape(-1, result.shape[1])
        return results

    def _split(self, x: Array) -> dict[str, Array]:
        ends = np.cumsum([math.prod(shape) for shape in self.input_shapes.values()])
        return dict(zip(self.input_shapes, np.split(x.reshape(len(x), ends[-1]), ends[:-1], axis=1)))

    def check_faithful(self, x: Array) -> None:
        for name, values in self._split(x).items():
            dtype = self._inputs[name].dtype
            if dtype.kind != "f" and (values.astype(dtype) != values).any():
                raise InputError(
                    f"The model's input {name!r} takes {dtype} values, and these are not. Check the scale."
                )
        mine = self.run(x, [self._end], activated=True)[self._end]
        theirs = self._whole(x)
        allowed = self._tolerance * np.abs(theirs).max() + 1e-6
        if mine.shape != theirs.shape or np.abs(mine - theirs).max() > allowed:
            raise InputError(
                f"{self._file.name} gives other outputs when it is run whole than when it is run layer by layer. "
                "For inference, it must not draw random numbers, keep a state, or mix the inputs of a batch."
            )

    @property
    def _tolerance(self) -> float:
        return TOLERANCE

    def _whole(self, x: Array) -> Array:
        """The graph as it was saved, with no part cut or folded, on one input at a time."""
        read = {name for step in self._steps for name in reads(step.proto)}
        constants, results = {name: c for name, c in self._constants.items() if name in read}, []
        for row in x:
            inputs = {
                name: _like(values.repeat(self._fixed_batch, axis=0), self._graph.samples[name])
                for name, values in self._split(row[None]).items()
            }
            [result] = evaluate(self._opset, self._steps, constants | inputs, [self._end])
            results.append(result.reshape(self._fixed_batch, -1)[0])
        return np.array(results)

    def check_unchanged(self) -> None:
        """The graph is a copy."""

    @cached_property
    def fingerprint(self) -> str:
        graph, digest = self._graph, hashlib.sha256()
        numbers = {name: number for number, name in enumerate([*graph.inputs, *graph.makers])}
        for step in graph.steps:
            settings = sorted(step.attributes.items())
            digest.update(repr((step.kind, settings, [numbers.get(name) for name in step.inputs])).encode())
            for constant in (graph.constants[name] for name in step.inputs if name in graph.constants):
                digest.update(repr(constant.shape).encode() + constant.tobytes())
        return digest.hexdigest()


def _like(rows: Array, sample: Array) -> Array:
    """Flat rows as the graph takes them: one after another along the sample's first axis."""
    return rows.astype(sample.dtype, copy=False).reshape((-1, *sample.shape[1:]) if sample.shape else ())
