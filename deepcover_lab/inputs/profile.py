"""What the model's neurons do on the subject's data: the starting inputs, and each neuron's spread."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from deepcover_lab.criteria.changes import Statistics
from deepcover_lab.errors import InputError
from deepcover_lab.inputs.runner import Runner
from deepcover_lab.network.arrays import Array, chunks

POOL_VALUES = 2**28  # neurons times inputs kept in memory
MIN_POOL, MAX_POOL = 12, 20_000
NOISE = 1e-5  # of a neuron's typical size; float32 errors reach about a tenth of this
LEAST_MARGIN = 8  # times the noise

type Ranges = dict[str, tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class Starts:
    """Inputs to start from."""

    x: Array  # (starts, size), in the data's units
    u: dict[str, Array]  # (starts, neurons)
    index: Array  # the place in the subject's data, or -1
    truth: Array  # the true label or, where there is none, the model's
    _counts: dict[str, Array] = field(default_factory=dict)
    _sides: dict[str, Array] = field(default_factory=dict)

    def of_neurons(self, layer: str, neurons: Array) -> Array:
        """Their u, (neurons, starts)."""
        return np.ascontiguousarray(self.u[layer].take(neurons, axis=1).T)

    def unseen(self, layer: str) -> Array:
        """For each neuron: the sign, 1 or -1, that it has on none of the starts; else 0."""
        if layer not in self._sides:
            u = self.u[layer]
            self._sides[layer] = (u.max(axis=0) < 0).astype(int) - (u.min(axis=0) >= 0)
        return self._sides[layer]

    def unclear(self, layer: str, noise: Array) -> Array:
        """For each start: how many of the layer's signs are too near zero to rely on."""
        if layer not in self._counts:
            u = self.u[layer]
            counts = [np.count_nonzero(np.abs(u[rows]) < 2 * noise, axis=1) for rows in chunks(u, 2**16)]
            self._counts[layer] = np.concatenate(counts)
        return self._counts[layer]


class Profile:
    """Each part is worked out when it is first needed. `x` is flat, and `scores` are the runner's on it."""

    def __init__(self, runner: Runner, x: Array, truth: Array, scores: Array) -> None:
        self._runner, self._network, self._x, self._truth = runner, runner.model.network, x, truth
        self._scores, self._labels = scores, runner.head.labels(scores)
        self._correct = np.flatnonzero(truth == self._labels)
        self.errors: dict[str, Array] = {}  # of the NumPy network, against the model
        self._statistics: dict[str, Statistics] = {}

    @cached_property
    def starts(self) -> Starts:
        """The inputs that the model labels correctly: all, or an even share of them if that is too many."""
        if not len(index := self._correct):
            raise InputError(
                "The model labels none of the inputs correctly. Check the labels, or leave them out."
            )
        most = int(np.clip(POOL_VALUES // self._network.neurons, MIN_POOL, MAX_POOL))
        if len(index) > most:
            index = np.sort(np.random.default_rng(0).choice(index, most, replace=False))
        return Starts(x := self._x[index], self._runner.values(x), index, self._truth[index])

    @cached_property
    def ranges(self) -> Ranges:
        return value_ranges(self._runner, self._x)

    @cached_property
    def rounding_margin(self) -> float:
        """The most that half-precision weights move a label's lead on the data. NaN for a regressor."""
        head, most = self._runner.head, np.finfo(np.float16).max
        if not head.classes:
            return np.nan
        model = self._runner.model
        halved = {k: w.clip(-most, most).astype(np.float16).astype(w.dtype) for k, w in model.weights.items()}
        scores = replace(self._runner, model=model.with_weights(halved)).scores(self._x)
        moves = head.lead(scores, self._labels)[0] - head.lead(self._scores, self._labels)[0]
        noise = self.statistics([head.layer])[head.layer].noise.max()
        return float(max(np.abs(moves).max(), LEAST_MARGIN * noise))

    def statistics(self, layers: Iterable[str], ranges: Ranges | None = None) -> dict[str, Statistics]:
        """Each neuron's spread and rounding noise on the data; and its range, if those are given."""
        for name in (names := list(layers)):
            if name not in self._statistics:
                u = self.starts.u if len(self._correct) else self._runner.values(self._x[:MIN_POOL], [name])
                is_measured = self._network.is_modest and self.lp_obstacle(name) is None
                self._statistics[name] = _summarise(u[name], self.errors[name] if is_measured else 0.0)
        known = {name: self._statistics[name] for name in names}
        return {n: Statistics(*ranges[n], *known[n][2:]) for n in known} if ranges else known

    def lp_obstacle(self, layer: str) -> str | None:
        """Why the NumPy network cannot stand in for the model as deep as this layer; None if it can."""
        network, values = self._network, self._runner.values
        if name := network.obstacle([layer]):
            return f"{name!r} is not a piecewise-linear layer that the LP supports"
        if layer not in self.errors:
            names = [n for n in network.layers if not network.obstacle([n])] if network.is_modest else [layer]
            x = self._x[: 8 if network.is_modest else 1]
            expected, computed = values(x, names), network.run(self._runner.scaling(x).astype(float), names)
            self.errors |= {name: np.abs(computed[name] - expected[name]).max(axis=0) for name in names}
        error = self.errors[layer].max()
        if error <= 1e-4 or error <= 1e-2 * np.abs(values(self._x[:1], [layer])[layer]).max():
            return None
        return f"the piecewise-linear copy differs from the model at {layer!r}"


def value_ranges(runner: Runner, x: Array, reach: Callable[[float], object] = bool) -> Ranges:
    """Each neuron's lowest and highest u on these inputs. `reach` hears of the share that is done."""
    ranges: Ranges = {}
    for rows, values in runner.batches(x):
        reach(rows.start / len(x))
        for name, u in values.items():
            low, high = ranges.get(name, (u[0], u[0]))
            ranges[name] = np.minimum(low, u.min(axis=0)), np.maximum(high, u.max(axis=0))
    return ranges


def _summarise(u: Array, error: Array | float) -> Statistics:
    """From one layer's u on a sample. The range is left open: only the whole data can give it."""
    mean = u.mean(axis=0, dtype=float)
    power = sum(np.einsum("ij,ij->j", u[rows], u[rows], dtype=float) for rows in chunks(u)) / len(u)
    size, spread = np.sqrt(power), np.sqrt(np.maximum(power - mean**2, 0))
    typical = size.mean() or 1.0
    spread = np.maximum(spread, max(0.25 * spread.mean(), 0.01 * typical))
    noise = np.maximum(NOISE * np.maximum(size, 0.5 * typical), 4 * error)
    unknown = np.broadcast_to(np.float32(np.nan), spread.shape)
    return Statistics(unknown, unknown, spread.astype(np.float32), noise.astype(np.float32))
