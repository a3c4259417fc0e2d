"""What a suite is about: its subject, and how many pairs were chosen."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deepcover_lab.coverage.choosing import Block
from deepcover_lab.network.arrays import Array
from deepcover_lab.subject import Subject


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
class Metadata:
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
    def of(cls, subject: Subject) -> "Metadata":
        shapes = {name: layer.shape for name, layer in subject.network.layers.items()}
        domain, scaling = subject.domain, subject.runner.scaling
        return cls(
            name=subject.name,
            fingerprint=subject.fingerprint,
            accuracy=subject.accuracy,
            layers=shapes,
            shape=subject.x.shape[1:],
            input_shape=subject.runner.model.input_shape,
            picture=domain.picture,
            class_names=subject.class_names,
            columns=subject.columns,
            dtype=subject.x.dtype.name,
            output=subject.runner.model.output,
            low=domain.low,
            high=domain.high,
            scale=scaling.scale,
            offset=scaling.offset,
        )
