"""What a suite holds: a result for each pair, and the inputs behind them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deepcover_lab.coverage.choosing import Block
from deepcover_lab.coverage.metadata import Metadata, Total
from deepcover_lab.coverage.summary import pair_frame, true_labels
from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.inputs.labels import NO_LABEL
from deepcover_lab.inputs.layout import flatten
from deepcover_lab.inputs.profile import Ranges
from deepcover_lab.network.arrays import Array
from deepcover_lab.results import NotFound, Outcome, Uncoverable, Witness
from deepcover_lab.search.task import Named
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
    uncoverable: list[Uncoverable] = field(default_factory=list)  # and those proven to have no witness
    blocks: Sequence[Block] = ()  # the chosen pairs, for each of `totals`; a format 1 file lacks them
    retries: Sequence[Named] = ()  # pairs with an outcome that a stopped sweep was to try again
    file: Path | None = None  # where it was saved or loaded

    @property
    def total(self) -> int:
        return sum(total.pairs for total in self.totals)

    @property
    def covered(self) -> int:
        return len(self.witnesses)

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

    def witness_frame(self) -> pd.DataFrame:
        """The same for the witnesses alone."""
        frame = pair_frame(self.witnesses, self.input_numbers, [], self.metadata)
        return frame.drop(columns=["status", "covered", "reason"])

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
        labels[self.input_numbers] = np.reshape(
            [w.labels or (NO_LABEL,) * 2 for w in self.witnesses], (-1, 2)
        )
        return labels

    @cached_property
    def truth(self) -> Array:
        """The true class of each of `inputs`; -1 where it is unknown, or where two witnesses differ on it."""
        said = np.array([true_labels(w, self.metadata) for w in self.witnesses], int).reshape(-1, 2)
        places, labels = self.input_numbers[said != NO_LABEL], said[said != NO_LABEL]
        truth = np.full(len(self.rows), NO_LABEL)
        truth[places] = labels
        truth[places[truth[places] != labels]] = NO_LABEL
        return truth

    @cached_property
    def _distinct(self) -> tuple[Array, Array]:
        numbers: dict[bytes, int] = {}
        flat = [flatten(x) for witness in self.witnesses for x in (witness.x1, witness.x2)]
        dtype = np.result_type(self.metadata.dtype, *{x.dtype for x in flat})
        contents = (x.astype(dtype, copy=False).tobytes() for x in flat)
        places = [numbers.setdefault(content, len(numbers)) for content in contents]
        inputs = np.frombuffer(b"".join(numbers), dtype).reshape(-1, *self.metadata.shape)
        return inputs, np.array(places, int).reshape(-1, 2)
