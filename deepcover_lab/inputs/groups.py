"""Finds one-hot groups among two-valued columns. `hot` is (rows, columns): is each at its higher value?

Columns that are never hot together by mere chance are kept apart too: that rules out a few legal rows, where
a group that was missed would let in impossible ones. So groups that lack a category may overlap.
"""

import math
from collections.abc import Iterator

import numpy as np

from deepcover_lab.inputs.domain import Group
from deepcover_lab.network.arrays import Array, chunks

CHANCE = 1e-3  # columns that stand apart make a group if luck explains them less often than this
MAX_COLUMNS = 4096  # among more, only neighbours are tried


def find_groups(hot: Array, positions: Array) -> list[Group]:
    """`positions` are the columns' places in an input, in rising order."""
    rows, counts = len(hot), hot.sum(axis=0)
    bits = [int.from_bytes(column.tobytes()) for column in np.packbits(hot, axis=0).T]
    free = dict.fromkeys(range(len(bits)))
    found: list[list[int]] = []

    def take_complete(candidates: Iterator[list[int]]) -> None:
        for members in candidates:
            if counts[members].sum() == rows and all(member in free for member in members):
                found.append(members)
                for member in members:
                    del free[member]

    take_complete(_runs(bits, positions, list(free)))
    scattered = list(_scattered(hot, list(free))) if 1 < len(free) <= MAX_COLUMNS else []
    take_complete(iter(scattered))
    partial = [[m for m in members if m in free] for members in scattered]
    partial += _runs(bits, positions, list(free))
    covers: dict[int, list[set[int]]] = {}
    for members in sorted(partial, key=len, reverse=True):
        if len(members) > 1 and not any(set(members) <= other for other in covers.get(members[0], ())):
            found.append(members)
            for member in members:
                covers.setdefault(member, []).append(set(members))
    return [Group(positions[members], bool(counts[members].sum() == rows)) for members in sorted(found)]


def _runs(bits: list[int], positions: Array, columns: list[int]) -> Iterator[list[int]]:
    """From each column, the longest run of neighbours of which no two are ever hot together."""
    for first in range(len(columns)):
        seen, last = bits[columns[first]], first + 1
        while last < len(columns) and not seen & bits[columns[last]]:
            if positions[columns[last]] != positions[columns[last - 1]] + 1:
                break
            seen |= bits[columns[last]]
            last += 1
        if last - first > 1:
            yield columns[first:last]


def _scattered(hot: Array, columns: list[int]) -> Iterator[list[int]]:
    """Groups in any order, grown from the commonest columns down."""
    numbers = np.array(columns)[np.argsort(-hot.sum(axis=0)[columns], kind="stable")]
    together = np.zeros((len(numbers),) * 2, np.float32)
    for rows in chunks(hot):
        some = hot[rows][:, numbers].astype(np.float32)
        together += some.T @ some
    counts, placed = together.diagonal().astype(float), np.zeros(len(numbers), bool)
    for seed in range(len(numbers)):
        if placed[seed]:
            continue
        members, apart, log_chance = [seed], together[seed] == 0, 0.0
        while apart.any():
            joining, room = int(apart.argmax()), len(hot) - counts[members].sum()
            log_chance += _log_ways(room, counts[joining]) - _log_ways(len(hot), counts[joining])
            members.append(joining)
            apart &= together[joining] == 0
        if log_chance < math.log(CHANCE / len(numbers)):
            placed[members] = True
            yield sorted(numbers[members].tolist())


def _log_ways(rows: float, chosen: float) -> float:
    return math.lgamma(rows + 1) - math.lgamma(max(rows - chosen, 0) + 1)
