"""How the values of one input are arranged.

The engine sees one flat row: all of the model's inputs, end to end and in the model's order.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from deepcover_lab.data.several import Form
from deepcover_lab.data.shapes import channel_move
from deepcover_lab.errors import InputError
from deepcover_lab.network.arrays import Array, Shape, is_channels_first


class Part(NamedTuple):
    """One of the model's inputs."""

    name: str
    shape: Shape  # as the data has it
    model_shape: Shape
    dtype: str
    picture: Shape | None = None  # the shape to draw it in, if it is one

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Layout:
    """Turns flat rows into the form that the user's inputs had."""

    parts: tuple[Part, ...]
    form: Form = "array"

    @classmethod
    def single(cls, shape: Shape, model_shape: Shape, dtype: str, picture: Shape | None) -> Layout:
        return cls((Part("x", shape, model_shape, dtype, picture),))

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Layout:
        parts = (Part(*(tuple(f) if isinstance(f, list) else f for f in part)) for part in saved["parts"])  # type: ignore[arg-type]
        return cls(tuple(parts), saved["form"])

    def to_json(self) -> dict[str, Any]:
        return {"parts": self.parts, "form": self.form}

    @cached_property
    def slices(self) -> tuple[slice, ...]:
        """Where each part lies in a row."""
        ends = itertools.accumulate((part.size for part in self.parts), initial=0)
        return tuple(itertools.starmap(slice, itertools.pairwise(ends)))

    @property
    def size(self) -> int:
        return self.slices[-1].stop

    @property
    def names(self) -> list[str]:
        return [part.name for part in self.parts]

    def split(self, rows: Array) -> Any:
        """A batch, as the data has it."""
        return self._formed(self._typed(rows))

    def each(self, rows: Array) -> list[Any]:
        """Each row as one input."""
        return list(map(self._formed, zip(*self._typed(rows))))

    def one(self, row: Array) -> Any:
        return self.each(row[None])[0]

    def for_model(self, rows: Array) -> Any:
        """A batch of scaled rows, in the model's shapes."""
        return self._formed(
            [x.reshape(-1, *part.model_shape) for part, x in zip(self.parts, self._cut(rows))]
        )

    def ranges(self, low: Array, high: Array) -> Any:
        """Flat bounds, as `value_range=` takes them."""
        return self._formed([tuple(ends) for ends in self._cut(np.stack([low, high]))])

    def spread(self, values: Sequence[Any]) -> Array:
        """From a value for each part to one for each place in a row."""
        return np.repeat(values, [part.size for part in self.parts])

    def by_part(self, given: Any) -> list[Any] | None:
        """What a dict by name, or a list, holds for each part (None for one left out). None if it is neither."""
        if isinstance(given, Mapping) and (len(self.parts) > 1 or self.form == "dict"):
            return [given.get(name) for name in self.names] if set(given) <= set(self.names) else None
        is_list = isinstance(given, list | tuple) and len(given) == len(self.parts) > 1
        return list(given) if is_list else None

    def _cut(self, rows: Array) -> list[Array]:
        flat = rows.reshape(len(rows), self.size)
        return [flat[:, at].reshape(len(rows), *part.shape) for part, at in zip(self.parts, self.slices)]

    def _typed(self, rows: Array) -> list[Array]:
        if len(self.parts) == 1:
            return self._cut(rows)
        arrays = [np.array(in_type(x, part.dtype), order="C") for part, x in zip(self.parts, self._cut(rows))]
        for array in arrays:
            array.flags.writeable = False
        return arrays

    def _formed(self, values: Sequence[Any]) -> Any:
        if self.form == "array":
            return values[0]
        return dict(zip(self.names, values)) if self.form == "dict" else list(values)


def flatten(x: Any) -> Array:
    """One input that a Layout gave, in any form, as a flat row."""
    if isinstance(x, dict | list):
        return np.concatenate([np.ravel(part) for part in (x.values() if isinstance(x, dict) else x)])
    return np.ravel(x)


def in_type(x: Array, dtype: Any) -> Array:
    """In that type if it holds every value, and otherwise as it is."""
    with np.errstate(invalid="ignore", over="ignore"):
        typed = x.astype(dtype, copy=False)
    return typed if typed is x or np.array_equal(typed, x) else x


def as_pixels(values: Array, picture: Shape) -> Array:
    """Flat values -> (rows, columns, channels), whichever way round the picture keeps its channels."""
    image = np.reshape(values, picture)
    image = np.moveaxis(image, 0, -1) if is_channels_first(picture) else image
    return image.reshape(*image.shape[:2], -1)


def model_shape(given: Shape, declared: tuple[int | None, ...] | None, name: str | None = None) -> Shape:
    """The shape that the model gets an input in. The data may be flat, or lack or have axes of length 1."""
    if declared is None:
        return given
    if None in declared:
        for shape in (given, (*given, 1), (1, *given)):
            sides_fit = all(side in (None, mine) for side, mine in zip(declared, shape))
            if sides_fit and len(shape) == len(declared):
                return shape
    else:
        shape = tuple(side or 0 for side in declared)
        if same_layout(given, shape):
            return shape
    move = channel_move(given, declared)
    remedy = "The first axis must count the inputs; resize them to match."
    raise InputError(
        f"The model takes {'inputs of' if name is None else f'{name!r} in'} shape {declared}, and each of "
        f"these has shape {given}. ",
        f"Move their channel axis: `np.moveaxis(x, {move[0]}, {move[1]})`." if move else remedy,
    )


def same_layout(one: Shape, other: Shape) -> bool:
    sides, other_sides = ([side for side in shape if side != 1] for shape in (one, other))
    either_is_flat = min(len(sides), len(other_sides)) <= 1
    return math.prod(one) == math.prod(other) and (either_is_flat or sides == other_sides)
