"""How a model's output is read: as labels, or as plain numbers."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from deepcover_lab.data.tables import Labels, Rows
from deepcover_lab.errors import InputError, Option, check_choice, check_count
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Layer

HEADS = ("classes", "lowest", "regression")
NO_LABEL = -1
# A binary loss on several outputs asks several questions, and no one output is the answer.
_LOSSES_WITHOUT_CLASSES = ("mean", "mse", "mae", "mape", "msle", "huber", "logcosh", "poisson", "binary")


@dataclass(frozen=True)
class Head:
    """`classes` is 0 for a regressor. Arrays named u are the output layer's, (batch, neurons)."""

    layer: str
    classes: int
    lowest: bool = False  # the outputs are costs, and the label is the lowest
    # The model's own choice, which differs from u's where outputs tie. A search goes without it.
    top_output: Callable[[Array], Array] | None = field(default=None, compare=False, repr=False)

    @property
    def kind(self) -> str:
        """As `head=` names it."""
        return "lowest" if self.lowest else "classes" if self.classes else "regression"

    def logits(self, u: Array) -> Array:
        """(batch, classes): a single sigmoid output stands for two classes."""
        u = -u if self.lowest else u
        return np.concatenate([np.zeros_like(u), u], axis=1) if u.shape[1] == 1 else u

    def labels(self, u: Array) -> Array:
        if not self.classes:
            return np.full(len(u), NO_LABEL)
        if self.top_output and u.shape[1] > 1 and not self.lowest:
            return self.top_output(u)
        return self.logits(u).argmax(axis=1)

    def is_clear(self, u: Array, labels: Array, margin: float) -> Array:
        """Does each label stand when its lead is cut by this margin?"""
        against = margin * (np.arange(self.classes) == labels[:, None])
        against = against[:, 1:] - against[:, :1] if u.shape[1] == 1 else against - margin / 2
        return self.labels(u - (-against if self.lowest else against).astype(u.dtype)) == labels

    def lead(self, u: Array, labels: Array) -> tuple[Array, Array]:
        """By how much each label beats its best rival, and the weights on u that give this lead."""
        logits, rows = self.logits(u), np.arange(len(u))
        weights = np.zeros_like(logits)
        weights[rows, labels] = 1
        weights[rows, np.where(weights > 0, -np.inf, logits).argmax(axis=1)] = -1
        return (weights * logits).sum(axis=1), weights[:, -u.shape[1] :] * (-1 if self.lowest else 1)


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
        labels = (
            np.array(self.names)[classes] if self.names else (classes + self.first_label).astype(self.dtype)
        )
        return labels[:, None] if self.is_column else labels


def _implied_head(output: Layer, y: Array | None, loss: str) -> str | None:
    """What the loss that the model was trained with says, where its last layer and the labels leave a doubt."""
    if output.size == 1 and "crossentropy" in loss:
        is_soft = y is not None and y.dtype.kind == "f" and not _are_classes(y, 1)
        return None if is_soft else "classes"
    if y is not None or output.activation in ("softmax", "log_softmax"):
        return None
    return "regression" if loss.startswith(_LOSSES_WITHOUT_CLASSES) else None


def find_head(output: Layer, y: Array | None, stated: str | None, loss: str) -> Head:
    if stated := stated or _implied_head(output, y, loss):
        check_choice("head", stated, HEADS)
        classifies = stated != "regression"
    elif output.size != max(output.shape, default=1):
        classifies = False
    elif output.activation in ("softmax", "log_softmax"):
        classifies = output.size > 1
    elif output.activation == "sigmoid" and output.size > 1 and y is None:
        classifies = False
    elif output.activation == "sigmoid" or (output.activation == "linear" and output.size > 1):
        has_targets = y is not None and y.dtype.kind in "fiub" and y[0].size == output.size
        classifies = not has_targets or _are_classes(np.asarray(y), output.size)
    else:
        classifies = False
    if stated == "lowest" and output.size == 1:
        raise InputError(Option("head", "lowest"), " needs several outputs, and the model has one.")
    return Head(output.name, max(output.size, 2) if classifies else 0, stated == "lowest")


def read_labels(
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
        if y.shape[1] != classes or y.dtype.kind not in "fiub" or not _are_classes(y, classes):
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


def _are_classes(y: Array, outputs: int) -> bool:
    if outputs == 1:
        return not (y > np.floor(y.astype(float))).any()
    rows = y.reshape(len(y), -1).astype(float)
    return bool((rows >= 0).all() and np.allclose(rows.sum(axis=1), 1, atol=1e-3))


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
