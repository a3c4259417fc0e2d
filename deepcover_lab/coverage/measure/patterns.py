"""Groups inputs by a layer's signs, and finds the groups whose signs are close enough to cover a pair."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from deepcover_lab.criteria.features import feature_sizes
from deepcover_lab.errors import InputError, Option
from deepcover_lab.network.arrays import Array

MAX_WORD_COMPARISONS = 3 * 10**10  # with omega, every two patterns are compared, 64 signs at a time
BLOCK = 2**21

# Some at a time, each after the share of the work that came before.
type Links = Iterator[tuple[float, Array]]


@dataclass(frozen=True, eq=False)
class Patterns:
    words: Array  # (distinct patterns, words): the signs, 64 to a word
    group: Array  # each input's pattern

    @classmethod
    def of(cls, signs: Array) -> Patterns:
        """From packed signs, (inputs, words)."""
        group, _ = pd.factorize(_sums(signs))
        words = np.empty((group.max() + 1, signs.shape[1]), np.uint64)
        words[group] = signs
        if not np.array_equal(words[group], signs):  # two patterns with one hash
            words, group = np.unique(signs, axis=0, return_inverse=True)
        return cls(words, group.ravel())

    def equal(self) -> Links:
        """Links, (links, 2), from each group of several inputs to itself."""
        yield 0, np.flatnonzero(np.bincount(self.group) > 1)[:, None].repeat(2, axis=1)

    def apart_by(self, features: Array) -> Links:
        """Links between groups whose signs differ in exactly one of these features. A few may be false."""
        groups = np.arange(len(self.words))
        if features.shape[1] == 1:  # then one half of the words, at least, is the same in both
            twinned = [pd.Index(_sums(self.words[:, half::2])).duplicated(keep=False) for half in (0, 1)]
            groups = np.flatnonzero(twinned[0] | twinned[1])
        words = self.words[groups]
        mixed, links = _mixed(words), [np.zeros((0, 2), int)]
        sums = mixed.sum(axis=1)
        known = pd.Index(sums)
        for places, masks in _masks_by_place(features) if len(groups) else ():
            outside = sums - mixed[:, places].sum(axis=1)
            alike = np.flatnonzero(pd.Index(outside).duplicated(keep=False))
            for rows in np.array_split(alike, 1 + alike.size * masks.size // BLOCK):
                before = words[rows[:, None], places]
                # Each link once: from the side where the feature's first word is the larger.
                row, mask = np.nonzero(before[:, None, 0] > before[:, None, 0] ^ masks[:, 0])
                flipped = _mixed(before[row] ^ masks[mask], places).sum(axis=1)
                partners = known.get_indexer_for(outside[rows[row]] + flipped)
                links.append(groups[np.column_stack([rows[row], partners])[partners >= 0]])
        yield 0, np.concatenate(links)

    def within(self, most: int) -> Links:
        """Links between groups that differ in at most this many signs."""
        count, width = self.words.shape
        if count**2 // 2 * width > MAX_WORD_COMPARISONS:
            fitting = int((2 * MAX_WORD_COMPARISONS / width) ** 0.5)
            raise InputError(
                f"With omega above 0 every two sign patterns are compared, and this layer has {count:,}. "
                f"Use at most {fitting:,} inputs, or ",
                Option("omega", 0),
                ".",
            )
        columns, rows = np.ascontiguousarray(self.words.T), max(1, BLOCK // 8 // count)
        for first in range(0, count, rows):
            apart = np.zeros((len(self.words[first : first + rows]), count - first), np.uint32)
            for column in columns[:, first:]:
                apart += np.bitwise_count(column[:rows, None] ^ column)
            yield 1 - (1 - first / count) ** 2, first + np.argwhere(np.triu(apart <= most, 1))


def packed(signs: Array) -> Array:
    """(rows, bits) of booleans -> (rows, words)."""
    octets = np.zeros((len(signs), -(-signs.shape[1] // 64) * 8), np.uint8)
    octets[:, : -(-signs.shape[1] // 8)] = np.packbits(signs, axis=1, bitorder="little")
    return octets.view("<u8")


def links_for(patterns: Patterns, features: Array, allowance: Array) -> Links:
    """The links that could meet a condition clause, given how many signs each feature allows to change."""
    if not allowance.any():
        return patterns.equal()
    if (allowance == feature_sizes(features)).all():
        return patterns.apart_by(features)
    return patterns.within(int(allowance.max()))


def _masks_by_place(features: Array) -> Iterator[tuple[Array, Array]]:
    """The features that lie in the same words: those words' places, and (features, places) of bits."""
    grouped: dict[tuple[int, ...], list[list[int]]] = {}
    for neurons in features.tolist():
        bits: dict[int, int] = {}
        for neuron in sorted(neurons):
            bits[neuron // 64] = bits.get(neuron // 64, 0) | 1 << neuron % 64
        grouped.setdefault(tuple(bits), []).append(list(bits.values()))
    return ((np.array(places), np.array(masks, np.uint64)) for places, masks in grouped.items())


def _mixed(words: Array, places: Array | None = None) -> Array:
    """A hash of each word with its place; a pattern's hash is their sum."""
    places = np.arange(words.shape[1]) if places is None else places
    salted = words ^ pd.util.hash_array(places + 1)
    return pd.util.hash_array(salted.ravel()).reshape(words.shape)


def _sums(words: Array) -> Array:
    return _mixed(words).sum(axis=1)
