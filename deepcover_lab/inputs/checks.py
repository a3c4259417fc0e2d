"""Stops at mistakes that would otherwise pass in silence: in the scale, the ids, the columns or the labels."""

from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from deepcover_lab.errors import InputError, Option
from deepcover_lab.inputs.domain import Domain
from deepcover_lab.inputs.runner import Runner
from deepcover_lab.inputs.samples import Samples
from deepcover_lab.inputs.scaling import Scaling, UnstatedScale, UsualScale, usual_scales
from deepcover_lab.network.arrays import Array

SCORED_VALUES = 2**23  # of the data, when trying the usual scales
NEAR_CHANCE = 0.1  # of the way from chance to perfect
ENOUGH_LABELS = 20
MOST_MATCHED = 1000  # classes or columns, when looking for a better order
AS_IT_IS = "To test the model as it is, leave out the labels."


def check_needs_no_scale(runner: Runner, x: Array, y: Array | None, domain: Domain) -> None:
    whole_image = domain.picture and (domain.resolution >= 1).all() and x.max() > 1
    is_raw = (whole_image and x.min() >= 0) or x.dtype == np.uint8
    if is_raw and not domain.holds_ids and not runner.model.expectations.is_scaler:
        choices = _scored_scales(runner, x, y)
        error = UnstatedScale(
            "These are raw pixels, and the model does not record how it wants them scaled. Pass the scale that "
            "it was trained with; a wrong one can score almost as well.",
            *(part for choice in choices for part in ("\n  ", *choice.parts)),
        )
        error.choices = choices
        raise error


def _scored_scales(runner: Runner, x: Array, y: Array | None) -> list[UsualScale]:
    every, model = -(-x.size // SCORED_VALUES), runner.model
    choices = usual_scales(x[::every], model.input_shape)
    if y is None or not runner.head.classes:
        return choices
    scalings = (Scaling.of(c.scale.value, c.offset.value, model.input_shape, model.dtype) for c in choices)
    labels = (replace(runner, scaling=scaling).predict(x[::every]) for scaling in scalings)
    return [c._replace(accuracy=float(np.mean(said == y[::every]))) for c, said in zip(choices, labels)]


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
            found += (
                f", but {1 - left / count:.1%} if its outputs stand for the labels {order}, in that order."
            )
            remedy = "If they do, give the labels as text, with that list as "
            raise InputError(f"{found} {remedy}", Option("class_names"), f". {AS_IT_IS}")
    if count >= ENOUGH_LABELS and accuracy < 1 / classes + NEAR_CHANCE * (1 - 1 / classes):
        raise InputError(
            f"{found}, near chance ({1 / classes:.0%}). Likely causes: the wrong scale or offset; labels numbered "
            "or ordered differently from the model's classes (",
            *(Option("first_label"), ", ", Option("class_names")),
            f"); inverted pixels or swapped channels; columns in another order; an untrained model. {AS_IT_IS}",
        )


def check_column_order(runner: Runner, samples: Samples) -> None:
    """A Normalization layer at the start is the one place where a model records what its columns were."""
    expected, (count, size) = runner.model.expectations, samples.flat.shape
    mean, variance = expected.moments or np.zeros((2, 0))
    if len(mean) != size or size > MOST_MATCHED or count < ENOUGH_LABELS:
        return
    found = runner.scaling(samples.flat.mean(axis=0, dtype=float))[0]
    away = np.abs(found - mean[:, None]) / np.maximum(np.sqrt(variance), 1e-6)[:, None]  # in deviations
    places, columns = linear_sum_assignment(np.log1p(away))
    if away.diagonal().max() > 3 and away[places, columns].max() < 1:
        at = int(away.diagonal().argmax())
        name, other = (samples.columns[i] if samples.columns else int(i) for i in (at, columns[at]))
        raise InputError(
            f"The columns are not in the order that {expected.layer!r} was adapted to. Where it expects a mean of "
            f"{mean[at]:.4g}, column {name!r} has {found[at]:.4g}, and column {other!r} would fit. Reorder "
            "them, or name them in the model's order with ",
            *(Option("columns"), "."),
        )


def check_ids(runner: Runner, x: Array) -> None:
    if count := runner.model.expectations.vocabulary:
        ids, layer = runner.scaling(x), runner.model.expectations.layer
        if (bad := (ids < 0) | (ids >= count) | (ids % 1 != 0)).any():
            raise InputError(
                f"Input {bad.any(axis=1).argmax()} holds {ids[bad][0]:g}, and {layer!r} takes ids from 0 to "
                f"{count - 1}. Encode the data with the model's vocabulary, and give no scale."
            )
