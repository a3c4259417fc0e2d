"""What an ONNX model says of itself from outside: its inputs, and what its first steps expect of them."""

from typing import NamedTuple

import numpy as np

from deepcover_lab.errors import InputError
from deepcover_lab.models.model import Expectations
from deepcover_lab.models.onnx import operators
from deepcover_lab.models.onnx.graph import Graph, Step
from deepcover_lab.models.onnx.libraries import onnx
from deepcover_lab.models.onnx.tracing import HALF_PRECISION
from deepcover_lab.network.arrays import Array, Shape, uneven
from deepcover_lab.network.graph import Network, Pass
from deepcover_lab.network.ops import Lookup

_SCALERS = {"Mul", "Div", "BatchNormalization"}
_TELLING = _SCALERS | operators.WITH_KERNELS | operators.ACTIVATIONS


class Input(NamedTuple):
    dtype: np.dtype
    batch: tuple[int, ...]  # the batch axis, if it has one. One of any length counts as 1
    shape: tuple[int | None, ...]  # the other axes; (1,) if there are none
    rank: int

    def sample(self, shape: Shape) -> Array:
        return np.zeros((*self.batch, *shape)[: self.rank], self.dtype)


def inputs_of(graph: onnx.GraphProto, output: int) -> dict[str, Input]:
    """Old files list their weights among the inputs."""
    weights, inputs = {tensor.name for tensor in graph.initializer}, {}
    for value in (value for value in graph.input if value.name not in weights):
        kind, sides = value.type.tensor_type.elem_type, _sides(value)
        dtype = onnx.helper.tensor_dtype_to_np_dtype(
            onnx.TensorProto.FLOAT if kind in HALF_PRECISION else kind or onnx.TensorProto.STRING
        )
        if dtype.kind not in "fiub" or not value.type.tensor_type.HasField("shape"):
            raise InputError(
                f"The model's input {value.name!r} must be a tensor of numbers with a stated number of axes. "
                "Export it again with an example input."
            )
        first = sides[:1]
        has_batch = first == (None,) or (len(sides) > 1 and first in [(1,), _sides(graph.output[output])[:1]])
        inputs[value.name] = Input(
            dtype, (sides[0] or 1,) if has_batch else (), sides[has_batch:] or (1,), len(sides)
        )
    return inputs


def _sides(value: onnx.ValueInfoProto) -> tuple[int | None, ...]:
    return tuple(side.dim_value if side.dim_value > 0 else None for side in value.type.tensor_type.shape.dim)


def id_positions(network: Network, size: int) -> Array:
    """Those of the `size` input values that choose the rows of a table."""
    ids = [node.inputs[0] for node in network.nodes.values() if isinstance(node.op, Lookup)]
    if not ids:
        return np.zeros(0, int)
    tensors = network.forward(np.zeros((1, size), np.float32), [network.output]).tensors
    wiring = Pass(network, tensors, dict.fromkeys(network.nodes))
    seeds = {tensor: uneven(np.ones_like(tensors[tensor])) for tensor in ids}
    return np.flatnonzero(wiring.pull_tensors(seeds))


def expectations(graph: Graph, name: str, reads_ids: bool) -> Expectations:
    reached, later = {name}, []
    for step in graph.steps:
        if reached.intersection(step.inputs):
            reached.update(step.outputs)
            later.append(step)
    passive = {"Cast", *operators.RESHAPES, *operators.COPIES}
    first = next((step for step in later if step.kind not in passive), graph.steps[0])
    telling = next((step.kind for step in later if step.kind in _TELLING), "")
    is_table = reads_ids and first.kind == "Gather" and first.inputs[0] in graph.constants
    is_scaler = telling in _SCALERS or graph.samples[name].dtype == np.uint8
    vocabulary = graph.shape(first.inputs[0])[0] if is_table else None
    return Expectations(first.name, is_scaler, reads_ids, vocabulary)


def attention(graph: Graph, activations: set[Step]) -> dict[str, float]:
    """Each attention, by the name of its softmax, with the share of the weights in the products around it."""

    def weights(step: Step) -> int:
        constants = (graph.constants[name] for name in step.inputs if name in graph.constants)
        return sum(constant.size for constant in constants if constant.dtype.kind == "f")

    def nearest(step: Step, upstream: bool) -> set[Step]:
        """The first weighted steps on each way from this one."""
        found, seen, waiting = set[Step](), {step}, [step]
        while waiting:
            step = waiting.pop()
            ups = [graph.makers[name] for name in step.inputs if name in graph.makers]
            downs = [reader for name in step.outputs for reader in graph.readers[name]]
            for other in set(ups if upstream else downs) - seen - activations:
                seen.add(other)
                if other.kind in operators.WITH_KERNELS and weights(other):
                    found.add(other)
                else:
                    waiting.append(other)
        return found

    shares, total = {}, sum(map(weights, graph.steps)) or 1
    for step in graph.steps:
        if step.kind == "Softmax" and step not in activations:
            mixers = [other for other in _through_copies(step, graph) if len(graph.variables(other)) > 1]
            for mixer in (other for other in mixers if other.kind in operators.PRODUCTS):
                shares[step.name] = sum(map(weights, nearest(mixer, True) | nearest(mixer, False))) / total
    return shares


def _through_copies(step: Step, graph: Graph) -> list[Step]:
    """The steps that read its output, once that has been moved or masked."""
    passing = {*operators.RESHAPES, *operators.COPIES, *operators.MOVES, "Where", "Cast"}
    readers = graph.readers[step.name]
    return [end for r in readers for end in (_through_copies(r, graph) if r.kind in passing else [r])]
