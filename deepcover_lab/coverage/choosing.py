"""Which pairs a suite is about. They are counted and sampled without being listed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.criteria.features import Feature, as_feature, feature_table
from deepcover_lab.errors import InputError, Option, check_count
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.wiring import Wiring
from deepcover_lab.search.task import Pairs
from deepcover_lab.subject import Subject

SLOPE_VALUES = 2**22
MAX_TOP_K_WEIGHTS = 5 * 10**9
FEWER_PAIRS = "Choose fewer with ", Option("sample"), ", ", Option("top_k"), " or ", Option("layers"), "."


@dataclass(frozen=True, eq=False)
class Features:
    """The features of one layer that take part, by number."""

    layer: str
    size: int  # of the layer
    table: Array  # (features, neurons); no columns for the whole layer
    _made: dict[int, Feature] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, number: int) -> Feature:
        if number not in self._made:
            neurons = dict.fromkeys(self.table[number].tolist()) or range(self.size)
            self._made[number] = Feature(self.layer, tuple(neurons))
        return self._made[number]

    def only(self, numbers: Array) -> Features:
        return Features(self.layer, self.size, self.table[numbers])

    def members(self) -> sparse.csr_array:
        """(features, neurons of the layer)."""
        table = self.table if self.table.size else np.arange(self.size)[None]
        entries = (np.ones(table.size, bool), (np.arange(len(table)).repeat(table.shape[1]), table.ravel()))
        return sparse.csr_array(entries, shape=(len(table), self.size))


@dataclass(frozen=True, eq=False)
class Block:
    """The chosen pairs of two adjacent layers."""

    conditions: Features
    decisions: Features
    wiring: Wiring
    sampled_from: int | None = None  # so many pairs

    @property
    def layers(self) -> tuple[str, str]:
        return self.conditions.layer, self.decisions.layer

    def pairs(self, conditions: Array, decisions: Array) -> Pairs:
        return Pairs(*self.layers, self.conditions.table[conditions], self.decisions.table[decisions])

    def named(self, conditions: Array, decisions: Array) -> list[tuple[Feature, Feature]]:
        numbers = zip(conditions.tolist(), decisions.tolist())
        return [(self.conditions[c], self.decisions[d]) for c, d in numbers]

    def in_order(self, most: int | None = None) -> tuple[Array, Array]:
        """The pairs' conditions and decisions, condition by condition."""
        count = self.wiring.total if most is None else min(most, self.wiring.total)
        conditions, decisions = self.wiring.pairs(np.arange(count))
        order = np.lexsort((decisions, conditions))
        return conditions[order], decisions[order]

    def only(self, conditions: Array, decisions: Array, sampled_from: int) -> Block:
        wiring = Wiring.of_pairs(conditions, decisions, (len(self.conditions), len(self.decisions)))
        return replace(self, wiring=wiring, sampled_from=sampled_from)

    @cached_property
    def compact(self) -> Block:
        """The same pairs, without the features that are in none."""
        decisions = np.flatnonzero(self.wiring.counts)
        groups, group = np.unique(self.wiring.group[decisions], return_inverse=True)
        reads = self.wiring.reads[groups]
        conditions = np.flatnonzero(np.bincount(reads.indices))
        features = self.conditions.only(conditions), self.decisions.only(decisions)
        return Block(*features, Wiring(group, reads[:, conditions]), self.sampled_from)


@dataclass(frozen=True)
class PairSelection:
    """The options that `generate` and `measure` share."""

    layers: Sequence[str] | str | None = None
    features: Sequence[Any] | str | None = None
    top_k: int | None = None
    sample: int | None = None
    seed: int = 0

    def blocks(self, subject: Subject, criterion: Criterion) -> Iterator[Block]:
        for name in ("top_k", "sample"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name))
        check_count("seed", self.seed, at_least=0)
        names = self._layers(subject)
        features = self._features(subject)
        adjacent = [
            (a, b)
            for a, b in subject.adjacent
            if {a, b} <= set(names)
            and (features is None or (b in features and (a in features or criterion.whole_layer)))
        ]
        if not subject.adjacent:
            raise InputError(
                f"There are no pairs, as the model has a single layer of neurons, {subject.layers[-1]!r}. Those inside "
                "a recurrent, attention or custom layer do not count. Test a model with a hidden activation."
            )
        if not adjacent:
            pairs = "; ".join(f"{a} and {b}" for a, b in subject.adjacent)
            raise InputError(
                f"There are no pairs: both layers of a pair must be chosen. This model's adjacent layers: {pairs}."
            )
        for source, target in adjacent:
            block = _connected(subject, criterion, source, target, features)
            rng = np.random.default_rng([self.seed, *map(subject.layers.index, (source, target))])
            if self.top_k and not criterion.whole_layer:
                block = _strongest(subject, block, self.top_k, self.sample, rng)
            elif self.sample and self.sample < block.wiring.total:
                drawn = rng.choice(block.wiring.total, self.sample, replace=False)
                block = block.only(*block.wiring.pairs(drawn), block.wiring.total)
            yield block

    def as_json(self, subject: Subject) -> dict[str, Any]:
        features: Any = self.features
        if features is not None and not isinstance(features, str):
            grouped = self._features(subject) or {}
            features = [[f.layer, list(f.neurons)] for listed in grouped.values() for f in listed]
        counts = {"top_k": self.top_k, "sample": self.sample, "seed": self.seed}
        counts = {name: None if count is None else int(count) for name, count in counts.items()}
        return {"layers": self._layers(subject), "features": features} | counts

    def _layers(self, subject: Subject) -> list[str]:
        if self.layers is None:
            return list(subject.layers)
        chosen = {subject.layer(name).name for name in np.ravel(np.array(self.layers, object))}
        return [name for name in subject.layers if name in chosen]

    def _features(self, subject: Subject) -> dict[str, list[Feature]] | None:
        if self.features is None:
            return None
        if isinstance(self.features, str) and self.features == "channels":
            counts = {name: subject.layer(name).grid.shape[2] for name in self._layers(subject)}
            return {name: [subject.channel(name, c) for c in range(n)] for name, n in counts.items()}
        if not isinstance(self.features, list | tuple | set):
            raise InputError(f"features must be a list of features, or 'channels', not {self.features!r}.")
        grouped: dict[str, list[Feature]] = {}
        for feature in sorted({as_feature(given, subject.network.layers) for given in self.features}):
            grouped.setdefault(feature.layer, []).append(feature)
        return grouped


def _connected(
    subject: Subject,
    criterion: Criterion,
    source: str,
    target: str,
    listed: dict[str, list[Feature]] | None,
) -> Block:
    def features(layer: str, whole: bool = False) -> Features:
        size = subject.layer(layer).size
        if whole:
            return Features(layer, size, np.zeros((1, 0), int))
        table = np.arange(size)[:, None] if listed is None else feature_table(listed[layer])
        return Features(layer, size, table)

    conditions, decisions = features(source, criterion.whole_layer), features(target)
    wiring = subject.wiring(source, target)
    if listed is not None or criterion.whole_layer:
        reads = wiring.reads @ conditions.members().T
        wiring = Wiring(wiring.group, reads.tocsr().sorted_indices())
    if listed is not None:
        reads = decisions.members() @ wiring.reads[wiring.group]
        wiring = Wiring(np.arange(len(decisions)), reads.sorted_indices())
    return Block(conditions, decisions, wiring)


def _strongest(subject: Subject, block: Block, k: int, sample: int | None, rng: np.random.Generator) -> Block:
    """Each decision's k conditions of largest weight. A sample is drawn first, so only its weights are needed."""
    wiring, (source, target), k = block.wiring, block.layers, min(k, len(block.conditions))
    starts = np.append(0, np.minimum(wiring.counts, k).cumsum())
    numbers = rng.choice(starts[-1], sample, replace=False) if sample and sample < starts[-1] else None
    weighed = np.count_nonzero(wiring.counts) if numbers is None else len(numbers)
    if weighed * block.conditions.size > MAX_TOP_K_WEIGHTS:
        raise InputError(
            Option("top_k"),
            f" would weigh {weighed:,} decisions of {target!r}, too many. Add ",
            Option("sample"),
            ".",
        )
    numbers = np.arange(starts[-1]) if numbers is None else np.sort(numbers)
    decisions = np.searchsorted(starts, numbers, side="right") - 1
    needed, row = np.unique(decisions, return_inverse=True)
    ranked = np.zeros((len(needed), k), int)
    members = block.conditions.members()
    at_once = max(1, SLOPE_VALUES // (block.conditions.size + block.decisions.size))
    for first in range(0, len(needed), at_once):
        part = needed[first : first + at_once]
        slopes = subject.network.feature_slopes(target, block.decisions.table[part], source)
        strengths = np.abs(slopes) @ members.T
        for place, (group, strength) in enumerate(zip(wiring.group[part], strengths), first):
            connected = wiring.reads.indices[wiring.reads.indptr[group] : wiring.reads.indptr[group + 1]]
            best = connected[np.argsort(-strength[connected], kind="stable")[:k]]
            ranked[place, : len(best)] = best
    return block.only(ranked[row, numbers - starts[decisions]], decisions, int(starts[-1]))
