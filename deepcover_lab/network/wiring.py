"""Which layers are adjacent, and which of their neurons are connected, without listing the pairs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Network


@dataclass(frozen=True, eq=False)
class Wiring:
    """Decisions that read the same conditions share a group. Pairs are numbered decision by decision."""

    group: Array  # (decisions,)
    reads: sparse.csr_array  # (groups, conditions), boolean

    @classmethod
    def of_pairs(cls, conditions: Array, decisions: Array, shape: tuple[int, int]) -> Wiring:
        """`shape` is (conditions, decisions)."""
        entries = (np.ones(len(conditions), bool), (decisions, conditions))
        return cls(np.arange(shape[1]), sparse.csr_array(entries, shape=shape[::-1]))

    @property
    def counts(self) -> Array:
        """How many conditions each decision has."""
        return np.diff(self.reads.indptr)[self.group]

    @cached_property
    def _starts(self) -> Array:
        return np.concatenate([[0], self.counts.cumsum(dtype=np.int64)])

    @property
    def total(self) -> int:
        return int(self._starts[-1])

    def pairs(self, numbers: Array | None = None) -> tuple[Array, Array]:
        """The conditions and the decisions of the pairs with these numbers, or of all."""
        numbers = np.arange(self.total) if numbers is None else numbers
        decisions = np.searchsorted(self._starts, numbers, side="right") - 1
        places = self.reads.indptr[self.group[decisions]] + numbers - self._starts[decisions]
        return self.reads.indices[places].astype(np.int64), decisions

    def among(self, conditions: Array, decisions: Array) -> tuple[Array, Array]:
        """The pairs that these conditions and decisions make."""
        rows, columns = self.reads[:, conditions][self.group[decisions]].nonzero()
        return conditions[columns], decisions[rows]

    def conditions_of(self, decisions: Array) -> Array:
        return np.unique(self.reads[np.unique(self.group[decisions])].indices)

    def decisions_of(self, conditions: Array) -> Array:
        groups = np.diff(self.reads[:, conditions].indptr) > 0
        return np.flatnonzero(groups[self.group])


def adjacent_layers(network: Network) -> list[tuple[str, str]]:
    """Each (A, B) where A's v reaches B's u with no layer between, ordered by B."""
    names = {layer.v: name for name, layer in network.layers.items()}
    sources: dict[int, set[int]] = {0: set()}
    for number, node in network.nodes.items():
        sources[number] = {number} if number in names else set().union(*(sources[t] for t in node.inputs))
    return [(names[v], name) for name, layer in network.layers.items() for v in sorted(sources[layer.u])]


def wiring(network: Network, source: str, target: str) -> Wiring:
    first = network.layers[source]
    stops = {layer.v for layer in network.layers.values()}
    itself = Wiring(np.arange(first.size), sparse.eye_array(first.size, dtype=bool, format="csr"))
    reached = {first.v: itself}
    for number in network.before([target]):
        node = network.nodes[number]
        if number not in stops and any(tensor in reached for tensor in node.inputs):
            group, supports = node.op.support()
            feeds = [(reads, reached[t]) for t, reads in zip(node.inputs, supports) if t in reached]
            is_direct = [earlier for _, earlier in feeds] == [itself]
            reached[number] = Wiring(group, feeds[0][0]) if is_direct else _compose(group, feeds)
    result = reached[network.layers[target].u]
    result.reads.sort_indices()
    return result


def _compose(group: Array, feeds: list[tuple[sparse.csr_array, Wiring]]) -> Wiring:
    groups_read = sparse.hstack([reads @ _membership(earlier) for reads, earlier in feeds], format="csr")
    # Equal rows have equal random sums; merging them keeps a long chain of layers small.
    keys = groups_read @ np.random.default_rng(0).integers(0, 2**64, groups_read.shape[1], np.uint64)
    _, distinct, merged = np.unique(keys, return_index=True, return_inverse=True)
    conditions = sparse.vstack([earlier.reads for _, earlier in feeds], format="csr")
    return Wiring(merged[group], groups_read[distinct] @ conditions)


def _membership(wired: Wiring) -> sparse.csr_array:
    size = len(wired.group)
    entries = (np.ones(size, bool), wired.group.astype(np.int32), np.arange(size + 1, dtype=np.int32))
    return sparse.csr_array(entries, shape=(size, wired.reads.shape[0]))
