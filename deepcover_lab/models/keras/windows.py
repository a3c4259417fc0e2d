"""Keras's pools and convolutions as operations of the NumPy network. Shapes have their channels last."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from deepcover_lab.network.arrays import Array, Shape
from deepcover_lab.network.building import averaging, grouped_convolution, transposed_window
from deepcover_lab.network.ops import Convolution, Dense, Linear, MaxPool, Op
from deepcover_lab.network.window import Window

type Weights = Callable[[Any], Array]


def bias(layer: Any, size: int, weights: Weights) -> Array:
    return weights(layer.bias) if layer.use_bias else np.zeros(size, np.float32)


def pooling(layer: Any, source: Shape) -> Op:
    *space, channels = source
    kind = type(layer).__name__
    if kind.startswith("Global"):
        window = Window.sliding(space, space, space, "valid")
    else:
        window = Window.sliding(space, layer.pool_size, layer.strides, layer.padding)
    return MaxPool(window, channels) if "Max" in kind else averaging(window, channels)


def convolution(layer: Any, source: Shape, weights: Weights) -> list[Op]:
    *space, channels = source
    kind = type(layer).__name__
    window = Window.sliding(space, layer.kernel_size, layer.strides, layer.padding, layer.dilation_rate)
    separable = kind.startswith("Separable")
    groups = layer.groups if kind.startswith("Conv") else channels
    kernel = weights(layer.depthwise_kernel if separable else layer.kernel)
    kernel = kernel.reshape(window.taps.shape[1], channels // groups, -1)
    if not separable:
        return [grouped_convolution(window, kernel, bias(layer, kernel.shape[2], weights), groups)]
    pointwise = weights(layer.pointwise_kernel).reshape(kernel.shape[2], -1)
    return [
        grouped_convolution(window, kernel, np.zeros(kernel.shape[2], np.float32), groups),
        Dense(pointwise, bias(layer, layer.filters, weights), len(window.taps)),
    ]


def transposed(layer: Any, target: Shape, weights: Weights) -> list[Op]:
    back = Window.sliding(target[:-1], layer.kernel_size, layer.strides, layer.padding)
    kernel = weights(layer.kernel).reshape(back.taps.shape[1], layer.filters, -1).swapaxes(1, 2).copy()
    return [Convolution(transposed_window(back), kernel, bias(layer, layer.filters, weights))]


def repeated(op: Op, times: int) -> Op:
    """The same operation on each of several frames."""
    if times == 1:
        return op
    if isinstance(op, Convolution | MaxPool):
        return replace(op, window=op.window.repeated(times))
    if isinstance(op, Dense):
        return replace(op, positions=op.positions * times)
    assert isinstance(op, Linear)
    frames = sparse.eye_array(times, dtype=np.float32)
    matrices = tuple(sparse.kron(frames, matrix, format="csr") for matrix in op.matrices)
    return replace(op, matrices=matrices, bias=np.tile(op.bias, times) if np.ndim(op.bias) else op.bias)
