"""Digests of the data, with all that says how it is read."""

import hashlib
from collections.abc import Iterator

import numpy as np

from deepcover_lab.inputs.domain import LEVELS, Domain
from deepcover_lab.inputs.grids import are_multiples, is_eight_bit
from deepcover_lab.inputs.scaling import Scaling
from deepcover_lab.network.arrays import Array


def data_digest(x: Array, domain: Domain, scaling: Scaling, y: Array | None) -> str:
    groups = [np.append(positions, -1 - is_complete) for positions, is_complete in domain.groups]
    return _digest(x, [domain.low, domain.high, domain.resolution, domain.fixed, *groups], scaling, y)


def format_1_digests(
    x: Array, ends: list[Array], stated_steps: Array, fixed: Array, scaling: Scaling, y: Array | None
) -> Iterator[str]:
    """Each digest that a format 1 suite with this range may hold for this data.

    Its resolution was the user's, or else the data's: for each column, for each channel, or for all values.
    """
    flat = x.reshape(len(x), -1)
    whole = are_multiples(flat, 1)
    counts = (count for count in range(1, len(whole) + 1) if len(whole) % count == 0)
    shown = {np.resize(whole.reshape(-1, count).all(axis=0), len(whole)).tobytes() for count in counts}
    for steps in [1 / LEVELS] if is_eight_bit(flat) else [np.frombuffer(mask, bool) for mask in shown]:
        yield _digest(x, [*ends, np.where(np.isnan(stated_steps), steps, stated_steps), fixed], scaling, y)


def _digest(x: Array, legal: list[Array], scaling: Scaling, y: Array | None) -> str:
    digest = hashlib.sha256(repr((x.shape, x.dtype.name)).encode())
    for part in (x, *legal, scaling.scale, scaling.offset, *([] if y is None else [y])):
        digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()
