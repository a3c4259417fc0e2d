"""A suite in another model's names for its layers. Keras numbers a rebuilt model's layers anew."""

from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

from deepcover_lab.coverage.choosing import Features
from deepcover_lab.coverage.metadata import Metadata
from deepcover_lab.coverage.tally import Tally
from deepcover_lab.criteria.features import Feature
from deepcover_lab.results import Uncoverable
from deepcover_lab.subject import Subject

S = TypeVar("S", bound=Tally)


def matching_layers(metadata: Metadata, subject: Subject) -> dict[str, str] | None:
    """By position; or by name, if the model has further layers between them."""
    before, now = metadata.layers, {name: layer.shape for name, layer in subject.network.layers.items()}
    if list(before.values()) == list(now.values()):
        return dict(zip(before, now))
    return {name: name for name in before} if before.items() <= now.items() else None


def renamed(suite: S, names: dict[str, str]) -> S:
    if all(old == new for old, new in names.items()):
        return suite

    @cache
    def feature(old: Feature) -> Feature:
        return Feature(names[old.layer], old.neurons)

    def features(old: Features) -> Features:
        return Features(names[old.layer], old.size, old.table)

    def outcome(old: Any, **more: Any) -> Any:
        return replace(old, condition=feature(old.condition), decision=feature(old.decision), **more)

    def proven(old: Uncoverable) -> Uncoverable:
        at_fault, other = old.proof.feature, old.proof.other
        return outcome(
            old, proof=replace(old.proof, feature=feature(at_fault), other=other and feature(other))
        )

    options: dict[str, Any] = suite.options | {"layers": [names[name] for name in suite.options["layers"]]}
    if isinstance(options["features"], list):
        options["features"] = sorted([names[layer], neurons] for layer, neurons in options["features"])
    return replace(
        suite,
        options=options,
        totals=[
            total._replace(source=names[total.source], target=names[total.target]) for total in suite.totals
        ],
        witnesses=[*map(outcome, suite.witnesses)],
        not_found=[
            outcome(gap, stuck=tuple(neuron._replace(layer=names[neuron.layer]) for neuron in gap.stuck))
            for gap in suite.not_found
        ],
        uncoverable=[*map(proven, suite.uncoverable)],
        ranges={names[name]: ends for name, ends in suite.ranges.items()},
        blocks=[
            replace(b, conditions=features(b.conditions), decisions=features(b.decisions))
            for b in suite.blocks
        ],
        retries=[(feature(condition), feature(decision)) for condition, decision in suite.retries],
    )
