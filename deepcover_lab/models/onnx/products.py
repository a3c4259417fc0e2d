"""Matrix products of any shape, as operations of the NumPy network."""

import math
import string

import numpy as np
from scipy import sparse

from deepcover_lab.models.onnx.builder import Builder, Operand, View, moved
from deepcover_lab.models.onnx.graph import Step
from deepcover_lab.network.ops import Dense
from deepcover_lab.network.smooth import MatrixProduct


def product(step: Step, operands: list[Operand], builder: Builder) -> View | None:
    if step.kind == "Einsum":
        return _einsum(step.get("equation").replace(" ", ""), operands, builder)
    left, right, *bias = operands
    if not (isinstance(left, View) or isinstance(right, View)):
        return None
    left = moved(left, np.transpose) if step.get("transA") else left
    right = moved(right, np.transpose) if step.get("transB") else right
    result = _matmul(left, right, builder)
    return builder.sum([result, *bias], [step.get("alpha", 1.0), step.get("beta", 1.0)])


def _matmul(left: Operand, right: Operand, builder: Builder) -> View:
    """As NumPy's, but a vector's axis of length one stays."""
    if len(left.shape) == 1:
        left = moved(left, np.expand_dims, 0)
    if len(right.shape) == 1:
        right = moved(right, np.expand_dims, 1)
    if not isinstance(left, View):
        turned = _matmul(moved(right, np.matrix_transpose), left.mT, builder)
        return moved(turned, np.matrix_transpose)
    stack = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    (rows, inner), columns = left.shape[-2:], right.shape[-1]
    shape = (*stack, rows, columns)
    if not isinstance(right, View) and right.size == inner * columns:
        kernel = np.ascontiguousarray(right.reshape(inner, columns), builder.dtype)
        dense = Dense(kernel, np.zeros(columns, builder.dtype), math.prod(shape[:-1]))
        return builder.add(dense, [left], shape)
    left, right = (moved(x, np.broadcast_to, (*stack, *x.shape[-2:])) for x in (left, right))
    if isinstance(right, View):
        return builder.add(MatrixProduct(math.prod(stack), rows, inner, columns), [left, right], shape)
    blocks = [sparse.kron(sparse.eye_array(rows), kernel.T) for kernel in right.reshape(-1, inner, columns)]
    return builder.linear([(builder.tensor(left), sparse.block_diag(blocks))], 0.0, shape)


def _einsum(equation: str, operands: list[Operand], builder: Builder) -> View | None:
    """Those of two operands that are a matrix product once their axes are gathered."""
    given, arrow, result = equation.partition("->")
    if len(operands) != 2 or not arrow:
        return None
    spare = "".join(letter for letter in string.ascii_letters if letter not in equation)
    dots = [len(x.shape) - len(axes.replace("...", "")) for axes, x in zip(given.split(","), operands)]
    spelt = zip([*given.split(","), result], [*dots, max(dots)])
    left, right, result = (axes.replace("...", spare[:count][::-1]) for axes, count in spelt)
    sides = dict(zip(left + right, operands[0].shape + operands[1].shape))
    stack = [axis for axis in left if axis in right and axis in result]
    inner = [axis for axis in left if axis in right and axis not in result]
    rows, columns = [axis for axis in left if axis not in right], [axis for axis in right if axis not in left]
    is_plain = all(
        len(set(axes)) == len(axes) and tuple(map(sides.get, axes)) == x.shape
        for axes, x in zip((left, right), operands)
    )
    if not is_plain or sorted(stack + rows + columns) != sorted(result):
        return None

    def gathered(operand: Operand, axes: str, *groups: list[str]) -> Operand:
        operand = moved(operand, np.transpose, [axes.index(axis) for group in groups for axis in group])
        return moved(operand, np.reshape, [math.prod(sides[axis] for axis in group) for group in groups])

    first = gathered(operands[0], left, stack, rows, inner)
    second = gathered(operands[1], right, stack, inner, columns)
    made = stack + rows + columns
    view = moved(_matmul(first, second, builder), np.reshape, [sides[axis] for axis in made])
    return moved(view, np.transpose, [made.index(axis) for axis in result])
