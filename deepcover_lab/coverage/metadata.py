"""What a suite is about: its subject, and how many pairs were chosen."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deepcover_lab.coverage.choosing import Block
from deepcover_lab.inputs.label_forms import LabelForm
from deepcover_lab.inputs.layout import Layout
from deepcover_lab.network.arrays import Array
from deepcover_lab.subject import Subject


class Total(NamedTuple):
    """How many pairs and decisions were chosen between two layers."""

    source: str
    target: str
    pairs: int
    decisions: int
    all_pairs: int | None  # that a sample was drawn from; None if a format 1 file does not say

    @classmethod
    def of(cls, block: Block) -> Total:
        pairs, decisions = block.wiring.total, int(np.count_nonzero(block.wiring.counts))
        return cls(*block.layers, pairs, decisions, block.sampled_from or pairs)


@dataclass(frozen=True, eq=False)
class Metadata:
    """What a suite remembers of its subject, so that it can be shown and replayed without it."""

    name: str
    fingerprint: dict[str, str]
    accuracy: float | None
    inputs: int | None  # how many the subject has; None in format 1
    layers: dict[str, tuple[int, ...]]  # their shapes
    shape: tuple[int, ...]  # of one input, as the data has it
    input_shape: tuple[int, ...]  # as the model has it
    picture: tuple[int, ...] | None
    class_names: tuple[str, ...]
    label_form: LabelForm
    head: str  # how the output is read
    layout: Layout
    columns: tuple[str, ...] | None
    dtype: str
    output: int | None  # which of the model's outputs was tested, if it has several
    opaque: dict[str, float]  # the layers that hide neurons, each with its share of the weights
    notes: tuple[str, ...]  # on how the model was tested
    low: Array  # these four are flat, with a number for each value of an input
    high: Array
    scale: Array
    offset: Array

    @classmethod
    def of(cls, subject: Subject) -> Metadata:
        shapes = {name: layer.shape for name, layer in subject.network.layers.items()}
        domain, scaling, layout = subject.domain, subject.runner.scaling, subject.layout
        return cls(
            name=subject.name,
            fingerprint=subject.fingerprint,
            accuracy=subject.accuracy,
            inputs=len(subject.samples.x),
            layers=shapes,
            shape=subject.samples.x.shape[1:],
            input_shape=layout.parts[0].model_shape if len(layout.parts) == 1 else (layout.size,),
            picture=domain.picture,
            class_names=subject.class_names,
            label_form=subject.label_form,
            head=subject.head.kind,
            layout=layout,
            columns=subject.columns,
            dtype=subject.samples.x.dtype.name,
            output=subject.runner.model.output,
            opaque=subject.runner.model.opaque,
            notes=subject.runner.model.notes,
            low=domain.low,
            high=domain.high,
            scale=scaling.scale,
            offset=scaling.offset,
        )
