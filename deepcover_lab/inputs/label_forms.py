"""Labels as the user writes them (numbers, names or one-hot rows), to class numbers and back."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from deepcover_lab.data.tables import Labels, Rows
from deepcover_lab.errors import InputError, Option, check_count
from deepcover_lab.inputs.labels import Head, are_classes
from deepcover_lab.network.arrays import Array


class LabelForm(NamedTuple):
    """How the user writes labels. By default, as plain class numbers."""

    first_label: int = 0
    names: Sequence[str] = ()  # if the labels are text
    one_hot: int = 0  # the length of a row, if they are rows
    is_column: bool = False
    dtype: str = "int64"  # of numbers

    def of(self, classes: Array) -> Array:
        """Class numbers in this form."""
        if self.one_hot:
            return (classes[:, None] == np.arange(self.one_hot)).astype(self.dtype)
        numbers = (classes + self.first_label).astype(self.dtype)
        labels = np.array(self.names)[classes] if self.names else numbers
        return labels[:, None] if self.is_column else labels


def numbered_labels(
    labels: Labels | None, count: int, head: Head, names: Sequence[str] | None, first_label: int
) -> tuple[Array | None, tuple[str, ...], LabelForm]:
    """A classifier's labels as class numbers, or a regressor's targets; the classes' names; and y's form."""
    y, rows = labels or (None, Rows())
    if y is not None and (y.ndim == 0 or len(y) != count):
        raise InputError(f"There are {count:,} inputs and {len(y) if y.ndim else 1:,} labels.")
    check_count("first_label", first_label, at_least=-(2**31))
    names = None if names is None else [str(name) for name in names]
    if names is not None and len(names) != head.classes:
        given = Option("class_names", python="class_names")
        raise InputError(f"There are {len(names)} ", given, f", and the model has {head.classes} classes.")
    form = LabelForm(int(first_label))
    if y is not None and head.classes:
        numbers, names = _class_numbers(y, head.classes, names, first_label, rows)
        if y.dtype.kind in "OUST":
            form = form._replace(names=tuple(names or ()), is_column=y.ndim > 1)
        elif y[0].size > 1:
            form = form._replace(one_hot=head.classes, dtype=y.dtype.name)
        else:
            form = form._replace(is_column=y.ndim > 1, dtype=y.dtype.name)
        y = numbers
    numbered = map(str, range(first_label, first_label + head.classes))
    return None if y is None else np.array(y), tuple(names or numbered), form


def _class_numbers(
    y: Array, classes: int, names: Sequence[str] | None, first_label: int, rows: Rows
) -> tuple[Array, Any]:
    """Class numbers from numbers, a column, one-hot rows or names; and the classes' names, if known."""
    y = y.reshape(len(y), -1)
    if y.shape[1] > 1:
        if y.shape[1] != classes or y.dtype.kind not in "fiub" or not are_classes(y, classes):
            raise InputError(
                f"Labels with {y.shape[1]} columns must be one-hot rows for the model's {classes} classes."
            )
        return y.argmax(axis=1), names
    if y.dtype.kind in "OUST":
        return _named(y[:, 0].astype(str), classes, names, rows)
    if (bad := ~np.isfinite(y) | (y != np.floor(y.astype(float))) | (np.abs(y.astype(float)) > 2**53)).any():
        raise InputError(
            f"{rows.name(bad.argmax())}: the label {y[bad][0]} is not a class number. "
            "Give every input a class, or pass ",
            Option("head", "regression"),
            ".",
        )
    numbers = y[:, 0].astype(np.int64) - first_label
    if numbers.min() < 0 or numbers.max() >= classes:
        found = (
            f"The labels run from {y.min():g} to {y.max():g}, but the model's classes are 0 to {classes - 1}."
        )
        if np.ptp(numbers) >= classes:
            odd = int(((numbers < 0) | (numbers >= classes)).argmax())
            raise InputError(f"{found} {rows.name(odd)} has {y[odd, 0]:g}. Map them to the model's classes.")
        first = Option("first_label", int(y.min()))
        raise InputError(f"{found} If they count from {first.value}, pass ", first, ", which subtracts that.")
    return numbers, names


def _named(y: Array, classes: int, names: Sequence[str] | None, rows: Rows) -> tuple[Array, Sequence[str]]:
    found, first, numbers, counts = np.unique(y, return_index=True, return_inverse=True, return_counts=True)
    present: list[str] = found.tolist()
    if names is not None:
        if odd := [number for number, name in enumerate(present) if name not in names]:
            where = f"{rows.name(first[odd[0]])}: the label {present[odd[0]]!r}"
            raise InputError(f"{where} is not among ", Option("class_names", list(names)), ".")
        return np.array([list(names).index(name) for name in present])[numbers], names
    if len(present) == classes:
        return numbers, present  # sorted, as Keras and scikit-learn number them
    mismatch = f"The labels hold {len(present)} names and the model has {classes} classes."
    if len(present) < classes:
        raise InputError(f"{mismatch} Pass ", Option("class_names"), ", in the order of the model's outputs.")
    # The odd one is the rarest of those that are spelt like another or, failing that, of all.
    spellings = Counter(name.strip().casefold() for name in present)
    rarest = min(
        range(len(present)), key=lambda n: (spellings[present[n].strip().casefold()] == 1, counts[n])
    )
    others = [present[n] for n in np.argsort(-counts, kind="stable") if n != rarest][: min(classes, 8)]
    raise InputError(
        f"{rows.name(first[rarest])}: the label {present[rarest]!r} is unlike the others, {others}. {mismatch} "
        "Correct it, or remove the row."
    )
