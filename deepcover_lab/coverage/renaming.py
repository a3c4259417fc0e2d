"""A suite in another model's names for its layers. Keras numbers a rebuilt model's layers anew."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from deepcover_lab.coverage.choosing import Block, Features
from deepcover_lab.coverage.metadata import Metadata
from deepcover_lab.coverage.tally import Tally
from deepcover_lab.criteria.features import Feature
from deepcover_lab.network.arrays import Array
from deepcover_lab.results import Uncoverable
from deepcover_lab.subject import Subject


def matching_layers(metadata: Metadata, subject: Subject) -> dict[str, str] | None:
    """By position; or by name, if the model has further layers between them."""
    before, now = metadata.layers, {name: layer.shape for name, layer in subject.network.layers.items()}
    if list(before.values()) == list(now.values()):
        return dict(zip(before, now))
    return {name: name for name in before} if before.items() <= now.items() else None


def with_moved_channels(metadata: Metadata, subject: Subject) -> dict[str, Array] | None:
    """Each old neuron's new number, if the layers differ only in where they keep their channels.

    A conversion to or from ONNX does that.
    """
    if len(metadata.layers) != len(subject.layers):
        return None
    numbers = {}
    for (name, shape), layer in zip(metadata.layers.items(), subject.network.layers.values()):
        grid = np.arange(layer.size).reshape(layer.shape)
        moved = np.moveaxis(grid, *((0, -1) if layer.channels_first else (-1, 0))) if layer.shape else grid
        if shape not in (grid.shape, moved.shape):
            return None
        numbers[name] = (grid if shape == grid.shape else moved).ravel()
    return numbers


def renamed[S: Tally](suite: S, names: dict[str, str], numbers: dict[str, Array] | None = None) -> S:
    """`numbers` are for a replay, which keeps no gaps and works out which neurons flip."""
    if not numbers and all(old == new for old, new in names.items()):
        return suite

    def renumbered(layer: str, neurons: Any) -> Any:
        return numbers[layer][np.asarray(neurons)] if numbers else np.asarray(neurons)

    @cache
    def feature(old: Feature) -> Feature:
        return Feature(names[old.layer], tuple(np.sort(renumbered(old.layer, old.neurons)).tolist()))

    def features(old: Features) -> Features:
        return Features(names[old.layer], old.size, np.sort(renumbered(old.layer, old.table)))

    def in_new_order(layer: str, ends: tuple[Array, Array]) -> Any:
        return tuple(end[np.argsort(numbers[layer])] for end in ends) if numbers else ends

    def outcome(old: Any, **more: Any) -> Any:
        return replace(old, condition=feature(old.condition), decision=feature(old.decision), **more)

    def proven(old: Uncoverable) -> Uncoverable:
        proof, other = old.proof, old.proof.other and feature(old.proof.other)
        return outcome(old, proof=replace(proof, feature=feature(proof.feature), other=other))

    def block(old: Block) -> Block:
        return replace(old, conditions=features(old.conditions), decisions=features(old.decisions))

    options: dict[str, Any] = suite.options | {"layers": [names[name] for name in suite.options["layers"]]}
    if isinstance(options["features"], list):
        options["features"] = sorted([names[layer], neurons] for layer, neurons in options["features"])
    return replace(
        suite,
        options=options,
        totals=[t._replace(source=names[t.source], target=names[t.target]) for t in suite.totals],
        witnesses=[*map(outcome, suite.witnesses)],
        not_found=[
            outcome(gap, stuck=tuple(neuron._replace(layer=names[neuron.layer]) for neuron in gap.stuck))
            for gap in suite.not_found
        ],
        uncoverable=[*map(proven, suite.uncoverable)],
        ranges={names[name]: in_new_order(name, ends) for name, ends in suite.ranges.items()},
        blocks=[*map(block, suite.blocks)],
        retries=[(feature(condition), feature(decision)) for condition, decision in suite.retries],
    )
