"""Turns a Keras model's steps into the NumPy network. A step with no piecewise-linear form stays opaque."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from deepcover_lab.errors import InputError
from deepcover_lab.models.keras.backend import keras
from deepcover_lab.models.keras.steps import Program, Ref, Step, is_built_in
from deepcover_lab.models.keras.windows import Shape, Weights, bias, convolution, pooling, transposed
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Layer, Network, Node
from deepcover_lab.network.ops import (
    Activation,
    AtEachPosition,
    Curve,
    Dense,
    Linear,
    Op,
    Opaque,
    ValueByValue,
)

_IDLE_AT_INFERENCE = ("Dropout", "Gaussian", "Random", "RandAugment", "AugMix", "CutMix", "MixUp", "Activity")
_MOVES_VALUES = ("ZeroPadding", "Cropping", "Permute", "Concatenate", "RepeatVector", "Flatten", "UpSampling")
_MIXES_AN_AXIS = ("LayerNormalization", "RMSNormalization", "UnitNormalization", "Softmax")
_LONGEST_SQUARED = 4096  # an axis for which a square matrix is still small
_MOVING_OPS = ("GetItem", "Transpose")


def convert(program: Program, weights: Weights) -> Network:
    nodes: dict[int, Node] = {}
    layers: dict[str, Layer] = {}
    tensor_of = {0: 0}
    channels_first = False
    for step in program.steps:
        inputs = tuple(tensor_of[tensor] for tensor in step.inputs)
        channels_first = getattr(step.op, "data_format", None) == "channels_first" or channels_first
        for output in step.outputs:
            shape = program.shape(output)
            feeding = inputs
            for op in _ops(step, program, output, weights):
                nodes[len(nodes) + 1] = Node(step.name, op, feeding)
                feeding = (len(nodes),)
            tensor_of[output] = feeding[0]
            if step.activation:
                u, v, maps_first = inputs[0], len(nodes), channels_first and len(shape) > 1
                layers[step.name] = Layer(step.name, shape, step.activation, u, v, maps_first)
    return Network(nodes, layers)


def _activation(step: Step, shape: Shape, weights: Weights) -> Op:
    op = step.op.activation if step.kind == "Activation" else step.op
    if not is_built_in(op) or getattr(op, "threshold", None):
        return Curve()
    match step.activation:
        case "relu":
            leak, cap = getattr(op, "negative_slope", 0), getattr(op, "max_value", None)
            return Activation(float(leak), math.inf if cap is None else float(cap))
        case "relu6":
            return Activation(cap=6.0)
        case "leaky_relu":
            return Activation(float(getattr(op, "negative_slope", 0.2)))
        case "prelu" if not op.built:
            raise InputError(f"The PReLU in {step.name!r} has no weights yet. Call the model once first.")
        case "prelu":
            return Activation(np.broadcast_to(weights(op.alpha), shape).ravel())
    return Curve()


def _ops(step: Step, program: Program, output: int, weights: Weights) -> list[Op]:
    shapes, shape = [program.shape(tensor) for tensor in step.inputs], program.shape(output)
    if step.activation:
        return [_activation(step, shape, weights)]
    op, kind = step.op, step.kind
    opaque: list[Op] = [Opaque(tuple(map(math.prod, shapes)), math.prod(shape))]
    if step.keeps_values and getattr(op, "data_format", None) != "channels_first":
        return []
    if not is_built_in(op) or len(step.outputs) > 1 or getattr(op, "quantization_mode", None):
        return opaque
    if any(part in kind for part in _IDLE_AT_INFERENCE) and shape == shapes[0]:
        return []
    if kind.startswith(_MOVES_VALUES + _MOVING_OPS) and getattr(op, "interpolation", "nearest") == "nearest":
        return [_moves(step, shapes)]
    fits_squared = max(shape, default=1) <= _LONGEST_SQUARED
    if kind == "UpSampling2D" and op.data_format == "channels_last" and fits_squared:
        return [_interpolation(op, shapes[0])]
    mixes_channels = kind in _MIXES_AN_AXIS and op.axis in (-1, [-1], [len(shape)])
    if mixes_channels and len(shapes) == 1 and len(shape) > 1 and fits_squared:
        ones = np.ones((shape[-1], shape[-1]), np.float32)
        return [AtEachPosition(ones, ones[0], math.prod(shape[:-1]))]
    if kind == "Dense":
        return [Dense(weights(op.kernel), bias(op, shape[-1], weights), math.prod(shape[:-1]))]
    if kind in ("BatchNormalization", "Rescaling", "Normalization"):
        return [_affine(*_scale_and_shift(op, shape, weights), shape)]
    if kind in ("Add", "Subtract", "Average", "Multiply", "Divide", "TrueDivide"):
        return _arithmetic(step, shapes, shape) or opaque
    if "Pooling" in kind and "Adaptive" not in kind:
        return _channels_last(op, shapes[0], shape, lambda moved, _: [pooling(op, moved)])
    if kind[:-2] in ("Conv", "DepthwiseConv", "SeparableConv"):
        return _channels_last(op, shapes[0], shape, lambda moved, _: convolution(op, moved, weights))
    if kind in ("Conv1DTranspose", "Conv2DTranspose", "Conv3DTranspose") and _is_adjoint(op):
        return _channels_last(op, shapes[0], shape, lambda _, moved: transposed(op, moved, weights))
    return opaque


def _is_adjoint(layer: Any) -> bool:
    """Is this transposed convolution exactly the transpose of a plain one, with the same padding?"""
    fills_strides = all(size >= stride for size, stride in zip(layer.kernel_size, layer.strides))
    return fills_strides and layer.output_padding is None and max(layer.dilation_rate) == 1


def _copying(sources: Array, size: int, factor: Array | float = 1.0) -> sparse.csr_array:
    """Output i is `factor` times input `sources[i]`, or zero where that is not an input."""
    sources, factors = (values.ravel() for values in np.broadcast_arrays(sources, factor))
    rows = np.flatnonzero((sources >= 0) & (sources < size))
    return sparse.csr_array((factors[rows].astype(np.float32), (rows, sources[rows])), (len(sources), size))


def _numbered(shape: Shape) -> Array:
    return np.arange(math.prod(shape)).reshape(shape)


def _moves(step: Step, shapes: list[Shape]) -> Linear:
    """Runs the layer on its inputs' own numbers, to see where each goes. Padding comes out as zero."""
    matrices = []
    for position, shape in enumerate(shapes):
        tensors = iter(
            keras.ops.convert_to_tensor(((_numbered(other) + 1) * (index == position))[None], "int32")
            for index, other in enumerate(shapes)
        )
        args, kwargs = keras.tree.map_structure(
            lambda argument, tensors=tensors: next(tensors) if isinstance(argument, Ref) else argument,
            (step.args, step.kwargs),
        )
        moved = keras.ops.convert_to_numpy(step.op.call(*args, **kwargs))
        matrices.append(_copying(moved.astype(int) - 1, math.prod(shape)))
    return Linear(tuple(matrices))


def _interpolation(layer: Any, source: Shape) -> Linear:
    """Enlarges an identity matrix along each axis, to see which values are blended."""
    rows, columns, channels = (np.eye(side, dtype=np.float32) for side in source)
    down = keras.ops.convert_to_numpy(layer(rows[None, :, None]))[0, :, 0]
    across = keras.ops.convert_to_numpy(layer(columns[None, None]))[0, 0]
    positions = sparse.kron(sparse.csr_array(down), sparse.csr_array(across), format="csr")
    return Linear((sparse.kron(positions, sparse.csr_array(channels), format="csr"),))


def _affine(scale: Any, shift: Any, shape: Shape, source: Shape | None = None) -> Linear:
    source = source or shape
    matrix = _copying(np.broadcast_to(_numbered(source), shape), math.prod(source), _spread(scale, shape))
    return Linear((matrix,), _spread(shift, shape).ravel())


def _spread(values: Any, shape: Shape) -> Array:
    return np.broadcast_to(np.asarray(values, np.float32), (1, *shape))[0]


def _scale_and_shift(layer: Any, shape: Shape, weights: Weights) -> tuple[Any, Any]:
    if isinstance(layer, keras.layers.Rescaling):
        return layer.scale, layer.offset
    if isinstance(layer, keras.layers.Normalization):
        mean, variance = (keras.ops.convert_to_numpy(values) for values in (layer.mean, layer.variance))
        deviation = np.maximum(np.sqrt(variance), keras.config.epsilon())
        return (deviation, mean) if layer.invert else (1 / deviation, -mean / deviation)
    along_axis = [-1 if axis == layer.axis % (len(shape) + 1) else 1 for axis in range(len(shape) + 1)]
    deviation = np.sqrt(weights(layer.moving_variance) + layer.epsilon)
    scale = (weights(layer.gamma) if layer.scale else 1) / deviation
    shift = (weights(layer.beta) if layer.center else 0) - weights(layer.moving_mean) * scale
    return scale.reshape(along_axis), shift.reshape(along_axis)


def _arithmetic(step: Step, shapes: list[Shape], shape: Shape) -> list[Op]:
    """Merging layers, and operators such as `x + y` or `x / 255`. Nothing, if even its wiring is unknown."""
    if any(len(other) != len(shape) for other in shapes):
        return []
    count = len(shapes)
    sums = {"Add": [1.0] * max(count, 2), "Subtract": [1.0, -1.0], "Average": [1 / count] * count}
    factors = sums.get(step.kind)
    if isinstance(step.op, keras.Layer) or count > 1 or len(step.args) != 2:
        parts = zip(shapes, factors or [1.0] * count)
        matrices = tuple(_affine(factor, 0, shape, source).matrices[0] for source, factor in parts)
        return [Linear(matrices) if factors else ValueByValue(matrices)]
    tensor = int(isinstance(step.args[1], Ref))
    constant = keras.ops.convert_to_numpy(step.args[1 - tensor])
    if factors:
        return [_affine(factors[tensor], factors[1 - tensor] * constant, shape, shapes[0])]
    if step.kind == "Multiply":
        return [_affine(constant, 0, shape, shapes[0])]
    return [] if tensor else [_affine(1 / constant, 0, shape, shapes[0])]


def _channels_last(
    layer: Any, source: Shape, target: Shape, build: Callable[[Shape, Shape], list[Op]]
) -> list[Op]:
    if layer.data_format != "channels_first":
        return build(source, target)
    into, out = np.moveaxis(_numbered(source), 0, -1), _numbered((*target[1:], target[0]))
    before, after = (Linear((_copying(order, order.size),)) for order in (into, np.moveaxis(out, -1, 0)))
    return [before, *build(into.shape, out.shape), after]
