"""What each value of a network can be over boxes of inputs.

Intervals go forward. Where they leave a sign open, the value is pulled back to the input between two lines
at each bend, as in CROWN (Zhang et al., 2018).
"""

from dataclasses import dataclass

import numpy as np

from deepcover_lab.criteria.changes import Interval
from deepcover_lab.network.arrays import Array, slices
from deepcover_lab.network.ops import Activation, Convolution, Dense, Linear, MaxPool, Op
from deepcover_lab.proofs.budget import Budget
from deepcover_lab.proofs.cone import Cone

CHUNK = 2**15  # numbers pulled back at once, which keeps them in the processor's cache
type Known = dict[int, Interval]


@dataclass(frozen=True, eq=False)
class Plane:
    """Row by row, `slope @ x + offset`. `losses` is what each activation's two lines added to it."""

    slope: Array
    offset: Array
    losses: dict[int, Array]

    def highest(self, low: Array, high: Array) -> Array:
        return self.offset + np.maximum(self.slope * low, self.slope * high).sum(axis=1)


class Bounds:
    """`low[t]` and `high[t]` are (boxes, size) for each tensor t. `known` holds bounds on larger boxes."""

    def __init__(self, cone: Cone, box: Interval, budget: Budget, known: Known | None = None) -> None:
        self.cone, self.budget = cone, budget
        self.low, self.high = {0: box[0]}, {0: box[1]}
        self._lines: dict[int, tuple[Array, ...]] = {}
        budget.spend(3 * cone.cost(3 * len(box[0])))
        for number, node in cone.network.nodes.items():
            first = node.inputs[0]
            if isinstance(node.op, Activation):
                if self._lines:  # before the first bend, intervals lose nothing
                    self.tighten(first, bends_within(node.op, self.low[first], self.high[first]))
                low, high, self._lines[number] = _activation(node.op, self.low[first], self.high[first])
            elif isinstance(node.op, MaxPool):
                low, high, self._lines[number] = _max_pool(node.op, self.low[first], self.high[first])
            else:
                low, high = _linear(node.op, [(self.low[t], self.high[t]) for t in node.inputs])
            if known and number in known:
                low, high = np.maximum(low, known[number][0]), np.minimum(high, known[number][1])
            self.low[number], self.high[number] = low, high

    def u(self, layer: str) -> Interval:
        tensor = self.cone.network.layers[layer].u
        return self.low[tensor], self.high[tensor]

    def known(self, boxes: Array) -> Known:
        """What parts of these boxes can start from."""
        tensors = [self.cone.network.nodes[number].inputs[0] for number in self._lines]
        return {tensor: (self.low[tensor][boxes], self.high[tensor][boxes]) for tensor in tensors}

    def tighten(self, tensor: int, wanted: Array) -> None:
        """`wanted` is a mask, (boxes, size)."""
        boxes, places = np.nonzero(wanted)
        self.budget.require(self.cone.cost(2 * len(boxes), tensor))
        at_once = max(16, CHUNK // max(self.cone.sizes.values()))
        for rows in slices(len(boxes), at_once):
            at = box, place = boxes[rows], places[rows]
            ends = self.low[0][box], self.high[0][box]
            self.high[tensor][at] = np.fmin(
                self.high[tensor][at], self.above(tensor, box, place, 1).highest(*ends)
            )
            self.low[tensor][at] = np.fmax(
                self.low[tensor][at], -self.above(tensor, box, place, -1).highest(*ends)
            )

    def above(self, tensor: int, boxes: Array, places: Array | int, sign: int) -> Plane:
        """For each box, a plane over it that `sign` times the tensor's value at that place never passes."""
        self.budget.spend(self.cone.cost(len(boxes), tensor))
        pulled, offset, losses = {tensor: np.zeros((len(boxes), self.cone.sizes[tensor]))}, 0.0, {}
        pulled[tensor][np.arange(len(boxes)), places] = sign
        while number := max(pulled):
            node, weights = self.cone.network.nodes[number], pulled.pop(number)
            if isinstance(node.op, Activation):
                slope, slope_gap, shift, shift_gap = (
                    line.take(boxes, axis=0) for line in self._lines[number]
                )
                size = np.abs(weights)
                losses[node.inputs[0]] = size * shift_gap
                offset += np.vecdot(weights, shift) + np.vecdot(size, shift_gap)
                parts = [weights * slope + size * slope_gap]
            elif isinstance(node.op, MaxPool):
                upper, slope, shift, lower = (line.take(boxes, axis=0) for line in self._lines[number])
                rising = np.maximum(weights, 0)
                offset += np.vecdot(rising, shift)
                parts = node.op.pull(
                    np.where(weights > 0, rising * slope, weights), np.where(weights > 0, upper, lower)
                )
            else:
                offset += weights @ bias_of(node.op, weights.shape[1])
                parts = node.op.pull(weights, None)
            for source, part in zip(node.inputs, parts):
                pulled[source] = pulled[source] + part if source in pulled else part
        return Plane(pulled[0], np.asarray(offset), losses)


def intervals(cone: Cone, box: Interval, budget: Budget) -> Interval:
    """Of the cone's last tensor. These alone cost a third as much as `Bounds` at its cheapest."""
    budget.spend(cone.cost(len(box[0])))
    ends = {0: box}
    for number, (_, op, inputs) in cone.network.nodes.items():
        low, high = ends[inputs[0]]
        if isinstance(op, Activation) and np.any(np.less(op.leak, 0)):
            ends[number] = _activation(op, low, high)[:2]
        elif isinstance(op, Activation | MaxPool):
            ends[number] = op.apply([low], None), op.apply([high], None)
        else:
            ends[number] = _linear(op, [ends[tensor] for tensor in inputs])
    return ends[number]


def bends_within(op: Activation, low: Array, high: Array) -> Array:
    return ((low < 0) & (high > 0)) | ((low < op.cap) & (high > op.cap))


def bias_of(op: Op, size: int) -> Array:
    assert isinstance(op, Dense | Convolution | Linear)
    return np.tile(op.bias, size // np.size(op.bias))


def _linear(op: Op, inputs: list[Interval]) -> Interval:
    assert isinstance(op, Dense | Convolution | Linear)
    middle = op.apply([(low + high) / 2 for low, high in inputs], None)
    reach = op.absolute.apply([(high - low) / 2 for low, high in inputs], None)
    return middle - reach, middle + reach


def _activation(op: Activation, low: Array, high: Array) -> tuple[Array, Array, tuple[Array, ...]]:
    """Its range, and the lines above and below it, as the mean and half the gap of their slopes and shifts."""
    middle = (low + high) / 2
    slope = op.pull(np.ones_like(low), op.piece([middle]))[0]
    at_low, at_high, at_middle = (op.apply([u], None) for u in (low, high, middle))
    least, most = np.minimum(at_low, at_high), np.maximum(at_low, at_high)
    shift, (slope_gap, shift_gap) = at_middle - slope * middle, np.zeros((2, *low.shape))

    at = np.nonzero(bends_within(op, low, high))
    u = np.array([low[at], high[at], *(np.clip(bend, low[at], high[at]) for bend in (0, op.cap))])
    v = Activation(np.broadcast_to(op.leak, low.shape)[at], op.cap).apply([u], None)
    chord, sags = (v[1] - v[0]) / (u[1] - u[0]), 2 * at_middle[at] < v[0] + v[1]
    upper, lower = np.where(sags, chord, slope[at]), np.where(sags, slope[at], chord)
    # Whatever its slope, a line that clears the ends and the bends clears all that lies between them.
    over, under = (v - upper * u).max(axis=0), (v - lower * u).min(axis=0)
    slope[at], slope_gap[at] = (upper + lower) / 2, (upper - lower) / 2
    shift[at], shift_gap[at] = (over + under) / 2, (over - under) / 2
    least[at], most[at] = v.min(axis=0), v.max(axis=0)
    return least, most, (slope, slope_gap, shift, shift_gap)


def _max_pool(op: MaxPool, low: Array, high: Array) -> tuple[Array, Array, tuple[Array, ...]]:
    """The maximum is at least its likeliest input, and at most the larger of one input and all others' top."""
    leader, likeliest, most = op.piece([high]), op.piece([low + high]), op.apply([high], None)
    floor = np.take_along_axis(low, leader, axis=1)
    others = np.pad(high, ((0, 0), (0, 1)), constant_values=-np.inf)[:, op.rivals]
    second = np.maximum(np.where(op.rivals == leader[..., None], -np.inf, others).max(axis=2), floor)
    slope = np.divide(most - second, most - floor, out=np.zeros_like(most), where=most > floor)
    return op.apply([low], None), most, (leader, slope, second - slope * floor, likeliest)
