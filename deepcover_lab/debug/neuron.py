"""One neuron of a trace: what drives it, and what it does on the data."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from deepcover_lab.debug.activations import Activations
from deepcover_lab.errors import InputError, check_count
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Network
from deepcover_lab.network.ops import Activation, MaxPool

# A distribution takes a pass over the data, and is the same in all traces of a subject.
_DISTRIBUTIONS: WeakKeyDictionary[Any, dict[tuple[str, int], Array]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False, repr=False)
class Neuron:
    trace: Activations
    layer: str
    number: int

    def __repr__(self) -> str:
        return f"<Neuron {self.layer}[{self.number}]: u {self.u[0]:.4g} at x1, {self.u[1]:.4g} at x2>"

    @property
    def u(self) -> tuple[float, float]:
        layer = self.trace[self.layer]
        return float(layer.u1[self.number]), float(layer.u2[self.number])

    @property
    def v(self) -> tuple[float, float]:
        layer = self.trace[self.layer]
        return float(layer.v1[self.number]), float(layer.v2[self.number])

    @property
    def distribution(self) -> Array:
        """(inputs,): its u on each of the subject's inputs."""
        subject, key = self.trace.subject, (self.layer, self.number)
        known = _DISTRIBUTIONS.setdefault(subject, {})
        if key not in known:
            batches = subject.runner.batches(subject.x, [self.layer])
            known[key] = np.concatenate([u[self.layer][:, self.number].copy() for _, u in batches])
        return known[key].copy()

    def most_exciting(self, count: int = 6) -> Array:
        """The numbers of the subject's inputs that give it the highest u, highest first."""
        check_count("count", count)
        return np.argsort(-self.distribution, kind="stable")[:count]

    def contributions(self, count: int | None = 8) -> pd.DataFrame:
        """What each neuron or input value that feeds it adds to its u, the largest change first.

        All of them (`count=None`) and the bias sum to u. In a max-pool only the winner contributes.
        The column `layer` is empty for an input value.
        """
        if count is not None:
            check_count("count", count)
        subject, layers = self.trace.subject, self.trace.subject.network.layers
        names = {0: ""} | {layer.v: name for name, layer in layers.items()}
        values = {0: subject.runner.scaling(np.stack([self.trace.x1, self.trace.x2]))}
        values |= {layers[layer.name].v: np.stack([layer.v1, layer.v2]) for layer in self.trace}
        frames = []
        for tensor, slopes in _slopes(subject.network, self.layer, self.number, values).items():
            numbers = np.flatnonzero(slopes.any(axis=0))
            at_x1, at_x2 = slopes[:, numbers] * values[tensor][:, numbers]
            columns = {"neuron": numbers, "at_x1": at_x1, "at_x2": at_x2, "change": at_x2 - at_x1}
            frames.append(pd.DataFrame({"layer": names[tensor], **columns}))
        frame = pd.concat(frames)
        order = np.lexsort((-frame["at_x2"].abs(), -frame["change"].abs()))
        return frame.iloc[order[:count]].reset_index(drop=True)


def _slopes(network: Network, layer: str, neuron: int, known: dict[int, Array]) -> dict[int, Array]:
    """The slope of a neuron's u in each known tensor that feeds it, at both inputs: (2, size)."""

    def value(tensor: int) -> Array:
        if tensor in known:
            return known[tensor]
        return network.nodes[tensor].op.apply(inputs_of(tensor), None)

    def inputs_of(tensor: int) -> list[Array]:
        return [value(source) for source in network.nodes[tensor].inputs]

    target = network.layers[layer]
    slopes: dict[int, Any] = defaultdict(float, {target.u: np.zeros((2, target.size), known[0].dtype)})
    slopes[target.u][:, neuron] = 1
    between = {target.u}
    for number, node in reversed(network.nodes.items()):
        if number in between and number not in known:
            between.update(node.inputs)
            if not node.op.is_piecewise_linear:
                raise InputError(f"{node.name!r} is not linear, so this u is not a sum of contributions.")
    for number, node in reversed(network.nodes.items()):
        if number in between and number not in known:
            piece = node.op.piece(inputs_of(number)) if isinstance(node.op, MaxPool | Activation) else None
            for tensor, part in zip(node.inputs, node.op.pull(slopes.pop(number), piece)):
                slopes[tensor] = slopes[tensor] + part
    return slopes
