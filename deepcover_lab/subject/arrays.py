"""Checks that an array of inputs is sound and fits the model."""

import math
from collections.abc import Sequence

import numpy as np

from deepcover_lab.errors import InputError
from deepcover_lab.subject.domain import chunks

Array = np.ndarray


def checked_inputs(x: Array, columns: Sequence[str] | None = None) -> Array:
    """A read-only copy, so that neither side can change the other's."""
    if x.ndim == 0 or x.size == 0:
        raise InputError("The data holds no inputs.")
    if x.dtype.kind not in "fiub":
        raise InputError(f"Inputs must be numbers, and these are of type {x.dtype}.")
    dtype = {"bool": "uint8", "float16": "float32"}.get(x.dtype.name, x.dtype.name)
    x = np.array(x, dtype, order="C")
    flat = x.reshape(len(x), -1)
    for rows in chunks(flat) if x.dtype.kind == "f" else ():
        if (bad := ~(np.abs(flat[rows]) <= np.finfo(np.float32).max)).any():
            row, column = np.argwhere(bad)[0]
            place = columns[column] if columns else int(column)
            raise InputError(
                f"Input {rows.start + row} holds {flat[rows][row, column]} at {place!r}. "
                "NaN, infinity and values beyond float32 cannot be tested: fill in or drop such inputs."
            )
    x.flags.writeable = False
    return x


def model_shape(given: tuple[int, ...], declared: tuple[int | None, ...]) -> tuple[int, ...]:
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


def same_layout(one: tuple[int, ...], other: tuple[int, ...]) -> bool:
    sides, other_sides = ([side for side in shape if side != 1] for shape in (one, other))
    either_is_flat = min(len(sides), len(other_sides)) <= 1
    return math.prod(one) == math.prod(other) and (either_is_flat or sides == other_sides)
