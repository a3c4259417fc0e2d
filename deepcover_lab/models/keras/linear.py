"""Keras's steps that move, scale, add or normalise values, as operations of the NumPy network.

Shapes are whole ones, for a batch of one.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from deepcover_lab.models.keras.backend import keras
from deepcover_lab.models.keras.program import Ref, Step, to_numpy
from deepcover_lab.models.keras.windows import Weights
from deepcover_lab.network import building
from deepcover_lab.network.arrays import Array, Shape
from deepcover_lab.network.building import copying, for_each_channel, numbered
from deepcover_lab.network.ops import Linear, Op, Standardise, ValueByValue


def moves(step: Step, shapes: list[Shape], output: int) -> Linear:
    """Runs the step on its inputs' own numbers, to see where each goes. What comes from none is constant."""
    parts = keras.tree.flatten((step.args, step.kwargs))
    has_constants = step.kind == "Pad" or any(hasattr(part, "dtype") for part in parts)
    dtype = "float32" if has_constants or step.kind == "ExtractPatches" else "int32"  # that is a convolution

    def moved(position: int | None) -> Array:
        arrays = ((numbered(shape) + 1) * (index == position) for index, shape in enumerate(shapes))
        tensors = (keras.ops.convert_to_tensor(array, dtype) for array in arrays)
        args, kwargs = keras.tree.map_structure(
            lambda part: next(tensors) if isinstance(part, Ref) else part, (step.args, step.kwargs)
        )
        return to_numpy(keras.tree.flatten(step.op.call(*args, **kwargs))[output]).ravel()

    constants = moved(None) if has_constants else 0.0
    sources = (np.where(constants, 0, np.rint(moved(position))) for position in range(len(shapes)))
    matrices = (copying(source.astype(int) - 1, math.prod(shape)) for source, shape in zip(sources, shapes))
    return Linear(tuple(matrices), constants)


def interpolation(layer: Any, source: Shape) -> Linear:
    """Enlarges an identity matrix along each axis, to see which values are blended."""
    rows, columns = (np.eye(side, dtype=np.float32) for side in source[1:3])
    down = to_numpy(layer(rows[None, :, None]))[0, :, 0]
    across = to_numpy(layer(columns[None, None]))[0, 0]
    return for_each_channel(sparse.kron(sparse.csr_array(down), sparse.csr_array(across)), source[3])


def affine(scale: Any, shift: Any, shape: Shape, source: Shape | None = None) -> Linear:
    source = source or shape
    return building.affine(np.broadcast_to(numbered(source), shape), math.prod(source), scale, shift)


def scale_and_shift(layer: Any, shape: Shape, weights: Weights) -> tuple[Any, Any]:
    if isinstance(layer, keras.layers.Rescaling):
        return layer.scale, layer.offset
    if isinstance(layer, keras.layers.Normalization):
        mean, variance = to_numpy(layer.mean).astype(float), to_numpy(layer.variance).astype(float)
        deviation = np.maximum(np.sqrt(variance), keras.config.epsilon())
        return (deviation, mean) if layer.invert else (1 / deviation, -mean / deviation)
    deviation = np.sqrt(weights(layer.moving_variance) + layer.epsilon)
    scale = (weights(layer.gamma) if layer.scale else 1) / deviation
    shift = (weights(layer.beta) if layer.center else 0) - weights(layer.moving_mean) * scale
    return _along(scale, layer.axis, shape), _along(shift, layer.axis, shape)


def arithmetic(step: Step, shapes: list[Shape], shape: Shape) -> list[Op]:
    """Merging layers, and operators such as `x + y` or `x / 255`. Nothing, if even its wiring is unknown."""
    is_layer = isinstance(step.op, keras.Layer)
    if is_layer and any(len(other) != len(shape) for other in shapes):
        return []
    count = len(shapes)
    sums = {"Add": [1.0] * max(count, 2), "Subtract": [1.0, -1.0], "Average": [1 / count] * count}
    factors = (sums | {"Negative": [-1.0]}).get(step.kind)
    if is_layer and len(keras.tree.flatten(step.args)) > count:  # a constant is among what it merges
        factors = None
    if is_layer or count > 1 or len(step.args) != 2:
        parts = zip(shapes, factors or [1.0] * count)
        matrices = tuple(affine(factor, 0, shape, source).matrices[0] for source, factor in parts)
        return [Linear(matrices) if factors else ValueByValue(matrices)]
    tensor = int(isinstance(step.args[1], Ref))
    constant = to_numpy(step.args[1 - tensor])
    if factors:
        return [affine(factors[tensor], factors[1 - tensor] * constant, shape, shapes[0])]
    if step.kind == "Multiply":
        return [affine(constant, 0, shape, shapes[0])]
    if step.kind in ("Divide", "TrueDivide") and not tensor:
        return [affine(1 / constant, 0, shape, shapes[0])]
    return [ValueByValue(affine(1, 0, shape, shapes[0]).matrices)]


def reduction(op: Any, source: Shape) -> Linear:
    """A sum or a mean along some axes."""
    groups = _groups(source, range(len(source)) if op.axis is None else op.axis)
    count = groups.max() + 1
    factor = 1 if type(op).__name__ == "Sum" else count / len(groups)
    return Linear((copying(groups, count, factor).T.tocsr(),))


def standardising(layer: Any, shape: Shape, weights: Weights) -> Standardise:
    """LayerNormalization and its relatives, and a softmax, whose slopes at even outputs are alike."""
    kind = type(layer).__name__
    gamma = layer.scale if kind == "RMSNormalization" else getattr(layer, "gamma", None)
    axes = range(len(shape)) if layer.axis is None else layer.axis
    gain = 1.0 if gamma is None else np.broadcast_to(_along(weights(gamma), axes, shape), shape).ravel()
    if kind != "GroupNormalization":
        centres = kind in ("LayerNormalization", "Softmax") and not getattr(layer, "rms_scaling", False)
        return Standardise(_groups(shape, axes), gain, centres)
    channels = shape[layer.axis]
    group = _along(np.arange(channels) // (channels // layer.groups), layer.axis, shape)
    frame = _along(np.arange(shape[0]), 0, shape)
    return Standardise(np.broadcast_to(frame * layer.groups + group, shape).ravel(), gain)


def _is_among(axes: Any, shape: Shape) -> Array:
    return np.isin(np.arange(len(shape)), np.asarray(axes) % len(shape))


def _along(values: Array, axes: Any, shape: Shape) -> Array:
    return values.reshape(np.where(_is_among(axes, shape), shape, 1))


def _groups(shape: Shape, axes: Any) -> Array:
    """A number for each value, shared by those that differ only along these axes."""
    return np.broadcast_to(numbered(tuple(np.where(_is_among(axes, shape), 1, shape))), shape).ravel()
