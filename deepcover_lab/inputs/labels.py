"""How a model's output is read: as labels, or as plain numbers."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from deepcover_lab.errors import InputError, Option, check_choice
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


def _implied_head(output: Layer, y: Array | None, loss: str) -> str | None:
    """What the loss that the model was trained with says, where its last layer and the labels leave a doubt."""
    if output.size == 1 and "crossentropy" in loss:
        is_soft = y is not None and y.dtype.kind == "f" and not are_classes(y, 1)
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
        classifies = not has_targets or are_classes(np.asarray(y), output.size)
    else:
        classifies = False
    if stated == "lowest" and output.size == 1:
        raise InputError(Option("head", "lowest"), " needs several outputs, and the model has one.")
    return Head(output.name, max(output.size, 2) if classifies else 0, stated == "lowest")


def are_classes(y: Array, outputs: int) -> bool:
    if outputs == 1:
        return not (y > np.floor(y.astype(float))).any()
    rows = y.reshape(len(y), -1).astype(float)
    return bool((rows >= 0).all() and np.allclose(rows.sum(axis=1), 1, atol=1e-3))
