"""Attempts on patches, where a pass or an LP costs a small part of a whole one.

One kernel serves every place, so attempts at different places share a network and run as one batch.
"""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from deepcover_lab.criteria.changes import Statistics
from deepcover_lab.criteria.clause import Clause
from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.inputs.domain import Domain
from deepcover_lab.inputs.labels import Head
from deepcover_lab.inputs.profile import Starts
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Engine
from deepcover_lab.network.patch import Patch, patch_around
from deepcover_lab.search.task import Origins, Pairs, Task

SMALLEST_LAYER = 8000  # neurons; below this, searching all places at once is quicker


@dataclass(frozen=True, repr=False)
class _OnPatch(Criterion):
    """A criterion whose omega is a share of the patch."""

    first: Clause
    second: Clause

    def clauses(self) -> tuple[Clause, Clause]:
        return self.first, self.second


class Local(NamedTuple):
    """Some of a wave's attempts, on the smallest network that decides them: `pairs[i]` from `starts[i]`."""

    rows: Array  # in the wave
    task: Task
    engine: Engine
    pairs: Pairs
    starts: Array
    inputs: Array | None = None  # (attempts, the patch's inputs): their places in the whole input

    def in_whole(self, task: Task, attempts: Array, steps: Array) -> Array:
        if self.inputs is None:
            return steps
        whole = np.zeros((len(steps), task.starts.x.shape[1]), steps.dtype)
        np.put_along_axis(whole, self.inputs[attempts], steps, axis=1)
        return whole


def patches_of(task: Task, pairs: Pairs) -> list[Patch] | None:
    """One for each pair. Those that differ only in where they lie share their network.

    None where the criterion is about more than a patch, or some pair's patch would save little.
    """
    criterion, domain, patches = task.criterion, task.domain, []
    is_global = criterion.whole_layer or criterion.condition.distance or criterion.decision.distance
    is_large = task.network.layers[pairs.source].size >= SMALLEST_LAYER
    if is_global or not is_large or not domain.picture or len(domain.two_valued):
        return None
    memo = task.memo if task.network.is_modest else {}  # a large model's patches would fill the memory
    by_decision, by_form = memo.setdefault(("patches", pairs.source, pairs.target), ({}, {}))
    for condition, decision in zip(pairs.conditions, pairs.decisions):
        if not (patch := by_decision.get(decision[0]) if len(decision) == 1 else None):
            if not (patch := patch_around(task.network, pairs.source, pairs.target, decision)):
                return None
            patch = patch._replace(network=by_form.setdefault(_form(task, patch), patch.network))
            if len(decision) == 1:  # it serves the other channels of that place too
                by_decision |= dict.fromkeys(patch.neurons[pairs.target].tolist(), patch)
        if not np.isin(condition, patch.neurons[pairs.source], kind="table").all():
            return None
        patches.append(patch)
    return patches


def _form(task: Task, patch: Patch) -> bytes:
    domain, scaling, at = task.domain, task.scaling, patch.inputs
    limits = domain.low, domain.high, domain.resolution, domain.fixed, scaling.scale, scaling.offset
    own_ranges = at if task.criterion.needs_reference else None
    return pickle.dumps((patch.form, patch.movable, np.array([values[at] for values in limits]), own_ranges))


def on_patches(task: Task, patches: list[Patch], pairs: Pairs, starts: Array) -> Iterator[Local]:
    """Attempt i is for `pairs[i]`, on `patches[i]`."""
    for network in dict.fromkeys(patch.network for patch in patches):
        rows = np.flatnonzero([patch.network is network for patch in patches])
        alike, some = [patches[row] for row in rows], pairs[rows]
        inputs = np.array([patch.inputs for patch in alike])
        tables = (
            np.array([patch.neurons[layer].searchsorted(row) for patch, row in zip(alike, table)])
            for layer, table in ((some.source, some.conditions), (some.target, some.decisions))
        )
        small = _cropped(task, alike, some.source, starts[rows], inputs)
        yield Local(
            rows, small, network, Pairs(some.source, some.target, *tables), np.arange(len(rows)), inputs
        )


def _cropped(task: Task, patches: list[Patch], source: str, starts: Array, inputs: Array) -> Task:
    """The task on patches that share a network, each cut from its own start."""
    criterion, domain, pool = task.criterion, task.domain, task.starts
    network, at, movable, neurons, _ = patches[0]
    scaling = replace(task.scaling, scale=task.scaling.scale[at], offset=task.scaling.offset[at])
    omega = min(criterion.condition.omega * task.network.layers[source].size / len(neurons[source]), 1)
    x, fixed = pool.x[starts[:, None], inputs], domain.fixed[at] | ~movable
    places = {id(patch): patch.neurons for patch in patches}.values()
    return replace(
        task,
        criterion=_OnPatch(replace(criterion.condition, omega=omega), criterion.decision),
        network=network,
        domain=Domain(domain.dtype, domain.low[at], domain.high[at], domain.resolution[at], fixed, None),
        scaling=scaling,
        head=Head("", 0),
        stats={name: _shared(task.stats[name], np.array([one[name] for one in places])) for name in neurons},
        starts=Starts(x, network.run(scaling(x), neurons), pool.index[starts], pool.truth[starts]),
        origins=task.origins and Origins(task.origins.rows[starts], task.origins.x[starts[:, None], inputs]),
    )


def _shared(stats: Statistics, neurons: Array) -> Statistics:
    """For the patch's neurons, each of which stands for a column of `neurons`, which is (places, neurons)."""
    spread, noise = stats.spread[neurons].mean(axis=0), stats.noise[neurons].max(axis=0)
    return stats.take(neurons[0])._replace(spread=spread, noise=noise)
