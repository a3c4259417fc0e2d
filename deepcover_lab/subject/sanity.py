"""Stops at mistakes that would otherwise pass in silence: in the scale, the labels, the columns or the model."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import linear_sum_assignment

from deepcover_lab.errors import InputError
from deepcover_lab.subject.backend import keras
from deepcover_lab.subject.scaling import Scaling, UnstatedScale, UsualScale, usual_scales
from deepcover_lab.subject.steps import Step, is_built_in

if TYPE_CHECKING:
    from deepcover_lab.subject.subject import Subject

SCALING_STEPS = ("Rescaling", "Normalization", "BatchNormalization", "Multiply", "Divide", "TrueDivide")
SCORED_VALUES = 2**23  # of the data, when trying the usual scales
NEAR_CHANCE = 0.1  # of the way from chance to perfect
ENOUGH_LABELS = 20
MOST_MATCHED = 1000  # classes or columns, when looking for a better order


def check_scale_is_stated(subject: "Subject") -> None:
    domain = subject.domain
    whole_image = domain.picture and (domain.resolution >= 1).all() and subject.x.max() > 1
    is_raw = (whole_image and subject.x.min() >= 0) or subject.x.dtype == np.uint8
    if is_raw and not domain.holds_ids and not _scales_its_input(subject):
        choices = scored_scales(subject)
        error = UnstatedScale(
            "These are raw pixels, and the model does not record how it wants them scaled. Pass the scale that "
            "it was trained with; a wrong one can score almost as well.\n"
            + "\n".join(f"  {c}" for c in choices)
        )
        error.choices = choices
        raise error


def scored_scales(subject: "Subject") -> list[UsualScale]:
    every = -(-subject.x.size // SCORED_VALUES)
    x, head = subject.flat[::every], subject.head
    choices = usual_scales(x, subject.input_shape)
    if subject.y is None or not head.classes:
        return choices
    scored = []
    for choice in choices:
        scaling = Scaling.of(choice.scale, choice.offset, subject.input_shape, subject.runner.dtype)
        labels = head.labels(subject.runner.run(scaling(x), [head.layer])[head.layer])
        scored.append(choice._replace(accuracy=float(np.mean(labels == subject.y[::every]))))
    return scored


def check_accuracy(subject: "Subject") -> None:
    if subject.accuracy is None or len(subject.x) < ENOUGH_LABELS:
        return
    _check_class_order(subject)
    chance = 1 / subject.head.classes
    if subject.accuracy < chance + NEAR_CHANCE * (1 - chance):
        raise InputError(
            f"The model's accuracy on this data is {subject.accuracy:.1%}, near chance ({chance:.0%}). Likely "
            "causes: the wrong scale or offset; labels numbered or ordered differently from the model's classes "
            "(first_label, class_names); inverted pixels or swapped channels; columns in another order; an "
            "untrained model. To test the model as it is, leave out the labels."
        )


def check_model_fits(subject: "Subject") -> None:
    _check_ids(subject)
    _check_column_order(subject)
    if any(map(_may_mislead, subject.runner.program.steps)):
        _check_steps_are_the_model(subject)


def _check_class_order(subject: "Subject") -> None:
    """Renumbering must mend most of the errors, and more of them than luck could."""
    classes, count = subject.head.classes, len(subject.x)
    if classes > MOST_MATCHED:
        return
    confusion = np.zeros((classes, classes))
    np.add.at(confusion, (subject.predictions, subject.truth), 1)
    outputs, labels = linear_sum_assignment(confusion + 0.5 * np.eye(classes), maximize=True)
    errors, left = count - confusion.trace(), count - confusion[outputs, labels].sum()
    if left < errors / 2 and errors - left >= max(ENOUGH_LABELS / 2, classes):
        order = [subject.class_names[label] for label in labels]
        raise InputError(
            f"The model's accuracy on this data is {subject.accuracy:.1%}, but {1 - left / count:.1%} if its "
            f"outputs stand for the labels {order}, in that order. If they do, give the labels as text with "
            "that list as class_names. To test the model as it is, leave out the labels."
        )


def _check_column_order(subject: "Subject") -> None:
    """A Normalization layer at the start is the one place where a model records what its columns were."""
    layer, size = subject.runner.program.steps[0].op, subject.flat.shape[1]
    if not isinstance(layer, keras.layers.Normalization) or layer.invert or subject.domain.picture:
        return
    mean, variance = (keras.ops.convert_to_numpy(values).ravel() for values in (layer.mean, layer.variance))
    if len(mean) != size or size > MOST_MATCHED or len(subject.x) < ENOUGH_LABELS:
        return
    found = subject.scaling(subject.flat.mean(axis=0, dtype=float))[0]
    away = np.abs(found - mean[:, None]) / np.maximum(np.sqrt(variance), 1e-6)[:, None]  # in deviations
    places, columns = linear_sum_assignment(np.log1p(away))
    if away.diagonal().max() > 3 and away[places, columns].max() < 1:
        at = int(away.diagonal().argmax())
        name, other = (subject.columns[i] if subject.columns else int(i) for i in (at, columns[at]))
        raise InputError(
            f"The columns are not in the order that {layer.name!r} was adapted to. Where it expects a mean of "
            f"{mean[at]:.4g}, column {name!r} has {found[at]:.4g}, and column {other!r} would fit. Reorder "
            "them, or name them in the model's order with columns=."
        )


def _check_ids(subject: "Subject") -> None:
    layer = subject.runner.program.id_reader
    if isinstance(layer, keras.layers.Embedding):
        ids = subject.scaling(subject.flat)
        if (bad := (ids < 0) | (ids >= layer.input_dim) | (ids % 1 != 0)).any():
            raise InputError(
                f"Input {bad.any(axis=1).argmax()} holds {ids[bad][0]:g}, and {layer.name!r} takes ids from 0 to "
                f"{layer.input_dim - 1}. Encode the data with the model's vocabulary, and give no scale."
            )


def _may_mislead(step: Step) -> bool:
    """Might the step be random, mix a batch's inputs, or make a mask that must reach later steps?"""
    is_custom = not (is_built_in(step.op) or step.keeps_values)
    return is_custom or step.makes_mask or step.kind in ("Lambda", "Mean", "Sum", "Max", "Min", "Std")


def _check_steps_are_the_model(subject: "Subject") -> None:
    x, layer = subject.flat[[0, -1, 0]], subject.head.layer
    first, last, again = subject.values(x, [layer], activated=True)[layer]
    for row, mine in zip(x, (first, last)):
        outputs = subject.model(subject.scaling(row).reshape(1, *subject.input_shape), training=False)
        theirs = keras.ops.convert_to_numpy(keras.tree.flatten(outputs)[subject.output or 0]).ravel()
        size = np.abs(theirs).max()
        # A GPU may run the model's own call in TF32.
        if np.abs(mine - theirs).max() > 5e-3 * size or np.abs(first - again).max() > 1e-5 * size:
            suspects = [step.name for step in subject.runner.program.steps if _may_mislead(step)]
            raise InputError(
                f"The model's output does not depend on one input alone: look at {suspects}. A layer that draws "
                "random numbers, or mixes the inputs of a batch, must not do so when training=False."
            )


def _scales_its_input(subject: "Subject") -> bool:
    for step in subject.runner.program.steps:
        if step.kind in SCALING_STEPS:
            return True
        if step.activation or getattr(step.op, "weights", None):
            break
    return False
