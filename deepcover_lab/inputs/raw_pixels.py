"""No model records how it wants raw pixels scaled. So the user must say, and the labels may show a slip."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from deepcover_lab.errors import Option
from deepcover_lab.inputs.checks import ENOUGH_LABELS
from deepcover_lab.inputs.grids import are_multiples
from deepcover_lab.inputs.runner import Runner
from deepcover_lab.inputs.samples import Samples
from deepcover_lab.inputs.scaling import (
    DoubtfulScale,
    Scaling,
    UnstatedScale,
    UsualScale,
    by_input,
    usual_scales,
)
from deepcover_lab.inputs.units import MIN_FLAT_SIDE, are_numbered
from deepcover_lab.network.arrays import Array

SCORED_VALUES = 2**23  # of the data, when trying the usual scales
FAR_BETTER = 0.1  # in accuracy; it must also halve the errors


@dataclass(frozen=True, eq=False)
class RawPixels:
    """`y` holds class numbers, if there are any. `scale` and `offset` are as the user gave them."""

    runner: Runner
    samples: Samples
    y: Array | None
    scale: Any
    offset: Any

    def check_scale_is_stated(self) -> None:
        scales = by_input("scale", self.scale, 1, self.samples.layout)
        expected = self.samples.expectations
        if unstated := [n for n in self._parts if scales[n] is None and not expected[n].is_scaler]:
            choices = self.scored_scales(unstated)
            error = UnstatedScale(
                "These are raw pixels, and the model does not record how it wants them scaled. Pass the scale "
                "that it was trained with; a wrong one can score almost as well.",
                *_listed(choices),
            )
            error.choices = choices
            raise error

    def check_scale_is_plausible(self, is_right: Array) -> None:
        """`is_right` says of each input whether the model labels it correctly under the stated scale."""
        scored = is_right[:: self._every]
        if len(scored) < ENOUGH_LABELS or (accuracy := float(scored.mean())) > 1 - FAR_BETTER:
            return
        choices = self.scored_scales()
        gain = max((choice.accuracy or 0 for choice in choices), default=0) - accuracy
        if gain >= max(FAR_BETTER, (1 - accuracy) / 2, ENOUGH_LABELS / 4 / len(scored)):
            error = DoubtfulScale(
                f"With this scale the model's accuracy is {accuracy:.2%}, and with another it is "
                f"{accuracy + gain:.2%}. Pass the scale that it was trained with or, to keep this one, ",
                Option("trust_scale", True),
                ".",
                *_listed(choices),
            )
            error.choices, error.accuracy = choices, accuracy
            raise error

    def scored_scales(self, parts: list[int] | None = None) -> list[UsualScale]:
        """Each is tried on these of the model's inputs, by default all with raw pixels."""
        layout, x, parts = self.samples.layout, self.samples.flat[:: self._every], parts or self._parts
        by_part = [usual_scales(x[:, layout.slices[n]], layout.parts[n].model_shape) for n in parts]
        choices = [self._together(dict(zip(parts, usual))) for usual in zip(*by_part)]
        if self.y is None:
            return choices
        dtype = self.runner.model.dtype
        scalings = (Scaling.of(choice.scale.value, choice.offset.value, layout, dtype) for choice in choices)
        are_right = (replace(self.runner, scaling=s).predict(x) == self.y[:: self._every] for s in scalings)
        return [choice._replace(accuracy=float(right.mean())) for choice, right in zip(choices, are_right)]

    def _together(self, usual: dict[int, UsualScale]) -> UsualScale:
        """For a model with several inputs, the others keep what was stated."""
        layout, first = self.samples.layout, next(iter(usual.values()))
        if len(layout.parts) == 1:
            return first
        options = []
        for what, given, default in ("scale", self.scale, 1), ("offset", self.offset, 0):
            values = dict(enumerate(by_input(what, given, default, layout)))
            values |= {number: getattr(choice, what).value for number, choice in usual.items()}
            kept = {layout.names[n]: v for n, v in values.items() if v is not None and np.any(v)}
            options.append(Option(what, kept))
        return UsualScale(options[0], options[1], first.source)

    @property
    def _every(self) -> int:
        enough = len(self.samples) // ENOUGH_LABELS
        return max(1, min(-(-self.samples.flat.size // SCORED_VALUES), enough))

    @cached_property
    def _parts(self) -> list[int]:
        """Which of the model's inputs hold raw pixels."""
        return [number for number in range(len(self.samples.layout.parts)) if self._is_raw(number)]

    def _is_raw(self, number: int) -> bool:
        part, at = self.samples.layout.parts[number], self.samples.layout.slices[number]
        x, columns = self.samples.flat[:, at], self.samples.columns
        if part.picture:
            return bool(x.min() >= 0 and x.max() > 1 and are_multiples(x, 1).all())
        # Pixels in a row that is no square, such as a flattened photograph; but no table of flags or scores.
        is_bytes = part.dtype == "uint8" and part.size >= MIN_FLAT_SIDE**2
        if not is_bytes or self.samples.expectations[number].reads_ids:
            return False
        return are_numbered(columns and columns[at]) and bool(np.mean(x.max(axis=0) > 127) > 0.25)


def _listed(choices: list[UsualScale]) -> list[Option | str]:
    return [part for choice in choices for part in ("\n  ", *choice.parts)]
