"""What a suite is about: its subject, and how many pairs were chosen."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from deepcover_lab.coverage.choosing import Block

if TYPE_CHECKING:
    from deepcover_lab.subject.subject import Subject

Array = np.ndarray


class Total(NamedTuple):
    """How many pairs and decisions were chosen between two layers."""

    source: str
    target: str
    pairs: int
    decisions: int

    @classmethod
    def of(cls, block: Block) -> "Total":
        return cls(*block.layers, block.wiring.total, int(np.count_nonzero(block.wiring.counts)))


@dataclass(frozen=True, eq=False)
class About:
    """What a suite remembers of its subject, so that it can be shown and replayed without it."""

    name: str
    fingerprint: dict[str, str]
    accuracy: float | None
    layers: dict[str, tuple[int, ...]]  # their shapes
    shape: tuple[int, ...]  # of one input, as the data has it
    input_shape: tuple[int, ...]  # as the model has it
    picture: tuple[int, ...] | None
    class_names: tuple[str, ...]
    columns: tuple[str, ...] | None
    dtype: str
    output: int | None  # which of the model's outputs was tested, if it has several
    low: Array  # these four are flat, with a number for each value of an input
    high: Array
    scale: Array
    offset: Array

    @classmethod
    def of(cls, subject: "Subject") -> "About":
        shapes = {name: layer.shape for name, layer in subject.network.layers.items()}
        domain, scaling = subject.domain, subject.scaling
        return cls(
            name=subject.name,
            fingerprint=subject.fingerprint,
            accuracy=subject.accuracy,
            layers=shapes,
            shape=subject.x.shape[1:],
            input_shape=subject.input_shape,
            picture=domain.picture,
            class_names=subject.class_names,
            columns=subject.columns,
            dtype=subject.x.dtype.name,
            output=subject.output,
            low=domain.low,
            high=domain.high,
            scale=scaling.scale,
            offset=scaling.offset,
        )
