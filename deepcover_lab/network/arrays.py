"""Small things about arrays that every part needs."""

import math
from collections.abc import Iterator

import numpy as np

type Array = np.ndarray
type Shape = tuple[int, ...]


def slices(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + max(1, size)) for start in range(0, count, max(1, size)))


def chunks(x: Array, values: int = 2**20) -> Iterator[slice]:
    return slices(len(x), values // max(1, math.prod(x.shape[1:])))


def uneven(mask: Array) -> Array:
    """Weights for the marked places, which will not cancel each other by symmetry."""
    return mask * np.linspace(1, 2, mask.shape[-1], dtype=np.float32)


def is_channels_first(picture: tuple[int | None, ...]) -> bool:
    return len(picture) == 3 and picture[0] in range(1, 5) and picture[2] not in range(1, 5)
