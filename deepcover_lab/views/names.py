"""Features and pairs as short text."""

from deepcover_lab.criteria.features import Feature
from deepcover_lab.results import Outcome

LISTED = 4


def pair_name(result: Outcome) -> str:
    return " → ".join(pair_names(result))


def pair_names(result: Outcome) -> tuple[str, str]:
    condition = result.condition.layer if result.criterion.whole_layer else feature_name(result.condition)
    return condition, feature_name(result.decision)


def feature_name(feature: Feature) -> str:
    first, *rest = neurons = feature.neurons
    inside = ", ".join(map(str, neurons)) if len(neurons) <= LISTED else f"{first} and {len(rest):,} more"
    return f"{feature.layer}[{inside}]"
