"""ONNX's convolutions, pools and resizing as operations of the NumPy network, which has its channels last."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy import sparse

from deepcover_lab.models.onnx.builder import Builder, View, moved
from deepcover_lab.models.onnx.graph import Graph, Step
from deepcover_lab.network.arrays import Array, Shape
from deepcover_lab.network.building import averaging, grouped_convolution, transposed_window
from deepcover_lab.network.ops import MaxPool, Op
from deepcover_lab.network.window import Window


def sliding(step: Step, x: View, constants: list[Array], shape: Shape, builder: Builder) -> View:
    (maps, channels, *source), target = x.shape, shape[2:]
    size = constants[0].shape[2:] if constants else step.get("kernel_shape")
    op: Op
    if step.kind == "MaxPool":
        op = MaxPool(_window(step, source, target, size).repeated(maps), channels)
    elif step.kind == "AveragePool":
        window = _window(step, source, target, size).repeated(maps)
        counts = np.tile(_padded_counts(step, source, target, size), maps)
        op = averaging(window, channels, counts if step.get("count_include_pad") else None, builder.dtype)
    else:
        groups, kernel = step.get("group", 1), constants[0].reshape(*constants[0].shape[:2], -1)
        if step.kind == "Conv":
            window = _window(step, source, target, size)
        else:
            window = transposed_window(_window(step, target, source, size))
            kernel = np.concatenate([part.swapaxes(0, 1) for part in np.split(kernel, groups)])
        bias = constants[1] if constants[1:] else np.zeros(shape[1], builder.dtype)
        op = grouped_convolution(window.repeated(maps), np.ascontiguousarray(kernel.T), bias, groups)
    result = builder.add(op, [moved(x, np.moveaxis, 1, -1)], (maps, *target, shape[1]))
    return moved(result, np.moveaxis, -1, 1)


def local_response(step: Step, x: View, builder: Builder) -> View:
    """LRN, as in AlexNet: each value is damped by those in the channels around it."""
    size, (maps, channels, *space) = step.get("size"), x.shape
    offsets = np.subtract.outer(np.arange(channels), np.arange(channels))
    near = ((offsets <= (size - 1) // 2) & (-offsets <= size // 2)) * step.get("alpha", 1e-4) / size
    sums = _along_axes([sparse.eye_array(maps), near, sparse.eye_array(math.prod(space))])
    squares = builder.formula("power", [x], 2)
    energy = builder.linear([(squares.tensor, sums)], step.get("bias", 1.0), x.shape)
    return builder.formula("product", [x, builder.formula("power", [energy], -step.get("beta", 0.75))])


def resized(step: Step, x: View, graph: Graph, builder: Builder) -> View | None:
    """Resizing treats each axis apart, so ONNX Runtime is shown one slab at a time to see where it goes."""
    if step.get("coordinate_transformation_mode") == "tf_crop_and_resize":
        return None
    session, shape, matrices = graph.session([step], [step.name]), graph.shape(step.name), []
    for axis, (side, new_side) in enumerate(zip(x.shape, shape)):
        columns = []
        for place in range(side * (side != new_side)):
            slab = np.zeros_like(graph.samples[step.inputs[0]], order="C")
            np.moveaxis(slab, axis, 0)[place] = 1
            [spread] = session({step.inputs[0]: slab})
            columns.append(np.moveaxis(spread, axis, 0).reshape(new_side, -1)[:, 0].copy())
        matrices.append(np.column_stack(columns) if columns else sparse.eye_array(side))
    return builder.linear([(builder.tensor(x), _along_axes(matrices))], 0.0, shape)


def _along_axes(matrices: list[Array]) -> sparse.csr_array:
    return reduce(lambda a, b: sparse.kron(a, b, format="csr"), map(sparse.csr_array, matrices))


def _window(step: Step, source: Sequence[int], target: Sequence[int], size: Sequence[int]) -> Window:
    """The output's shape is known, so only the padding before each axis matters."""
    taps, is_inside = np.zeros((), np.int32), np.ones((), bool)
    for axis, (side, (places, _, _)) in enumerate(zip(source, _reach(step, source, target, size))):
        # The output's axes come first, and then the window's.
        places = np.expand_dims(places, [n for n in range(2 * len(size)) if n % len(size) != axis])
        taps, is_inside = taps * side + places, is_inside & (places >= 0) & (places < side)
    positions = math.prod(source)
    return Window(
        np.where(is_inside, taps, positions).astype(np.int32).reshape(-1, math.prod(size)), positions
    )


def _reach(
    step: Step, source: Sequence[int], target: Sequence[int], size: Sequence[int]
) -> list[tuple[Array, int, int]]:
    """For each axis: the places that each output reads, (outputs, taps), and the padding before and after."""
    rank, mode, found = len(size), step.get("auto_pad", "NOTSET"), []
    strides, dilations = (step.get(name) or [1] * rank for name in ("strides", "dilations"))
    pads = (mode == "NOTSET" and step.get("pads")) or [0] * 2 * rank
    for axis in range(rank):
        places = np.add.outer(
            np.arange(target[axis]) * strides[axis], np.arange(size[axis]) * dilations[axis]
        )
        first, last = pads[axis], pads[axis + rank]
        if mode.startswith("SAME") or step.get("output_shape"):
            total = max(places.max() + 1 + step.get("output_padding", [0] * rank)[axis] - source[axis], 0)
            first = total // 2 if mode == "SAME_UPPER" else total - total // 2
            last = total - first
        found.append((places - first, first, last))
    return found


def _padded_counts(step: Step, source: Sequence[int], target: Sequence[int], size: Sequence[int]) -> Array:
    """Each window's taps with the padding, but not what `ceil_mode` lets it overhang that by."""
    reach = _reach(step, source, target, size)
    counts = [(places < side + last).sum(axis=1) for side, (places, _, last) in zip(source, reach)]
    return reduce(np.multiply.outer, counts).ravel()
