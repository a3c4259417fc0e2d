"""What the model's neurons do on the subject's data: the starting inputs, and each neuron's spread."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from deepcover_lab.criteria.changes import Array, Seen
from deepcover_lab.subject.domain import chunks

if TYPE_CHECKING:
    from deepcover_lab.subject.subject import Subject

POOL_VALUES = 2**28  # neurons times inputs kept in memory
MIN_POOL, MAX_POOL = 12, 20_000
NOISE = 1e-5  # of a neuron's typical size; float32 errors reach about a tenth of this


@dataclass(frozen=True, eq=False)
class Starts:
    """Inputs to start from."""

    x: Array  # (starts, size), in the data's units
    u: dict[str, Array]  # (starts, neurons)
    index: Array  # the place in the subject's data, or -1
    truth: Array  # the true label or, where there is none, the model's
    _counts: dict[str, Array] = field(default_factory=dict)

    def unclear(self, layer: str, noise: Array) -> Array:
        """For each start: how many of the layer's signs are too near zero to rely on."""
        if layer not in self._counts:
            u = self.u[layer]
            counts = [np.count_nonzero(np.abs(u[rows]) < 2 * noise, axis=1) for rows in chunks(u, 2**16)]
            self._counts[layer] = np.concatenate(counts)
        return self._counts[layer]


def pool_of_starts(subject: "Subject") -> Starts:
    """The inputs that the model labels correctly: all, or an even share of them if that is too many."""
    index = np.flatnonzero(subject.truth == subject.predictions)
    most = int(np.clip(POOL_VALUES // subject.network.neurons, MIN_POOL, MAX_POOL))
    if len(index) > most:
        index = np.sort(np.random.default_rng(0).choice(index, most, replace=False))
    x = subject.flat[index]
    return Starts(x, subject.values(x), index, subject.truth[index])


def value_ranges(subject: "Subject", x: Array) -> dict[str, tuple[Array, Array]]:
    """Each neuron's lowest and highest u on these inputs."""
    ranges: dict[str, tuple[Array, Array]] = {}
    for _, values in subject.batches(x):
        for name, u in values.items():
            low, high = ranges.get(name, (u[0], u[0]))
            ranges[name] = np.minimum(low, u.min(axis=0)), np.maximum(high, u.max(axis=0))
    return ranges


def conversion_errors(subject: "Subject", layers: list[str]) -> dict[str, Array]:
    """For each neuron, the largest difference between Keras and the NumPy network in double precision."""
    x = subject.flat[: 8 if subject.network.neurons < 100_000 else 1]
    expected = subject.values(x, layers)
    computed = subject.network.run(subject.scaling(x).astype(float), layers)
    return {name: np.abs(computed[name] - expected[name]).max(axis=0) for name in layers}


def summarise(u: Array, error: Array | float) -> Seen:
    """From one layer's u on a sample. The range is left open: only the whole data can give it."""
    mean = u.mean(axis=0, dtype=float)
    power = sum(np.einsum("ij,ij->j", u[rows], u[rows], dtype=float) for rows in chunks(u)) / len(u)
    size, spread = np.sqrt(power), np.sqrt(np.maximum(power - mean**2, 0))
    typical = size.mean() or 1.0
    spread = np.maximum(spread, max(0.25 * spread.mean(), 0.01 * typical))
    noise = np.maximum(NOISE * np.maximum(size, 0.5 * typical), 4 * error)
    unknown = np.broadcast_to(np.float32(np.nan), spread.shape)
    return Seen(unknown, unknown, spread.astype(np.float32), noise.astype(np.float32))
