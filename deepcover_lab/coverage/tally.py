"""What a suite holds, and what that adds up to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from deepcover_lab.coverage.metadata import Metadata, Total
from deepcover_lab.coverage.summary import pair_frame, percent, summarise
from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.errors import InputError
from deepcover_lab.inputs.profile import Ranges
from deepcover_lab.inputs.scaling import Scaling
from deepcover_lab.network.arrays import Array
from deepcover_lab.results import NotFound, Witness
from deepcover_lab.subject import Subject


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

    def __repr__(self) -> str:
        parts = [f"{self.covered:,} of {self.total:,} pairs ({percent(self.coverage)})"]
        shares = {"decisive": self.decisive_share, "adversarial": self.adversarial_share}
        parts += [f"{percent(share)} {name}" for name, share in shares.items() if share is not None]
        parts += [] if self.complete else [f"{self.pending:,} not yet tried"]
        return f"<Suite {self.criterion} on {self.metadata.name!r}: {', '.join(parts)}>"

    @property
    def total(self) -> int:
        return sum(total.pairs for total in self.totals)

    @property
    def covered(self) -> int:
        return len(self.witnesses)

    @property
    def coverage(self) -> float:
        return self.covered / self.total if self.total else 0.0

    @property
    def pending(self) -> int:
        """The pairs that an interrupted sweep has yet to try."""
        return self.total - self.covered - len(self.not_found) if self.kind == "generate" else 0

    @property
    def complete(self) -> bool:
        return not self.pending

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The figures of `by_layer`, for the whole suite. One that does not apply is None."""
        return summarise(self.witnesses, self.totals)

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
        groups = self.grouped()
        rows = [summarise([self.witnesses[i] for i in groups[total[:2]]], [total]) for total in self.totals]
        names = ["condition_layer", "decision_layer"]
        index = pd.MultiIndex.from_tuples([total[:2] for total in self.totals], names=names)
        return pd.DataFrame(rows, index)

    def grouped(self) -> dict[tuple[str, str], list[int]]:
        """The witnesses' numbers, by their two layers."""
        groups = defaultdict(list)
        for number, witness in enumerate(self.witnesses):
            groups[witness.condition.layer, witness.decision.layer].append(number)
        return groups

    def to_frame(self) -> pd.DataFrame:
        """A row for each witness, and then for each pair that was not found. x1 and x2 number `inputs`."""
        return pair_frame(self.witnesses, self.input_numbers, self.not_found)

    @property
    def inputs(self) -> Array:
        """Each distinct input once, in the data's shape and units."""
        return self._distinct[0]

    @property
    def input_numbers(self) -> Array:
        """(witnesses, 2): where each witness's x1 and x2 stand in `inputs`."""
        return self._distinct[1]

    def training_data(self) -> tuple[Array, Array]:
        """`inputs`, scaled and shaped for `model.fit`, with the labels that they should have."""
        if not self.metadata.class_names:
            raise InputError(
                "A regressor's inputs have no labels. Use suite.inputs, with targets of your own."
            )
        labels = np.zeros(len(self.inputs), int)
        labels[self.input_numbers.ravel()] = np.ravel([witness.truth for witness in self.witnesses])
        scaled = Scaling(self.metadata.scale, self.metadata.offset)(self.inputs)
        return scaled.reshape(-1, *self.metadata.input_shape), labels

    @cached_property
    def _distinct(self) -> tuple[Array, Array]:
        numbers: dict[bytes, int] = {}
        dtype = np.result_type(self.metadata.dtype, *{x.dtype for w in self.witnesses for x in (w.x1, w.x2)})
        contents = (x.astype(dtype, copy=False).tobytes() for w in self.witnesses for x in (w.x1, w.x2))
        places = [numbers.setdefault(content, len(numbers)) for content in contents]
        inputs = np.frombuffer(b"".join(numbers), dtype).reshape(-1, *self.metadata.shape)
        return inputs, np.array(places, int).reshape(-1, 2)
