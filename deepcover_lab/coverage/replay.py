"""Replays a suite on another model, such as a retrained one."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from deepcover_lab.coverage.metadata import Metadata
from deepcover_lab.coverage.renaming import matching_layers, renamed, with_moved_channels
from deepcover_lab.coverage.summary import as_named, as_numbered, is_error, percent
from deepcover_lab.coverage.tally import Tally
from deepcover_lab.data.tables import positions_of
from deepcover_lab.errors import InputError
from deepcover_lab.inputs.labels import NO_LABEL
from deepcover_lab.network.arrays import Array
from deepcover_lab.results import Witness
from deepcover_lab.search.confirm import reconfirm
from deepcover_lab.subject import Subject, check_subject

LABEL_FIGURES = ("relabelled", "regressed", "mislabelled", "still_adversarial")


@dataclass(frozen=True, eq=False, repr=False)
class Replay[S: Tally]:
    """Labels are class numbers, or -1. The properties have a row for each witness of `original`."""

    original: S
    suite: S  # the witnesses that still hold, as the other model sees them
    holds: Array
    predictions: Array  # the other model's label for each of the original's inputs
    truth: Array  # and the true one

    def __repr__(self) -> str:
        counts = self.summary
        parts = [f"{counts['hold']:,} of {len(self.holds):,} witnesses hold ({percent(self.share)})"]
        if self.original.metadata.class_names:
            parts.append(
                f"{counts['relabelled']:,} have a changed label, {counts['regressed']:,} lose a right one"
            )
        if were := counts["were_adversarial"]:
            parts.append(f"{counts['still_adversarial']:,} of {were:,} are still adversarial")
        advice = ". See changes(), and dc.lab(subject).explain(replay)" if counts["relabelled"] else ""
        return f"<Replay: {', '.join(parts)}{advice}>"

    @property
    def share(self) -> float:
        return float(self.holds.mean())

    @property
    def labels(self) -> Array:
        """(witnesses, 2): the other model's, at x1 and x2."""
        return self.predictions[self.original.input_numbers]

    @property
    def relabelled(self) -> Array:
        """Does the other model label x1 or x2 differently from the first?"""
        return self._at_either(self.predictions != self.original.predictions)

    @property
    def regressed(self) -> Array:
        """Was x1 or x2 labelled rightly, and no longer is?"""
        return self._at_either(self._is_wrong & (self.original.predictions == self.truth))

    @property
    def mislabelled(self) -> Array:
        """Is the other model known to get x1 or x2 wrong?"""
        return self._at_either(self._is_wrong)

    @property
    def still_adversarial(self) -> Array:
        """Was x2 a known error, and is x1 still labelled rightly and x2 wrongly?"""
        first, second = self.original.input_numbers.T
        is_fooled = (self.predictions == self.truth)[first] & self._is_wrong[second]
        return self._were_errors & is_fooled & (self.predictions[first] != self.predictions[second])

    @property
    def summary(self) -> dict[str, Any]:
        """Counts of witnesses. Those about labels are None for a regressor."""
        about_labels = {name: getattr(self, name) for name in LABEL_FIGURES}
        about_labels["were_adversarial"] = self._were_errors
        has_labels = bool(self.original.metadata.class_names)
        counts = {name: int(which.sum()) if has_labels else None for name, which in about_labels.items()}
        return {"witnesses": len(self.holds), "hold": int(self.holds.sum()), "share": self.share} | counts

    def to_frame(self) -> pd.DataFrame:
        frame = self.original.witness_frame()
        first, second = (as_numbered(column, self.original.metadata) for column in self.labels.T)
        return frame.assign(holds=self.holds, new_label1=first, new_label2=second, regressed=self.regressed)

    def changes(self) -> pd.DataFrame:
        """A row for each input whose label changed, by its number in the suite's `inputs`; regressions first."""
        before, metadata = self.original.predictions, self.original.metadata
        labels = {"before": before, "after": self.predictions, "truth": self.truth}
        frame = pd.DataFrame({name: as_named(column, metadata) for name, column in labels.items()})
        frame = frame.assign(regressed=self._is_wrong & (before == self.truth)).rename_axis("input")
        return frame[before != self.predictions].sort_values("regressed", ascending=False, kind="stable")

    def _at_either(self, of_inputs: Array) -> Array:
        return of_inputs[self.original.input_numbers].any(axis=1)

    @property
    def _is_wrong(self) -> Array:
        return (self.truth != NO_LABEL) & (self.predictions != self.truth)

    @cached_property
    def _were_errors(self) -> Array:
        return np.array([is_error(witness, self.original.metadata) for witness in self.original.witnesses])


def replay_suite[S: Tally](suite: S, model: Any) -> Replay[S]:
    if not suite.witnesses:
        raise InputError("The suite has no witnesses to replay.")
    subject = model if isinstance(model, Subject) else _subject_for(suite, model)
    check_subject(subject)
    theirs = _in_terms_of(subject, suite)
    rows = subject.samples.like(_in_column_order(suite, subject))
    flat, inputs = rows.reshape(len(rows), -1), subject.layout.each(rows)
    known = subject.known_labels(flat) if subject.head.classes else suite.truth
    truth = np.where(known == NO_LABEL, suite.truth, known)

    def moved_over(w: Witness, first: int, second: int) -> Witness:
        right: Any = tuple(None if truth[n] == NO_LABEL else int(truth[n]) for n in (first, second))
        return replace(w, x1=inputs[first], x2=inputs[second], truth=w.truth and right, start=None)

    held = reconfirm(subject, [*map(moved_over, theirs.witnesses, *suite.input_numbers.T)], theirs.ranges)
    metadata = replace(Metadata.of(subject), label_form=suite.metadata.label_form)
    survivors = replace(theirs, kind="replay", metadata=metadata, subject=subject, file=None, retries=())
    survivors.witnesses, survivors.not_found, survivors.uncoverable = [*filter(None, held)], [], []
    holds = np.array([witness is not None for witness in held])
    return Replay(suite, survivors, holds, subject.runner.predict(flat), truth)


def _subject_for(suite: Tally, model: Any) -> Subject:
    """The model with the suite's inputs as its data, read and scaled as they were."""
    metadata, flat = suite.metadata, suite.rows.reshape(len(suite.rows), -1)
    low, high = np.minimum(metadata.low, flat.min(axis=0)), np.maximum(metadata.high, flat.max(axis=0))
    return Subject(
        model,
        suite.inputs,
        scale=metadata.layout.one(metadata.scale),
        offset=metadata.layout.one(metadata.offset),
        value_range=metadata.layout.ranges(low, high),
        class_names=metadata.class_names or None,
        columns=metadata.columns,
        head=metadata.head,
        output=metadata.output,
    )


def _in_terms_of[S: Tally](subject: Subject, suite: S) -> S:
    if names := matching_layers(suite.metadata, subject):
        return renamed(suite, names)
    if numbers := with_moved_channels(suite.metadata, subject):
        return renamed(suite, dict(zip(suite.metadata.layers, subject.layers)), numbers)
    before, now = (list(about.layers.values()) for about in (suite.metadata, Metadata.of(subject)))
    raise InputError(
        f"The suite is about layers of shapes {before}, and this model has {now}. Generate a new suite."
    )


def _in_column_order(suite: Tally, subject: Subject) -> Array:
    order = positions_of(subject.columns or (), suite.metadata.columns or ())
    return suite.rows.reshape(len(suite.rows), -1)[:, order] if order else suite.rows
