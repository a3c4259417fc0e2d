"""Replays a suite on another model, such as a retrained one."""

from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from deepcover_lab.coverage.metadata import Metadata, Total
from deepcover_lab.coverage.summary import percent
from deepcover_lab.coverage.tally import Tally
from deepcover_lab.criteria.features import Feature
from deepcover_lab.data.tables import positions_of
from deepcover_lab.errors import InputError
from deepcover_lab.network.arrays import Array
from deepcover_lab.results import Witness
from deepcover_lab.search.confirm import reconfirm
from deepcover_lab.subject import Subject, check_subject

S = TypeVar("S", bound=Tally)


@dataclass(frozen=True, eq=False, repr=False)
class Replay(Generic[S]):
    """The arrays have a row for each witness of `original`."""

    original: S
    suite: S  # the witnesses that still hold, as the other model sees them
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


def replay_suite(suite: S, model: Any) -> Replay[S]:
    if not suite.witnesses:
        raise InputError("The suite has no witnesses to replay.")
    subject = model if isinstance(model, Subject) else _subject_for(suite, model)
    check_subject(subject)
    names = _matching_layers(suite.metadata, subject)
    ranges = {names[name]: ends for name, ends in suite.ranges.items()}
    inputs = subject.samples.like(_in_column_order(suite, subject))

    def moved_over(w: Witness, first: int, second: int) -> Witness:
        condition, decision = (Feature(names[f.layer], f.neurons) for f in (w.condition, w.decision))
        return replace(
            w, condition=condition, decision=decision, x1=inputs[first], x2=inputs[second], start=None
        )

    held = reconfirm(subject, [*map(moved_over, suite.witnesses, *suite.input_numbers.T)], ranges)
    totals = [Total(names[total.source], names[total.target], *total[2:]) for total in suite.totals]
    witnesses, metadata = [*filter(None, held)], Metadata.of(subject)
    survivors = type(suite)(
        "replay", suite.criterion, suite.options, metadata, totals, witnesses, [], ranges, subject
    )
    holds = np.array([witness is not None for witness in held])
    return Replay(suite, survivors, holds, subject.runner.predict(inputs)[suite.input_numbers])


def _subject_for(suite: Tally, model: Any) -> Subject:
    metadata, flat = suite.metadata, suite.inputs.reshape(len(suite.inputs), -1)
    low, high = np.minimum(metadata.low, flat.min(axis=0)), np.maximum(metadata.high, flat.max(axis=0))
    return Subject(
        model,
        suite.inputs,
        scale=metadata.scale.reshape(metadata.input_shape),
        offset=metadata.offset.reshape(metadata.input_shape),
        value_range=(low.reshape(metadata.shape), high.reshape(metadata.shape)),
        class_names=metadata.class_names or None,
        columns=metadata.columns,
        head="classes" if metadata.class_names else "regression",
        output=metadata.output,
    )


def _in_column_order(suite: Tally, subject: Subject) -> Array:
    order = positions_of(subject.columns or (), suite.metadata.columns or ())
    return suite.inputs.reshape(len(suite.inputs), -1)[:, order] if order else suite.inputs


def _matching_layers(metadata: Metadata, subject: Subject) -> dict[str, str]:
    """By position, since Keras numbers a rebuilt model's layers anew."""
    before, now = list(metadata.layers.values()), [layer.shape for layer in subject.network.layers.values()]
    if before != now:
        raise InputError(
            f"The suite is about layers of shapes {before}, and this model has {now}. Generate a new suite."
        )
    return dict(zip(metadata.layers, subject.layers))
