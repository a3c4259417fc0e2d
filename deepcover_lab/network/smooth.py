"""Operations that are not piecewise linear, with their gradients, for a library that gives none.

Here a *piece* is what the gradient needs of the forward pass. With none, `pull` lets everything through.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special

from deepcover_lab.network.arrays import Array
from deepcover_lab.network.ops import Op, Support

_CUBIC, _STEEPNESS = 0.044715, math.sqrt(8 / math.pi)


def _softplus(x: Array) -> Array:
    return np.logaddexp(0, x)


def _gate(gate: Callable[[Array], Any], slope: Callable[[Array, Array], Any]) -> tuple[Any, Any]:
    """`x * gate(x)`. `slope` is the gate's, from x and the gate's value."""
    return lambda x: x * gate(x), lambda x: [(g := gate(x)) + x * slope(x, g)]


def _stepping(function: Callable[..., Any]) -> tuple[Any, Any]:
    return function, lambda *x: [0] * len(x)


# Each function, and its slope in each of its inputs. Settings follow the inputs.
FORMULAS: dict[str, tuple[Callable[..., Any], Callable[..., list[Any]]]] = {
    "sigmoid": (special.expit, lambda x: [(s := special.expit(x)) * (1 - s)]),
    "log_sigmoid": (special.log_expit, lambda x: [special.expit(-x)]),
    "tanh": (np.tanh, lambda x: [1 - np.tanh(x) ** 2]),
    "softplus": (_softplus, lambda x: [special.expit(x)]),
    "softsign": (lambda x: x / (1 + abs(x)), lambda x: [(1 + abs(x)) ** -2]),
    "elu": (
        lambda x, depth, gain, width: gain * np.where(x > 0, x, depth * np.expm1(x / width)),
        lambda x, depth, gain, width: [gain * np.where(x > 0, 1, depth / width * np.exp(x / width))],
    ),
    "clip": (
        lambda x, slope, shift, low, high: np.clip(slope * x + shift, low, high),
        lambda x, slope, shift, low, high: [slope * ((low < (y := slope * x + shift)) & (y < high))],
    ),
    "threshold": (lambda x, least: x * (x > least), lambda x, least: [x > least]),
    "silu": _gate(special.expit, lambda x, g: g * (1 - g)),
    "swish": (
        lambda x, gain: x * special.expit(gain * x),
        lambda x, gain: FORMULAS["silu"][1](gain * x),
    ),
    "hard_silu": _gate(lambda x: np.clip(x / 6 + 0.5, 0, 1), lambda x, g: (abs(x) < 3) / 6),
    "mish": _gate(lambda x: np.tanh(_softplus(x)), lambda x, g: (1 - g * g) * special.expit(x)),
    "gelu": _gate(special.ndtr, lambda x, g: np.exp(-x * x / 2) / math.sqrt(2 * math.pi)),
    "gelu_tanh": _gate(
        lambda x: special.expit(_STEEPNESS * x * (1 + _CUBIC * x * x)),
        lambda x, g: g * (1 - g) * _STEEPNESS * (1 + 3 * _CUBIC * x * x),
    ),
    "gelu_sigmoid": _gate(lambda x: special.expit(1.702 * x), lambda x, g: 1.702 * g * (1 - g)),
    "exp": (np.exp, lambda x: [np.exp(x)]),
    "log": (np.log, lambda x: [1 / x]),
    "erf": (special.erf, lambda x: [2 / math.sqrt(math.pi) * np.exp(-x * x)]),
    "sin": (np.sin, lambda x: [np.cos(x)]),
    "cos": (np.cos, lambda x: [-np.sin(x)]),
    "power": (lambda x, power: x**power, lambda x, power: [power * x ** (power - 1)]),
    "product": (np.multiply, lambda a, b: [b, a]),
    "quotient": (np.divide, lambda a, b: [1 / b, -a / (b * b)]),
    "where": (np.where, lambda chosen, a, b: [0, chosen != 0, chosen == 0]),
    **{
        step.__name__: _stepping(step)
        for step in (np.sign, np.floor, np.ceil, np.rint, np.trunc, np.equal, np.not_equal, np.greater)
        + (np.greater_equal, np.less, np.less_equal, np.logical_not, np.logical_and, np.logical_or)
    },
}


@dataclass(frozen=True, eq=False)
class Formula(Op):
    """One of `FORMULAS`, value by value, of inputs that have one size."""

    name: str
    size: int
    settings: tuple[float, ...] = ()
    arity: int = 1
    is_piecewise_linear = False

    def piece(self, inputs: list[Array]) -> Array:
        slopes = np.empty((len(inputs[0]), self.arity, self.size), inputs[0].dtype)
        with np.errstate(all="ignore"):
            for place, slope in enumerate(FORMULAS[self.name][1](*inputs, *self.settings)):
                slopes[:, place] = slope
        slopes[~np.isfinite(slopes)] = 0  # such as a square root's at zero
        return slopes

    def apply(self, inputs: list[Array], piece: Array | None) -> Array:
        with np.errstate(all="ignore"):
            return FORMULAS[self.name][0](*inputs, *self.settings).astype(inputs[0].dtype, copy=False)

    def pull(self, gradient: Array, piece: Array | None) -> list[Array]:
        return [gradient if piece is None else gradient * piece[:, place] for place in range(self.arity)]

    def support(self) -> Support:
        return np.arange(self.size), [sparse.eye_array(self.size, dtype=bool, format="csr")] * self.arity


@dataclass(frozen=True, eq=False)
class _RowByRow(Op):
    """Each output reads the whole of its own row."""

    rows: int
    width: int
    is_piecewise_linear = False

    def piece(self, inputs: list[Array]) -> Array:
        return inputs[0]

    def apply(self, inputs: list[Array], piece: Array | None) -> Array:
        return self._apply(self._as_rows(inputs[0])).reshape(len(inputs[0]), -1)

    def pull(self, gradient: Array, piece: Array | None) -> list[Array]:
        gradient = self._as_rows(gradient)
        if piece is None:
            return [gradient.sum(axis=2).repeat(self.width, axis=1)]
        return [self._pull(gradient, self._as_rows(piece)).reshape(len(gradient), -1)]

    def support(self) -> Support:
        return np.arange(self.rows).repeat(self.width), [_blocks(self.rows, self.width)]

    def _as_rows(self, x: Array) -> Array:
        return x.reshape(-1, self.rows, self.width)

    def _apply(self, x: Array) -> Array:
        raise NotImplementedError

    def _pull(self, gradient: Array, x: Array) -> Array:
        raise NotImplementedError


class Softmax(_RowByRow):
    def _apply(self, x: Array) -> Array:
        return special.softmax(x, axis=2)

    def _pull(self, gradient: Array, x: Array) -> Array:
        shares = self._apply(x)
        return shares * (gradient - np.vecdot(gradient, shares)[..., None])


class LogSoftmax(_RowByRow):
    def _apply(self, x: Array) -> Array:
        return special.log_softmax(x, axis=2)

    def _pull(self, gradient: Array, x: Array) -> Array:
        return gradient - special.softmax(x, axis=2) * gradient.sum(axis=2, keepdims=True)


@dataclass(frozen=True, eq=False)
class StandardiseRows(_RowByRow):
    """Gives each row a mean square of one and, if it `centres`, a mean of zero."""

    epsilon: float
    centres: bool = True

    def _apply(self, x: Array) -> Array:
        x = self._centred(x)
        return x / self._size(x)

    def _pull(self, gradient: Array, x: Array) -> Array:
        size = self._size(x := self._centred(x))
        along = np.mean(gradient * x, axis=2, keepdims=True) / size**2
        return self._centred(gradient - along * x) / size

    def _centred(self, x: Array) -> Array:
        return x - x.mean(axis=2, keepdims=True) if self.centres else x

    def _size(self, x: Array) -> Array:
        return np.sqrt(np.mean(x * x, axis=2, keepdims=True) + self.epsilon)


@dataclass(frozen=True, eq=False)
class MatrixProduct(Op):
    """(stack, rows, inner) @ (stack, inner, columns), as in attention.

    Each output is taken to read the whole of both its matrices.
    """

    stack: int
    rows: int
    inner: int
    columns: int
    is_piecewise_linear = False

    def piece(self, inputs: list[Array]) -> Array:
        return np.concatenate(inputs, axis=1)

    def apply(self, inputs: list[Array], piece: Array | None) -> Array:
        return np.matmul(*self._matrices(*inputs)).reshape(len(inputs[0]), -1)

    def pull(self, gradient: Array, piece: Array | None) -> list[Array]:
        if piece is None:
            piece = np.ones((1, self.stack * self.inner * (self.rows + self.columns)), gradient.dtype)
        left, right = self._matrices(*np.split(piece, [self.stack * self.rows * self.inner], axis=1))
        gradient = gradient.reshape(-1, self.stack, self.rows, self.columns)
        return [part.reshape(len(gradient), -1) for part in (gradient @ right.mT, left.mT @ gradient)]

    def support(self) -> Support:
        reads = [_blocks(self.stack, side * self.inner) for side in (self.rows, self.columns)]
        return np.arange(self.stack).repeat(self.rows * self.columns), reads

    def _matrices(self, left: Array, right: Array) -> tuple[Array, Array]:
        return (
            left.reshape(-1, self.stack, self.rows, self.inner),
            right.reshape(-1, self.stack, self.inner, self.columns),
        )


def _blocks(count: int, width: int) -> sparse.csr_array:
    """Row i reads the i-th run of `width` values."""
    size = count * width
    return sparse.csr_array((np.ones(size, bool), np.arange(size), np.arange(0, size + 1, width)))
