"""The small network around a few neurons of a feature map: the inputs that they read, and all that those touch.

Masks are flat, with one entry for each value of a tensor.
"""

import hashlib
import math
import pickle
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Network, Node
from deepcover_lab.network.ops import Activation, Convolution, Dense, Linear, MaxPool, Op
from deepcover_lab.network.window import Window

CROPPABLE = (Activation, Convolution, Dense, Linear, MaxPool)
WORTHWHILE = 3  # times fewer values
SMALL_MATRIX = 2**17


class Patch(NamedTuple):
    network: Network
    inputs: Array  # its inputs' places in the whole input
    movable: Array  # a mask of those that reach no neuron of the source outside the patch
    neurons: dict[str, Array]  # its neurons' numbers in the two layers
    form: bytes  # patches of one form compute the same function


def patch_around(network: Network, source: str, target: str, decision: Array) -> Patch | None:
    """None if it would save little."""
    numbers, (first, last) = network.before([target]), (network.layers[name] for name in (source, target))
    if any(type(network.nodes[number].op) not in CROPPABLE for number in numbers):
        return None
    read = _needed(network, numbers, {last.u: np.isin(np.arange(last.size), decision)})
    touched = {0: read[0]}
    for number in network.before([source]):
        touched[number] = _touched(
            network.nodes[number].op, [touched[t] for t in network.nodes[number].inputs]
        )
    kept = _needed(network, numbers, {last.u: read[last.u], first.v: touched[first.u]})
    if WORTHWHILE * sum(map(np.count_nonzero, kept.values())) > sum(map(len, kept.values())):
        return None

    nodes: dict[int, Node] = {}
    tensors, form = {0: 0}, hashlib.sha256()

    def add(node: Node) -> int:
        form.update(
            pickle.dumps([getattr(node.op, part, None) for part in ("window", "matrices", "bias", "leak")])
        )
        nodes[len(nodes) + 1] = node._replace(op=_plainest(node.op))
        return len(nodes)

    for number in numbers:
        name, op, inputs = network.nodes[number]
        given, feeds = [kept[t] for t in inputs], tuple(tensors[t] for t in inputs)
        if isinstance(op, Activation) and not np.array_equal(given[0], kept[number]):
            choice = sparse.eye_array(np.count_nonzero(given[0]), dtype=np.float32, format="csr")
            feeds = (add(Node(name, Linear((choice[kept[number][given[0]]],)), feeds)),)
        tensors[number] = add(Node(name, _cropped(op, given, kept[number]), feeds))
    neurons = {source: np.flatnonzero(kept[first.v]), target: np.flatnonzero(kept[last.u])}
    ends = {source: (nodes[tensors[first.v]].inputs[0], tensors[first.v])}
    ends[target] = tensors[last.u], add(Node(target, Activation(), (tensors[last.u],)))  # its v is never read
    layers = {
        n: replace(network.layers[n], shape=(len(neurons[n]), 1), u=u, v=v) for n, (u, v) in ends.items()
    }
    return Patch(Network(nodes, layers), np.flatnonzero(kept[0]), read[0][kept[0]], neurons, form.digest())


def _needed(network: Network, numbers: list[int], wanted: dict[int, Array]) -> dict[int, Array]:
    """Masks of all that the wanted values are computed from. Where windows read or write, in whole positions."""
    masks, blocks = dict(wanted), dict.fromkeys([0, *numbers], 1)
    for number in reversed(numbers):
        node = network.nodes[number]
        into, out = _channels(node.op)
        masks[number] = _in_blocks(masks[number], math.lcm(blocks[number], out))
        for tensor, mask in zip(node.inputs, _read(node.op, masks[number])):
            masks[tensor], blocks[tensor] = masks.get(tensor, False) | mask, math.lcm(blocks[tensor], into)
    return masks | {0: _in_blocks(masks[0], blocks[0])}


def _channels(op: Op) -> tuple[int, int]:
    """At each position, going in and coming out."""
    if isinstance(op, Convolution | Dense):
        return op.kernel.shape[-2], op.kernel.shape[-1]
    return (op.channels, op.channels) if isinstance(op, MaxPool) else (1, 1)


def _in_blocks(mask: Array, size: int) -> Array:
    return _positions(mask, size).repeat(size)


def _positions(mask: Array, channels: int) -> Array:
    return np.any(mask.reshape(-1, channels), axis=1)


def _read(op: Op, outputs: Array) -> list[Array]:
    if isinstance(op, Linear):
        return [np.bincount(m[outputs].indices, minlength=m.shape[1]) > 0 for m in op.matrices]
    into, out = _channels(op)
    places = _positions(outputs, out)
    if isinstance(op, Convolution | MaxPool):
        places = np.bincount(op.window.taps[places].ravel(), minlength=op.window.positions + 1)[:-1] > 0
    return [places.repeat(into)]


def _touched(op: Op, inputs: list[Array]) -> Array:
    if isinstance(op, Linear):
        return np.any([abs(matrix) @ mask for matrix, mask in zip(op.matrices, inputs)], axis=0)
    into, out = _channels(op)
    places = _positions(inputs[0], into)
    if isinstance(op, Convolution | MaxPool):
        places = np.any(np.append(places, False)[op.window.taps], axis=1)
    return places.repeat(out)


def _cropped(op: Op, inputs: list[Array], outputs: Array) -> Op:
    """The same kernel, on fewer positions."""
    into, out = _channels(op)
    if isinstance(op, Convolution | MaxPool):
        numbers = (
            np.append(_positions(inputs[0], into), True).cumsum(dtype=np.int32) - 1
        )  # padding comes last
        return replace(op, window=Window(numbers[op.window.taps[_positions(outputs, out)]], int(numbers[-1])))
    if isinstance(op, Dense):
        numbers = _positions(inputs[0], into).cumsum(dtype=np.int32) - 1
        return Convolution(
            Window(numbers[_positions(outputs, out), None], numbers[-1] + 1), op.kernel[None], op.bias
        )
    if isinstance(op, Linear):
        matrices = tuple(matrix[outputs][:, mask] for matrix, mask in zip(op.matrices, inputs))
        return Linear(
            matrices, np.broadcast_to(op.bias, len(outputs))[outputs] if np.ndim(op.bias) else op.bias
        )
    assert isinstance(op, Activation)
    return replace(op, leak=np.asarray(op.leak)[outputs]) if np.ndim(op.leak) else op


def _plainest(op: Op) -> Op:
    """On a few positions, one product with a matrix is quicker than gathering windows."""
    if isinstance(op, Convolution):
        inputs, outputs = op.window.positions * op.kernel.shape[1], len(op.window.taps)
        if inputs * outputs * len(op.bias) <= SMALL_MATRIX:
            kernel = np.zeros((op.window.positions + 1, outputs, *op.kernel.shape[1:]), op.kernel.dtype)
            kernel[op.window.taps, np.arange(outputs)[:, None]] = op.kernel
            return Dense(kernel[:-1].swapaxes(1, 2).reshape(inputs, -1), np.tile(op.bias, outputs))
    return op
