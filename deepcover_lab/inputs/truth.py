"""The true labels of inputs, where anything vouches for them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from deepcover_lab.data.tables import Labels
from deepcover_lab.errors import InputError, Option
from deepcover_lab.inputs.labels import NO_LABEL, Head, LabelForm, read_labels
from deepcover_lab.inputs.samples import Samples
from deepcover_lab.network.arrays import Array, chunks

TRIED_ROWS = 64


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
        return np.array([self._by_equal_rows(self.y, row) for row in x], int)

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
            return np.asarray(
                read_labels(said, len(x), self.head, self.class_names, self.form.first_label)[0]
            )
        except InputError as error:
            raise InputError(Option("oracle"), " gave labels that cannot be read. ", *error.args) from None

    def _by_equal_rows(self, y: Array, row: Array) -> int:
        """Equal rows with different labels vouch for none."""
        alike = self._rows_by_hash.get(self._hash(row), ())
        labels = {int(y[number]) for number in alike if np.array_equal(self.samples.flat[number], row)}
        return labels.pop() if len(labels) == 1 else NO_LABEL

    @cached_property
    def _rows_by_hash(self) -> dict[int, list[int]]:
        """Of rows that are the same in content and label, only the first."""
        found: dict[int, dict[int, int]] = {}
        for number, (row, label) in enumerate(zip(self.samples.flat, np.asarray(self.y).tolist())):
            found.setdefault(self._hash(row), {}).setdefault(label, number)
        return {key: list(by_label.values()) for key, by_label in found.items()}

    def _hash(self, row: Array) -> int:
        with np.errstate(invalid="ignore", over="ignore"):
            return hash(
                (row.astype(self.samples.flat.dtype, copy=False) + 0).tobytes()
            )  # + 0 turns -0 into 0


def ask_oracle(oracle: Callable[[Any], Any], samples: Samples, head: Head, x: Array) -> Labels:
    """Its labels for these flat rows, as it writes them."""
    if not head.classes:
        raise InputError(
            Option("oracle"),
            " gives true classes, and this model is read as a regressor. See ",
            Option("head"),
            ".",
        )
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
