"""The true labels of inputs, where anything vouches for them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from deepcover_lab.data.tables import Labels
from deepcover_lab.errors import InputError, Option
from deepcover_lab.inputs.label_forms import LabelForm, numbered_labels
from deepcover_lab.inputs.labels import NO_LABEL, Head
from deepcover_lab.inputs.samples import Samples
from deepcover_lab.network.arrays import Array, chunks

TRIED_ROWS = 64
HASHED_VALUES = 2**18  # at a time, to stay in the cache


@dataclass(frozen=True, eq=False)
class KnownLabels:
    """`y` holds the data's class numbers, if it has any."""

    samples: Samples
    head: Head
    y: Array | None
    class_names: tuple[str, ...]
    form: LabelForm
    oracle: Callable[[Any], Any] | None

    def __call__(self, x: Array) -> Array:
        """For each flat row: the oracle's label, else that of an equal row of the data, else NO_LABEL."""
        x = x.reshape(len(x), self.samples.layout.size)
        if self.oracle is not None and len(x):
            return self._by_oracle(self.oracle, x)
        if self.y is None:
            return np.full(len(x), NO_LABEL)
        return self._by_equal_rows(x)

    def check_oracle(self) -> None:
        """One that numbers its classes otherwise than `y` would make every label wrong."""
        if self.oracle is None:
            return
        rows = slice(None, None, -(-len(self.samples) // TRIED_ROWS))
        said = self(self.samples.flat[rows])
        if self.y is not None and (agreement := np.mean(said == self.y[rows])) < 0.5:
            raise InputError(
                Option("oracle"),
                f" agrees with only {agreement:.0%} of the data's labels. It gets inputs in the data's units, "
                "unscaled, and must write its labels as those of the data are written.",
            )

    def _by_oracle(self, oracle: Callable[[Any], Any], x: Array) -> Array:
        said = ask_oracle(oracle, self.samples, self.head, x)
        try:
            numbers, _, _ = numbered_labels(said, len(x), self.head, self.class_names, self.form.first_label)
        except InputError as error:
            raise InputError(Option("oracle"), " gave labels that cannot be read. ", *error.args) from None
        return np.asarray(numbers)

    def _by_equal_rows(self, x: Array) -> Array:
        keys, numbers, labels = self._index
        flat, found = self.samples.flat, np.full(len(x), NO_LABEL)
        for rows in chunks(x, HASHED_VALUES):
            asked = _hashes(x[rows], flat.dtype)
            places = np.searchsorted(keys, asked).clip(max=len(keys) - 1)
            hits = np.flatnonzero(keys[places] == asked)
            hits = hits[(flat[numbers[places[hits]]] == x[rows][hits]).all(axis=1)]
            found[rows][hits] = labels[places[hits]]
        return found

    @cached_property
    def _index(self) -> tuple[Array, Array, Array]:
        """The distinct rows' hashes in order, their numbers and their labels. Equal rows that disagree have none."""
        flat, y = self.samples.flat, np.asarray(self.y)
        hashes = np.concatenate([_hashes(flat[rows], flat.dtype) for rows in chunks(flat, HASHED_VALUES)])
        keys, numbers, places = np.unique(hashes, return_index=True, return_inverse=True)
        labels = y[numbers]
        labels[places[y != labels[places]]] = NO_LABEL
        return keys, numbers, labels


def _hashes(x: Array, dtype: np.dtype) -> Array:
    """Each row's 32-bit words times random 64-bit numbers, summed. Two rows all but never share one."""
    words = np.zeros((len(x), -(-x.shape[1] * dtype.itemsize // 4)), np.uint32)
    with np.errstate(invalid="ignore", over="ignore"):
        words.view(dtype)[:, : x.shape[1]] = x + 0 if x.dtype.kind == "f" else x  # + 0 turns -0 into 0
    return np.einsum("ij,j->i", words, _multipliers(words.shape[1]))


@cache
def _multipliers(count: int) -> Array:
    return np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64)


def ask_oracle(oracle: Callable[[Any], Any], samples: Samples, head: Head, x: Array) -> Labels:
    """Its labels for these flat rows, as it writes them."""
    if not head.classes:
        cause = " gives true classes, and this model is read as a regressor. See "
        raise InputError(Option("oracle"), cause, Option("head"), ".")
    answers = []
    for rows in chunks(x, 2**24):
        said, count = samples.ask("oracle", oracle, x[rows]), len(x[rows])
        if said.shape[:1] != (count,):
            raise InputError(
                Option("oracle"),
                f" must give a label for each input. For {count} it gave shape {said.shape}.",
            )
        answers.append(said)
    return Labels(np.concatenate(answers))
