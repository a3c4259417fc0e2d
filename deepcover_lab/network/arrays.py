"""Small things about arrays that every part needs."""

import math
from collections.abc import Iterator

import numpy as np

Array = np.ndarray
Shape = tuple[int, ...]


def chunks(x: Array, values: int = 2**20) -> Iterator[slice]:
    rows = max(1, values // max(1, math.prod(x.shape[1:])))
    return (slice(start, start + rows) for start in range(0, len(x), rows))


def uneven(mask: Array) -> Array:
    """Weights for the marked places, which will not cancel each other by symmetry."""
    return mask * np.linspace(1, 2, mask.shape[-1], dtype=np.float32)


def is_channels_first(picture: tuple[int | None, ...]) -> bool:
    return len(picture) == 3 and picture[0] in range(1, 5) and picture[2] not in range(1, 5)
