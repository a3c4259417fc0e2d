"""Finds two inputs for every pair that some two cover, without comparing all of them.

Inputs lie in cells, and a link joins two cells whose inputs might cover something. A small link is tried in
full. A large one is dropped if the cells' extreme values rule out every open pair, and is otherwise split.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from deepcover_lab.coverage.choosing import Block
from deepcover_lab.coverage.measure.patterns import packed
from deepcover_lab.criteria.changes import Statistics
from deepcover_lab.criteria.clause import Clause
from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.criteria.features import feature_sizes
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Layer

SMALL_LINK = 32  # comparisons
CHUNK_VALUES = 2**19


@dataclass(frozen=True, eq=False)
class Cells:
    """Cell c holds `members[starts[c] : starts[c] + sizes[c]]`."""

    members: Array
    sizes: Array

    @classmethod
    def of(cls, labels: Array) -> Cells:
        return cls(np.argsort(labels, kind="stable"), np.bincount(labels))

    @property
    def starts(self) -> Array:
        return self.sizes.cumsum() - self.sizes

    def only(self, links: Array) -> tuple[Cells, Array]:
        """The linked cells, and the links by their new numbers."""
        used = np.bincount(links.ravel(), minlength=len(self.sizes)) > 0
        return Cells(self.members[used.repeat(self.sizes)], self.sizes[used]), (used.cumsum() - 1)[links]

    def every_two(self, links: Array) -> tuple[Array, Array]:
        across, counts = self.sizes[links[:, 1]], self.sizes[links].prod(axis=1)
        link = np.arange(len(links)).repeat(counts)
        one, other = np.divmod(np.arange(counts.sum()) - (counts.cumsum() - counts)[link], across[link])
        starts = self.starts[links]
        one, other = one + starts[link, 0], other + starts[link, 1]
        wanted = (one < other) | (links[:, 0] != links[:, 1])[link]
        return self.members[one[wanted]], self.members[other[wanted]]

    def halved(self, values: Array, links: Array) -> tuple[Cells, Array]:
        """Each cell, cut at its median of `values` (one for each member), and the links between the halves."""
        order = np.lexsort((values, np.arange(len(self.sizes)).repeat(self.sizes)))
        sizes = np.column_stack([self.sizes - self.sizes // 2, self.sizes // 2]).ravel()
        halves = (2 * links[:, None] + [[0, 0], [0, 1], [1, 1], [1, 0]]).reshape(-1, 2)
        repeated = np.repeat(links[:, 0] == links[:, 1], 4) & (halves[:, 0] > halves[:, 1])
        return Cells(self.members[order], sizes), halves[~repeated & sizes[halves].all(axis=1)]


class Matcher:
    """Keeps one block's open pairs. `u` holds each input's values in the block's two layers.

    It calls `pause` between chunks of work, which may raise to end it.
    """

    def __init__(
        self,
        block: Block,
        criterion: Criterion,
        layers: Mapping[str, Layer],
        stats: Mapping[str, Statistics],
        u: Mapping[str, Any],
        pause: Callable[[], object],
    ) -> None:
        self._pause = pause
        self.block, self.criterion, self.stats, self.u = block, criterion, stats, u
        self.layers = [layers[name] for name in block.layers]
        self.found = [np.zeros((0, 4), int)]  # rows of (condition, decision, first input, second input)
        self._chunk = max(64, CHUNK_VALUES // (block.conditions.size + block.decisions.size))
        self._rng = np.random.default_rng(0)
        self._set_open(*block.wiring.pairs())

    @property
    def is_done(self) -> bool:
        return not len(self._open[0])

    def follow(self, cells: Cells, links: Array) -> None:
        for depth in itertools.count():
            large = cells.sizes[links].prod(axis=1) > SMALL_LINK
            for part in self._chunks(small := links[~large], 4):
                self._try_both_ways(*cells.every_two(small[part]))
            if self.is_done or not large.any():
                return
            cells, links = cells.only(links[large])
            probes = links.repeat(4, axis=0)
            one, other = cells.members[cells.starts[probes] + self._rng.integers(cells.sizes[probes])].T
            self._try_both_ways(one[one != other], other[one != other])
            if self.is_done:
                return
            links, live = self._hopeful(cells, links)
            if not len(links):
                return
            values = self._dividing_values(cells.members, self._rng.choice(live), depth)
            cells, links = cells.halved(values, links)

    def _compare(self, first: Array, second: Array) -> None:
        """Closes each open pair that some `first[i]` and `second[i]` cover."""
        for part in self._chunks(first):
            u1, u2 = ([self.u[name][rows[part]] for name in self.block.layers] for rows in (first, second))
            met = clauses_met(self.criterion, self.layers, self._live_tables, self._live_stats, u1, u2)
            pair, place = self._first_hits(*met)
            if len(pair):
                conditions, decisions = self._open
                columns = conditions[pair], decisions[pair], first[part][place], second[part][place]
                self.found.append(np.column_stack(columns))
                self._set_open(np.delete(conditions, pair), np.delete(decisions, pair))

    def _try_both_ways(self, one: Array, other: Array) -> None:
        self._compare(one, other)
        if self.criterion.needs_reference:  # only a boundary tells the two inputs apart
            self._compare(other, one)

    def _set_open(self, conditions: Array, decisions: Array) -> None:
        self._open, self._places, self._live_tables = (conditions, decisions), [], []
        for numbers, features in zip(self._open, (self.block.conditions, self.block.decisions)):
            live = np.bincount(numbers, minlength=len(features)) > 0
            self._places.append((live.cumsum() - 1)[numbers])
            self._live_tables.append(features.table[live])
        self._live_stats = [
            self.stats[name].take(table) for name, table in zip(self.block.layers, self._live_tables)
        ]

    def _joint(self, conditions: Array, decisions: Array) -> Iterator[tuple[Array, Array]]:
        """Open pairs, some at a time, each with a bit for every comparison that meets both its clauses."""
        one, other = self._places
        active = np.flatnonzero(np.any(conditions, axis=0)[one] & np.any(decisions, axis=0)[other])
        bits = packed(conditions.T), packed(decisions.T)
        step = max(1, CHUNK_VALUES // bits[0].shape[1])
        for pairs in np.split(active, range(step, len(active), step)):
            yield pairs, bits[0][one[pairs]] & bits[1][other[pairs]]

    def _first_hits(self, conditions: Array, decisions: Array) -> tuple[Array, Array]:
        found, places = [], []
        for pairs, bits in self._joint(conditions, decisions):
            hit = bits.any(axis=1)
            word = (bits[hit] != 0).argmax(axis=1)
            value = bits[hit, word]
            found.append(pairs[hit])
            places.append(64 * word + np.bitwise_count(~value & (value - np.uint64(1))))
        return np.concatenate(found), np.concatenate(places)

    def _hopeful(self, cells: Cells, links: Array) -> tuple[Array, Array]:
        """The links that might still cover an open pair, and those pairs."""
        extremes = []
        for name, table in zip(self.block.layers, self._live_tables):
            values = self.u[name][cells.members][:, table]
            extremes.append([reduce.reduceat(values, cells.starts) for reduce in (np.minimum, np.maximum)])
        clauses, kept, live = (self.criterion.condition, self.criterion.decision), [], []
        for part in self._chunks(links):
            might = [_might_show(*side, links[part]) for side in zip(clauses, extremes, self._live_stats)]
            hope = np.zeros(-(-len(links[part]) // 64), np.uint64)
            for pairs, bits in self._joint(*might):
                hope |= np.bitwise_or.reduce(bits, axis=0)
                live.append(pairs[bits.any(axis=1)])
            kept.append(np.unpackbits(hope.view(np.uint8), count=len(links[part]), bitorder="little"))
        return links[np.concatenate(kept) > 0], np.concatenate(live)

    def _dividing_values(self, inputs: Array, pair: int, depth: int) -> Array:
        """One neuron of this pair, at these inputs. Within a link the signs of the condition's layer are settled."""
        condition = self.criterion.condition
        side = depth % 2 if condition.change is not None and not condition.flips_sign else 1
        neurons = self._live_tables[side][self._places[side][pair]]
        return self.u[self.block.layers[side]][inputs][:, self._rng.choice(neurons)]

    def _chunks(self, rows: Array, cost: int = 1) -> Iterator[slice]:
        step = self._chunk // cost
        for first in range(0, len(rows), step):
            self._pause()
            if not self.is_done:
                yield slice(first, first + step)


def clauses_met(
    criterion: Criterion,
    layers: list[Layer],
    tables: list[Array],
    stats: list[Statistics],
    u1: list[Array],
    u2: list[Array],
) -> tuple[Array, Array]:
    """(comparisons, features) twice. Each list holds the conditions' side, then the decisions'."""

    def shown(clause: Clause, side: int) -> Array:
        before, after = (u[side].take(tables[side], axis=1) for u in (u1, u2))
        return np.all(clause.shows(before, after, stats[side]), axis=2)

    conditions, decisions = shown(criterion.condition, 0), shown(criterion.decision, 1)
    sizes = feature_sizes(tables[0])
    for size in np.unique(sizes):
        holds = criterion.condition.layer_holds(u1[0], u2[0], layers[0], size)
        conditions &= holds[:, None] | (sizes != size)
    return conditions, decisions & criterion.decision.stays_near(u1[1], u2[1], layers[1])[:, None]


def _might_show(clause: Clause, extremes: list[Array], stats: Statistics, links: Array) -> Array:
    """(links, features). If two inputs make a change, so do two extremes, unless a cell lies across zero."""
    one, other = ([ends[cells] for ends in extremes] for cells in links.T)
    might = np.zeros(one[0].shape, bool)
    for u1, u2 in itertools.product(one, other):
        might |= clause.shows(u1, u2, stats) | clause.shows(u2, u1, stats)
    if not clause.flips_sign:
        might |= ((one[0] < 0) & (one[1] >= 0)) | ((other[0] < 0) & (other[1] >= 0))
    return np.all(might, axis=2)
