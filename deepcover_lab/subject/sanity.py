"""Stops at the two mistakes that would otherwise pass in silence: an unstated scale, and wrong labels."""

from typing import TYPE_CHECKING

import numpy as np

from deepcover_lab.errors import InputError
from deepcover_lab.subject.scaling import Scaling, UnstatedScale, UsualScale, usual_scales

if TYPE_CHECKING:
    from deepcover_lab.subject.subject import Subject

SCALING_STEPS = ("Rescaling", "Normalization", "BatchNormalization", "Multiply", "Divide", "TrueDivide")
SCORED_VALUES = 2**23  # of the data, when trying the usual scales
NEAR_CHANCE = 0.1  # of the way from chance to perfect
ENOUGH_LABELS = 20


def check_scale_is_stated(subject: "Subject") -> None:
    domain = subject.domain
    whole_image = domain.picture and (domain.resolution >= 1).all() and subject.x.max() > 1
    if (whole_image or subject.x.dtype == np.uint8) and not _scales_its_input(subject):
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
    chance = 1 / subject.head.classes
    if subject.accuracy < chance + NEAR_CHANCE * (1 - chance):
        raise InputError(
            f"The model's accuracy on this data is {subject.accuracy:.1%}, near chance ({chance:.0%}). Likely "
            "causes: the wrong scale or offset; labels numbered or ordered differently from the model's classes "
            "(first_label, class_names); inverted pixels or swapped channels; columns in another order; an "
            "untrained model. To test the model as it is, leave out the labels."
        )


def _scales_its_input(subject: "Subject") -> bool:
    for step in subject.runner.program.steps:
        if step.kind in SCALING_STEPS:
            return True
        if step.activation or getattr(step.op, "weights", None):
            break
    return False
