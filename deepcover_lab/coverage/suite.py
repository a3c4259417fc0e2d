"""A suite as its user sees it: its figures, and what can be done with it."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deepcover_lab.coverage.admission import admitted
from deepcover_lab.coverage.estimate import CONFIDENCE
from deepcover_lab.coverage.neighbours import neighbouring_coverage
from deepcover_lab.coverage.replay import Replay, replay_suite
from deepcover_lab.coverage.saving import cannot_save, locked, replace_file, resolved
from deepcover_lab.coverage.suite_file import read_suite
from deepcover_lab.coverage.summary import percent, summarise
from deepcover_lab.coverage.tally import Tally
from deepcover_lab.errors import InputError
from deepcover_lab.inputs.labels import NO_LABEL
from deepcover_lab.inputs.scaling import Scaling
from deepcover_lab.network.arrays import Array
from deepcover_lab.results import Gap, Outcome, gaps_by_cause, listed
from deepcover_lab.subject import Subject

OLDER_RULE = "Decisive and adversarial follow an older rule, until this file is opened with its model."


class Suite(Tally):
    def __repr__(self) -> str:
        coverage, sampled = percent(self.coverage), "sampled " * (self.all_pairs != self.total)
        if interval := self.coverage_interval:
            coverage = f"an estimated {coverage} of all, {' to '.join(map(percent, interval))}"
        parts = [f"{self.covered:,} of {self.total:,} {sampled}pairs ({coverage})"]
        shares = {"decisive": self.decisive_share, "adversarial": self.adversarial_share}
        parts += [f"{percent(share)} {name}" for name, share in shares.items() if share is not None]
        left = {
            "uncoverable": len(self.uncoverable),
            "not yet tried": self.pending,
            "to try again": len(self.retries),
        }
        parts += [f"{count:,} {words}" for words, count in left.items() if count]
        if opaque := self.metadata.opaque:
            parts.append(f"blind to {' and '.join(opaque)} ({sum(opaque.values()):.0%} of the weights)")
        return f"<Suite {self.criterion} on {self.metadata.name!r}: {', '.join(parts)}>"

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The figures of `by_layer`, for the whole suite. One that does not apply is None."""
        return summarise(self.witnesses, self.uncoverable, self.totals, self.metadata)

    @property
    def coverage(self) -> float:
        """The share of all pairs that is covered: with `sample`, an estimate."""
        return self.summary["coverage"] or 0.0

    @property
    def settled(self) -> float:
        """Likewise, the share that is covered or uncoverable."""
        return self.summary["settled"] or 0.0

    @property
    def coverage_interval(self) -> tuple[float, float] | None:
        """At 95% confidence; None unless `coverage` is an estimate."""
        low, high = self.summary["coverage_low"], self.summary["coverage_high"]
        return None if low is None else (low, high)

    @property
    def all_pairs(self) -> int | None:
        """How many there would be without `sample`. A format 1 file needs its subject to tell."""
        return self.summary["all_pairs"]

    @property
    def decisive_share(self) -> float | None:
        """Of the covered pairs."""
        return self.summary["decisive_share"]

    @property
    def adversarial_share(self) -> float | None:
        """Of the pairs with a generated witness. Two of the user's own inputs may well differ in label."""
        return self.summary["adversarial_share"]

    @property
    def adversarial_inputs(self) -> int | None:
        """How many distinct inputs those pairs have."""
        return self.summary["adversarial_inputs"]

    @property
    def decision_coverage(self) -> float | None:
        """The share of decisions with at least one covered pair."""
        return self.summary["decision_coverage"]

    @property
    def distances(self) -> Array:
        return np.array([witness.distance for witness in self.witnesses])

    def by_layer(self) -> pd.DataFrame:
        """A row for each two adjacent layers."""
        groups, rows = self.grouped(), []
        for total in self.totals:
            witnesses = [self.witnesses[number] for number in groups[total[:2]]]
            proven = [r for r in self.uncoverable if (r.condition.layer, r.decision.layer) == total[:2]]
            rows.append(summarise(witnesses, proven, [total], self.metadata))
        names = ["condition_layer", "decision_layer"]
        index = pd.MultiIndex.from_tuples([total[:2] for total in self.totals], names=names)
        return pd.DataFrame(rows, index)

    def gaps(self) -> list[Gap]:
        """The pairs that a sweep left without a witness, by cause, the largest first."""
        return gaps_by_cause([*self.uncoverable, *self.not_found])

    @property
    def immovable(self) -> tuple[str, ...]:
        """The columns that none of its searches could move."""
        searched: list[Outcome] = [*(w for w in self.witnesses if w.method != "given"), *self.not_found]
        first, *others = dict.fromkeys(result.immovable for result in searched) or [()]
        return tuple(name for name in first if all(name in other for other in others))

    @property
    def coverage_note(self) -> str:
        """What must be said beside the coverage of a sample."""
        if self.all_pairs is None:
            return "Coverage is that of the sample only. Open this older file with its model to estimate all pairs."
        if self.coverage_interval is None:
            return ""
        if self.pending:
            return f"Coverage is an estimate for all {self.all_pairs:,} pairs, and too low until the rest are tried."
        return (
            f"Coverage is an estimate for all {self.all_pairs:,} pairs, from a sample of {self.total:,}: "
            f"{CONFIDENCE:.0%} interval {' to '.join(map(percent, self.coverage_interval))}."
        )

    @property
    def notes(self) -> list[str]:
        """All that a reader of its figures must be told."""
        notes = [self.coverage_note]
        if opaque := self.metadata.opaque:
            layers = (f"{name!r} ({share:.0%} of the weights)" for name, share in opaque.items())
            notes.append(f"No criterion sees inside {', '.join(layers)}.")
        notes += self.metadata.notes
        if immovable := self.immovable:
            notes.append(f"{listed(immovable)} could not move.")
        if any(witness.older_rule for witness in self.witnesses):
            notes.append(OLDER_RULE)
        return [*filter(None, notes)]

    def training_data(self) -> tuple[Any, Array]:
        """The inputs of known true label, ready for `model.fit`, with labels in the form that the subject's had."""
        if not self.metadata.class_names:
            raise InputError(
                "A regressor's inputs have no labels. Use suite.inputs, with targets of your own."
            )
        known = self.truth != NO_LABEL
        scaled = Scaling(self.metadata.scale, self.metadata.offset)(self.rows[known])
        return self.metadata.layout.for_model(scaled), self.metadata.label_form.of(self.truth[known])

    def replay(self, model: Any) -> Replay[Suite]:
        """Which witnesses still hold on another model (or its path, or a Subject), and which labels change."""
        return replay_suite(self, model)

    def confirmed_on(self, subject: Subject) -> Suite:
        """Replayed on the subject that it was made from. A witness that is stale or not legal is left out."""
        return admitted(self, subject, "The suite")

    def neighbours(self, *, sections: int = 10, top_m: int = 1) -> pd.DataFrame:
        """Neuron, boundary, multisection and top-m coverage, on the inputs that this suite is about."""
        if self.subject is None:
            raise InputError("This needs the model: open the suite with load_suite(path, subject).")
        inputs = self.subject.samples.x if self.kind == "measure" else self.rows
        ranges = self.ranges or (self.subject.profile.ranges if self.kind == "generate" else {})
        return neighbouring_coverage(self.subject, inputs, ranges, sections, top_m)

    def save(self, path: str | Path) -> None:
        with locked(path := resolved(path)):
            try:
                replace_file(self, path)
            except (FileNotFoundError, PermissionError) as error:
                raise cannot_save(path, error.strerror) from error
        self.file = path


def load_suite(path: str | Path, subject: Subject | None = None) -> Suite:
    """Given the subject that it was made from, each witness is confirmed again, and can show its neurons."""
    suite = Suite(**read_suite(path), file=resolved(path))
    return suite if subject is None else admitted(suite, subject, str(path))


def check_suite(suite: Any) -> None:
    if not isinstance(suite, Suite):
        raise InputError(f"Pass a suite from generate, measure or load_suite, not a {type(suite).__name__}.")
