"""What a suite holds, and what that adds up to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deepcover_lab.coverage.choosing import Block
from deepcover_lab.coverage.estimate import CONFIDENCE
from deepcover_lab.coverage.metadata import Metadata, Total
from deepcover_lab.coverage.summary import pair_frame, percent, summarise, true_labels
from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.errors import InputError
from deepcover_lab.inputs.labels import NO_LABEL
from deepcover_lab.inputs.layout import flatten
from deepcover_lab.inputs.profile import Ranges
from deepcover_lab.inputs.scaling import Scaling
from deepcover_lab.network.arrays import Array
from deepcover_lab.results import Gap, NotFound, Outcome, Uncoverable, Witness, gaps_by_cause, listed
from deepcover_lab.search.task import Named
from deepcover_lab.subject import Subject

OLDER_RULE = "Decisive and adversarial follow an older rule, until this file is opened with its model."


@dataclass(eq=False, repr=False)
class Tally:
    """`kind` is the call that made it: "generate", "measure", "compare" or "replay"."""

    kind: str
    criterion: Criterion
    options: dict[str, Any]
    metadata: Metadata
    totals: Sequence[Total]
    witnesses: list[Witness]  # one for each covered pair
    not_found: list[NotFound] = field(default_factory=list)  # the pairs that a search gave up on
    ranges: Ranges = field(default_factory=dict)  # of u on the reference data
    subject: Subject | None = None
    uncoverable: list[Uncoverable] = field(default_factory=list)  # and those proven to have no witness
    blocks: Sequence[Block] = ()  # the chosen pairs, for each of `totals`; a format 1 file lacks them
    retries: Sequence[Named] = ()  # pairs with an outcome that a stopped sweep was to try again
    file: Path | None = None  # where it was saved or loaded

    def __repr__(self) -> str:
        parts = [f"{self.covered:,} of {self.total:,} pairs ({percent(self.coverage)})"]
        if self.all_pairs != self.total:
            ends = " to ".join(map(percent, self.coverage_interval or ()))
            share = (
                f"an estimated {percent(self.coverage)} of all, {ends}" if ends else percent(self.coverage)
            )
            parts = [f"{self.covered:,} of {self.total:,} sampled pairs ({share})"]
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

    @property
    def total(self) -> int:
        return sum(total.pairs for total in self.totals)

    @property
    def covered(self) -> int:
        return len(self.witnesses)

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
    def immovable(self) -> tuple[str, ...]:
        """The columns that none of its searches could move."""
        searched: list[Outcome] = [*(w for w in self.witnesses if w.method != "given"), *self.not_found]
        first, *others = dict.fromkeys(result.immovable for result in searched) or [()]
        return tuple(name for name in first if all(name in other for other in others))

    @property
    def immovable_note(self) -> str:
        return f"{listed(self.immovable)} could not move." if self.immovable else ""

    @property
    def opaque_note(self) -> str:
        layers = [f"{name!r} ({share:.0%} of the weights)" for name, share in self.metadata.opaque.items()]
        return f"No criterion sees inside {', '.join(layers)}." if layers else ""

    @property
    def notes(self) -> list[str]:
        """All that a reader of its figures must be told."""
        is_older = any(witness.older_rule for witness in self.witnesses)
        notes = [self.coverage_note, self.opaque_note, *self.metadata.notes, self.immovable_note]
        return [*filter(None, notes), *[OLDER_RULE] * is_older]

    @property
    def outcomes(self) -> list[Outcome]:
        return [*self.witnesses, *self.not_found, *self.uncoverable]

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords that chose its pairs and steered its search, as `generate` takes them."""
        return {name: value for name, value in self.options.items() if name not in ("filled", "stopped")}

    def chosen(self, source: str, target: str, most: int | None = None) -> list[Named]:
        """The chosen pairs of two layers. A format 1 file without its subject knows only those with an outcome."""
        for block in self.blocks:
            if block.layers == (source, target):
                return block.named(*block.in_order(most))
        pairs = ((result.condition, result.decision) for result in self.outcomes)
        return sorted((c, d) for c, d in pairs if (c.layer, d.layer) == (source, target))[:most]

    @property
    def pending(self) -> int:
        """The pairs that an interrupted sweep or measurement has yet to try."""
        has_untried = self.kind == "generate" or (self.kind == "measure" and "stopped" in self.options)
        return self.total - len(self.outcomes) if has_untried else 0

    @property
    def remaining(self) -> int:
        """Those, and the pairs that it has yet to try again."""
        return self.pending + len(self.retries)

    @property
    def complete(self) -> bool:
        return not self.remaining

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The figures of `by_layer`, for the whole suite. One that does not apply is None."""
        return summarise(self.witnesses, self.uncoverable, self.totals, self.metadata)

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

    def grouped(self) -> dict[tuple[str, str], list[int]]:
        """The witnesses' numbers, by their two layers."""
        groups = defaultdict(list)
        for number, witness in enumerate(self.witnesses):
            groups[witness.condition.layer, witness.decision.layer].append(number)
        return groups

    def to_frame(self) -> pd.DataFrame:
        """A row for each of `outcomes`, the witnesses first. x1 and x2 number `inputs`."""
        gaps = [*self.not_found, *self.uncoverable]
        return pair_frame(self.witnesses, self.input_numbers, gaps, self.metadata)

    @property
    def inputs(self) -> Any:
        """Each distinct input once, in the data's form and units."""
        return self.metadata.layout.split(self.rows)

    @property
    def rows(self) -> Array:
        """`inputs` as one array, also for a model with several."""
        return self._distinct[0]

    @property
    def input_numbers(self) -> Array:
        """(witnesses, 2): where each witness's x1 and x2 stand in `inputs`."""
        return self._distinct[1]

    @cached_property
    def predictions(self) -> Array:
        """The model's class for each of `inputs`; -1 for a regressor."""
        labels = np.full(len(self.rows), NO_LABEL)
        labels[self.input_numbers.ravel()] = np.ravel(
            [w.labels or (NO_LABEL, NO_LABEL) for w in self.witnesses]
        )
        return labels

    @cached_property
    def truth(self) -> Array:
        """The true class of each of `inputs`; -1 where it is unknown, or where two witnesses differ on it."""
        said = np.array([true_labels(witness, self.metadata) for witness in self.witnesses], int).reshape(
            -1, 2
        )
        places, labels = self.input_numbers[said != NO_LABEL], said[said != NO_LABEL]
        truth = np.full(len(self.rows), NO_LABEL)
        truth[places] = labels
        truth[places[truth[places] != labels]] = NO_LABEL
        return truth

    def training_data(self) -> tuple[Any, Array]:
        """The inputs of known true label, ready for `model.fit`, with labels in the form that the subject's had."""
        if not self.metadata.class_names:
            raise InputError(
                "A regressor's inputs have no labels. Use suite.inputs, with targets of your own."
            )
        known = self.truth != NO_LABEL
        scaled = Scaling(self.metadata.scale, self.metadata.offset)(self.rows[known])
        return self.metadata.layout.for_model(scaled), self.metadata.label_form.of(self.truth[known])

    @cached_property
    def _distinct(self) -> tuple[Array, Array]:
        numbers: dict[bytes, int] = {}
        flat = [flatten(x) for witness in self.witnesses for x in (witness.x1, witness.x2)]
        dtype = np.result_type(self.metadata.dtype, *{x.dtype for x in flat})
        contents = (x.astype(dtype, copy=False).tobytes() for x in flat)
        places = [numbers.setdefault(content, len(numbers)) for content in contents]
        inputs = np.frombuffer(b"".join(numbers), dtype).reshape(-1, *self.metadata.shape)
        return inputs, np.array(places, int).reshape(-1, 2)
