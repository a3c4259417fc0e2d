"""Proves that a graph can take any number of inputs at once, whatever batch it was exported for.

The proof is by induction over the steps. If each input of a step holds the examples' own tensors one after
another along its first axis, and the step keeps to the rules here, then so does each of its outputs.
"""

from dataclasses import replace

import numpy as np

from deepcover_lab.models.onnx import operators
from deepcover_lab.models.onnx.graph import Graph, Step

_PER_EXAMPLE = {
    *operators.RESHAPES, *operators.WINDOWS, "BatchNormalization", "LRN", "DepthToSpace", "SpaceToDepth",
}  # fmt: skip
_ALONG_AXES = {*operators.REDUCTIONS, *operators.SOFTMAXES, *operators.STANDARDISERS}


def for_any_batch(graph: Graph, batch: int) -> Graph | None:
    """The same graph, with reshapes that leave the first axis free. None if that might change any result."""
    steps, constants = [], dict(graph.constants)
    for step in graph.steps:
        shapes = [graph.shape(name) for name in (*graph.variables(step), *step.outputs)]
        if not all(shape and all(shape) and shape[0] % batch == 0 for shape in shapes):
            return None
        if not _keeps_examples_apart(step, graph):
            return None
        if step.kind in operators.RESHAPES:
            target = f"{step.name}\0shape"
            constants[target] = np.array([-1, *shapes[-1][1:]], np.int64)
            step = Step.of("Reshape", [step.inputs[0], target], step.name)
        steps.append(step)
    return replace(graph, steps=steps, constants=constants)


def _keeps_examples_apart(step: Step, graph: Graph) -> bool:
    kind, variables, shape = step.kind, graph.variables(step), graph.shape(step.name)
    rank = len(graph.shape(variables[0]))

    def is_shared(constant: str) -> bool:
        """Is it broadcast over the first axis?"""
        return len(sides := graph.shape(constant)) < len(shape) or sides[0] == 1

    constants = [name for name in step.inputs if name in graph.constants]
    is_aligned = all(len(s := graph.shape(name)) == len(shape) and s[0] == shape[0] for name in variables)
    if kind in operators.VALUE_BY_VALUE:
        return is_aligned and all(map(is_shared, constants))
    if kind == "Concat":
        return step.get("axis") % rank != 0 and not constants
    if kind == "MatMul" and not constants:
        return is_aligned and rank > 2
    if kind == "Gather" and variables == step.inputs[1:]:
        return step.get("axis", 0) == 0
    if variables != step.inputs[:1]:
        return False
    if kind in ("MatMul", "Gemm"):
        is_matrix = len(graph.shape(step.inputs[1])) <= 2
        return rank > 1 and is_matrix and not step.get("transA") and all(map(is_shared, constants[1:]))
    if kind in _ALONG_AXES:
        scales = [] if kind in (*operators.REDUCTIONS, "InstanceNormalization") else constants
        return 0 not in graph.axes(step) and all(map(is_shared, scales))
    if kind == "Transpose":
        return step.get("perm", [rank - 1])[0] == 0
    if kind in ("Split", "Gather"):
        return step.get("axis", 0) % rank != 0
    if kind == "Slice":
        return _slices_other_axes(step, graph, rank)
    if kind == "Pad":
        pads = graph.setting(step, 1, "pads")
        return len(step.inputs) < 4 and not (pads[0] or pads[rank])
    return kind in _PER_EXAMPLE


def _slices_other_axes(step: Step, graph: Graph, rank: int) -> bool:
    starts, ends = graph.setting(step, 1, "starts"), graph.setting(step, 2, "ends")
    axes = graph.setting(step, 3, "axes", range(len(starts)))
    strides = graph.setting(step, 4, "steps", [1] * len(starts))
    return all(
        axis % rank or (start == 0 and end >= 2**31 - 1 and stride == 1)
        for start, end, axis, stride in zip(starts, ends, axes, strides)
    )
