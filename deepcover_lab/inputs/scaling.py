"""From the data's units to the model's."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from deepcover_lab.errors import InputError, Option
from deepcover_lab.inputs.layout import Layout
from deepcover_lab.network.arrays import Array, is_channels_first

IMAGENET_MEAN, IMAGENET_DEVIATION = np.array([123.675, 116.28, 103.53]), np.array([58.395, 57.12, 57.375])


@dataclass(frozen=True, eq=False)
class Scaling:
    """The model gets `x * scale + offset`. Both are flat, with one number for each value of an input."""

    scale: Array
    offset: Array
    dtype: type = np.float32

    @classmethod
    def of(cls, scale: Any, offset: Any, layout: Layout, dtype: type) -> Scaling:
        scaling = cls(_flat("scale", scale, 1, layout), _flat("offset", offset, 0, layout), dtype)
        if not (np.isfinite([scaling.scale, scaling.offset]).all() and scaling.scale.all()):
            raise InputError("scale and offset must be finite, and scale must not be zero.")
        return scaling

    def __call__(self, x: Array) -> Array:
        precision = np.result_type(x.dtype, self.dtype)
        scaled = x.reshape(-1, len(self.scale)) * self.scale.astype(precision)
        if self.offset.any():
            scaled += self.offset.astype(precision)
        return scaled.astype(self.dtype, copy=False)


def by_input(what: str, given: Any, default: float, layout: Layout) -> list[Any]:
    """The scale or the offset of each of the model's inputs; None where it is not given."""
    if (parts := layout.by_part(given)) is not None:
        return parts
    is_neutral = given is None or np.isscalar(given) and given == default
    are_alike = len({(part.model_shape, part.dtype) for part in layout.parts}) == 1
    if isinstance(given, Mapping) and layout.form != "array" or not (is_neutral or are_alike):
        raise InputError(
            f"The model's inputs are {layout.names}. Say which gets which {what}, as in ",
            Option(what, {layout.names[0]: given if np.isscalar(given) else default}),
            ".",
        )
    return [given] * len(layout.parts)


def _flat(what: str, given: Any, default: float, layout: Layout) -> Array:
    parts = zip(by_input(what, given, default, layout), layout.parts)
    return np.concatenate([_spread(what, default if one is None else one, p.model_shape) for one, p in parts])


def _spread(what: str, given: Any, shape: tuple[int, ...]) -> Array:
    try:
        values = np.asarray(given, float)
        if values.size == math.prod(shape):
            return values.ravel()
        if values.ndim == 1 and len(values) == shape[0] != shape[-1]:  # channels first
            values = values.reshape(-1, *[1] * (len(shape) - 1))
        return np.broadcast_to(values, shape).ravel()
    except IndexError, TypeError, ValueError:
        raise InputError(f"{what} must be a number, or one for each channel, not {given!r}.") from None


class UsualScale(NamedTuple):
    scale: Option
    offset: Option = Option("offset", 0)
    source: str = ""
    accuracy: float | None = None

    @property
    def parts(self) -> list[Option | str]:
        result = "no labels to score it" if self.accuracy is None else f"accuracy {self.accuracy:.2%}"
        offset: list[Option | str] = [" and ", self.offset] if self.offset.value else []
        return [self.scale, *offset, f"{self.source}: {result}"]


class UnstatedScale(InputError):
    """Raw pixels came with no scale. `choices` holds the usual ones, each with its accuracy."""

    choices: list[UsualScale]


class DoubtfulScale(UnstatedScale):
    """The stated scale, which has this `accuracy`, does far worse than one of the usual ones."""

    accuracy: float


def usual_scales(x: Array, shape: tuple[int, ...]) -> list[UsualScale]:
    """`x` is a sample of raw pixels, and `shape` the model's input."""
    images = x.reshape(-1, *shape)
    images = np.moveaxis(images, 1, -1) if is_channels_first(shape) else images
    channels = images.shape[-1] if len(shape) == 3 and images.shape[-1] <= 4 else 1
    pixels = images.reshape(-1, channels)
    standards = {"the data's mean and deviation": (pixels.mean(axis=0), np.maximum(pixels.std(axis=0), 1e-6))}
    if channels == 3:
        standards["ImageNet's mean and deviation"] = IMAGENET_MEAN, IMAGENET_DEVIATION
    scales = [
        UsualScale(Option("scale", 1 / 255, "scale=1/255")),
        UsualScale(Option("scale", 1)),
        UsualScale(Option("scale", 1 / 127.5, "scale=1/127.5"), Option("offset", -1)),
    ]
    for source, (mean, deviation) in standards.items():
        scale, offset = (np.round(part / deviation, 6).squeeze().tolist() for part in (1, -mean))
        scales.append(UsualScale(Option("scale", scale), Option("offset", offset), f" ({source})"))
    return scales
