"""A suite: the witnesses for a set of pairs, and what they add up to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from deepcover_lab.coverage.choosing import Block
from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.criteria.features import Feature
from deepcover_lab.errors import InputError
from deepcover_lab.search.results import NotFound, Witness
from deepcover_lab.subject.scaling import Scaling

if TYPE_CHECKING:
    from deepcover_lab.coverage.recheck import Replay
    from deepcover_lab.subject.subject import Subject

Array = np.ndarray


class Total(NamedTuple):
    """How many pairs and decisions were chosen between two layers."""

    source: str
    target: str
    pairs: int
    decisions: int

    @classmethod
    def of(cls, block: Block) -> "Total":
        return cls(*block.layers, block.wiring.total, int(np.count_nonzero(block.wiring.counts)))


@dataclass(frozen=True, eq=False)
class About:
    """What a suite remembers of its subject, so that it can be shown and replayed without it."""

    name: str
    fingerprint: dict[str, str]
    accuracy: float | None
    layers: dict[str, tuple[int, ...]]  # their shapes
    shape: tuple[int, ...]  # of one input, as the data has it
    input_shape: tuple[int, ...]  # as the model has it
    picture: tuple[int, ...] | None
    class_names: tuple[str, ...]
    columns: tuple[str, ...] | None
    dtype: str
    output: int | None  # which of the model's outputs was tested, if it has several
    low: Array  # these four are flat, with a number for each value of an input
    high: Array
    scale: Array
    offset: Array

    @classmethod
    def of(cls, subject: "Subject") -> "About":
        shapes = {name: layer.shape for name, layer in subject.network.layers.items()}
        domain, scaling = subject.domain, subject.scaling
        return cls(
            name=subject.name,
            fingerprint=subject.fingerprint,
            accuracy=subject.accuracy,
            layers=shapes,
            shape=subject.x.shape[1:],
            input_shape=subject.input_shape,
            picture=domain.picture,
            class_names=subject.class_names,
            columns=subject.columns,
            dtype=subject.x.dtype.name,
            output=subject.output,
            low=domain.low,
            high=domain.high,
            scale=scaling.scale,
            offset=scaling.offset,
        )


@dataclass(eq=False, repr=False)
class Suite:
    """`kind` is the call that made it: "generate", "measure", "compare" or "replay"."""

    kind: str
    criterion: Criterion
    options: dict[str, Any]
    about: About
    totals: Sequence[Total]
    witnesses: list[Witness]  # one for each covered pair
    not_found: list[NotFound] = field(default_factory=list)  # the pairs that a search gave up on
    ranges: dict[str, tuple[Array, Array]] = field(default_factory=dict)  # of u on the reference data
    subject: "Subject | None" = None

    def __repr__(self) -> str:
        figures = [f"{self.covered:,} of {self.total:,} pairs ({percent(self.coverage)})"]
        shares = {"decisive": self.decisive_share, "adversarial": self.adversarial_share}
        figures += [f"{percent(share)} {name}" for name, share in shares.items() if share is not None]
        figures += [] if self.complete else [f"{self.pending:,} not yet tried"]
        return f"<Suite {self.criterion} on {self.about.name!r}: {', '.join(figures)}>"

    def _repr_mimebundle_(self, **options: Any) -> Any:
        from deepcover_lab.widgets.display import display_suite

        return display_suite(self, **options)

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
        return _figures(self.witnesses, self.totals)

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
        rows = [_figures([self.witnesses[i] for i in groups[total[:2]]], [total]) for total in self.totals]
        names = ["condition_layer", "decision_layer"]
        return pd.DataFrame(
            rows, pd.MultiIndex.from_tuples([total[:2] for total in self.totals], names=names)
        )

    def grouped(self) -> dict[tuple[str, str], list[int]]:
        """The witnesses' numbers, by their two layers."""
        groups = defaultdict(list)
        for number, witness in enumerate(self.witnesses):
            groups[witness.condition.layer, witness.decision.layer].append(number)
        return groups

    def to_frame(self) -> pd.DataFrame:
        """A row for each witness, and then for each pair that was not found. x1 and x2 number `inputs`."""
        rows = [
            self._pair_columns(w)
            | {"covered": True, "decisive": w.decisive, "adversarial": w.adversarial, "distance": w.distance}
            | dict(zip(("label1", "label2"), w.labels or ()))
            | {"x1": x1, "x2": x2, "start": w.start, "method": w.method}
            for w, (x1, x2) in zip(self.witnesses, self.input_numbers.tolist())
        ]
        rows += [self._pair_columns(gap) | {"covered": False, "reason": gap.reason} for gap in self.not_found]
        types = {"covered": "bool", "decisive": "boolean", "adversarial": "boolean", "distance": "float"}
        types |= dict.fromkeys(["label1", "label2", "x1", "x2", "start"], "Int64")
        pair = ["condition_layer", "condition", "decision_layer", "decision"]
        return pd.DataFrame(rows, columns=[*pair, *types, "method", "reason"]).astype(types)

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
        if not self.about.class_names:
            raise InputError(
                "A regressor's inputs have no labels. Use suite.inputs, with targets of your own."
            )
        labels = np.zeros(len(self.inputs), int)
        labels[self.input_numbers.ravel()] = np.ravel([witness.truth for witness in self.witnesses])
        return Scaling(self.about.scale, self.about.offset)(self.inputs).reshape(
            -1, *self.about.input_shape
        ), labels

    def replay(self, model: Any) -> "Replay":
        """Which witnesses still hold on another model (or its path, or a Subject), and which labels change."""
        from deepcover_lab.coverage.recheck import replay_suite

        return replay_suite(self, model)

    def neighbours(self, *, sections: int = 10, top_m: int = 1) -> pd.DataFrame:
        """Neuron, boundary, multisection and top-m coverage, on the inputs that this suite is about."""
        from deepcover_lab.coverage.neighbours import neighbouring_coverage

        if self.subject is None:
            raise InputError("This needs the model: open the suite with load_suite(path, subject).")
        inputs = self.subject.x if self.kind == "measure" else self.inputs
        ranges = self.ranges or (self.subject.ranges if self.kind == "generate" else {})
        return neighbouring_coverage(self.subject, inputs, ranges, sections, top_m)

    def save(self, path: str | Path) -> None:
        from deepcover_lab.coverage.suite_file import save_suite

        save_suite(self, path)

    @cached_property
    def _distinct(self) -> tuple[Array, Array]:
        numbers: dict[bytes, int] = {}
        dtype = np.result_type(self.about.dtype, *{x.dtype for w in self.witnesses for x in (w.x1, w.x2)})
        contents = (x.astype(dtype, copy=False).tobytes() for w in self.witnesses for x in (w.x1, w.x2))
        places = [numbers.setdefault(content, len(numbers)) for content in contents]
        return np.frombuffer(b"".join(numbers), dtype).reshape(-1, *self.about.shape), np.array(
            places, int
        ).reshape(-1, 2)

    def _pair_columns(self, result: Witness | NotFound) -> dict[str, Any]:
        def neurons(feature: Feature) -> Any:
            return feature.neurons[0] if len(feature.neurons) == 1 else feature.neurons

        return {
            "condition_layer": result.condition.layer,
            "condition": None if self.criterion.whole_layer else neurons(result.condition),
            "decision_layer": result.decision.layer,
            "decision": neurons(result.decision),
        }


def percent(share: float) -> str:
    """Never rounded up to 100%, or down to 0%."""
    return f"{min(max(share, 0.0001), 0.9999) if 0 < share < 1 else share:.2%}"


def _figures(witnesses: list[Witness], totals: Sequence[Total]) -> dict[str, Any]:
    def share(part: int, whole: int) -> float | None:
        return part / whole if whole else None

    pairs, distances = sum(total.pairs for total in totals), [witness.distance for witness in witnesses]
    generated = [witness for witness in witnesses if witness.method != "given" and witness.labels]
    adversarial = [witness.x2.tobytes() for witness in generated if witness.adversarial]
    decisions = {(witness.condition.layer, witness.decision) for witness in witnesses}
    return {
        "pairs": pairs,
        "covered": len(witnesses),
        "coverage": share(len(witnesses), pairs),
        "decision_coverage": share(len(decisions), sum(total.decisions for total in totals)),
        "decisive_share": share(sum(witness.decisive for witness in witnesses), len(witnesses)),
        "adversarial_share": share(len(adversarial), len(generated)),
        "adversarial_inputs": len(set(adversarial)) if generated else None,
        "median_distance": float(np.median(distances)) if distances else None,
        "max_distance": max(distances, default=None),
    }
