"""A cone over one box of inputs as a MILP in Pyomo. If it has no solution, nothing in the box does what is asked."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyomo.core as pyo
from pyomo.core.expr.numeric_expr import LinearExpression
from scipy import sparse

from deepcover_lab.criteria.changes import Seen, SignChange
from deepcover_lab.network.ops import Activation, Array, MaxPool, Op
from deepcover_lab.proofs.bounds import bias_of
from deepcover_lab.proofs.cone import Cone
from deepcover_lab.proofs.demands import Demand, Question

FEW_STEPS = 16  # an input with more values than this is taken as continuous


@dataclass(frozen=True, eq=False)
class Piece:
    """One box, with each tensor's bounds on it, the grid's step, and the slack of each layer's signs."""

    cone: Cone
    low: Mapping[int, Array]
    high: Mapping[int, Array]
    step: Array
    slack: Mapping[str, Array]


def neuron_milp(piece: Piece, layer: str, neuron: int, side: int, level: float) -> Any:
    """Can `side` times the neuron's u reach the level?"""
    model = pyo.ConcreteModel("stuck_neuron")
    u = _Copy(piece, model).u(layer, [neuron])[0]
    model.reaches = pyo.Constraint(expr=side * u >= level)
    model.objective = pyo.Objective(expr=side * u, sense=pyo.maximize)
    return model


def pair_milp(piece: Piece, question: Question, seen: Mapping[str, Seen]) -> Any:
    """Can two inputs in the box meet every demand?"""
    model = pyo.ConcreteModel("pair")
    model.way, model.flips = pyo.Var(pyo.Any, dense=False, within=pyo.Binary), pyo.Var(pyo.Any, dense=False, bounds=(0, 1))
    model.changes, model.keeps = pyo.Constraint(pyo.Any), pyo.Constraint(pyo.Any)
    model.x1, model.x2 = pyo.Block(), pyo.Block()
    copies = _Copy(piece, model.x1), _Copy(piece, model.x2)
    for role, demand in enumerate(question):
        _ask_change(model, role, copies, demand, seen[demand.layer])
        _ask_rest(model, role, copies, demand)
    model.objective = pyo.Objective(expr=0 * model.x1.x[int(piece.cone.inputs[0])])
    return model


def _ask_change(model: Any, role: int, copies: tuple["_Copy", "_Copy"], demand: Demand, seen: Seen) -> None:
    values = (copy.u(demand.layer, demand.neurons) for copy in copies)
    for place, (neuron, u1, u2) in enumerate(zip(demand.neurons, *values)):
        on1, on2 = copies[0].is_positive(u1), copies[1].is_positive(u2)
        if isinstance(demand.change, SignChange):
            model.changes[role, neuron] = on1 + on2 == 1
            continue
        model.keeps[role, neuron] = on1 == on2
        ways = list(demand.ways(seen))
        model.changes[role, neuron] = sum(model.way[role, neuron, way] for way in range(len(ways))) == 1
        for way, rows in enumerate(ways):
            for number, (first, second, least) in enumerate(rows):
                slack = (abs(first) + abs(second)) * copies[0].slack[id(u1)]
                least = float(np.broadcast_to(least, len(demand.neurons))[place]) - slack
                lowest = sum(min(factor * u.lb, factor * u.ub) for factor, u in ((first, u1), (second, u2)))
                floor = lowest + (least - lowest) * model.way[role, neuron, way]
                model.changes[role, neuron, way, number] = first * u1 + second * u2 >= floor


def _ask_rest(model: Any, role: int, copies: tuple["_Copy", "_Copy"], demand: Demand) -> None:
    for neuron, u1, u2 in zip(demand.rest, *(copy.u(demand.layer, demand.rest) for copy in copies)):
        flip = copies[0].is_positive(u1) - copies[1].is_positive(u2)
        if demand.spare:
            model.keeps[role, neuron, "up"] = flip <= model.flips[role, neuron]
            model.keeps[role, neuron, "down"] = -flip <= model.flips[role, neuron]
        else:
            model.keeps[role, neuron] = flip == 0
        if (move := demand.move + 2 * copies[0].slack[id(u1)]) < np.inf:
            model.keeps[role, neuron, "near"] = (-move, u2 - u1, move)
    if demand.spare and demand.rest:
        model.keeps[role, "omega"] = sum(model.flips[role, neuron] for neuron in demand.rest) <= demand.spare


class _Copy:
    """The cone at one input. `x[i]` is an input value, and `value[t, i]` place i of the cone's tensor t."""

    def __init__(self, piece: Piece, block: Any) -> None:
        self._piece, self._block, cone = piece, block, piece.cone
        block.x, block.value = pyo.Var(pyo.Any, dense=False), pyo.Var(pyo.Any, dense=False)
        block.on = pyo.Var(pyo.Any, dense=False, within=pyo.Binary)
        block.steps = pyo.Var(pyo.Any, dense=False, within=pyo.Integers)
        block.row = pyo.Constraint(pyo.Any)
        self.slack: dict[int, float] = {}
        self._signs: dict[int, Any] = {}
        self._tensors = {0: [*map(self._input, cone.inputs.tolist(), piece.low[0], piece.high[0], piece.step)]}
        layers = {layer.u: name for name, layer in cone.network.layers.items()}
        for number, node in cone.network.nodes.items():
            inputs = [value for tensor in node.inputs for value in self._tensors[tensor]]
            self._tensors[number] = [
                self._value(number, place, terms, constant, is_neuron=number in layers)
                for place, (terms, constant) in enumerate(self._outputs(number, node.op, inputs))
            ]
            if number in layers:
                self.slack |= zip(map(id, self._tensors[number]), piece.slack[layers[number]].tolist())

    def u(self, layer: str, neurons: Any) -> list[Any]:
        cone = self._piece.cone
        return [self._tensors[cone.network.layers[layer].u][place] for place in cone.places(layer, neurons)]

    def is_positive(self, u: Any) -> Any:
        """The sign that the model computes, which within the slack of zero may be either."""
        if id(u) not in self._signs:
            name, slack = (*np.ravel(u.index()).tolist(), "sign"), self.slack.get(id(u), 0.0)
            self._signs[id(u)] = self._binary(name, u, 0.0, slack)
        return self._signs[id(u)]

    def _input(self, number: int, low: float, high: float, step: float) -> Any:
        x = _bounded(self._block.x[number], low, high)
        if 0 < high - low < FEW_STEPS * step:
            steps = _bounded(self._block.steps[number], 0, round((high - low) / step))
            self._block.row[number, "grid"] = x == float(low) + float(step) * steps
        return x

    def _outputs(self, number: int, op: Op, inputs: list[Any]) -> Iterable[tuple[list[tuple[float, Any]], float]]:
        """Each as a weighted sum of variables, and a constant."""
        size = self._piece.cone.sizes[number]
        if isinstance(op, Activation):
            for place, (u, leak) in enumerate(zip(inputs, np.broadcast_to(op.leak, size).tolist())):
                if u.lb >= 0:
                    terms = [(1.0, u)]
                else:
                    terms = [(leak, u), (1 - leak, self._above((number, place, "relu"), u, 0.0))]
                yield [*terms, (-1.0, self._above((number, place, "cap"), u, op.cap))], 0.0
        elif isinstance(op, MaxPool):
            for place, rivals in enumerate(op.rivals.tolist()):
                yield [(1.0, self._largest((number, place), [inputs[i] for i in rivals if i < len(inputs)]))], 0.0
        else:
            matrix = sparse.csr_array(np.hstack(op.pull(np.eye(size), None)))
            for place, bias in enumerate(bias_of(op, size).tolist()):
                row = slice(*matrix.indptr[place : place + 2])
                yield [*zip(matrix.data[row].tolist(), (inputs[i] for i in matrix.indices[row].tolist()))], bias

    def _value(self, tensor: int, place: int, terms: list[tuple[float, Any]], constant: float, is_neuron: bool) -> Any:
        terms = [(factor, value) for factor, value in terms if factor and value is not None]
        if len(terms) == 1 and terms[0][0] == 1 and not constant and not is_neuron:
            return terms[0][1]
        ends = self._piece.low[tensor][place], self._piece.high[tensor][place]
        value = _bounded(self._block.value[tensor, place], *ends)
        factors, values = zip((-1.0, value), *terms)
        self._block.row[tensor, place] = LinearExpression(linear_coefs=factors, linear_vars=values) == -constant
        return value

    def _above(self, name: tuple[Any, ...], u: Any, bend: float) -> Any:
        """`max(u - bend, 0)`, or None if that is zero throughout."""
        if u.ub <= bend:
            return None
        slack = 0.0 if bend else self.slack.get(id(u), 0.0)
        on = self._binary(name, u, bend, 0.0) if bend else self.is_positive(u)
        part, row = _bounded(self._block.value[name], 0, u.ub - bend), self._block.row
        row[*name, "at least"] = part >= u - bend
        row[*name, "if on"] = part <= u - bend + slack + max(bend - u.lb, 0) * (1 - on)
        row[*name, "if off"] = part <= slack + (u.ub - bend) * on
        return part

    def _binary(self, name: tuple[Any, ...], u: Any, bend: float, slack: float) -> Any:
        on = _bounded(self._block.on[name], int(u.lb > bend + slack), int(u.ub >= bend - slack))
        self._block.row[*name, "on"] = u >= u.lb + (bend - slack - u.lb) * on
        self._block.row[*name, "off"] = u <= bend + slack + (u.ub - bend - slack) * on
        return on

    def _largest(self, name: tuple[int, int], values: list[Any]) -> Any:
        best = max(values, key=lambda value: value.lb)
        rivals = [best, *(value for value in values if value is not best and value.ub > best.lb)]
        if len(rivals) == 1:
            return best
        top, row = max(value.ub for value in rivals), self._block.row
        largest = _bounded(self._block.value[*name, "max"], best.lb, top)
        wins = [_bounded(self._block.on[*name, number], 0, 1) for number in range(len(rivals))]
        row[*name, "one wins"] = sum(wins) == 1
        for number, (value, win) in enumerate(zip(rivals, wins)):
            row[*name, number, "at least"] = largest >= value
            row[*name, number, "if it wins"] = largest <= value + (top - value.lb) * (1 - win)
        return largest


def _bounded(variable: Any, low: float, high: float) -> Any:
    variable.bounds = float(min(low, high)), float(max(low, high))
    return variable
