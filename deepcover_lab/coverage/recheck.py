"""Replays a suite on another model, such as a retrained one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from deepcover_lab.coverage.about import About, Total
from deepcover_lab.coverage.figures import percent
from deepcover_lab.coverage.suite import Suite
from deepcover_lab.criteria.features import feature_table
from deepcover_lab.errors import InputError
from deepcover_lab.search.replay import Claims, replay
from deepcover_lab.search.results import Witness
from deepcover_lab.search.task import Pairs, check_subject, with_ranges
from deepcover_lab.subject.subject import Subject
from deepcover_lab.subject.tables import positions_of

Array = np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Replay:
    """The arrays have a row for each witness of `original`."""

    original: Suite
    suite: Suite  # the witnesses that still hold, as the other model sees them
    holds: Array
    labels: Array  # (witnesses, 2): the other model's labels at x1 and x2; -1 for a regressor

    def __repr__(self) -> str:
        still = self.summary["still_adversarial"]
        return (
            f"<Replay: {self.holds.sum():,} of {len(self.holds):,} witnesses hold ({percent(self.share)}), "
            f"{self.relabelled.sum():,} have a changed label, "
            f"{still:,} of {self._was_adversarial.sum():,} are still adversarial>"
        )

    @property
    def share(self) -> float:
        return float(self.holds.mean())

    @property
    def relabelled(self) -> Array:
        """Does the other model label x1 or x2 differently from the first?"""
        return self._differ_from([witness.labels for witness in self.original.witnesses])

    @property
    def mislabelled(self) -> Array:
        """Does the other model get x1 or x2 wrong?"""
        return self._differ_from([witness.truth for witness in self.original.witnesses])

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "witnesses": len(self.holds),
            "hold": int(self.holds.sum()),
            "share": self.share,
            "relabelled": int(self.relabelled.sum()),
            "mislabelled": int(self.mislabelled.sum()),
            "were_adversarial": int(self._was_adversarial.sum()),
            "still_adversarial": int((self._was_adversarial & self.mislabelled).sum()),
        }

    def to_frame(self) -> pd.DataFrame:
        frame = self.original.to_frame().head(len(self.holds)).drop(columns=["covered", "reason"])
        return frame.assign(holds=self.holds, new_label1=self.labels[:, 0], new_label2=self.labels[:, 1])

    def _differ_from(self, labels: list[Any]) -> Array:
        return (self.labels != [two or (-1, -1) for two in labels]).any(axis=1)

    @property
    def _was_adversarial(self) -> Array:
        return np.array([w.adversarial and w.method != "given" for w in self.original.witnesses])


def replay_suite(suite: Suite, model: Any) -> Replay:
    if not suite.witnesses:
        raise InputError("The suite has no witnesses to replay.")
    subject = model if isinstance(model, Subject) else _subject_for(suite, model)
    check_subject(subject)
    names = _matching_layers(suite.about, subject)
    seen = {name: subject.seen(name) for name in subject.layers}
    ranges = {names[name]: ends for name, ends in suite.ranges.items()}
    if suite.criterion.needs_reference:
        seen = with_ranges(seen, ranges)
    inputs = subject.like_inputs(_in_column_order(suite, subject)).reshape(len(suite.inputs), -1)
    held: dict[int, Witness] = {}
    for (source, target), numbers in suite.grouped().items():
        claims = _claims(suite, numbers, inputs, names[source], names[target])
        for place, witness in replay(subject, suite.criterion, seen, claims, caution=0):
            held[numbers[place]] = witness
    totals = [Total(names[total.source], names[total.target], *total[2:]) for total in suite.totals]
    witnesses = [held[number] for number in sorted(held)]
    about = About.of(subject)
    survivors = Suite("replay", suite.criterion, suite.options, about, totals, witnesses, [], ranges, subject)
    holds = np.isin(np.arange(suite.covered), list(held))
    return Replay(suite, survivors, holds, subject.predict(inputs)[suite.input_numbers])


def _subject_for(suite: Suite, model: Any) -> Subject:
    about, flat = suite.about, suite.inputs.reshape(len(suite.inputs), -1)
    low, high = np.minimum(about.low, flat.min(axis=0)), np.maximum(about.high, flat.max(axis=0))
    return Subject(
        model,
        suite.inputs,
        scale=about.scale.reshape(about.input_shape),
        offset=about.offset.reshape(about.input_shape),
        value_range=(low.reshape(about.shape), high.reshape(about.shape)),
        class_names=about.class_names or None,
        columns=about.columns,
        head="classes" if about.class_names else "regression",
        output=about.output,
    )


def _in_column_order(suite: Suite, subject: Subject) -> Array:
    order = positions_of(subject.columns or (), suite.about.columns or ())
    return suite.inputs.reshape(len(suite.inputs), -1)[:, order] if order else suite.inputs


def _matching_layers(about: About, subject: Subject) -> dict[str, str]:
    """By position, since Keras numbers a rebuilt model's layers anew."""
    before, now = list(about.layers.values()), [layer.shape for layer in subject.network.layers.values()]
    if before != now:
        raise InputError(
            f"The suite is about layers of shapes {before}, and this model has {now}. Generate a new suite."
        )
    return dict(zip(about.layers, subject.layers))


def _claims(suite: Suite, numbers: list[int], inputs: Array, source: str, target: str) -> Claims:
    witnesses = [suite.witnesses[number] for number in numbers]
    conditions = np.zeros((len(numbers), 0), int)
    if not suite.criterion.whole_layer:
        conditions = feature_table([witness.condition for witness in witnesses])
    pairs = Pairs(source, target, conditions, feature_table([witness.decision for witness in witnesses]))
    features = [(replace(w.condition, layer=source), replace(w.decision, layer=target)) for w in witnesses]
    first, second = suite.input_numbers[numbers].T
    index = np.full(len(inputs), -1)
    truth = np.array([witness.truth or (-1, -1) for witness in witnesses])
    methods = [witness.method for witness in witnesses]
    return Claims(
        pairs, features, np.arange(len(numbers)), inputs, first, inputs[second], index, truth, methods
    )
