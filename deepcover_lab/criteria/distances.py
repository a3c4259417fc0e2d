"""Bounds on how far a whole layer's u moves between two inputs."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.ndimage import uniform_filter

from deepcover_lab.criteria.parts import Part
from deepcover_lab.errors import InputError, check_number
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Layer

SSIM_WINDOW = 7


@dataclass(frozen=True, repr=False)
class LayerDistance(Part):
    d: float
    order: ClassVar[float]

    def __post_init__(self) -> None:
        check_number(f"{self.name}'s bound", self.d, above=0)

    @property
    def neuron_bound(self) -> float:
        """No single neuron can move further than this."""
        return float(self.d)

    def between(self, u1: Array, u2: Array, layer: Layer) -> Array:
        """(batch, neurons) twice -> (batch,)."""
        return np.linalg.norm(np.subtract(u2, u1, dtype=float), self.order, axis=1)

    def retreat(self, u1: Array, u2: Array, layer: Layer) -> Array:
        """A move of u2, straight against the distance's slope, that would bring it well within the bound."""
        moved = u2 - u1
        excess = np.maximum(1 - 0.9 * self.d / np.maximum(self.between(u1, u2, layer), 1e-30), 0)[:, None]
        if self.order == 1:
            moved = np.sign(moved) * np.abs(moved).mean(axis=1, keepdims=True)
        return (-excess * moved).astype(u2.dtype)


class L1(LayerDistance):
    """The sum of the neurons' moves is at most `d`."""

    order = 1


class L2(LayerDistance):
    """The Euclidean length of the neurons' moves is at most `d`."""

    order = 2


class Linf(LayerDistance):
    """No neuron moves by more than `d`."""

    order = np.inf

    def retreat(self, u1: Array, u2: Array, layer: Layer) -> Array:
        return np.clip(u2, u1 - 0.9 * self.neuron_bound, u1 + 0.9 * self.neuron_bound) - u2


class SSIM(LayerDistance):
    """One minus the feature maps' mean structural similarity (Wang et al., 2004) is at most `d`.

    Windows are uniform, 7 by 7 or the largest odd size that fits. The data range is that of both maps.
    """

    order = 2

    @property
    def neuron_bound(self) -> float:
        return np.inf

    def between(self, u1: Array, u2: Array, layer: Layer) -> Array:
        if len(layer.shape) < 2:
            raise InputError(f"SSIM compares feature maps, and {layer.name!r} has none. Use L1, L2 or Linf.")
        a, b = u1[:, layer.grid].astype(float), u2[:, layer.grid].astype(float)
        rows, columns = (min(SSIM_WINDOW, (side - 1) | 1) for side in a.shape[1:3])
        inside = np.s_[:, rows // 2 : a.shape[1] - rows // 2, columns // 2 : a.shape[2] - columns // 2]
        means = (uniform_filter(x, (1, rows, columns, 1))[inside] for x in (a, b, a * a + b * b, a * b))
        mean_a, mean_b, squares, product = means
        extent = np.maximum(np.ptp(np.concatenate([a, b], axis=1), axis=(1, 2, 3), keepdims=True), 1e-12)
        c1, c2 = (0.01 * extent) ** 2, (0.03 * extent) ** 2
        unbiased = rows * columns / max(rows * columns - 1, 1)
        cross, power = mean_a * mean_b, mean_a**2 + mean_b**2
        luminance = (2 * cross + c1) / (power + c1)
        structure = (2 * unbiased * (product - cross) + c2) / (unbiased * (squares - power) + c2)
        return 1 - (luminance * structure).mean(axis=(1, 2, 3))
