"""Makes the network's operations out of what any library's layers have: indices, scales, windows, kernels."""

import math
from typing import Any

import numpy as np
from scipy import linalg, sparse

from deepcover_lab.network.arrays import Array, Shape
from deepcover_lab.network.ops import Convolution, Linear, Op
from deepcover_lab.network.window import Window


def numbered(shape: Shape) -> Array:
    return np.arange(math.prod(shape), dtype=np.int32).reshape(shape)


def copying(sources: Array, size: int, factor: Any = 1.0, dtype: Any = np.float32) -> sparse.csr_array:
    """Output i is `factor` times input `sources[i]`, or zero where that is not an input."""
    sources, factors = (values.ravel() for values in np.broadcast_arrays(sources, factor))
    is_input = (sources >= 0) & (sources < size)
    starts = np.concatenate([[0], is_input.cumsum()], dtype=np.int32)
    entries = factors[is_input].astype(dtype), sources[is_input].astype(np.int32), starts
    return sparse.csr_array(entries, (len(sources), size))


def affine(sources: Array, size: int, scale: Any, shift: Any, dtype: Any = np.float32) -> Linear:
    """`x[sources] * scale + shift`, where the three broadcast together."""
    sources, scale, shift = np.broadcast_arrays(sources, scale, shift)
    return Linear((copying(sources, size, scale, dtype),), shift.astype(dtype).ravel())


def for_each_channel(positions: Any, channels: int, dtype: Any = np.float32) -> Linear:
    """One map of the positions, (outputs, inputs), for a tensor with its channels last."""
    return Linear((sparse.kron(positions, sparse.eye_array(channels), format="csr").astype(dtype),))


def averaging(window: Window, channels: int, counts: Array | None = None, dtype: Any = np.float32) -> Linear:
    """Each window's sum is divided by its count: by default, that of its taps which are not padding."""
    reads = window.matrix()
    counts = reads.sum(axis=1) if counts is None else counts
    return for_each_channel(reads / counts[:, None], channels, dtype)


def grouped_convolution(window: Window, kernel: Array, shift: Array, groups: int) -> Op:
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


def transposed_window(back: Window) -> Window:
    """For a transposed convolution: each tap reads the position that it would write to on the way `back`."""
    positions, count = back.taps.shape
    taps = np.full((back.positions + 1, count), positions, np.int32)  # the last row takes the padding
    taps[back.taps, np.arange(count)] = np.arange(positions)[:, None]
    return Window(taps[:-1], positions)
