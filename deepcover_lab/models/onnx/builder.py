"""Grows the NumPy network. A tensor of the graph is a view of one of the network's, so moving values is free."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from deepcover_lab.network.arrays import Array, Shape
from deepcover_lab.network.building import affine, copying, numbered
from deepcover_lab.network.graph import Node
from deepcover_lab.network.ops import Convolution, Dense, Linear, MaxPool, Op
from deepcover_lab.network.smooth import Formula
from deepcover_lab.network.window import Window


@dataclass(frozen=True, eq=False)
class View:
    tensor: int
    places: Array  # in the shape that the graph has: where each value lies in the tensor
    is_sole: bool = True  # nothing else reads the tensor

    @property
    def shape(self) -> Shape:
        return self.places.shape


type Operand = View | Array  # the second is a constant


def moved(operand: Any, move: Any, *args: Any) -> Any:
    """Applies a NumPy function that only moves values."""
    if isinstance(operand, View):
        return replace(operand, places=np.asarray(move(operand.places, *args)))
    return move(operand, *args)


@dataclass(eq=False)
class Builder:
    dtype: Any
    sizes: dict[int, int]
    nodes: dict[int, Node] = field(default_factory=dict)
    name: str = ""  # of the step in hand

    def add(self, op: Op, inputs: Sequence[Operand], shape: Shape) -> View:
        """The operation gets each input in C order, and gives its output so."""
        return self._node(op, [self.tensor(operand) for operand in inputs], shape)

    def tensor(self, operand: Operand) -> int:
        """One that holds just these values, in C order."""
        if isinstance(operand, View):
            in_order = np.array_equal(operand.places.ravel(), np.arange(self.sizes[operand.tensor]))
            if in_order:
                return operand.tensor
            return self.linear([(operand.tensor, self.matrix(operand))], 0.0, operand.shape).tensor
        nothing = sparse.csr_array((operand.size, self.sizes[0]), dtype=self.dtype)
        return self.linear([(0, nothing)], operand, operand.shape).tensor

    def matrix(self, view: View, factor: Any = 1.0) -> sparse.csr_array:
        return copying(view.places, self.sizes[view.tensor], factor, self.dtype)

    def linear(self, terms: Sequence[tuple[int, Any]], shift: Any, shape: Shape) -> View:
        """The sum of a matrix times each tensor."""
        matrices: dict[int, Any] = {}
        for tensor, matrix in terms:
            matrices[tensor] = matrices[tensor] + matrix if tensor in matrices else matrix
        bias = np.broadcast_to(shift, shape).astype(self.dtype).ravel() if np.any(shift) else 0.0
        op = Linear(tuple(sparse.csr_array(m, dtype=self.dtype) for m in matrices.values()), bias)
        return self._node(op, list(matrices), shape)

    def sum(self, operands: Sequence[Operand], factors: Sequence[float]) -> View:
        shape = np.broadcast_shapes(*(operand.shape for operand in operands))
        views = [(x, factor) for x, factor in zip(operands, factors) if isinstance(x, View)]
        shift = sum(x * factor for x, factor in zip(operands, factors) if not isinstance(x, View))
        if len(views) == 1:
            return self.affine(*views[0], shift)
        terms = [(x.tensor, self.matrix(moved(x, np.broadcast_to, shape), factor)) for x, factor in views]
        return self.linear(terms, shift, shape)

    def affine(self, view: View, scale: Any, shift: Any = 0.0) -> View:
        shape = np.broadcast_shapes(view.shape, np.shape(scale), np.shape(shift))
        view = moved(view, np.broadcast_to, shape)
        if (np.all(scale == 1) and not np.any(shift)) or self._fold(view, scale, shift):
            return view
        op = affine(view.places, self.sizes[view.tensor], scale, shift, self.dtype)
        return self._node(op, [view.tensor], shape)

    def formula(self, name: str, operands: Sequence[Operand], *settings: float) -> View:
        shape = np.broadcast_shapes(*(operand.shape for operand in operands))
        op = Formula(name, math.prod(shape), settings, len(operands))
        return self.add(op, [moved(operand, np.broadcast_to, shape) for operand in operands], shape)

    def largest(self, operands: Sequence[Operand], sign: int = 1) -> View:
        """Value by value; with `sign` -1, the smallest."""
        shape = np.broadcast_shapes(*(operand.shape for operand in operands))
        terms, shift = [], np.zeros((len(operands), *shape))
        for row, operand in enumerate(operands):
            if isinstance(operand, View):
                places = np.full(shift.shape, -1)
                places[row] = operand.places
                terms.append((operand.tensor, self.matrix(View(operand.tensor, places))))
            else:
                shift[row] = operand
        return self.largest_row(self.linear(terms, shift, shift.shape), sign)

    def largest_row(self, rows: View, sign: int = 1) -> View:
        """Along the first axis. It is a max-pool, so that the LP and the proofs know it."""
        count, *shape = rows.shape
        pool = MaxPool(Window(numbered((1, count)), count), math.prod(shape))
        return self.affine(self.add(pool, [self.affine(rows, sign)], tuple(shape)), sign)

    def _node(self, op: Op, inputs: Sequence[int], shape: Shape) -> View:
        number = len(self.nodes) + 1
        self.nodes[number], self.sizes[number] = Node(self.name, op, tuple(inputs)), math.prod(shape)
        return View(number, numbered(shape))

    def _fold(self, view: View, scale: Any, shift: Any) -> bool:
        """Puts a bias or a batch normalisation into the dense layer or the convolution that it follows."""
        node = self.nodes.get(view.tensor)
        if not (view.is_sole and node and isinstance(op := node.op, Dense | Convolution)):
            return False
        if view.places.size != self.sizes[view.tensor]:
            return False
        spread = np.full((2, view.places.size), np.nan)
        spread[0, view.places], spread[1, view.places] = scale, shift
        by_channel = spread.reshape(2, -1, len(op.bias))
        if (by_channel != by_channel[:, :1]).any():
            return False
        scale, shift = by_channel[:, 0]
        kernel, bias = (op.kernel * scale).astype(self.dtype), (op.bias * scale + shift).astype(self.dtype)
        self.nodes[view.tensor] = node._replace(op=replace(op, kernel=kernel, bias=bias))
        return True
