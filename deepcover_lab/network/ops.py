"""The few operations that every supported Keras layer is made of. All tensors are (batch, size).

An operation that bends (an activation, a max-pool) is linear on each of its *pieces*. Given a piece, `apply`
stays on it. Given none, `apply` is the true function, and `pull` lets everything through.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np
from scipy import sparse

from deepcover_lab.network.arrays import Array, slices
from deepcover_lab.network.window import Window

GATHER, GATHERED = 70, 12  # what a position and each of its values cost to gather, in multiplications
WIDEST_TILE = 128  # values
CACHE_VALUES = 2**16
MANY_PRODUCTS = 2**22  # from here it pays to look for zeros

type Support = tuple[Array, list[sparse.csr_array]]


class Op:
    is_piecewise_linear = True

    def piece(self, inputs: list[Array]) -> Array | None:
        return None

    def apply(self, inputs: list[Array], piece: Array | None) -> Array:
        raise NotImplementedError

    def pull(self, gradient: Array, piece: Array | None) -> list[Array]:
        """The gradient at each input, from the gradient at the output."""
        raise NotImplementedError

    def support(self) -> Support:
        """Outputs that read the same values form a group: each output's group, and what the groups read."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Dense(Op):
    kernel: Array  # (channels in, channels out), applied at each position
    bias: Array
    positions: int = 1

    def apply(self, inputs: list[Array], piece: Array | None) -> Array:
        result = inputs[0].reshape(-1, len(self.kernel)) @ self.kernel
        result += self.bias
        return result.reshape(len(inputs[0]), -1)

    def pull(self, gradient: Array, piece: Array | None) -> list[Array]:
        return [(gradient.reshape(-1, len(self.bias)) @ self.kernel.T).reshape(len(gradient), -1)]

    @cached_property
    def absolute(self) -> Dense:
        """What takes the inputs' half-widths to the outputs'."""
        return replace(self, kernel=np.abs(self.kernel), bias=np.zeros_like(self.bias))

    def support(self) -> Support:
        return _tiled(
            sparse.eye_array(self.positions, dtype=bool), np.ones((1, len(self.kernel))), self.bias.size
        )


@dataclass(frozen=True, eq=False)
class Convolution(Op):
    window: Window
    kernel: Array  # (taps, channels in, channels out); zero between different groups
    bias: Array
    groups: int = 1

    def apply(self, inputs: list[Array], piece: Array | None) -> Array:
        (window, kernel, bias), x = self._tiles, inputs[0]
        result = np.empty((len(x), len(bias)), np.result_type(x, kernel))
        for rows in self._in_cache(len(x)):
            gathered = window.gather(x[rows]).reshape(-1, len(kernel))
            np.matmul(gathered, kernel, out=result[rows].reshape(len(gathered), -1))
            result[rows] += bias
        return result

    def pull(self, gradient: Array, piece: Array | None) -> list[Array]:
        (window, kernel, _), into = self._tiles, self.kernel.shape[1]
        by_place = gradient.reshape(-1, kernel.shape[1])
        if gradient.size * len(kernel) > MANY_PRODUCTS:
            places = np.flatnonzero(np.abs(by_place) @ np.ones(kernel.shape[1], gradient.dtype))
            if len(places) < len(by_place) / 3:  # as when one neuron is pulled back
                parts = (by_place[places] @ kernel.T).reshape(-1, window.taps.shape[1], into)
                return [window.scatter(parts, places, len(gradient))]
        result = np.empty((len(gradient), window.positions, into), np.result_type(gradient, kernel))
        for rows in self._in_cache(len(gradient)):
            parts = gradient[rows].reshape(-1, kernel.shape[1]) @ kernel.T
            result[rows] = window.scatter_all(parts.reshape(-1, window.taps.size, into))
        return [result.reshape(len(gradient), -1)]

    @cached_property
    def absolute(self) -> Convolution:
        return replace(self, kernel=np.abs(self.kernel), bias=np.zeros_like(self.bias))

    def _in_cache(self, batch: int) -> Iterator[slice]:
        return slices(batch, CACHE_VALUES // (self._tiles[0].taps.size * self.kernel.shape[1]))

    @cached_property
    def _tiles(self) -> tuple[Window, Array, Array]:
        """The same map, for several outputs at a time: with few channels, gathering costs more than multiplying."""
        (_, into, out), outputs = self.kernel.shape, len(self.window.taps)

        def cost(tiling: tuple[Window, Array]) -> float:
            return tiling[0].taps.size * (GATHER + into * (GATHERED + len(tiling[1]) * out))

        counts = [count for count in range(1, max(WIDEST_TILE // out, 1) + 1) if outputs % count == 0]
        window, places = min(map(self.window.tiled, counts), key=cost)
        kernel = np.zeros((window.taps.shape[1], len(places), into, out), self.kernel.dtype)
        np.add.at(kernel, (places, np.arange(len(places))[:, None]), self.kernel)
        return window, kernel.swapaxes(1, 2).reshape(-1, len(places) * out), np.tile(self.bias, outputs)

    def support(self) -> Support:
        reads = np.eye(self.groups).repeat(self.kernel.shape[1] // self.groups, axis=1)
        return _tiled(self.window.matrix(), reads, len(self.bias) // self.groups)


@dataclass(frozen=True, eq=False)
class Linear(Op):
    """A sum of sparse maps of the inputs: scaling, averaging, adding, and all that only moves values."""

    matrices: tuple[sparse.csr_array, ...]  # each (size out, size in)
    bias: Array | float = 0.0

    def apply(self, inputs: list[Array], piece: Array | None) -> Array:
        return reduce(partial(np.add, order="C"), [*map(_times, self._factors, inputs), self.bias])

    def pull(self, gradient: Array, piece: Array | None) -> list[Array]:
        return [np.ascontiguousarray(_times(factor.T, gradient)) for factor in self._factors]

    @cached_property
    def absolute(self) -> Linear:
        return Linear(tuple(map(abs, self.matrices)))

    @cached_property
    def _factors(self) -> list[sparse.csr_array | Array]:
        """A matrix that only scales each value, as in batch normalisation, is given as its diagonal."""
        return [matrix.data if _is_diagonal(matrix) else matrix for matrix in self.matrices]

    def support(self) -> Support:
        stored = [
            sparse.csr_array((np.ones(m.nnz, bool), m.indices, m.indptr), m.shape) for m in self.matrices
        ]
        return np.arange(stored[0].shape[0]), stored


@dataclass(frozen=True, eq=False)
class MaxPool(Op):
    """Its piece is the input that wins each window."""

    window: Window
    channels: int

    @cached_property
    def rivals(self) -> Array:
        """(size out, taps): the inputs in each window. Padding points past the last input."""
        inputs = self.window.taps[:, None, :] * self.channels + np.arange(self.channels)[:, None]
        return inputs.reshape(-1, self.window.taps.shape[1])

    @cached_property
    def window_of(self) -> Array:
        """For each input, a window that holds it, or -1."""
        windows = np.full((self.window.positions + 1) * self.channels, -1, np.int32)
        windows[self.rivals] = np.arange(len(self.rivals))[:, None]
        return windows

    def piece(self, inputs: list[Array]) -> Array:
        values = self._values(inputs[0])
        is_best = (values == values.max(axis=1, keepdims=True)).view(np.uint8)
        places = np.arange(values.shape[1], dtype=np.min_scalar_type(values.shape[1]))
        tap = (is_best * places[:, None]).max(axis=1)  # several times quicker than argmax along a short axis
        return self.rivals.take(tap + np.arange(0, self.rivals.size, values.shape[1]), mode="clip")

    def apply(self, inputs: list[Array], piece: Array | None) -> Array:
        if piece is None:
            return self._values(inputs[0]).max(axis=1)
        return np.take_along_axis(inputs[0], piece, axis=1)

    def _values(self, x: Array) -> Array:
        """(batch, taps, size out)."""
        return self._by_tap.gather(x, -np.inf).reshape(len(x), -1, len(self.rivals))

    @cached_property
    def _by_tap(self) -> Window:
        return Window(np.ascontiguousarray(self.window.taps.T), self.window.positions)

    def pull(self, gradient: Array, piece: Array | None) -> list[Array]:
        if piece is None:
            parts = gradient.reshape(-1, 1, self.channels).repeat(self.window.taps.shape[1], axis=1)
            return [self.window.scatter(parts, np.arange(len(parts)), len(gradient))]
        summed = np.zeros((len(gradient), self.window.positions * self.channels), gradient.dtype)
        winners = piece + np.arange(0, summed.size, summed.shape[1])[:, None]
        np.add.at(summed.ravel(), winners.ravel(), gradient.ravel())
        return [summed]

    def support(self) -> Support:
        return _tiled(self.window.matrix(), np.eye(self.channels), 1)


@dataclass(frozen=True, eq=False)
class Activation(Op):
    """`leak * u` on piece 0 (u < 0), `u` on piece 1, and `cap` on piece 2 (u > cap)."""

    leak: Array | float = 0.0
    cap: float = math.inf

    @cached_property
    def _is_relu(self) -> bool:
        return not np.any(self.leak) and self.cap == math.inf

    def piece(self, inputs: list[Array]) -> Array:
        piece = (inputs[0] >= 0).view(np.int8)
        return piece if self.cap == math.inf else piece + (inputs[0] > self.cap)

    def apply(self, inputs: list[Array], piece: Array | None) -> Array:
        if piece is None and self._is_relu:
            return inputs[0].clip(0, np.inf)  # several times quicker than np.maximum
        piece = self.piece(inputs) if piece is None else piece
        return np.where(piece == 2, self.cap, self.pull(inputs[0], piece)[0])

    def pull(self, gradient: Array, piece: Array | None) -> list[Array]:
        if piece is None:
            return [gradient]
        if self._is_relu:
            return [gradient * piece]
        return [np.where(piece == 0, gradient * self.leak, gradient * (piece == 1))]


class Curve(Op):
    """An activation that is not piecewise linear. Only its wiring is known here."""

    is_piecewise_linear = False

    def pull(self, gradient: Array, piece: Array | None) -> list[Array]:
        return [gradient]


@dataclass(frozen=True, eq=False)
class Lookup(Op):
    """A table's row for each id. It has no slope: it is a constant while the ids are, as in every search."""

    table: Array

    def apply(self, inputs: list[Array], piece: Array | None) -> Array:
        return self.table.take(inputs[0].astype(int), axis=0, mode="clip").reshape(len(inputs[0]), -1)

    def pull(self, gradient: Array, piece: Array | None) -> list[Array]:
        return [np.zeros_like(gradient[:, :: self.table.shape[1]])]


@dataclass(frozen=True, eq=False)
class Standardise(Op):
    """Only wiring and slopes: each group of values is divided by its own spread, as in LayerNormalization.

    The slopes are those with the spread held at 1. It is common to a group, so it leaves their order as it is.
    """

    groups: Array  # (size,): each value's group; all are equally large
    gain: Array | float = 1.0
    centres: bool = True  # is the group's mean subtracted first?
    is_piecewise_linear = False

    @cached_property
    def _members(self) -> sparse.csr_array:
        size = len(self.groups)
        return sparse.csr_array((np.ones(size, bool), (self.groups, np.arange(size))))

    def pull(self, gradient: Array, piece: Array | None) -> list[Array]:
        scaled = gradient * self.gain
        means = (self._members @ scaled.T).T * (self._members.shape[0] / len(self.groups))
        share = 1 if self.centres else 1e-3  # through the spread, a value still reaches all of its group
        return [scaled - share * means[:, self.groups]]

    def support(self) -> Support:
        return self.groups, [self._members]


class ValueByValue(Linear):
    """Only wiring: each output reads the few values that the matrices name, as in Multiply."""

    is_piecewise_linear = False


@dataclass(frozen=True, eq=False)
class Opaque(Op):
    """A layer that only Keras can run. Each output is taken to read every input."""

    input_sizes: tuple[int, ...]
    size: int
    is_piecewise_linear = False

    def pull(self, gradient: Array, piece: Array | None) -> list[Array]:
        return [np.abs(gradient).max(axis=1, keepdims=True).repeat(size, axis=1) for size in self.input_sizes]

    def support(self) -> Support:
        everything = [sparse.csr_array(np.ones((1, size), bool)) for size in self.input_sizes]
        return np.zeros(self.size, int), everything


def _is_diagonal(matrix: sparse.csr_array) -> bool:
    steps = np.arange(matrix.shape[1] + 1)
    return np.array_equal(matrix.indptr, steps) and np.array_equal(matrix.indices, steps[:-1])


def _times(matrix: sparse.sparray | Array, rows: Array) -> Array:
    """`rows @ matrix.T`. Long rows are quicker one at a time than transposed."""
    if matrix.ndim == 1:
        return rows * matrix
    is_long = rows.shape[1] > 20_000 and len(rows)
    return np.stack([matrix @ row for row in rows]) if is_long else (matrix @ rows.T).T


def _tiled(positions: sparse.sparray, channels: Array, outputs_per_group: int) -> Support:
    # Asked for CSR, SciPy lists every entry's row and column first, which takes several times as long.
    reads = sparse.kron(positions, sparse.csr_array(channels.astype(bool))).tocsr()
    reads.eliminate_zeros()
    return np.arange(reads.shape[0]).repeat(outputs_per_group), [reads]
