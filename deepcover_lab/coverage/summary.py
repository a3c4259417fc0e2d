"""What witnesses add up to, as figures and as a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from deepcover_lab.coverage.metadata import Total
from deepcover_lab.criteria.features import Feature
from deepcover_lab.results import NotFound, Witness


def percent(share: float) -> str:
    """Never rounded up to 100%, or down to 0%."""
    return f"{min(max(share, 0.0001), 0.9999) if 0 < share < 1 else share:.2%}"


def summarise(witnesses: list[Witness], totals: Sequence[Total]) -> dict[str, Any]:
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


def pair_frame(
    witnesses: list[Witness], input_numbers: np.ndarray, not_found: list[NotFound]
) -> pd.DataFrame:
    rows = [
        _pair_columns(w)
        | {"covered": True, "decisive": w.decisive, "adversarial": w.adversarial, "distance": w.distance}
        | dict(zip(("label1", "label2"), w.labels or ()))
        | {"x1": x1, "x2": x2, "start": w.start, "method": w.method}
        for w, (x1, x2) in zip(witnesses, input_numbers.tolist())
    ]
    rows += [_pair_columns(gap) | {"covered": False, "reason": gap.reason} for gap in not_found]
    types = {"covered": "bool", "decisive": "boolean", "adversarial": "boolean", "distance": "float"}
    types |= dict.fromkeys(["label1", "label2", "x1", "x2", "start"], "Int64")
    pair = ["condition_layer", "condition", "decision_layer", "decision"]
    return pd.DataFrame(rows, columns=[*pair, *types, "method", "reason"]).astype(types)


def _pair_columns(result: Witness | NotFound) -> dict[str, Any]:
    def neurons(feature: Feature) -> Any:
        return feature.neurons[0] if len(feature.neurons) == 1 else feature.neurons

    return {
        "condition_layer": result.condition.layer,
        "condition": None if result.criterion.whole_layer else neurons(result.condition),
        "decision_layer": result.decision.layer,
        "decision": neurons(result.decision),
    }
