"""Runs a graph once, node by node, to learn each tensor's shape and to fold all that is constant."""

import graphlib
import heapq
import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from deepcover_lab import limits
from deepcover_lab.errors import InputError
from deepcover_lab.models.onnx import operators
from deepcover_lab.models.onnx.files import SMALLER
from deepcover_lab.models.onnx.graph import Graph, Step, before, evaluate, reads, type_of
from deepcover_lab.models.onnx.libraries import onnx
from deepcover_lab.network.arrays import Array

HALF_PRECISION = (onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16)
SHAPE_SIZE = 64  # a constant up to this size may be a shape
_NEVER_FOLDED = ("Random", "Bernoulli", "Multinomial", "Loop", "Scan", "Sequence", "Optional")


def steps_of(graph: onnx.GraphProto) -> list[Step]:
    """In the file's order, as far as each can run in it. Half precision is widened."""
    steps = [Step(_widened(node)) for node in graph.node]
    makers = {name: number for number, step in enumerate(steps) for name in step.outputs}
    feeders = ({makers[name] for name in reads(step.proto) if name in makers} for step in steps)
    order = graphlib.TopologicalSorter(dict(enumerate(feeders)))
    order.prepare()
    ready: list[int] = []
    found = []
    while order.is_active():
        for number in order.get_ready():
            heapq.heappush(ready, number)
        order.done(number := heapq.heappop(ready))
        found.append(steps[number])
    return found


def constants_of(graph: onnx.GraphProto) -> dict[str, Array]:
    return {tensor.name: _array(tensor) for tensor in graph.initializer}


def trace(
    opset: int,
    steps: Sequence[Step],
    constants: Mapping[str, Array],
    inputs: Mapping[str, Array],
    output: str,
    file: Path,
) -> Graph:
    """Each step's size is checked before it runs."""
    known, samples = dict(constants), {name: _blank(x) for name, x in inputs.items()}
    waiting, kept = deque(before(steps, [output])), []
    folded_bytes = computed = 0
    while waiting:
        step = waiting.popleft()
        if step.kind == "If" and step.inputs[0] in known:
            branch = step.get("then_branch" if known[step.inputs[0]].all() else "else_branch")
            known |= constants_of(branch)
            ends = [
                Step.of("Identity", [end.name], name) for end, name in zip(branch.output, step.proto.output)
            ]
            waiting.extendleft(reversed([*steps_of(branch), *ends]))
            continue
        if step.kind == "Constant" and "value" in step.attributes:
            known[step.name] = _array(step.get("value"))
            continue
        varies = step.kind not in ("Shape", "Size") and any(name in samples for name in step.inputs)
        _check_known(step, varies, known)
        with limits.reading(file, f"cannot run on this input, at the {step.kind} node {step.name!r}"):
            values = {name: samples[name] if name in samples else known[name] for name in step.inputs if name}
            sizes = list(_output_sizes(step, opset, values, known))
            if varies:
                limits.check_model_values(computed := computed + sum(sizes) * _taps(step, values))
            else:
                limits.check_unpacked(file, folded_bytes := folded_bytes + 8 * sum(sizes), SMALLER)
            results = dict(zip(step.outputs, evaluate(opset, [step], values, step.outputs)))
        if varies:
            samples |= {name: _blank(x) for name, x in results.items()}
            kept.append(step)
        else:
            known |= results
    if output not in samples or not (kept := before(kept, [output])):
        raise InputError(f"The output {output!r} of {file.name} is not computed from its input.")
    used = {name: known[name] for step in kept for name in step.inputs if name in known}
    return Graph(opset, kept, used, samples, tuple(inputs), output)


def _check_known(step: Step, varies: bool, constants: Mapping[str, Array]) -> None:
    is_standard = onnx.defs.has(step.kind) and not step.kind.startswith(_NEVER_FOLDED)
    if not (step.kind in operators.KNOWN if varies else is_standard):
        remedy = "Export the model without it, or test the part before it. See docs/reference/onnx.md."
        raise InputError(f"The operator {step.kind} (at {step.name!r}) is not supported. {remedy}")
    drops = step.kind == "Dropout" and any(np.any(constants.get(name)) for name in step.inputs[2:])
    if drops or step.get("training_mode"):
        raise InputError(
            f"The {step.kind} node {step.name!r} is in training mode, so its output does not depend on one "
            "input alone. Export the model for inference."
        )


def _output_sizes(
    step: Step, opset: int, values: Mapping[str, Array], constants: Mapping[str, Array]
) -> Iterator[int]:
    types = {name: onnx.helper.make_tensor_type_proto(type_of(x), x.shape) for name, x in values.items()}
    shapes = {
        name: onnx.numpy_helper.from_array(x, name)
        for name, x in values.items()
        if name in constants and x.size <= SHAPE_SIZE
    }
    schema, opsets = onnx.defs.get_schema(step.kind, opset), [onnx.helper.make_opsetid("", opset)]
    inferred = onnx.shape_inference.infer_node_outputs(schema, step.proto, types, shapes, None, opsets)
    for kind in inferred.values():
        yield math.prod(max(side.dim_value, 1) for side in kind.tensor_type.shape.dim)


def _taps(step: Step, values: Mapping[str, Array]) -> int:
    """How many numbers stand for each output of the step: the places that its window reads."""
    if step.kind == "Conv" and step.get("group", 1) == 1:
        filters, _, *window = values[step.inputs[1]].shape
        return math.ceil(math.prod(window) / filters)
    return 0 if step.kind in operators.RESHAPES else math.prod(step.get("kernel_shape", ()))


def _blank(x: Array) -> Array:
    return np.broadcast_to(np.zeros((), x.dtype), x.shape)


def _array(tensor: onnx.TensorProto) -> Array:
    values = onnx.numpy_helper.to_array(tensor)
    return values.astype(np.float32) if tensor.data_type in HALF_PRECISION else values


def _widened(original: onnx.NodeProto) -> onnx.NodeProto:
    node = onnx.NodeProto()
    node.CopyFrom(original)
    node.name, node.domain = "", "" if node.domain == "ai.onnx" else node.domain
    for item in node.attribute:
        if item.name == "to" and item.i in HALF_PRECISION:
            item.i = onnx.TensorProto.FLOAT
        if item.t.data_type in HALF_PRECISION:
            item.t.CopyFrom(onnx.numpy_helper.from_array(_array(item.t)))
    return node
