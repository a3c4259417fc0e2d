"""A cone over one box of inputs as a MILP. If that has no solution, nothing in the box does what is asked."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from deepcover_lab.criteria.changes import SignChange, Statistics
from deepcover_lab.lp.milp import MilpWriter, Name
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.ops import Activation, MaxPool, Op
from deepcover_lab.proofs.bounds import bends_within, bias_of
from deepcover_lab.proofs.cone import Cone
from deepcover_lab.proofs.demands import Demand, Question

FEW_STEPS = 16  # an input with more values than this is taken as continuous
type Terms = list[tuple[float, Any]]


@dataclass(frozen=True, eq=False)
class Piece:
    """One box, with each tensor's bounds on it, the grid's step, and the slack of each layer's u."""

    cone: Cone
    low: Mapping[int, Array]
    high: Mapping[int, Array]
    step: Array
    slack: Mapping[str, Array]

    @property
    def open_bends(self) -> int:
        count = 0
        for number, (_, op, (first, *_)) in self.cone.network.nodes.items():
            if isinstance(op, Activation):
                count += bends_within(op, self.low[first], self.high[first]).sum()
            elif isinstance(op, MaxPool):
                count += (self.low[number] < self.high[number]).sum()
        return int(count)


def neuron_milp(piece: Piece, layer: str, neuron: int, side: int, level: float) -> MilpWriter:
    """Can `side` times the neuron's u reach the level?"""
    milp = MilpWriter("stuck_neuron")
    [u] = _Copy(piece, milp, "x").u(layer, [neuron])
    milp.require(("reaches", neuron), side * u >= level)
    milp.maximise(side * u)
    return milp


def pair_milp(piece: Piece, question: Question, stats: Mapping[str, Statistics]) -> MilpWriter:
    """Can two inputs in the box meet every demand?"""
    milp = MilpWriter("pair")
    copies = _Copy(piece, milp, "x1"), _Copy(piece, milp, "x2")
    for role, demand in enumerate(question):
        _ask_change(milp, role, copies, demand, stats[demand.layer])
        _ask_rest(milp, role, copies, demand)
    milp.maximise(0 * milp.variables[0])
    return milp


def _ask_change(
    milp: MilpWriter, role: int, copies: Sequence[_Copy], demand: Demand, stats: Statistics
) -> None:
    values = (copy.u(demand.layer, demand.neurons) for copy in copies)
    for place, (neuron, u1, u2) in enumerate(zip(demand.neurons, *values)):
        on1, on2 = copies[0].is_positive(u1), copies[1].is_positive(u2)
        if isinstance(demand.change, SignChange):
            milp.require(("flips", role, neuron), on1 + on2 == 1)
            continue
        milp.require(("keeps_sign", role, neuron), on1 == on2)
        ways = list(demand.ways(stats))
        taken = [milp.variable(("way", role, neuron, way), 0, 1, whole=True) for way in range(len(ways))]
        milp.require(("one_way", role, neuron), sum(taken) == 1)
        for way, rows in enumerate(ways):
            for number, (first, second, least) in enumerate(rows):
                slack = (abs(first) + abs(second)) * copies[0].slack[id(u1)]
                least = float(np.broadcast_to(least, len(demand.neurons))[place]) - slack
                lowest = sum(min(factor * u.lb, factor * u.ub) for factor, u in ((first, u1), (second, u2)))
                floor = lowest + (least - lowest) * taken[way]
                milp.require(("changes", role, neuron, way, number), first * u1 + second * u2 >= floor)


def _ask_rest(milp: MilpWriter, role: int, copies: Sequence[_Copy], demand: Demand) -> None:
    flips = []
    for neuron, u1, u2 in zip(demand.rest, *(copy.u(demand.layer, demand.rest) for copy in copies)):
        turn = copies[0].is_positive(u1) - copies[1].is_positive(u2)
        if demand.spare:
            flips.append(milp.variable(("has_flipped", role, neuron), 0, 1))
            milp.require(("turns_off", role, neuron), turn <= flips[-1])
            milp.require(("turns_on", role, neuron), -turn <= flips[-1])
        else:
            milp.require(("keeps_sign", role, neuron), turn == 0)
        if (move := demand.move + 2 * copies[0].slack[id(u1)]) < np.inf:
            milp.require(("stays_near", role, neuron), (-move, u2 - u1, move))
    if flips:
        milp.require(("omega", role), sum(flips) <= demand.spare)


class _Copy:
    """The cone at one input, `x`. Then `x_value[t, i]` is place i of the cone's tensor t, and `x_on` a binary."""

    def __init__(self, piece: Piece, milp: MilpWriter, x: str) -> None:
        self._piece, self._milp, self._x, cone = piece, milp, x, piece.cone
        self.slack: dict[int, float] = {}
        self._signs: dict[int, Any] = {}
        self._tensors = {
            0: [*map(self._input, cone.inputs.tolist(), piece.low[0], piece.high[0], piece.step)]
        }
        layers = {layer.u: name for name, layer in cone.network.layers.items()}
        for number, node in cone.network.nodes.items():
            inputs = [value for tensor in node.inputs for value in self._tensors[tensor]]
            self._tensors[number] = [
                self._value(number, place, terms, constant, is_neuron=number in layers)
                for place, (terms, constant) in enumerate(self._outputs(number, node.op, inputs))
            ]
            if number in layers:
                self.slack |= zip(map(id, self._tensors[number]), piece.slack[layers[number]].tolist())

    def u(self, layer: str, neurons: Sequence[int]) -> list[Any]:
        cone = self._piece.cone
        return [self._tensors[cone.network.layers[layer].u][place] for place in cone.places(layer, neurons)]

    def is_positive(self, u: Any) -> Any:
        """The sign that the model computes, which within the slack of zero may be either."""
        if id(u) not in self._signs:
            name, slack = (*u.index(), "sign"), self.slack[id(u)]
            self._signs[id(u)] = on = self._binary(name, u.lb > slack, u.ub >= -slack)
            self._require((*name, "on"), u >= u.lb - (slack + u.lb) * on)
            self._require((*name, "off"), u <= slack + (u.ub - slack) * on)
        return self._signs[id(u)]

    def _input(self, number: int, low: float, high: float, step: float) -> Any:
        x = self._milp.variable((self._x, number), low, high)
        if 0 < high - low < FEW_STEPS * step:
            steps = self._milp.variable(
                (f"{self._x}_steps", number), 0, round((high - low) / step), whole=True
            )
            self._require((number, "grid"), x == float(low) + float(step) * steps)
        return x

    def _outputs(self, number: int, op: Op, inputs: list[Any]) -> Iterator[tuple[Terms, float]]:
        """Each as a weighted sum of variables, and a constant."""
        size = self._piece.cone.sizes[number]
        if isinstance(op, Activation):
            for place, (u, leak) in enumerate(zip(inputs, np.broadcast_to(op.leak, size).tolist())):
                terms = [(1.0, u)]
                if u.lb < 0:
                    terms = [(leak, u), (1 - leak, self._excess((number, place, "relu"), u, 0.0))]
                yield [*terms, (-1.0, self._excess((number, place, "cap"), u, op.cap))], 0.0
        elif isinstance(op, MaxPool):
            for place, rivals in enumerate(op.rivals.tolist()):
                yield (
                    [(1.0, self._largest((number, place), [inputs[i] for i in rivals if i < len(inputs)]))],
                    0.0,
                )
        else:
            matrix = sparse.csr_array(np.hstack(op.pull(np.eye(size), None)))
            for place, bias in enumerate(bias_of(op, size).tolist()):
                row = slice(*matrix.indptr[place : place + 2])
                yield (
                    [*zip(matrix.data[row].tolist(), (inputs[i] for i in matrix.indices[row].tolist()))],
                    bias,
                )

    def _value(self, tensor: int, place: int, terms: Terms, constant: float, is_neuron: bool) -> Any:
        terms = [(factor, value) for factor, value in terms if factor and value is not None]
        if len(terms) == 1 and terms[0][0] == 1 and not constant and not is_neuron:
            return terms[0][1]
        value = self._variable(
            (tensor, place), self._piece.low[tensor][place], self._piece.high[tensor][place]
        )
        self._require((tensor, place), self._milp.weighted_sum([(-1.0, value), *terms]) == -constant)
        return value

    def _excess(self, name: Name, u: Any, bend: float) -> Any:
        """`max(u - bend, 0)`, or None if that is zero throughout."""
        if u.ub <= bend:
            return None
        is_neuron = not bend and id(u) in self.slack
        slack = self.slack[id(u)] if is_neuron else 0.0
        on = self.is_positive(u) if is_neuron else self._binary(name, u.lb >= bend)
        excess = self._variable(name, 0, u.ub - bend)
        self._require((*name, "at least"), excess >= u - bend)
        self._require((*name, "if on"), excess <= u - bend + slack + max(bend - u.lb, 0) * (1 - on))
        self._require((*name, "if off"), excess <= slack + (u.ub - bend) * on)
        return excess

    def _largest(self, name: Name, values: list[Any]) -> Any:
        best = max(values, key=lambda value: value.lb)
        rivals = [best, *(value for value in values if value is not best and value.ub > best.lb)]
        if len(rivals) == 1:
            return best
        top = max(value.ub for value in rivals)
        largest = self._variable((*name, "max"), best.lb, top)
        wins = [self._binary((*name, n)) for n in range(len(rivals))]
        self._require((*name, "one wins"), sum(wins) == 1)
        for number, (value, win) in enumerate(zip(rivals, wins)):
            self._require((*name, number, "at least"), largest >= value)
            self._require((*name, number, "if it wins"), largest <= value + (top - value.lb) * (1 - win))
        return largest

    def _variable(self, name: Name, low: float, high: float) -> Any:
        return self._milp.variable((f"{self._x}_value", *name), low, high)

    def _binary(self, name: Name, least: bool = False, most: bool = True) -> Any:
        return self._milp.variable((f"{self._x}_on", *name), least, most, whole=True)

    def _require(self, name: Name, relation: Any) -> None:
        self._milp.require((f"{self._x}_network", *name), relation)
