"""The part of a network that some neurons depend on, as a network of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Network, Node
from deepcover_lab.network.ops import Activation, Convolution, Dense, Linear, MaxPool, Op
from deepcover_lab.network.window import Window
from deepcover_lab.proofs.budget import CALL, GaveUp


@dataclass(frozen=True, eq=False)
class Cone:
    """`network` reads only the input values `inputs`, and its layers hold only `neurons`, in that order."""

    network: Network
    neurons: Mapping[str, Array]
    inputs: Array
    sizes: dict[int, int]  # of each tensor

    def places(self, layer: str, neurons: Sequence[int]) -> Array:
        return np.searchsorted(self.neurons[layer], neurons)

    @cached_property
    def work(self) -> dict[int, float]:
        """What it costs to take one row of numbers between the input and each tensor."""
        work, total = {}, 4.0 * len(self.inputs)
        for number, node in self.network.nodes.items():
            work[number] = total = total + _work_for_each_output(node.op) * self.sizes[number]
        return work

    @property
    def bends(self) -> int:
        return sum(
            self.sizes[n]
            for n, node in self.network.nodes.items()
            if isinstance(node.op, Activation | MaxPool)
        )

    def cost(self, rows: int, tensor: int | None = None) -> float:
        tensor = len(self.work) if tensor is None else tensor
        return rows * self.work[tensor] + 4 * CALL * tensor


def cone_of(network: Network, neurons: Mapping[str, Array]) -> Cone:
    """Each layer's neurons are given in rising order. The cone may hold more of them."""
    wanted = {network.layers[name].u: chosen for name, chosen in neurons.items()}
    parts = {}
    for number in reversed(network.before(neurons)):
        node = network.nodes[number]
        parts[number] = _, _, reads = _restricted(node.op, wanted[number])
        for tensor, read in zip(node.inputs, reads):
            wanted[tensor] = np.union1d(wanted.get(tensor, read), read)

    nodes: dict[int, Node] = {}
    sizes, held = {0: len(wanted[0])}, {0: (0, wanted[0])}

    def add(node: Node, size: int) -> int:
        number = len(nodes) + 1
        nodes[number], sizes[number] = node, size
        return number

    def pick(tensor: int, values: Array) -> int:
        number, there = held[tensor]
        if len(there) == len(values):
            return number
        chooser = sparse.eye_array(len(there), format="csr")[np.searchsorted(there, values)]
        return add(Node("pick", Linear((chooser,)), (number,)), len(values))

    for number, (op, made, reads) in reversed(parts.items()):
        node = network.nodes[number]
        held[number] = add(Node(node.name, op, tuple(map(pick, node.inputs, reads))), len(made)), made
    layers, kept = {}, {}
    for name in neurons:
        tensor, kept[name] = held[network.layers[name].u]
        if not tensor:  # a layer that reads the input itself
            raise GaveUp
        layers[name] = replace(network.layers[name], shape=kept[name].shape, u=tensor, v=-1)
    return Cone(Network(nodes, layers), kept, wanted[0], sizes)


def _restricted(op: Op, outputs: Array) -> tuple[Op, Array, list[Array]]:
    """An operation that makes at least these outputs; those that it makes; and what it reads of each input."""
    if type(op) is Activation:
        leak = np.asarray(op.leak, float)
        return Activation(leak[outputs] if leak.ndim else float(leak), op.cap), outputs, [outputs]
    if type(op) is Linear:
        rows = [matrix[outputs] for matrix in op.matrices]
        reads = [_at_least_one(np.unique(matrix.indices)) for matrix in rows]
        matrices = tuple(matrix[:, read].astype(float) for matrix, read in zip(rows, reads))
        bias = np.asarray(op.bias, float)
        return Linear(matrices, bias[outputs] if bias.ndim else float(bias)), outputs, reads
    if type(op) is MaxPool:
        window, read = _window(op.rivals[outputs], op.window.positions * op.channels)
        return MaxPool(window, 1), outputs, [read]
    if type(op) is not Dense and type(op) is not Convolution:
        raise GaveUp
    positions, channels = map(np.unique, np.divmod(outputs, len(op.bias)))
    kernel, bias = op.kernel[..., channels].astype(float), op.bias[channels].astype(float)
    made, depth = _values_at(positions, channels, len(op.bias)), kernel.shape[-2]
    if isinstance(op, Dense):
        return Dense(kernel, bias, len(positions)), made, [_values_at(positions, np.arange(depth), depth)]
    window, read = _window(op.window.taps[positions], op.window.positions)
    return Convolution(window, kernel, bias), made, [_values_at(read, np.arange(depth), depth)]


def _window(taps: Array, padding: int) -> tuple[Window, Array]:
    """The same taps into only the positions that they read, and those positions."""
    read = _at_least_one(np.unique(taps[taps < padding]))
    return Window(np.searchsorted(read, taps), len(read)), read


def _at_least_one(read: Array) -> Array:
    """A value that reads only padding still needs an input, which tells the size of the batch."""
    return read if len(read) else np.zeros(1, int)


def _values_at(positions: Array, channels: Array, depth: int) -> Array:
    return (positions[:, None] * depth + channels).ravel()


def _work_for_each_output(op: Op) -> float:
    """Products of dense matrices are far quicker, number for number, than anything else."""
    if isinstance(op, Dense | Convolution):
        return 2 + op.kernel[..., 0].size * (1 / 12 if isinstance(op, Dense) else 1 / 12 + 3 / len(op.bias))
    if isinstance(op, Linear):
        return 4 + sum(matrix.nnz / matrix.shape[0] for matrix in op.matrices)
    return 8 * op.rivals.shape[1] if isinstance(op, MaxPool) else 10
