"""Keras's pools and convolutions as operations of the NumPy network. Shapes have their channels last."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg, sparse

from deepcover_lab.network.arrays import Array, Shape
from deepcover_lab.network.ops import Convolution, Dense, Linear, MaxPool, Op
from deepcover_lab.network.window import Window

Weights = Callable[[Any], Array]


def bias(layer: Any, size: int, weights: Weights) -> Array:
    return weights(layer.bias) if layer.use_bias else np.zeros(size, np.float32)


def pooling(layer: Any, source: Shape) -> Op:
    *space, channels = source
    kind = type(layer).__name__
    if kind.startswith("Global"):
        window = Window.sliding(space, space, space, "valid")
    else:
        window = Window.sliding(space, layer.pool_size, layer.strides, layer.padding)
    if "Max" in kind:
        return MaxPool(window, channels)
    reads = window.matrix()
    means = reads / reads.sum(axis=1)[:, None]  # padding does not count
    return Linear((sparse.kron(means, sparse.eye_array(channels), format="csr").astype(np.float32),))


def convolution(layer: Any, source: Shape, weights: Weights) -> list[Op]:
    *space, channels = source
    kind = type(layer).__name__
    window = Window.sliding(space, layer.kernel_size, layer.strides, layer.padding, layer.dilation_rate)
    separable = kind.startswith("Separable")
    groups = layer.groups if kind.startswith("Conv") else channels
    kernel = weights(layer.depthwise_kernel if separable else layer.kernel)
    kernel = kernel.reshape(window.taps.shape[1], channels // groups, -1)
    if not separable:
        return [_grouped(window, kernel, bias(layer, kernel.shape[2], weights), groups)]
    pointwise = weights(layer.pointwise_kernel).reshape(kernel.shape[2], -1)
    return [
        _grouped(window, kernel, np.zeros(kernel.shape[2], np.float32), groups),
        Dense(pointwise, bias(layer, layer.filters, weights), len(window.taps)),
    ]


def transposed(layer: Any, target: Shape, weights: Weights) -> list[Op]:
    """Each tap reads the position that it would write to in the convolution from `target` back."""
    back = Window.sliding(target[:-1], layer.kernel_size, layer.strides, layer.padding)
    positions, count = back.taps.shape
    taps = np.full((back.positions + 1, count), positions, np.int32)  # the last row takes the padding
    taps[back.taps, np.arange(count)] = np.arange(positions)[:, None]
    kernel = weights(layer.kernel).reshape(count, layer.filters, -1).swapaxes(1, 2).copy()
    return [Convolution(Window(taps[:-1], positions), kernel, bias(layer, layer.filters, weights))]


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


def _grouped(window: Window, kernel: Array, shift: Array, groups: int) -> Op:
    """`kernel` is (taps, channels of a group, channels out)."""
    if groups == 1:
        return Convolution(window, kernel, shift)
    if groups <= 2 * len(window.taps):
        whole = np.stack([linalg.block_diag(*np.split(tap, groups, axis=1)) for tap in kernel])
        return Convolution(window, whole, shift, groups)
    # With many groups on a small map, as deep in a MobileNet, the whole kernel would be vast and nearly all zero.
    _, width, filters = kernel.shape
    position, tap = (index[:, None, None] for index in np.nonzero(window.taps < window.positions))
    channel, out = np.ogrid[:width, :filters]
    columns = (window.taps[position, tap] * groups + out // (filters // groups)) * width + channel
    entries = np.broadcast_arrays(kernel[tap, channel, out], position * filters + out, columns)
    values, rows, columns = (part.ravel() for part in entries)
    shape = len(window.taps) * filters, window.positions * groups * width
    return Linear((sparse.csr_array((values, (rows, columns)), shape),), np.tile(shift, len(window.taps)))
