"""One neuron of a trace: what drives it, and what it does on the data."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from deepcover_lab.debug.activations import Activations
from deepcover_lab.debug.versions import INPUT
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
    def edit(self) -> float | None:
        """The u that an edit gives it, or `OFF`; None if it is not edited."""
        edit = self.trace.edits.get(self.layer)
        return None if edit is None or np.isnan(edit[self.number]) else float(edit[self.number])

    @property
    def shift(self) -> float:
        """What its own edit adds to the u that the earlier layers give it at x2."""
        if self.edit is None:
            return 0.0
        edits = {name: edit[None] for name, edit in self.trace.edits.items()}
        given = self.trace.versions[1].values(self.trace.x2[None], edits=edits)[self.layer]
        return self.u[1] - float(given[0, self.number])

    @property
    def distribution(self) -> Array:
        """(inputs,): its u on each of the subject's inputs."""
        subject, key = self.trace.subject, (self.layer, self.number)
        known = _DISTRIBUTIONS.setdefault(subject, {})
        if key not in known:
            batches = subject.runner.batches(subject.samples.x, [self.layer])
            known[key] = np.concatenate([u[self.layer][:, self.number].copy() for _, u in batches])
        return known[key].copy()

    def most_exciting(self, count: int = 6) -> Array:
        """The numbers of the subject's inputs that give it the highest u, highest first."""
        check_count("count", count)
        return np.argsort(-self.distribution, kind="stable")[:count]

    def contributions(self, count: int | None = 8) -> pd.DataFrame:
        """What each neuron or input value that feeds it adds to its u, the largest change first.

        All of them (`count=None`), the bias and `shift` sum to u. In a max-pool only the winner contributes.
        The column `layer` is empty for an input value.
        """
        if count is not None:
            check_count("count", count)
        terms = pd.concat({"at_x1": self._terms(0), "at_x2": self._terms(1)}, axis=1).fillna(0)
        frame = terms.assign(change=terms["at_x2"] - terms["at_x1"]).reset_index()
        order = np.lexsort((-frame["at_x2"].abs(), -frame["change"].abs()))
        return frame.iloc[order[:count]].reset_index(drop=True)

    def _terms(self, side: int) -> pd.Series:
        """What each feeding value adds at x1 (0) or x2 (1), by its layer and number."""
        trace, version = self.trace, self.trace.versions[side]
        network = version.subject.network
        tensors = {INPUT: 0} | {name: network.layers[own].v for name, own in version.names.items()}
        values = {INPUT: (trace.x1, trace.x2)[side]} | {x.name: (x.v1, x.v2)[side] for x in trace}
        known = {tensor: version.to_own(name, values[name][None]) for name, tensor in tensors.items()}
        known[0] = version.subject.runner.scaling(known[0])
        chosen = version.to_own(self.layer, np.eye(1, len(values[self.layer]), self.number))
        slopes, terms = _slopes(network, version.names[self.layer], chosen, known), {}
        for name, tensor in tensors.items():
            if tensor in slopes:
                slope, value = version.from_own(name, np.concatenate([slopes[tensor], known[tensor]]))
                terms[name] = pd.Series((slope * value)[slope != 0], np.flatnonzero(slope))
        return pd.concat(terms, names=["layer", "neuron"])


def _slopes(network: Network, layer: str, chosen: Array, known: dict[int, Array]) -> dict[int, Array]:
    """The slope of a neuron's u in each known tensor that feeds it. `chosen` is one-hot; all are (1, size)."""

    def value(tensor: int) -> Array:
        if tensor in known:
            return known[tensor]
        return network.nodes[tensor].op.apply(inputs_of(tensor), None)

    def inputs_of(tensor: int) -> list[Array]:
        return [value(source) for source in network.nodes[tensor].inputs]

    target = network.layers[layer]
    slopes: dict[int, Any] = defaultdict(float, {target.u: chosen.astype(known[0].dtype)})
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
