"""Stops at mistakes that would otherwise pass in silence: in the ids, the columns or the labels."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from deepcover_lab.errors import InputError, Option
from deepcover_lab.inputs.runner import Runner
from deepcover_lab.inputs.samples import Samples
from deepcover_lab.models.model import Expectations
from deepcover_lab.network.arrays import Array

NEAR_CHANCE = 0.1  # of the way from chance to perfect
ENOUGH_LABELS = 20
MOST_MATCHED = 1000  # classes or columns, when looking for a better order
AS_IT_IS = "To test the model as it is, leave out the labels."


def check_accuracy(predictions: Array, y: Array, class_names: tuple[str, ...]) -> None:
    classes, count, accuracy = len(class_names), len(y), np.mean(predictions == y)
    found = f"The model's accuracy on this data is {accuracy:.1%}"
    if count >= ENOUGH_LABELS and classes <= MOST_MATCHED:
        confusion = np.zeros((classes, classes))
        np.add.at(confusion, (predictions, y), 1)
        outputs, labels = linear_sum_assignment(confusion + 0.5 * np.eye(classes), maximize=True)
        errors, left = count - confusion.trace(), count - confusion[outputs, labels].sum()
        # Renumbering must mend most of the errors, and more of them than luck could.
        if left < errors / 2 and errors - left >= max(ENOUGH_LABELS / 2, classes):
            order = [class_names[label] for label in labels]
            found += f", but {1 - left / count:.1%} if its outputs stand for the labels {order}"
            remedy = "If they do, give the labels as text, with that list as "
            raise InputError(f"{found}, in that order. {remedy}", Option("class_names"), f". {AS_IT_IS}")
    if count >= ENOUGH_LABELS and accuracy < 1 / classes + NEAR_CHANCE * (1 - 1 / classes):
        raise InputError(
            f"{found}, near chance ({1 / classes:.0%}). Likely causes: the wrong scale or offset; labels numbered "
            "or ordered differently from the model's classes (",
            Option("first_label"), ", ", Option("class_names"),
            "); inverted pixels or swapped channels; columns in another order; outputs that are costs (",
            Option("head", "lowest"), f"); an untrained model. {AS_IT_IS}",
        )  # fmt: skip


def check_faithful(runner: Runner, x: Array) -> None:
    """Has the model compare itself with the user's, on a few inputs from all over the data."""
    count = min(len(x), 2 if runner.model.network.neurons > 10**6 else 4)
    runner.model.check_faithful(runner.scaling(x[np.linspace(0, len(x) - 1, count, dtype=int)]))


def check_expected(runner: Runner, samples: Samples) -> None:
    """Holds each of the model's inputs against what the layer that reads it reveals."""
    layout, means = samples.layout, runner.scaling(samples.flat.mean(axis=0, dtype=float))[0]
    for part, at, expected in zip(layout.parts, layout.slices, samples.expectations):
        if expected.vocabulary:
            _check_ids(expected.vocabulary, expected.layer, runner.scaling(samples.flat)[:, at])
        if not part.picture and len(samples) >= ENOUGH_LABELS:
            _check_column_order(expected, means[at], samples.columns and samples.columns[at])


def _check_column_order(expected: Expectations, found: Array, names: Sequence[str] | None) -> None:
    """A Normalization layer at the start is the one place where a model records what its columns were."""
    mean, variance = expected.moments or np.zeros((2, 0))
    if len(mean) != len(found) or len(found) > MOST_MATCHED:
        return
    away = np.abs(found - mean[:, None]) / np.maximum(np.sqrt(variance), 1e-6)[:, None]  # in deviations
    places, columns = linear_sum_assignment(np.log1p(away))
    if away.diagonal().max() > 3 and away[places, columns].max() < 1:
        at = int(away.diagonal().argmax())
        name, other = (names[i] if names else int(i) for i in (at, columns[at]))
        raise InputError(
            f"The columns are not in the order that {expected.layer!r} was adapted to. Where it expects a mean of "
            f"{mean[at]:.4g}, column {name!r} has {found[at]:.4g}, and column {other!r} would fit. Reorder "
            "them, or name them in the model's order with ",
            Option("columns"),
            ".",
        )


def _check_ids(count: int, layer: str, ids: Array) -> None:
    if (bad := (ids < 0) | (ids >= count) | (ids != np.floor(ids))).any():
        raise InputError(
            f"Input {bad.any(axis=1).argmax()} holds {ids[bad][0]:g}, and {layer!r} takes ids from 0 to "
            f"{count - 1}. Encode the data with the model's vocabulary, and give no scale."
        )
