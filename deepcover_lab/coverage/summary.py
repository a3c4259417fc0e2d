"""What witnesses add up to, as figures and as a table."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from deepcover_lab.coverage.estimate import estimate
from deepcover_lab.coverage.metadata import Metadata, Total
from deepcover_lab.criteria.features import Feature
from deepcover_lab.inputs.labels import NO_LABEL
from deepcover_lab.inputs.layout import flatten
from deepcover_lab.network.arrays import Array
from deepcover_lab.results import NotFound, Outcome, Uncoverable, Witness

FLAGS = ("decisive", "adversarial", "sensitive", "moved")


def percent(share: float) -> str:
    """Never rounded up to 100%, or down to 0%."""
    return f"{min(max(share, 0.0001), 0.9999) if 0 < share < 1 else share:.2%}"


def true_labels(witness: Witness, metadata: Metadata) -> tuple[int, int]:
    """NO_LABEL where unknown. The older rule let nearness vouch for a changed label outside pictures too."""
    first, second = (NO_LABEL if label is None else label for label in witness.truth or (None, None))
    if witness.older_rule and witness.adversarial and witness.method != "given" and not metadata.picture:
        return first, NO_LABEL
    return first, second


def is_error(witness: Witness, metadata: Metadata) -> bool:
    """Is it a generated input that the model is known to get wrong?"""
    return witness.adversarial and witness.method != "given" and true_labels(witness, metadata)[1] != NO_LABEL


def summarise(
    witnesses: list[Witness], proven: Sequence[Uncoverable], totals: Sequence[Total], metadata: Metadata
) -> dict[str, Any]:
    def share(part: int, whole: int) -> float | None:
        return part / whole if whole else None

    distances = [witness.distance for witness in witnesses]
    generated = [witness for witness in witnesses if witness.method != "given" and witness.labels]
    adversarial = [witness for witness in generated if witness.adversarial]
    inputs = {flatten(witness.x2).tobytes() for witness in adversarial}
    errors = {flatten(witness.x2).tobytes() for witness in adversarial if is_error(witness, metadata)}
    decisions = {(witness.condition.layer, witness.decision) for witness in witnesses}
    pairs, sizes = sum(total.pairs for total in totals), [total.all_pairs for total in totals]
    return {
        "pairs": pairs,
        "covered": len(witnesses),
        "uncoverable": len(proven),
        "open": pairs - len(witnesses) - len(proven),
        **_share_of_all("coverage", witnesses, totals),
        **_share_of_all("settled", [*witnesses, *proven], totals),
        "all_pairs": None if None in sizes else sum(filter(None, sizes)),
        "decision_coverage": share(len(decisions), sum(total.decisions for total in totals)),
        "decisive_share": share(sum(witness.decisive for witness in witnesses), len(witnesses)),
        "sensitive_share": share(sum(witness.sensitive for witness in generated), len(generated)),
        "adversarial_share": share(len(adversarial), len(generated)),
        "adversarial_inputs": len(inputs) if generated else None,
        "error_inputs": len(errors) if generated else None,
        "median_distance": float(np.median(distances)) if distances else None,
        "max_distance": max(distances, default=None),
    }


def _share_of_all(name: str, outcomes: Sequence[Outcome], totals: Sequence[Total]) -> dict[str, Any]:
    counts = Counter((outcome.condition.layer, outcome.decision.layer) for outcome in outcomes)
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimate([counts[t[:2]] for t in totals], totals)))


def pair_frame(
    witnesses: list[Witness], input_numbers: Array, gaps: list[NotFound], metadata: Metadata
) -> pd.DataFrame:
    labels = ["label1", "label2", "truth1", "truth2"]
    rows = [
        _pair_columns(w)
        | {name: getattr(w, name) for name in (*FLAGS, "distance", "influence", "start", "method")}
        | {"covered": True, "x1": x1, "x2": x2}
        | dict(zip(labels, w.labels + true_labels(w, metadata) if w.labels else ()))
        for w, (x1, x2) in zip(witnesses, input_numbers.tolist())
    ]
    rows += [_pair_columns(gap) | {"covered": False, "reason": gap.reason} for gap in gaps]
    types = {"covered": "bool", **dict.fromkeys(FLAGS, "boolean"), "distance": "float", "influence": "float"}
    types |= dict.fromkeys([*labels, "x1", "x2", "start"], "Int64")
    pair = ["condition_layer", "condition", "decision_layer", "decision", "status"]
    frame = pd.DataFrame(rows, columns=[*pair, *types, "method", "reason"]).astype(types)
    names = {f"class{n}": as_named(frame[f"label{n}"], metadata) for n in (1, 2) if metadata.class_names}
    return frame.assign(**{name: as_numbered(frame[name], metadata) for name in labels}, **names)


def as_numbered(classes: Any, metadata: Metadata) -> pd.Series:
    """A frame's column of class numbers, counted as the user's labels were."""
    numbers = pd.Series(classes, dtype="Int64")
    return numbers.where(numbers != NO_LABEL) + metadata.label_form.first_label


def as_named(classes: Any, metadata: Metadata) -> pd.Series:
    return pd.Series(classes, dtype=object).map(dict(enumerate(metadata.class_names)))


def _pair_columns(result: Outcome) -> dict[str, Any]:
    def neurons(feature: Feature) -> Any:
        return feature.neurons[0] if len(feature.neurons) == 1 else feature.neurons

    return {
        "condition_layer": result.condition.layer,
        "condition": None if result.criterion.whole_layer else neurons(result.condition),
        "decision_layer": result.decision.layer,
        "decision": neurons(result.decision),
        "status": str(result.status),
    }
