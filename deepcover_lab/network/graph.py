"""A network as a graph of operations: the forward pass and its pull-back."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from deepcover_lab.network.arrays import Array, uneven
from deepcover_lab.network.ops import Op

# For each edited layer, (batch, neurons): the u that its activation is given instead. NaN leaves a neuron be.
type Edits = Mapping[str, Array]
SMALL = 40_000  # neurons; up to here an LP over the whole network pays
MODEST = 200_000  # up to here compiling a model's passes costs more than it saves


class Linearised(Protocol):
    def u(self, layer: str) -> Array: ...

    def pull(self, weights: Mapping[str, Array]) -> Array: ...


class Engine(Protocol):
    """What a search runs on: this network, or the user's model."""

    @property
    def lanes(self) -> int:
        """How many inputs it differentiates at about the price of one."""

    def run(self, x: Array, layers: Iterable[str], edits: Edits | None = None) -> dict[str, Array]: ...

    def forward(self, x: Array, layers: Iterable[str], edits: Edits | None = None) -> Linearised: ...


class Node(NamedTuple):
    name: str
    op: Op
    inputs: tuple[int, ...]  # tensor 0 is the network's input; a node's number is its output tensor's


@dataclass(frozen=True)
class Layer:
    """The neurons behind one activation. `u` and `v` number its tensors in the graph."""

    name: str
    shape: tuple[int, ...]
    activation: str
    u: int
    v: int
    channels_first: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def grid(self) -> Array:
        """(rows, columns, channels): the neurons' numbers, laid out as feature maps."""
        numbers = np.arange(self.size).reshape(self.shape)
        numbers = np.moveaxis(numbers, 0, -1) if self.channels_first else numbers
        return numbers.reshape(-1, *(1, *numbers.shape)[-2:])


@dataclass(frozen=True, eq=False)
class Network:
    nodes: dict[int, Node]  # in the order they run
    layers: dict[str, Layer]
    lanes: ClassVar[int] = 1

    @property
    def output(self) -> str:
        return next(reversed(self.layers))

    @property
    def neurons(self) -> int:
        return sum(layer.size for layer in self.layers.values())

    @property
    def is_small(self) -> bool:
        return self.neurons <= SMALL

    @property
    def is_modest(self) -> bool:
        return self.neurons <= MODEST

    def before(self, layers: Iterable[str]) -> list[int]:
        """The nodes that these layers' u depend on, in the order they run."""
        needed = {self.layers[name].u for name in layers}
        for number in reversed(self.nodes):
            if number in needed:
                needed.update(self.nodes[number].inputs)
        return [number for number in self.nodes if number in needed]

    def obstacle(self, layers: Iterable[str]) -> str | None:
        """The first step on the way to these layers that is not piecewise linear, if any."""
        nodes = (self.nodes[number] for number in self.before(layers))
        return next((node.name for node in nodes if not node.op.is_piecewise_linear), None)

    def forward(
        self,
        x: Array,
        layers: Iterable[str],
        edits: Edits | None = None,
        pattern: Mapping[int, Array | None] | None = None,
    ) -> Pass:
        """Run x (batch, size) as deep as `layers`. Nodes in `pattern` are held on that piece."""
        edited = {self.layers[name].v: values for name, values in (edits or {}).items()}
        done = Pass(self, {0: x}, dict(pattern or {}))
        for number in self.before(layers):
            node = self.nodes[number]
            inputs = [done.tensors[tensor] for tensor in node.inputs]
            done.tensors[number] = node.op.apply(inputs, done.pattern.get(number))
            if number in edited:
                done.free[number] = np.isnan(edited[number])
                given = node.op.apply([edited[number]], None)
                done.tensors[number] = np.where(done.free[number], done.tensors[number], given)
        return done

    def run(self, x: Array, layers: Iterable[str], edits: Edits | None = None) -> dict[str, Array]:
        """Each layer's u, (batch, neurons)."""
        names = list(layers)
        done = self.forward(x, names, edits)
        return {name: done.u(name) for name in names}

    def slopes(self, layer: str, weights: Array, source: str | None = None) -> Array:
        """How a weighted sum of `layer`'s u leans on the v of the adjacent `source`, or else on the input.

        Whatever bends lets all its inputs through. (batch, layer's neurons) -> (batch, source's size).
        """
        stops = {other.v for other in self.layers.values()} if source else set()
        gradients = {self.layers[layer].u: weights}
        for number in reversed(self.nodes):
            if number in gradients and number not in stops:
                _pull_through(self.nodes[number], gradients.pop(number), None, gradients)
        return gradients[self.layers[source].v if source else 0]

    def feature_slopes(self, layer: str, table: Array, source: str | None = None) -> Array:
        """`slopes`, of the sum of each row's neurons. `table` is (features, neurons)."""
        weights = np.zeros((len(table), self.layers[layer].size), np.float32)
        np.put_along_axis(weights, table, 1, axis=1)
        return self.slopes(layer, weights, source)

    def receptive_field(self, layer: str, neurons: Array) -> Array:
        """A flat mask of the input values that can reach these neurons."""
        return self.slopes(layer, uneven(np.isin(np.arange(self.layers[layer].size), neurons))[None])[0] != 0


@dataclass(eq=False)
class Pass:
    """What one forward pass computed, and the linear map that holds around it."""

    network: Network
    tensors: dict[int, Array]
    pattern: dict[int, Array | None]
    free: dict[int, Array] = field(default_factory=dict)  # for edited nodes: the neurons left alone

    def u(self, layer: str) -> Array:
        return self.tensors[self.network.layers[layer].u]

    def piece(self, number: int) -> Array | None:
        if number not in self.pattern:
            node = self.network.nodes[number]
            self.pattern[number] = node.op.piece([self.tensors[tensor] for tensor in node.inputs])
        return self.pattern[number]

    def pull(self, weights: Mapping[str, Array]) -> Array:
        """The gradient, at the input, of a weighted sum of the layers' u."""
        gradients: dict[int, Array] = {}
        for name, values in weights.items():
            _accumulate(gradients, self.network.layers[name].u, values)
        return self.pull_tensors(gradients)

    def pull_tensors(self, gradients: dict[int, Array]) -> Array:
        """A pass over one input pulls back any number of gradients."""
        for number in reversed(self.network.nodes):
            if number in gradients:
                gradient = gradients.pop(number)
                if number in self.free:
                    gradient = gradient * self.free[number]
                _pull_through(self.network.nodes[number], gradient, self.piece(number), gradients)
        return gradients[0]


def _pull_through(node: Node, gradient: Array, piece: Array | None, gradients: dict[int, Array]) -> None:
    for tensor, part in zip(node.inputs, node.op.pull(gradient, piece)):
        _accumulate(gradients, tensor, part)


def _accumulate(gradients: dict[int, Array], tensor: int, part: Array) -> None:
    gradients[tensor] = gradients[tensor] + part if tensor in gradients else part
