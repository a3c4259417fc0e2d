"""How the values of one input are arranged."""

import math

import numpy as np

from deepcover_lab.errors import InputError
from deepcover_lab.network.arrays import Array, Shape, is_channels_first


def as_pixels(values: Array, picture: Shape) -> Array:
    """Flat values -> (rows, columns, channels), whichever way round the picture keeps its channels."""
    image = np.reshape(values, picture)
    image = np.moveaxis(image, 0, -1) if is_channels_first(picture) else image
    return image.reshape(*image.shape[:2], -1)


def model_shape(given: Shape, declared: tuple[int | None, ...]) -> Shape:
    """The shape that the model gets an input in. The data may be flat, or lack or have axes of length 1."""
    if None in declared:
        for shape in (given, (*given, 1)):
            sides_fit = all(side in (None, mine) for side, mine in zip(declared, shape))
            if sides_fit and len(shape) == len(declared):
                return shape
    else:
        shape = tuple(side or 0 for side in declared)
        if same_layout(given, shape):
            return shape
    raise InputError(
        f"The model takes inputs of shape {declared}, and each of these has shape {given}. "
        "The first axis must count the inputs; resize them, or move their channel axis, to match."
    )


def same_layout(one: Shape, other: Shape) -> bool:
    sides, other_sides = ([side for side in shape if side != 1] for shape in (one, other))
    either_is_flat = min(len(sides), len(other_sides)) <= 1
    return math.prod(one) == math.prod(other) and (either_is_flat or sides == other_sides)
